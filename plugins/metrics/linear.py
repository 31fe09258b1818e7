"""Linear readouts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from harness.api import Context, Fit, InputError, Prediction, Readout, Split, Targets, Task

if TYPE_CHECKING:
    from harness.solvers.ridge import Design, Spectrum

WELL_PREDICTED = 0.01  # R² on the inner folds.
MAX_RATIO = 100


def _design(features: np.ndarray, train: np.ndarray, standardize: bool, context: Context) -> Design:
    from harness.solvers.ridge import Design

    return Design(features, train, standardize=standardize, device=context.device)


def _side_by_side(bands: Mapping[str, np.ndarray]) -> np.ndarray:
    first, *others = bands.values()
    return np.hstack([first, *others]) if others else first


@dataclass(frozen=True)
class _LinearFit(Fit):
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
        design = _design(_side_by_side(bands)[split.train], rows, standardize, context)
        return cls(design, design.spectrum(rows, rows[:0], cutoff), targets, split.train)

    def chunks(self) -> Iterator[tuple[slice, np.ndarray, float | np.ndarray]]:
        """Columns, their training rows and their penalties."""
        for columns, y in self.targets.chunks():
            own = self.alpha[columns] if isinstance(self.alpha, np.ndarray) else self.alpha
            yield columns, y[self.train], own

    def predict(self, bands: Mapping[str, np.ndarray]) -> Iterator[Prediction]:
        from harness.solvers.ridge import predict

        spectrum = self.design.for_rows(self.spectrum, _side_by_side(bands))
        for columns, known, alpha in self.chunks():
            yield Prediction(
                columns,
                predict(spectrum, known, alpha),
                None if self.inner is None else self.inner[columns],
                self.notes,
                np.broadcast_to(alpha, known.shape[1]),
                partial(self.design.weights, spectrum, np.arange(len(known)), known, alpha),
            )

    def arrays(self) -> dict[str, np.ndarray]:
        rows = np.arange(len(self.train))
        parts = (self.design.factors(self.spectrum, rows, y, a) for _, y, a in self.chunks())
        axes, loadings, intercepts = zip(*parts, strict=True)
        return vars(_StoredFit(axes[0], np.hstack(loadings), np.hstack(intercepts)))


@dataclass(frozen=True)
class _StoredFit(Fit):
    """Weights as (features, rank) times (rank, targets), so few training rows keep them small."""

    axes: np.ndarray
    loadings: np.ndarray
    intercepts: np.ndarray

    def predict(self, bands: Mapping[str, np.ndarray]) -> Iterator[Prediction]:
        values = _side_by_side(bands) @ self.axes @ self.loadings + self.intercepts
        yield Prediction(slice(0, len(self.intercepts)), values)

    def arrays(self) -> dict[str, np.ndarray]:
        return vars(self)


class Ols(Readout):
    """Least squares with an intercept. With more features than rows, the minimum-norm fit."""

    cutoff: float = Field(1e-5, ge=1e-7, lt=1)
    """Singular values below this fraction of the largest count as zero. The default lies above
    the rounding of float32 activations."""
    standardize: bool = False
    """Whether features are scaled to unit variance on the training rows."""

    def fit(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> Fit:
        return _LinearFit.decomposed(
            bands, targets, split, context, standardize=self.standardize, cutoff=self.cutoff
        )

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Fit:
        return _StoredFit(**arrays)


class _ControlSets(NamedTuple):
    narrow: Design | None = None
    wide: Design | None = None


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

    def fit(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> Fit:
        from harness.solvers.penalties import PenaltySearch
        from harness.solvers.ridge import leave_one_out_errors

        if len(bands) > 1 and self.takes_controls():
            return super().fit(bands, targets, split, context)
        fit = _LinearFit.decomposed(bands, targets, split, context, standardize=self.standardize)
        if self.search == "leave-one-out":
            errors = (
                leave_one_out_errors(fit.spectrum, y, self.alphas) for _, y, _ in fit.chunks()
            )
            return replace(fit, alpha=self.alphas[np.argmin(sum(e.sum(axis=1) for e in errors))])
        place = np.zeros(targets.values.shape[0], int)
        place[split.train] = np.arange(len(split.train))
        inner = [(place[fold.train], place[fold.test]) for fold in split.inner]
        search = PenaltySearch(fit.design, inner, self.alphas, context.device)
        r2 = np.hstack([search.r2(y) for _, y, _ in fit.chunks()])
        alphas = np.array(self.alphas)[r2.argmax(axis=0)]
        return replace(fit, alpha=alphas, inner=r2.max(axis=0), notes=self._grid_notes(r2))

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Fit:
        return _StoredFit(**arrays)

    def predict(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> Iterator[Prediction]:
        *earlier, (_, last) = bands.items()
        if earlier and self.takes_controls():
            pairs = self.predict_with_controls(last, dict(earlier), targets, split, context)
            return (joint for _, joint in pairs)
        fit = self.fit(bands, targets, split, context)
        return fit.predict({name: band[split.test] for name, band in bands.items()})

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
        sets = self._control_sets(controls, targets, split, context)
        design = _design(features, split.train, self.standardize, context)
        fitter = self._fitter(design, sets, split, context)
        for columns, y in targets.chunks():
            fit = fitter.fit(y)
            alphas = np.array(self.alphas)[fit.alone_r2.argmax(axis=0)]
            inner, notes = fit.alone_r2.max(axis=0), self._grid_notes(fit.alone_r2)
            weights = partial(design.weights, fitter.spectrum, split.train, y[split.train], alphas)
            alone = Prediction(columns, fit.alone, inner, notes, alphas, weights)
            yield alone, Prediction(columns, fit.joint)

    def _fitter(self, main: Design, sets: _ControlSets, split: Split, context: Context) -> Any:
        from harness.solvers.banded import FewControls, ManyControls

        few = sets.narrow or _design(np.zeros((len(main.x), 1)), split.train, False, context)
        inner = [(fold.train, fold.test) for fold in split.inner]
        rest = (split.train, split.test), inner, self.alphas, context.device
        if sets.wide:
            return ManyControls(main, sets.wide, few, *rest)
        return FewControls(main, few, *rest)

    def _control_sets(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> _ControlSets:
        """Gathers any number of bands, each (rows, columns), into the two sets that a fit takes.

        The solvers search one penalty for the model, one for narrow controls such as word count,
        and one for wide ones such as embeddings. So the bands join one of those sets, one by one.
        A ladder's steps share their first bands, so the sets are kept after each.
        """
        sets, names = _ControlSets(), list(bands)
        for count, band in enumerate(bands.values(), 1):
            join = partial(self._joined, sets, band, targets, split, context)
            sets = context.once(("control sets", split, *names[:count]), join)
        return sets

    def _joined(
        self, sets: _ControlSets, band: np.ndarray, targets: Targets, split: Split, context: Context
    ) -> _ControlSets:
        """The sets with one more band, which is narrow if that set then has at most 64 columns.

        Within a set, a ratio of penalties is a scaling of columns: penalising A by q times as much
        as B is the same as fitting [A / √q, B] under one penalty. The q taken is the one with the
        best inner R², summed over targets. It is held within 1/100 to 100, so that a band which
        only a few targets need is never lost.
        """
        from harness.solvers.banded import FEW_CONTROLS

        design = _design(band, split.train, self.standardize, context)
        narrow = band.shape[1] + (sets.narrow.x.shape[1] if sets.narrow else 0) <= FEW_CONTROLS
        if earlier := sets.narrow if narrow else sets.wide:
            rivals = _ControlSets(sets.narrow) if narrow else sets
            fitter = self._fitter(design, rivals, split, context)
            r2 = np.sum([fitter.fit(y).joint_r2.sum(axis=1) for _, y in targets.chunks()], axis=0)
            ratio = np.clip(fitter.ratios[r2.argmax()], 1 / MAX_RATIO, MAX_RATIO)
            design = design.joined(earlier, float(ratio))
        return sets._replace(narrow=design) if narrow else sets._replace(wide=design)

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
