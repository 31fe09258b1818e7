"""`harness.ridge_cv` against scikit-learn, and the penalty search on awkward spectra."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, KFold
from sklearn.preprocessing import StandardScaler

import harness
from harness.base.memory import budget
from harness.solvers.penalties import PenaltySearch
from harness.solvers.ridge import Design

ALPHAS = np.logspace(-1, 7, 17)


def naive_r2(x, y, folds):
    """(penalties, targets), from one scikit-learn fit for each penalty and fold."""
    errors = [
        sum(((Ridge(a).fit(x[i], y[i]).predict(x[j]) - y[j]) ** 2).sum(axis=0) for i, j in folds)
        for a in ALPHAS
    ]
    return 1 - np.array(errors) / sum(((y[j] - y[i].mean(0)) ** 2).sum(axis=0) for i, j in folds)


def responses(x, random, count=40):
    signal = x @ random.normal(size=(x.shape[1], count))
    return signal / signal.std() * np.geomspace(0.01, 100, count) + random.normal(size=signal.shape)


@pytest.mark.parametrize("width", [6, 150])
@pytest.mark.parametrize("grouped", [False, True])
def test_it_is_a_search_with_scikit_learn(width, grouped):
    random = np.random.default_rng(0)
    x = random.normal(size=(70, width)) * random.uniform(0.2, 5, width) + 3
    y = responses(x, random)[:62]
    splitter, groups = (GroupKFold(4), np.arange(62) % 9) if grouped else (KFold(5), None)
    folds = list(splitter.split(y, groups=groups))
    z = x if grouped else StandardScaler().fit(x[:62]).transform(x)
    r2 = naive_r2(z, y, folds)
    options = {"folds": iter(folds), "standardize": False} if grouped else {}
    with budget("1MB"):
        fit = harness.ridge_cv(x[:62], y, x[62:], **options)
    assert len(set(fit.alphas)) > 2
    np.testing.assert_allclose(fit.alphas, ALPHAS[r2.argmax(axis=0)])
    np.testing.assert_allclose(fit.inner_r2, r2.max(axis=0), atol=1e-5)
    expected = Ridge(fit.alphas).fit(z[:62], y).predict(z[62:])
    np.testing.assert_allclose(fit.predictions, expected, atol=1e-8)


def features(kind, random, rows=240):
    noise = random.normal(size=(rows, 300))
    one_hot = np.eye(20)[np.arange(rows) % 20]
    return {
        "equal eigenvalues": one_hot,
        "nearly equal": one_hot + 1e-3 * noise[:, :20],
        "just apart": one_hot * (1 + 6e-4 * np.arange(20)),
        "one long cluster": np.eye(rows) + 1e-3 * noise[:, :rows],
        "repeated rows": noise[random.integers(150, size=rows)] + 1e-5 * noise,
        "square": noise[:, :180],
        "steep": 1e3 * noise / np.arange(1, 301) ** 2,
        "tiny": 1e-12 * noise,
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        *("equal eigenvalues", "nearly equal", "just apart", "one long cluster"),
        *("repeated rows", "square", "steep", "tiny"),
    ],
)
def test_every_penaltys_score_is_right_whatever_the_spectrum(kind):
    random = np.random.default_rng(0)
    x = features(kind, random)
    y, rows = responses(x, random), np.arange(len(x))
    folds = list(KFold(4).split(x))
    design = Design(x, rows, standardize=False, device="cpu")
    found = PenaltySearch(design, folds, ALPHAS.tolist(), "cpu").r2(y)
    np.testing.assert_allclose(found, naive_r2(x, y, folds), atol=1e-5, rtol=1e-5)


X, Y = np.random.default_rng(0).normal(size=(2, 10, 3))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_train": Y[:, 0]}, r"y_train\[:, None\]"),
        ({"y_train": Y[1:]}, "must have 10 rows"),
        ({"x_test": X[:, 1:]}, "must have 3 columns"),
        ({"x_test": X * [1, np.nan, 1]}, "Column 1 of x_test"),
        ({"alphas": [0, 1]}, "positive"),
        ({"folds": 11}, "from 2 to the 10"),
        ({"folds": []}, "empty"),
        ({"folds": [([0, 1, 2], [2, 3])]}, "row 2"),
        ({"folds": [([0, 1, 2], [10])]}, "row numbers"),
        ({"device": "abacus"}, "device 'abacus'"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(harness.InputError, match=message):
        harness.ridge_cv(**{"x_train": X, "y_train": Y, "x_test": X} | changes)
