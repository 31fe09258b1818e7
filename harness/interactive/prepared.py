"""A suite whose data are read and checked once, and which is then scored in memory at will."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from harness.analysis.cells import CellResult
from harness.analysis.results import SCORE_COLUMNS
from harness.base import memory
from harness.base.errors import InputError
from harness.base.locations import caching
from harness.contracts.kinds import Context
from harness.extraction.devices import usable_device
from harness.options.live import Live, parts_of
from harness.plan.cells import Cell, blaming_cell, plan_cells
from harness.plan.checks import check_cells
from harness.plan.provenance import describe_cell
from harness.records.folder import HeldRecord
from harness.report.opening import OpenResults
from harness.runner import score_cell
from harness.solvers.devices import own_precision
from harness.suite.entries import ModelEntry
from harness.suite.loading import Suite, load_suite

if TYPE_CHECKING:
    from transformers import TrainerCallback


def suite_of(models: Any, benchmarks: Any, plugins: Sequence[str | PathLike[str]]) -> Suite:
    """From one entry of each kind, or a list of them."""
    given = {"models": models, "benchmarks": benchmarks}
    listed = {kind: own if isinstance(own, list | tuple) else [own] for kind, own in given.items()}
    return load_suite({**listed, "plugins": plugins})


class Prepared:
    """What `harness.prepare` gives."""

    def __init__(
        self, suite: Suite, device: str, cache: bool, models: Sequence[ModelEntry] = ()
    ) -> None:
        """Given `models`, the suite's others serve only as controls."""
        self.suite, self.device, self._cache = suite, usable_device(device), cache
        self._steps: list[pd.DataFrame] = []
        if any(model.save for model in models or suite.models):
            raise InputError("`save` writes to a result folder, and so needs `harness.run`.")
        with self.entered():
            self.cells = plan_cells(suite, models)
            self._described = {cell.label: describe_cell(cell) for cell in self.cells}
            check_cells(suite, self.cells)

    @contextmanager
    def entered(self) -> Iterator[None]:
        with self.suite.scope.entered(), memory.budget(None), caching(self._cache), own_precision():
            yield

    def score(self, step: float | None = None) -> OpenResults:
        """Score the models as they are now, and add that to `curve`. `step` counts from 0 unless
        it is given."""
        scored: dict[bool, list[CellResult]] = {False: [], True: []}
        with self.entered():
            for (_, seed), sharing in groupby(self.cells, lambda cell: cell.network_key):
                context = Context(self.device, seed)
                for cell in sharing:
                    scored[cell.reference].append(self.scored(cell, context))
        results = OpenResults(self.suite.name, scored[False], references=scored[True])
        self._steps.append(results.scores.assign(step=len(self._steps) if step is None else step))
        return results

    def scored(self, cell: Cell, context: Context) -> CellResult:
        with blaming_cell(self.suite, cell):
            outcome = score_cell(cell, context, None, lambda _: lambda _: None)
        record = HeldRecord.of(self._described[cell.label], outcome)
        return CellResult(cell.model.name, cell.seed, cell.benchmark.name, record)

    @property
    def curve(self) -> pd.DataFrame:
        """The rows of `scores` from every call so far, after a column `step`."""
        if not self._steps:
            return pd.DataFrame(columns=["step", *SCORE_COLUMNS])
        return pd.concat(self._steps).set_index("step").reset_index()

    def callback(self, every: int | None = None) -> TrainerCallback:
        """For transformers' `Trainer`. It scores before the first step, after the last, and after
        `every` steps or, by default, each epoch."""
        from harness.interactive.trainer import Scoring

        if every is not None and every < 1:
            raise InputError(f"`every` counts steps, from 1, and cannot be {every}.")
        parts = parts_of([model.plugin for model in self.suite.models])
        return Scoring(self.score, [part.value for part in parts if isinstance(part, Live)], every)
