"""Ridge on two sets of features, each with its own penalty for every target.

Each fit minimises |y - Xw - Cv - b|² + alpha |w|² + beta |v|², where C holds the controls.

A few controls are a correction of low rank to the fit on X alone. With R = I - H, the residual
maker of that fit at one alpha, and P its map from training targets to held-out predictions,

    v = (C' R C + beta)⁻¹ C' R y,    prediction = P y + (C_test - P C) v,

so X's one decomposition serves every pair of penalties. Many controls are instead joined to X at
a few ratios of the penalties, with a decomposition for each; a few more can still correct those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from harness.solvers.devices import linear
from harness.solvers.gaps import completed, has_gaps
from harness.solvers.penalties import PenaltySearch
from harness.solvers.ridge import Design, Rows, Spectrum, as_tensor, predict

FEW_CONTROLS = 64
_RATIOS = (0.0, *(10.0**power for power in range(-3, 6)), np.inf)


@dataclass(frozen=True)
class BandedFit:
    """For one chunk of targets. Each R² is that of the inner folds."""

    alone: np.ndarray
    """(test rows, targets), from X alone."""
    alone_r2: np.ndarray
    """(penalties, targets)."""
    joint: np.ndarray
    """(test rows, targets)."""
    joint_r2: np.ndarray
    """(targets,), at the best penalties."""


class _Correction:
    """The terms above for one fold and every alpha, in the basis that makes C' R C diagonal."""

    def __init__(
        self, controls: Design, spectrum: Spectrum, train: Rows, test: Rows, alphas: np.ndarray
    ):
        mean = controls.x[train].mean(dim=0)
        known, held_out = controls.x[train] - mean, controls.x[test] - mean
        inside = spectrum.project(known)
        self.outside = known - spectrum.expand(inside)
        values, penalties = spectrum.eigenvalues, as_tensor(alphas, known)[:, None]
        held_back = inside / (1 + values / penalties)[:, :, None]
        # Not outside' outside: the basis is not orthonormal along a direction of mere rounding,
        # such as a layer norm leaves.
        gram = known.T @ self.outside + inside.T @ held_back
        eigenvalues, self.rotation = torch.linalg.eigh(gram)
        self.eigenvalues = eigenvalues.clamp(min=0)  # (alphas, controls)
        self.inside = held_back @ self.rotation  # (alphas, rank, controls)
        fitted = spectrum.test @ (inside / (values + penalties)[:, :, None])
        self.effect = (held_out - fitted) @ self.rotation  # (alphas, test rows, controls)
        self._spectrum = spectrum
        self._left: dict[int, torch.Tensor] = {}

    def left(self, alpha: int) -> torch.Tensor:
        """R C at the alpha in this position: (training rows, controls)."""
        if alpha not in self._left:
            inside = self._spectrum.expand(self.inside[alpha])
            self._left[alpha] = self.outside @ self.rotation[alpha] + inside
        return self._left[alpha]


class _InnerCorrection:
    """How each beta changes the held-out error at each alpha, without forming predictions."""

    def __init__(
        self, terms: _Correction, spectrum: Spectrum, grid: np.ndarray, device: str
    ) -> None:
        penalties = as_tensor(grid, terms.effect)[:, None]
        shrink = 1 / (terms.eigenvalues[:, None] + penalties)
        # D' e, for the residuals e = P y - t, is a map of the projection less one of t.
        through = (terms.effect.mT @ spectrum.test) / (spectrum.eigenvalues + penalties)[:, None]
        maps = (part.flatten(0, 1) for part in (terms.inside.mT, through, terms.effect.mT))
        parts = (terms.outside, terms.rotation, *maps, shrink, terms.effect.mT @ terms.effect)
        self._parts = [part.float().contiguous().to(device) for part in parts]

    def __call__(
        self, known: torch.Tensor, projected: torch.Tensor, observed: torch.Tensor
    ) -> torch.Tensor:
        outside, rotation, inside, through, effect, shrink, square = self._parts
        pull, moment = (
            part.unflatten(1, rotation.shape[:2]).transpose(0, 1).contiguous()
            for part in (
                2 * (linear(projected, through) - linear(observed, effect)),
                linear(projected, inside),
            )
        )
        moment += (known @ outside) @ rotation
        # |e + D v|² - |e|² = 2 v' D' e + v' D' D v, with v = shrink * moment.
        change = (moment * pull) @ shrink.mT
        if shrink.shape[2] <= 16:
            pairs = (shrink[..., None] * square[:, None] * shrink[:, :, None]).flatten(2)
            change += (moment[..., None] * moment[:, :, None]).flatten(2) @ pairs.mT
        else:
            for beta in range(shrink.shape[1]):
                weights = moment * shrink[:, beta, None]
                change[:, :, beta] += (weights @ square * weights).sum(dim=2)
        return change.transpose(0, 1)


class FewControls:
    """Every pair of penalties from the grid. Infinite ones, which drop a set, are added."""

    def __init__(
        self,
        main: Design,
        controls: Design,
        fold: tuple[Rows, Rows],
        inner: Sequence[tuple[Rows, Rows]],
        alphas: Sequence[float],
        device: str,
    ):
        self._train, self._grid = fold[0], np.array([*alphas, np.inf])
        self.spectrum = main.spectrum(*fold)
        self._terms = _Correction(controls, self.spectrum, *fold, self._grid)

        def correction(spectrum: Spectrum, train: Rows, test: Rows) -> _InnerCorrection:
            terms = _Correction(controls, spectrum, train, test, self._grid)
            return _InnerCorrection(terms, spectrum, self._grid, device)

        self.search = PenaltySearch(main, inner, self._grid.tolist(), device, correction)
        finite = np.log10([*alphas, 10 * alphas[-1]])
        powers = (finite[:, None] - finite).round().ravel()
        self._by_ratio = np.argsort(powers)  # The pairs, with those of one ratio together.
        distinct, self._starts = np.unique(powers[self._by_ratio], return_index=True)
        self.ratios = 10.0**distinct

    def shared(self, factor: np.ndarray) -> np.ndarray:
        """The search for one pair of penalties for all targets, from their `response_factor`."""
        return self.search.shared_r2(factor)

    def by_ratio(self, y: np.ndarray, shared: np.ndarray | None = None) -> np.ndarray:
        """(ratios, targets): the best inner R² at each of the `ratios` of alpha to beta."""
        r2 = self.search.r2(y) if shared is None else shared
        best = np.maximum.reduceat(r2.reshape(-1, r2.shape[-1])[self._by_ratio], self._starts)
        return np.broadcast_to(best, (len(best), y.shape[1]))

    def fit(self, y: np.ndarray, shared: np.ndarray | None = None) -> BandedFit:
        parts = map(_best_pair, self.search.r2_in_parts(y) if shared is None else [shared])
        pair, joint_r2, alone_r2 = (np.hstack(each) for each in zip(*parts, strict=True))
        (alpha, beta), train = np.divmod(pair, len(self._grid)), self._train
        own = alone_r2.argmax(axis=0)
        alone = predict(self.spectrum, y, self._grid[own], train)
        if gaps := has_gaps(y):
            chosen = (np.broadcast_to(x, y.shape[1]) for x in (alpha, beta))
            known, y = self._completed(y[train], *chosen), np.zeros(y.shape)
            y[train] = known
        same = not gaps and np.array_equal(alpha, own)
        joint = alone.copy() if same else predict(self.spectrum, y, self._grid[alpha], train)
        terms, distinct = self._terms, np.unique(alpha)
        for index in distinct.tolist():
            columns: Any = np.flatnonzero(alpha == index) if len(distinct) > 1 else slice(None)
            left = terms.left(index).new_zeros(len(y), terms.effect.shape[2])
            # R C sums to 0 but for rounding, which a large mean would blow up.
            left[train] = terms.left(index) - terms.left(index).mean(dim=0)
            moment = left.T @ as_tensor(y[:, columns], left)
            moment /= terms.eigenvalues[index][:, None] + as_tensor(self._grid[beta[columns]], left)
            joint[:, columns] += (terms.effect[index] @ moment).cpu().numpy()
        alone_r2 = np.broadcast_to(alone_r2, (len(alone_r2), y.shape[1]))
        return BandedFit(alone, alone_r2, joint, np.broadcast_to(joint_r2, y.shape[1]))

    def _completed(self, y: np.ndarray, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """The joint fit has H + R C (C' R C + beta)⁻¹ C' R, which is of the form that gaps need."""
        filled, terms = np.empty(y.shape), self._terms
        for index in np.unique(alpha).tolist():
            axes = torch.hstack([self.spectrum.basis, terms.left(index)]).cpu().numpy()
            own = np.repeat(self.spectrum.gains(self._grid[[index]]), len(self._grid), axis=0)
            controls = 1 / (terms.eigenvalues[index].cpu().numpy() + self._grid[:, None])
            at = alpha == index
            filled[:, at] = completed(y[:, at], axes, np.hstack([own, controls]), beta[at])
        return filled


def _best_pair(r2: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From R² (alphas, betas, targets): the best pair's position and R², and the R² of X alone."""
    pairs = r2.reshape(-1, r2.shape[-1])
    # The last pair drops both sets. It would give r = 0 where the others give its sign.
    best = pairs[:-1].argmax(axis=0)
    return best, np.maximum(pairs[best, np.arange(len(best))], pairs[-1]), r2[:-1, -1].copy()


class ManyControls:
    """Three penalties: the search above, at each ratio from X alone to the many controls alone."""

    ratios = np.array(_RATIOS)

    def __init__(
        self,
        main: Design,
        many: Design,
        few: Design,
        fold: tuple[Rows, Rows],
        inner: Sequence[tuple[Rows, Rows]],
        alphas: Sequence[float],
        device: str,
    ):
        designs = (main.joined(many, ratio) for ratio in _RATIOS)
        self._fitters = [FewControls(d, few, fold, inner, alphas, device) for d in designs]
        self.spectrum, self.search = self._fitters[0].spectrum, self._fitters[0].search  # X alone

    def shared(self, factor: np.ndarray) -> np.ndarray:
        return np.array([fitter.shared(factor) for fitter in self._fitters])

    def _each(self, shared: np.ndarray | None) -> Iterator[tuple[FewControls, np.ndarray | None]]:
        return ((f, None if shared is None else shared[i]) for i, f in enumerate(self._fitters))

    def by_ratio(self, y: np.ndarray, shared: np.ndarray | None = None) -> np.ndarray:
        return np.array([fitter.by_ratio(y, own).max(axis=0) for fitter, own in self._each(shared)])

    def fit(self, y: np.ndarray, shared: np.ndarray | None = None) -> BandedFit:
        fits = (fitter.fit(y, own) for fitter, own in self._each(shared))
        first = next(fits)
        joint, r2 = first.joint, first.joint_r2
        for fit in fits:
            joint, r2 = np.where(fit.joint_r2 > r2, fit.joint, joint), np.maximum(fit.joint_r2, r2)
        return BandedFit(first.alone, first.alone_r2, joint, r2)
