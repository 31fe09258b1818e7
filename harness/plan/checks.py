"""Finds the bad input in a suite's cells, before any long work."""

from collections.abc import Sequence
from dataclasses import replace

from harness.base.digests import digest
from harness.base.errors import InputError
from harness.contracts.kinds import Metric
from harness.contracts.predictions import Scorer
from harness.contracts.readout import Readout
from harness.data.task import Task
from harness.extraction.instances import Extraction
from harness.options.plugin import current_scope
from harness.plan.cells import Cell, blaming, blaming_cell
from harness.suite.loading import Suite


def check_cells(suite: Suite, cells: Sequence[Cell]) -> dict[str, int | None]:
    """Gives the tokens that each cache entry takes."""
    tokens: dict[str, int | None] = {}
    unseeded: dict[tuple[str, str], int | None] = {}  # Seeds do not change what is read.

    def check(source: Extraction) -> None:
        same = source.entry.name, digest(replace(source, seed=0).cached.key, source.layers)
        if same not in unseeded:
            unseeded[same] = source.entry.plugin.check(source.request)
        tokens[source.cached.key] = tokens.get(source.cached.key) or unseeded[same]

    for cell in cells:
        with blaming(suite, cell.benchmark.entry):
            tasks = cell.benchmark.tasks
        if cell.applicable:
            with blaming_cell(suite, cell):
                model = cell.model
                if model.texts or model.plugin.looks_up_ids or "activations" in model.save:
                    _check_ids(tasks)
                for job in map(cell.job, range(len(tasks))):
                    for source in cell.strategy.extractions(job.controls):
                        check(source)
                    cell.strategy.check(job)
        _check_expectations(suite, cell)
        _check_pairs(suite, cell)
    return tokens


def _check_ids(tasks: Sequence[Task]) -> None:
    texts: dict[str, str] = {}
    for task in tasks:
        for item, text in zip(task.stimuli.ids, task.stimuli.texts, strict=True):
            if texts.setdefault(item, text) != text:
                raise InputError(
                    f"The id {item!r} means {texts[item]!r} for some subjects and {text!r} for "
                    "others, so it cannot be looked up. Give each group its own benchmark entry."
                )


def _check_expectations(suite: Suite, cell: Cell) -> None:
    for index, wanted in enumerate(suite.expect):
        if (wanted.model, wanted.benchmark) == (cell.model.name, cell.benchmark.name):
            with suite.origin.at(("expect", index), "expect"):
                if not cell.applicable:
                    raise InputError(f"{cell.label} is not applicable, so it has no score.")
                tasks = cell.benchmark.tasks
                wanted.check_row(tasks, list(cell.strategy.widths(tasks[0])))


def _check_pairs(suite: Suite, cell: Cell) -> None:
    tasks, name = cell.benchmark.tasks, cell.benchmark.name
    for index, pair in enumerate(suite.compare):
        covered = (
            pair.benchmark == name if pair.benchmark else tasks[0].protocol.aggregation.overall
        )
        if covered and cell.applicable and cell.model.name in (pair.a, pair.b):
            with suite.origin.at(("compare", index), f"compare on {name!r}"):
                pair.check_parcels([p for task in tasks for p in task.targets.parcels[0].tolist()])
                _check_scorer(pair.metric, cell.benchmark.metrics[0])


def _check_scorer(name: str | None, metric: Metric) -> None:
    """A scorer that is forgotten would cost the whole run again."""
    offered = [offer.name for offer in current_scope().registry.offers("metric")]
    if name not in offered or not isinstance(metric, Readout):
        return
    if name not in [scorer.use for scorer in metric.scorers]:
        Scorer.named(name)  # Refuses a metric that is no scorer.
        raise InputError(
            f"The benchmark does not report {name}. Give it `metric: {{scorers: [{name}]}}`."
        )
