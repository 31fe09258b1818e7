"""Checks of metrics, readouts and scorers."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from operator import gt, lt
from typing import Any

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, Metric
from harness.contracts.predictions import Decoder, Scorer
from harness.contracts.readout import MODEL, Readout
from harness.data.task import Task
from harness.options.plugin import current_scope, split_use
from harness.testing.rules import Trial, read_only, resolved, trial_of
from harness.testing.samples import (
    knowing_features,
    sample_task,
    target_values,
    with_other_answers,
    with_other_rows,
    with_values,
)

Arrays = dict[str, np.ndarray]


def check_metric(
    metric: Metric | Scorer | str | Mapping[str, Any],
    *,
    task: Task | None = None,
    width: int = 8,
    skip: Collection[str] = (),
) -> None:
    """Check a metric, readout or scorer, with features of `width` units on the first fold.

    The default `task` is the first `sample_task` that the metric accepts.
    """
    cls: Any = type(metric)
    if isinstance(metric, str | Mapping):
        cls = current_scope().registry.load("metric", split_use(metric)[0])
    if issubclass(cls, Scorer):
        with trial_of(resolved(Scorer, metric), skip) as scoring:  # type: ignore[type-abstract]
            _check_scorer(scoring)
        return
    plugin = resolved(Metric, metric)  # type: ignore[type-abstract]
    with trial_of(plugin, skip) as trial:
        task = plugin.prepared(task or _accepted_task(plugin))
        plugin.check(task)
        features = knowing_features(task, width)
        if isinstance(plugin, Readout):
            _check_predictions(Trial(plugin, trial.skip), task, features)
        _check_scores(trial, task, features)


def _accepted_task(metric: Metric) -> Task:
    for task in (sample_task("numbers"), sample_task("classes"), sample_task("indicators")):
        try:
            metric.check(metric.prepared(task))
        except InputError as error:
            refusal = error
        else:
            return task
    raise InputError(f"{metric.use} takes no sample task, so give the check a `task`: {refusal}")


def _protected(task: Task) -> Task:
    if task.targets.values is None:
        return task
    return with_values(task, read_only(target_values(task)))


def _check_scores(trial: Trial[Metric], task: Task, features: np.ndarray) -> None:
    metric, split, count = trial.plugin, task.splits[0], len(task.targets)

    def score(
        features: np.ndarray = features,
        task: Task = task,
        context: Context | None = None,
        metric: Metric = metric,
    ) -> Arrays:
        found = metric.score(read_only(features), _protected(task), split, context or Context())
        trial.require(found.values, "shapes", "it gives no score.")
        given = {**found.values, **({} if found.inner is None else {"`inner`": found.inner})}
        for name, rows in found.rows.items():
            trial.array(rows, (len(split.test), len(task.targets.parcels[0])), f"`rows` of {name}")
        of_sets = {*found.per_set, *["`inner`"] * (next(iter(found.values)) in found.per_set)}
        sets = len(task.targets.parcels[0])
        return {
            name: trial.array(values, (sets if name in of_sets else count,), name)
            for name, values in given.items()
        }

    scores = trial.repeated(score)
    for other, change in trial.rebatched():
        trial.same(scores, score(metric=other), "batching", change)

    random, shared = np.random.default_rng(5), Context()
    noise = score(random.normal(size=features.shape).astype("f4"), context=shared)
    change = "when another layer was scored before, with the same context"
    trial.same(scores, score(context=shared), "determinism", change)

    if "`inner`" in scores:
        changed = score(with_other_rows(features, split.test), with_other_answers(task, split))
        inner = [{"`inner`": each["`inner`"]} for each in (scores, changed)]
        trial.same(inner[0], inner[1], "test-rows", "with the test rows")

    name = next(iter(scores))
    better = lt if metric.score(features, task, split, Context()).lower_is_better else gt
    known, chance = scores[name].mean(), noise[name].mean()
    finding = f"{name} is {known:.2g} for features made from the targets"
    trial.require(better(known, chance), "signal", f"{finding}, and {chance:.2g} for noise.")
    with suppress(InputError):  # With more units than rows, whatever is fitted on a row knows it.
        wide = score(random.normal(size=(len(features), min(2 * len(features), 2000))).astype("f4"))
        chance = wide[name].mean()
        finding += f", but {chance:.2g} for wide noise."
        trial.require(better(known, chance), "test-rows", finding)


def _check_predictions(trial: Trial[Readout], task: Task, features: np.ndarray) -> None:
    split, columns = task.splits[0], list(range(len(task.targets)))

    def predict(features: np.ndarray = features, task: Task = task) -> np.ndarray:
        bands, targets = {MODEL: read_only(features)}, _protected(task).targets
        chunks = list(trial.plugin.predict(bands, targets, split, Context()))
        covered = [column for chunk in chunks for column in columns[chunk.columns]]
        trial.require(covered == columns, "shapes", "its chunks are not the targets in order.")
        for chunk in chunks:
            shape = len(split.test), len(columns[chunk.columns])
            trial.array(chunk.values, shape, "a chunk of predictions")
        return np.hstack([chunk.values for chunk in chunks])

    predictions = trial.repeated(predict)
    changed = predict(task=with_other_answers(task, split))
    trial.same(predictions, changed, "test-rows", "with the targets of the test rows")
    changed = predict(with_other_rows(features, split.test[1:]))
    trial.same(predictions[0], changed[0], "test-rows", "with the features of other test rows")


def _check_scorer(trial: Trial[Scorer]) -> None:
    observed, noise = np.random.default_rng(0).normal(size=(2, 40, 5))
    close = observed + 0.5 * noise

    def score(predicted: np.ndarray = close, columns: slice = slice(None)) -> np.ndarray:
        arrays = [read_only(each[:, columns]) for each in (predicted, observed)]
        what = "the score" if predicted.any() else "the score of a constant prediction"
        return trial.array(trial.plugin.score(*arrays), arrays[0].shape[1:], what)

    scores = trial.repeated(score)
    if not isinstance(trial.plugin, Decoder):  # That gets a whole pattern at once.
        parts = np.concatenate([score(columns=part) for part in (slice(1), slice(1, None))])
        trial.same(scores, parts, "batching", "when the targets come in two chunks")
    score(np.zeros_like(observed))
    known, chance = scores.mean(), score(noise).mean()
    finding = f"good predictions score {known:.2g}, and noise {chance:.2g}."
    trial.require(known > chance, "signal", finding)
