"""Removes drift and nuisance signals from one run, and averages its repeats."""

from collections.abc import Iterable

import numpy as np

CEILING_FLOOR = 0.25
_CHUNK_VALUES = 2**22


def drift_terms(times: np.ndarray, period: float | None, degree: int) -> np.ndarray:
    """Rows by terms: polynomials up to `degree`, and cosines no faster than `period` seconds.

    For evenly spaced times the cosines are those of SPM and nilearn. Words are not evenly spaced.
    """
    step = (times[-1] - times[0]) / (len(times) - 1)
    duration = step * len(times)
    place = (times - times[0] + step / 2) / duration
    cosines = np.arange(1, int(2 * duration / period + 1e-9) + 1 if period else 1)
    polynomials = np.polynomial.legendre.legvander(2 * place - 1, degree)
    return np.hstack([polynomials, np.cos(np.pi * place[:, None] * cosines)])


def nuisance_basis(drift: np.ndarray, confounds: np.ndarray | None) -> np.ndarray:
    """Orthonormal columns that span both, so that removing one cannot bring back the other."""
    from scipy.linalg import orth

    if confounds is not None:
        confounds = confounds[:, np.ptp(confounds, axis=0) > 0]
        drift = np.hstack([drift, (confounds - confounds.mean(axis=0)) / confounds.std(axis=0)])
    return orth(drift, rcond=1e-10)


def clean(values: np.ndarray, rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The z-scored residuals of these rows, as float32.

    A column with a missing value becomes NaN. One that leaves nothing but rounding becomes zeros,
    since z-scoring would make a voxel out of that rounding.
    """
    rounding = max(np.finfo(values.dtype).eps, 1e-12) if values.dtype.kind == "f" else 1e-12
    cleaned = np.empty((len(rows), values.shape[1]), np.float32)
    step = max(_CHUNK_VALUES // len(rows), 1)
    for start in range(0, values.shape[1], step):
        y = values[rows, start : start + step].astype(float)
        missing = ~np.isfinite(y).all(axis=0)
        y[:, missing] = 0
        size = np.abs(y).max(axis=0)
        y -= basis @ (basis.T @ y)
        spread = y.std(axis=0)
        y /= np.where(spread > rounding * size, spread, np.inf)
        y[:, missing] = np.nan
        cleaned[:, start : start + step] = y
    return cleaned


def average(repeats: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The z-scored mean of cleaned repeats, and the share of its variance that is signal.

    The root of that share is CC_max (Schoppe et al. 2016). One repeat gives NaN for it.
    """
    parts = iter(repeats)
    total, count = next(parts), 1
    alive = total.any(axis=0)
    for part in parts:
        total, count, alive = total + part, count + 1, alive & part.any(axis=0)
    if count == 1:
        return total, np.full(total.shape[1], np.nan)
    variance = total.var(axis=0, dtype=float) / count**2
    variance[~alive | (variance < 1e-12)] = np.inf
    # Each repeat has variance 1, so the noise in their mean has (1 - variance) / (count - 1).
    return total / (count * np.sqrt(variance)), 1 - (1 / variance - 1) / (count - 1)


def ceiling(signal_share: np.ndarray) -> np.ndarray:
    return np.sqrt(np.clip(np.nan_to_num(signal_share), CEILING_FLOOR**2, 1))
