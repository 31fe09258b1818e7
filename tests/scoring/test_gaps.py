"""`missing: skip` leaves out single observations, and no other."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from harness_plugins.benchmarks.continuous.cleaning import average
from sklearn.linear_model import LinearRegression, Ridge
from support.builders import LENGTH, response_table, score
from support.stories import FEW, RATE, tasks_of, values_of, write_study

from harness import InputError
from harness.data.group import Group
from harness.data.targets import Targets
from harness.solvers.ridge import Design

TABLE = {"use": "table", "path": "t.csv", "responses": "roi_*", "group": "passage", "folds": 3}


@pytest.fixture
def table():
    table = response_table(96)
    table["roi_c"] = table["roi_a"] + table["roi_b"]
    table.loc[[3, 40, 41], "roi_a"] = table.loc[[7, 60], "roi_c"] = np.nan
    table.to_csv("t.csv", index=False)
    return table


def test_each_target_is_fitted_and_scored_on_the_rows_that_it_has(run, table):
    results = run(
        [LENGTH | {"save": ["predictions"]}], [TABLE | {"missing": "skip", "metric": "ols"}]
    )
    saved = xr.load_dataset("out/saved/length.0.table/predictions.nc")
    ids = table["passage"] + "." + table.groupby("passage").cumcount().astype(str)
    folds = saved["row_fold"].sel(row=ids.tolist()).to_numpy()
    x = np.array([[len(text.split()), len(text)] for text in table["text"]])
    for name in ("roi_a", "roi_b", "roi_c"):
        y, found = table[name].to_numpy(), []
        for fold in range(3):
            train, test = (np.isfinite(y) & side for side in (folds != fold, folds == fold))
            predicted = LinearRegression().fit(x[train], y[train]).predict(x[test])
            found.append(np.corrcoef(predicted, y[test])[0, 1])
            kept = saved["predicted"].sel(row=ids[test].tolist(), target=name)
            np.testing.assert_allclose(kept[0], predicted, atol=1e-4)
        assert score(results, target=name) == pytest.approx(np.mean(found), abs=1e-6)
        by_group = results.cells[0].by_group(name, "r")
        assert (by_group.values[-1] * by_group.weights).sum() == pytest.approx(
            np.mean(found), abs=1e-6
        )


def test_drop_leaves_the_target_out_and_a_complete_one_scores_the_same(run, table):
    dropped, skipped = (run([LENGTH], [TABLE | {"missing": how}]) for how in ("drop", "skip"))
    assert set(dropped.scores["target"]) == {"all", "roi_b"}
    for metric in ("r", "r2"):
        own = {"target": "roi_b", "metric": metric}
        assert score(skipped, **own) == pytest.approx(score(dropped, **own), abs=1e-6)


def test_a_target_that_a_fold_cannot_test_is_left_out_with_a_note(run, table):
    table.loc[4:, "roi_c"] = np.nan
    table.to_csv("t.csv", index=False)
    notes = run([LENGTH], [TABLE | {"missing": "skip"}]).cells[0].record.notes
    assert any(n.startswith("Left out 1 of 3 targets") and n.endswith("roi_c.") for n in notes)
    assert "Left out 3 missing observations of 1 targets, at most 3 of one target's 96." in notes


@pytest.mark.parametrize("change", [{"metric": {"scorers": ["two_vs_two"]}}, {"metric": "cka"}])
def test_what_needs_whole_rows_is_refused_before_any_work(run, table, change):
    with pytest.raises(InputError, match="needs `missing: drop`"):
        run([LENGTH], [TABLE | {"missing": "skip"} | change])
    assert not Path("out/records").exists()


def censored(subjects="abcd", share=0.08):
    """A study in which each subject lacks scans of their own. Gives its entry, and their number."""
    entry, random, count = write_study(subjects), np.random.default_rng(5), 0
    for path in sorted(Path().glob("?_?.npy")):
        values = np.load(path)
        values[lacking := random.random(len(values)) < share] = np.nan
        np.save(path, values)
        count += lacking.sum()
    return entry | {"folds": FEW}, count


@pytest.mark.parametrize("apart", [0, 3])
def test_each_target_gets_the_ridge_fit_of_its_own_rows(run, table, monkeypatch, apart):
    monkeypatch.setattr("harness.scoring.gaps.FEW_PATTERNS", apart)
    ridge = {"alphas": [30], "standardize": False}
    entry = TABLE | {"metric": ridge, "protocol": "blocked-v2", "controls": ["word_count"]}
    results = run([LENGTH | {"features": ["char_count"]}], [entry])
    [task] = tasks_of(entry)
    x = np.array([[len(text)] for text in task.stimuli.texts])
    control = np.array([[len(text.split())] for text in task.stimuli.texts])
    for name, y in zip(task.targets.ids, values_of(task).T, strict=True):
        r, partial, errors, baselines = [], [], [], []
        for split in task.splits:
            train, test = (rows[np.isfinite(y[rows])] for rows in (split.train, split.test))
            left = y - LinearRegression().fit(control[train], y[train]).predict(control)
            for found, own in ((partial, left), (r, y)):
                predicted = Ridge(30).fit(x[train], own[train]).predict(x[test])
                found.append(np.corrcoef(predicted, own[test])[0, 1])
            errors.append(((predicted - y[test]) ** 2).sum())
            baselines.append(((y[train].mean() - y[test]) ** 2).sum())
        r2 = 1 - sum(errors) / sum(baselines)
        for metric, expected in (("r", np.mean(r)), ("partial_r", np.mean(partial)), ("r2", r2)):
            assert score(results, target=name, metric=metric) == pytest.approx(expected, abs=1e-6)


def test_targets_with_few_gaps_share_their_decompositions(run, monkeypatch):
    counts, spectrum = [], Design.spectrum
    monkeypatch.setattr(Design, "spectrum", lambda *a: counts.append(1) or spectrum(*a))
    run([RATE], [write_study("abcd") | {"folds": FEW}])
    complete = len(counts)
    run([RATE], [censored()[0]])
    assert len(counts) == 2 * complete > 0


def test_a_censored_scan_has_no_part_in_the_cleaning():
    entry, _ = censored("a")
    [task], raw = tasks_of(entry | {"high_pass": None, "detrend": 1}), np.load("a_1.npy")
    seen = np.isfinite(raw[:, 0])
    time = np.flatnonzero(seen)[:, None]
    left = raw[seen] - LinearRegression().fit(time, raw[seen]).predict(time)
    np.testing.assert_allclose(values_of(task)[:80][seen], left / left.std(axis=0), atol=1e-5)
    assert np.isnan(values_of(task)[:80][~seen]).all()


@pytest.mark.parametrize("aligned", [False, True])
def test_censored_subjects_are_kept_with_their_signal_ceiling_and_test(run, aligned):
    more = {"protocol": "blocked-v2", "aligned": aligned, "controls": [], "significance": 99}
    more |= {"ceiling": "leave-one-subject-out"}
    whole = run([RATE], [write_study("abcd") | {"folds": FEW} | more])
    entry, count = censored()
    found = run([RATE], [entry | more])
    record = found.cells[0].record
    assert any(note.startswith(f"Left out {3 * count} missing obs") for note in record.notes)
    for target in ("up", "subject:d", *["group-mean"] * aligned):
        assert score(found, target=target) == pytest.approx(score(whole, target=target), abs=0.03)
    assert abs(score(found, target="noise")) < 0.1
    assert record.ceiling == pytest.approx(whole.cells[0].record.ceiling, abs=0.05)
    assert score(found, metric="significant_fraction") == pytest.approx(2 / 3, abs=0.1)


def test_an_absent_subject_does_not_take_their_level_from_the_mean():
    values = np.array([[1.0, 101], [3, np.nan], [2, 102], [np.nan, np.nan], [2, 103]])
    group = Group.of(Targets(values, ["x", "y"], ["a", "b"], gaps=True))
    np.testing.assert_allclose(group.mean.values[:, 0], [51, 53, 52, np.nan, 52.5])
    assert group.mean.gaps


def test_a_gap_in_one_repeat_is_filled_by_the_others():
    random = np.random.default_rng(0)
    repeats = (random.normal(size=(80_000, 1)) + random.normal(size=(3, 80_000, 1))) / 2**0.5
    repeats[0, :30_000] = repeats[:, 7] = np.nan
    mean, share = average(repeats)
    assert np.flatnonzero(np.isnan(mean)).tolist() == [7]
    assert share == pytest.approx(1 / (1 + 3 / 8 / 2 + 5 / 8 / 3), abs=0.01)


@pytest.mark.parametrize("change", [{"protocol": "brainscore-ridge"}, {"metric": "cka"}])
def test_published_protocols_and_whole_patterns_still_leave_the_target_out(run, table, change):
    table.assign(roi_d=table["roi_b"] ** 2).to_csv("t.csv", index=False)
    notes = run([LENGTH], [TABLE | change]).cells[0].record.notes
    assert "Left out 2 of 4 targets with missing values: roi_a, roi_c." in notes
