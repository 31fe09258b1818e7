"""The files that `save` asks for, kept in step with their cell's record."""

import json
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.base.errors import listing
from harness.base.file_names import safe_name
from harness.base.locations import replacing, write_text
from harness.base.ownership import OwnedFolder
from harness.contracts.readout import Readout
from harness.data.task import Task
from harness.export.activations import ActivationFile
from harness.export.design import design_table
from harness.export.fits import FitFiles
from harness.plan.cells import Cell
from harness.records.folder import ResultFolder
from harness.records.format import Outcome
from harness.report.pages.escape import csv_text
from harness.scoring.layers import TaskScores
from harness.scoring.strategies import Job, Watcher

_OF_FITS = "predictions", "alphas", "weights"
_KINDS = dict.fromkeys(("activations", *_OF_FITS), ".nc") | {"design": ".csv"}


@dataclass(frozen=True)
class SavedFiles:
    """Beside the files, `saved.json` has the cell's key, the kinds asked for and the sizes."""

    cell: Cell
    results: ResultFolder

    @cached_property
    def folder(self) -> Path:
        return self.results.saved(self.cell.model.name, self.cell.seed, self.cell.benchmark.name)

    def stamp(self) -> dict[str, dict[str, int]]:
        """The files of each kind that is whole and of this cell's key."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            stamp = json.loads((self.folder / "saved.json").read_bytes())
            if stamp["key"] == self.cell.key:
                sizes = {file.name: file.stat().st_size for file in self.folder.glob("*.*")}
                return {k: v for k, v in stamp["files"].items() if v.items() <= sizes.items()}
        return {}

    @property
    def missing(self) -> list[str]:
        wanted = self.cell.model.save if self.cell.applicable else ()
        return [kind for kind in _KINDS if kind in wanted and kind not in self.stamp()]

    @property
    def current(self) -> bool:
        return not self.missing

    @property
    def staged(self) -> Path:
        """Where new files wait until the cell's new record is stored."""
        return self.folder / ".new"

    def _listed(self) -> set[Path]:
        """The files that the product wrote here, under any key, as its stamps list them."""
        found = set()
        for stamp in (self.folder / "saved.json", self.staged / "saved.json"):
            with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
                kinds = json.loads(stamp.read_bytes())["files"].values()
                found |= {stamp, *(self.folder / Path(name).name for own in kinds for name in own)}
        return found

    def check(self) -> None:
        if missing := self.missing:
            names = [self.folder / f"{kind}{_KINDS[kind]}" for kind in missing]
            patterns = (f"{kind}.[0-9]*{_KINDS[kind]}" for kind in missing)
            parts = (file for pattern in patterns for file in self.folder.glob(pattern))
            owned = OwnedFolder(self.folder, self._listed().__contains__)
            owned.check([*names, *parts, self.folder / "saved.json"])

    def settle(self, *, failed: bool) -> None:
        """Once the record is stored, put the new files in the place of those of another key."""
        if not failed and self.folder.is_dir():
            kept = {name for own in self.stamp().values() for name in own}
            files = [
                f for f in self._listed() if f.suffix in _KINDS.values() and f.name not in kept
            ]
            for file in [*files, self.folder / "saved.json"]:
                if (new := self.staged / file.name).is_file():
                    new.replace(file)
                elif file in files:
                    file.unlink(missing_ok=True)
        shutil.rmtree(self.staged, ignore_errors=True)


class Writer(ExitStack):
    """Writes what a cell lacks of its `save` while it is scored. Nothing old is touched."""

    def __init__(self, saved: SavedFiles) -> None:
        super().__init__()
        self._saved, self._cell, self._kinds = saved, saved.cell, saved.missing
        self._designs: dict[Path, Job] = {}
        self._fits: dict[int, tuple[FitFiles, dict[str, Path]]] = {}
        shutil.rmtree(saved.staged, ignore_errors=True)  # What a killed run left.

    def watchers(self, index: int, job: Job) -> list[Watcher]:
        """Opens the files for the fits of one task, if any are wanted."""
        part = f".{index}.{safe_name(job.task.name)}" if len(job.tasks) > 1 else ""
        if "design" in self._kinds and job.task.protocol.predictor:
            self._designs[self._saved.staged / f"design{part}.csv"] = job
        kinds = [kind for kind in self._kinds if kind in _OF_FITS]
        if not (kinds and isinstance(job.metric, Readout)):
            return []
        from netCDF4 import Dataset

        paths = {kind: self._saved.staged / f"{kind}{part}.nc" for kind in kinds}
        self._saved.staged.mkdir(parents=True, exist_ok=True)
        files = {kind: self.enter_context(Dataset(path, "w")) for kind, path in paths.items()}
        for file in files.values():
            file.setncatts(self._facts([job.task]) | {"task": job.task.name})
        fits = FitFiles(files, job.task, list(self._cell.strategy.widths(job.task)))
        self._fits[index] = fits, paths
        return [fits]

    def finish(self, scored: Sequence[TaskScores], outcome: Outcome) -> list[str]:
        """Closes and lists the files. Gives a note if the model or metric has none of a kind."""
        if not self._kinds:
            return []
        written: dict[str, list[Path]] = {kind: [] for kind in self._kinds}
        for index, (fits, paths) in self._fits.items():
            chosen = {name: detail.chosen_in(index) for name, detail in outcome.targets.items()}
            fits.add_choices({name: layers for name, layers in chosen.items() if layers})
            for kind in fits.given:
                written[kind].append(paths[kind])
        self.close()
        parts = [(each.task, each.activations) for each in scored if each.activations]
        if "activations" in written and parts:
            with replacing(path := self._saved.staged / "activations.nc") as scratch:
                ActivationFile(parts).write(scratch, self._facts([each.task for each in scored]))
            written["activations"].append(path)
        for path, job in self._designs.items():
            table = design_table(job).assign(model=self._cell.model.name, seed=self._cell.seed)
            write_text(
                path, csv_text(table.assign(simulated=True) if job.task.simulated else table)
            )
            written["design"].append(path)
        sizes = {k: {path.name: path.stat().st_size for path in own} for k, own in written.items()}
        stamp = {"key": self._cell.key, "files": self._saved.stamp() | sizes}
        write_text(self._saved.staged / "saved.json", json.dumps(stamp, indent=1))
        absent = [kind for kind, own in written.items() if not own]
        return [f"This model and metric have no {listing(absent)} to save."] if absent else []

    def _facts(self, tasks: Sequence[Task]) -> dict[str, Any]:
        cell = self._cell
        facts = {"model": cell.model.name, "seed": cell.seed, "benchmark": cell.benchmark.name}
        simulated = any(task.simulated for task in tasks)
        return facts | {"key": cell.key} | ({"data": "simulated"} if simulated else {})
