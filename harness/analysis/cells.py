"""The cells of one or more runs, and what can be looked up in their records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import pandas as pd

from harness.base.errors import InputError
from harness.records.expectations import Miss
from harness.records.folder import StoredRecord
from harness.records.format import BenchmarkInfo, Record, ScoreRow, TargetDetail
from harness.records.group_scores import NEEDED_ARRAYS, group_scores
from harness.records.pairs import Pair
from harness.records.statistics import GroupScores


@dataclass(frozen=True)
class CellResult:
    """One model and seed on one benchmark. A cell that has yet to run has no record."""

    model: str
    seed: int
    benchmark: str
    stored: StoredRecord | None

    @property
    def status(self) -> str:
        """`ok`, `failed`, `not_applicable` or `missing`."""
        return self.stored.record.status if self.stored else "missing"

    @property
    def record(self) -> Record:
        """The cell's JSON record, with an attribute for each field."""
        return self._stored.record

    def table(self, name: str) -> pd.DataFrame:
        """A table that the metric added; empty if it added none of that name."""
        return self._stored.table(name)

    def arrays(self, prefix: str = "") -> dict:
        """The per-target arrays whose names start with `prefix`, under the rest of their names."""
        return self._stored.arrays(prefix)

    def row(self, target: str, layer: str, metric: str) -> ScoreRow | None:
        return self._rows.get((target, layer, metric))

    @cached_property
    def _rows(self) -> dict[tuple[str, str, str], ScoreRow]:
        rows = self.record.scores if self.stored else ()
        return {(row.target, row.layer, row.metric): row for row in rows}

    def by_group(self, target: str, metric: str) -> GroupScores | None:
        """Scores by layer, subject and held-out group, if the metric keeps them."""
        if (target, metric) not in self._by_group:
            detail = self.record.targets[target]
            self._by_group[target, metric] = group_scores(self._grouped, detail, metric)
        return self._by_group[target, metric]

    @cached_property
    def _by_group(self) -> dict[tuple[str, str], GroupScores | None]:
        return {}

    @cached_property
    def _grouped(self) -> dict:
        return self._stored.arrays(only=NEEDED_ARRAYS) if self._stored.whole else {}

    @property
    def _stored(self) -> StoredRecord:
        if self.stored is None:
            raise InputError(f"{self.model} has no result on {self.benchmark}. Run its suite.")
        return self.stored


def chosen_layer(seeds: Sequence[CellResult], target: str) -> str:
    """The layer that `best` took most often, over seeds and folds."""
    chosen = Counter(layer for cell in seeds for layer in cell.record.targets[target].chosen)
    return chosen.most_common(1)[0][0]


@dataclass(frozen=True)
class Cells:
    name: str
    cells: Sequence[CellResult]
    """One for each model, seed and benchmark."""
    misses: Sequence[Miss] = ()
    """The suite's expected scores that this run missed. Results that are loaded have none."""
    references: Sequence[CellResult] = ()
    """Cells that a protocol added, to show beside the ranking."""
    pairs: Sequence[Pair] = ()
    """The comparisons that the suites asked for."""

    def targets(self, benchmark: str) -> dict[str, TargetDetail]:
        """What a benchmark reports, as the first of its finished cells has it."""
        cells = self.select(benchmark=benchmark)
        return next((cell.record.targets for cell in cells if cell.status == "ok"), {})

    def headline(self, benchmark: str) -> dict[str, str]:
        """What a benchmark is ranked on, with the metric: `all` or, without that, each target."""
        targets = self.targets(benchmark)
        names = ["all"] if "all" in targets else targets
        return {name: targets[name].metric for name in names} or {"all": ""}

    def lower_is_better(self, benchmark: str) -> bool:
        """Whether the benchmark's headline is a loss, such as bits per byte."""
        return any(detail.lower_is_better for detail in self.targets(benchmark).values())

    def info(self, benchmark: str) -> BenchmarkInfo | None:
        cells = self.select(benchmark=benchmark)
        return next((cell.record.benchmark for cell in cells if cell.stored), None)

    def domain(self, benchmark: str) -> str | None:
        """What was predicted. Records that do not say are told by their headline, as they were."""
        if (info := self.info(benchmark)) and info.domain:
            return info.domain
        headline = self.headline(benchmark)
        return "features" if "all" not in headline else "brain" if headline["all"] == "r" else None

    def findings(self, benchmark: str, *models: str) -> list[str]:
        """The flags in any record of these models or, with no model, in those of every model."""
        if not models:
            return list(self._shared_findings.get(benchmark, ()))
        flagged = self._findings.get(benchmark, {})
        return list(dict.fromkeys(flag for model in models for flag in flagged.get(model, ())))

    @cached_property
    def _shared_findings(self) -> dict[str, list[str]]:
        found = {benchmark: list(own.values()) for benchmark, own in self._findings.items()}
        return {
            benchmark: [flag for flag in first if all(flag in own for own in others)]
            for benchmark, (first, *others) in found.items()
        }

    @cached_property
    def _findings(self) -> dict[str, dict[str, dict[str, None]]]:
        found: dict[str, dict[str, dict[str, None]]] = {}
        for cell in (cell for cell in self.cells if cell.status == "ok"):
            own = found.setdefault(cell.benchmark, {}).setdefault(cell.model, {})
            own |= dict.fromkeys(cell.record.flags)
        return found

    def flagged(self, table: pd.DataFrame, *models: str) -> pd.DataFrame:
        """The table with a last column `flags`, if any of its rows has a finding. `models` are the
        columns that name models."""
        if not any(own for each in self._findings.values() for own in each.values()):
            return table
        rows = list(table[["benchmark", *models]].itertuples(index=False, name=None))
        flags = {row: "; ".join(self.findings(*row)) for row in set(rows)}
        return table.assign(flags=[flags[row] for row in rows]) if any(flags.values()) else table

    def complete(self, benchmark: str) -> list[str]:
        """The models that have a result on the benchmark for every seed."""
        cells = self.select(benchmark=benchmark)
        partial = {cell.model for cell in cells if cell.status != "ok"}
        return list(dict.fromkeys(cell.model for cell in cells if cell.model not in partial))

    @property
    def failed(self) -> list[CellResult]:
        """The cells that raised an error. Each one's is in `record.error`."""
        return [cell for cell in (*self.cells, *self.references) if cell.status == "failed"]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(cell.model for cell in self.cells))

    @property
    def benchmarks(self) -> list[str]:
        return list(dict.fromkeys(cell.benchmark for cell in self.cells))

    def select(self, *, model: str | None = None, benchmark: str | None = None) -> list[CellResult]:
        return list(self._selections.get((model, benchmark), ()))

    @cached_property
    def _selections(self) -> dict[tuple[str | None, ...], list[CellResult]]:
        found: dict[tuple[str | None, ...], list[CellResult]] = {}
        for cell in self.cells:
            for names in product((None, cell.model), (None, cell.benchmark)):
                found.setdefault(names, []).append(cell)
        return found
