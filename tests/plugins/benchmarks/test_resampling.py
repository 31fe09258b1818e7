"""The numerics of continuous recordings, against independent oracles."""

import numpy as np
import pytest
from harness_plugins.benchmarks.continuous import cleaning
from harness_plugins.benchmarks.continuous.division import divide
from harness_plugins.benchmarks.continuous.resampling import Resampling
from hypothesis import given
from hypothesis import strategies as st

from harness.api import FoldPlan

KERNELS = ["lanczos", "bin-sum", "bin-mean", "spm", "glover"]


def resample(items, words, scans, kernel="lanczos", delays=(0,), tr=2.0):
    times = (np.asarray(words, float),), (np.asarray(scans, float),)
    return Resampling(*times, tr, kernel, delays)(np.asarray(items, float).reshape(len(words), -1))


def test_lanczos_weights_are_the_published_ones():
    weights = resample([1], [10], 10 + 2 * np.array([0, 0.5, 1, 1.5, 2.5, -1.5, 3.2]))[:, 0]
    assert weights == pytest.approx([1, 0.60793, 0, -0.13509, 0.02432, -0.13509, 0], abs=1e-5)


@given(st.integers(0, 99), st.sampled_from([0.8, 1.5, 2.0]), st.sampled_from(KERNELS[1:3]))
def test_bins_and_delays_match_a_loop(seed, tr, kernel):
    random = np.random.default_rng(seed)
    words, items = np.sort(random.uniform(0, 30, 40)), random.normal(size=(40, 2))
    scans = 3 + tr * np.arange(12)
    rows = resample(items, words, scans, kernel, (0, 2), tr).reshape(12, 2, 2)
    for row, time in enumerate(scans):
        for index, low in enumerate([time, time - 2 * tr]):
            inside = items[(words >= low) & (words < low + tr)]
            expected = inside.sum(axis=0) / (max(len(inside), 1) if kernel == "bin-mean" else 1)
            assert rows[row, index] == pytest.approx(expected, abs=1e-5)


def test_words_on_the_edges_of_bins_count_once():
    words = np.round(0.1 * np.arange(700), 1)
    counts = resample(np.ones(700), words, 0.7 * np.arange(100), "bin-sum", tr=0.7)
    assert counts[:, 0].tolist() == [7] * 100


@pytest.mark.parametrize("model", ["spm", "glover"])
def test_haemodynamic_response_matches_nilearn(model):
    from nilearn.glm.first_level import compute_regressor

    random = np.random.default_rng(0)
    words, sizes = np.sort(random.uniform(0, 100, 60)), random.normal(size=60)
    scans = 2.0 * np.arange(60)
    expected, _ = compute_regressor([words, np.zeros(60), sizes], model, scans, oversampling=200)
    assert np.corrcoef(resample(sizes, words, scans, model)[:, 0], expected[:, 0])[0, 1] > 0.999


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_nothing_crosses_the_edge_of_a_run(kernel, standardize):
    # One clock for both runs, with no pause between them: the hardest case.
    words = np.arange(0, 40, 0.5), np.arange(40, 80, 0.5)
    scans = np.arange(0, 40, 2.0), np.arange(40, 80, 2.0)
    to_rows = Resampling(words, scans, 2.0, kernel, (0, 1, 4), standardize)
    items = np.random.default_rng(0).normal(size=(160, 3))
    for run in (0, 1):
        changed = items.copy()
        changed[80 * run : 80 * run + 80] **= 2
        differs = (to_rows(changed) != to_rows(items)).any(axis=1).reshape(2, 20)
        assert differs[run].any() and not differs[1 - run].any()


@pytest.mark.parametrize("scans, tr", [(362, 2.0), (128, 2.0), (500, 0.72)])
def test_cleaning_matches_nilearn(scans, tr):
    from nilearn import signal

    random = np.random.default_rng(0)
    confounds = random.normal(size=(scans, 3))
    values = 500 + random.normal(size=(scans, 5)).cumsum(axis=0) + confounds[:, :1]
    drift = cleaning.drift_terms(20 + tr * np.arange(scans), 128, 0)
    ours = cleaning.clean(values, np.arange(scans), cleaning.nuisance_basis(drift, confounds))
    options = {"t_r": tr, "high_pass": 1 / 128, "filter": "cosine", "detrend": False}
    theirs = signal.clean(values, confounds=confounds, standardize="zscore_sample", **options)
    assert ours == pytest.approx(theirs / theirs.std(axis=0), abs=1e-5)


@given(st.floats(-1e9, 1e9), st.sampled_from(["f4", "f8", "i8"]))
def test_a_dead_voxel_does_not_become_rounding_noise(level, dtype):
    times = np.arange(50.0)
    values = np.column_stack([np.full(50, level), int(level) + 3 * times]).astype(dtype)
    basis = cleaning.nuisance_basis(cleaning.drift_terms(times, 128, 2), None)
    assert not cleaning.clean(values, np.arange(50), basis).any()


def test_ceiling_is_the_correlation_of_the_true_signal_with_the_mean():
    random = np.random.default_rng(0)
    signal = random.normal(size=(4000, 1)) * [2, 1, 0.5, 0]
    repeats = signal + random.normal(size=(5, 4000, 4))
    repeats = (repeats - repeats.mean(axis=1, keepdims=True)) / repeats.std(axis=1, keepdims=True)
    mean, share = cleaning.average(repeats)
    ceiling = cleaning.ceiling(share)
    power = (5 * repeats.mean(axis=0).var(axis=0)[:3] - 1) / 4  # Schoppe et al., as they write it.
    assert ceiling[:3] == pytest.approx(1 / np.sqrt(1 + (1 / power - 1) / 5))
    true = [np.corrcoef(signal[:, i], mean[:, i])[0, 1] for i in range(3)]
    assert ceiling == pytest.approx([*true, 0.25], abs=0.02)


@given(st.lists(st.integers(150, 250), min_size=1, max_size=5), st.sampled_from([1.0, 2.0, 3.0]))
def test_no_fold_trains_within_ten_seconds_of_what_it_tests(lengths, tr):
    runs = [str(run) for run, length in enumerate(lengths) for _ in range(length)]
    rows = [f"{run}:{scan}" for run, length in enumerate(lengths) for scan in range(length)]
    division = divide(FoldPlan(gap=5), rows, runs, {run: run for run in runs}, tr)
    assert sorted(row for fold in division.folds for row in fold.test) == sorted(rows)
    time = {row: 1e6 * int(row[0]) + tr * int(row[2:]) for row in rows}
    group = dict(zip(rows, division.groups, strict=True))
    for outer in division.folds:
        assert len({group[row] for row in outer.test}) == 1
        for fold in (outer, *outer.inner):
            train, test = (np.array([time[row] for row in ids]) for ids in (fold.train, fold.test))
            assert np.abs(train[:, None] - test).min() > max(10, 5 * tr)
