"""Scores of word-locked responses by time from the word's onset, and by sensor."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.analysis.cells import CellResult, Cells

COURSE_COLUMNS = [
    *("model", "seed", "benchmark", "region", "latency_ms", "layer", "metric"),
    *("score", "ci_low", "ci_high"),
]
SENSOR_COLUMNS = [
    *("model", "seed", "benchmark", "subject", "sensor", "type", "x", "y", "latency_ms"),
    *("metric", "score"),
]


def time_course(results: Cells) -> pd.DataFrame:
    """The headline metric in each time bin. `region` is empty for all sensors together."""
    rows = [
        (
            *(cell.model, cell.seed, cell.benchmark, target.rpartition("/")[0], detail.latency),
            *(layer, detail.metric, row.score, row.ci_low, row.ci_high),
        )
        for cell in results.cells
        if cell.status == "ok"
        for target, detail in sorted(
            ((name, own) for name, own in cell.record.targets.items() if own.latency is not None),
            key=lambda pair: (pair[0].rpartition("/")[0], pair[1].latency),
        )
        for layer in detail.scores
        if (row := cell.row(target, layer, detail.metric))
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
    targets = cell.record.targets.items()
    bins = {
        own.latency: own for name, own in targets if own.latency is not None and "/" not in name
    }
    for task in range(len(cell.record.benchmark.tasks) if bins and not cell.record.compact else 0):
        arrays = cell.arrays(f"task{task}/")
        latencies, layers = arrays["layout/latency"], arrays["layers"].tolist()
        distinct, bin_of = np.unique_inverse(latencies)
        details = [bins[latency] for latency in distinct]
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
