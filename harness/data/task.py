"""A task: stimuli, the rows that they become, the targets of those rows, and the folds."""

from __future__ import annotations

import typing
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from harness.base.digests import counted_fields, digest
from harness.base.errors import InputError, listing
from harness.data.cards import Preparation
from harness.data.folds import Fold, Split
from harness.data.group import with_sites
from harness.data.plot import Plot
from harness.data.protocol import MEASURED, Domain, Protocol
from harness.data.repeats import held_together
from harness.data.stimuli import Stimuli
from harness.data.targets import CHUNK_VALUES, Targets, screen
from harness.data.trials import Trials
from harness.files.downloads import Source

if typing.TYPE_CHECKING:
    import pandas as pd


_ADDED_PARTS = "headline", "aligned", "missing", "predictor", "spillover", "fallback_output"


class RowTransform(typing.Protocol):
    """Turns items by features into rows by features, as resampling and delays do.

    It is part of the cache key, so make it a dataclass or give it a `fingerprint()`. One that
    resamples may have `retimed(times)`, which gives the same from each document's frames.
    """

    def __call__(self, items: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Timeline:
    """When each row was measured, for rows that are scans or responses to timed words."""

    runs: Sequence[str]
    """Each row's document."""
    times: np.ndarray
    """Each row's time in seconds, on the clock of that document's items."""


@dataclass(frozen=True, eq=False)
class TimedRows:
    """Timed words without responses, and the rows that they become."""

    stimuli: Stimuli
    timeline: Timeline
    to_rows: RowTransform | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """One fit per layer and fold. A benchmark's tasks are summarised together."""

    stimuli: Stimuli
    targets: Targets = field(default_factory=lambda: Targets(None, ["all"]))
    """Default: none, for a metric that needs only the model's output."""
    protocol: Protocol
    name: str = ""
    """If a benchmark has several tasks, each named one is also reported alone. So is a named one
    without targets."""
    rows: Sequence[str] = ()
    """The id of each row of the targets. Default: the items. Without `to_rows`, item ids."""
    places: Sequence[str] = ()
    """Where each row stands in its file, such as `line 12`, for messages. Default: its id."""
    trials: Trials | None = None
    """The single responses behind the targets, for a metric that fits those."""
    to_rows: RowTransform | None = None
    timeline: Timeline | None = None
    timing: Mapping[str, Any] | None = None
    """For an encoder: the benchmark (`use`) and the options whose `timed_rows` turn new words into
    rows like these. Any `delays` among them label the copies of the features."""
    preparation: Preparation | None = None
    """For the methods paragraph: how a continuous recording became these rows."""
    groups: Sequence[str] = ()
    """Each row's group, the unit of folds and of statistics. Default: the item's document."""
    folds: Sequence[Fold] = ()
    """Default: made by the protocol from the rows and groups."""
    output: str = "layers"
    """What is asked of a model. Default: the protocol's `output`."""
    domain: Domain | None = None
    """What is predicted: `brain` activity, `behaviour`, `features` of words, or `text` itself."""
    ceiling: float | np.ndarray | None = None
    """The noise ceiling under this protocol: one number, or one per target."""
    ceiling_method: str = ""
    """How it was obtained, for the record: such as `published` or `repeats`."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Further data for the metric."""
    sources: Sequence[Source] = ()
    simulated: bool = False
    notes: Sequence[str] = ()
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Facts about the data, kept with every record."""
    plots: Sequence[Plot] = ()
    planned: bool = False
    """Whether `folds` are what `protocol.folds` describes. It is set when they are left out."""

    def __post_init__(self) -> None:
        rows = tuple(self.rows) or self.stimuli.ids
        object.__setattr__(self, "rows", rows)
        if self.to_rows is None and (unknown := set(rows) - set(self.stimuli.ids)):
            raise InputError(f"These rows are no items of the stimuli: {listing(sorted(unknown))}.")
        if len(self.groups) == 0 and self.to_rows is None:
            owner = {item.id: doc.id for doc in self.stimuli.documents for item in doc.items}
            object.__setattr__(self, "groups", [owner[row] for row in rows])
        self._complete()
        observed = self.targets.values
        counts = (
            len(set(rows)),
            len(self.groups),
            len(rows) if observed is None else observed.shape[0],
        )
        if set(counts) != {len(rows)}:
            raise InputError(
                f"A task with {len(rows)} rows has {counts[0]} distinct row ids, "
                f"{counts[1]} group labels and {counts[2]} rows of targets. These must agree."
            )
        if not self.folds:
            object.__setattr__(self, "planned", True)
            self._divide()
        if isinstance(self.protocol.ceiling, float):
            object.__setattr__(self, "ceiling", self.protocol.ceiling)

    def _complete(self) -> None:
        if self.output == "layers":
            object.__setattr__(self, "output", self.protocol.output)
        # Plugins for the first release give and read the timeline as two of the extras.
        if self.timeline is not None:
            object.__setattr__(self, "extras", {**self.extras, **vars(self.timeline)})
        elif {"runs", "times"} <= self.extras.keys():
            timeline = Timeline(self.extras["runs"], np.asarray(self.extras["times"]))
            object.__setattr__(self, "timeline", timeline)

    def _divide(self) -> None:
        plan, contiguous = self.protocol.folds, self.protocol.folds.method == "contiguous"
        if plan.gap and not contiguous:
            raise InputError("`gap` is for `method: contiguous`. Remove it, or set that too.")
        runs = Counter(group for group, _ in groupby(self.groups))
        if contiguous and (apart := [group for group, count in runs.items() if count > 1]):
            row = next(row for row, g in zip(self.rows, self.groups, strict=True) if g in apart)
            raise InputError(
                f"Contiguous folds would leak: the rows that share a group (or a text) with row "
                f"{row!r} do not follow one another. Use `method: groups`, or sort the rows."
            )
        if plan.method == "groups" and self.to_rows is None and self.domain in MEASURED:
            groups, notes = held_together(self.stimuli, self.rows, self.groups)
            if notes and len(set(groups)) < 3:
                raise InputError(f"{notes[0]} That leaves {len(set(groups))}, and folds need 3.")
            object.__setattr__(self, "groups", groups)
            object.__setattr__(self, "notes", (*self.notes, *notes))
        object.__setattr__(self, "folds", plan.divide(self.rows, self.groups))
        if contiguous and len(runs) < len(self.folds):  # Then the blocks are the units to count.
            block = {row: f"block{i}" for i, fold in enumerate(self.folds) for row in fold.test}
            object.__setattr__(self, "groups", [block[row] for row in self.rows])

    def output_among(self, offered: Callable[[], Sequence[str]]) -> str:
        """What is asked of a model with these `outputs`."""
        fallback = self.protocol.fallback_output
        return fallback if fallback and self.output not in offered() else self.output

    def reported_alone(self, tasks: int) -> bool:
        """Whether it has rows under its own name, in a benchmark of so many tasks."""
        return bool(self.name) and (tasks > 1 or self.targets.values is None)

    @cached_property
    def splits(self) -> tuple[Split, ...]:
        position = {row: i for i, row in enumerate(self.rows)}
        return tuple(fold.positions(i, position) for i, fold in enumerate(self.folds))

    def features(self, items: np.ndarray) -> np.ndarray:
        """One row of features per row of the task, from one per item."""
        if self.to_rows is not None:
            return self.to_rows(items)
        return np.asarray(items)[self._items_of_rows]

    @cached_property
    def _items_of_rows(self) -> np.ndarray:
        position = {item: i for i, item in enumerate(self.stimuli.ids)}
        return np.array([position[row] for row in self.rows])

    def screened(self) -> Task:
        """This task without the targets that cannot be scored, and with notes on them."""
        if self.targets.values is None:
            return self
        targets, ceiling = (
            with_sites(self.targets) if self.fits_group else self.targets,
            self.ceiling,
        )
        sides = [rows for s in self.splits for rows in (s.train, s.test) if len(rows)]
        needed = sides if self.protocol.missing == "skip" else None
        usable, origin, gaps, notes = screen(targets, needed)
        if isinstance(targets.values, np.ndarray) and targets.values.size <= CHUNK_VALUES:
            # Folds copy rows and sum down columns, and both are far faster in this layout.
            targets = replace(targets, values=np.require(targets.values, None, ["C", "W"]))
        if gaps:
            targets = replace(targets, gaps=True)
        if len(usable) < len(targets):
            targets = targets.select(usable)
            ceiling = ceiling[usable] if isinstance(ceiling, np.ndarray) else ceiling
        if origin.any():  # No score depends on an offset, but its digits would crowd out a fit's.
            targets = targets.moved(origin)
        return replace(self, targets=targets, ceiling=ceiling, notes=(*self.notes, *notes))

    @cached_property
    def fits_group(self) -> bool:
        """Whether a readout is fitted to the subjects' mean. A lone subject is fitted alone."""
        return self.protocol.aligned and len(set(self.targets.labels[:, 0])) > 1

    @cached_property
    def _digest(self) -> str:
        protocol = self.protocol
        parts = counted_fields(protocol).items()
        added = [part for part in parts if part[0] in _ADDED_PARTS]
        added += [("trials", self.trials)] if self.trials else []
        return digest(
            [
                self.name,
                self.stimuli.text_digest,
                self.targets,
                self.rows,
                self.to_rows,
                list(self.groups),
            ],
            [self.folds, self.output, self.ceiling, self.extras],
            [protocol.reading, protocol.aggregation, protocol.layer_choice, protocol.ceiling],
            *added,
        )

    def fingerprint(self) -> str:
        return self._digest
