"""Scores of word-locked responses by time from the word's onset, and by sensor."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from harness.analysis.cells import CellResult, Cells
from harness.records.format import TargetDetail

COURSE_COLUMNS = [
    *("model", "seed", "benchmark", "region", "latency_ms", "layer", "metric"),
    *("score", "ci_low", "ci_high"),
]
SENSOR_COLUMNS = [
    *("model", "seed", "benchmark", "subject", "sensor", "type", "x", "y", "latency_ms"),
    *("metric", "score"),
]


def time_bins(targets: Mapping[str, TargetDetail]) -> dict[str, dict[float, str]]:
    """The names of the targets that are time bins, by region and then by rising latency. The region
    of all sensors together is `""`."""
    found: dict[str, dict[float, str]] = {}
    for name, detail in targets.items():
        if detail.latency is not None:
            found.setdefault(name.rpartition("/")[0], {})[detail.latency] = name
    return {region: dict(sorted(bins.items())) for region, bins in found.items()}


def time_course(results: Cells) -> pd.DataFrame:
    """The headline metric in each time bin. `region` is empty for all sensors together."""
    rows = [
        (
            *(cell.model, cell.seed, cell.benchmark, region, latency),
            *(layer, row.metric, row.score, row.ci_low, row.ci_high),
        )
        for cell in results.cells
        if cell.status == "ok"
        for region, bins in time_bins(cell.record.targets).items()
        for latency, target in bins.items()
        for layer in cell.record.targets[target].scores
        if (row := cell.row(target, layer, cell.record.targets[target].metric))
    ]
    frame = pd.DataFrame(rows, columns=COURSE_COLUMNS)
    return results.flagged(frame.astype(dict.fromkeys(COURSE_COLUMNS[-3:], float)), "model")


def sensor_scores(
    results: Cells, *, model: str | None = None, benchmark: str | None = None
) -> pd.DataFrame:
    """The headline metric of each sensor in each time bin, at the layers that the bin's `best`
    took. `x` and `y` place the sensor in a drawing, where its file had a position."""
    cells = results.select(model=model, benchmark=benchmark)
    tables = [table for cell in cells if cell.status == "ok" for table in _by_sensor(cell)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=SENSOR_COLUMNS)


def _by_sensor(cell: CellResult) -> Iterator[pd.DataFrame]:
    """A table for each task. A compact record has kept nothing by sensor."""
    bins = time_bins(cell.record.targets).get("")
    if not bins or cell.record.compact:
        return
    for task in range(len(cell.record.benchmark.tasks)):
        arrays = cell.arrays(f"task{task}/")
        latencies, layers = arrays["layout/latency"], arrays["layers"].tolist()
        distinct, bin_of = np.unique_inverse(latencies)
        details = [cell.record.targets[bins[latency]] for latency in distinct]
        metric = details[0].metric
        chosen = np.array([[*map(layers.index, own.chosen_in(task))] for own in details])[bin_of].T
        [by_fold] = np.take_along_axis(arrays[f"scores/{metric}"], chosen[None], axis=0)
        sizes = np.bincount(arrays["group_folds"], arrays["group_sizes"])
        weights = arrays.get(f"weights/{metric}", sizes if details[0].by_rows else None)
        x, y = arrays.get("layout/sensor_xy", np.full((len(latencies), 2), np.nan)).T
        values = (
            *(
                cell.model,
                cell.seed,
                cell.benchmark,
                arrays["parcels"][arrays["target_parcels"], 0],
            ),
            *(arrays["layout/sensor"], arrays.get("layout/sensor_type", ""), x, y, latencies),
            *(metric, np.average(by_fold, axis=0, weights=weights)),
        )
        yield pd.DataFrame(dict(zip(SENSOR_COLUMNS, values, strict=True)))
