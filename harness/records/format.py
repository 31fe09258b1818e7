"""The stored form of results: a JSON record per cell, its arrays, and the suite's list of cells.

Every later release must open what this one writes, so add fields with defaults, and for any
other change raise `FORMAT` and migrate in `read_stored`.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from harness.base.errors import InputError
from harness.data.cards import DataCard, Preparation
from harness.records.pairs import Pair

FORMAT = 1

Status = Literal["ok", "failed", "not_applicable"]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=(), defer_build=True)


class PluginInfo(_Stored):
    name: str
    use: str
    version: int
    options: dict[str, Any]
    citation: str = ""
    key: str
    """Equal for the same weights and code (a model), or data and protocol (a benchmark)."""
    sweep: str | None = None
    """For an entry that a `matrix` made: the name that it shares with the rest, such as `m-{n}`."""
    variables: dict[str, bool | int | float | str] = {}
    """Its values of the matrix's variables."""


class SourceInfo(_Stored):
    file: str
    sha256: str
    official: bool | None


class ModelInfo(PluginInfo):
    layers: tuple[str, ...] | None = None
    reading: dict[str, Any] = {}
    """The model entry's changes to the protocol's reading."""
    entry: dict[str, Any] = {}
    """Any of the entry's `transforms`, `texts` and `fit_on`."""
    sources: list[SourceInfo] = []
    """The files that its options and `texts` name, such as precomputed activations."""


class TaskInfo(_Stored):
    name: str
    rows: int
    groups: int
    targets: int
    folds: int
    shuffled: bool
    planned: bool = True
    """Whether the folds are just what the protocol's plan gives, not the benchmark's own."""
    protocol: dict[str, Any]
    fits_group: bool = False
    """Whether readouts were fitted to the subjects' mean, rather than to each subject."""
    labels: tuple[str, ...] = ()
    """What the names of its reported targets are made of: `region`, `measure`, `class`, `time`."""
    training: int | None = None
    """The training rows of its first fold: 0 where nothing is fitted. Older records do not say."""
    preparation: Preparation | None = None


class BenchmarkInfo(PluginInfo):
    protocol: str
    overrides: tuple[str, ...]
    simulated: bool
    sources: list[SourceInfo]
    tasks: list[TaskInfo]
    plots: list[dict[str, Any]] = []
    controls: dict[str, list[dict[str, Any]]] = {}
    domain: str | None = None
    """What was predicted, as `Task.domain` declares it. The first release did not say."""
    card: DataCard = DataCard()
    leak_check: str = ""
    """The model that was scored beside the ranking as a leak check, if one was."""


class CellInfo(_Stored):
    """What is known of a cell before it runs."""

    key: str
    model: ModelInfo
    seed: int
    benchmark: BenchmarkInfo
    reference: bool = False
    """Whether the protocol added the model, to show beside the ranking."""
    versions: dict[str, int] = {}
    """Those of the core and of each plugin, such as `metric ridge`. The first release kept none."""
    parts: dict[str, str] = {}
    """Digests of the other things in the key, such as the folds, under words for them."""
    citations: list[str] = []
    """BibTeX of the other plugins that have a part in it, such as its metric and controls."""

    @property
    def names(self) -> tuple[str, int, str]:
        return self.model.name, self.seed, self.benchmark.name


class ScoreRow(_Stored):
    target: str
    layer: str
    metric: str
    score: float
    normalized: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None


class TargetDetail(_Stored):
    """The headline metric of one reported target, fold by fold."""

    metric: str
    folds: list[tuple[int, int]]
    """The task and fold of each entry below."""
    chosen: list[str]
    """The layer that `best` took."""
    scores: dict[str, list[float]]
    """By layer."""
    subject: str | None = None
    region: str | None = None
    """The one subject or region that the target covers, if it is not all of them."""
    pooled: bool = False
    """Whether every column counts equally, rather than every subject."""
    lower_is_better: bool = False
    by_rows: bool = False
    """Whether a fold counts by its number of rows."""
    group_mean: bool = False
    """Whether it is the subjects' mean response, whose arrays are under `mean0/`, not `task0/`."""
    proportion: bool = False
    """Whether it is a share of independent rows."""
    latency: float | None = None
    """For a time bin, the milliseconds from the word's onset to its middle. `region` is then
    `REGION/BIN`, or just `BIN` for that bin of every region."""

    def chosen_in(self, task: int) -> list[str]:
        """The layer that `best` took in each fold of one task."""
        return [k for (own, _), k in zip(self.folds, self.chosen, strict=True) if own == task]


class ScoredTask(_Stored):
    """The counts of one task, after screening."""

    documents: int
    items: int
    words: int
    tested: int
    """The rows that some fold tests."""
    inner: int
    """The inner folds of its first fold."""
    trials: int
    """The single responses behind the rows, if the task has those."""
    subjects: int
    targets: int
    per_subject: tuple[int, int]
    """The fewest and the most targets of one subject."""
    labels: dict[str, int]
    """The number of regions, measures, classes or time bins."""


class Excluded(_Stored):
    """An `Exclusion` among the notes of the task at this position."""

    task: int
    count: int
    of: int | None
    unit: str
    why: str


class Scored(_Stored):
    """What a cell really scored, and how its model was read."""

    subjects: int
    """Over all tasks; 0 where the data name none."""
    item: str
    """What the items look like: `word`, `sentence` or `text`."""
    tasks: list[ScoredTask]
    exclusions: list[Excluded]
    output: str
    """What was asked of the model, such as `layers` or `pseudo_surprisal`."""
    own_head: bool
    """Whether the model predicted the targets itself, so that the metric fitted nothing."""
    reading: dict[str, Any]
    """As `Model.reading_facts` gives it."""


class Record(CellInfo):
    format: int = FORMAT
    status: Status
    error: str | None = None
    traceback: str | None = None
    reason: str = ""
    """Why the model is not applicable. Older records lack it."""
    notes: list[str] = []
    flags: list[str] = []
    """The labels of those notes that are findings: things that can change the score."""
    provenance: dict[str, Any] = {}
    packages: dict[str, str] = {}
    device: str = ""
    created: str = ""
    seconds: float = 0.0
    arrays_sha256: str | None = None
    scores: list[ScoreRow] = []
    targets: dict[str, TargetDetail] = {}
    ceiling: float | None = None
    """The noise ceiling of `all`; with several tasks, the mean of theirs."""
    ceiling_method: str = ""
    scored: Scored | None = None
    """Older records lack it."""
    compact: bool = False
    """Whether it was cut down to what a leaderboard needs, with nothing by voxel or row."""

    @model_validator(mode="after")
    def _first_release_flags(self) -> Self:
        """It had none, and told of leakage in a note. This leaves the record's text as it was."""
        if "flags" not in self.model_fields_set:
            vars(self)["flags"] = [
                "not held out" if "this checkpoint" in note else "repeated stimuli"
                for note in self.notes
                if note.startswith("Leakage: ")
            ]
        return self


class ListedCell(_Stored):
    model: str
    seed: int
    benchmark: str
    key: str
    model_key: str
    benchmark_key: str
    reference: bool = False

    @classmethod
    def of(cls, cell: CellInfo) -> "ListedCell":
        return cls(
            model=cell.model.name,
            seed=cell.seed,
            benchmark=cell.benchmark.name,
            key=cell.key,
            model_key=cell.model.key,
            benchmark_key=cell.benchmark.key,
            reference=cell.reference,
        )


class Manifest(_Stored):
    """The cells of the suite that last ran in a folder. Other records there are kept, not shown."""

    format: int = FORMAT
    name: str
    cells: list[ListedCell]
    compare: list[Pair] = []
    compact: bool = False
    """Whether its records are compact, and its report just the ranking."""


@dataclass(frozen=True)
class Outcome:
    """What running a cell gave."""

    status: Status
    scores: Sequence[ScoreRow] = ()
    targets: Mapping[str, TargetDetail] = field(default_factory=dict)
    ceiling: float | None = None
    ceiling_method: str = ""
    notes: Sequence[str] = ()
    flags: Sequence[str] = ()
    scored: Scored | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None
    traceback: str | None = None
    reason: str = ""
    device: str = ""
    seconds: float = 0.0
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)


def record_text(record: Record) -> str:
    """A record that was read is written as it was, without the fields of later releases."""
    fields = record.model_dump(mode="json", exclude_unset=True)
    lines = [f"{json.dumps(key)}: {json.dumps(fields[key])}" for key in fields]
    return "{\n" + ",\n".join(lines) + "\n}\n"


class DamagedError(InputError):
    """A result file that cannot be read."""


S = TypeVar("S", bound=_Stored)


def read_stored(path: Path, kind: type[S]) -> S:
    try:
        data = json.loads(path.read_bytes())
        if not data["format"] > FORMAT:
            return kind.model_validate(data)
    except (ValueError, ValidationError, KeyError, TypeError) as error:
        raise DamagedError(
            f"{path} is damaged, or not a result file. Run its suite again, or remove it."
        ) from error
    raise InputError(
        f"{path} has format {data['format']}, and this version reads up to {FORMAT}. "
        "Upgrade lm-brain-harness."
    )
