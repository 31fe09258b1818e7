"""Least squares and ridge regression with an intercept, for many targets and penalties.

Each fit minimises |y - Xw - b|² + alpha |w|². With the centred training features written as
X = U diag(√s) V', the prediction for other rows Z is

    mean(y) + (Z X' U) diag(1 / (s + alpha)) U' y,

so one eigendecomposition serves every penalty and target, and w is never formed. It is taken of
X X' or of X' X, whichever is smaller, in float64.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from harness.memory import at_once
from harness.solvers.devices import float64_device, linear

Rows = np.ndarray
_SEARCH_VALUES = 2**22  # The most held-out errors to hold at once.


@dataclass(frozen=True)
class Spectrum:
    """The decomposition for one set of training rows."""

    basis: torch.Tensor
    """U: (training rows, rank), orthonormal."""
    eigenvalues: torch.Tensor
    """s: (rank,)."""
    test: torch.Tensor
    """Z X' U: (test rows, rank)."""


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
        targets = as_tensor(y, spectrum.basis)
        mean = targets.mean(dim=0)
        shrunk = spectrum.basis.T @ (targets - mean)
        shrunk /= spectrum.eigenvalues[:, None] + as_tensor(np.atleast_1d(alpha), shrunk)
        weights = self.x[train].T @ (spectrum.basis @ shrunk) * self._scale[:, None]
        return weights.cpu().numpy(), (mean - self._mean @ weights).cpu().numpy()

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
        return self.x @ self.x.T

    def spectrum(self, train: Rows, test: Rows, cutoff: float = 0.0) -> Spectrum:
        """Singular values below `cutoff` times the largest, or lost in rounding, are dropped."""
        if len(train) <= self.x.shape[1]:
            columns = self._kernel[:, train]
            columns = columns - columns[train].mean(dim=0)
            columns -= columns.mean(dim=1, keepdim=True)
            values, vectors = _leading(columns[train], cutoff)
            return Spectrum(vectors, values, columns[test] @ vectors)
        x = self.x[train]
        mean = x.mean(dim=0)
        x -= mean
        values, vectors = _leading(x.T @ x, cutoff)
        roots = values.sqrt()
        return Spectrum(x @ (vectors / roots), values, (self.x[test] - mean) @ (vectors * roots))


def _leading(gram: torch.Tensor, cutoff: float) -> tuple[torch.Tensor, torch.Tensor]:
    values, vectors = torch.linalg.eigh(gram)
    floor = max(cutoff**2, len(gram) * torch.finfo(torch.float64).eps)
    keep = values > floor * values[-1].clamp(min=0)
    return values[keep], vectors[:, keep]


def as_tensor(y: np.ndarray, like: torch.Tensor) -> torch.Tensor:
    """In float64, on the device of `like`."""
    return torch.from_numpy(np.require(y, float, ["C", "W"])).to(like.device)


def predict(spectrum: Spectrum, y: np.ndarray, alpha: float | np.ndarray) -> np.ndarray:
    """(test rows, targets) from training targets (rows, targets); one penalty, or one each."""
    targets = as_tensor(y, spectrum.basis)
    if isinstance(alpha, np.ndarray):
        mean = targets.mean(dim=0)
        shrunk = spectrum.basis.T @ (targets - mean)
        shrunk /= spectrum.eigenvalues[:, None] + as_tensor(alpha, shrunk)
        return (spectrum.test @ shrunk + mean).cpu().numpy()
    left = spectrum.test / (spectrum.eigenvalues + alpha)
    if len(left) > min(len(spectrum.eigenvalues), targets.shape[1]):
        return predict(spectrum, y, np.full(targets.shape[1], alpha))
    hat = left @ spectrum.basis.T
    # Rows that sum to one carry the intercept, and save centring the targets.
    hat += (1 - hat.sum(dim=1, keepdim=True)) / hat.shape[1]
    return (hat @ targets).cpu().numpy()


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


class PenaltySearch:
    """Held-out errors of every penalty on inner folds. The bulk of the work, so in float32.

    `variants` makes, for each fold, a function that gives how some variants of the fit would
    change its errors: (targets, penalties, variants), from the centred training targets, their
    projection, and the residuals.
    """

    def __init__(
        self,
        design: Design,
        folds: Iterable[tuple[Rows, Rows]],
        alphas: Sequence[float],
        device: str,
        variants: Callable[[Spectrum, Rows, Rows], Callable[..., torch.Tensor]] | None = None,
    ):
        self._device, self._count = device, len(alphas)
        self._folds: list[tuple[Any, ...]] = []
        for train, test in folds:
            spectrum = design.spectrum(train, test)
            shrink = 1 / (spectrum.eigenvalues + spectrum.eigenvalues.new_tensor(alphas)[:, None])
            parts = (spectrum.basis.T, spectrum.test, shrink)
            change = variants(spectrum, train, test) if variants else None
            self._folds.append(
                (train, test, change, *(p.float().contiguous().to(device) for p in parts))
            )

    def r2(self, y: np.ndarray) -> np.ndarray:
        """From all rows of `y`: R² of the pooled errors, (penalties, [variants,] targets)."""
        # Centred and scaled in float64, so that neither an offset nor the unit costs precision.
        reference = y[self._folds[0][0]].astype(float)
        scale = reference.std(axis=0)
        scale[scale == 0] = 1
        scaled = np.ascontiguousarray(((y - reference.mean(axis=0)) / scale).T, dtype=np.float32)
        longest = max(max(held_out.shape) for *_, held_out, _ in self._folds)
        step = at_once(16 * self._count * longest, most=_SEARCH_VALUES // (self._count * longest))
        parts = torch.from_numpy(scaled).to(self._device).split(step)
        return torch.cat([self._r2(part) for part in parts]).movedim(0, -1).cpu().numpy()

    def _r2(self, targets: torch.Tensor) -> torch.Tensor:
        gains, baselines = [], []
        for train, test, change, basis, held_out, shrink in self._folds:
            known = targets[:, train]
            mean = known.mean(dim=1, keepdim=True)
            known, observed = known - mean, targets[:, test] - mean
            projected = linear(known, basis)
            residual = linear(projected[:, None] * shrink, held_out).sub_(observed[:, None])
            changes = change(known, projected, residual) if change else None
            baselines.append(observed.square().sum(dim=1))
            gain = baselines[-1][:, None] - residual.square_().sum(dim=2)
            gains.append(gain if changes is None else gain[:, :, None] - changes)
        total, baseline = torch.stack(gains).sum(dim=0), torch.stack(baselines).sum(dim=0)
        return total / baseline.clamp(min=1e-30).view(-1, *[1] * (total.ndim - 1))
