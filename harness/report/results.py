"""The results of one or more runs, as data frames."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from harness.errors import InputError
from harness.expectations import Miss
from harness.records import (
    DamagedError,
    ListedCell,
    Record,
    ResultFolder,
    StoredRecord,
    read_record,
)

SCORE_COLUMNS = [
    *("model", "seed", "benchmark", "target", "layer", "metric"),
    *("score", "normalized", "ci_low", "ci_high"),
]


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
        return self._stored.record

    def table(self, name: str) -> pd.DataFrame:
        """A table that the metric added; empty if it added none of that name."""
        return self._stored.table(name)

    def arrays(self, prefix: str = "") -> dict:
        """The per-target arrays whose names start with `prefix`, under the rest of their names."""
        return self._stored.arrays(prefix)

    @property
    def _stored(self) -> StoredRecord:
        if self.stored is None:
            raise InputError(f"{self.model} has no result on {self.benchmark}. Run its suite.")
        return self.stored


@dataclass(frozen=True)
class Results:
    name: str
    cells: Sequence[CellResult]
    misses: Sequence[Miss] = ()
    """The suite's expected scores that this run missed. Results that are loaded have none."""

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of `scores.csv`."""
        rows = [
            {"model": cell.model, "seed": cell.seed, "benchmark": cell.benchmark, **dict(row)}
            for cell in self.cells
            if cell.status == "ok"
            for row in cell.record.scores
        ]
        frame = pd.DataFrame(rows, columns=SCORE_COLUMNS)
        return frame.astype(dict.fromkeys(SCORE_COLUMNS[6:], float))

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """The rows of `leaderboard.csv`."""
        from harness.report.leaderboard import rank

        return rank(self)

    @property
    def failed(self) -> list[CellResult]:
        return [cell for cell in self.cells if cell.status == "failed"]

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(cell.model for cell in self.cells))

    @property
    def benchmarks(self) -> list[str]:
        return list(dict.fromkeys(cell.benchmark for cell in self.cells))

    def select(self, *, model: str | None = None, benchmark: str | None = None) -> list[CellResult]:
        return [
            cell
            for cell in self.cells
            if model in (None, cell.model) and benchmark in (None, cell.benchmark)
        ]


def load_results(folders: Iterable[str | PathLike[str]]) -> Results:
    """Merge result folders. Entries that share a name but not their content stay apart."""
    found: dict[tuple[str, str, int, str, str], StoredRecord | None] = {}
    names = []
    for folder in (ResultFolder(Path(path)) for path in folders):
        manifest = folder.manifest()
        records = {ListedCell.of(s.record): s for s in _records(folder, manifest is not None)}
        if manifest is None and not records:
            raise InputError(f"{folder.path} holds no results. Name the --out folder of a run.")
        names.append(manifest.name if manifest else folder.path.resolve().name)
        for cell in manifest.cells if manifest else records:
            identity = cell.model, cell.model_key, cell.seed, cell.benchmark, cell.benchmark_key
            found[identity] = max(found.get(identity), records.get(cell), key=_preference)
    model = _labels((name, key) for name, key, *_ in found)
    benchmark = _labels((name, key) for *_, name, key in found)
    cells = [CellResult(model[k[:2]], k[2], benchmark[k[3:]], s) for k, s in found.items()]
    return Results(" + ".join(dict.fromkeys(names)), cells)


def _records(folder: ResultFolder, listed: bool) -> Iterable[StoredRecord]:
    """A damaged record of a listed cell shows as missing; with no list, it would go unseen."""
    for file in folder.files():
        try:
            stored = read_record(file)
        except DamagedError:
            if not listed:
                raise
        else:
            if stored.whole or not listed:
                yield stored


def _preference(stored: StoredRecord | None) -> tuple[bool, str]:
    return (stored.record.status != "failed", stored.record.created) if stored else (False, "")


def _labels(entries: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
    keys = defaultdict(set)
    for name, key in entries:
        keys[name].add(key)
    return {
        (name, key): name if len(same) == 1 else f"{name} [{key[:6]}]"
        for name, same in keys.items()
        for key in same
    }
