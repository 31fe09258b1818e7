"""The two ways in which a model meets a task: read once, or trained inside each fold."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, FitRequest, Fitted, FoldScores, Learner, Metric
from harness.contracts.partial import PARTIAL, add_partial, too_wide, without
from harness.contracts.predictions import Prediction
from harness.contracts.readout import MODEL, Readout
from harness.contracts.tally import Responses
from harness.contracts.transforms import Widths
from harness.data.folds import Split
from harness.data.precision import feature_notes
from harness.data.task import Task
from harness.extraction.instances import Extraction, Report, SeededModel
from harness.extraction.predictors import check_predictors, extractions, read_predictors
from harness.scoring.controls import Controls
from harness.scoring.layers import BEST, TaskScores, by_target, score_fold
from harness.solvers.gaps import mean_filled

_FILLED = "In training, each missing response was given its target's mean. None was scored."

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
    def obstacle(self, task: Task, metric: Metric) -> str:
        """Why the model is not applicable, as a sentence. Empty if it is."""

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

    def obstacle(self, task: Task, metric: Metric) -> str:
        entry = self.model.entry
        if entry.fit_on and not metric.predicts:
            return "The benchmark fits no regression, which `fit_on` needs."
        if entry.plugin.uses_audio and not task.stimuli.has_audio:
            return "The benchmark has no audio for the model to hear."
        output = task.output_among(entry.plugin.outputs)
        scores = f"The benchmark scores a model's {output.replace('_', '-')}"
        if output not in entry.plugin.outputs():
            return f"{scores}, which this model does not give."
        if output != "layers" and not entry.is_plain:
            return f"{scores}, to which transforms, lags and replaced texts cannot apply."
        return ""

    def _layered(self, task: Task) -> SeededModel | None:
        """The model as a source of layers. `layers: [surprisal]` asks for the predictor alone."""
        wanted, predictor = self.model.entry.layers or (), task.protocol.predictor
        if predictor not in wanted or predictor not in self.model.entry.plugin.outputs():
            return self.model
        rest = [layer for layer in wanted if layer != predictor]
        return self.model.with_layers(rest) if rest else None

    def extractions(self, controls: Controls) -> Iterator[Extraction]:
        task = controls.task
        for model in filter(None, (controls.predictor, self._layered(task), *controls.models)):
            yield from extractions(model, task)

    def widths(self, task: Task) -> Widths:
        if task.output != "layers":
            return {BEST: 1}
        predictor = self.model.output(task.protocol.predictor, task.protocol.lags)
        found = (check_predictors(each, task) for each in (predictor, self._layered(task)) if each)
        return {layer: width for widths in found for layer, width in widths.items()}

    def check(self, job: Job) -> None:
        if layered := self._layered(job.task):
            check_predictors(layered, job.task)

    def score(
        self,
        job: Job,
        context: Context,
        stage: Callable[[str], Report],
        watchers: Sequence[Watcher],
    ) -> TaskScores:
        task, layered = job.task, self._layered(job.task)
        read = layered and read_predictors(layered, task, context, stage("reading"), job.label)
        name, lead = task.protocol.predictor, job.controls.predictor_rows(context, stage("reading"))
        controls = job.controls.bands(context, stage("reading controls"))
        layers = [name] * (lead is not None) + (read.tested.layers if read else [])
        shared = Context(context.device, choosing=lead is None and len(layers) > 1)
        report = stage("scoring")

        def in_folds(
            index: int, features: Callable[[Split], np.ndarray], more: Mapping[str, list]
        ) -> list[FoldScores]:
            found = []
            for split in task.splits:
                in_fold = replace(shared, controls={**controls(split), **more})
                show = [partial(watch, index, split) for watch in watchers]
                found.append(_watched(job, features(split), split, in_fold, show))
                report((index + (split.index + 1) / len(task.splits)) / len(layers))
            return found

        scores = [] if lead is None else [in_folds(0, lambda _: lead, {})]
        beyond = {} if lead is None else {f"the model's own {name}": [lead]}
        if read:
            for layer in read.tested.layers:
                first, *rest = in_folds(len(scores), read.features(layer), beyond)
                summed = task.to_rows is not None and read.tested.source.times is None
                notes = feature_notes(read.tested[layer], f"layer {layer}", resampled=summed)
                scores.append([replace(first, notes=[*first.notes, *notes]), *rest])
        names = layers if task.output == "layers" else [BEST]
        return TaskScores(task, names, scores, read.tested if read else None, led=lead is not None)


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
    """The model learns from each fold's training rows. Then either its own head predicts the rest,
    or the metric is fitted on its layers as they are in that fold."""

    @property
    def _learner(self) -> Learner:
        return cast(Learner, self.model.entry.plugin)

    def _needs_controls(self, task: Task) -> bool:
        for_learner = self._learner.takes_controls() or not self._learner.has_head()
        return for_learner or task.protocol.headline == PARTIAL

    def obstacle(self, task: Task, metric: Metric) -> str:
        if isinstance(metric, Readout) and self._learner.applies(task):
            return ""
        return "The benchmark has no responses of a kind that this model can learn."

    def extractions(self, controls: Controls) -> Iterator[Extraction]:
        for model in controls.models if self._needs_controls(controls.task) else ():
            yield from extractions(model, controls.task)

    def widths(self, task: Task) -> Widths:
        return {BEST: None} if self._learner.has_head() else self.model.on(task).widths

    def check(self, job: Job) -> None:
        if not self._learner.has_head():
            self._learner.check(self.model.on(job.task).request)
        rows = min(len(fold.train) for fold in job.task.folds)
        if self._learner.takes_controls() and too_wide(columns := job.controls.width(), rows):
            raise InputError(
                f"{self._learner.use} cannot be given {columns:,} columns of controls on {rows:,} "
                f"training rows. Use at most {rows // 2:,}."
            )
        for split in job.task.splits:
            self._learner.check_fit(FitRequest(job.task, split, job.tasks, job.label))

    def score(
        self,
        job: Job,
        context: Context,
        stage: Callable[[str], Report],
        watchers: Sequence[Watcher],
    ) -> TaskScores:
        task, layers = job.task, list(self.widths(job.task))
        given = job.controls if self._needs_controls(task) else Controls(task, {})
        controls = given.bands(context, stage("reading controls"))
        shared, report = Context(context.device, choosing=len(layers) > 1), stage("training")
        scores: list[list[FoldScores]] = [[] for _ in layers]

        def advance(part: float) -> None:
            report((len(scores[0]) + part) / len(task.splits))

        for split in task.splits:
            in_fold = replace(shared, controls=controls(split))
            taught = self._taught(task, split, in_fold)
            own = _filled(taught, split.train)
            tasks = [own if each is task else _filled(each, slice(None)) for each in job.tasks]
            request = FitRequest(own, split, tasks, job.label, advance)
            fitted = self._learner.fit(request, context)
            arrays = fitted.activations(self.model.on(task).request) if fitted.activations else {}
            for index, layer in enumerate(layers):
                show = [partial(watch, index, split) for watch in watchers]
                if self._learner.has_head():
                    found = _by_head(job, taught, fitted, split, in_fold, show)
                else:
                    found = _watched(job, task.features(arrays[layer]), split, in_fold, show)
                tables = {**found.tables, **(fitted.tables if index == 0 else {})}
                notes = [*found.notes, *fitted.notes, *[_FILLED] * task.targets.gaps]
                scores[index].append(replace(found, tables=tables, notes=notes))
            advance(0)
        return TaskScores(task, layers, scores)

    def _taught(self, task: Task, split: Split, context: Context) -> Task:
        """The task as the learner gets it: for one that takes the controls, less their fit."""
        if not (context.controls and self._learner.takes_controls()):
            return task
        controls = np.hstack([band for bands in context.controls.values() for band in bands])
        left = without(Responses(task.targets, replace(split, apart=False), context), controls)
        return replace(task, targets=left.targets)


def _filled(task: Task, rows: np.ndarray | slice) -> Task:
    """With the mean of these rows in each gap, since a learner takes none."""
    if not (targets := task.targets).gaps:
        return task
    filled = targets.derived(lambda columns: mean_filled(targets.values[:, columns], rows))
    return replace(task, targets=replace(filled, gaps=False))


def _by_head(
    job: Job, taught: Task, fitted: Fitted, split: Split, context: Context, show: Sequence[Callable]
) -> FoldScores:
    def observe(chunk: Prediction) -> None:
        for each in show:
            each(chunk)

    own = whole = np.asarray(fitted.predictions)
    if not np.isfinite(own).all():
        raise ValueError(f"The predictions for fold {split.index + 1} are not finite.")
    note = f"Scored by its own head: no {job.metric.use} was fitted."
    if job.task.fits_group:
        note += " It learnt each subject's responses, and not their mean."
    if taught is not job.task:
        pairs = zip(job.task.targets.chunks(), taught.targets.chunks(), strict=True)
        of_controls = np.hstack([(y - left)[split.test] for (_, y), (_, left) in pairs])
        whole = own + mean_filled(of_controls)
        note += f" It was given the controls, so every score but {PARTIAL} includes their share."
    elif context.controls:
        note += f" The head learnt the responses with the controls in, which lowers its {PARTIAL}."
    observe(prediction := Prediction(slice(None), whole))
    scores = cast(Readout, job.metric).score_predictions(
        [prediction], job.task.targets, split, context
    )
    responses = Responses(job.task.targets, split, replace(context, observe=observe))
    first = job.task.protocol.headline == PARTIAL
    alone = [Prediction(slice(None), own)]
    scores, _ = add_partial(scores, responses, lambda *_: alone, first=first)
    return replace(by_target(scores, job.task), notes=[note, *scores.notes])
