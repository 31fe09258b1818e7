"""Reads the records of one or more folders, and settles which belong to the same cell."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from harness.analysis.cells import CellResult
from harness.analysis.results import Results
from harness.analysis.upgrades import renewed_benchmarks, renewed_models
from harness.base.errors import InputError
from harness.records.folder import ResultFolder, StoredRecord, read_record
from harness.records.format import DamagedError, ListedCell, Manifest
from harness.records.pairs import Pair

_Labels = dict[tuple[str, str], str]


@dataclass(frozen=True)
class Merged:
    """The cells of some folders, each once."""

    manifest: Manifest
    records: Sequence[StoredRecord | None]
    """One for each of the manifest's cells."""

    @property
    def results(self) -> Results:
        model, benchmark = _labels(self.manifest.cells, self.records)
        cells: dict[bool, list[CellResult]] = {False: [], True: []}
        for c, stored in zip(self.manifest.cells, self.records, strict=True):
            names = model[c.model, c.model_key], c.seed, benchmark[c.benchmark, c.benchmark_key]
            cells[c.reference].append(CellResult(*names, stored))
        return Results(self.manifest.name, cells[False], (), cells[True], self.manifest.compare)


def merge(folders: Iterable[str | PathLike[str]]) -> Merged:
    """Entries that share a name but not their content stay apart. Of two results for one cell, a
    finished one counts before a failed one, and then that of later versions, or the newer."""
    manifests, offers = [], list[tuple[ListedCell, StoredRecord | None]]()
    for folder in (ResultFolder(Path(path)) for path in folders):
        manifest = folder.manifest()
        records = {ListedCell.of(s.record): s for s in _records(folder, manifest is not None)}
        if manifest is None and not records:
            raise InputError(f"{folder.path} holds no results. Name the --out folder of a run.")
        manifests.append(manifest or Manifest(name=folder.path.resolve().name, cells=[*records]))
        offers += [(cell, records.get(cell)) for cell in manifests[-1].cells]
    model, benchmark = _labels([cell for cell, _ in offers], [stored for _, stored in offers])
    found: dict[tuple[str, int, str], tuple[ListedCell, StoredRecord | None]] = {}
    for cell, stored in offers:
        names = (
            model[cell.model, cell.model_key],
            cell.seed,
            benchmark[cell.benchmark, cell.benchmark_key],
        )
        if names not in found or _preference(stored) > _preference(found[names][1]):
            found[names] = cell, stored
    cells = [cell for cell, _ in found.values()]
    pairs = dict.fromkeys(pair for each in manifests for pair in _pairs(each, model, benchmark))
    name = " + ".join(dict.fromkeys(n for each in manifests for n in each.name.split(" + ")))
    listed = Manifest(name=name, cells=cells, compare=[*pairs])
    return Merged(listed, [stored for _, stored in found.values()])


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


def _preference(stored: StoredRecord | None) -> tuple[bool, int, str]:
    if stored is None:
        return False, 0, ""
    return (
        stored.record.status != "failed",
        sum(stored.record.versions.values()),
        stored.record.created,
    )


def _labels(
    cells: Sequence[ListedCell], stored: Iterable[StoredRecord | None]
) -> tuple[_Labels, _Labels]:
    """What to call each model and each benchmark, by its name and key."""
    records = [each.record for each in stored if each]
    return (
        _distinct([(c.model, c.model_key) for c in cells], renewed_models(records)),
        _distinct([(c.benchmark, c.benchmark_key) for c in cells], renewed_benchmarks(records)),
    )


def _distinct(entries: Sequence[tuple[str, str]], renewed: _Labels) -> _Labels:
    latest = {entry: renewed.get(entry, entry[1]) for entry in entries}
    counts = Counter(name for name, _ in {(name, key) for (name, _), key in latest.items()})
    return {
        (name, key): name if counts[name] == 1 else f"{name} [{now[:6]}]"
        for (name, key), now in latest.items()
    }
