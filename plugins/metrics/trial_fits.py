"""Least squares on single trials, with an intercept for each cell, such as a reader in a story.

A predictor has one value for each word, however many trials that word has. So no array of trials by
predictors is ever made: the fits need only sums over each word's trials.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

_RANK = 1e-10  # For each trial. A standardised predictor with less variance left is redundant.


@dataclass(frozen=True)
class Observations:
    """The trials of some measures, none of them missing."""

    rows: np.ndarray
    """Each trial's word, as a position among the task's rows."""
    cells: np.ndarray | None
    """Each trial's cell, or `None` for no intercepts but the baseline's own."""
    values: np.ndarray
    """(trials, measures)."""


class Sample:
    """The trials of one side of a fold, each less the mean of its cell on that side.

    With n[w] trials of word w, C[c, w] of them in cell c and N[c] in all of that cell, the centred
    trials of the predictors X (words, p) have the Gram matrix

        X' diag(n) X - (C X)' diag(1 / N) (C X)

    A trial that is alone in its cell says nothing, and is left out.
    """

    def __init__(self, observed: Observations, rows: np.ndarray) -> None:
        place = np.full(max(rows.max(), observed.rows.max()) + 1, -1)
        place[rows] = np.arange(len(rows))
        kept = np.flatnonzero(place[observed.rows] >= 0)
        in_cells = csr_array((0, len(kept)))
        if observed.cells is not None:
            kept = kept[np.bincount(observed.cells[kept])[observed.cells[kept]] > 1]
            cells, cell_of = np.unique(observed.cells[kept], return_inverse=True)
            in_cells = _members(cell_of, len(cells))
        self.rows, self.size = rows, len(kept)
        self._word_of = place[observed.rows[kept]]
        self._in_words = _members(self._word_of, len(rows))
        self._in_cells = in_cells.multiply(1 / np.sqrt(in_cells.sum(axis=1))[:, None]).tocsr()
        self._words_in_cells = self._in_cells @ self._in_words.T
        self.counts = np.bincount(self._word_of, minlength=len(rows))[:, None]
        self._responses = self._centred(observed.values[kept])
        self._sums = self._in_words @ self._responses
        self._squares = (self._responses**2).sum(axis=0)

    def _centred(self, by_trial: np.ndarray) -> np.ndarray:
        return by_trial - self._in_cells.T @ (self._in_cells @ by_trial)

    def moments(self, predictors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X'X (p, p) and X'y (p, measures) over the trials, from X (task's rows, p)."""
        own = predictors[self.rows]
        weighted, means = np.sqrt(self.counts) * own, self._words_in_cells @ own
        return weighted.T @ weighted - means.T @ means, own.T @ self._sums

    def error(self, predicted: np.ndarray) -> np.ndarray:
        """Each measure's sum of squared errors, from predictions (these rows, measures)."""
        fitted = (self.counts * predicted**2).sum(axis=0)
        fitted -= ((self._words_in_cells @ predicted) ** 2).sum(axis=0)
        error = self._squares - 2 * (predicted * self._sums).sum(axis=0) + fitted
        return np.maximum(error, _RANK * self._squares + np.finfo(float).tiny ** 0.5)

    def errors_by_word(self, predicted: np.ndarray) -> np.ndarray:
        """The same sums for each word: (these rows, measures)."""
        return self._in_words @ (self._responses - self._centred(predicted[self._word_of])) ** 2


def _members(owners: np.ndarray, count: int) -> csr_array:
    """(count, trials), with a 1 where the trial is that owner's."""
    trials = np.arange(len(owners))
    return csr_array((np.ones(len(owners)), (owners, trials)), shape=(count, len(owners)))


class NestedFits:
    """The fits of an intercept, of a baseline B, and of B with further predictors X.

    The columns are [1, B, X], the first `baseline` of them 1 and B. Only X is penalised. With
    A = (B'B)⁺ B'X, the part of X that B does not explain is R = X - B A, and the full model is

        B (B'B)⁺ B'y + R (R'R + alpha N I)⁺ R'y

    for N trials. One eigendecomposition of R'R serves every alpha, and alpha = 0 is least squares.
    """

    def __init__(self, predictors: np.ndarray, baseline: int, train: Sample) -> None:
        gram, cross = train.moments(predictors)
        b, x = slice(baseline), slice(baseline, None)
        self._predictors, self._b, self._x, self._size = predictors, b, x, train.size
        self._mean = self._inverse(gram[:1, :1]) @ cross[:1]
        inverse = self._inverse(gram[b, b])
        self._weights, self._explained = inverse @ cross[b], inverse @ gram[b, x]
        self._values, self._vectors = self._spectrum(gram[x, x] - gram[x, b] @ self._explained)
        self._cross = self._vectors.T @ (cross[x] - self._explained.T @ cross[b])

    def _spectrum(self, gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = np.linalg.eigh(gram)
        kept = values > _RANK * max(self._size, 1)
        return values[kept], vectors[:, kept]

    def _inverse(self, gram: np.ndarray) -> np.ndarray:
        values, vectors = self._spectrum(gram)
        return vectors / values @ vectors.T

    def mean(self, rows: np.ndarray) -> np.ndarray:
        """The predictions of the intercept alone: (rows, measures)."""
        return self._predictors[rows, :1] @ self._mean

    def baseline(self, rows: np.ndarray) -> np.ndarray:
        return self._predictors[rows, self._b] @ self._weights

    def full(self, rows: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """(choices, rows, measures), for `alphas` of shape (choices, measures or 1)."""
        shrunk = self._cross / (self._values[:, None] + self._size * alphas[:, None, :])
        weights = np.hstack(list(self._vectors @ shrunk))
        own = self._predictors[rows]
        gains = own[:, self._x] @ weights - own[:, self._b] @ (self._explained @ weights)
        return self.baseline(rows) + np.stack(np.hsplit(gains, len(alphas)))
