"""Testing all pairs at once gives what testing each pair by itself does."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import false_discovery_control

from harness.analysis.ties import DRAWS, pair_p, told_apart
from harness.records.statistics import GroupScores, interval_p, permutation_p


def models(subjects, groups, kind):
    random = np.random.default_rng(subjects * groups)
    shape = 24, subjects, groups
    values = random.normal(size=shape[1:]) + random.normal(size=shape)
    values = values + np.linspace(0, 12, 24)[:, None, None] / np.sqrt(groups)
    weights = random.uniform(0.5, 1, shape[1:])
    if kind == "right or wrong":  # Many swaps then equal the observed difference exactly.
        values, weights = (values > 0.8).astype(float), np.ones(shape[1:])
    values[1] = values[0]
    values[3] = values[2] + 1e-8  # The same, but for rounding.
    return GroupScores(values, weights / weights.sum(), 2.0 if kind == "fitted" else 1.0)


@pytest.mark.parametrize("kind", ["fitted", "right or wrong"])
@pytest.mark.parametrize(("subjects", "groups"), [(1, 1), (1, 8), (6, 10), (1, 150), (3, 40)])
def test_ties_are_those_of_testing_each_pair(subjects, groups, kind):
    stacked = models(subjects, groups, kind)
    scores = (stacked.values * stacked.weights).sum(axis=(1, 2))
    a, b = np.transpose(list(combinations(range(24), 2)))
    differences = stacked.with_values(stacked.values[a] - stacked.values[b])
    p = permutation_p(differences, draws=DRAWS)
    unequal = np.abs(scores[a] - scores[b]) > 1e-12  # Else p is high, and set by rounding.
    np.testing.assert_array_equal(pair_p(stacked)[unequal], p[unequal])
    if subjects > 1:
        p = np.maximum(p, interval_p(differences))
    expected = (false_discovery_control(p) <= 0.05) & (scores[a] != scores[b])
    apart = told_apart(scores, stacked)
    assert apart[a, b].tolist() == apart[b, a].tolist() == expected.tolist()
    assert not apart[0, 1] and not apart[2, 3] and not apart.diagonal().any()
    if groups >= 10:
        assert 0 < expected.sum() < len(expected)


def test_a_score_that_disagrees_with_the_mean_in_sign_is_tied():
    stacked = models(1, 150, "fitted")
    scores = (stacked.values * stacked.weights).sum(axis=(1, 2))
    assert told_apart(scores, stacked)[0, -1] and not told_apart(-scores, stacked).any()


def test_without_groups_any_difference_counts():
    assert told_apart(np.array([1.0, 1.0, 2.0]), None).sum(axis=0).tolist() == [1, 1, 2]
