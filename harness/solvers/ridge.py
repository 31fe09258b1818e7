"""Least squares and ridge regression with an intercept, for many targets and penalties.

Each fit minimises |y - Xw - b|² + alpha |w|². With the centred training features written as
X = U diag(√s) V', the prediction for other rows Z is

    mean(y) + (Z X' U) diag(1 / (s + alpha)) U' y,

so one eigendecomposition serves every penalty and target, and w is never formed. It is taken of
X X' or of X' X, whichever is smaller, in float64. X' X is summed by blocks of rows, and an inner
fold's is that of all training rows less that of the few that it holds out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from harness.base.memory import at_once
from harness.solvers.correlation import rows_of
from harness.solvers.devices import gram, linear
from harness.solvers.gaps import completed, has_gaps
from harness.solvers.rows import ScaledRows

Rows = np.ndarray
_FEW_AXES = 64
_SINGLE_FROM = 2**28  # Multiplications. In a smaller product, float32 saves nothing of note.


@dataclass(frozen=True)
class Spectrum:
    """The decomposition for one set of training rows."""

    factors: tuple[Any, ...]
    """U, or X and V diag(1 / √s), whose product it is and which serve a few targets as well."""
    eigenvalues: torch.Tensor
    """s: (rank,)."""
    test: torch.Tensor
    """Z X' U: (test rows, rank)."""
    hats: dict[float, torch.Tensor] = field(default_factory=dict)
    """The maps from training targets to predictions that have been worth making, by penalty."""

    @cached_property
    def basis(self) -> torch.Tensor:
        """U: (training rows, rank), orthonormal except along a direction of mere rounding."""
        return self.factors[0] @ self.factors[1] if self.is_tall else self.factors[0]

    @property
    def is_tall(self) -> bool:
        """Whether there are more rows than features."""
        return len(self.factors) > 1

    def pays(self, targets: int) -> bool:
        """Whether U should be formed for chunks of so many targets, and the budget allows it."""
        size = 8 * len(self.factors[0]) * len(self.eigenvalues)
        return not self.is_tall or (8 * targets >= len(self.eigenvalues) and at_once(size, 5) == 5)

    def project(self, targets: torch.Tensor) -> torch.Tensor:
        """U' y."""
        if self.pays(targets.shape[1] // 4):
            return self.basis.T @ targets
        return self.factors[1].T @ self.factors[0].transposed_times(targets)

    def expand(self, loadings: torch.Tensor) -> torch.Tensor:
        """U c."""
        if self.pays(loadings.shape[1] // 4):
            return self.basis @ loadings
        return self.factors[0] @ (self.factors[1] @ loadings)

    def gains(self, alphas: np.ndarray) -> np.ndarray:
        """(penalties, rank): s / (s + alpha), the share of each axis that is fitted."""
        values = self.eigenvalues.cpu().numpy()
        return values / (values + alphas[:, None])


class Design:
    """Features, scaled by the statistics of `train`, that decompose any subset of those rows."""

    def __init__(self, features: np.ndarray, train: Rows, *, standardize: bool, device: str):
        self._training, self.spread = ScaledRows.fitted(
            features, train, standardize=standardize, device=device
        )
        self.shape: tuple[int, ...] = features.shape

    @cached_property
    def x(self) -> torch.Tensor:
        """All rows, scaled, in float64. A tall design is decomposed without it."""
        own = self._training
        return own.source.to(torch.float64, copy=True).sub_(own.mean).mul_(own.scale)

    def weights(
        self, spectrum: Spectrum, train: Rows, y: np.ndarray, alpha: float | np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For the features as they were given: (features, targets), and each target's intercept.

        `train` are the rows that scaled this design and gave the spectrum, and `y` their targets.
        """
        axes, loadings, intercepts = self.factors(spectrum, train, y, alpha)
        return axes @ loadings, intercepts

    def factors(
        self, spectrum: Spectrum, train: Rows, y: np.ndarray, alpha: float | np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The weights as (features, rank) times (rank, targets), and the intercepts."""
        own = self._training
        targets = as_tensor(without_gaps(spectrum, y, alpha), spectrum.test)
        mean = targets.mean(dim=0)
        loadings = spectrum.project(targets - mean)
        loadings /= spectrum.eigenvalues[:, None] + as_tensor(np.atleast_1d(alpha), loadings)
        if spectrum.is_tall:
            axes = spectrum.factors[1] * spectrum.eigenvalues * own.scale[:, None]
        else:
            axes = self.x[train].T @ spectrum.basis * own.scale[:, None]
        return tuple(x.cpu().numpy() for x in (axes, loadings, mean - own.mean @ axes @ loadings))

    def for_rows(self, spectrum: Spectrum, features: np.ndarray) -> Spectrum:
        """A spectrum of all this design's rows, with these features as its test rows Z."""
        own = self._training
        if spectrum.is_tall:
            source = as_tensor(features, own.mean, np.result_type(features.dtype, np.float32))
            z = replace(spectrum.factors[0], source=source, rows=np.arange(len(features)))
            return replace(spectrum, test=z @ (spectrum.factors[1] * spectrum.eigenvalues), hats={})
        rows = (as_tensor(features, own.mean) - own.mean).mul_(own.scale)
        rows -= self.x.mean(dim=0)  # What rounding left of a large mean.
        return replace(spectrum, test=rows @ self.x.T @ spectrum.basis, hats={})

    def joined(self, other: "Design", ratio: float) -> "Design":
        """Both side by side, scaled so that this one's penalty is `ratio` times the other's."""
        parts = zip((self.x, other.x), (1 / max(ratio, 1.0), min(ratio, 1.0)), strict=True)
        x = torch.hstack([x * weight**0.5 for x, weight in parts if weight])
        joined, ones = Design.__new__(Design), x.new_ones(x.shape[1])
        joined._training = ScaledRows(x, self._training.rows, 0 * ones, ones)
        joined.shape, joined.x = x.shape, x
        return joined

    def kernel(self) -> torch.Tensor:
        """X X' over all rows. It is kept only if X itself is larger."""
        return self._kernel if self.shape[0] <= self.shape[1] else gram(self.x)

    @cached_property
    def _kernel(self) -> torch.Tensor:
        return gram(self.x)

    @cached_property
    def _moments(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self._training.products(), self._training.sums()

    def _moments_of(self, train: Rows) -> tuple[torch.Tensor, torch.Tensor]:
        """X' X and the columns' sums over these rows."""
        own = self._training
        rest = own.of(own.rows[~np.isin(own.rows, train)])
        among = len(rest) + len(train) == len(own) and np.isin(train, own.rows).all()
        if among and len(rest) < len(train):
            return self._moments[0] - rest.products(), self._moments[1] - rest.sums()
        return own.of(train).products(), own.of(train).sums()

    def spectrum(self, train: Rows, test: Rows, cutoff: float = 0.0) -> Spectrum:
        """Singular values below `cutoff` times the largest, or lost in rounding, are dropped."""
        if len(train) <= self.shape[1]:
            columns = self._kernel[:, train]
            columns = columns - columns[train].mean(dim=0)
            columns -= columns.mean(dim=1, keepdim=True)
            values, vectors = _leading(columns[train], cutoff)
            return Spectrum((vectors,), values, columns[test] @ vectors)
        own, (products, sums) = self._training, self._moments_of(train)
        # What the subtractions leave of a direction that only other rows have is mere rounding.
        rounding = 16 * torch.finfo(torch.float64).eps * float(self._moments[0].max())
        centred = products.addr(sums, sums, alpha=-1 / len(train))
        values, vectors = _leading(centred, cutoff, rounding)
        shift = torch.where(own.scale > 0, sums / len(train) / own.scale, 0.0)
        x, roots = replace(own, rows=np.asarray(train), mean=own.mean + shift), values.sqrt()
        return Spectrum((x, vectors / roots), values, x.of(np.asarray(test)) @ (vectors * roots))


def _leading(
    products: torch.Tensor, cutoff: float, least: float = 0.0
) -> tuple[torch.Tensor, torch.Tensor]:
    values, vectors = torch.linalg.eigh(products)
    floor = max(cutoff**2, len(products) * torch.finfo(torch.float64).eps)
    keep = values > (floor * values[-1]).clamp(min=least)
    return values[keep], vectors[:, keep]


def as_tensor(y: np.ndarray, like: torch.Tensor, dtype: Any = float) -> torch.Tensor:
    """In float64 by default, on the device of `like`."""
    layout: Any = "F" if np.ndim(y) == 2 and y.strides[0] < y.strides[1] else "C"
    return torch.from_numpy(np.require(y, dtype, [layout, "W"])).to(like.device)


def without_gaps(spectrum: Spectrum, y: np.ndarray, alpha: float | np.ndarray) -> np.ndarray:
    """Training targets that give the fit of those rows alone which each column of `y` has."""
    if not has_gaps(y):
        return y
    alphas, kind = np.unique_inverse(np.broadcast_to(alpha, y.shape[1]))
    return completed(y, spectrum.basis.cpu().numpy(), spectrum.gains(alphas), kind)


def predict(
    spectrum: Spectrum, y: np.ndarray, alpha: float | np.ndarray, rows: Rows | None = None
) -> np.ndarray:
    """(test rows, targets) from training targets (rows, targets); one penalty, or one each.

    With `rows`, only those of `y` are the training targets. A row that is NaN in a column is left
    out of that column's fit.
    """
    alphas = np.broadcast_to(alpha, y.shape[1])
    values, counts = np.unique_counts(alphas)
    predicted = None
    if len(spectrum.eigenvalues) < min(len(spectrum.test), len(alphas) // 8, _FEW_AXES):
        predicted = _by_few_axes(spectrum, y, alphas, rows)
    elif len(values) == 1 and (hat := _hat(spectrum, values[0], len(alphas))) is not None:
        predicted = _mapped(hat, y, rows)
    if predicted is not None and not has_gaps(predicted):  # Any gap in `y` would show in it.
        return predicted
    y = without_gaps(spectrum, y if rows is None else rows_of(y, rows), alpha)
    predicted = np.empty((len(spectrum.test), len(alphas)))
    rest = np.ones(len(alphas), dtype=bool)
    for value, count in zip(values, counts, strict=True):
        if (hat := _hat(spectrum, value, count)) is not None:
            own = np.flatnonzero(alphas == value)
            predicted[:, own], rest[own] = _mapped(hat, rows_of(y.T, own).T), False
    if rest.any():
        targets = as_tensor(y if rest.all() else y[:, rest], spectrum.test)
        mean = targets.mean(dim=0)
        shrunk = spectrum.project(targets - mean)
        shrunk /= spectrum.eigenvalues[:, None] + as_tensor(alphas[rest], shrunk)
        predicted[:, rest] = (spectrum.test @ shrunk + mean).cpu().numpy()
    return predicted


def _by_few_axes(
    spectrum: Spectrum, y: np.ndarray, alphas: np.ndarray, rows: Rows | None
) -> np.ndarray:
    """One pass over `y` gives its mean, and that mean plus U' y."""
    axes = spectrum.basis.T - spectrum.basis.mean(dim=0)[:, None]
    sums = _mapped(torch.nn.functional.pad(axes, (0, 0, 1, 0)) + 1 / axes.shape[1], y, rows)
    shrunk = (sums[1:] - sums[0]) / (spectrum.eigenvalues.cpu().numpy()[:, None] + alphas)
    return (spectrum.test @ as_tensor(shrunk, spectrum.test)).cpu().numpy() + sums[0]


def _hat(spectrum: Spectrum, alpha: float, count: int) -> torch.Tensor | None:
    """The map at this penalty, if it pays for `count` targets and for a few more such chunks."""
    (tested, rank), hats = spectrum.test.shape, spectrum.hats
    rows = len(spectrum.factors[0])
    cheaper = tested * rows <= rank * (rows + tested) and tested <= 4 * count
    if alpha not in hats and cheaper and len(hats) < at_once(8 * tested * rows, most=200):
        hat = spectrum.expand((spectrum.test / (spectrum.eigenvalues + alpha)).T).T
        # Rows that sum to one carry the intercept, and save centring the targets.
        hats[alpha] = hat.add_((1 - hat.sum(dim=1, keepdim=True)) / hat.shape[1])
    return hats.get(alpha)


def _mapped(hat: torch.Tensor, y: np.ndarray, rows: Rows | None = None) -> np.ndarray:
    """`hat @ y[rows]`. A large product is taken in float32, of the responses less their mean."""
    if len(hat) > _FEW_AXES and len(hat) * y.size >= _SINGLE_FROM:
        y = y if rows is None else rows_of(y, rows)
        mean = y.mean(axis=0, dtype=float).astype(y.dtype)
        centred = np.subtract(y, mean, out=np.empty_like(y, np.float32), casting="same_kind")
        mapped = linear(hat.float(), as_tensor(centred, hat, np.float32).T)
        return np.add(mapped.cpu().numpy(), mean, dtype=float)
    if rows is not None and len(hat) * (len(y) - len(rows)) < 16 * len(rows):
        # Zeros for the other rows cost less than a copy of these.
        hat = hat.new_zeros(len(hat), len(y)).index_add_(1, torch.tensor(rows).to(hat.device), hat)
    elif rows is not None:
        y = rows_of(y, rows)
    return (hat @ as_tensor(y, hat)).cpu().numpy()


def leave_one_out_errors(spectrum: Spectrum, y: np.ndarray, alphas: Sequence[float]) -> np.ndarray:
    """(penalties, targets): the sum of squared errors when each training row is left out."""
    basis, values = spectrum.basis, spectrum.eigenvalues
    targets = as_tensor(y, basis)
    targets = targets - targets.mean(dim=0)
    projected = basis.T @ targets
    # I - H is split into what the features cannot reach and what the penalty holds back, since
    # subtracting H from I would lose every digit when the fit nearly interpolates.
    spans_all = len(values) >= len(basis) - 1
    outside = 0 if spans_all else targets - basis @ projected
    outside_diagonal = 0 if spans_all else 1 - 1 / len(basis) - basis.square().sum(dim=1)
    errors = []
    for alpha in alphas:
        held_back = basis * (alpha / (values + alpha))
        diagonal = outside_diagonal + (held_back * basis).sum(dim=1)
        errors.append(diagonal.pow(-2) @ (held_back @ projected).add_(outside).square_())
    return torch.stack(errors).cpu().numpy()
