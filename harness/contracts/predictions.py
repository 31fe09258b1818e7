"""Held-out predictions, and the scorers that see nothing else."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.options.plugin import Plugin

MIN_PATTERN = 3  # Targets. The correlation of two is always 1 or -1.
MAX_DECODED = 5000  # Rows in one fold, since every pair of them is compared.


@dataclass(frozen=True)
class Prediction:
    """Held-out predictions for one chunk of targets."""

    columns: slice
    values: np.ndarray
    """Test rows by targets."""
    inner: np.ndarray | None = None
    """Each target's score on the inner folds."""
    notes: Sequence[str] = ()
    alphas: np.ndarray | None = None
    """Each target's penalty, for `save`."""
    weights: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None
    """For `save`: makes the weights (features by targets) and intercepts that give `values`."""
    residuals: np.ndarray | None = None
    """Set by the core where `values` predict what the controls leave: that part, as observed."""


class Scorer(Plugin):
    """A further score for any readout. It is registered as a metric, and named in `scorers`."""

    kind = "metric"

    @abstractmethod
    def score(self, predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """One score per column, from two arrays of test rows by targets."""


class Decoder(Scorer):
    """A scorer that tells held-out rows apart by a region's or a subject's whole pattern.

    It gets the predicted and the observed patterns, each less the training rows' mean.
    """

    @abstractmethod
    def margins(self, similarity: np.ndarray) -> np.ndarray:
        """Rows by rows: above 0 where row i is told from row j. `similarity[i, j]` is the
        correlation of the observed pattern i with the predicted pattern j."""

    def score(self, predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return np.full(observed.shape[1], self.by_row(predicted, observed).mean())

    def by_row(self, predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The share of pairs that are right, plus each row's influence on that share.

        With W[i, j] as 1, 1/2 or 0 for a win, a tie or a loss, and w as its mean over i ≠ j, row i
        gets w + (mean of W[i, :] - w) + (mean of W[:, i] - w), since it is on both sides of pairs.
        """
        margins = self.margins(_unit_rows(observed) @ _unit_rows(predicted).T)
        wins = (1 + np.sign(margins.round(6))) / 2
        np.fill_diagonal(wins, 0)
        both = (wins.sum(axis=0) + wins.sum(axis=1)) / max(len(wins) - 1, 1)
        return both - both.mean() / 2 if len(wins) > 1 else np.full(len(wins), 0.5)


def _unit_rows(patterns: np.ndarray) -> np.ndarray:
    """Centred and of length 1. A flat pattern becomes zeros, and so ties with all."""
    centred = patterns - patterns.mean(axis=1, keepdims=True, dtype=float)
    length = np.linalg.norm(centred, axis=1, keepdims=True)
    return centred / np.where(length > 1e-9 * np.abs(patterns).max(), length, np.inf)
