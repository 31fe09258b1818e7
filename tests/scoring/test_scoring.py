"""The loop from activations to reported scores, on planted signal and on noise."""

from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from sklearn.linear_model import LinearRegression
from support.builders import ARRAYS_PLUGIN, LENGTH, score

from harness import InputError
from harness.api import FoldPlan

SUBJECTS = ["018", "018", "018", "7"]


def planted(rows=120, seed=0):
    """Three layers, of which the middle one drives the responses."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(3, rows, 4))
    return x, x[1] @ random.normal(size=(4, 4)) + random.normal(size=(rows, 4)) + 50


def splits(rows, **plan):
    ids = [f"g{row // 4}.{row % 4}" for row in range(rows)]
    for fold in FoldPlan(**plan).divide(ids, [name.split(".")[0] for name in ids]):
        yield [[ids.index(row) for row in part] for part in (fold.train, fold.test)]


def naive(x, y):
    """r (folds, targets), and R² (targets) of errors pooled against each fold's training mean."""
    r, error, baseline = [], 0, 0
    for train, test in splits(len(y)):
        predicted = LinearRegression().fit(x[train], y[train]).predict(x[test])
        r.append(scipy.stats.pearsonr(predicted, y[test]).statistic)
        error += ((y[test] - predicted) ** 2).sum(axis=0)
        baseline += ((y[test] - y[train].mean(axis=0)) ** 2).sum(axis=0)
    return np.array(r), 1 - error / baseline


def test_scores_are_means_over_folds_then_targets_then_subjects(run_arrays):
    x, y = planted()
    results = run_arrays(x, y, subjects=SUBJECTS, metric="ols")
    for layer in range(3):
        r, r2 = naive(x[layer], y)
        for metric, each in (("r", r.mean(axis=0)), ("r2", r2)):
            where = {"layer": str(layer), "metric": metric}
            assert score(results, **where) == pytest.approx((each[:3].mean() + each[3]) / 2)
            assert score(results, **where, target="subject:018") == pytest.approx(each[:3].mean())
    assert score(results) == score(results, layer="1")
    assert score(results, layer="0", metric="r2") < 0


def test_brainscores_aggregation_and_ceiling(run_arrays):
    x, y = planted()
    how = {"targets": "median", "subjects": "pooled", "folds": "last", "clip": True}
    results = run_arrays(x, y, subjects=SUBJECTS, metric="ols", aggregation=how, ceiling=0.5)
    expected = [np.median(naive(layer, y)[0], axis=1).mean() for layer in x]
    rows = results.scores.query("target == 'all' and metric == 'r'")
    np.testing.assert_allclose(rows["score"][:3], expected)
    np.testing.assert_allclose(rows["normalized"][:3], np.clip(np.array(expected) / 0.5, 0, 1))
    assert rows["normalized"].max() == 1
    assert results.scores.query("target != 'all' or metric != 'r'")["normalized"].isna().all()
    assert "protocol changed: metric, aggregation, ceiling" in results.leaderboard["flags"][0]


@pytest.mark.heavy
def test_the_headline_does_not_pick_its_layer_on_the_test_folds(run_arrays):
    random = np.random.default_rng(0)
    headlines = {"inner": [], "test": []}
    for _ in range(6):
        x, y = random.normal(size=(12, 120, 3)), random.normal(size=(120, 1))
        for choice, scores in headlines.items():
            results = run_arrays(x, y, layer_choice=choice, folds={"count": 4, "inner": 2})
            scores.append(score(results))
        assert scores[-1] == results.scores.query("metric == 'r'")["score"].max()
    assert abs(np.mean(headlines["inner"])) < 0.08
    assert np.mean(headlines["test"]) > 0.12


def test_noise_shared_within_passages_fools_only_shuffled_folds(run_arrays):
    random = np.random.default_rng(0)
    x = random.normal(size=(1, 60, 80)).repeat(4, axis=1) + 0.3 * random.normal(size=(1, 240, 80))
    y = random.normal(size=(60, 40)).repeat(4, axis=0) + 0.5 * random.normal(size=(240, 40))
    assert abs(score(run_arrays(x, y))) < 0.08
    assert abs(score(run_arrays(x, random.normal(size=y.shape)))) < 0.04
    shuffled = run_arrays(x, y, folds={"method": "kfold"})
    assert score(shuffled) > 0.6
    assert "shuffled folds" in shuffled.leaderboard["flags"][0]


@pytest.mark.parametrize("lazy", [False, True])
def test_dead_targets_are_left_out_counted_and_reported(run_arrays, lazy):
    x, y = planted()
    expected = score(run_arrays(x, y, subjects=SUBJECTS))
    gap = np.where(np.arange(len(y)) == 5, np.nan, y[:, 0])
    dirty = np.column_stack([gap, y[:, :2], np.full(len(y), 0.1), y[:, 2:], np.zeros((len(y), 2))])
    results = run_arrays(x, dirty, subjects=["018"] * 5 + ["7", "33", "33"], lazy=lazy)
    assert score(results) == pytest.approx(expected)
    assert [note for note in results.cells[0].record.notes if note.startswith("Left out")] == [
        "Left out 1 of 8 targets with missing values: v0.",
        "Left out 3 of 8 targets that are constant: v3, v6, v7.",
        "Left out subjects with no usable target: 33.",
    ]
    assert "Left out 3 of 8" in Path("out/pages/benchmark-responses.html").read_text()
    with pytest.raises(InputError, match="No target can be scored"):
        run_arrays(x, np.zeros_like(y))


def test_rows_can_be_made_from_items(run_arrays):
    x, y = planted()
    noise = np.random.default_rng(1).normal(size=x.shape)
    items = np.stack([x - noise, noise], axis=2).reshape(3, 240, 4)
    assert score(run_arrays(items, y, pairs=True)) == pytest.approx(score(run_arrays(x, y)))


def test_a_record_holds_scores_per_fold_group_and_row(run_arrays):
    x, y = planted()
    results = run_arrays(x, y, subjects=SUBJECTS, metric="ols")
    [cell] = results.cells
    r, _ = naive(x[1], y)
    np.testing.assert_allclose(cell.record.targets["subject:7"].scores["1"], r[:, 3], atol=1e-6)
    arrays = cell.arrays("task0/")
    np.testing.assert_allclose(arrays["scores/r"][1], r, atol=1e-6)
    assert sorted(arrays["groups"]) == sorted(f"g{group}" for group in range(30))
    for fold in range(10):
        groups = arrays["group_scores/r"][1, arrays["group_folds"] == fold]
        np.testing.assert_allclose(groups.mean(axis=0), [r[fold, :3].mean(), r[fold, 3]], atol=1e-6)
    train, test = next(splits(len(y)))
    error = y[test, 3] - LinearRegression().fit(x[1, train], y[train, 3]).predict(x[1, test])
    np.testing.assert_allclose(arrays["row_errors"][:12, 1], error**2 / y[:, 3].var(), rtol=1e-4)


def test_a_third_partys_readout_and_scorer_fit_the_loop(run_arrays):
    x, y = planted()
    results = run_arrays(x, y, metric={"use": "nearest", "scorers": ["absolute_error"]})
    assert results.cells[0].record.targets["all"].chosen == ["1"] * 10
    errors = [score(results, metric="absolute_error", layer=layer) for layer in "012"]
    assert errors[1] < 0.8 * min(errors[0], errors[2])


def test_a_learner_is_fitted_on_training_rows_alone(run, tmp_path):
    np.save(tmp_path / "y.npy", planted()[1])
    results = run(["memoriser"], [{"use": "responses", "path": "y.npy"}], plugins=[ARRAYS_PLUGIN])
    assert set(results.scores["layer"]) == {"best"}
    assert score(results) == 0
    assert score(results, metric="r2") == pytest.approx(0, abs=1e-9)


def test_a_model_without_the_output_is_not_applicable(run, tmp_path):
    np.save(tmp_path / "y.npy", planted()[1])
    benchmark = {"use": "responses", "path": "y.npy", "output": "surprisal"}
    results = run([LENGTH], [benchmark], plugins=[ARRAYS_PLUGIN])
    assert results.scores.empty
    assert results.leaderboard["status"].tolist() == ["not_applicable"]
