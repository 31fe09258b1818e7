"""Wilcoxon rank-sum tests for every column at once, and the selectivity that rests on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtr


def rank_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """z and the two-sided p for each column of two samples, as `scipy.stats.ranksums` gives.

    Tied values share their mean rank. The variance is not corrected for ties, which can only
    raise p. Each of a's values is searched for among b's, since the rank sum less its expectation
    is half of (pairs in which a is greater) - (pairs in which b is).
    """
    import torch

    kind = np.result_type(a, b, np.float32)
    first, second = (torch.from_numpy(np.sort(np.array(x.T, kind, order="C"))) for x in (a, b))
    below = sum(
        torch.searchsorted(second, first, right=r).sum(dim=1).numpy() for r in (False, True)
    )
    pairs = len(a) * len(b)
    z = (below - pairs) / 2 / np.sqrt(pairs * (len(a) + len(b) + 1) / 12)
    return z, 2 * ndtr(-np.abs(z))


def smallest_p(size: int) -> float:
    """The p of two samples of this size that do not overlap."""
    return float(2 * ndtr(-size / 2 / np.sqrt((2 * size + 1) / 12)))


@dataclass(frozen=True)
class Preferences:
    """For each unit, the class with its highest mean."""

    preferred: np.ndarray
    p: np.ndarray
    """The largest p of that class against each of the others."""
    index: np.ndarray
    """(mean in the class - mean outside) / sqrt((variance in + variance outside) / 2)."""


def preferences(samples: Sequence[np.ndarray]) -> Preferences:
    """From each class's words by units."""
    means = np.array([sample.mean(axis=0, dtype=float) for sample in samples])
    preferred = means.argmax(axis=0)
    p, index = np.zeros((2, len(preferred)))
    for i, j in combinations(range(len(samples)), 2):
        units = np.flatnonzero((preferred == i) | (preferred == j))
        p[units] = np.maximum(p[units], rank_sum(samples[i][:, units], samples[j][:, units])[1])
    for i, sample in enumerate(samples):
        units = preferred == i
        inside = sample[:, units].astype(float)
        outside = np.vstack([s[:, units] for j, s in enumerate(samples) if j != i]).astype(float)
        spread = np.sqrt((inside.var(axis=0) + outside.var(axis=0)) / 2)
        gap = inside.mean(axis=0) - outside.mean(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            index[units] = np.where(gap == 0, 0, gap / spread)
    return Preferences(preferred, p, index)
