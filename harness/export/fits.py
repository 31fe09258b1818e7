"""A readout's held-out predictions, penalties and weights as NetCDF, written chunk by chunk."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.contracts.predictions import Prediction
from harness.data.folds import Split
from harness.data.task import Task

if TYPE_CHECKING:
    from netCDF4 import Dataset

_BLOCK = 256  # Features and targets in each stored block of weights.


class FitFiles:
    """A file for each kind, filled with a task's predictions as they are scored."""

    def __init__(self, files: Mapping[str, "Dataset"], task: Task, layers: Sequence[str]) -> None:
        self._files, self.given = files, set[str]()
        self._origin = _origin(task)
        self._starts = np.cumsum([0, *(len(split.test) for split in task.splits)])
        for kind, file in files.items():
            _label(file, task, layers)
            _DEFINE[kind](file, task)

    def __call__(self, layer: int, split: Split, chunk: Prediction) -> None:
        files, fold = self._files if chunk.residuals is None else {}, split.index
        origin = self._origin[chunk.columns]
        if "predictions" in files:
            rows = slice(self._starts[fold], self._starts[fold + 1])
            files["predictions"]["predicted"][layer, rows, chunk.columns] = chunk.values + origin
            self.given.add("predictions")
        if "alphas" in files and chunk.alphas is not None:
            files["alphas"]["alpha"][layer, fold, chunk.columns] = chunk.alphas
            self.given.add("alphas")
        if "weights" in files and chunk.weights is not None:
            weights, intercepts = chunk.weights()
            files["weights"]["weight"][layer, fold, : len(weights), chunk.columns] = weights
            files["weights"]["intercept"][layer, fold, chunk.columns] = intercepts + origin
            self.given.add("weights")

    def add_choices(self, best: Mapping[str, Sequence[str]]) -> None:
        """`best` has each reported target's headline layer in each fold."""
        for file in self._files.values():
            _put(file, "summary", ("summary",), list(best))
            _put(file, "best_layer", ("summary", "fold"), list(best.values()))


def _origin(task: Task) -> np.ndarray:
    """What was taken from each target before it was fitted."""
    return np.zeros(len(task.targets)) if task.targets.origin is None else task.targets.origin


def _put(file: "Dataset", name: str, dimensions: tuple[str, ...], values: Any) -> None:
    values = np.asarray(values)
    for dimension, size in zip(dimensions, values.shape, strict=True):
        if dimension not in file.dimensions:
            file.createDimension(dimension, size)
    is_text = values.dtype.kind in "UO"
    variable = file.createVariable(name, str if is_text else values.dtype, dimensions)
    variable[:] = values.astype(object) if is_text else values
    if name not in dimensions:  # So that xarray takes it for a label.
        file.setncattr("coordinates", f"{file.__dict__.get('coordinates', '')} {name}".strip())


def _label(file: "Dataset", task: Task, layers: Sequence[str]) -> None:
    targets = task.targets
    _put(file, "layer", ("layer",), list(layers))
    _put(file, "fold", ("fold",), np.arange(len(task.splits)))
    _put(file, "target", ("target",), np.asarray(targets.ids, dtype=str))
    for name, labels in (("subject", targets.subjects), ("region", targets.regions)):
        if labels is not None:
            _put(file, name, ("target",), np.asarray(labels, dtype=str))
    if targets.coordinates is not None:
        for name, values in zip("xyz", np.asarray(targets.coordinates).T, strict=True):
            _put(file, name, ("target",), values)


def _predictions(file: "Dataset", task: Task) -> None:
    tested = np.concatenate([split.test for split in task.splits])
    _put(file, "row", ("row",), np.asarray(task.rows, dtype=str)[tested])
    _put(file, "group", ("row",), np.asarray(task.groups, dtype=str)[tested])
    _put(file, "row_fold", ("row",), [s.index for s in task.splits for _ in s.test])
    kind, origin = "f4" if task.targets.origin is None else "f8", _origin(task)
    file.createVariable("predicted", kind, ("layer", "row", "target"), fill_value=False)
    observed = file.createVariable("observed", kind, ("row", "target"), fill_value=False)
    for columns, values in task.targets.chunks():
        observed[:, columns] = values[tested] + origin[columns]


def _alphas(file: "Dataset", task: Task) -> None:
    file.createVariable("alpha", "f8", ("layer", "fold", "target"))


def _weights(file: "Dataset", task: Task) -> None:
    """Layers and folds may differ in width, so `feature` grows, and what is left over is NaN."""
    file.createDimension("feature", None)
    dimensions = "layer", "fold", "feature", "target"
    block = 1, 1, _BLOCK, min(_BLOCK, len(task.targets))
    file.createVariable("weight", "f4", dimensions, chunksizes=block, fill_value=np.nan)
    file.createVariable("intercept", "f8", ("layer", "fold", "target"))


_DEFINE = {"predictions": _predictions, "alphas": _alphas, "weights": _weights}
