"""Removes drift and nuisance signals from one run, and averages its repeats."""

from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from harness.solvers.gaps import coefficients

CEILING_FLOOR = 0.25
_CHUNK_VALUES = 2**22


def drift_terms(times: np.ndarray, period: float | None, degree: int) -> np.ndarray:
    """Rows by terms: polynomials up to `degree`, and cosines no faster than `period` seconds.

    For evenly spaced times the cosines are those of SPM and nilearn. Words are not evenly spaced.
    """
    step = np.ptp(times) / (len(times) - 1)
    duration = step * len(times)
    place = (times - times.min() + step / 2) / duration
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

    A missing value stays NaN, and has no part in its column's regression. A column that leaves
    nothing but rounding becomes zeros, since z-scoring would make a voxel out of that rounding. One
    with too few values for the regression becomes NaN.
    """
    rounding = max(np.finfo(values.dtype).eps, 1e-12) if values.dtype.kind == "f" else 1e-12
    cleaned = np.empty((len(rows), values.shape[1]), np.float32)
    step = max(_CHUNK_VALUES // len(rows), 1)
    for start in range(0, values.shape[1], step):
        y = values[rows, start : start + step].astype(float)
        counts = np.count_nonzero(seen := np.isfinite(y), axis=0)
        seen[:, counts < 2 * basis.shape[1]] = False
        y[~seen] = np.nan
        size = np.fmax.reduce(np.abs(y))
        y -= basis @ coefficients(basis, y)
        spread = np.sqrt(np.square(y).sum(axis=0, where=seen) / np.maximum(counts, 1))
        y /= np.where(spread > rounding * size, spread, np.inf)
        cleaned[:, start : start + step] = y
    return cleaned


def average(repeats: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The z-scored mean of cleaned repeats, and the share of its variance that is signal.

    The root of that share is CC_max (Schoppe et al. 2016). One repeat gives NaN for it. A gap
    in some repeats is filled by the others.
    """
    rest = iter(repeats)
    if len(first := list(islice(rest, 2))) == 1:
        return first[0], np.full(first[0].shape[1], np.nan)
    total, count = np.zeros((2, *first[0].shape), np.float32)
    alive = np.ones(total.shape[1], dtype=bool)
    for part in chain(first, rest):
        count += (seen := ~np.isnan(part))
        total += np.where(seen, part, 0)
        alive &= part.any(axis=0, where=seen) | ~seen.any(axis=0)
    rows = np.maximum(np.count_nonzero(count, axis=0), 1)
    count[count == 0] = np.nan
    variance = np.nansum(np.square(total / count), axis=0, dtype=float) / rows
    variance[~alive | (variance < 1e-12)] = np.inf
    # Each repeat has variance 1, of which a share q is noise, so the mean of k has 1 - q + q / k.
    inverse = np.nansum(1 / count, axis=0, dtype=float) / rows  # 1 / k, on average over the rows.
    noise = (1 / variance - 1) * inverse / np.where(inverse < 1, 1 - inverse, np.nan)
    return total / (count * np.sqrt(variance)), 1 - noise


def ceiling(signal_share: np.ndarray) -> np.ndarray:
    return np.sqrt(np.clip(np.nan_to_num(signal_share), CEILING_FLOOR**2, 1))
