"""The fits of the linear readouts, live and stored."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from harness.api import Context, Fit, Prediction, Split, Targets

if TYPE_CHECKING:
    from harness.solvers.ridge import Design, Spectrum

_TARGETS_AT_ONCE = 4096


def design_of(
    features: np.ndarray, train: np.ndarray, standardize: bool, context: Context
) -> Design:
    from harness.solvers.ridge import Design

    return Design(features, train, standardize=standardize, device=context.device)


def _side_by_side(bands: Mapping[str, np.ndarray]) -> np.ndarray:
    first, *others = bands.values()
    return np.hstack([first, *others]) if others else first


@dataclass(frozen=True)
class LinearFit(Fit):
    """One decomposition of the training rows, and a penalty for all targets or for each.

    Weights are not formed unless they are asked for: for many voxels they would fill the memory.
    """

    design: Design
    spectrum: Spectrum
    targets: Targets
    train: np.ndarray
    alpha: float | np.ndarray = 0.0
    inner: np.ndarray | None = None
    notes: Sequence[str] = ()

    @classmethod
    def decomposed(
        cls,
        bands: Mapping[str, np.ndarray],
        targets: Targets,
        split: Split,
        context: Context,
        *,
        standardize: bool,
        cutoff: float = 0.0,
    ) -> Self:
        rows = np.arange(len(split.train))
        design = design_of(_side_by_side(bands)[split.train], rows, standardize, context)
        return cls(design, design.spectrum(rows, rows[:0], cutoff), targets, split.train)

    def chunks(self) -> Iterator[tuple[slice, np.ndarray, float | np.ndarray]]:
        """Columns, their values in all rows, and their penalties."""
        for columns, y in self.targets.chunks():
            own = self.alpha[columns] if isinstance(self.alpha, np.ndarray) else self.alpha
            yield columns, y, own

    def predict(self, bands: Mapping[str, np.ndarray]) -> Iterator[Prediction]:
        from harness.solvers.ridge import predict

        spectrum = self.design.for_rows(self.spectrum, _side_by_side(bands))

        def weights(y: np.ndarray, alpha: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.design.weights(spectrum, np.arange(len(self.train)), y[self.train], alpha)

        for columns, y, alpha in self.chunks():
            yield Prediction(
                columns,
                predict(spectrum, y, alpha, self.train),
                None if self.inner is None else self.inner[columns],
                self.notes,
                np.broadcast_to(alpha, y.shape[1]),
                partial(weights, y, alpha),
            )

    def arrays(self) -> dict[str, np.ndarray]:
        rows = np.arange(len(self.train))
        known = ((y[self.train], alpha) for _, y, alpha in self.chunks())
        parts = (self.design.factors(self.spectrum, rows, *each) for each in known)
        axes, loadings, intercepts = zip(*parts, strict=True)
        left, right = axes[0], np.hstack(loadings)
        if (count := right.shape[1]) < len(right):  # Few targets, whose own weights are smaller.
            left, right = left @ right, np.eye(count)
        return vars(StoredFit(left, right, np.hstack(intercepts)))


@dataclass(frozen=True)
class StoredFit(Fit):
    """Weights as (features, rank) times (rank, targets), so few training rows keep them small."""

    axes: np.ndarray
    loadings: np.ndarray
    intercepts: np.ndarray

    def predict(self, bands: Mapping[str, np.ndarray]) -> Iterator[Prediction]:
        projected = _side_by_side(bands).astype(float) @ self.axes
        for start in range(0, len(self.intercepts), _TARGETS_AT_ONCE):
            own = slice(start, min(start + _TARGETS_AT_ONCE, len(self.intercepts)))
            yield Prediction(own, projected @ self.loadings[:, own] + self.intercepts[own])

    def arrays(self) -> dict[str, np.ndarray]:
        return vars(self)
