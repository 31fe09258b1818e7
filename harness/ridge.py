"""The `ridge` readout's fit, on plain arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from harness.base.errors import InputError
from harness.data.targets import Targets
from harness.extraction.devices import usable_device

# The last digits of `np.logspace` differ between processors.
ALPHAS = tuple(10 ** (half / 2) for half in range(-2, 15))


@dataclass(frozen=True)
class RidgeFit:
    """What `ridge_cv` found. The last axis is always the targets."""

    predictions: np.ndarray
    """(test rows, targets)."""
    alphas: np.ndarray
    """The penalty that each target chose."""
    inner_r2: np.ndarray
    """R² on the folds at that penalty. Having chosen the penalty, it is a little optimistic."""


def ridge_cv(
    x_train: ArrayLike,
    y_train: ArrayLike,
    x_test: ArrayLike,
    *,
    alphas: Sequence[float] = ALPHAS,
    folds: int | Iterable[tuple[ArrayLike, ArrayLike]] = 5,
    standardize: bool = True,
    device: str = "auto",
) -> RidgeFit:
    """Fit ridge regression with an intercept and a penalty for each target, and predict `x_test`.

    All three arrays are rows by columns. Each target takes the penalty, on scikit-learn's scale,
    with the least squared error over `folds`: a number of contiguous blocks of the training rows,
    or pairs of (train, test) row numbers, such as `GroupKFold().split(x_train, groups=groups)`.
    `standardize` scales the features by all the training rows.
    """
    from harness.solvers.penalties import PenaltySearch
    from harness.solvers.ridge import Design, predict

    x, y, unseen = map(_matrix, ("x_train", "y_train", "x_test"), (x_train, y_train, x_test))
    if len(y) != len(x) or unseen.shape[1] != x.shape[1]:
        raise InputError(
            f"x_train has shape {x.shape}, so y_train {y.shape} must have {len(x)} rows, and "
            f"x_test {unseen.shape} must have {x.shape[1]} columns."
        )
    grid = np.unique(np.asarray(alphas, float))
    if not (len(grid) and np.isfinite(grid).all() and grid[0] > 0):
        raise InputError(f"alphas must be positive numbers, not {alphas!r}.")
    inner = _folds(folds, len(x))
    device = usable_device(device)

    train, test = np.split(np.arange(len(x) + len(unseen)), [len(x)])
    design = Design(np.vstack([x, unseen]), train, standardize=standardize, device=device)
    search = PenaltySearch(design, inner, grid.tolist(), device)
    spectrum = design.spectrum(train, test)
    fit = RidgeFit(np.empty((len(test), y.shape[1])), *np.empty((2, y.shape[1])))
    for columns, chunk in Targets(y, [""] * y.shape[1]).chunks():
        r2 = search.r2(chunk)
        fit.alphas[columns], fit.inner_r2[columns] = grid[r2.argmax(axis=0)], r2.max(axis=0)
        fit.predictions[:, columns] = predict(spectrum, chunk, fit.alphas[columns])
    return fit


def _matrix(name: str, given: ArrayLike) -> np.ndarray:
    values = np.asarray(given)
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be numbers in rows by columns, not {values.dtype} of shape "
            f"{values.shape}. For one column, pass `{name}[:, None]`."
        )
    if len(bad := np.flatnonzero(~np.isfinite(values.sum(axis=0, dtype=float)))):
        raise InputError(f"Column {bad[0]} of {name} has NaN or infinity. Fill or drop it.")
    return values


def _folds(
    given: int | Iterable[tuple[ArrayLike, ArrayLike]], count: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    rows = np.arange(count)
    if not isinstance(given, Iterable):
        if not 2 <= given <= count:
            raise InputError(f"folds must be from 2 to the {count} training rows, not {given}.")
        return [(np.delete(rows, block), block) for block in np.array_split(rows, given)]
    try:
        folds = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in given]
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"folds must be pairs of (train, test) row numbers: {error}.") from error
    if not folds:
        raise InputError("folds is empty. A splitter's `split()` can be used only once.")
    for index, (train, test) in enumerate(folds):
        if train.ndim != 1 or test.ndim != 1 or not (train.size and test.size):
            raise InputError(f"Fold {index} needs a list of training rows and one of test rows.")
        if len(shared := np.intersect1d(train, test)):
            raise InputError(f"Fold {index} both trains and tests on row {shared[0]}.")
    return folds
