"""The held-out errors of every ridge penalty, at a cost that does not grow with their number.

With p = U'y, B = Z X' U and d = 1 / (s + alpha), the prediction for held-out rows is B diag(d) p.
Its gain over the training mean, for held-out targets t and with G = B'B, is

    2 sum_i d_i p_i (B't)_i  -  sum_ij d_i d_j p_i p_j G_ij.

Partial fractions, d_i d_j = (d_i - d_j) / (s_j - s_i), and the symmetry of G turn the double sum
into 2 sum_i d_i p_i (C p)_i, where C_ij = G_ij / (s_j - s_i) does not depend on alpha. For pairs of
nearly equal eigenvalues that would cancel, and d_i d_j = (d_i² + d_j²) / 2 holds instead, to within
half the square of their relative gap. So no prediction is ever formed.

This is the bulk of a fit's work, and is done in float32. What is summed is the step in gain from
each penalty to the next, so that rounding does not hide which of two neighbours is better.

A gap counts here as the training rows' mean. That is close while gaps are few, and only the choice
of a penalty rests on it: the fit itself leaves them out exactly.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import torch

from harness.base.memory import at_once
from harness.solvers.correlation import rows_of
from harness.solvers.devices import gram, linear
from harness.solvers.gaps import mean_filled
from harness.solvers.ridge import Design, Rows, Spectrum

_NEAR = 1e-3  # The relative gap at which both ways of treating a pair err by about 1e-7.
_BAND = 64  # Eigenvalues whose near pairs make one product.
_VALUES = 2**19  # Rows times targets at a time: few enough to stay in the processor's cache.

Change = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


class _Fold:
    def __init__(self, spectrum: Spectrum, alphas: Sequence[float], device: str) -> None:
        def single(part: torch.Tensor) -> torch.Tensor:
            return part.float().contiguous().to(device)

        def steps(by_penalty: torch.Tensor) -> torch.Tensor:
            return single(by_penalty.diff(dim=0, prepend=torch.zeros_like(by_penalty[:1])))

        # B is divided, and d multiplied, by the size of the eigenvalue: the unit then cancels.
        values = spectrum.eigenvalues
        sizes = values + min(alphas)
        test = spectrum.test / sizes
        shrink = sizes / (values + values.new_tensor(alphas[::-1])[:, None])
        self._test, self._device = single(test.T), device
        self._axes: Spectrum | torch.Tensor = replace(spectrum, test=test.new_empty(0, len(values)))
        self._hat: tuple[int, torch.Tensor] | None = None
        products = gram(test.T).mul_(sizes)
        gaps = values - values[:, None]
        near = gaps.abs() <= _NEAR * torch.minimum(sizes, sizes[:, None])
        self._far = single(products / gaps.masked_fill_(near, torch.inf))
        self._linear, self._shrink = steps(2 * shrink), single(shrink.flip(0))
        self._diagonal = steps(shrink.square() * products.diagonal() / sizes)
        near.fill_diagonal_(False)
        self._near = []
        for rows in near.any(dim=1).nonzero()[:, 0].split(_BAND):
            columns = near[rows].any(dim=0).nonzero()[:, 0]
            block = (products[rows] * near[rows] / sizes[rows, None])[:, columns]
            squares = steps(shrink[:, rows].square())
            self._near.append((rows.to(device), columns.to(device), single(block), squares))

    def _basis(self, targets: int) -> Spectrum | torch.Tensor:
        """U' in float32, once chunks of so many targets have made it worth its memory."""
        if isinstance(self._axes, Spectrum) and self._axes.pays(targets):
            self._axes = self._axes.basis.T.float().contiguous().to(self._device)
        return self._axes

    def project(self, known: torch.Tensor) -> torch.Tensor:
        """p, from centred training targets."""
        if isinstance(basis := self._basis(known.shape[1]), Spectrum):
            return basis.project(known.to(basis.test.device).double()).float().to(self._device)
        return linear(basis, known.T)

    def steps(self, projected: torch.Tensor, observed: torch.Tensor) -> torch.Tensor:
        """(penalties, targets), the largest first, from p and t, which have a column per target."""
        terms = linear(self._test, observed.T).sub_(linear(self._far, projected.T)).mul_(projected)
        steps = self._linear @ terms - self._diagonal @ projected.square()
        for rows, columns, block, squares in self._near:
            steps -= squares @ (block @ projected[columns]).mul_(projected[rows])
        return steps

    def predicted(self, known: torch.Tensor, penalty: int) -> torch.Tensor:
        """B diag(d) U' y: (held-out rows, targets), at the penalty in this position."""
        (rank, tested), (rows, count) = self._test.shape, known.shape
        cheaper = tested * rows < rank * (rows + tested) and tested <= 4 * count
        if not cheaper or isinstance(basis := self._basis(count), Spectrum):
            return linear(self._test.T * self._shrink[penalty], self.project(known).T)
        if self._hat is None or self._hat[0] != penalty:
            self._hat = penalty, linear(self._test.T * self._shrink[penalty], basis.T)
        return linear(self._hat[1], known.T)


class PenaltySearch:
    """Scores each penalty on inner folds.

    `variants` makes, for each fold, a function that gives how some variants of the fit would
    change its errors: (targets, penalties, variants), from the centred training targets, their
    projection, and the held-out targets.
    """

    def __init__(
        self,
        design: Design,
        folds: Iterable[tuple[Rows, Rows]],
        alphas: Sequence[float],
        device: str,
        variants: Callable[[Spectrum, Rows, Rows], Change] | None = None,
    ):
        self._device = device
        self._folds: list[tuple[Rows, Rows, _Fold, Change | None]] = []
        for train, test in folds:
            spectrum = design.spectrum(train, test)
            change = variants(spectrum, train, test) if variants else None
            self._folds.append((train, test, _Fold(spectrum, alphas, device), change))
        self._rows = np.unique(np.concatenate([rows for fold in self._folds for rows in fold[:2]]))
        self._working = 8 * len(alphas) ** 2 if variants else 0

    def r2(self, y: np.ndarray, *, variants: bool = True) -> np.ndarray:
        """From all rows of `y`: R² of the pooled errors, (penalties, [variants,] targets)."""
        return np.concatenate(list(self.r2_in_parts(y, variants=variants)), axis=-1)

    def r2_in_parts(self, y: np.ndarray, *, variants: bool = True) -> Iterator[np.ndarray]:
        """`r2` for a few targets at a time."""
        # Each target's scores lie together in memory, where the best of them is found fastest.
        return (np.moveaxis(self._r2(part, variants), 0, -1) for part in self._parts(y))

    def shared_r2(self, factor: np.ndarray, *, variants: bool = True) -> np.ndarray:
        """R² of the errors summed over all columns of `factor`: (penalties, [variants,] 1)."""
        held_out = (factor[test] - factor[train].mean(axis=0) for train, test, *_ in self._folds)
        baselines = sum((part**2).sum(axis=0, dtype=float) for part in held_out)
        shares = baselines / max(np.sum(baselines), 1e-30)
        return (self.r2(factor, variants=variants) * shares).sum(axis=-1, keepdims=True)

    def correlations(self, y: np.ndarray, penalty: int) -> np.ndarray:
        """Each target's held-out r at one penalty, as the mean over folds by their rows."""
        found = []
        for targets in map(self._tensor, self._parts(y)):
            terms = []
            for train, test, fold, _ in self._folds:
                known = _rows(targets, train)
                predicted = fold.predicted(known.sub_(known.mean(dim=0)), penalty)
                pair = (x - x.mean(dim=0) for x in (predicted, _rows(targets, test)))
                a, b = (torch.nn.functional.normalize(x, dim=0, eps=1e-30) for x in pair)
                terms.append(len(test) * (a * b).sum(dim=0))
            found.append(_total(terms))
        return np.concatenate(found) / sum(len(test) for _, test, *_ in self._folds)

    def _parts(self, y: np.ndarray) -> Iterator[np.ndarray]:
        length = len(y) + self._working
        most = max(_VALUES // length, 512) if self._device == "cpu" else y.shape[1]
        step = at_once(64 * length, most)
        return (y[:, start : start + step] for start in range(0, y.shape[1], step))

    def _tensor(self, y: np.ndarray) -> torch.Tensor:
        """Centred and scaled in float64, so that neither an offset nor the unit costs precision."""
        training = self._folds[0][0]
        y = mean_filled(y, self._rows)
        known = rows_of(y, training)
        mean = known.mean(axis=0, dtype=float)
        scale = np.maximum(known.max(axis=0) - mean, mean - known.min(axis=0))
        centred = y - mean
        centred /= np.where(scale > 0, scale, 1)
        return torch.from_numpy(centred.astype(np.float32, order="C")).to(self._device)

    def _r2(self, y: np.ndarray, variants: bool) -> np.ndarray:
        """(targets, penalties[, variants])."""
        targets = self._tensor(y)
        steps, baselines, changes = [], [], []
        for train, test, fold, change in self._folds:
            known, observed = _rows(targets, train), _rows(targets, test)
            mean = known.mean(dim=0)
            projected = fold.project(known.sub_(mean))
            steps.append(fold.steps(projected, observed.sub_(mean)))
            baselines.append(observed.square().sum(dim=0))
            if change and variants:
                changes.append(change(known.T, projected.T, observed.T))
        gains = np.cumsum(_total(steps), axis=0)[::-1].T
        scale = 1 / np.maximum(_total(baselines), 1e-30)
        if not changes:
            return gains * scale[:, None]
        r2 = np.subtract(gains[:, :, None], _total(changes, "f4"), order="C")
        r2 *= scale[:, None, None]
        return r2


def _rows(values: torch.Tensor, rows: Rows) -> torch.Tensor:
    """`values[rows]`, several times faster."""
    return values.index_select(0, torch.tensor(rows, device=values.device))


def _total(by_fold: list[torch.Tensor], dtype: str = "f8") -> np.ndarray:
    return np.asarray(reduce(torch.Tensor.add_, by_fold).cpu().numpy(), dtype)
