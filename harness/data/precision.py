"""Columns that lie so far from zero that rounding would swallow how they vary."""

from dataclasses import dataclass
from typing import Self

import numpy as np

FAR = 1000  # Times its own range. Nearer to zero, float32 still resolves a column to 1e-4 of that.
EXTREME = "pass 1e60 or stay below 1e-60, where no fit can be trusted. Give them another unit."
_SINGLE, _DOUBLE = 2.0**-23, 2.0**-52
_FEW_STEPS = 32  # Over a range of so few, rounding starts to lower a correlation.


@dataclass(frozen=True)
class Extent:
    """The least and the greatest value of each column. Missing values do not count."""

    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        low, high = values.min(axis=0).astype(float), values.max(axis=0).astype(float)
        if (gaps := ~(np.isfinite(low) & np.isfinite(high))).any():
            seen = np.ma.masked_invalid(values[:, gaps])
            low[gaps], high[gaps] = seen.min(axis=0).filled(0), seen.max(axis=0).filled(0)
        return cls(low, high)

    @property
    def far(self) -> np.ndarray:
        """A mask of the columns that vary, but little beside their distance from zero."""
        return (self.low < self.high) & (np.abs(self.low) / FAR > self.high - self.low)

    @property
    def origin(self) -> np.ndarray:
        """What to take from each column so that none is far. The subtraction is exact."""
        return np.where(self.far, self.low, 0.0)

    @property
    def extreme(self) -> np.ndarray:
        """A mask of the columns whose powers would overflow or vanish, even in float64."""
        size = np.maximum(np.abs(self.low), np.abs(self.high))
        return (self.low < self.high) & ((size > 1e60) | (size < 1e-60))

    def coarse(self, rounding: float) -> np.ndarray:
        """A mask of the columns, other than zeros, that span few steps of this relative size."""
        return self.high - self.low < _FEW_STEPS * rounding * np.abs(self.low)


def rounding_of(values: np.ndarray) -> float:
    """The relative size of a step between numbers of this type, from float32's on."""
    return float(np.finfo(np.result_type(values, np.float32)).eps)


def lost_digits(values: np.ndarray, extent: Extent) -> np.ndarray:
    """A mask of the far columns that rounding has damaged, even if before they became float64."""
    lost = extent.far & extent.coarse(_SINGLE)
    with np.errstate(over="ignore"):
        part = values[:, lost]
        lost[lost] = ((part.astype(np.float32) == part) | np.isnan(part)).all(axis=0)
    return lost | (extent.far & extent.coarse(_DOUBLE))


def feature_notes(values: np.ndarray, name: str, *, resampled: bool) -> list[str]:
    """What to know if rounding may have swallowed these items by features."""
    extent = Extent.of(values)
    if extent.extreme.any():
        return [f"Some columns of {name} {EXTREME}"]
    if values.dtype == np.float32 and extent.coarse(rounding_of(values)).mean() > 0.5:
        return [
            f"Most columns of {name} are constant, or vary only in the last digits of float32. If "
            "they have a large offset, take it off first, or give them as float64."
        ]
    if resampled and extent.far.mean() > 0.5:
        return [
            f"Most columns of {name} lie over {FAR:,} times their range from zero. Summed over a "
            "scan's words, they say little but the word rate. Centre them first."
        ]
    return []
