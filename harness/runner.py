"""The one loop: benchmark -> task -> model -> activations -> metric -> scores -> records."""

import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from os import PathLike
from pathlib import Path

from harness.ceilings import recorded_ceiling, with_ceiling
from harness.checks import check_cells
from harness.contracts import Context, Learner
from harness.errors import InputError
from harness.expectations import find_misses
from harness.plan import Cell, plan_cells
from harness.predictors import read_predictors
from harness.progress import Progress
from harness.provenance import describe_cell
from harness.records import Outcome, ResultFolder, safe_name
from harness.report.publish import publish
from harness.report.results import Results, load_results
from harness.scoring import TaskScores, score_layers, score_learner
from harness.significance import with_significance
from harness.suite import Suite
from harness.summary import summarize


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
        folder.begin(suite.name, list(described.values()), finished, suite.compare)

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
        outcome = _score(cell, context, progress) if cell.applicable else Outcome("not_applicable")
    except Exception as error:
        expected = isinstance(error, InputError | OSError)
        outcome = Outcome(
            status="failed",
            error=str(error) if expected else f"{type(error).__name__}: {error}",
            traceback=None if expected else traceback.format_exc(),
        )
    return replace(outcome, device=context.device, seconds=time.perf_counter() - started)


def _score(cell: Cell, context: Context, progress: Progress) -> Outcome:
    model, benchmark, device = cell.model.plugin, cell.benchmark, context.device
    scored: list[TaskScores] = []
    notes: list[str] = []

    def stage(name: str) -> Callable[[float], None]:
        return progress.stage(f"{cell.label}: {name}")

    for given, metric, controls in zip(
        benchmark.tasks, benchmark.metrics, benchmark.controls, strict=True
    ):
        task = with_ceiling(given, metric, device, stage("ceiling"))
        if isinstance(model, Learner):
            tasks = [task if each is given else each for each in benchmark.tasks]
            keep = "predictions" in cell.model.save
            scores = score_learner(
                model, tasks, task, metric, context, stage("training"), cell.label, keep
            )
        else:
            predictors = read_predictors(cell.instance, task, context, stage("reading"), cell.label)
            bands = controls.bands(device, stage("reading controls"))
            scores = score_layers(predictors, metric, bands, stage("scoring"))
        scored.append(scores)
        notes += [*cell.instance.notes(task), *controls.notes()]

    outcome = with_significance(summarize(scored), scored)
    ceiling, method = recorded_ceiling([scores.task for scores in scored])
    return replace(
        outcome,
        ceiling=ceiling,
        ceiling_method=method,
        provenance=dict(model.provenance()),
        notes=list(dict.fromkeys([*outcome.notes, *notes])),
    )


def _usable(device: str) -> str:
    from harness.solvers.devices import resolve_device

    try:
        return resolve_device(device)
    except ValueError as error:
        raise InputError(f"Cannot use the device {device!r}: {error}. Try `cpu`.") from error
