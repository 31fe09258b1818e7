"""A readout's held-out predictions, penalties and weights as NetCDF, written chunk by chunk."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.contracts.readout import Prediction
from harness.extraction.instances import Report
from harness.scoring.layers import TaskScores

if TYPE_CHECKING:
    from netCDF4 import Dataset

_BLOCK = 256  # Features and targets in each stored block of weights.


def write_fits(
    files: Mapping[str, "Dataset"],
    scores: TaskScores,
    best: Mapping[str, Sequence[str]],
    report: Report,
) -> set[str]:
    """Fit again, and fill the file of each kind. Gives the kinds that the readout has.

    `best` has each reported target's headline layer in each fold.
    """
    task, given = scores.task, {"predictions"}
    for kind, file in files.items():
        _label(file, scores, best)
        _DEFINE[kind](file, scores)
    starts = np.cumsum([0, *(len(split.test) for split in task.splits)])

    def write(chunk: Prediction, layer: int, fold: int) -> None:
        if "predictions" in files:
            rows = slice(starts[fold], starts[fold + 1])
            files["predictions"]["predicted"][layer, rows, chunk.columns] = chunk.values
        if "alphas" in files and chunk.alphas is not None:
            files["alphas"]["alpha"][layer, fold, chunk.columns] = chunk.alphas
            given.add("alphas")
        if "weights" in files and chunk.weights is not None:
            weights, intercepts = chunk.weights()
            files["weights"]["weight"][layer, fold, : len(weights), chunk.columns] = weights
            files["weights"]["intercept"][layer, fold, chunk.columns] = intercepts
            given.add("weights")

    for index, layer in enumerate(scores.layers):
        for fold, split in enumerate(task.splits):
            for chunk in scores.predict(layer, split):
                write(chunk, index, fold)
            report((index + (fold + 1) / len(task.splits)) / len(scores.layers))
    return given & set(files)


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


def _label(file: "Dataset", scores: TaskScores, best: Mapping[str, Sequence[str]]) -> None:
    targets = scores.task.targets
    _put(file, "layer", ("layer",), list(scores.layers))
    _put(file, "fold", ("fold",), np.arange(len(scores.task.splits)))
    _put(file, "target", ("target",), np.asarray(targets.ids, dtype=str))
    for name, labels in (("subject", targets.subjects), ("region", targets.regions)):
        if labels is not None:
            _put(file, name, ("target",), np.asarray(labels, dtype=str))
    if targets.coordinates is not None:
        for name, values in zip("xyz", np.asarray(targets.coordinates).T, strict=True):
            _put(file, name, ("target",), values)
    if best:
        _put(file, "summary", ("summary",), list(best))
        _put(file, "best_layer", ("summary", "fold"), list(best.values()))


def _predictions(file: "Dataset", scores: TaskScores) -> None:
    task = scores.task
    tested = np.concatenate([split.test for split in task.splits])
    _put(file, "row", ("row",), np.asarray(task.rows, dtype=str)[tested])
    _put(file, "group", ("row",), np.asarray(task.groups, dtype=str)[tested])
    _put(file, "row_fold", ("row",), [s.index for s in task.splits for _ in s.test])
    file.createVariable("predicted", "f4", ("layer", "row", "target"), fill_value=False)
    observed = file.createVariable("observed", "f4", ("row", "target"), fill_value=False)
    for columns, values in task.targets.chunks():
        observed[:, columns] = values[tested]


def _alphas(file: "Dataset", scores: TaskScores) -> None:
    file.createVariable("alpha", "f8", ("layer", "fold", "target"))


def _weights(file: "Dataset", scores: TaskScores) -> None:
    """Layers and folds may differ in width, so `feature` grows, and what is left over is NaN."""
    file.createDimension("feature", None)
    dimensions = "layer", "fold", "feature", "target"
    block = 1, 1, _BLOCK, min(_BLOCK, len(scores.task.targets))
    file.createVariable("weight", "f4", dimensions, chunksizes=block, fill_value=np.nan)
    file.createVariable("intercept", "f8", ("layer", "fold", "target"))


_DEFINE = {"predictions": _predictions, "alphas": _alphas, "weights": _weights}
