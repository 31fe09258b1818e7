"""Least squares and ridge regression with an intercept, for many targets and penalties.

Each fit minimises |y - Xw - b|² + alpha |w|². With the centred training features written as
X = U diag(√s) V', the prediction for other rows Z is

    mean(y) + (Z X' U) diag(1 / (s + alpha)) U' y,

so one eigendecomposition serves every penalty and target, and w is never formed. It is taken of
X X' or of X' X, whichever is smaller, in float64.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
import torch

from harness.base.memory import at_once
from harness.solvers.devices import float64_device, gram

Rows = np.ndarray


@dataclass(frozen=True)
class Spectrum:
    """The decomposition for one set of training rows."""

    factors: tuple[torch.Tensor, ...]
    """U, or two matrices whose product it is: for a few targets it is not worth forming."""
    eigenvalues: torch.Tensor
    """s: (rank,)."""
    test: torch.Tensor
    """Z X' U: (test rows, rank)."""
    hats: dict[float, torch.Tensor] = field(default_factory=dict)
    """The maps from training targets to predictions that have been worth making, by penalty."""

    @cached_property
    def basis(self) -> torch.Tensor:
        """U: (training rows, rank), orthonormal except along a direction of mere rounding."""
        return reduce(torch.matmul, self.factors)

    def project(self, targets: torch.Tensor) -> torch.Tensor:
        """U' y."""
        few = targets.shape[1] < len(self.eigenvalues)
        for factor in self.factors if few else (self.basis,):
            targets = factor.T @ targets
        return targets


class Design:
    """Features, scaled by the statistics of `train`, that decompose any subset of those rows."""

    def __init__(self, features: np.ndarray, train: Rows, *, standardize: bool, device: str):
        rounding = np.finfo(np.result_type(features.dtype, np.float32)).eps
        x = torch.tensor(features, dtype=torch.float64, device=float64_device(device))
        training = x[train]
        mean = training.mean(dim=0)
        spread = training.sub_(mean).square_().mean(dim=0).sqrt_()
        # A column that varies only by rounding is constant: scaling it up would invent a feature.
        varies = spread > 4 * rounding * mean.abs()
        self._mean = mean
        self._scale = torch.where(varies, 1 / spread if standardize else 1.0, 0.0)
        self.x = x.sub_(mean).mul_(self._scale)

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
        targets = as_tensor(y, spectrum.basis)
        mean = targets.mean(dim=0)
        loadings = spectrum.basis.T @ (targets - mean)
        loadings /= spectrum.eigenvalues[:, None] + as_tensor(np.atleast_1d(alpha), loadings)
        axes = self.x[train].T @ spectrum.basis * self._scale[:, None]
        return tuple(x.cpu().numpy() for x in (axes, loadings, mean - self._mean @ axes @ loadings))

    def for_rows(self, spectrum: Spectrum, features: np.ndarray) -> Spectrum:
        """A spectrum of all this design's rows, with these features as its test rows Z."""
        z = (as_tensor(features, self.x) - self._mean).mul_(self._scale)
        z -= self.x.mean(dim=0)  # What rounding left of a large mean.
        if len(spectrum.factors) == 1:
            return replace(spectrum, test=z @ self.x.T @ spectrum.basis, hats={})
        return replace(spectrum, test=z @ (spectrum.factors[1] * spectrum.eigenvalues), hats={})

    def joined(self, other: "Design", ratio: float) -> "Design":
        """Both side by side, scaled so that this one's penalty is `ratio` times the other's."""
        weights = (1 / max(ratio, 1.0), min(ratio, 1.0))
        joined = copy.copy(self)
        joined.__dict__.pop("_kernel", None)
        parts = zip((self.x, other.x), weights, strict=True)
        joined.x = torch.hstack([x * weight**0.5 for x, weight in parts if weight])
        return joined

    @cached_property
    def _kernel(self) -> torch.Tensor:
        return gram(self.x)

    def spectrum(self, train: Rows, test: Rows, cutoff: float = 0.0) -> Spectrum:
        """Singular values below `cutoff` times the largest, or lost in rounding, are dropped."""
        if len(train) <= self.x.shape[1]:
            columns = self._kernel[:, train]
            columns = columns - columns[train].mean(dim=0)
            columns -= columns.mean(dim=1, keepdim=True)
            values, vectors = _leading(columns[train], cutoff)
            return Spectrum((vectors,), values, columns[test] @ vectors)
        x = self.x[train]
        mean = x.mean(dim=0)
        x -= mean
        values, vectors = _leading(gram(x.T), cutoff)
        roots = values.sqrt()
        return Spectrum((x, vectors / roots), values, self.x[test].sub_(mean) @ (vectors * roots))


def _leading(products: torch.Tensor, cutoff: float) -> tuple[torch.Tensor, torch.Tensor]:
    values, vectors = torch.linalg.eigh(products)
    floor = max(cutoff**2, len(products) * torch.finfo(torch.float64).eps)
    keep = values > floor * values[-1].clamp(min=0)
    return values[keep], vectors[:, keep]


def as_tensor(y: np.ndarray, like: torch.Tensor) -> torch.Tensor:
    """In float64, on the device of `like`."""
    return torch.from_numpy(np.require(y, float, ["C", "W"])).to(like.device)


def predict(spectrum: Spectrum, y: np.ndarray, alpha: float | np.ndarray) -> np.ndarray:
    """(test rows, targets) from training targets (rows, targets); one penalty, or one each."""
    like = spectrum.test
    if not isinstance(alpha, np.ndarray):
        if (hat := _hat(spectrum, alpha, y.shape[1])) is not None:
            return (hat @ as_tensor(y, like)).cpu().numpy()
        alpha = np.full(y.shape[1], alpha)
    y = np.ascontiguousarray(y)
    predicted = np.empty((len(spectrum.test), len(alpha)))
    rest = np.ones(len(alpha), dtype=bool)
    for value, count in zip(*np.unique(alpha, return_counts=True), strict=True):
        if (hat := _hat(spectrum, value, count)) is not None:
            own = np.flatnonzero(alpha == value)
            predicted[:, own] = (hat @ as_tensor(y.take(own, axis=1), like)).cpu().numpy()
            rest[own] = False
    targets = as_tensor(y.compress(rest, axis=1), like)
    mean = targets.mean(dim=0)
    shrunk = spectrum.project(targets - mean)
    shrunk /= spectrum.eigenvalues[:, None] + as_tensor(alpha[rest], shrunk)
    predicted[:, rest] = (spectrum.test @ shrunk + mean).cpu().numpy()
    return predicted


def _hat(spectrum: Spectrum, alpha: float, count: int) -> torch.Tensor | None:
    """The map at this penalty, if it pays for `count` targets and for a few more such chunks."""
    (tested, rank), hats = spectrum.test.shape, spectrum.hats
    room = at_once(8 * tested * len(spectrum.factors[0]), most=200)
    if alpha not in hats and tested <= min(rank, 4 * count) and len(hats) < room:
        hat = (spectrum.test / (spectrum.eigenvalues + alpha)) @ spectrum.basis.T
        # Rows that sum to one carry the intercept, and save centring the targets.
        hats[alpha] = hat.add_((1 - hat.sum(dim=1, keepdim=True)) / hat.shape[1])
    return hats.get(alpha)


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
