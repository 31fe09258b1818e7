"""Identifying held-out stimuli from whole patterns."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from support.builders import sentences
from support.live import frame_entry, letters

import harness
from harness import InputError
from harness.api import Benchmark, Document, Stimuli, Targets, Task
from harness.data import targets

TEXTS = list(dict.fromkeys(sentences(200)))[:60]
BOTH = ["two_vs_two", "rank_accuracy"]
SUBJECTS, REGIONS = np.repeat(["a", "b"], 9), np.tile(["x"] * 4 + ["y"] * 4 + ["lone"], 2)


def brain(seed, shuffled=False):
    random = np.random.default_rng(seed)
    y = letters(TEXTS) @ random.normal(size=(9, 18)) + 8 * random.normal(size=(60, 18))
    y = 30 * random.normal(size=18) + (random.permutation(y) if shuffled else y)

    class Brain(Benchmark):
        def tasks(self, protocol):
            documents = (Document.from_parts(str(i), [(str(i), t)]) for i, t in enumerate(TEXTS))
            own = Targets(y, [*map(str, range(18))], SUBJECTS.tolist(), REGIONS.tolist())
            return [Task(stimuli=Stimuli(tuple(documents)), targets=own, protocol=protocol)]

    return {"use": Brain(), "folds": {"count": 3, "inner": 2}, "metric": {"scorers": BOTH}}


def by_loop(saved, columns):
    found = []
    for fold in range(3):
        held = (saved.row_fold == fold).values
        mean = saved.observed.values[~held].mean(axis=0)
        p, y = (
            (each[held] - mean)[:, columns]
            for each in (saved.predicted.values[0], saved.observed.values)
        )
        c = np.corrcoef(y, p)[: len(y), len(y) :]
        pairs = permutations(range(len(y)), 2)
        found += [(c[i, i] + c[j, j] > c[i, j] + c[j, i], c[i, i] > c[i, j]) for i, j in pairs]
    return np.mean(found, axis=0)


def test_both_equal_a_loop_over_pairs_for_subjects_and_regions(run, monkeypatch):
    monkeypatch.setattr(targets, "CHUNK_VALUES", 60 * 5)
    results = run([letters], [brain(0)], save=["predictions"])
    saved, cell = xarray.load_dataset(next(Path().rglob("predictions.nc"))), results.cells[0]
    whole = [by_loop(saved, s == SUBJECTS) for s in "ab"]
    region = np.mean([by_loop(saved, (s == SUBJECTS) & (REGIONS == "x")) for s in "ab"], axis=0)
    for target, expected in (
        ("subject:a", whole[0]),
        ("all", np.mean(whole, axis=0)),
        ("x", region),
    ):
        rows = [cell.row(target, "best", name) for name in BOTH]
        assert [row.score for row in rows] == pytest.approx(expected, abs=1e-6)
        assert all(row.ci_low < row.score < row.ci_high for row in rows)
    assert cell.row("all", "best", "two_vs_two").ci_low > 0.5
    assert cell.by_group("all", "two_vs_two") and not cell.row("lone", "best", "two_vs_two")
    assert not results.scores.metric.str.contains("/").any()


def test_shuffled_labels_are_at_chance():
    scores = pd.concat(harness.score(letters, brain(seed, True)).scores for seed in range(40))
    for name in BOTH:
        own = scores.query(f"target == 'all' and layer == 'best' and metric == '{name}'")
        assert own.score.mean() == pytest.approx(0.5, abs=0.025)
        assert ((own.ci_low > 0.5) | (own.ci_high < 0.5)).sum() <= 4


def test_a_model_that_knows_nothing_ties():
    cell = harness.score(lambda texts: np.ones(len(texts)), brain(0)).cells[0]
    assert [cell.row("all", "best", name).score for name in BOTH] == [0.5, 0.5]


def test_too_few_targets_are_refused():
    with pytest.raises(InputError, match="at least 3 targets"):
        harness.score(letters, frame_entry(metric={"scorers": BOTH}))
