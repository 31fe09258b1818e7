"""The two ways in which a model meets a task: read once, or trained inside each fold."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, FitRequest, FoldScores, Learner, Metric
from harness.contracts.readout import MODEL, Prediction, Readout
from harness.contracts.transforms import Widths
from harness.data.folds import Split
from harness.data.task import Task
from harness.extraction.instances import Extraction, Report, SeededModel
from harness.extraction.predictors import check_predictors, extractions, read_predictors
from harness.scoring.controls import Controls
from harness.scoring.layers import BEST, TaskScores, by_target, score_fold

Watcher = Callable[[int, Split, Prediction], None]
"""Takes each chunk of held-out predictions, after the position of its layer and its fold."""


@dataclass(frozen=True)
class Job:
    """One task of a cell."""

    task: Task
    tasks: Sequence[Task]
    """All of the benchmark's, `task` among them."""
    metric: Metric
    controls: Controls
    label: str


@dataclass(frozen=True)
class Strategy(ABC):
    model: SeededModel

    @staticmethod
    def of(model: SeededModel) -> "Strategy":
        return Trained(model) if model.entry.learns else Extracted(model)

    @abstractmethod
    def applies(self, task: Task, metric: Metric) -> bool: ...

    @abstractmethod
    def extractions(self, controls: Controls) -> Iterator[Extraction]:
        """All that will be read through the cache for the task of these controls."""

    @abstractmethod
    def widths(self, task: Task) -> Widths:
        """The layers that will be scored, with their numbers of units where those are known."""

    @abstractmethod
    def check(self, job: Job) -> None:
        """Raise `InputError` for what cannot work, without reading or training."""

    @abstractmethod
    def score(
        self,
        job: Job,
        context: Context,
        stage: Callable[[str], Report],
        watchers: Sequence[Watcher],
    ) -> TaskScores: ...


class Extracted(Strategy):
    """The model reads the stimuli once, and the metric is fitted on each layer in each fold."""

    def applies(self, task: Task, metric: Metric) -> bool:
        entry = self.model.entry
        if entry.fit_on and not metric.predicts:
            return False
        return task.output in entry.plugin.outputs() and (entry.is_plain or task.output == "layers")

    def extractions(self, controls: Controls) -> Iterator[Extraction]:
        for model in (self.model, *controls.models):
            yield from extractions(model, controls.task)

    def widths(self, task: Task) -> Widths:
        return check_predictors(self.model, task) if task.output == "layers" else {BEST: 1}

    def check(self, job: Job) -> None:
        check_predictors(self.model, job.task)

    def score(
        self,
        job: Job,
        context: Context,
        stage: Callable[[str], Report],
        watchers: Sequence[Watcher],
    ) -> TaskScores:
        task = job.task
        predictors = read_predictors(self.model, task, context, stage("reading"), job.label)
        controls = job.controls.bands(context.device, stage("reading controls"))
        layers, shared, report = predictors.tested.layers, Context(context.device), stage("scoring")
        scores: list[list[FoldScores]] = [[] for _ in layers]
        for index, layer in enumerate(layers):
            features = predictors.features(layer)
            for split in task.splits:
                in_fold = replace(shared, controls=controls(split))
                show = [partial(watch, index, split) for watch in watchers]
                scores[index].append(_watched(job, features(split), split, in_fold, show))
                report((index + (split.index + 1) / len(task.splits)) / len(layers))
        names = layers if task.output == "layers" else [BEST]
        return TaskScores(task, names, scores, predictors.tested)


def _watched(
    job: Job, features: np.ndarray, split: Split, context: Context, show: Sequence[Callable]
) -> FoldScores:
    shown = []

    def observe(chunk: Prediction) -> None:
        shown.append(chunk.columns)
        for each in show:
            each(chunk)

    scores = score_fold(job.metric, features, job.task, split, replace(context, observe=observe))
    if show and not shown and isinstance(job.metric, Readout):  # It has a `score` of its own.
        for chunk in job.metric.predict({MODEL: features}, job.task.targets, split, context):
            observe(chunk)
    return scores


class Trained(Strategy):
    """The model learns from each fold's training rows, and its own head predicts the rest."""

    @property
    def _learner(self) -> Learner:
        return cast(Learner, self.model.entry.plugin)

    def applies(self, task: Task, metric: Metric) -> bool:
        return isinstance(metric, Readout) and self._learner.applies(task)

    def extractions(self, controls: Controls) -> Iterator[Extraction]:
        return iter(())

    def widths(self, task: Task) -> Widths:
        return {BEST: None}

    def check(self, job: Job) -> None:
        if job.task.protocol.missing == "skip":
            raise InputError(f"{self._learner.use} cannot skip gaps. Set `missing: drop`.")
        for split in job.task.splits:
            self._learner.check_fit(FitRequest(job.task, split, job.tasks, job.label))

    def score(
        self,
        job: Job,
        context: Context,
        stage: Callable[[str], Report],
        watchers: Sequence[Watcher],
    ) -> TaskScores:
        task, report, readout = job.task, stage("training"), cast(Readout, job.metric)
        scores: list[FoldScores] = []

        def advance(part: float) -> None:
            report((len(scores) + part) / len(task.splits))

        for split in task.splits:
            fitted = self._learner.fit(
                FitRequest(task, split, job.tasks, job.label, advance), context
            )
            if not np.isfinite(fitted.predictions).all():
                raise ValueError(f"The predictions for fold {split.index + 1} are not finite.")
            notes = [f"Scored by its own head: no {readout.use} was fitted.", *fitted.notes]
            prediction = Prediction(slice(None), np.asarray(fitted.predictions), notes=notes)
            found = readout.score_predictions([prediction], task.targets, split, Context())
            scores.append(replace(by_target(found, task), tables={**found.tables, **fitted.tables}))
            for watch in watchers:
                watch(0, split, prediction)
            advance(0)
        return TaskScores(task, [BEST], [scores])
