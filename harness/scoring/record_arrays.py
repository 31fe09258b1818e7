"""The arrays that are kept beside a record, so that comparisons need no model or data."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from harness.records.format import TargetDetail
from harness.scoring.aggregation import Stacked
from harness.scoring.examples import example_arrays


def task_arrays(
    source: Stacked, details: Mapping[str, TargetDetail]
) -> Iterator[tuple[str, np.ndarray]]:
    """All that later comparisons need of a task; docs/result-files.md lists the names."""
    task, folds = source.task, source.scores.folds
    parcels, parcel_of = task.targets.parcels
    yield "layers", np.array(source.scores.layers)
    yield "targets", source.ids
    yield "parcels", parcels
    yield "target_parcels", parcel_of
    if task.targets.coordinates is not None:
        yield "coordinates", task.targets.coordinates
        yield "mni", np.array(task.targets.mni)
    for name, facts in task.targets.layout.items():
        yield f"layout/{name}", np.asarray(facts)
    for metric, values in source.values.items():
        yield f"scores/{metric}", values.astype(np.float32)
        if (weights := source.weights[metric]) is not None:
            yield f"weights/{metric}", (weights / weights.sum(axis=0)).astype(np.float32)

    tested = np.concatenate([split.test for split in task.splits])
    fold_of = np.concatenate([np.full(len(split.test), split.index) for split in task.splits])
    units = pd.MultiIndex.from_arrays([fold_of, np.asarray(task.groups, dtype=str)[tested]])
    unit_of, distinct = units.factorize(sort=True)
    sizes = np.bincount(unit_of)
    yield "group_folds", distinct.get_level_values(0).to_numpy(int)
    yield "groups", distinct.get_level_values(1).to_numpy(str)
    yield "group_sizes", sizes
    for metric in folds[0][0].rows:
        sums = np.zeros((len(folds), len(sizes), len(parcels)))
        for total, layer in zip(sums, folds, strict=True):
            np.add.at(total, unit_of, np.vstack([fold.rows[metric] for fold in layer]))
        yield f"group_scores/{metric}", (sums / sizes[:, None]).astype(np.float32)

    if folds[0][0].errors is not None:
        errors = np.array([np.vstack([f.errors for f in layer]) for layer in folds], np.float32)  # type: ignore[misc]
        at_best = np.empty(errors.shape[1:], np.float32)
        for index, (subject, region) in enumerate(parcels):
            detail = details.get(region) or details.get("all") or details[f"subject:{subject}"]
            chosen = np.array([*map(source.scores.layers.index, detail.chosen_in(source.index))])
            at_best[:, index] = errors[chosen[fold_of], np.arange(len(tested)), index]
        yield "rows", np.asarray(task.rows, dtype=str)[tested]
        yield "row_folds", fold_of
        yield "row_errors", at_best
        yield from example_arrays(task).items()
