"""Checks of a benchmark, on its real files or on small ones in their layout."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from harness.base.errors import InputError, suggest
from harness.contracts.kinds import Benchmark, Metric
from harness.data.protocol import Protocol
from harness.data.task import Task
from harness.testing.rules import Trial, read_only, resolved, trial_of


def check_benchmark(
    benchmark: Benchmark | str | Mapping[str, Any],
    *,
    protocol: str | None = None,
    skip: Collection[str] = (),
) -> None:
    """Check a benchmark's tasks under one of its protocols, by default the first."""
    plugin = resolved(Benchmark, benchmark)  # type: ignore[type-abstract]
    protocols = {each.name: each for each in plugin.protocols}
    if (name := protocol or next(iter(protocols))) not in protocols:
        raise InputError(f"{plugin.use} has no protocol {name!r}. {suggest(name, protocols)}")
    with trial_of(plugin, skip, keyed=False) as trial:  # Its tasks are its key.
        tasks: list[Task] = []

        def load() -> dict[str, str]:
            tasks[:] = plugin.tasks(protocols[name])
            trial.require(tasks, "shapes", "it gives no task.")
            return {
                f"the {part} of task {index + 1}": trial.key(value, "in its task, ")
                for index, task in enumerate(tasks)
                for part, value in (("text", task.stimuli), ("data", task.targets), ("key", task))
            }

        trial.repeated(load)
        for task in tasks:
            _check_rows(trial, task)
            _check_folds(trial, task)
            metric = Metric.model_validate(task.protocol.metric)
            metric.check(metric.prepared(task.screened()))
        _check_protocol(trial, protocols[name])


def _check_rows(trial: Trial[Benchmark], task: Task) -> None:
    items = read_only(np.random.default_rng(0).normal(size=(len(task.stimuli), 2)))
    trial.array(task.features(items), (len(task.rows), None), "what `to_rows` gives")
    values, width = task.targets.values, min(len(task.targets), 8)
    if values is None:
        return
    together = np.asarray(values[:, 0:width])
    fits = together.shape == (len(task.rows), width)
    trial.require(fits, "shapes", f"{width} columns of its targets have shape {together.shape}.")
    apart = np.hstack([values[:, column : column + 1] for column in range(width)])
    change = "when the targets are loaded one at a time"
    trial.same(np.nan_to_num(together), np.nan_to_num(apart), "batching", change)


def _check_folds(trial: Trial[Benchmark], task: Task) -> None:
    if task.protocol.folds.method not in ("groups", "group-kfold"):
        return
    group = dict(zip(task.rows, task.groups, strict=True))
    for index, fold in enumerate(task.folds):
        both = {group[row] for row in fold.train} & {group[row] for row in fold.test}
        finding = f"fold {index + 1} trains and tests on the group {min(both, default='')!r}."
        trial.require(not both, "folds", finding)


def _check_protocol(trial: Trial[Benchmark], protocol: Protocol) -> None:
    pooling = "sum" if protocol.reading.pooling != "sum" else "mean"
    tasks: Sequence[Task] = ()
    with suppress(InputError):
        tasks = trial.plugin.tasks(protocol.overridden({"pooling": pooling}))
    followed = all(task.protocol.reading.pooling == pooling for task in tasks)
    trial.require(followed, "protocol", f"its tasks ignore a suite's `pooling: {pooling}`.")
