"""Ridge with a penalty for each set of features, against a naive search with scikit-learn."""

import itertools

import numpy as np
import pytest
from harness_plugins.metrics.linear import Ridge
from sklearn.linear_model import Ridge as SklearnRidge
from sklearn.preprocessing import StandardScaler

from harness.api import Context, Split, Targets
from harness.solvers import banded

ALPHAS = [0.1, 10.0, 1000.0]
TRAIN, TEST = np.arange(60), np.arange(60, 75)
INNER = tuple(Split(i, np.setdiff1d(TRAIN, b), b) for i, b in enumerate(np.array_split(TRAIN, 3)))
SPLIT = Split(0, TRAIN, TEST, INNER)


def problem(width, controls):
    random = np.random.default_rng(width)
    x, c = random.normal(size=(75, width)) + 2, random.normal(size=(75, controls)) * 7
    x[:, 0] += c[:, 0] / 7
    mix = np.array([[0, 0, 1, 1, 3, 0.3], [1, 0.2, 0, 1, 0.3, 3]])
    y = np.column_stack([x[:, :4].sum(axis=1), c[:, :2].sum(axis=1) / 7]) @ mix
    return x, c, y + 0.5 * random.normal(size=y.shape) + 5


def naive(bands, y, penalties):
    bands = [StandardScaler().fit(band[TRAIN]).transform(band) for band in bands]

    def fit(each, fold):
        x = np.hstack([band / penalty**0.5 for band, penalty in zip(bands, each, strict=True)])
        return SklearnRidge(1.0).fit(x[fold.train], y[fold.train]).predict(x[fold.test])

    errors = [sum(((fit(p, f) - y[f.test]) ** 2).sum(axis=0) for f in INNER) for p in penalties]
    best = np.argmin(errors, axis=0)
    assert len(set(best)) > 1
    return np.column_stack([fit(penalties[p], SPLIT)[:, t] for t, p in enumerate(best)])


def predictions(x, c, y, **more):
    metric, targets = Ridge(alphas=ALPHAS), Targets(y, list("abcdef"))
    [(alone, joint)] = metric.predict_with_controls(x, {"c": c, **more}, targets, SPLIT, Context())
    [plain] = metric.predict({"model": x}, targets, SPLIT, Context())
    np.testing.assert_allclose(alone.values, plain.values, atol=1e-9)
    np.testing.assert_allclose(alone.inner, plain.inner, atol=1e-5)
    return joint.values


@pytest.mark.parametrize("width", [6, 50, 150])
@pytest.mark.parametrize("controls", [2, 20])
def test_few_controls_search_every_pair_of_penalties(width, controls):
    x, c, y = problem(width, controls)
    pairs = list(itertools.product([*ALPHAS, np.inf], repeat=2))[:-1]
    np.testing.assert_allclose(predictions(x, c, y), naive([x, c], y, pairs), atol=1e-6)


@pytest.mark.parametrize("rounding", [1e-7, 1e-6])
def test_a_direction_of_mere_rounding_changes_nothing(rounding):
    x, c, y = problem(6, 2)
    x = x - x.mean(axis=1, keepdims=True)  # As a layer norm does.
    x += rounding * np.random.default_rng(0).normal(size=x.shape)
    pairs = list(itertools.product([*ALPHAS, np.inf], repeat=2))[:-1]
    np.testing.assert_allclose(predictions(x, c, y), naive([x, c], y, pairs), atol=1e-6)


@pytest.mark.parametrize("width", [6, 150])
def test_many_controls_get_a_third_penalty(width):
    x, few, y = problem(width, 2)
    many = np.random.default_rng(1).normal(size=(75, banded.FEW_CONTROLS + 1))
    y = y + many.sum(axis=1, keepdims=True) * np.linspace(0, 0.5, 6)
    triples = [
        (a * max(ratio, 1), beta, a / min(ratio, 1) if ratio else np.inf)
        for ratio in banded._RATIOS
        for a, beta in list(itertools.product([*ALPHAS, np.inf], repeat=2))[:-1]
    ]
    expected = naive([x, few, many], y, triples)
    np.testing.assert_allclose(predictions(x, few, y, many=many), expected, atol=1e-6)


def test_constant_and_repeated_controls_are_harmless():
    x, c, y = problem(50, 2)
    got = predictions(x, np.column_stack([c, np.ones(75), c[:, 0]]), y)
    assert np.abs(got - predictions(x, c, y)).mean() < 0.2
