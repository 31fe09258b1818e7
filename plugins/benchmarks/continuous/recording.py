"""A recording as its files give it: subjects, their runs, and each run's words and responses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from harness.api import InputError, Source

from .responses import Responses
from .words import Words

OVERRUN_SECONDS = 20.0


@dataclass(frozen=True, eq=False)
class Presentation:
    """What was measured while a subject met a run's words once."""

    responses: Responses
    confounds: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """One stretch of recording: its words, and the responses to each presentation of them."""

    name: str
    words: Words
    repeats: Sequence[Presentation]
    start: float = 0.0
    """The time of the first scan, on the words' clock."""

    @property
    def responses(self) -> Responses:
        return self.repeats[0].responses

    def check_timing(self, tr: float) -> None:
        """Refuse words and scans that cannot be of the same stretch of time."""
        count, shape = self.responses.shape[0], self.responses.shape
        end = self.start + count * tr
        first, last = self.words.onsets.min(), self.words.offsets.max()
        shared = min(last, end) - max(first, self.start)
        if last > end + OVERRUN_SECONDS or shared < max(end - self.start, last - first) / 2:
            turned = len(shape) == 2 and last <= self.start + shape[1] * tr < 2 * last
            hint = f" If the {shape[-1]} columns are the scans, transpose the array." * int(turned)
            raise InputError(
                f"{self.words.path}: the words run from {first:g} to {last:g} s, but the {count} "
                f"scans of {self.responses.path} from {self.start:g} to {end:g} s. Check `tr` "
                f"({tr:g} s), `start`, `time_unit`, and that the files belong together.{hint}"
            )


@dataclass(frozen=True, eq=False)
class Subject:
    """One person's runs, and what their columns are."""

    name: str
    runs: Sequence[Run]
    regions: Sequence[str] | None = None
    """One for each column."""
    columns: Sequence[str] | None = None
    """Distinct names. Default: their positions."""
    coordinates: np.ndarray | None = None
    mni: bool = False
    times: Sequence[str] | None = None
    """Each column's time bin, for responses to words."""
    layout: Mapping[str, np.ndarray] = field(default_factory=dict)
    """As `Targets.layout`."""
    span: float = 0.0
    """The seconds that the response to one word covers."""

    def __post_init__(self) -> None:
        first = self.runs[0].responses
        for run in self.runs:
            for other in (repeat.responses for repeat in run.repeats):
                if other.shape[1:] != first.shape[1:]:
                    ours, theirs = (" by ".join(map(str, x.shape[1:])) or 1 for x in (other, first))
                    raise InputError(
                        f"{other.path} has {ours} columns, but {first.path} has {theirs}. "
                        "All of a subject's files need the same columns, with time down the rows."
                    )
                if other.shape[0] != run.responses.shape[0]:
                    raise InputError(
                        f"{other.path} has {other.shape[0]} rows, but {run.responses.path} has "
                        f"{run.responses.shape[0]}. Repeats of a run need the same length."
                    )
        if self.regions is not None and len(self.regions) != self.width:
            raise InputError(
                f"{first.path} has {self.width} columns, but there are {len(self.regions)} "
                "regions. Name one region for each column."
            )

    @property
    def width(self) -> int:
        return self.runs[0].responses.width


@dataclass(frozen=True, eq=False)
class Recording:
    """What a `Continuous` benchmark reads from its files."""

    subjects: Sequence[Subject]
    tr: float | None
    """Seconds between scans, or `None` where each row belongs to a word."""
    test_runs: Sequence[str] = ()
    annotations: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """A value for each word of each run, where all subjects have the same words."""
    other_files: Sequence[Path] = ()
    official: bool | None = None
    simulated: bool = False
    notes: Sequence[str] = ()

    def sources(self, subjects: Sequence[Subject]) -> list[Source]:
        runs = [run for subject in subjects for run in subject.runs]
        paths = [run.words.path for run in runs]
        paths += [repeat.responses.path for run in runs for repeat in run.repeats]
        distinct = dict.fromkeys([*paths, *self.other_files])
        return [Source.of(path, official=self.official) for path in distinct]
