"""Results across changes and upgrades: why they go stale, and that none is lost meanwhile."""

import shutil
from pathlib import Path

import pytest
import yaml
from harness_plugins.metrics.linear import Ridge
from harness_plugins.models.hf.model import HuggingFace, Pretrained
from support.builders import LENGTH, SMALL
from support.paths import RELEASE_1

import harness
from harness.api import Added, Options, digest
from harness.base import versions


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("model", "benchmark", "reason"),
    [
        ({}, {"folds": {"count": 4, "inner": 2}}, "the folds changed"),
        ({}, {"controls": ["position"]}, "the controls changed"),
        ({}, {"metric": {"alphas": [1, 10]}}, "the metric changed"),
        ({}, {"pooling": "last"}, "the reading changed"),
        ({}, {"seed": 1}, "the stimuli, responses"),
        ({}, {"layer_choice": "test"}, "the entry or protocol changed"),
        ({"features": ["position"]}, {}, "the model's options or weights changed"),
    ],
)
def test_a_run_and_its_preview_say_why_a_cell_is_stale(
    command, suite_file, model, benchmark, reason
):
    assert "Stale" not in command("run", suite_file([LENGTH], [SMALL]))[2]
    changed = suite_file([LENGTH | model], [SMALL | benchmark])
    assert f"is stale, because {reason}" in command("run", changed, "--dry-run")[1]
    assert f"Stale, because {reason}" in command("run", changed)[2]
    assert "stale" not in command("run", changed, "--dry-run")[1]


@pytest.mark.parametrize(
    ("owner", "name", "said"),
    [
        (versions, "SCORING", "scoring"),
        (versions, "EXTRACTION", "extraction"),
        (Ridge, "version", "metric ridge"),
        (HuggingFace, "version", "model hf"),
        (Pretrained, "version", "model hf (Pretrained)"),
    ],
)
def test_a_raised_version_outdates_records_and_the_model_still_shows_once(
    command, suite_file, tiny, monkeypatch, owner, name, said
):
    suite = suite_file([{"use": "hf", "checkpoint": tiny(), "layers": [1]}], [SMALL])
    assert command("run", suite, "--out", "new")[0] == 0
    assert command("leaderboard", "new", "--current")[0] == 0
    shutil.copytree("new", "old")
    version = getattr(owner, name)
    monkeypatch.setattr(owner, name, version + 1)
    reason = f"because {said} went from version {version} to {version + 1}"
    status, out, _ = command("leaderboard", "old", "--current")
    assert (status, reason in out) == (1, True)
    assert reason in command("run", suite, "--out", "new")[2]
    assert command("leaderboard", "new", "--current", "--check")[0] == 0
    both = harness.load("new", "old")
    assert both.models == ["hf"]
    assert both.cells[0].record.versions[said] == version + 1


def test_an_added_option_changes_no_key_at_its_default():
    class Before(Options):
        size: int = 1

    class After(Before):
        prefix: Added[str] = ""

    assert digest(Before()) == digest(After()) != digest(After(prefix="a"))


def test_a_record_and_its_saved_files_outlast_a_failed_replacement(
    command, suite_file, monkeypatch
):
    model = LENGTH | {"save": ["activations", "predictions"]}
    assert command("run", suite_file([model], [SMALL]), "--out", "out")[0] == 0
    before = contents("out/records") | contents("out/saved")
    changed = suite_file([model], [SMALL | {"seed": 1}])
    with monkeypatch.context() as patch:  # The last step of a cell, after its files are written.
        patch.setattr(
            "harness_plugins.models.baselines.features.Features.provenance", lambda _: 1 / 0
        )
        assert command("run", changed, "--out", "out")[0] == 1
    assert harness.load("out").cells[0].status == "failed"
    assert before.items() <= contents("out").items()
    assert command("run", changed, "--out", "out")[0] == 0
    after = contents("out/records") | contents("out/saved")
    assert after.keys() == before.keys()
    assert all(after[file] != before[file] for file in before)


@pytest.mark.heavy
def test_the_first_releases_results_are_scored_once_more_and_merge_with_new_ones(command):
    shutil.copytree(RELEASE_1, "old")
    assert "scored by the first release" in command("leaderboard", "old", "--current")[1]
    suite = yaml.safe_load(Path("old/suite.yaml").read_text())
    suite["models"] = [m for m in suite["models"] if m["name"] in ("export", "features", "pca")]
    Path("old/part.yaml").write_text(yaml.safe_dump(suite, sort_keys=False))
    shutil.copytree("old", "new")
    assert "scored by the first release" in command("run", "old/part.yaml", "--out", "new")[2]
    assert "0 to score" in command("run", "old/part.yaml", "--out", "new")[2]
    assert command("leaderboard", "old", "new", "--out", "both")[0] == 0
    old, both = harness.load("old"), harness.load("both")
    # `table` and `timeseries` have had their versions raised, so their results stay apart.
    same = [name for name in old.benchmarks if name not in ("table", "story")]
    assert (both.models, [name for name in both.benchmarks if "[" not in name]) == (
        old.models,
        same,
    )
    assert len(both.benchmarks) == len(old.benchmarks) + 2
    statuses = ([c.status for c in each.cells if c.benchmark in same] for each in (both, old))
    assert next(statuses) == next(statuses)
    assert {c.model for c in both.cells if c.record.versions} == {"export", "features", "pca"}
