"""What a change must recompute or keep apart, and what it must leave alone."""

import shutil
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from harness_plugins.benchmarks.simulated import Simulated
from support.builders import LENGTH, SMALL, activations, sentences, stimuli_of
from support.readers import LONG, long_table

import harness
from harness.api import Reading
from harness.data.protocol import OVERRIDABLE
from harness.plan.cells import plan_cells
from harness.suite.loading import load_suite

CHANGES = {
    "context": "item",
    "overflow": "newest",
    "bidirectional_context": {"words": 3},
    "lookahead": True,
    "join": "separate",
    "window": 16,
    "stride": 3,
    "special_tokens": "none",
    "pooling": "sum",
    "item_tokens": 1,
    "final_norm": False,
    "start_token": True,
    "word_boundary": True,
    "leading_space": True,
    "default_window": 16,
    "prefix": "Read this:",
    "suffix": "The end.",
    "folds": {"count": 3, "inner": 2, "seed": 1},
    "metric": "ols",
    "aggregation": {"targets": "median"},
    "layer_choice": "test",
    "ceiling": 0.5,
    "controls": ["char_count"],
    "leak_check": "random_embedding",
    "significance": 19,
    "examples": {"text": True},
    "headline": "partial_r",
    "aligned": True,
    "missing": "skip",
}


def key_of(model, benchmark):
    suite = load_suite({"models": [model], "benchmarks": [benchmark]})
    with suite.scope.entered():
        return plan_cells(suite)[0].key


def test_every_part_of_a_protocol_is_in_a_cells_key(tiny):
    assert {*CHANGES, "spillover"} == {*Reading.model_fields, *OVERRIDABLE}, (
        "Add the new part to CHANGES."
    )
    model = {"use": "hf", "checkpoint": tiny("bert")}
    keys = {part: key_of(model, SMALL | {part: value}) for part, value in CHANGES.items()}
    unchanged = key_of(model, SMALL)
    # A leak check is a cell of its own.
    assert [part for part, key in keys.items() if key == unchanged] == ["leak_check"]
    long_table().to_csv("long.csv", index=False)
    bare = LONG | {"controls": []}
    assert key_of(model, bare) != key_of(model, bare | {"spillover": 1})


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_editing_or_moving_a_passage_changes_no_other(tiny, family):
    def read(*passages):
        return activations({"use": "hf", "checkpoint": tiny(family)}, stimuli_of(*passages))["3"]

    a, b, c = (sentences(2, seed) for seed in range(3))
    before, edited, moved = read(a, b, c), read(a, ["It rained.", b[1]], c), read(b, a, c)
    np.testing.assert_allclose(edited[[0, 1, 4, 5]], before[[0, 1, 4, 5]], atol=1e-5)
    assert not np.allclose(edited[3], before[3], atol=1e-3)
    np.testing.assert_allclose(moved[[2, 3, 0, 1, 4, 5]], before, atol=1e-5)


def test_results_of_two_versions_of_a_benchmark_are_not_ranked_together(run, monkeypatch):
    run([LENGTH], [SMALL], out="old")
    monkeypatch.setattr(Simulated, "version", Simulated.version + 1)
    run(["random_embedding"], [SMALL], out="new")
    board = harness.load("old", "new").leaderboard.query("status == 'ok'")
    assert (board["benchmark"].nunique(), board["rank"].tolist()) == (2, [1, 1])


def test_only_a_trained_model_downloads_weights(run, tiny, monkeypatch):
    snapshot = Path("0" * 40).absolute()
    snapshot.mkdir()

    def download(_, *, allow_patterns, **__):
        for file in Path(tiny()).iterdir():
            if any(fnmatch(file.name, pattern) for pattern in allow_patterns):
                shutil.copy(file, snapshot)
        return snapshot

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    model = {"use": "hf", "checkpoint": "some/model", "layers": [1]}
    run([model | {"init": init, "name": init} for init in ("untrained", "gaussian")], [SMALL])
    assert not list(snapshot.glob("*.safetensors"))
    run([model], [SMALL])
    assert list(snapshot.glob("*.safetensors"))
