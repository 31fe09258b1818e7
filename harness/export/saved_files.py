"""The NetCDF files that `save` asks for, kept in step with their cell's record."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.base.errors import listing
from harness.base.file_names import safe_name
from harness.base.locations import replacing, write_text
from harness.contracts.readout import Readout
from harness.export.activations import Labelled
from harness.export.fits import write_fits
from harness.extraction.instances import Report
from harness.plan.cells import Cell
from harness.records.folder import ResultFolder
from harness.records.format import Outcome
from harness.scoring.layers import TaskScores

_KINDS = "activations", "predictions", "alphas", "weights"


@dataclass(frozen=True)
class SavedFiles:
    """Beside the files, `saved.json` has the cell's key, the kinds asked for and the sizes."""

    cell: Cell
    results: ResultFolder

    @cached_property
    def folder(self) -> Path:
        return self.results.saved(self.cell.model.name, self.cell.seed, self.cell.benchmark.name)

    def _stamp(self) -> dict[str, dict[str, int]]:
        """The files of each kind that is whole and of this cell's key."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            stamp = json.loads((self.folder / "saved.json").read_bytes())
            if stamp["key"] == self.cell.key:
                sizes = {file.name: file.stat().st_size for file in self.folder.glob("*.nc")}
                return {k: v for k, v in stamp["files"].items() if v.items() <= sizes.items()}
        return {}

    @property
    def missing(self) -> list[str]:
        wanted = self.cell.model.save if self.cell.applicable else ()
        return [kind for kind in _KINDS if kind in wanted and kind not in self._stamp()]

    @property
    def current(self) -> bool:
        return not self.missing

    @property
    def _staged(self) -> Path:
        """Where new files wait until the cell's new record is stored."""
        return self.folder / ".new"

    def settle(self, *, failed: bool) -> None:
        """Once the record is stored, put the new files in the place of those of another key."""
        if not failed and self.folder.is_dir():
            kept, stamp = self._stamp(), self._staged / "saved.json"
            for kind in (kind for kind in _KINDS if kind not in kept):
                for file in (*self.folder.glob(f"{kind}.nc"), *self.folder.glob(f"{kind}.*.nc")):
                    file.unlink()
            for file in [*self._staged.glob("[!.]*.nc"), stamp] if stamp.is_file() else []:
                file.replace(self.folder / file.name)
        shutil.rmtree(self._staged, ignore_errors=True)

    def write(self, scored: Sequence[TaskScores], outcome: Outcome, report: Report) -> list[str]:
        """Gives a note if the model or metric has none of some kind."""
        files: dict[str, dict[str, int]] = {kind: {} for kind in self.missing}
        shutil.rmtree(self._staged, ignore_errors=True)  # What a killed run left.
        if not files:
            return []
        parts = [(each.task, each.activations) for each in scored if each.activations]
        if "activations" in files and parts:
            with replacing(path := self._staged / "activations.nc") as scratch:
                Labelled(parts).write(scratch, self._facts(scored))
            files["activations"][path.name] = path.stat().st_size
        for index, metric in enumerate(self.cell.benchmark.metrics):
            kinds = [kind for kind in files if kind != "activations"]
            if kinds and isinstance(metric, Readout):
                for kind, path in self._write_fits(kinds, scored, index, outcome, report):
                    files[kind][path.name] = path.stat().st_size
        stamp = {"key": self.cell.key, "files": self._stamp() | files}
        write_text(self._staged / "saved.json", json.dumps(stamp, indent=1))
        absent = [kind for kind, written in files.items() if not written]
        return [f"This model and metric have no {listing(absent)} to save."] if absent else []

    def _write_fits(
        self,
        kinds: Sequence[str],
        scored: Sequence[TaskScores],
        index: int,
        outcome: Outcome,
        report: Report,
    ) -> Iterator[tuple[str, Path]]:
        scores = scored[index]
        part = f".{index}.{safe_name(scores.task.name)}" if len(scored) > 1 else ""
        paths = {kind: self._staged / f"{kind}{part}.nc" for kind in kinds}
        chosen = {
            name: [k for (task, _), k in zip(d.folds, d.chosen, strict=True) if task == index]
            for name, d in outcome.targets.items()
        }
        best = {name: layers for name, layers in chosen.items() if layers}
        facts = self._facts([scores]) | {"task": scores.task.name}
        with ExitStack() as stack:
            files = {k: stack.enter_context(_netcdf(path, facts)) for k, path in paths.items()}
            given = write_fits(files, scores, best, report)
        for kind, path in paths.items():
            if kind in given:
                yield kind, path
            else:
                path.unlink()

    def _facts(self, scored: Sequence[TaskScores]) -> dict[str, Any]:
        cell = self.cell
        facts = {"model": cell.model.name, "seed": cell.seed, "benchmark": cell.benchmark.name}
        simulated = any(scores.task.simulated for scores in scored)
        return facts | {"key": cell.key} | ({"data": "simulated"} if simulated else {})


@contextmanager
def _netcdf(path: Path, facts: dict[str, Any]) -> Iterator[Any]:
    from netCDF4 import Dataset

    with replacing(path) as scratch, Dataset(scratch, "w") as file:
        file.setncatts(facts)
        yield file
