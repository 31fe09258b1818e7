"""What a release stored opens, whole, in every later one, and its suite still runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import harness

FORMAT_1 = Path(__file__).with_name("format1")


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
