"""`ols` and `ridge` against scikit-learn and naive loops."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.stats
import torch
from harness_plugins.metrics.linear import Ols, Ridge
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.linear_model import Ridge as SklearnRidge
from sklearn.preprocessing import StandardScaler

from harness.api import Context, Split, Targets
from harness.data import targets as targets_module
from harness.solvers.correlation import correlation_terms, pearson
from harness.solvers.devices import linear

SHAPES = [(60, 5), (60, 42), (60, 200)]  # Primal; primal outside and dual inside; dual.


def problem(rows, width, seed=0, targets=7):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, width)) * random.uniform(0.2, 5, width) + 3
    y = x[:, :3] @ random.normal(size=(min(width, 3), targets)) * np.linspace(0, 1, targets)
    train, test = np.arange(rows - 12), np.arange(rows - 12, rows)
    inner = [Split(i, np.setdiff1d(train, b), b) for i, b in enumerate(np.array_split(train, 4))]
    return x, y + random.normal(size=y.shape) + 10, Split(0, train, test, tuple(inner))


def chunks(metric, x, y, split):
    targets = Targets(y, [str(column) for column in range(y.shape[1])])
    return list(metric.predict({"model": x}, targets, split, Context()))


def predictions(metric, x, y, split):
    return np.hstack([chunk.values for chunk in chunks(metric, x, y, split)])


@given(rows=st.integers(20, 70), width=st.integers(1, 90), seed=st.integers(0, 99))
def test_ols_is_scikit_learns(rows, width, seed):
    x, y, split = problem(rows, width, seed)
    expected = LinearRegression().fit(x[split.train], y[split.train]).predict(x[split.test])
    np.testing.assert_allclose(predictions(Ols(), x, y, split), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("width", [30, 300])
def test_ols_on_rank_deficient_float32_matches_float64(width):
    random = np.random.default_rng(0)
    _, y, split = problem(80, 3)
    exact = random.normal(size=(12, width))[random.integers(12, size=80)]
    exact += random.normal(size=(6, width))[random.integers(6, size=80)]
    exact[:, :3] = 0.1
    mean = exact[split.train].mean(axis=0)
    centred = y[split.train] - y[split.train].mean(axis=0)
    weights = np.linalg.lstsq(exact[split.train] - mean, centred, rcond=1e-10)[0]
    expected = (exact[split.test] - mean) @ weights + y[split.train].mean(axis=0)
    got = predictions(Ols(), exact.astype(np.float32), y, split)
    np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_leave_one_out_ridge_is_ridgecv(shape):
    x, y, split = problem(*shape)
    alphas = [10.0**power for power in range(-3, 4)]
    metric = Ridge(alphas=alphas, standardize=False, search="leave-one-out")
    expected = RidgeCV(alphas).fit(x[split.train], y[split.train]).predict(x[split.test])
    np.testing.assert_allclose(predictions(metric, x, y, split), expected, atol=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
def test_ridge_chooses_each_targets_penalty_as_a_naive_search_does(shape):
    x, y, split = problem(*shape)
    z = StandardScaler().fit(x[split.train]).transform(x)

    def fit(alpha, fold):
        return SklearnRidge(alpha).fit(z[fold.train], y[fold.train]).predict(z[fold.test])

    alphas = np.logspace(-1, 7, 17)
    np.testing.assert_allclose(Ridge().alphas, alphas, rtol=1e-7)
    errors = [sum(((fit(a, f) - y[f.test]) ** 2).sum(axis=0) for f in split.inner) for a in alphas]
    best = np.argmin(errors, axis=0)
    assert len(set(best)) > 1
    expected = np.column_stack([fit(alphas[a], split)[:, t] for t, a in enumerate(best)])
    np.testing.assert_allclose(predictions(Ridge(), x, y, split), expected, atol=1e-5)


@pytest.mark.parametrize("metric", [Ols(), Ridge(), Ridge(search="leave-one-out")])
@pytest.mark.parametrize("shape", SHAPES)
def test_neither_test_rows_nor_chunks_nor_units_change_a_fit(metric, shape, monkeypatch):
    x, y, split = problem(*shape)
    expected = predictions(metric, x, y, split)
    x[split.test[0]] *= 50
    y[split.test] = 0
    monkeypatch.setattr(targets_module, "CHUNK_VALUES", 2 * len(y))
    got = predictions(metric, x, (y + 1000) * 1e-13, split) * 1e13 - 1000
    np.testing.assert_allclose(got[1:], expected[1:], atol=1e-5)


@pytest.mark.parametrize("metric", [Ols(), Ridge(), Ridge(search="leave-one-out")])
@pytest.mark.parametrize("width", [2, 100])
def test_constant_features_predict_the_training_mean(metric, width):
    _, y, split = problem(40, 3)
    got = predictions(metric, np.full((40, width), 0.1, np.float32), y, split)
    np.testing.assert_allclose(got, np.tile(y[split.train].mean(axis=0), (12, 1)))
    assert (pearson(got, y[split.test]) == 0).all()


def test_a_grid_that_is_too_narrow_is_noted():
    x, y, split = problem(60, 5)
    assert chunks(Ridge(), x, y, split)[0].notes == []
    [note] = chunks(Ridge(alphas=[100, 1000]), x, y, split)[0].notes
    assert "smallest penalty, 100" in note


@given(seed=st.integers(0, 999), rows=st.integers(3, 30))
def test_correlation_is_scipys(seed, rows):
    a, b = np.random.default_rng(seed).normal(5, size=(2, rows, 4))
    expected = scipy.stats.pearsonr(a, b).statistic
    np.testing.assert_allclose(pearson(a, b), expected, atol=1e-12)
    np.testing.assert_allclose(correlation_terms(a, b).mean(axis=0), expected, atol=1e-12)


def test_correlation_terms_are_the_jackknifes():
    a, noise = np.random.default_rng(0).normal(size=(2, 2000, 1))
    b = a + noise
    without = [pearson(np.delete(a, i, 0), np.delete(b, i, 0)) for i in range(20)]
    pseudo = 2000 * pearson(a, b) - 1999 * np.array(without)
    np.testing.assert_allclose(correlation_terms(a, b)[:20], pseudo, atol=0.01)


def test_linear_is_a_product_with_a_bias():
    x, weight, bias = torch.randn(40, 5, 300), torch.randn(200, 300), torch.randn(200)
    expected = x.double() @ weight.double().T + bias
    torch.testing.assert_close(linear(x, weight, bias).double(), expected, atol=1e-3, rtol=0)


WHOLE_BRAIN = """
import resource, numpy as np
from harness.api import Context, Split, Targets
from harness_plugins.metrics.linear import Ridge
import harness.solvers.ridge

random = np.random.default_rng(0)
x, y = random.random((60, 3000), "f4"), random.random((60, 100_000), "f4")
rows = np.arange(60)
inner = (Split(0, rows[:25], rows[25:50]), Split(1, rows[25:50], rows[:25]))
targets, split = Targets(y, range(100_000)), Split(0, rows[:50], rows[50:], inner)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(sum(c.values.shape[1] for c in Ridge().predict({"model": x}, targets, split, Context())))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory in Linux's units")
@pytest.mark.heavy
def test_no_matrix_of_features_by_voxels_is_formed():
    output = subprocess.check_output([sys.executable, "-c", WHOLE_BRAIN])
    targets, kilobytes = map(int, output.split())
    assert targets == 100_000
    assert kilobytes * 1000 < 3000 * 100_000 * 4 / 3
