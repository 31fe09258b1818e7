"""What a run would do, for `--dry-run`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from harness.base.errors import InputError, listing
from harness.execution.destination import check_destination
from harness.execution.disk import Needs, check_room, needs
from harness.execution.settings import Settings
from harness.execution.shards import share_of
from harness.export.saved_files import SavedFiles
from harness.plan.cells import Cell, blaming, blaming_cell, leak_check, load_benchmark, make_key
from harness.plan.checks import check_cells
from harness.plan.provenance import describe_cell
from harness.suite.entries import ModelEntry
from harness.suite.loading import Suite


@dataclass(frozen=True)
class CellPreview:
    model: str
    seed: int
    benchmark: str
    state: str
    tokens: int | None = None
    stale: str = ""
    """Why its record no longer serves, if it has one."""


@dataclass(frozen=True)
class Preview:
    cells: list[CellPreview]
    details: dict[str, list[str]]
    """For each model, what its globs match."""
    needs: Needs
    problems: list[str]
    """Why some cells are `unknown`. A run would stop at the first of these."""


def preview(suite: Suite, settings: Settings) -> Preview:
    """Goes on past data or a model that is out of reach, to tell what it can of the rest."""
    folder, problems = settings.folder(suite), []
    finished = folder.finished()
    benchmarks, details, pending, counted = {}, {}, [], set[tuple[str, str]]()

    @contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            problems.append(str(error))

    with suite.scope.entered():
        for entry in suite.benchmarks:
            with noting(), blaming(suite, entry):
                benchmarks[entry.name] = load_benchmark(entry, suite.models)
        for model in suite.models:
            with noting(), blaming(suite, model):
                make_key(model)
                details[model.name] = _details(model)
        cells = [Cell(m, s, b) for m in suite.models for s in m.seeds for b in benchmarks.values()]
        cells += [cell for loaded in benchmarks.values() for cell in leak_check(loaded)]
        shown = []
        for cell in share_of(cells, settings.part):
            state: tuple[Any, ...] = ("unknown", None)
            if cell.reference or cell.model.name in details:
                with noting():
                    with blaming_cell(suite, cell):
                        done = cell.key in finished and SavedFiles(cell, folder).current
                        stale = "" if done else folder.stale(describe_cell(cell))
                    state = ("done", 0) if done else (*_work(suite, cell, counted), stale)
                    pending += [] if done else [cell]
            shown.append(CellPreview(cell.model.name, cell.seed, cell.benchmark.name, *state))
        wanted = needs(pending, folder)
        with noting():
            check_destination(folder, pending, map(describe_cell, pending), suite.compare)
        with noting():
            check_room(pending, folder, cache=not settings.scheduler)
    unread = [entry.name for entry in suite.benchmarks if entry.name not in benchmarks]
    shown += [
        CellPreview(m.name, s, b, "unknown") for m in suite.models for s in m.seeds for b in unread
    ]
    return Preview(shown, details, wanted, list(dict.fromkeys(problems)))


def _details(model: ModelEntry) -> list[str]:
    layers: Sequence[str] = model.plugin.select_layers(model.layers) if model.layers else ()
    matched = [f"{len(layers)} layers: {listing(layers, len(layers))}"]
    return [*(matched if set(layers) != set(model.layers or ()) else ()), *model.plugin.details()]


def _work(suite: Suite, cell: Cell, counted: set[tuple[str, str]]) -> tuple[str, int | None]:
    """A pending cell's state and tokens. `counted` has the layers that earlier cells will cache."""
    if not cell.applicable:
        return "not applicable", 0
    tokens = check_cells(suite, [cell])
    needed, sources = [], list(cell.extractions())
    cached = bool(sources)
    for source in sources:
        entry, layers = source.cached, source.layers
        stored = entry.find(layers) if source.uses_cache else {}
        missing = {(entry.key, layer) for layer in layers if layer not in stored}
        cached &= not missing
        if missing - counted or not source.uses_cache:
            needed.append(tokens.get(entry.key) or 0)
        if source.uses_cache:
            counted |= missing
    return "activations cached" if cached else "to run", sum(needed)
