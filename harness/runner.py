"""The one loop: benchmark -> task -> model -> activations -> metric -> scores -> records."""

import time
import traceback
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import groupby

from harness.analysis.misses import find_misses
from harness.base import memory
from harness.base.digests import digest
from harness.base.errors import InputError
from harness.base.findings import labels_of
from harness.base.ownership import OwnedFolder
from harness.contracts.kinds import Context
from harness.execution.cluster import score_on_cluster
from harness.execution.destination import check_destination
from harness.execution.disk import check_room
from harness.execution.progress import Progress
from harness.execution.settings import Settings
from harness.execution.shards import batched, share_of
from harness.export.saved_files import SavedFiles, Writer
from harness.extraction.devices import usable_device
from harness.extraction.instances import Report
from harness.plan.cells import Cell, plan_cells
from harness.plan.checks import check_cells
from harness.plan.provenance import describe_cell
from harness.records.folder import ResultFolder
from harness.records.format import Outcome
from harness.report.opening import OpenResults, load_results
from harness.report.publish import publish
from harness.scoring.ceilings import ceiling_notes, recorded_ceiling
from harness.scoring.facts import scored_facts
from harness.scoring.significance import HeldOut, with_significance
from harness.scoring.summary import summarize
from harness.suite.loading import Suite

Stage = Callable[[str], Report]


def run_suite(suite: Suite, settings: Settings) -> OpenResults:
    folder = settings.folder(suite)
    with suite.scope.entered(), memory.budget(settings.memory), ExitStack() as held:
        if (settings.scheduler or settings.jobs > 1) and suite.is_live:
            raise InputError("Workers cannot share an object in memory. Run it with `jobs=1`.")
        cells = plan_cells(suite)
        described = {cell.label: describe_cell(cell) for cell in cells}
        check_destination(folder, cells, described.values(), suite.compare)
        own, finished = share_of(cells, settings.part), folder.finished()
        pending = [c for c in own if not (c.key in finished and SavedFiles(c, folder).current)]
        check_cells(suite, pending)
        check_room(pending, folder, cache=not settings.scheduler)
        if pending and not settings.scheduler:
            usable_device(settings.device)
        work = digest([(label, cell.key) for label, cell in described.items()])
        held.enter_context(OwnedFolder(folder.path).held_for(work))
        folder.begin(suite.name, list(described.values()), finished, suite.compare)

        with Progress(len(own), len(pending), show=settings.progress) as progress:
            progress.explain({cell.label: folder.stale(described[cell.label]) for cell in pending})
            progress.warn({cell.benchmark.name: cell.benchmark.findings for cell in pending})
            if settings.scheduler or settings.jobs > 1:
                scored = score_on_cluster(score_cells, suite, batched(pending), settings, progress)
            else:
                scored = score_cells(pending, settings.device, folder, progress.stage)
            with closing(scored):
                for cell, outcome in scored:
                    folder.save(described[cell.label], outcome)
                    SavedFiles(cell, folder).settle(failed=outcome.status == "failed")
                    progress.finish(cell.label, outcome)

        results = load_results([folder.path])
        publish(results, folder.path, settings.formats)
    labels = {cell.label for cell in own}
    elsewhere = {(c.model.name, c.benchmark.name) for c in cells if c.label not in labels}
    expected = [each for each in suite.expect if (each.model, each.benchmark) not in elsewhere]
    return replace(results, misses=tuple(find_misses(expected, results)))


def score_cells(
    cells: Iterable[Cell], device: str, folder: ResultFolder, stage: Stage
) -> Generator[tuple[Cell, Outcome], None, None]:
    """Whatever goes wrong in a cell is recorded, and stops no other cell."""
    for _, sharing in groupby(cells, lambda cell: cell.network_key):
        context = None  # Holds the weights for all these cells.
        for cell in sharing:
            context = context or Context(usable_device(device), cell.seed)
            started = time.perf_counter()
            try:
                outcome = score_cell(cell, context, SavedFiles(cell, folder), stage)
            except Exception as error:
                expected = isinstance(error, InputError | OSError)
                outcome = Outcome(
                    status="failed",
                    error=str(error) if expected else f"{type(error).__name__}: {error}",
                    traceback=None if expected else traceback.format_exc(),
                )
            seconds = time.perf_counter() - started
            yield cell, replace(outcome, device=context.device, seconds=seconds)


def score_cell(cell: Cell, context: Context, saved: SavedFiles | None, begin: Stage) -> Outcome:
    """Each task is fitted once. Saving and significance watch its predictions go by."""
    if not cell.applicable:
        return Outcome("not_applicable", reason=cell.obstacle)

    def stage(name: str) -> Report:
        return begin(f"{cell.label}: {name}")

    benchmark, scored, held_out, notes = cell.benchmark, [], [], []
    with ExitStack() as scratch:
        files = saved and scratch.enter_context(Writer(saved))
        for index, task in enumerate(benchmark.tasks):
            job = cell.job(index, benchmark.with_ceiling(index, context.device, stage("ceiling")))
            watchers = files.watchers(index, job) if files else []
            if task.protocol.significance:
                held_out.append(scratch.enter_context(closing(HeldOut(task))))
                watchers.append(held_out[-1])
            scored.append(cell.strategy.score(job, context, stage, watchers))
            notes += [*cell.seeded.notes(task), *job.controls.notes()]
        outcome = with_significance(summarize(scored), scored, held_out)
        notes += files.finish(scored, outcome) if files else []

    ceiling, method = recorded_ceiling([scores.task for scores in scored])
    notes += ceiling_notes(method, outcome.scores)
    return replace(
        outcome,
        ceiling=ceiling,
        ceiling_method=method,
        provenance=dict(cell.model.plugin.provenance()),
        notes=[*map(str, dict.fromkeys([*outcome.notes, *notes]))],
        flags=labels_of([*benchmark.findings, *notes, *(n for s in scored for n in s.notes())]),
        scored=scored_facts(cell.seeded, benchmark.tasks),
    )
