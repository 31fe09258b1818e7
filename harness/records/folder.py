"""A folder of results: which files hold a cell, and the order of writing that survives a kill."""

import platform
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.base.digests import digest, file_digest
from harness.base.file_names import file_stem, safe_name
from harness.base.locations import replacing, write_text
from harness.base.ownership import OwnedFolder
from harness.records.format import (
    CellInfo,
    DamagedError,
    ListedCell,
    Manifest,
    Outcome,
    Record,
    read_stored,
    record_text,
)
from harness.records.pairs import Pair
from harness.records.staleness import why_stale

_FAILED = ".rerun-failed.json"  # It sorts after the record beside it, and so is the one shown.
_PACKAGES = ("lm-brain-harness", "numpy", "scipy", "scikit-learn", "torch", "transformers")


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
            return _chosen(file, prefix, only)

    def table(self, name: str) -> pd.DataFrame:
        """A table that the metric added; empty if it added none of that name."""
        return pd.DataFrame(self.arrays(f"tables/{name}/"))


@dataclass(frozen=True)
class HeldRecord(StoredRecord):
    """A record that was never written, with its arrays."""

    held: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, cell: CellInfo, outcome: Outcome) -> "HeldRecord":
        facts = dict(vars(outcome))
        arrays = dict(facts.pop("arrays"))
        for name, table in facts.pop("tables").items():
            for column, values in table.items():
                numeric = pd.api.types.is_numeric_dtype(values)
                arrays[f"tables/{name}/{column}"] = np.array(values, None if numeric else str)
        created = datetime.now(UTC).isoformat(timespec="seconds")
        record = Record(**dict(cell), **facts, packages=_packages(), created=created)
        return cls(Record(**_whole(record)), Path(), arrays)

    @property
    def whole(self) -> bool:
        return True

    def arrays(self, prefix: str = "", only: str = "") -> dict[str, np.ndarray]:
        return _chosen(self.held, prefix, only)


def _chosen(arrays: Mapping[str, np.ndarray], prefix: str, only: str) -> dict[str, np.ndarray]:
    names = (name for name in arrays if name.startswith(prefix) and re.match(only, name))
    return {name[len(prefix) :]: arrays[name] for name in names}


@dataclass(frozen=True)
class ResultFolder:
    path: Path

    @property
    def _manifest(self) -> Path:
        return self.path / "manifest.json"

    def _file(self, cell: CellInfo) -> Path:
        return self.path / "records" / f"{record_stem(cell)}.json"

    def saved(self, model: str, seed: int, benchmark: str) -> Path:
        """Where a cell's `save` goes."""
        return self.path / "saved" / f"{file_stem(model)}.{seed}.{file_stem(benchmark)}"

    def check(self) -> None:
        """Refuse a folder in which records could not be kept without replacing a user's file."""
        owned = OwnedFolder(self.path, _is_manifest)
        owned.check([self._manifest, self.path / "records" / "record"])

    def files(self) -> list[Path]:
        return sorted(self.path.glob("records/[!.]*.json"))

    def manifest(self) -> Manifest | None:
        return read_stored(self._manifest, Manifest) if self._manifest.is_file() else None

    def finished(self) -> dict[str, list[StoredRecord]]:
        """Records that need not be made again, by key. A damaged one counts as missing."""
        found: dict[str, list[StoredRecord]] = {}
        for file in self.files():
            with suppress(DamagedError):
                stored = read_record(file)
                if stored.record.status != "failed" and stored.whole:
                    found.setdefault(stored.record.key, []).append(stored)
        return found

    def stale(self, cell: CellInfo) -> str:
        """Why the finished record under this cell's names is out of date. Empty without one."""
        old = self._finished_as(cell)
        return why_stale(old, cell) if old and old.key != cell.key else ""

    def _finished_as(self, cell: CellInfo) -> Record | None:
        with suppress(DamagedError, OSError):
            record = read_stored(self._file(cell), Record)
            return None if record.status == "failed" else record
        return None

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
            record = stored.record.model_copy(update=_whole(cell))
            self._file(cell).with_suffix(_FAILED).unlink(missing_ok=True)
            if stored.path != self._file(cell) or record != stored.record:
                renamed.append((record, stored.arrays()))
        manifest = Manifest(name=name, cells=listed, compare=list(compare))
        write_text(self._manifest, manifest.model_dump_json(indent=1))
        for record, arrays in renamed:
            self._write(record, arrays)

    def save(self, cell: CellInfo, outcome: Outcome) -> None:
        made = HeldRecord.of(cell, outcome)
        self._write(made.record, made.held)

    def _write(self, record: Record, arrays: Mapping[str, Any]) -> None:
        """An earlier record stays until this one is whole on disk, and a failure goes beside it."""
        file = self._file(record)
        if record.status == "failed" and self._finished_as(record):
            write_text(file.with_suffix(_FAILED), record_text(record))
            return
        with replacing(file) as text, ExitStack() as stack:
            if arrays:
                scratch = stack.enter_context(replacing(file.with_suffix(".npz")))
                np.savez_compressed(scratch, **arrays)
                record = record.model_copy(update={"arrays_sha256": file_digest(scratch)})
            text.write_text(record_text(record), encoding="utf-8", newline="\n")
        file.with_suffix(_FAILED).unlink(missing_ok=True)


def _whole(cell: CellInfo) -> dict[str, Any]:
    """Its fields as they read back from a file, with every default at any depth stated."""
    return dict(type(cell).model_validate(cell.model_dump(mode="json")))


def is_record_file(file: Path) -> bool:
    """Told by its name, which holds a digest, so that a damaged record is still the product's."""
    return bool(
        re.fullmatch(r"[\w-]+\.\d+\.[\w-]+(\.[0-9a-f]{8})+(\.rerun-failed)?\.(json|npz)", file.name)
    )


def _is_manifest(file: Path) -> bool:
    with suppress(DamagedError):
        return bool(read_stored(file, Manifest))
    return False


def read_record(path: Path) -> StoredRecord:
    return StoredRecord(read_stored(path, Record), path)


def record_stem(cell: CellInfo) -> str:
    model, benchmark = safe_name(cell.model.name), safe_name(cell.benchmark.name)
    return f"{model}.{cell.seed}.{benchmark}.{digest(cell.names)[:8]}"


@cache
def _packages() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
