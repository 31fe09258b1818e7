"""20 vs 20 and the proportion of variance explained."""

import numpy as np
import pytest
from harness_plugins.metrics.scorers import Pove, TwentyVsTwenty
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score
from support.builders import ARRAYS_PLUGIN, score


def by_definition(scorer, p, y):
    wins = []
    for a, b in zip(*scorer.rows(len(y)), strict=True):
        right, wrong = (((y[a] - p[rows]) ** 2).sum(axis=0) for rows in (a, b))
        wins.append((right < wrong) + 0.5 * (right == wrong))
    return np.mean(wins, axis=0)


def test_twenty_vs_twenty_follows_its_definition_over_many_targets():
    y, noise = np.random.default_rng(0).normal(size=(2, 50, 400))
    scorer, p = TwentyVsTwenty(draws=200, seed=3), 0.2 * y + noise
    assert scorer.score(p, y) == pytest.approx(by_definition(scorer, p, y), abs=1e-12)


@given(st.integers(3, 12), st.integers(0, 99), st.sampled_from([1e-13, 0.1, 1.0, 1e6]))
def test_ties_count_half_in_any_unit(rows, seed, unit):
    p, y = np.random.default_rng(seed).integers(3, size=(2, rows, 5))
    scorer = TwentyVsTwenty(draws=50)
    assert scorer.score((p + 7) * unit, (y + 7) * unit) == pytest.approx(
        by_definition(scorer, p, y)
    )


def test_perfect_predictions_score_one_and_constant_ones_exactly_a_half():
    y = np.random.default_rng(0).normal(size=(300, 4))
    assert (TwentyVsTwenty().score(y, y) == 1).all()
    assert (TwentyVsTwenty().score(1e-9 * y, y) > 0.99).all()
    for dtype in (np.float32, np.float64):
        constant = np.full(y.shape, 0.1, dtype)
        rounded = np.where(y > 0, np.nextafter(constant, dtype(1)), constant)
        for p in (constant, rounded, 0 * constant):
            assert (TwentyVsTwenty().score(p, y) == 0.5).all()


def test_draws_depend_on_the_seed_alone():
    p, y = np.random.default_rng(0).normal(size=(2, 40, 90))
    whole = TwentyVsTwenty().score(p, y)
    assert (TwentyVsTwenty().score(p[:, 70:], y[:, 70:]) == whole[70:]).all()
    assert (TwentyVsTwenty(seed=1).score(p, y) != whole).any()
    assert whole.mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("unit", [1e-13, 1.0])
def test_pove_is_r2_around_the_test_mean_and_zero_for_a_constant_target(unit):
    p, y = np.random.default_rng(0).normal(2, 3, size=(2, 30, 4))
    expected = r2_score(y, p, multioutput="raw_values")
    y[:, 0], expected[0] = 0.1, 0
    assert Pove().score(p * unit, y * unit) == pytest.approx(expected)
    assert expected.min() < 0


def test_any_model_or_learner_is_scored(run):
    random = np.random.default_rng(0)
    x = random.normal(size=(1, 96, 3))
    np.save("x.npy", x)
    np.save("y.npy", x[0] + 0.1 * random.normal(size=(96, 3)))
    metric = {"scorers": [{"use": "twenty_vs_twenty", "draws": 100}, "pove"]}
    benchmark = {"use": "responses", "path": "y.npy", "metric": metric}
    models = [{"use": "layers", "path": "x.npy"}, "memoriser"]
    results = run(models, [benchmark], plugins=[ARRAYS_PLUGIN])
    assert score(results, model="layers", metric="twenty_vs_twenty") > 0.99
    assert score(results, model="layers", metric="pove") > 0.95
    assert score(results, model="memoriser", metric="twenty_vs_twenty") == 0.5
    assert score(results, model="memoriser", metric="pove") < 0
