"""Tests and curves of the difference between two models' scores, each (seeds, folds, voxels)."""

import numpy as np
from scipy.special import stdtr

from harness.analysis.changes.participants import paired
from harness.records.statistics import CROSS_VALIDATION, ROUNDING

MIN_FOLDS = 3
MIN_REPETITIONS = 10


def fold_test(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Two-sided p of a paired t-test over folds, with seeds averaged first.

    Where nothing is predicted, each of k folds shares a term with each other fold, so their scores
    correlate by 1 / (k - 1). That doubles the variance of their mean, and shrinks their spread by
    (k - 2) / (k - 1). Both are allowed for. With two folds no spread is left, and there is no test.
    """
    means = np.array([a.mean(axis=0), b.mean(axis=0)])
    differences = means[0] - means[1]
    folds = len(differences)
    if folds < MIN_FOLDS:
        return np.full(a.shape[-1], np.nan)
    # Scores that come in steps, as accuracies do, can agree across folds exactly by chance.
    steps = np.diff(np.unique(means))
    step = steps[steps > ROUNDING].min(initial=1.0)
    spread = np.maximum(differences.std(axis=0, ddof=1), step / 2)
    inflation = CROSS_VALIDATION * (folds - 1) / (folds - 2)
    return _two_sided(differences, spread * np.sqrt(inflation))


def paper_test(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Two-sided p of a paired t-test over every seed and fold, as if they were independent."""
    differences = np.subtract(*paired(a, b))
    if len(differences) < MIN_REPETITIONS:
        return np.full(a.shape[-1], np.nan)
    return _two_sided(differences, np.maximum(differences.std(axis=0, ddof=1), ROUNDING))


def _two_sided(differences: np.ndarray, spread: np.ndarray) -> np.ndarray:
    mean, count = np.abs(differences.mean(axis=0)), len(differences)
    return 2 * stdtr(count - 1, -np.where(mean > ROUNDING, mean, 0) / spread * np.sqrt(count))


def difference_curves(a: np.ndarray, b: np.ndarray, *, other_folds: bool) -> np.ndarray:
    """(repetitions, k): the mean of a - b over the k voxels where the better model scores best."""
    if other_folds:
        a, b = a.mean(axis=0), b.mean(axis=0)
        merit = np.maximum(a.sum(axis=0) - a, b.sum(axis=0) - b)
    else:
        a, b = paired(a, b)
        merit = np.maximum(a, b)
    ordered = np.take_along_axis(a - b, np.argsort(-merit, axis=1, kind="stable"), axis=1)
    return ordered.cumsum(axis=1) / np.arange(1, ordered.shape[1] + 1)


def colour_limit(differences: np.ndarray) -> float:
    """The end of a map's scale: the 95th percentile of the size of what it shows."""
    return float(np.percentile(np.abs(differences), 95)) if len(differences) else np.nan
