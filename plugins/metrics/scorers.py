"""Further scores of held-out predictions, which any readout reports through its `scorers`."""

import numpy as np
from pydantic import Field

from harness.api import Scorer

CITATION = """@inproceedings{schwartz2019,
  author = {Schwartz, Dan and Toneva, Mariya and Wehbe, Leila},
  title = {Inducing brain-relevant bias in natural language processing models},
  booktitle = {Advances in Neural Information Processing Systems}, volume = {32}, year = {2019}
}"""
ROWS_PER_DRAW = 20
_VALUES_AT_ONCE = 2**15  # Draws by targets: small enough to stay in the processor's cache.


class TwentyVsTwenty(Scorer):
    """How often 20 responses lie closer to their own predictions than to 20 others. Chance: 0.5.

    Each target is scored alone, and a tie counts half. There is no searchlight, so the numbers are
    not those of Toneva and Wehbe (2019).
    """

    citation = CITATION

    draws: int = Field(1000, ge=1, le=100_000)
    """How many times the two sets of 20 rows are drawn, with replacement."""
    seed: int = Field(0, ge=0, lt=2**32)
    """With the number of test rows it fixes the draws, so all models and targets share them."""

    def rows(self, count: int) -> np.ndarray:
        """(2, draws, 20): the true rows, and the rows whose predictions distract."""
        # The legacy stream is the same in every version of NumPy.
        return np.random.RandomState(self.seed).randint(count, size=(2, self.draws, ROWS_PER_DRAW))

    def score(self, predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
        from scipy.sparse import csr_array

        true, other = self.rows(len(observed))
        starts = np.arange(0, true.size + 1, ROWS_PER_DRAW)
        sum_true, sum_other = (
            csr_array((np.ones(rows.size), rows.ravel(), starts), (self.draws, len(observed)))
            for rows in (true, other)
        )
        rounding = 4 * np.finfo(np.result_type(predicted, np.float32)).eps
        constant = np.ptp(predicted, axis=0) <= rounding * np.abs(predicted).max(axis=0)
        accuracy = np.empty(observed.shape[1])
        width = max(_VALUES_AT_ONCE // self.draws, 16)
        for start in range(0, len(accuracy), width):
            columns = slice(start, start + width)
            origin = predicted[0, columns].astype(float)  # An offset would cost precision.
            p, y = predicted[:, columns] - origin, 2 * (observed[:, columns] - origin)
            # (y_a - p_b)² - (y_a - p_a)² = p_b² + p_a (2 y_a - p_a) - 2 y_a p_b
            margin = sum_other @ p**2 + sum_true @ (p * (y - p))
            for a, b in zip(true.T, other.T, strict=True):
                margin -= y.take(a, axis=0) * p.take(b, axis=0)
            size = np.abs(p).max(axis=0)
            tie = 1e-12 * size * (size + np.abs(y).max(axis=0))
            lead = (margin > tie).sum(axis=0) - (margin < -tie).sum(axis=0)
            accuracy[columns] = 0.5 + lead / (2 * self.draws)
        accuracy[constant] = 0.5
        return np.where(np.isfinite(predicted).all(axis=0), accuracy, np.nan)


class Pove(Scorer):
    """The proportion of variance explained: 1 - mean squared error / the test rows' variance.

    It is not clipped. A target that is constant in a fold has nothing to explain, and scores 0.
    It is stricter than `r2`, whose baseline is the training mean and which pools the folds.
    """

    citation = CITATION

    def score(self, predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
        variance = observed.var(axis=0)
        varies = np.sqrt(variance) > 1e-12 * np.abs(observed).max(axis=0)
        error = ((observed - predicted) ** 2).mean(axis=0)
        return np.where(varies, 1 - error / np.where(varies, variance, 1), 0.0)
