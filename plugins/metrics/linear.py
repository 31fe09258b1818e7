"""Linear readouts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from harness.api import Context, InputError, Prediction, Readout, Split, Targets, Task

if TYPE_CHECKING:
    from harness.solvers.ridge import Design, Spectrum

WELL_PREDICTED = 0.01  # R² on the inner folds.
MAX_RATIO = 100


def _design(features: np.ndarray, split: Split, standardize: bool, context: Context) -> Design:
    from harness.solvers.ridge import Design

    return Design(features, split.train, standardize=standardize, device=context.device)


def _side_by_side(bands: Mapping[str, np.ndarray]) -> np.ndarray:
    first, *others = bands.values()
    return np.hstack([first, *others]) if others else first


def _predicted(
    design: Design,
    spectrum: Spectrum,
    split: Split,
    chunk: tuple[slice, np.ndarray],
    alpha: float | np.ndarray,
) -> Prediction:
    from harness.solvers import ridge

    columns, known = chunk[0], chunk[1][split.train]
    return Prediction(
        columns,
        ridge.predict(spectrum, known, alpha),
        alphas=np.broadcast_to(alpha, known.shape[1]),
        weights=partial(design.weights, spectrum, split.train, known, alpha),
    )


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
        design = _design(_side_by_side(bands), split, self.standardize, context)
        spectrum = design.spectrum(split.train, split.test, self.cutoff)
        for chunk in targets.chunks():
            yield _predicted(design, spectrum, split, chunk, 0.0)


class Ridge(Readout):
    """Ridge regression with an intercept, whose penalty is chosen on the training rows.

    Beside controls, the model and the controls each get a penalty of their own.
    """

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
        from harness.solvers.penalties import PenaltySearch

        *earlier, last = bands.items()
        if earlier and self.takes_controls():
            pairs = self.predict_with_controls(last[1], dict(earlier), targets, split, context)
            yield from (joint for _, joint in pairs)
            return
        design = _design(_side_by_side(bands), split, self.standardize, context)
        spectrum = design.spectrum(split.train, split.test)
        alphas = np.array(self.alphas)
        if self.search == "leave-one-out":
            total = np.zeros(len(alphas))
            for _, y in targets.chunks():
                total += ridge.leave_one_out_errors(spectrum, y[split.train], self.alphas).sum(
                    axis=1
                )
            for chunk in targets.chunks():
                yield _predicted(design, spectrum, split, chunk, float(alphas[total.argmin()]))
            return
        inner = [(fold.train, fold.test) for fold in split.inner]
        search = PenaltySearch(design, inner, self.alphas, context.device)
        for columns, y in targets.chunks():
            r2 = search.r2(y)
            found = _predicted(design, spectrum, split, (columns, y), alphas[r2.argmax(axis=0)])
            yield replace(found, inner=r2.max(axis=0), notes=self._grid_notes(r2))

    def takes_controls(self) -> bool:
        return self.search == "inner-folds"

    def predict_with_controls(
        self,
        features: np.ndarray,
        controls: Mapping[str, np.ndarray],
        targets: Targets,
        split: Split,
        context: Context,
    ) -> Iterator[tuple[Prediction, Prediction]]:
        few, many = self._merged(controls, targets, split, context)
        design = _design(features, split, self.standardize, context)
        fitter = self._fitter(design, few, many, split, context)
        for columns, y in targets.chunks():
            fit = fitter.fit(y)
            inner, notes = fit.alone_r2.max(axis=0), self._grid_notes(fit.alone_r2)
            yield Prediction(columns, fit.alone, inner, notes), Prediction(columns, fit.joint)

    def _fitter(
        self, main: Design, few: Design | None, many: Design | None, split: Split, context: Context
    ) -> Any:
        from harness.solvers.banded import FewControls, ManyControls

        few = few or _design(np.zeros((len(main.x), 1)), split, False, context)
        inner = [(fold.train, fold.test) for fold in split.inner]
        rest = (split.train, split.test), inner, self.alphas, context.device
        return ManyControls(main, many, few, *rest) if many else FewControls(main, few, *rest)

    def _merged(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> tuple[Design | None, Design | None]:
        """The narrow bands as one set and the wide ones as another, each with its own penalty.

        Within a set, bands are weighted by the ratio of penalties that suits the targets on the
        whole. That is bounded, so that a band which only a few targets need is never lost.
        """
        from harness.solvers.banded import FEW_CONTROLS

        def make() -> tuple[Design | None, Design | None]:
            *earlier, (_, last) = bands.items()
            few, many = self._merged(dict(earlier), targets, split, context)
            design = _design(last, split, self.standardize, context)
            narrow = last.shape[1] + (few.x.shape[1] if few else 0) <= FEW_CONTROLS
            if (below := few if narrow else many) is not None:
                fitter = self._fitter(design, few, None if narrow else many, split, context)
                r2 = np.sum([fitter.fit(y).joint_r2.sum(axis=1) for _, y in targets.chunks()], 0)
                ratio = np.clip(fitter.ratios[r2.argmax()], 1 / MAX_RATIO, MAX_RATIO)
                design = design.joined(below, float(ratio))
            return (design, many) if narrow else (few, design)

        return context.once(("ridge bands", split, *bands), make) if bands else (None, None)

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
