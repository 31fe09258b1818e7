"""Intervals and paired tests over subjects and held-out groups; see docs/statistics.md."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtr, stdtridf, stdtrit

LEVEL = 0.05
ROUNDING = 1e-7  # Scores are stored in float32, so a smaller difference is none.
# Each fold is tested on what the others trained on, so noise that makes group A predict group B
# also makes B predict A. Where there is no signal this doubles the variance of the mean.
CROSS_VALIDATION = 2.0


@dataclass(frozen=True)
class GroupScores:
    """Scores by subject and held-out group, whose weighted sum is the score of the whole."""

    values: np.ndarray
    """(..., subjects, groups)."""
    weights: np.ndarray
    """(subjects, groups), summing to 1; 0 where a subject did not meet a group."""
    inflation: float = 1.0
    """How much more the mean varies than it would if the groups' scores were independent."""
    cautious: bool = False
    """Whether intervals hold for two or three unlike subjects too, and so are wider for them."""
    proportion: bool = False
    """Whether each value says if one row was right. A difference of two such is not one."""

    def with_values(self, values: np.ndarray) -> "GroupScores":
        return replace(self, values=values)


def interval(score: np.ndarray | float, scores: GroupScores) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the 95% interval. A proportion's is Wilson's, for as many equally weighted rows
    as would give its mean the same variance."""
    if not scores.proportion:
        half = half_width(scores)
        return score - half, score + half
    pull = ndtri(1 - LEVEL / 2) ** 2 * (scores.weights**2).sum()  # z² / n
    half = np.sqrt(pull * score * (1 - score) + pull**2 / 4)
    low, high = ((score + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
    return np.clip(low, 0, score), np.clip(high, score, 1)


def half_width(scores: GroupScores) -> np.ndarray:
    """Half the 95% interval, for new subjects and new groups; NaN with just one of each."""
    error, freedom = standard_error(scores)
    return stdtrit(freedom, 1 - LEVEL / 2) * error


def standard_error(scores: GroupScores) -> tuple[np.ndarray, np.ndarray]:
    """That of the weighted mean, and its degrees of freedom; each of shape `values.shape[:-2]`.

    With weights w, let d[s, g] = w[s, g] (value[s, g] - mean). Resampling the S subjects, or the
    G groups, would in the limit give the mean these variances:

        by subjects = S / (S - 1) Σ_s (Σ_g d[s, g])²
        by groups   = G / (G - 1) Σ_g (Σ_s d[s, g])² · inflation

    Both hold the noise of single cells, so their sum holds it twice and it is taken off once. The
    result is never less than either. The degrees of freedom are Satterthwaite's, for the sum.
    With few subjects those are too many whenever the subjects happen to agree, so a `cautious`
    interval takes Cochran and Cox's t: the mean of the two parts' own, weighted by their variances.
    """
    weights, (subjects, groups) = scores.weights, scores.weights.shape
    mean = (scores.values * weights).sum(axis=(-2, -1), keepdims=True)
    deviations = (scores.values - mean) * weights
    of_subject, of_group = deviations.sum(axis=-1), deviations.sum(axis=-2)
    by_subjects = subjects / max(subjects - 1, 1) * (of_subject**2).sum(axis=-1)
    by_groups = groups / max(groups - 1, 1) * (of_group**2).sum(axis=-1) * scores.inflation

    total = by_subjects + by_groups + np.finfo(float).tiny ** 0.5
    variance = total if max(subjects, groups) > 1 else np.full_like(total, np.nan)
    if min(subjects, groups) > 1:
        # What is left of a cell without its subject's and its group's effects.
        noise = deviations - of_subject[..., None] * weights / weights.sum(axis=1, keepdims=True)
        noise -= of_group[..., None, :] * weights / weights.sum(axis=0)
        by_cells = (noise**2).sum(axis=(-2, -1)) * subjects * groups / (subjects - 1) / (groups - 1)
        variance = np.maximum(total - by_cells, np.maximum(by_subjects, by_groups))
    parts = [(by_subjects / total, max(subjects - 1, 1)), (by_groups / total, max(groups - 1, 1))]
    freedom = 1 / np.maximum(sum(share**2 / count for share, count in parts), 1e-9)
    if scores.cautious:
        t = sum(share * stdtrit(count, 1 - LEVEL / 2) for share, count in parts)
        freedom = stdtridf(1 - LEVEL / 2, np.maximum(t, 1.961))  # Those that give this t.
    return np.sqrt(variance), freedom


def interval_p(scores: GroupScores) -> np.ndarray:
    """Two-sided p for a mean of 0 in new subjects and groups: 0.05 where the interval ends at 0."""
    error, freedom = standard_error(replace(scores, cautious=True))
    mean = (scores.values * scores.weights).sum(axis=(-2, -1))
    return 2 * stdtr(freedom, -np.abs(mean) / error)


def permutation_p(differences: GroupScores, unit: str = "groups", draws: int = 9999) -> np.ndarray:
    """Two-sided p for a mean difference of 0, by swapping the two models within units.

    The statistic is Student's t. Over groups the observed one is deflated by `inflation`, which
    swapping cannot reproduce. Every swap is tried where there are no more than `draws`.
    """
    axis, inflation = (-2, differences.inflation) if unit == "groups" else (-1, 1.0)
    weights = differences.weights.sum(axis=axis)
    values = np.where(np.abs(differences.values) > ROUNDING, differences.values, 0)
    terms = (values * differences.weights).sum(axis=axis)
    flat = terms.reshape(-1, len(weights))

    def t(signs: np.ndarray) -> np.ndarray:
        mean = flat @ signs.T
        spread = (flat**2).sum(axis=1, keepdims=True) + mean**2 * (weights**2).sum()
        spread -= 2 * mean * ((flat * weights) @ signs.T)
        return np.abs(mean) / np.sqrt(np.maximum(spread, 1e-30))

    observed = t(np.ones((1, len(weights)))) / np.sqrt(inflation) * (1 - 1e-9)
    extreme, count = np.zeros(len(flat)), 0
    for signs in _swaps(len(weights), draws):
        extreme += (t(signs) >= observed).sum(axis=1)
        count += len(signs)
    return (extreme / count).reshape(terms.shape[:-1])


def _swaps(units: int, draws: int) -> Iterator[np.ndarray]:
    """Rows of signs, the unswapped one among them."""
    if 2**units <= draws + 1:
        yield 1.0 - 2 * (np.arange(2**units)[:, None] >> np.arange(units) & 1)
        return
    yield np.ones((1, units))
    random = np.random.RandomState(0)  # The legacy stream never changes, so neither do reports.
    for start in range(0, draws, 500):
        yield 1.0 - 2 * random.randint(2, size=(min(500, draws - start), units), dtype=np.int8)


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values. NaN stays NaN, and does not count as a test."""
    from scipy.stats import false_discovery_control

    adjusted = np.array(p, dtype=float)
    tested = ~np.isnan(adjusted)
    adjusted[tested] = false_discovery_control(adjusted[tested])
    return adjusted
