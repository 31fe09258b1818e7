"""Held-out predictions, and the scorers that see nothing else."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.options.plugin import Plugin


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
