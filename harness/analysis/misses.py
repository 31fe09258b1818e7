"""Finds the expected scores that a run did not give."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from harness.analysis.cells import CellResult, Cells
from harness.base.errors import InputError
from harness.records.expectations import Expectation, Miss


def find_misses(expectations: Sequence[Expectation], results: Cells) -> Iterator[Miss]:
    for wanted in expectations:
        cells = results.select(model=wanted.model, benchmark=wanted.benchmark)
        for column in ("score", "normalized"):
            if (value := getattr(wanted, column)) is None:
                continue
            try:
                found = fmean(_value(wanted, column, cell) for cell in cells)
            except InputError as error:
                yield Miss(wanted, column, None, str(error))
            else:
                if not round(abs(found - value), 12) <= wanted.tolerance:
                    yield Miss(wanted, column, found)


def _value(wanted: Expectation, column: str, cell: CellResult) -> float:
    if cell.status != "ok":
        raise InputError(f"the cell's status is {cell.status.replace('_', ' ')!r}")
    place = wanted.target, wanted.layer
    rows = {row.metric: row for row in cell.record.scores if (row.target, row.layer) == place}
    if not rows:
        raise InputError("that target and layer have no score")
    metric = wanted.metric or cell.record.targets[wanted.target].metric
    if metric not in rows:
        raise InputError(f"the metrics are {', '.join(rows)}")
    if (value := getattr(rows[metric], column)) is None:
        raise InputError("that row has no ceiling")
    return float(value)
