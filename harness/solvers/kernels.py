"""Wide matrices as the few columns that have the same products between rows."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch

from harness.base.locations import scratch_file
from harness.base.memory import SMALLEST, limit
from harness.solvers.correlation import rows_of
from harness.solvers.devices import float64_device, lower_gram
from harness.solvers.gaps import has_gaps, mean_filled
from harness.solvers.ridge import Design

_VALUES = 2**16  # Standardised at a time: few enough to stay in the processor's cache.


def root(kernel: torch.Tensor, rounding: float, dtype: type = float) -> np.ndarray:
    """F with F F' = `kernel`, by Cholesky's method with pivots, which allows any rank.

    It stops where the rest of the diagonal is below `rounding` times the largest entry. Only the
    kernel's lower triangle is read, and it is overwritten.
    """
    from scipy.linalg.lapack import dpstrf

    matrix = kernel.cpu().numpy().T
    least = rounding * matrix.diagonal().max()
    upper, pivots, rank, _ = dpstrf(matrix, tol=least, overwrite_a=True)
    factor: np.ndarray = np.zeros((len(matrix), max(rank, 1)), dtype)
    factor[pivots - 1, :rank] = np.tril(upper[:rank].T.astype(dtype))
    return factor


def roots_without_each(designs: Sequence[Design]) -> Iterator[np.ndarray]:
    """For each design in turn, the root of all the others' kernels: the total less its own."""
    total = sum((design.kernel() for design in designs[1:]), designs[0].kernel())
    return (root(total - design.kernel(), 1e-13) for design in designs)


def response_factor(chunks: Iterable[np.ndarray], rows: np.ndarray, device: str) -> np.ndarray:
    """F with F F' = Y Y' and no more columns than rows, where Y is these rows, standardised.

    A linear fit's squared error, summed over targets, depends on Y only through Y Y'. So F stands
    in for Y in the search for a shared penalty, whose cost then does not grow with the targets.
    """
    kept: list[np.ndarray] = []
    total = None
    for chunk in chunks:
        kept.append(_standardized(chunk, rows))
        if total is None and sum(part.shape[1] for part in kept) > len(rows):
            size = len(rows), len(rows)
            total = torch.zeros(size, dtype=torch.float64, device=float64_device(device))
        while total is not None and kept:
            for columns, block in lower_gram(torch.from_numpy(kept.pop()).to(device)):
                total[columns.start :, columns] += block.to(total.device)
    return np.hstack(kept) if total is None else root(total, 1e-7, np.float32)


def set_aside(values: np.ndarray) -> Callable[[], np.ndarray]:
    """A function that gives `values` back. Each fold may keep a few factors for its later
    layers, so one that is large for the budget waits in a scratch file."""
    if values.nbytes <= max(limit() // 100, SMALLEST):
        return lambda: values
    file = scratch_file()
    np.save(file, values)

    def read() -> np.ndarray:
        file.seek(0)
        return np.load(file)

    weakref.finalize(read, file.close)
    return read


def _standardized(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """In float32, with 0 for a gap, and for a column that varies only by rounding."""
    found = np.empty((len(rows), y.shape[1]), np.float32)
    step = max(_VALUES // len(rows), 64)
    for start in range(0, y.shape[1], step):
        part = np.asarray(rows_of(y[:, start : start + step], rows), dtype=float)
        if has_gaps(mean := part.mean(axis=0)):
            mean = (part := mean_filled(part)).mean(axis=0)
        part -= mean
        spread = np.sqrt(np.einsum("ij,ij->j", part, part) / len(rows))
        spread[spread <= 1e-12 * np.abs(mean)] = np.inf
        part *= 1 / spread
        found[:, start : start + step] = part
    return found
