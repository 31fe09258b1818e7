"""What a run would do, for `--dry-run`."""

from dataclasses import dataclass

from harness.checks import check_cells
from harness.errors import InputError
from harness.plan import Cell, LoadedBenchmark, blaming, load_benchmark
from harness.records import ResultFolder
from harness.suite import Suite


@dataclass(frozen=True)
class CellPreview:
    model: str
    seed: int
    benchmark: str
    state: str
    tokens: int | None = None


@dataclass(frozen=True)
class Preview:
    cells: list[CellPreview]
    problems: list[str]
    """Why some cells are `unknown`. A run would stop at the first of these."""


def preview(suite: Suite, folder: ResultFolder) -> Preview:
    """Goes on past data or a model that is out of reach, to tell what it can of the rest."""
    finished, problems = folder.finished(), []
    benchmarks: dict[str, LoadedBenchmark] = {}
    keys: dict[str, str] = {}
    cells, counted = [], set[tuple[str, str]]()
    with suite.scope.entered():
        for entry in suite.benchmarks:
            try:
                with blaming(suite, entry):
                    benchmarks[entry.name] = load_benchmark(entry, suite.models)
            except InputError as error:
                problems.append(str(error))
        for model in suite.models:
            try:
                with blaming(suite, model):
                    keys[model.name] = model.key
            except InputError as error:
                problems.append(str(error))
            for seed, name in ((s, e.name) for s in model.seeds for e in suite.benchmarks):
                state: tuple[str, int | None] = ("unknown", None)
                if model.name in keys and name in benchmarks:
                    cell = Cell(model, seed, benchmarks[name])
                    try:
                        state = ("done", 0) if cell.key in finished else _work(suite, cell, counted)
                    except InputError as error:
                        problems.append(str(error))
                cells.append(CellPreview(model.name, seed, name, *state))
    return Preview(cells, list(dict.fromkeys(problems)))


def _work(suite: Suite, cell: Cell, counted: set[tuple[str, str]]) -> tuple[str, int | None]:
    """A pending cell's state and tokens. `counted` has the layers that earlier cells will cache."""
    if not cell.applicable:
        return "not applicable", 0
    tokens = check_cells(suite, [cell])
    needed, cached = [], True
    for source in cell.extractions():
        entry, layers = source.cached, source.layers
        missing = {(entry.key, layer) for layer in layers if layer not in entry.find([layer])}
        cached &= not missing
        if missing - counted:
            needed.append(tokens.get(entry.key) or 0)
        counted |= missing
    return "activations cached" if cached else "to run", sum(needed)
