"""Scores that a suite expects, and how a run can miss one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pydantic import NonNegativeFloat, model_validator

from harness.base.errors import suggest
from harness.data.group import GROUP_MEAN
from harness.data.task import Task
from harness.options.plugin import Options, option_error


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

    def check_names(self, models: Sequence[str], benchmarks: Sequence[str]) -> None:
        for key, names in (("model", models), ("benchmark", benchmarks)):
            name = getattr(self, key)
            if name not in names:
                raise option_error(key, f"The suite has no {key} {name!r}. {suggest(name, names)}")

    def check_row(self, tasks: Sequence[Task], layers: Sequence[str]) -> None:
        """Refuse a target or layer that these tasks and layers cannot give."""
        targets: list[str] = []
        for task in tasks:
            if task.protocol.aggregation.overall:
                targets += ["all", task.name if task.reported_alone(len(tasks)) else ""]
            targets += [GROUP_MEAN] * task.fits_group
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
