"""Pearson correlation between matching columns."""

import numpy as np


def standardized(values: np.ndarray) -> np.ndarray:
    """Columns with mean 0 and variance 1, or zeros where they vary only by rounding."""
    mean = values.mean(axis=0, dtype=float)
    centred = values - mean
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(values))
    spread[spread <= 1e-12 * np.abs(mean)] = np.inf
    centred *= 1 / spread
    return centred


def pearson(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """r for each column of two (rows, columns) arrays; 0 where either column is constant."""
    return np.einsum("ij,ij->j", standardized(a), standardized(b)) / len(a)


def correlation_terms(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(rows, columns): r plus each row's influence on it.

    The mean over rows is r, and the terms' variance over the row count estimates r's variance.
    """
    a, b = standardized(a), standardized(b)
    terms = a * b
    r = terms.mean(axis=0)
    # a b + r (1 - (a² + b²) / 2), with no further copies.
    a *= a
    a += np.square(b, out=b)
    a *= r / 2
    terms -= a
    terms += r
    return terms


def rows_of(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, in the layout that `values` has, which is several times faster to copy."""
    if values.strides[0] < values.strides[1]:
        return values.T.take(rows, axis=1).T
    return values[rows]
