"""A fit with gaps is the fit to the rows that are there, and tall designs need no whole copies."""

import weakref

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from harness.base.memory import budget
from harness.solvers.banded import FewControls
from harness.solvers.gaps import coefficients
from harness.solvers.kernels import response_factor, roots_without_each, set_aside
from harness.solvers.penalties import PenaltySearch
from harness.solvers.ridge import Design, predict

TRAIN, TEST = np.arange(40), np.arange(40, 50)
INNER = [(np.delete(TRAIN, part), part) for part in np.array_split(TRAIN, 4)]
SEEDED = settings(max_examples=15, deadline=None, derandomize=True)


def data(seed, width, targets=6):
    random = np.random.default_rng(seed)
    x, controls = random.normal(size=(50, width)), random.normal(size=(50, 2))
    y = 30 + np.hstack([x, controls]) @ random.normal(size=(width + 2, targets))
    y += random.normal(size=y.shape) * np.geomspace(0.1, 10, targets)
    y[:, 1:][random.random((50, targets - 1)) < 0.12] = np.nan
    return x, controls, y


def design(x, standardize=False, train=TRAIN):
    return Design(x, train, standardize=standardize, device="cpu")


def on_own_rows(x, y, alpha):
    rows = TRAIN[np.isfinite(y[TRAIN])]
    return Ridge(alpha).fit(x[rows], y[rows])


@SEEDED
@given(st.integers(0, 999), st.sampled_from([3, 39, 90]))
def test_predictions_and_weights_are_those_of_each_targets_own_rows(seed, width):
    x, _, y = data(seed, width)
    alphas, made = np.array([1, 0.1, 10, 10, 1e3, 1e6]), design(x)
    spectrum = made.spectrum(TRAIN, TEST)
    predicted = predict(spectrum, y[TRAIN], alphas)
    weights, _ = made.weights(spectrum, TRAIN, y[TRAIN], alphas)
    for index, alpha in enumerate(alphas):
        oracle = on_own_rows(x, y[:, index], alpha)
        np.testing.assert_allclose(predicted[:, index], oracle.predict(x[TEST]), atol=1e-7)
        np.testing.assert_allclose(weights[:, index], oracle.coef_, atol=1e-7)


@SEEDED
@given(st.integers(0, 999), st.sampled_from([3, 90]))
def test_so_is_the_fit_beside_controls_at_the_penalties_that_it_chose(seed, width):
    x, controls, y = data(seed, width)
    grid = np.array([0.1, 10, 1000, np.inf])
    fitter = FewControls(design(x), design(controls), (TRAIN, TEST), INNER, grid[:-1], "cpu")
    chosen = np.divmod(fitter.search.r2(y).reshape(16, -1)[:-1].argmax(axis=0), 4)
    joint = fitter.fit(y).joint
    for index, (alpha, beta) in enumerate(grid[np.transpose(chosen)]):
        both = np.hstack([x / alpha**0.5, controls / beta**0.5])
        expected = on_own_rows(both, y[:, index], 1).predict(both[TEST])
        np.testing.assert_allclose(joint[:, index], expected, atol=1e-7)


def test_least_squares_ignores_a_spike_that_lies_in_a_gap():
    _, controls, y = data(0, 3)
    y[7] = np.nan
    terms = np.column_stack([np.ones(50), controls, np.arange(50) == 7])
    basis = np.linalg.qr(terms)[0]
    fitted = basis @ coefficients(basis, y)
    for own, column in zip(fitted.T, y.T, strict=True):
        seen = np.isfinite(column)
        expected = terms[seen] @ np.linalg.lstsq(terms[seen], column[seen])[0]
        np.testing.assert_allclose(own[seen], expected, atol=1e-9)


@pytest.mark.parametrize("memory", ["1MB", "4GB"])
def test_a_tall_design_gives_the_same_by_blocks_of_rows(memory):
    random = np.random.default_rng(0)
    x = random.normal(50, 2, (3000, 40)).astype("f4")
    x[:2400, 0] = 1  # It varies only in the rows that the last fold holds out.
    y = x[:, :5] @ random.normal(size=(5, 8)) + random.normal(0, 9, (3000, 8))
    rows, alphas = np.arange(3000), [0.1, 100, 1e4]
    folds = [(np.delete(rows, part), part) for part in np.array_split(rows, 5)]
    with budget(memory):
        made = design(x, train=rows)
        found = PenaltySearch(made, folds, alphas, "cpu").r2(y)
    assert "x" not in vars(made)
    x = x.astype(float)
    baseline = sum(((y[b] - y[a].mean(axis=0)) ** 2).sum(axis=0) for a, b in folds)
    for alpha, r2 in zip(alphas, found, strict=True):
        errors = ((Ridge(alpha).fit(x[a], y[a]).predict(x[b]) - y[b]) ** 2 for a, b in folds)
        np.testing.assert_allclose(r2, 1 - sum(e.sum(axis=0) for e in errors) / baseline, atol=1e-5)


def test_many_float32_responses_are_predicted_to_their_own_precision():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(600, 400)), random.normal(100, 1, (300, 3100)).astype("f4")
    train, test = np.split(np.arange(600), 2)
    found = predict(design(x, train=train).spectrum(train, test[:299]), y, 50.0)
    expected = Ridge(50).fit(x[train], y.astype(float)).predict(x[test[:299]])
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(("rows", "rank"), [(40, 3), (40, 200), (290, 400)])
def test_the_response_factor_has_the_products_of_all_responses(rows, rank):
    random, train = np.random.default_rng(rank), np.arange(rows)
    y = random.normal(size=(rows + 10, rank)) @ random.normal(size=(rank, 500)) + 1000
    factor = response_factor(np.array_split(y, 9, axis=1), train, "cpu")
    scored = (y[train] - y[train].mean(axis=0)) / y[train].std(axis=0)
    assert factor.shape[1] <= rows
    np.testing.assert_allclose(factor @ factor.T / 500, scored @ scored.T / 500, atol=1e-5)


@pytest.mark.parametrize(("size", "in_memory"), [("4GB", True), ("100MB", False)])
def test_an_array_that_is_set_aside_leaves_memory_only_if_it_is_large(size, in_memory):
    values = np.random.default_rng(0).normal(size=(600, 400))
    expected, original = values.copy(), weakref.ref(values)
    with budget(size):
        again = set_aside(values)
    del values
    assert (original() is not None) == in_memory
    np.testing.assert_array_equal([again(), again()], [expected, expected])


def test_each_root_has_the_products_of_all_the_other_bands():
    bands = [np.random.default_rng(width).normal(size=(50, width)) for width in (4, 9, 120)]
    designs = [design(band, standardize=True) for band in bands]
    for index, root in enumerate(roots_without_each(designs)):
        others = torch.hstack([each.x for each in designs if each is not designs[index]]).numpy()
        np.testing.assert_allclose(root @ root.T, others @ others.T, atol=1e-9)
