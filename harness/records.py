"""The stored form of results: a JSON record per cell, its arrays, and the suite's list of cells.

Every later release must open what this one writes, so add fields with defaults, and for any
other change raise `FORMAT` and migrate in `_read`.
"""

import json
import platform
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError

from harness.errors import InputError
from harness.keys import digest, file_digest
from harness.locations import replacing, write_text
from harness.pairs import Pair

FORMAT = 1
_PACKAGES = ("lm-brain-harness", "numpy", "scipy", "scikit-learn", "torch", "transformers")

Status = Literal["ok", "failed", "not_applicable"]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=(), defer_build=True)


class PluginInfo(_Stored):
    name: str
    use: str
    version: int
    options: dict[str, Any]
    citation: str = ""
    key: str
    """Equal for the same weights and code (a model), or data and protocol (a benchmark)."""
    sweep: str | None = None
    """For an entry that a `matrix` made: the name that it shares with the rest, such as `m-{n}`."""
    variables: dict[str, bool | int | float | str] = {}
    """Its values of the matrix's variables."""


class ModelInfo(PluginInfo):
    layers: tuple[str, ...] | None = None
    reading: dict[str, Any] = {}
    """The model entry's changes to the protocol's reading."""
    entry: dict[str, Any] = {}
    """Any of the entry's `transforms`, `texts` and `fit_on`."""


class SourceInfo(_Stored):
    file: str
    sha256: str
    official: bool | None


class TaskInfo(_Stored):
    name: str
    rows: int
    groups: int
    targets: int
    folds: int
    shuffled: bool
    planned: bool = True
    """Whether the folds are just what the protocol's plan gives, not the benchmark's own."""
    protocol: dict[str, Any]


class BenchmarkInfo(PluginInfo):
    protocol: str
    overrides: tuple[str, ...]
    simulated: bool
    sources: list[SourceInfo]
    tasks: list[TaskInfo]
    plots: list[dict[str, Any]] = []
    controls: dict[str, list[dict[str, Any]]] = {}


class CellInfo(_Stored):
    """What is known of a cell before it runs."""

    key: str
    model: ModelInfo
    seed: int
    benchmark: BenchmarkInfo
    reference: bool = False
    """Whether the protocol added the model, to show beside the ranking."""

    @property
    def names(self) -> tuple[str, int, str]:
        return self.model.name, self.seed, self.benchmark.name

    @property
    def stem(self) -> str:
        model, benchmark = safe_name(self.model.name), safe_name(self.benchmark.name)
        return f"{model}.{self.seed}.{benchmark}.{digest(self.names)[:8]}"


class ScoreRow(_Stored):
    target: str
    layer: str
    metric: str
    score: float
    normalized: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None


class TargetDetail(_Stored):
    """The headline metric of one reported target, fold by fold."""

    metric: str
    folds: list[tuple[int, int]]
    """The task and fold of each entry below."""
    chosen: list[str]
    """The layer that `best` took."""
    scores: dict[str, list[float]]
    """By layer."""
    subject: str | None = None
    region: str | None = None
    """The one subject or region that the target covers, if it is not all of them."""
    pooled: bool = False
    """Whether every column counts equally, rather than every subject."""
    lower_is_better: bool = False


class Record(CellInfo):
    format: int = FORMAT
    status: Status
    error: str | None = None
    traceback: str | None = None
    notes: list[str] = []
    provenance: dict[str, Any] = {}
    packages: dict[str, str] = {}
    device: str = ""
    created: str = ""
    seconds: float = 0.0
    arrays_sha256: str | None = None
    scores: list[ScoreRow] = []
    targets: dict[str, TargetDetail] = {}
    ceiling: float | None = None
    """The noise ceiling of `all`; with several tasks, the mean of theirs."""
    ceiling_method: str = ""
    compact: bool = False
    """Whether it was cut down to what a leaderboard needs, with nothing by voxel or row."""


class ListedCell(_Stored):
    model: str
    seed: int
    benchmark: str
    key: str
    model_key: str
    benchmark_key: str
    reference: bool = False

    @classmethod
    def of(cls, cell: CellInfo) -> "ListedCell":
        return cls(
            model=cell.model.name,
            seed=cell.seed,
            benchmark=cell.benchmark.name,
            key=cell.key,
            model_key=cell.model.key,
            benchmark_key=cell.benchmark.key,
            reference=cell.reference,
        )


class Manifest(_Stored):
    """The cells of the suite that last ran in a folder. Other records there are kept, not shown."""

    format: int = FORMAT
    name: str
    cells: list[ListedCell]
    compare: list[Pair] = []
    compact: bool = False
    """Whether its records are compact, and its report just the ranking."""


@dataclass(frozen=True)
class Outcome:
    """What running a cell gave."""

    status: Status
    scores: Sequence[ScoreRow] = ()
    targets: Mapping[str, TargetDetail] = field(default_factory=dict)
    ceiling: float | None = None
    ceiling_method: str = ""
    notes: Sequence[str] = ()
    provenance: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    traceback: str | None = None
    device: str = ""
    seconds: float = 0.0
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredRecord:
    """A record and the file that it was read from."""

    record: Record
    path: Path

    @property
    def whole(self) -> bool:
        arrays, expected = self.path.with_suffix(".npz"), self.record.arrays_sha256
        return expected is None or (arrays.is_file() and file_digest(arrays) == expected)

    def arrays(self, prefix: str = "", only: str = "") -> dict[str, np.ndarray]:
        """The stored arrays whose names start with `prefix`, under the rest of their names."""
        if self.record.arrays_sha256 is None:
            return {}
        with np.load(self.path.with_suffix(".npz"), allow_pickle=False) as file:
            names = (name for name in file if name.startswith(prefix) and re.match(only, name))
            return {name[len(prefix) :]: file[name] for name in names}

    def table(self, name: str) -> pd.DataFrame:
        """A table that the metric added; empty if it added none of that name."""
        return pd.DataFrame(self.arrays(f"tables/{name}/"))


@dataclass(frozen=True)
class ResultFolder:
    path: Path

    @property
    def _manifest(self) -> Path:
        return self.path / "manifest.json"

    def _file(self, cell: CellInfo) -> Path:
        return self.path / "records" / f"{cell.stem}.json"

    def saved(self, model: str, seed: int, benchmark: str) -> Path:
        """Where a cell's `save` goes."""
        return self.path / "saved" / f"{file_stem(model)}.{seed}.{file_stem(benchmark)}"

    def files(self) -> list[Path]:
        return sorted(self.path.glob("records/[!.]*.json"))

    def manifest(self) -> Manifest | None:
        return _read(self._manifest, Manifest) if self._manifest.is_file() else None

    def finished(self) -> dict[str, list[StoredRecord]]:
        """Records that need not be made again, by key. A damaged one counts as missing."""
        found: dict[str, list[StoredRecord]] = {}
        for file in self.files():
            with suppress(DamagedError):
                stored = read_record(file)
                if stored.record.status != "failed" and stored.whole:
                    found.setdefault(stored.record.key, []).append(stored)
        return found

    def begin(
        self,
        name: str,
        cells: Sequence[CellInfo],
        finished: Mapping[str, Sequence[StoredRecord]],
        compare: Sequence[Pair] = (),
    ) -> None:
        """List the suite's cells, and file each finished one under its present names."""
        listed = [ListedCell.of(cell) for cell in cells]
        # Read before any is written, since two entries may have swapped names.
        renamed = []
        for cell in (cell for cell in cells if cell.key in finished):
            same = finished[cell.key]
            stored = next((s for s in same if s.path == self._file(cell)), same[0])
            record = stored.record.model_copy(update=dict(cell))
            if stored.path != self._file(cell) or record != stored.record:
                renamed.append((record, stored.arrays()))
        manifest = Manifest(name=name, cells=listed, compare=list(compare))
        try:
            write_text(self._manifest, manifest.model_dump_json(indent=1))
        except OSError as error:
            raise InputError(
                f"Cannot write results to {self.path}: {error.strerror}. Choose another --out."
            ) from error
        for record, arrays in renamed:
            self._write(record, arrays)

    def save(self, cell: CellInfo, outcome: Outcome) -> None:
        facts = dict(vars(outcome))
        arrays = dict(facts.pop("arrays"))
        for name, table in facts.pop("tables").items():
            for column, values in table.items():
                numeric = pd.api.types.is_numeric_dtype(values)
                arrays[f"tables/{name}/{column}"] = np.array(values, None if numeric else str)
        created = datetime.now(UTC).isoformat(timespec="seconds")
        self._write(Record(**dict(cell), **facts, packages=_packages(), created=created), arrays)

    def _write(self, record: Record, arrays: Mapping[str, Any]) -> None:
        """Arrays first: a record is current only once it exists and names their hash."""
        file = self._file(record)
        if arrays:
            with replacing(file.with_suffix(".npz")) as scratch:
                np.savez_compressed(scratch, **arrays)
                record = record.model_copy(update={"arrays_sha256": file_digest(scratch)})
        write_text(file, record_text(record))


def record_text(record: Record) -> str:
    fields = record.model_dump(mode="json")
    lines = [f"{json.dumps(key)}: {json.dumps(fields[key])}" for key in fields]
    return "{\n" + ",\n".join(lines) + "\n}\n"


class DamagedError(InputError):
    """A result file that cannot be read."""


S = TypeVar("S", bound=_Stored)


def _read(path: Path, kind: type[S]) -> S:
    try:
        data = json.loads(path.read_bytes())
        if not data["format"] > FORMAT:
            return kind.model_validate(data)
    except (ValueError, ValidationError, KeyError, TypeError) as error:
        raise DamagedError(
            f"{path} is damaged, or not a result file. Run its suite again, or remove it."
        ) from error
    raise InputError(
        f"{path} has format {data['format']}, and this version reads up to {FORMAT}. "
        "Upgrade lm-brain-harness."
    )


def read_record(path: Path) -> StoredRecord:
    return StoredRecord(_read(path, Record), path)


def safe_name(name: str) -> str:
    """A name reduced to what any file system and URL takes. It need not be unique."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:60] or "unnamed"


def file_stem(name: str) -> str:
    """The name itself where that is safe and, on any file system, unique; else with a digest."""
    safe = safe_name(name)
    return name if name == safe.lower() else f"{safe}-{digest(name)[:8]}"


@cache
def _packages() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
