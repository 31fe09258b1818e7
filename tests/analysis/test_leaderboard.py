"""Result files, and the tables made from them."""

import json
from pathlib import Path

import pandas as pd
import pytest
from harness_plugins.models.hf.model import HuggingFace
from support.builders import LENGTH, SMALL

import harness

RANDOM = {"name": "random", "use": "random_embedding", "width": 8, "seeds": [0, 1, 2]}


def test_scores_are_tidy_and_layers_are_in_order(run, tiny):
    deep = {"use": "hf", "checkpoint": tiny(), "config": {"n_layer": 11}, "layers": [10, 2, 0]}
    results = run([deep, LENGTH], [SMALL])
    scores = pd.read_csv("out/scores.csv", dtype={"layer": str})
    assert (
        ",".join(scores)
        == "model,seed,benchmark,target,layer,metric,score,normalized,ci_low,ci_high"
    )
    assert not scores.duplicated(list(scores)[:6]).any()
    assert list(scores["layer"].unique()) == ["0", "2", "10", "best"]
    assert {"all", "meaning", "subject:01"} < set(scores["target"])
    pd.testing.assert_frame_equal(scores, results.scores)


def test_a_record_says_where_its_numbers_came_from(run, tiny, tmp_path):
    model = {"use": "hf", "checkpoint": tiny(), "pooling": "last"}
    run([model], [SMALL])
    [file] = Path("out/records").glob("*.json")
    record = json.loads(file.read_text())
    assert (record["format"], record["status"], record["model"]["version"]) == (
        1,
        "ok",
        HuggingFace.version,
    )
    assert record["model"]["options"]["dtype"] == record["provenance"]["dtype"] == "float32"
    assert record["model"]["reading"] == {"pooling": "last"}
    assert len(record["provenance"]["weights_sha256"]["model.safetensors"]) == 64
    assert record["benchmark"]["overrides"] == ["folds"]
    assert record["benchmark"]["tasks"][0]["protocol"]["metric"]["use"] == "ridge"
    assert {"torch", "transformers", "lm-brain-harness"} < set(record["packages"])
    assert str(tmp_path.parent) not in file.read_text()


def test_seeds_give_a_mean_and_sd_and_a_missing_seed_gives_neither(run):
    results = run([RANDOM, LENGTH], [SMALL])
    seeds = results.scores.query("model == 'random' and target == 'all' and layer == 'best'")
    seeds = seeds.query("metric == 'r'")["score"]
    row = results.leaderboard.set_index("model").loc["random"]
    assert (row["score"], row["sd"], row["seeds"]) == (seeds.mean(), seeds.std(), 3)
    assert "Simulated data" in Path("out/leaderboard.md").read_text()
    next(Path("out/records").glob("random.1.*.json")).unlink()
    row = harness.load("out").leaderboard.set_index("model").loc["random"]
    assert row["status"] == "missing"
    assert row[["score", "sd", "rank"]].isna().all()


def test_a_model_dropped_from_the_suite_is_kept_but_not_shown(run):
    run([RANDOM, LENGTH], [SMALL])
    assert run([LENGTH], [SMALL]).models == harness.load("out").models == ["length"]
    assert len(list(Path("out/records").glob("*.json"))) == 4


def test_folders_merge_but_different_data_is_never_ranked_together(run, command):
    run([LENGTH], [SMALL], out="a")
    run([RANDOM], [SMALL], out="b")
    run([RANDOM], [SMALL | {"seed": 1}], out="c")
    assert harness.load("a", "b").leaderboard["status"].tolist() == ["ok", "ok"]
    assert command("leaderboard", "a", "c")[0] == 2
    assert command("leaderboard", "a", "c", "--out", "both")[0] == 0
    board = pd.read_csv("both/leaderboard.csv")
    assert board["benchmark"].nunique() == 2
    assert board["status"].tolist() == ["ok", "missing", "ok", "missing"]


def test_the_leaderboard_is_rebuilt_from_records_alone(run, command):
    run([RANDOM, LENGTH], [SMALL])
    assert command("leaderboard", "out", "--check")[0] == 0
    expected = Path("out/leaderboard.md").read_text()
    Path("out/leaderboard.md").write_text(expected.replace("random", "best"))
    status, out, _ = command("leaderboard", "out", "--check")
    assert (status, "leaderboard.md differs" in out) == (1, True)
    assert command("leaderboard", "out")[0] == 0
    assert Path("out/leaderboard.edited.md").read_text() == expected.replace("random", "best")
    assert Path("out/leaderboard.md").read_text() == expected
    assert "holds no results" in command("leaderboard", ".")[2]


def test_results_of_a_later_format_are_refused_and_left_alone(run, command, suite_file):
    run([LENGTH], [SMALL])
    [file] = Path("out/records").glob("*.json")
    file.write_text(later := file.read_text().replace('"format": 1', '"format": 99'))
    status, _, error = command("run", suite_file([LENGTH], [SMALL]), "--out", "out")
    assert (status, "Upgrade" in error, file.read_text()) == (2, True, later)


@pytest.mark.figures
@pytest.mark.parametrize("name", ["../../a b/c", "<script>|[/x]$\\frac{$", "=1+1", "_模型"])
@pytest.mark.heavy
def test_names_stay_text(command, suite_file, tmp_path, name):
    suite = suite_file([LENGTH | {"name": name}], [SMALL | {"name": name}], name=name)
    status, out, _ = command("run", suite)
    assert (status, name in out) == (0, True)
    [folder] = (tmp_path / "results").iterdir()
    assert len(list(folder.glob("records/*.json"))) == 1
    assert harness.load(folder).models == [name]
    for file in ("scores.csv", "leaderboard.csv"):
        assert set(pd.read_csv(folder / file)["model"]) == {"'=1+1" if name[0] == "=" else name}
    text = (folder / "leaderboard.md").read_text()
    assert "<script>" not in text
    assert (
        len({line.replace("\\|", "").count("|") for line in text.splitlines() if line[:1] == "|"})
        == 1
    )
