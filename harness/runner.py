"""The one loop: benchmark -> task -> model -> activations -> metric -> scores -> records."""

import time
import traceback
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from os import PathLike
from pathlib import Path

from harness.ceilings import recorded_ceiling, with_ceiling
from harness.contracts import Context, Learner, Metric
from harness.errors import InputError
from harness.expectations import find_misses
from harness.plan import Cell, check_cells, plan_cells
from harness.progress import Progress
from harness.provenance import describe_cell
from harness.records import Outcome, ResultFolder, safe_name
from harness.report.publish import publish
from harness.report.results import Results, load_results
from harness.scoring import TaskScores, score_layers, score_learner
from harness.suite import Suite
from harness.summary import summarize
from harness.task import Task


def result_folder(suite: Suite, out: str | PathLike[str] | None) -> ResultFolder:
    return ResultFolder(Path(out) if out is not None else Path("results") / safe_name(suite.name))


def run_suite(
    suite: Suite, *, out: str | PathLike[str] | None, device: str, show_progress: bool
) -> Results:
    folder = result_folder(suite, out)
    with suite.scope.entered():
        cells = plan_cells(suite)
        finished = folder.finished()
        pending = [cell for cell in cells if cell.key not in finished]
        if pending:
            check_cells(suite, pending)
            device = _usable(device)
        described = {cell.label: describe_cell(cell) for cell in cells}
        folder.begin(suite.name, list(described.values()), finished)

        with Progress(len(cells), len(pending), show=show_progress) as progress:
            for (_, seed), sharing in groupby(pending, lambda cell: (cell.model.name, cell.seed)):
                context = Context(device, seed)  # Holds the weights for all these cells.
                for cell in sharing:
                    outcome = _attempt(cell, context, progress)
                    folder.save(described[cell.label], outcome)
                    progress.finish(cell.label, outcome)

    results = load_results([folder.path])
    publish(results, folder.path)
    return replace(results, misses=tuple(find_misses(suite.expect, results)))


def _attempt(cell: Cell, context: Context, progress: Progress) -> Outcome:
    """Score one cell. Whatever goes wrong in it is recorded, and stops no other cell."""
    started = time.perf_counter()
    try:
        if not cell.applicable:
            return Outcome(status="not_applicable")
        scored = list(_score(cell, context, progress))
        ceiling, method = recorded_ceiling([scores.task for scores in scored])
        outcome = replace(summarize(scored), ceiling=ceiling, ceiling_method=method)
        model = cell.model.plugin
        own = dict.fromkeys(note for scores in scored for note in model.notes(scores.task.stimuli))
        outcome = replace(
            outcome, provenance=dict(model.provenance()), notes=[*outcome.notes, *own]
        )
    except Exception as error:
        expected = isinstance(error, InputError | OSError)
        outcome = Outcome(
            status="failed",
            error=str(error) if expected else f"{type(error).__name__}: {error}",
            traceback=None if expected else traceback.format_exc(),
        )
    return replace(outcome, device=context.device, seconds=time.perf_counter() - started)


def _score(cell: Cell, context: Context, progress: Progress) -> Iterator[TaskScores]:
    for task, metric in zip(cell.benchmark.tasks, cell.benchmark.metrics, strict=True):
        task = with_ceiling(task, metric, context.device, progress.stage(f"{cell.label}: ceiling"))
        yield _score_task(cell, task, metric, context, progress)


def _score_task(
    cell: Cell, task: Task, metric: Metric, context: Context, progress: Progress
) -> TaskScores:
    model = cell.model.plugin
    if isinstance(model, Learner):
        report = progress.stage(f"{cell.label}: training")
        return score_learner(model, cell.benchmark.tasks, task, metric, context, report)
    request = replace(cell.request(task), report=progress.stage(f"{cell.label}: reading"))
    compute = partial(model.activations, context=context)
    layers = cell.activations(task).get(request, compute, cell.label)
    report = progress.stage(f"{cell.label}: scoring")
    return score_layers(layers, task, metric, Context(context.device), report)


def _usable(device: str) -> str:
    from harness.solvers.devices import resolve_device

    try:
        return resolve_device(device)
    except ValueError as error:
        raise InputError(f"Cannot use the device {device!r}: {error}. Try `cpu`.") from error
