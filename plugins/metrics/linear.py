"""Linear readouts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from harness.api import Context, InputError, Prediction, Readout, Split, Targets, Task

if TYPE_CHECKING:
    from harness.solvers.ridge import Design

WELL_PREDICTED = 0.01  # R² on the inner folds.


def _design(
    bands: Mapping[str, np.ndarray], split: Split, standardize: bool, context: Context
) -> Design:
    from harness.solvers.ridge import Design

    features = np.hstack(list(bands.values()))
    return Design(features, split.train, standardize=standardize, device=context.device)


class Ols(Readout):
    """Least squares with an intercept. With more features than rows, the minimum-norm fit."""

    cutoff: float = Field(1e-5, ge=1e-7, lt=1)
    """Singular values below this fraction of the largest count as zero. The default lies above
    the rounding of float32 activations."""
    standardize: bool = False
    """Whether features are scaled to unit variance on the training rows."""

    def predict(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> Iterator[Prediction]:
        from harness.solvers import ridge

        design = _design(bands, split, self.standardize, context)
        spectrum = design.spectrum(split.train, split.test, self.cutoff)
        for columns, y in targets.chunks():
            yield Prediction(columns, ridge.predict(spectrum, y[split.train], 0.0))


class Ridge(Readout):
    """Ridge regression with an intercept, whose penalty is chosen on the training rows."""

    alphas: tuple[PositiveFloat, ...] = Field(
        tuple(float(f"{10 ** (half / 2):.8g}") for half in range(-2, 15)),
        min_length=1,
        max_length=200,
    )
    """The penalties to try, on scikit-learn's scale."""
    standardize: bool = True
    """Whether features are scaled to unit variance on the training rows."""
    search: Literal["inner-folds", "leave-one-out"] = "inner-folds"
    """`inner-folds` gives each target its own penalty. `leave-one-out` gives all targets one, by
    leaving out single rows whatever their group, as scikit-learn's `RidgeCV` does."""

    @field_validator("alphas")
    @classmethod
    def _rising(cls, alphas: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(alphas)))

    def check(self, task: Task) -> None:
        super().check(task)
        if self.search == "inner-folds" and not task.folds[0].inner:
            raise InputError(
                "ridge chooses its penalties on inner folds, and this protocol has none. Set "
                "`folds: {inner: 5}`, or `metric: {use: ridge, search: leave-one-out}`."
            )

    def predict(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> Iterator[Prediction]:
        from harness.solvers import ridge

        design = _design(bands, split, self.standardize, context)
        spectrum = design.spectrum(split.train, split.test)
        alphas = np.array(self.alphas)
        if self.search == "leave-one-out":
            total = np.zeros(len(alphas))
            for _, y in targets.chunks():
                total += ridge.leave_one_out_errors(spectrum, y[split.train], self.alphas).sum(
                    axis=1
                )
            for columns, y in targets.chunks():
                predicted = ridge.predict(spectrum, y[split.train], float(alphas[total.argmin()]))
                yield Prediction(columns, predicted)
            return
        inner = [(fold.train, fold.test) for fold in split.inner]
        search = ridge.PenaltySearch(design, inner, self.alphas, context.device)
        for columns, y in targets.chunks():
            errors, baseline = search.errors(y)
            predicted = ridge.predict(spectrum, y[split.train], alphas[errors.argmin(axis=0)])
            r2 = (baseline - errors) / np.maximum(baseline, np.finfo(float).tiny)
            yield Prediction(columns, predicted, r2.max(axis=0), self._grid_notes(r2))

    def _grid_notes(self, r2: np.ndarray) -> list[str]:
        """Warn of an end of the grid that was chosen while the score was still rising."""
        ends = (("smallest", 0, 1), ("largest", -1, -2)) if len(r2) > 1 else ()
        return [
            f"Well-predicted targets chose the {name} penalty, {self.alphas[end]:g}. "
            "Widen the metric's `alphas`."
            for name, end, neighbour in ends
            if np.any(
                (r2[end] >= np.maximum(r2.max(axis=0), WELL_PREDICTED))
                & (r2[end] - r2[neighbour] > 1e-3)
            )
        ]
