"""Scores that are a ratio of two sums over rows."""

import numpy as np


def ratio_terms(parts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Terms whose mean is sum(parts) / sum(sizes), and whose spread is that ratio's (the delta
    method): a row counts by how far it is from the common rate, not by being large.

    All three are rows by columns. A column whose sizes are all 0 gives 0.
    """
    size = np.where(sizes.any(axis=0), sizes.mean(axis=0), np.inf)
    ratio = parts.mean(axis=0) / size
    return ratio + (parts - ratio * sizes) / size
