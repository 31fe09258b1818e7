"""Checks that a task can be fitted as its protocol asks, and says for the record how it is."""

from dataclasses import replace

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Metric
from harness.contracts.partial import PARTIAL
from harness.contracts.predictions import Decoder
from harness.contracts.readout import Readout
from harness.data.group import check_group
from harness.data.task import Task

SMALL_FOLD = 20  # Rows. Below this, r shrinks toward 0 by a fortieth or more.


def uses_controls(task: Task, metric: Metric) -> bool:
    partial = isinstance(metric, Readout) and task.protocol.headline == PARTIAL
    return partial or metric.takes_controls()


def _skips_gaps(task: Task, metric: Metric) -> bool:
    if not isinstance(metric, Readout) or any(isinstance(s, Decoder) for s in metric.scorers):
        return False
    return metric.takes_gaps() or not task.fits_group


def prepared(task: Task, metric: Metric) -> Task:
    """The task as it is scored: without the targets that cannot be, and with notes on its fit."""
    if task.protocol.missing == "auto":
        missing = "skip" if _skips_gaps(task, metric) else "drop"
        task = replace(task, protocol=task.protocol.model_copy(update={"missing": missing}))
    protocol, notes = task.protocol, []
    if protocol.predictor and (isinstance(metric, Readout) or not metric.takes_controls()):
        raise InputError(
            f"The protocol {protocol.name} asks what {protocol.predictor} adds to a baseline, "
            f"which {metric.use} does not score. Remove `metric`, or use `protocol: blocked-v2`."
        )
    if not isinstance(metric, Readout):
        for part in {"aligned", "headline"} & set(protocol.overrides):
            raise InputError(
                f"`{part}` is for metrics that predict responses, and not {metric.use}."
            )
        if protocol.aligned:
            task = replace(task, protocol=protocol.model_copy(update={"aligned": False}))
        return metric.prepared(task.screened())
    if protocol.aligned and task.targets.subjects is None:
        raise InputError("`aligned` needs subjects, and these data name none. Remove it.")
    if task.fits_group and protocol.missing == "skip" and not metric.takes_gaps():
        raise InputError(f"With `aligned`, {metric.use} needs `missing: drop`. Or use `ridge`.")
    task = metric.prepared(task.screened())
    if task.fits_group:
        notes += check_group(task.targets)
        notes.append("Readouts were fitted to the subjects' mean, and scored against each subject.")
    elif protocol.headline == PARTIAL and len(set(task.targets.labels[:, 0])) > 1:
        notes.append("Each subject was fitted alone, since their targets are not `aligned`.")
    sizes = np.array([len(fold.test) for fold in task.folds])
    if protocol.aggregation.by_rows and (usual := np.average(sizes, weights=sizes)) < SMALL_FOLD:
        notes.append(
            f"Test folds have about {usual:.0f} rows. Over so few, a correlation reads low by "
            f"roughly {1 / (2 * usual - 2):.0%} of its size, for all models alike."
        )
    return replace(task, notes=(*task.notes, *notes)) if notes else task
