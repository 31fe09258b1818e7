"""The logistic and rank-sum solvers, against scikit-learn and scipy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ranksums
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from harness.solvers import logistic
from harness.solvers.ranksum import preferences, rank_sum, smallest_p


def problem(seed, rows, units, classes):
    """Correlated features on uneven scales, and unbalanced classes that depend on them."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, units)) + 2 * random.normal(size=(rows, 1))
    labels = [
        (x @ random.normal(size=(units, k)) / units**0.5 + random.gumbel(size=(rows, k))).argmax(1)
        for k in classes
    ]
    x = x * 10 ** random.uniform(-2, 2, units) + random.normal(size=units)
    return x.astype("f4"), np.column_stack(labels), *np.split(np.arange(rows), [rows * 2 // 3])


def fit(x, y, train, test, c=0.01, tolerance=5e-4, max_steps=1000):
    design = logistic.Design(x, train, test, "cpu")
    return logistic.fit_logistic(design, y[train], c=c, tolerance=tolerance, max_steps=max_steps)


def reference(x, y, train, test, c):
    z = StandardScaler().fit(x[train].astype(float)).transform(x.astype(float))
    model = LogisticRegression(C=c, tol=1e-9, max_iter=5000).fit(z[train], y[train])
    loss = log_loss(y[train], model.predict_proba(z[train]), normalize=False)
    return loss + (model.coef_**2).sum() / (2 * c), model.predict(z[test])


@given(st.integers(0, 999), st.sampled_from([3, 20, 150]), st.sampled_from([0.001, 0.01, 1, 10]))
def test_a_converged_fit_is_within_its_tolerance_of_the_minimum(seed, units, c):
    x, y, train, test = problem(seed, 150, units, [2, 6])
    for found, column in zip(fit(x, y, train, test, c), y.T, strict=True):
        minimum, _ = reference(x, column, train, test, c)
        assert found.converged
        assert -1e-4 < found.objective / minimum - 1 < 5e-4


def test_predictions_match_on_rank_deficient_features():
    x, y, train, test = problem(0, 1800, 40, [2, 12])
    x = np.hstack([x, x[:, :20], np.full((len(x), 3), 0.1, "f4")])
    for found, column in zip(fit(x, 7 * y - 3, train, test), y.T, strict=True):
        minimum, predicted = reference(x, 7 * column - 3, train, test, 0.01)
        assert found.objective == pytest.approx(minimum, rel=5e-4)
        assert np.mean(found.predicted == predicted) > 0.98


def test_a_fit_depends_neither_on_other_targets_nor_on_test_rows(monkeypatch):
    x, y, train, test = problem(1, 300, 10, [3, 4, 5])
    together = fit(x, y, train, test)
    monkeypatch.setattr(logistic, "_BATCH_VALUES", 1)
    x[test[1:]] = 1e4
    for alone, shared in zip(fit(x, y, train, test), together, strict=True):
        assert alone.objective == pytest.approx(shared.objective, rel=1e-5)
        assert alone.predicted[0] == shared.predicted[0]


def test_one_class_or_constant_features_give_the_commonest_class():
    x, y, train, test = problem(2, 90, 5, [3])
    [single] = fit(x, np.full_like(y, 4), train, test)
    [blind] = fit(np.ones_like(x), y, train, test)
    assert single.converged and set(single.predicted) == {4}
    assert blind.converged and set(blind.predicted) == {np.bincount(y[train, 0]).argmax()}


def test_a_fit_that_is_cut_short_says_so():
    [found] = fit(*problem(3, 300, 30, [8]), c=100, max_steps=3)
    assert (found.converged, found.steps) == (False, 3)


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 40), st.sampled_from([0, 1, 8]))
def test_rank_sums_equal_scipy_with_and_without_ties(seed, first, second, decimals):
    random = np.random.default_rng(seed)
    a, b = (random.normal(size=(n, 5)).round(decimals) for n in (first, second))
    a[:, 0], b[:, 0] = 1, 1
    a[:, 1] += 100
    np.testing.assert_allclose(rank_sum(a, b), tuple(ranksums(a, b)), rtol=1e-10, atol=1e-12)
    assert smallest_p(first) == pytest.approx(ranksums(a[:, 1], a[:, 1] + 99).pvalue)


def test_preferences_equal_a_loop_over_units():
    samples = list(np.random.default_rng(0).normal(size=(4, 30, 12)).astype("f4"))
    found = preferences(samples)
    for unit in range(12):
        rest = [sample[:, unit].astype(float) for sample in samples]
        best = int(np.argmax([values.mean() for values in rest]))
        own = rest.pop(best)
        spread = np.sqrt((own.var() + np.var(rest)) / 2)
        assert found.preferred[unit] == best
        assert found.p[unit] == pytest.approx(max(ranksums(own, other).pvalue for other in rest))
        assert found.index[unit] == pytest.approx((own.mean() - np.mean(rest)) / spread)
