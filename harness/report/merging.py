"""Reads the records of one or more folders, and settles which belong to the same cell."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from harness.errors import InputError
from harness.folder import ResultFolder, StoredRecord, read_record
from harness.pairs import Pair
from harness.records import DamagedError, ListedCell, Manifest
from harness.report.results import CellResult, Results

_Labels = dict[tuple[str, str], str]


@dataclass(frozen=True)
class Merged:
    """The cells of some folders, each once."""

    manifest: Manifest
    records: Sequence[StoredRecord | None]
    """One for each of the manifest's cells."""

    @property
    def results(self) -> Results:
        model, benchmark = _labels(self.manifest.cells)
        cells: dict[bool, list[CellResult]] = {False: [], True: []}
        for c, stored in zip(self.manifest.cells, self.records, strict=True):
            names = model[c.model, c.model_key], c.seed, benchmark[c.benchmark, c.benchmark_key]
            cells[c.reference].append(CellResult(*names, stored))
        return Results(self.manifest.name, cells[False], (), cells[True], self.manifest.compare)


def merge(folders: Iterable[str | PathLike[str]]) -> Merged:
    """Entries that share a name but not their content stay apart. Of two results for one cell, a
    finished one counts before a failed one, and then the newer."""
    found: dict[tuple[str, str, int, str, str], tuple[ListedCell, StoredRecord | None]] = {}
    manifests = []
    for folder in (ResultFolder(Path(path)) for path in folders):
        manifest = folder.manifest()
        records = {ListedCell.of(s.record): s for s in _records(folder, manifest is not None)}
        if manifest is None and not records:
            raise InputError(f"{folder.path} holds no results. Name the --out folder of a run.")
        manifests.append(manifest or Manifest(name=folder.path.resolve().name, cells=[*records]))
        for cell in manifests[-1].cells:
            identity = cell.model, cell.model_key, cell.seed, cell.benchmark, cell.benchmark_key
            offer = cell, records.get(cell)
            found[identity] = max(
                found.get(identity, offer), offer, key=lambda x: _preference(x[1])
            )
    cells = [cell for cell, _ in found.values()]
    pairs = dict.fromkeys(pair for each in manifests for pair in _pairs(each, *_labels(cells)))
    name = " + ".join(dict.fromkeys(n for each in manifests for n in each.name.split(" + ")))
    listed = Manifest(name=name, cells=cells, compare=[*pairs])
    return Merged(listed, [stored for _, stored in found.values()])


def load_results(folders: Iterable[str | PathLike[str]]) -> Results:
    return merge(folders).results


def _pairs(manifest: Manifest, model: _Labels, benchmark: _Labels) -> Iterable[Pair]:
    """A suite's comparisons, under the names that its entries have among merged results."""
    models = {c.model: model[c.model, c.model_key] for c in manifest.cells}
    benchmarks = {c.benchmark: benchmark[c.benchmark, c.benchmark_key] for c in manifest.cells}
    for pair in manifest.compare:
        names = {"a": models.get(pair.a, pair.a), "b": models.get(pair.b, pair.b)}
        where = pair.benchmark and benchmarks.get(pair.benchmark, pair.benchmark)
        yield pair.model_copy(update=names | {"benchmark": where})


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


def _labels(cells: Sequence[ListedCell]) -> tuple[_Labels, _Labels]:
    """What to call each model and each benchmark, by its name and key."""
    return (
        _distinct((cell.model, cell.model_key) for cell in cells),
        _distinct((cell.benchmark, cell.benchmark_key) for cell in cells),
    )


def _distinct(entries: Iterable[tuple[str, str]]) -> _Labels:
    keys = defaultdict(set)
    for name, key in entries:
        keys[name].add(key)
    return {
        (name, key): name if len(same) == 1 else f"{name} [{key[:6]}]"
        for name, same in keys.items()
        for key in same
    }
