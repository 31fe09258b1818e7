"""Predictive metrics: a readout makes held-out predictions, and scorers see only those."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, FoldScores, Metric
from harness.contracts.partial import PARTIAL, Predictor, add_partial, steps_so_far
from harness.contracts.predictions import MAX_DECODED, MIN_PATTERN, Decoder, Prediction, Scorer
from harness.contracts.tally import Responses, Tally
from harness.contracts.variance import explained
from harness.data.folds import Split
from harness.data.group import Group
from harness.data.targets import Targets
from harness.data.task import Task
from harness.solvers.correlation import pearson

MIN_TEST_ROWS = 3
MODEL = "model"


class Fit(ABC):
    """A readout after fitting. It has seen only training rows, and predicts any others."""

    @abstractmethod
    def predict(self, bands: Mapping[str, np.ndarray]) -> Iterator[Prediction]:
        """From the rows to predict, under the names that were fitted, by chunks of targets."""

    def arrays(self) -> dict[str, np.ndarray]:
        """Plain arrays to store, from which `Readout.restore` makes this fit again."""
        raise NotImplementedError(f"{type(self).__name__} cannot be stored.")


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
        for decoder in (each for each in self.scorers if isinstance(each, Decoder)):
            _check_patterns(decoder.use, task)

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

    def predict_together(
        self,
        features: np.ndarray,
        controls: Mapping[str, np.ndarray],
        targets: Targets,
        split: Split,
        context: Context,
    ) -> tuple[Iterator[tuple[Prediction, Prediction]], Predictor]:
        """What `predict_with_controls` gives, and a function that predicts other targets from the
        features alone. Define it only to let the two share their work."""
        pairs = self.predict_with_controls(features, controls, targets, split, context)
        return pairs, lambda other, own: self.predict({MODEL: features}, other, split, own)

    def takes_gaps(self) -> bool:
        """Whether it leaves a NaN out of its target's fit. If not, it is never given one: it is
        fitted again for each pattern of gaps."""
        return False

    def without_each(
        self, bands: Sequence[np.ndarray], split: Split, context: Context
    ) -> Iterator[tuple[Readout, np.ndarray]]:
        """For each band in turn, a readout and features that predict as this one would from all the
        other bands. Define it only to let the fits of a ceiling share their work."""
        return ((self, np.hstack([*bands[:i], *bands[i + 1 :]])) for i in range(len(bands)))

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        group = context.once("group", lambda: Group.of(task.targets)) if task.fits_group else None
        first = task.protocol.headline == PARTIAL
        choosing = context.choosing and task.protocol.layer_choice == "inner"
        context = replace(context, choosing=choosing)
        responses, bands = Responses(task.targets, split, context, group), {MODEL: features}

        # Only the headline chooses a layer, so only its fit needs inner scores.
        plain = replace(context, choosing=False) if first and context.controls else context
        predict: Predictor = lambda targets, own: self.predict(bands, targets, split, own)  # noqa: E731
        if context.controls and self.takes_controls():
            scores, predict = self._score_with_controls(features, responses, plain)
        elif group:
            scores = Tally(responses, self.scorers, context.observe).of(predict(group.mean, plain))
        else:
            shown = _shown(predict(task.targets, plain), context)
            scores = self.score_predictions(shown, task.targets, split, context)
        scores, left = add_partial(scores, responses, predict, first=first)
        if scores.inner is None and split.inner and choosing:
            return self._with_inner(scores, bands, left if first else responses)
        return scores

    def _score_with_controls(
        self, features: np.ndarray, responses: Responses, context: Context
    ) -> tuple[FoldScores, Predictor]:
        targets, split, steps = responses.fitted, responses.split, steps_so_far(context)

        def ladder() -> dict[str, FoldScores]:
            unchosen = replace(context, choosing=False)
            return {
                step: Tally(responses).of(self.predict(bands, targets, split, unchosen))
                for step, bands in steps.items()
            }

        alone, joint = Tally(responses, self.scorers, context.observe), Tally(responses)
        controls = list(steps.values())[-1]
        pairs, predict = self.predict_together(features, controls, targets, split, context)
        for own, both in pairs:
            alone.add(own)
            joint.add(both)
        return explained(alone.of(), joint.of(), context.once(("ladder", split), ladder)), predict

    def _with_inner(
        self, scores: FoldScores, bands: Mapping[str, np.ndarray], responses: Responses
    ) -> FoldScores:
        """For a readout that has no inner score of its own: its mean r on the inner folds."""
        targets, context = responses.fitted, responses.context

        def r(split: Split) -> np.ndarray:
            chunks = self.predict(bands, targets, split, context)
            pairs = ((c.values, targets.take(split.test, c.columns)) for c in chunks)
            return np.concatenate([pearson(*pair) for pair in pairs])

        inner = np.mean([r(split) for split in responses.split.inner], axis=0)
        if responses.group and scores.group:
            group = replace(scores.group, inner=inner)
            return replace(scores, inner=inner[responses.group.site_of], group=group)
        by_set = next(iter(scores.values)) in scores.per_set
        return replace(scores, inner=targets.pool(inner) if by_set else inner)

    def score_predictions(
        self, predictions: Iterable[Prediction], targets: Targets, split: Split, context: Context
    ) -> FoldScores:
        """Score one fold's predictions, which come in the order of the targets."""
        return Tally(Responses(targets, split, context), self.scorers).of(predictions)


def _check_patterns(use: str, task: Task) -> None:
    if task.protocol.missing == "skip":
        raise InputError(f"{use} compares whole patterns, so it needs `missing: drop`.")
    if (fewest := np.unique_counts(task.targets.labels[:, 0])[1].min()) < MIN_PATTERN:
        raise InputError(
            f"{use} needs a pattern of at least {MIN_PATTERN} targets for each subject, and one "
            f"has {fewest}. For single targets, use `twenty_vs_twenty`."
        )
    if (most := max(len(fold.test) for fold in task.folds)) > MAX_DECODED:
        raise InputError(f"{use} takes {MAX_DECODED:,} test rows, not {most:,}. Use more folds.")


def _shown(predictions: Iterable[Prediction], context: Context) -> Iterator[Prediction]:
    for chunk in predictions:
        context.observe(chunk)
        yield chunk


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
