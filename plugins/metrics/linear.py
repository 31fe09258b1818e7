"""Linear readouts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from harness.api import Added, Context, Fit, InputError, Prediction, Readout, Split, Targets, Task
from harness.solvers.correlation import rows_of

from .linear_fits import LinearFit, StoredFit, design_of

if TYPE_CHECKING:
    from harness.solvers.penalties import PenaltySearch
    from harness.solvers.ridge import Design

WELL_PREDICTED = 0.01  # R² on the inner folds.
MAX_RATIO = 100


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
        fit = LinearFit.decomposed(
            bands, targets, split, context, standardize=self.standardize, cutoff=self.cutoff
        )
        sizes = fit.design.spread
        if not ((sizes > 0) & (sizes < self.cutoff * sizes.max())).any():
            return fit
        note = (
            f"Some features vary less than {self.cutoff:g} times as much as others, so ols ignores "
            "them. If they are only in other units, set the metric's `standardize: true`."
        )
        return replace(fit, notes=[note])

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Fit:
        return StoredFit(**arrays)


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
    """Where penalties are chosen. `leave-one-out` gives all targets one, by leaving out single rows
    whatever their group, as scikit-learn's `RidgeCV` does."""
    penalty: Added[Literal["per-target", "shared"]] = "per-target"
    """On the inner folds, whether each target chooses its own penalty, or all choose one by their
    summed error once they are standardised. Sharing finds far more in noisy responses."""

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
        fit = LinearFit.decomposed(bands, targets, split, context, standardize=self.standardize)

        def known() -> Iterator[np.ndarray]:
            return (rows_of(y, split.train) for _, y in targets.chunks())

        if self.search == "leave-one-out":
            errors = (leave_one_out_errors(fit.spectrum, y, self.alphas) for y in known())
            return replace(fit, alpha=self.alphas[np.argmin(sum(e.sum(axis=1) for e in errors))])
        place = np.zeros(targets.values.shape[0], int)
        place[split.train] = np.arange(len(split.train))
        inner = [(place[fold.train], place[fold.test]) for fold in split.inner]
        search = PenaltySearch(fit.design, inner, self.alphas, context.device)
        factor = self._factor(targets, split, context)
        shared = None if factor is None else search.shared_r2(factor[split.train])
        if shared is not None and not context.choosing:  # Then no response need be read again.
            alpha = self.alphas[shared.argmax()]
            return replace(fit, alpha=alpha, notes=self._grid_notes(shared))
        chosen = [self._choose(search, y, shared, context) for y in known()]
        alphas, scores, notes = zip(*chosen, strict=True)
        inner_scores = None if scores[0] is None else np.concatenate(scores)
        return replace(
            fit, alpha=np.concatenate(alphas), inner=inner_scores, notes=[*chain(*notes)]
        )

    def _factor(self, targets: Targets, split: Split, context: Context) -> np.ndarray | None:
        """What stands in for all targets in the search for a shared penalty, at every layer."""
        from harness.solvers.kernels import response_factor, set_aside

        def make() -> Callable[[], np.ndarray]:
            known = response_factor((y for _, y in targets.chunks()), split.train, context.device)
            factor = np.zeros((targets.values.shape[0], known.shape[1]), np.float32)
            factor[split.train] = known
            return set_aside(factor)

        if self.penalty != "shared":
            return None
        return context.once(("factor", split, targets), make)()

    def _choose(
        self, search: PenaltySearch, y: np.ndarray, r2: np.ndarray | None, context: Context
    ) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
        """A chunk's penalties, its scores for choosing a layer, and any notes.

        `r2` is the inner R² of each penalty, if that is known: (penalties, targets or 1).
        """
        r2 = search.r2(y, variants=False) if r2 is None else r2
        r2 = r2[:, :1] if self.penalty == "shared" else r2
        r2 = r2[: len(self.alphas)]  # A search beside controls has an infinite penalty too.
        best, inner = np.broadcast_to(r2.argmax(axis=0), y.shape[1]), r2.max(axis=0)
        if self.penalty == "shared":
            inner = search.correlations(y, best[0]) if context.choosing else None
        return np.array(self.alphas)[best], inner, self._grid_notes(r2)

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Fit:
        return StoredFit(**arrays)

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

    def takes_gaps(self) -> bool:
        return self.search == "inner-folds"

    def without_each(
        self, bands: Sequence[np.ndarray], split: Split, context: Context
    ) -> Iterator[tuple[Readout, np.ndarray]]:
        """Ridge sees features only through the products of their rows, which add up over bands."""
        from harness.solvers.kernels import roots_without_each

        if sum(band.shape[1] for band in bands) <= 2 * len(bands[0]):
            return super().without_each(bands, split, context)
        scaled = self.model_copy(update={"standardize": False})
        designs = [design_of(band, split.train, self.standardize, context) for band in bands]
        return ((scaled, features) for features in roots_without_each(designs))

    def predict_with_controls(
        self,
        features: np.ndarray,
        controls: Mapping[str, np.ndarray],
        targets: Targets,
        split: Split,
        context: Context,
    ) -> Iterator[tuple[Prediction, Prediction]]:
        return self.predict_together(features, controls, targets, split, context)[0]

    def predict_together(
        self,
        features: np.ndarray,
        controls: Mapping[str, np.ndarray],
        targets: Targets,
        split: Split,
        context: Context,
    ) -> tuple[Iterator[tuple[Prediction, Prediction]], Callable[..., Iterator[Prediction]]]:
        from harness.solvers.ridge import predict

        sets = self._control_sets(controls, targets, split, context)
        design = design_of(features, split.train, self.standardize, context)
        fitter = self._fitter(design, sets, split, context)
        search, spectrum = fitter.search, fitter.spectrum

        def weights(y: np.ndarray, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return design.weights(spectrum, split.train, y[split.train], alphas)

        def pairs() -> Iterator[tuple[Prediction, Prediction]]:
            shared = self._shared_search(fitter, targets, split, context)
            for columns, y in targets.chunks():
                fit = fitter.fit(y, shared)
                alphas, inner, notes = self._choose(search, y, fit.alone_r2, context)
                later = partial(weights, y, alphas)
                own = Prediction(columns, fit.alone, inner, notes, alphas, later)
                yield own, Prediction(columns, fit.joint)

        def alone(other: Targets, context: Context) -> Iterator[Prediction]:
            factor = self._factor(other, split, context)
            shared = None if factor is None else search.shared_r2(factor, variants=False)
            for columns, y in other.chunks():
                alphas, inner, notes = self._choose(search, y, shared, context)
                predicted = predict(spectrum, y, alphas, split.train)
                yield Prediction(columns, predicted, inner, notes)

        return pairs(), alone

    def _shared_search(
        self, fitter: Any, targets: Targets, split: Split, context: Context
    ) -> np.ndarray | None:
        factor = self._factor(targets, split, context)
        return None if factor is None else fitter.shared(factor)

    def _fitter(self, main: Design, sets: _ControlSets, split: Split, context: Context) -> Any:
        from harness.solvers.banded import FewControls, ManyControls

        few = sets.narrow or design_of(np.zeros((main.shape[0], 1)), split.train, False, context)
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

        design = design_of(band, split.train, self.standardize, context)
        narrow = band.shape[1] + (sets.narrow.shape[1] if sets.narrow else 0) <= FEW_CONTROLS
        if earlier := sets.narrow if narrow else sets.wide:
            rivals = _ControlSets(sets.narrow) if narrow else sets
            fitter = self._fitter(design, rivals, split, context)
            shared = self._shared_search(fitter, targets, split, context)
            by_chunk = [fitter.by_ratio(y, shared).sum(axis=1) for _, y in targets.chunks()]
            r2 = np.sum(by_chunk, axis=0)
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
