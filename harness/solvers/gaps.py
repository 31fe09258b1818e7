"""Linear fits to targets that lack some rows, from the decomposition of all the rows.

Leaving the rows M out of a fit with fitted values H y is the same as giving them the values that
the fit then predicts for them, since such rows pull it nowhere. With zeros in y at M, those are

    y[M] = (I - H[M, M])⁻¹ (H y)[M],

so each pattern of gaps costs one system of M equations, and no decomposition of its own.
"""

from collections.abc import Iterator

import numpy as np


def has_gaps(y: np.ndarray) -> bool:
    return not np.isfinite(y).all()


def patterns(missing: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """From a mask of (rows, columns): each distinct set of rows, and the columns that have it."""
    columns: dict[bytes, list[int]] = {}
    for index, packed in enumerate(np.packbits(missing, axis=0).T):
        columns.setdefault(packed.tobytes(), []).append(index)
    return ((np.flatnonzero(missing[:, own[0]]), np.array(own)) for own in columns.values())


def mean_filled(y: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """`y` with each gap at its column's mean over these rows. It is `y` itself if there is none."""
    if not has_gaps(y):
        return y
    seen = np.isfinite(y)
    total = np.where(seen, y, 0)[rows].sum(axis=0, dtype=float)
    return np.where(seen, y, total / np.maximum(seen[rows].sum(axis=0), 1))


def completed(y: np.ndarray, axes: np.ndarray, gains: np.ndarray, kind: np.ndarray) -> np.ndarray:
    """`y` (rows, targets) with each gap at what the fit to its column's other rows predicts.

    The fit has H = 1 1' / rows + A diag(g) A', where A is `axes` (rows, rank), whose columns sum
    to 0. `gains` is (kinds, rank), and `kind` says which g each target has.
    """
    missing, filled = ~np.isfinite(y), np.array(mean_filled(y), dtype=float)
    # The mean serves as the zero, since an intercept carries any constant through.
    loadings = (axes.T @ (filled - filled.mean(axis=0))) * gains[kind].T
    for rows, columns in patterns(missing):
        lacking, kinds = axes[rows], kind[columns]
        pull = lacking @ loadings[:, columns]
        for own in np.unique(kinds) if len(rows) else ():
            held_back = np.eye(len(rows)) - 1 / len(y) - (lacking * gains[own]) @ lacking.T
            alike = kinds == own
            filled[rows[:, None], columns[alike]] += np.linalg.solve(held_back, pull[:, alike])
    return filled


def coefficients(basis: np.ndarray, y: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """(rank, targets): least squares on an orthonormal basis, over the rows that each target has.

    The basis is of these `rows` of `y`, or of all. A direction that lies wholly in a target's gaps,
    as a spike at a censored scan does, gets 0.
    """
    spread = np.zeros((len(y), basis.shape[1]))  # Zeros for other rows save a copy of these.
    np.add.at(spread, np.arange(len(y)) if rows is None else rows, basis)
    with np.errstate(invalid="ignore"):
        if not has_gaps(found := spread.T @ y):
            return found
    y = y if rows is None else y[rows]
    missing = ~np.isfinite(y)
    found = basis.T @ np.where(missing, 0, y)
    for gaps, columns in patterns(missing):
        values, vectors = np.linalg.eigh(np.eye(basis.shape[1]) - basis[gaps].T @ basis[gaps])
        kept = vectors[:, values > 1e-10]
        found[:, columns] = (kept / values[values > 1e-10]) @ (kept.T @ found[:, columns])
    return found
