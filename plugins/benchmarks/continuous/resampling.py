"""From one row per word to one row per scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .extra import neuro

LOBES = 3
HRFS = ("spm", "glover")
HRF_SECONDS = 32.0


@dataclass(frozen=True, eq=False)
class Resampling:
    """Each scan is a weighted sum of its own run's words, once for each delay.

    A delay of d reads the words as they stood d steps earlier. So the first kept scans draw on
    the words of scans that were trimmed, and never on another run.
    """

    words: tuple[np.ndarray, ...]
    """For each document, its words' times."""
    scans: tuple[np.ndarray, ...]
    """For each document, the times of the scans that are rows. May be empty."""
    tr: float
    """The step in seconds: the width of the filter or bin, and the unit of the delays."""
    kernel: str
    delays: tuple[int, ...]
    standardize: bool = False
    """As in the Huth laboratory's code: z-score each run's rows, then shift them, with zeros."""

    def __call__(self, items: np.ndarray, /) -> np.ndarray:
        width = items.shape[1]
        rows = np.zeros((sum(map(len, self.scans)), len(self.delays), width), np.float32)
        runs = zip(_pieces(items, self.words), _pieces(rows, self.scans), strict=True)
        for (words, out), matrices in zip(runs, self._matrices, strict=True):
            values = np.asarray(words, dtype=float)
            if not self.standardize:
                for index, matrix in enumerate(matrices):
                    out[:, index] = matrix @ values
            elif len(out):
                scaled = _zscore(matrices[0] @ values)
                for index, delay in enumerate(self.delays):
                    out[delay:, index] = scaled[: max(len(out) - delay, 0)]
        return rows.reshape(len(rows), -1)

    def retimed(self, times: Sequence[np.ndarray]) -> "Resampling":
        """The same scans, from frames at these times in place of the words."""
        return replace(self, words=tuple(times))

    @cached_property
    def _matrices(self) -> list[list[Any]]:
        delays = (0,) if self.standardize else self.delays
        return [
            [self._matrix(scans - delay * self.tr, words) for delay in delays]
            for words, scans in zip(self.words, self.scans, strict=True)
        ]

    def _matrix(self, scans: np.ndarray, words: np.ndarray) -> Any:
        """Sparse scans by words. Only the words within the kernel's reach of a scan are weighed."""
        from scipy.sparse import csr_array

        reach = HRF_SECONDS + self.tr if self.kernel in HRFS else LOBES * self.tr
        order = np.argsort(words, kind="stable")
        first, last = (np.searchsorted(words[order], scans + shift) for shift in (-reach, reach))
        starts = np.concatenate([[0], np.cumsum(last - first)])
        scan = np.repeat(np.arange(len(scans)), last - first)
        word = order[np.arange(len(scan)) - starts[scan] + first[scan]]
        weights = self._weights((scans[scan] - words[word]) / self.tr)
        if self.kernel == "bin-mean":
            weights /= np.maximum(np.bincount(scan, weights), 1)[scan]
        matrix = csr_array((weights, word, starts), (len(scans), len(words)))
        matrix.eliminate_zeros()
        return matrix

    def _weights(self, lag: np.ndarray) -> np.ndarray:
        """From how many steps after its word each scan comes."""
        if self.kernel == "lanczos":
            return np.where(np.abs(lag) < LOBES, np.sinc(lag) * np.sinc(lag / LOBES), 0.0)
        if self.kernel in HRFS:
            response = getattr(neuro("nilearn.glm.first_level"), f"{self.kernel}_hrf")
            curve = response(1.0, oversampling=100, time_length=HRF_SECONDS)
            seconds = np.linspace(0, HRF_SECONDS, len(curve))
            return np.interp(lag * self.tr, seconds, curve / curve.max(), left=0, right=0)
        # Rounded, so that a word on the edge between two bins falls in exactly one: the later.
        return (np.ceil(lag.round(6)) == 0).astype(float)


def _pieces(array: np.ndarray, like: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    return np.split(array, np.cumsum([len(part) for part in like])[:-1])


def _zscore(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    varies = spread > 1e-12 * np.abs(values).max(axis=0)
    return (values - values.mean(axis=0)) / np.where(varies, spread, np.inf)
