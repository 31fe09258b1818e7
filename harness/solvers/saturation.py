"""The level at which a score would settle with ever more subjects to predict from."""

from collections.abc import Sequence

import numpy as np

BOOTSTRAPS = 100
_SCALES = np.geomspace(0.1, 1000, 600)
_CHUNK = 16  # Targets at a time, so that the grid search stays in the processor's cache.


def asymptote(sizes: Sequence[int], means: np.ndarray) -> np.ndarray:
    """The least-squares v0 in v(k) = v0 (1 - exp(-k / tau)), with 0 <= v0 <= 1.

    `means` is (..., sizes). Given tau the fit is linear, so each tau on a fine grid is solved
    outright, for all curves at once: no search starts badly or fails to converge.
    """
    shapes = -np.expm1(-np.array(sizes)[:, None] / _SCALES)
    norms = np.square(shapes).sum(axis=0)
    products = means @ shapes
    levels = np.clip(products / norms, 0, 1)
    best = (levels * (2 * products - levels * norms)).argmax(axis=-1)
    return np.take_along_axis(levels, best[..., None], axis=-1)[..., 0]


def extrapolate(scores: dict[int, np.ndarray]) -> np.ndarray:
    """Each target's median asymptote over bootstraps of its (samples, targets) at each size."""
    random = np.random.RandomState(0)
    sizes = sorted(scores)
    draws = [
        [random.choice(len(scores[k]), len(scores[k])) for k in sizes] for _ in range(BOOTSTRAPS)
    ]
    means = np.array(
        [[scores[k][rows].mean(axis=0) for k, rows in zip(sizes, d, strict=True)] for d in draws]
    ).transpose(2, 0, 1)
    chunks = np.split(means, range(_CHUNK, len(means), _CHUNK))
    return np.concatenate([np.median(asymptote(sizes, chunk), axis=1) for chunk in chunks])
