"""A model's activations on a benchmark, with the labels that `precomputed` finds rows by."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import InstanceOf

from harness.base.errors import InputError
from harness.base.locations import caching
from harness.contracts.kinds import Benchmark, Context
from harness.data.folds import Fold
from harness.data.protocol import Protocol
from harness.data.stimuli import Stimuli
from harness.data.task import Task
from harness.data.texts import plain_stimuli
from harness.export.stimuli import item_table
from harness.extraction.devices import usable_device
from harness.extraction.predictors import Activations, read_predictors
from harness.plan.cells import plan_cells
from harness.plan.checks import check_cells
from harness.suite.loading import load_suite

if TYPE_CHECKING:
    import xarray as xr

_TAKEN = {"id", "document", "text", "text_read", "onset", "offset", "time", "frame", "unit"}


@dataclass(frozen=True)
class ActivationFile:
    """All the tasks' rows, each once."""

    parts: Sequence[tuple[Task, Activations]]

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return pd.concat([_labels(*part) for part in self.parts], ignore_index=True)

    @property
    def _key(self) -> list[str]:
        return ["id"] if "id" in self._rows else ["document", "time"]

    @cached_property
    def _first(self) -> np.ndarray:
        """For each row, the first that has its key."""
        groups = self._rows.groupby(self._key, sort=False).ngroup().to_numpy()
        return np.unique(groups, return_index=True)[1][groups]

    @property
    def _kept(self) -> np.ndarray:
        return self._first == np.arange(len(self._first))

    def labels(self) -> "xr.Dataset":
        import xarray as xr

        rows = self._rows[self._kept].dropna(axis=1, how="all")
        dimension = "id" if "id" in rows else "frame"
        columns = {str(name): np.array(values.tolist()) for name, values in rows.items()}
        return xr.Dataset(coords={name: (dimension, values) for name, values in columns.items()})

    @property
    def layers(self) -> list[str]:
        return self.parts[0][1].layers

    def layer(self, layer: str) -> "xr.Dataset":
        """One layer as a variable, under a name that NetCDF takes."""
        import xarray as xr

        arrays = [activations[layer] for _, activations in self.parts]
        if len({array.shape[1] for array in arrays}) > 1:
            raise InputError(_apart(f"layer {layer} other widths"))
        values = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        if not self._kept.all():
            gap = np.abs(values - values[self._first]).max(axis=1)
            if gap.max() > 1e-4 * np.abs(values).max():
                row = self._rows.loc[gap.argmax(), self._key].tolist()
                raise InputError(_apart(f"{row[0]!r} other activations"))
            values = values[self._kept]
        name = re.sub(r"[^\w.-]", ".", layer)
        name = f"layer_{name}" if name.lower() in _TAKEN or not name[:1].isalnum() else name
        dimensions = "id" if "id" in self._rows else "frame", f"unit_{name}"
        if self._one_width:
            dimensions = dimensions[0], "unit"
        return xr.Dataset({name: (dimensions, np.asarray(values), {"layer": layer})})

    @cached_property
    def _one_width(self) -> bool:
        return len({len(self.parts[0][1].origins(layer)) for layer in self.layers}) == 1

    def write(self, path: Path, facts: Mapping[str, Any]) -> None:
        """A layer at a time, so that only one is in memory."""
        self.labels().assign_attrs(facts).to_netcdf(path, engine="netcdf4")
        for layer in self.layers:
            self.layer(layer).to_netcdf(path, "a", engine="netcdf4")


def _apart(what: str) -> str:
    return f"The benchmark's tasks give {what}. Give each group of subjects its own entry."


def _labels(task: Task, activations: Activations) -> pd.DataFrame:
    source = activations.source
    if (times := source.times) is not None:
        owners = np.repeat([each.id for each in task.stimuli.documents], [*map(len, times)])
        return pd.DataFrame({"document": owners, "time": np.concatenate(times)})
    read = {"text_read": source.stimuli.texts} if source.entry.texts else {}
    return item_table(task.stimuli).assign(**read)


class _Texts(Benchmark):
    """Plain texts, with nothing to score."""

    stimuli: InstanceOf[Stimuli]

    def tasks(self, protocol: Protocol) -> list[Task]:
        if not len(self.stimuli):
            raise InputError("There are no texts.")
        return [Task(stimuli=self.stimuli, protocol=protocol, folds=[Fold(self.stimuli.ids, ())])]


def read_activations(
    model: Any,
    benchmark: Any,
    device: str,
    plugins: Sequence[str | PathLike[str]],
) -> "xr.Dataset":
    import xarray as xr

    entries = str, Mapping, Benchmark, pd.DataFrame
    if texts := isinstance(benchmark, Iterable) and not isinstance(benchmark, entries):
        benchmark = _Texts(stimuli=plain_stimuli(benchmark))
    suite = load_suite({"models": [model], "benchmarks": [benchmark], "plugins": plugins})
    if len(suite.models[0].seeds) * len(suite.models) * len(suite.benchmarks) > 1:
        raise InputError("Give one model, seed and benchmark at a time: no `matrix`, one seed.")
    with suite.scope.entered(), caching(not texts):
        cell = plan_cells(suite)[0]
        if cell.model.learns or not cell.applicable:
            raise InputError(f"There are no activations of {cell.label}.")
        check_cells(suite, [] if texts else [cell])
        context = Context(usable_device(device), cell.seed)
        found = ActivationFile(
            [
                (t, read_predictors(cell.seeded, t, context, lambda _: None, cell.label).tested)
                for t in cell.benchmark.given
            ]
        )
        layers = xr.merge([found.layer(layer) for layer in found.layers])
        return layers.assign_coords(found.labels().coords).copy(deep=True)
