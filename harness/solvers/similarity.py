"""How alike two sets of columns find the same pairs of rows: one held out, one not."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

Kernel = Literal["product", "correlation", "euclidean"]


def similarities(
    chunks: Iterable[np.ndarray],
    train: np.ndarray,
    test: np.ndarray,
    kernel: Kernel,
    standardize: bool,
) -> np.ndarray:
    """(test rows, training rows), from chunks of columns. `euclidean` is minus squared distance.

    Columns are centred, and perhaps scaled, on the training rows.
    """
    rows, cut = np.concatenate([test, train]), len(test)
    products = np.zeros((cut, len(train)))
    sums, squares = np.zeros((2, len(rows)))
    width = 0
    for chunk in chunks:
        rounding = np.finfo(np.result_type(chunk.dtype, np.float32)).eps
        x = chunk[rows].astype(float)
        mean, spread = x[cut:].mean(axis=0), x[cut:].std(axis=0)
        varies = spread > 4 * rounding * np.abs(mean)
        x = (x - mean)[:, varies]
        x -= x[cut:].mean(axis=0)  # What rounding left of a large mean.
        x /= spread[varies] if standardize else 1
        products += x[:cut] @ x[cut:].T
        sums += x.sum(axis=1)
        squares += np.einsum("ij,ij->i", x, x)
        width += x.shape[1]
    if kernel == "product" or width == 0:
        return products
    if kernel == "euclidean":
        return 2 * products - squares[:cut, None] - squares[cut:]
    products -= np.outer(sums[:cut], sums[cut:]) / width
    spreads = squares - sums**2 / width
    norms = np.sqrt(np.where(spreads > 1e-12 * squares, spreads, np.inf))
    return products / np.outer(norms[:cut], norms[cut:])


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks over the whole matrix, less their mean. Values that differ only by rounding tie."""
    from scipy.stats import rankdata

    scaled = (values / (np.abs(values).max() or 1)).round(10)
    return rankdata(scaled).reshape(values.shape) - (values.size + 1) / 2


def cosine_terms(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each row of two matrices: their cosine, plus that row's influence on it.

    The mean is the cosine, or 0 if either matrix is all zeros. The influence counts twice, since
    over the folds a row stands on both sides of its pairs.
    """
    a, b = (each / (np.sqrt(np.square(each).mean()) or np.inf) for each in (a, b))
    products = (a * b).mean(axis=1)
    cosine = products.mean()
    return cosine + 2 * (products - cosine * (a * a + b * b).mean(axis=1) / 2)
