"""Predictive metrics: a readout makes held-out predictions, and scorers see only those."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, FoldScores, Metric
from harness.contracts.variance import explained
from harness.data.folds import Split
from harness.data.targets import Targets
from harness.data.task import Task
from harness.options.plugin import Plugin
from harness.solvers.correlation import correlation_terms, pearson

MIN_TEST_ROWS = 3
MODEL = "model"


@dataclass(frozen=True)
class Prediction:
    """Held-out predictions for one chunk of targets."""

    columns: slice
    values: np.ndarray
    """Test rows by targets."""
    inner: np.ndarray | None = None
    """Each target's score on the inner folds."""
    notes: Sequence[str] = ()
    alphas: np.ndarray | None = None
    """Each target's penalty, for `save`."""
    weights: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None
    """For `save`: makes the weights (features by targets) and intercepts that give `values`."""


class Fit(ABC):
    """A readout after fitting. It has seen only training rows, and predicts any others."""

    @abstractmethod
    def predict(self, bands: Mapping[str, np.ndarray]) -> Iterator[Prediction]:
        """From the rows to predict, under the names that were fitted, by chunks of targets."""

    def arrays(self) -> dict[str, np.ndarray]:
        """Plain arrays to store, from which `Readout.restore` makes this fit again."""
        raise NotImplementedError(f"{type(self).__name__} cannot be stored.")


class Scorer(Plugin):
    """A further score for any readout. It is registered as a metric, and named in `scorers`."""

    kind = "metric"

    @abstractmethod
    def score(self, predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """One score per column, from two arrays of test rows by targets."""


class Readout(Metric):
    """A metric that predicts the targets. It reports `r` and `r2`. Define `fit` or `predict`."""

    predicts = True

    scorers: tuple[Scorer, ...] = ()
    """Scores to report beside `r` and `r2`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "fit" in vars(cls) and cls.predict is Readout.predict:
            cls.predict = _predict_by_fit  # type: ignore[method-assign]

    def fit(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> Fit:
        """Fit named sets of features, each with all of the task's rows, on `split.train`."""
        return _Refit(self, bands, targets, split, context)

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Fit:
        """The fit whose `arrays()` these are."""
        raise NotImplementedError(f"The fits of {self.use} cannot be stored.")

    @abstractmethod
    def predict(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> Iterator[Prediction]:
        """Fit named sets of features on `split.train`, and predict `split.test`, by chunks."""

    def check(self, task: Task) -> None:
        if task.targets.values is None:
            raise InputError(f"This benchmark has no responses for {self.use} to predict.")
        fewest = min(len(fold.test) for fold in task.folds)
        if fewest < MIN_TEST_ROWS:
            raise InputError(
                f"A fold holds out only {fewest} of the {len(task.rows)} rows, and a correlation "
                f"needs {MIN_TEST_ROWS}. Use fewer folds (`folds: 3`), or more rows."
            )

    def takes_controls(self) -> bool:
        """Whether each band gets its own penalty, so that a wide one cannot drown a narrow one."""
        return False

    def predict_with_controls(
        self,
        features: np.ndarray,
        controls: Mapping[str, np.ndarray],
        targets: Targets,
        split: Split,
        context: Context,
    ) -> Iterator[tuple[Prediction, Prediction]]:
        """Each chunk's predictions from the features alone, and together with the controls."""
        alone = self.predict({MODEL: features}, targets, split, context)
        joint = self.predict({**controls, MODEL: features}, targets, split, context)
        return zip(alone, joint, strict=True)

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        bands, targets = {MODEL: features}, task.targets
        if context.controls:
            scores = self._score_with_controls(features, targets, split, context)
        else:
            predictions = _shown(self.predict(bands, targets, split, context), context)
            scores = self.score_predictions(predictions, targets, split, context)
        if scores.inner is None and split.inner and task.protocol.layer_choice == "inner":
            inner = [self._correlations(bands, targets, s, context) for s in split.inner]
            return replace(scores, inner=np.mean(inner, axis=0))
        return scores

    def _score_with_controls(
        self, features: np.ndarray, targets: Targets, split: Split, context: Context
    ) -> FoldScores:
        controls: dict[str, np.ndarray] = {}
        so_far = {}
        for step, bands in context.controls.items():
            controls |= {f"{step}/{index}": band for index, band in enumerate(bands)}
            so_far[step] = dict(controls)

        def ladder() -> dict[str, FoldScores]:
            return {
                step: _Tally(targets, split, context).of(
                    self.predict(bands, targets, split, context)
                )
                for step, bands in so_far.items()
            }

        alone, joint = (
            _Tally(targets, split, context, self.scorers),
            _Tally(targets, split, context),
        )
        for own, both in self.predict_with_controls(features, controls, targets, split, context):
            context.observe(own)
            alone.add(own)
            joint.add(both)
        return explained(alone.of(), joint.of(), context.once(("ladder", split), ladder))

    def _correlations(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> np.ndarray:
        chunks = self.predict(bands, targets, split, context)
        return np.concatenate([pearson(c.values, _observed(targets, split, c)) for c in chunks])

    def score_predictions(
        self, predictions: Iterable[Prediction], targets: Targets, split: Split, context: Context
    ) -> FoldScores:
        """Score one fold's predictions, which come in the order of the targets."""
        return _Tally(targets, split, context, self.scorers).of(predictions)


def _predict_by_fit(
    self: Readout, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
) -> Iterator[Prediction]:
    fit = self.fit(bands, targets, split, context)
    return fit.predict({name: band[split.test] for name, band in bands.items()})


@dataclass(frozen=True)
class _Refit(Fit):
    """The fit of a readout that defines only `predict`: new rows go below the task's own."""

    readout: Readout
    bands: Mapping[str, np.ndarray]
    targets: Targets
    split: Split
    context: Context

    def predict(self, bands: Mapping[str, np.ndarray]) -> Iterator[Prediction]:
        known, count = self.targets.values.shape[0], len(next(iter(bands.values())))
        values = np.pad(np.hstack([y for _, y in self.targets.chunks()]), ((0, count), (0, 0)))
        return self.readout.predict(
            {name: np.vstack([band, bands[name]]) for name, band in self.bands.items()},
            replace(self.targets, values=values, key=None),
            replace(self.split, test=known + np.arange(count)),
            self.context,
        )


def _shown(predictions: Iterable[Prediction], context: Context) -> Iterator[Prediction]:
    for chunk in predictions:
        context.observe(chunk)
        yield chunk


class _Tally:
    """Scores predictions as their chunks arrive, keeping none."""

    def __init__(
        self, targets: Targets, split: Split, context: Context, scorers: Sequence[Scorer] = ()
    ) -> None:
        self._targets, self._split, self._scorers = targets, split, scorers
        self._mean = context.once(("mean", split), lambda: _training_mean(targets, split))
        self._values: dict[str, list[np.ndarray]] = defaultdict(list)
        self._rows: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(()))
        self._baselines: list[np.ndarray] = []
        self._inner: list[np.ndarray] = []
        self._notes: list[str] = []

    def add(self, chunk: Prediction) -> None:
        observed = _observed(self._targets, self._split, chunk)
        variance = self._targets.variance[chunk.columns]
        error = (observed - chunk.values) ** 2
        baseline = (observed - self._mean[chunk.columns]) ** 2
        terms, gain = correlation_terms(chunk.values, observed), baseline - error
        # Weighted by the baseline's error, the mean over folds is R² of the pooled errors.
        self._baselines.append(baseline.sum(axis=0) + 1e-12 * variance)
        self._values["r"].append(terms.mean(axis=0))
        self._values["r2"].append(gain.sum(axis=0) / self._baselines[-1])
        for scorer in self._scorers:
            self._values[scorer.use].append(scorer.score(chunk.values, observed))
        for name, by_row in (("r", terms), ("r2", gain / variance), ("errors", error / variance)):
            self._rows[name] = self._rows[name] + self._targets.pool(by_row, chunk.columns)
        self._inner += [] if chunk.inner is None else [chunk.inner]
        self._notes += chunk.notes
        if (observed == observed[0]).all(axis=0).any():
            self._notes.append(
                "Some targets do not vary within a test fold, where r then counts as 0. "
                "Read r2 for them, or use fewer folds."
            )

    def of(self, predictions: Iterable[Prediction] = ()) -> FoldScores:
        """The scores of all that was added, and of these."""
        for chunk in predictions:
            self.add(chunk)
        return FoldScores(
            values={name: np.concatenate(parts) for name, parts in self._values.items()},
            weights={"r2": np.concatenate(self._baselines)},
            inner=np.concatenate(self._inner) if self._inner else None,
            rows={name: self._rows[name] for name in ("r", "r2")},
            errors=self._rows["errors"],
            notes=self._notes,
        )


def _observed(targets: Targets, split: Split, chunk: Prediction) -> np.ndarray:
    observed = np.asarray(targets.values[:, chunk.columns])[split.test].astype(float)
    if observed.shape != chunk.values.shape:
        raise ValueError(f"Predictions have shape {chunk.values.shape}, not {observed.shape}.")
    return observed


def _training_mean(targets: Targets, split: Split) -> np.ndarray:
    share = np.zeros(targets.values.shape[0])
    share[split.train] = 1 / len(split.train)
    return np.concatenate([np.einsum("i,ij->j", share, chunk) for _, chunk in targets.chunks()])
