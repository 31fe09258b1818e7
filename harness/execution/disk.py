"""How much a run will write, and whether there is room for it."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ByteSize

from harness.base.errors import InputError
from harness.base.locations import cache_dir
from harness.contracts.readout import Readout
from harness.export.saved_files import SavedFiles
from harness.plan.cells import Cell
from harness.records.folder import ResultFolder

_FLOAT = 4


@dataclass(frozen=True)
class Needs:
    """In bytes."""

    cache: int = 0
    saved: int = 0
    exact: bool = True
    """Whether it counts all: not tuned weights, nor layers whose width is not known ahead."""


def readable(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True, separator=" ")


def needs(cells: Sequence[Cell], folder: ResultFolder) -> Needs:
    sizes: dict[tuple[str, str], int] = {}
    for source in (each for cell in cells for each in cell.extractions() if each.uses_cache):
        entry, rows, widths = source.cached, source.rows, source.widths
        for layer in widths.keys() - entry.find(list(widths)).keys():
            sizes[entry.key, layer] = rows * (widths[layer] or 0) * _FLOAT
    tuned = any(cell.applicable and cell.model.learns for cell in cells)
    saved = sum(_saved(cell, SavedFiles(cell, folder).missing) for cell in cells)
    return Needs(sum(sizes.values()), saved, all(sizes.values()) and not tuned)


def _saved(cell: Cell, kinds: Sequence[str]) -> int:
    if not kinds:
        return 0
    values = 0
    for task, metric in zip(cell.benchmark.tasks, cell.benchmark.metrics, strict=True):
        widths = cell.strategy.widths(task)
        units = sum(width or 0 for width in widths.values())
        sizes = {"activations": units and units * cell.seeded.on(task).rows}
        if isinstance(metric, Readout):
            delays = task.features(np.arange(len(task.stimuli), dtype=float)[:, None]).shape[1]
            targets, folds = len(task.targets), len(task.folds)
            sizes["predictions"] = (
                (len(widths) + 1) * targets * sum(len(f.test) for f in task.folds)
            )
            sizes["alphas"] = 2 * len(widths) * folds * targets
            sizes["weights"] = units * delays * folds * targets
        values += sum(sizes.get(kind, 0) for kind in kinds)
    return values * _FLOAT


def check_room(cells: Sequence[Cell], folder: ResultFolder, *, cache: bool = True) -> None:
    """Refuse a run that cannot fit. `cache` says whether the cache is on this machine."""
    wanted = needs(cells, folder)
    fixes = (
        "Prune with `harness cache`, move HARNESS_CACHE_DIR, or set `layers` or `cache: false`.",
        "Choose another --out, or `save` less.",
    )
    places = (cache_dir(), wanted.cache if cache else 0), (folder.path, wanted.saved)
    taken: Counter[int] = Counter()
    for (path, size), fix in zip(places, fixes, strict=True):
        if size:
            existing = _nearest(path)
            taken[disk := existing.stat().st_dev] += size
            if taken[disk] > (free := shutil.disk_usage(existing).free):
                raise InputError(
                    f"The run needs {readable(taken[disk])} on the disk of {path}, which has "
                    f"{readable(free)} free. {fix}"
                )


def _nearest(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if each.exists())
