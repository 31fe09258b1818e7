"""Scores that a suite expects, and the ways in which a run misses them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Self

from pydantic import NonNegativeFloat, model_validator

from harness.errors import InputError, suggest
from harness.options import Options, option_error

if TYPE_CHECKING:
    from harness.entries import BenchmarkEntry, ModelEntry
    from harness.report.results import CellResult, Results
    from harness.task import Task


class Expectation(Options):
    """One row of `scores.csv` and its value. A model with several seeds is held to their mean."""

    model: str
    """A model's name in the suite."""
    benchmark: str
    """A benchmark's name in the suite."""
    target: str = "all"
    """Or a region, a response column, or such as `subject:018`."""
    layer: str = "best"
    """`best` is the headline."""
    metric: str | None = None
    """Default: the target's headline metric."""
    score: float | None = None
    """The raw score."""
    normalized: float | None = None
    """The score divided by the ceiling."""
    tolerance: NonNegativeFloat
    """The largest difference that passes."""

    @model_validator(mode="after")
    def _has_a_value(self) -> Self:
        if self.score is None and self.normalized is None:
            raise ValueError("Give the expected `score`, `normalized`, or both.")
        return self

    def check_names(
        self, models: Sequence[ModelEntry], benchmarks: Sequence[BenchmarkEntry]
    ) -> None:
        for key, entries in (("model", models), ("benchmark", benchmarks)):
            names, name = [entry.name for entry in entries], getattr(self, key)
            if name not in names:
                raise option_error(key, f"The suite has no {key} {name!r}. {suggest(name, names)}")

    def check_row(self, tasks: Sequence[Task], layers: Sequence[str]) -> None:
        """Refuse a target or layer that these tasks and layers cannot give."""
        targets: list[str] = []
        for task in tasks:
            if task.protocol.aggregation.overall:
                targets += ["all", task.name if len(tasks) > 1 else ""]
            for subject, region in task.targets.parcels[0].tolist():
                targets += [region, subject and f"subject:{subject}"]
        for key, known in (("target", targets), ("layer", ["best", *layers])):
            choices, name = list(dict.fromkeys(filter(None, known))), getattr(self, key)
            if name not in choices:
                raise option_error(key, f"No {key} {name!r} is scored. {suggest(name, choices)}")


@dataclass(frozen=True)
class Miss:
    """An expected value that a run did not give."""

    expectation: Expectation
    column: str
    """`score` or `normalized`."""
    found: float | None
    """`None` where the run has no such value; `reason` then says why."""
    reason: str = ""

    def __str__(self) -> str:
        wanted = self.expectation
        value = getattr(wanted, self.column)
        outcome = self.reason
        if self.found is not None:
            outcome = f"found {self.found:.6g} ({self.found - value:+.2g})"
        return (
            f"{wanted.model} on {wanted.benchmark}, target {wanted.target}, layer {wanted.layer}: "
            f"expected {' '.join(filter(None, (wanted.metric, self.column)))} {value:g} "
            f"± {wanted.tolerance:g}, but {outcome}."
        )


def find_misses(expectations: Sequence[Expectation], results: Results) -> Iterator[Miss]:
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
