"""Tests every pair of models at once, doing for each model what need not be done for each pair."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.records.statistics import (
    LEVEL,
    ROUNDING,
    GroupScores,
    _swaps,
    benjamini_hochberg,
    interval_p,
    permutation_p,
)

DRAWS = 2047
_AT_ONCE = 2**17  # Numbers in a working array, which then stays in the processor's cache.


def told_apart(scores: np.ndarray, by_group: GroupScores | None) -> np.ndarray:
    """Models by models: whether the two differ, corrected for the number of pairs.

    `by_group` has the models along its first axis. Without it, any difference in score counts.
    """
    apart = scores[:, None] != scores
    if by_group is None or len(scores) < 2:
        return apart
    a, b = np.triu_indices(len(scores), 1)
    p = pair_p(by_group)
    if len(by_group.weights) > 1:  # A rank must hold for new subjects too.
        # A pair above the level is never told apart, and its exact p moves no other pair.
        for part in _parts(np.flatnonzero(p <= LEVEL), by_group.weights.size):
            differences = by_group.values[a[part]] - by_group.values[b[part]]
            p[part] = np.maximum(p[part], interval_p(by_group.with_values(differences)))
    # The test is of means. Where the scores are medians, the two must agree in sign.
    means = (by_group.values * by_group.weights).sum(axis=(1, 2))
    holds = (benjamini_hochberg(p) <= LEVEL) & ((means[a] - means[b]) * (scores[a] - scores[b]) > 0)
    apart[a, b] = apart[b, a] = holds
    return apart


def pair_p(models: GroupScores) -> np.ndarray:
    """`permutation_p` of each model less each later one, in the order of `np.triu_indices`.

    Under signs s, a pair's terms d = x - y have the mean m = d·s, and Student's t has

        t² = m² / (d·d + m (m w·w - 2 (w d)·s))

    for the groups' weights w. Both m and the bracket are linear in d, so each is taken once for
    every model and swap, and a pair's is a difference of two.
    """
    values, weights = models.values, models.weights.sum(axis=0)
    terms = (values * models.weights).sum(axis=1)
    centred = terms - terms.mean(axis=0)  # What all models share would cost digits.
    products = [(centred @ s.T, (centred * weights) @ s.T) for s in _swaps(len(weights), DRAWS)]
    means, weighted = (np.hstack(each) for each in zip(*products, strict=True))
    brackets = means * (weights**2).sum() - 2 * weighted
    found = []
    for a in range(len(values)):
        for b in _parts(np.arange(a + 1, len(values)), max(DRAWS, values[0].size)):
            mean = means[a] - means[b]
            spread = (brackets[a] - brackets[b]) * mean
            spread += ((terms[a] - terms[b]) ** 2).sum(axis=1, keepdims=True)
            squared = mean**2 / np.maximum(spread, 1e-30)
            observed = squared[:, :1] / models.inflation * (1 - 1e-9) ** 2  # Nothing is swapped.
            p = np.count_nonzero(squared >= observed, axis=1) / squared.shape[1]
            # A difference within rounding counts as none, which is not linear.
            differences = values[a] - values[b]
            sizes = np.abs(differences)
            rounded = ((sizes > 0) & (sizes <= ROUNDING)).any(axis=(1, 2))
            if rounded.any():
                exact = replace(models, values=differences[rounded])
                p[rounded] = permutation_p(exact, draws=DRAWS)
            found.append(np.where(sizes.any(axis=(1, 2)), p, 1))
    return np.concatenate(found)


def _parts(indices: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """So few at a time that `size` numbers for each make one working array."""
    step = max(_AT_ONCE // size, 1)
    return (indices[start : start + step] for start in range(0, len(indices), step))
