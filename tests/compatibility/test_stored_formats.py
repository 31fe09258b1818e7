"""What a release stored opens, whole, in every later one, and its suite still runs."""

import shutil

import numpy as np
import pandas as pd
import pytest
from support.paths import FORMAT_1, RELEASE_1

import harness

ROW = ["model", "seed", "benchmark", "target", "layer", "metric"]


def test_format_1_opens_with_its_scores_arrays_and_statistics(command):
    results = harness.load(FORMAT_1)
    assert len(results.scores) == 384
    board = results.leaderboard[["score", "ci_low", "unique_r2"]]
    expected = [[0.220522, 0.099015, 0.001582], [-0.011488, -0.067480, -0.068839]]
    np.testing.assert_allclose(board, expected, atol=1e-6)
    assert results.compare("length", "random")["p"].item() == pytest.approx(22 / 4096)
    assert results.cells[0].arrays("task0/")["scores/r"].shape == (1, 3, 120)
    shutil.copytree(FORMAT_1, "old")
    assert command("leaderboard", "old")[0] == 0


def test_format_1s_suite_gives_the_same_scores():
    old, new = harness.load(FORMAT_1), harness.run(FORMAT_1 / "suite.yaml", progress=False)
    both = old.scores.merge(new.scores, on=list(old.scores)[:6]).query("metric in ('r', 'r2')")
    assert len(both) == len(old.scores.query("metric in ('r', 'r2')"))
    np.testing.assert_allclose(both["score_y"], both["score_x"], atol=1e-3)


def beside_release_1(scores):
    """Each of its rows, with the columns of `scores` as `NAME_now`."""
    frozen = pd.read_csv(RELEASE_1 / "scores.csv", dtype={"layer": str, "target": str})
    assert set(frozen) <= set(scores)
    both = frozen.merge(scores, on=ROW, suffixes=("", "_now"), validate="1:1")
    assert len(both) == len(frozen)
    return both


def test_records_of_every_kind_open_whole(command):
    shutil.copytree(RELEASE_1, "old")
    results = harness.load("old")
    both = beside_release_1(results.scores)
    for column in ("score", "normalized", "ci_low", "ci_high"):
        np.testing.assert_allclose(both[f"{column}_now"], both[column], atol=1e-9)
    assert command("leaderboard", "old")[0] == 0


@pytest.mark.heavy
def test_a_suite_of_every_kind_gives_the_same_scores():
    results = harness.run(RELEASE_1 / "suite.yaml", out="new", progress=False)
    assert not results.failed
    both = beside_release_1(results.scores)
    both = both[~both["model"].str.startswith("seeded-")]
    np.testing.assert_allclose(both["score_now"], both["score"], atol=1e-3)
