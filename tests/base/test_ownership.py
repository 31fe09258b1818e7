"""No command replaces or deletes a file that the product did not write."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.builders import LENGTH, SMALL, response_table, score
from support.paths import RELEASE_1

import harness
from harness import InputError, api

MINE = {"name": "mine", "use": "table", "path": "mine.csv", "responses": "roi_*", "folds": 3}
PRECIOUS = "a year of work\n"


def put(name, text=PRECIOUS):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def everything(folder="."):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.fixture
def suite(suite_file):
    response_table().to_csv("mine.csv", index=False)
    return suite_file([LENGTH | {"save": ["predictions"]}, "random_embedding"], [MINE])


def test_stimuli_never_replace_the_responses_but_do_replace_an_earlier_export(command, suite):
    before = everything()
    status, _, error = command("stimuli", suite, "--out", ".")
    assert (status, "mine.csv was not written by harness" in error) == (2, True)
    assert everything() == before
    for seed, keep_ledger in ((0, True), (1, False), (2, True)):  # The first release kept none.
        response_table(seed=seed).to_csv("mine.csv", index=False)
        assert command("stimuli", suite, "--out", "new")[0] == 0
        if not keep_ledger:
            Path("new/.harness-files.json").unlink()
    put("new/mine.csv", edited := Path("new/mine.csv").read_text().replace("he ", "a "))
    assert "has changed since harness wrote it" in command("stimuli", suite, "--out", "new")[2]
    Path("new/.harness-files.json").unlink()
    assert command("stimuli", suite, "--out", "new")[0] == 2
    assert Path("new/mine.csv").read_text() == edited


@pytest.mark.parametrize(
    "name",
    [
        *("scores.csv", "index.html", "manifest.json", "leaderboard.md", "latex/mine.tex"),
        *("figures/mine.layers.png", "pages/model-length.html", "pages", "records"),
        "saved/length.0.mine/predictions.nc",
    ],
)
def test_a_run_is_refused_before_any_work_beside_a_file_that_it_would_replace(command, suite, name):
    put(name)
    before = everything()
    for arguments in ([], ["--dry-run"]):
        status, _, error = command("run", suite, "--out", ".", *arguments)
        assert (status, Path(name).name in error) == (2, True)
        assert everything() == before


def test_other_files_may_share_the_folder_and_outlast_every_change(command, suite, suite_file):
    names = [
        "notes.md",
        "figures/mine.png",
        "records/notes.json",
        "saved/length.0.mine/predictions.mine.nc",
    ]
    for name in names:
        put(name)
    assert command("run", suite, "--out", ".")[0] == 0
    put("pages/model-random_embedding.html")  # No longer ours, and so not ours to remove.
    assert command("run", suite_file([LENGTH], [MINE | {"folds": 4}]), "--out", ".")[0] == 0
    assert not Path("saved/length.0.mine/predictions.nc").exists()
    assert {Path(name).read_text() for name in [*names, "pages/model-random_embedding.html"]} == {
        PRECIOUS
    }


def test_merging_and_comparing_keep_a_users_files(command, suite):
    assert command("run", suite, "--out", "out")[0] == 0
    put("board/leaderboard.csv")
    assert command("leaderboard", "out", "--out", "board")[0] == 2
    assert list(Path("board").iterdir()) == [Path("board/leaderboard.csv")]
    assert command("leaderboard", "out", "--out", "small", "--compact")[0] == 0
    put("small/records/notes.json")
    assert command("leaderboard", "out", "--out", "small", "--compact")[0] == 0
    compare = "compare", "out", "length", "random_embedding"
    assert [command(*compare, "--csv", name)[0] for name in ("a.csv", "a.csv", "mine.csv")] == [
        0,
        0,
        2,
    ]
    assert command(*compare, "--out", "changes")[0] == 0
    [folder] = Path("changes").iterdir()
    put(folder / "map-9.png")
    assert command(*compare, "--out", "changes")[0] == 0
    put(folder / "voxels.csv")
    assert command(*compare, "--out", "changes")[0] == 2
    kept = ("small/records/notes.json", folder / "map-9.png", folder / "voxels.csv")
    assert {Path(name).read_text() for name in kept} == {PRECIOUS}


@pytest.mark.parametrize("lost", [[".harness-files.json"], [".harness-files.json", ".report.json"]])
def test_a_report_without_a_ledger_is_still_the_products(command, suite, suite_file, lost):
    assert command("run", suite, "--out", "out")[0] == 0
    before = Path("out/scores.csv").read_text()
    for name in lost:
        Path("out", name).unlink()
    assert command("run", suite_file([LENGTH], [MINE | {"folds": 4}]), "--out", "out")[0] == 0
    assert Path("out/scores.csv").read_text() != before


def test_an_export_of_a_tuned_model_keeps_what_a_user_added_to_it(run, tiny):
    model = {
        "use": "tuned",
        "checkpoint": tiny(),
        "head_epochs": 1,
        "full_epochs": 0,
        "export": "models",
    }
    response_table().to_csv("mine.csv", index=False)
    run([model], [MINE])
    first, second, _ = sorted(Path("models").glob("*/fold-*"))
    shutil.rmtree(second)
    shutil.copytree(RELEASE_1 / "export", second)
    run([model | {"head_epochs": 2}], [MINE])
    put(first / "README.md")
    with pytest.raises(InputError, match=r"README\.md was not written by harness"):
        run([model], [MINE])


def test_a_second_suite_is_refused_while_the_first_runs(run, monkeypatch):
    def meanwhile(self):
        with pytest.raises(InputError, match="Another suite or merge is writing"):
            harness.run({"models": ["oasm"], "benchmarks": [SMALL]}, out="out", progress=False)
        return {}

    with monkeypatch.context() as patch:
        patch.setattr(
            type(api.Model.model_validate({"use": "features", "features": ["position"]})),
            "provenance",
            meanwhile,
        )
        assert run([LENGTH], [SMALL]).models == ["length"]
    assert run(["oasm"], [SMALL]).models == ["oasm"]
    assert not list(Path("out").glob(".*lock"))


def test_clearing_the_cache_keeps_a_users_folders(command, run):
    run([LENGTH], [SMALL])
    root = Path(os.environ["HARNESS_CACHE_DIR"], "activations")
    for name in ("my_gpt2", "a" * 64):
        put(root / name / "layer0.npy")
    assert "Removed 1 entries" in command("cache", "--clear")[1]
    assert len(list(root.glob("*/layer0.npy"))) == 2


@pytest.mark.parametrize("name", ["0.npy", "ceiling.npy"])
def test_a_cached_file_that_is_half_zeroed_is_made_again(run, name):
    benchmark = SMALL | {"ceiling": "leave-one-subject-out"}
    expected = run([LENGTH], [benchmark]).scores
    [file] = Path(os.environ["HARNESS_CACHE_DIR"]).rglob(name)
    values = np.load(file, mmap_mode="r+")
    values[len(values) // 2 :] = 0
    values.flush()
    assert run([LENGTH], [benchmark], out="again").scores.equals(expected)


def test_cache_false_reads_nothing_from_the_cache(run, monkeypatch):
    model = {"use": "features", "features": ["char_count"]}
    before = score(run([model], [SMALL]))
    cls = type(api.Feature.model_validate("char_count"))
    monkeypatch.setattr(cls, "values", lambda _, stimuli: np.arange(len(stimuli)) % 7)
    assert score(run([model], [SMALL], out="cached")) == before
    assert score(run([model], [SMALL], out="fresh", cache=False)) != before
