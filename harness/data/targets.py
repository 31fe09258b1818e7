"""Targets: what is predicted, with the subject, labels and place of each column."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from harness.base.digests import digest
from harness.base.errors import InputError, listing, suggest
from harness.base.findings import Exclusion
from harness.base.memory import at_once
from harness.data.precision import EXTREME, Extent, lost_digits
from harness.solvers.correlation import rows_of

CHUNK_VALUES = 2**22  # Larger chunks are no faster.
_WORKING_BYTES = 64  # For each value of a chunk: the copies that fitting and scoring make.
MIN_OBSERVED = 3  # Rows on each side of a fold, for a target with gaps.
WHOLE = "/whole"  # Ends the name of a score that each subject's targets get together.
Label = Literal["region", "measure", "class", "time"]
_Rows = Callable[[np.ndarray, slice], np.ndarray]


@dataclass(frozen=True, eq=False)
class Targets:
    """Rows by columns. Scores are reported for each subject, and for each combination of labels.

    The columns of one subject that share their labels are a *set*, as one region's voxels are.
    """

    values: Any
    """An array or, to load lazily, anything with a `shape` that gives one for `[:, start:stop]`.
    NaN is a missing observation. `None` is for a task with no responses, only names to report."""
    ids: Sequence[str]
    subjects: Sequence[str] | None = None
    regions: Sequence[str] | None = None
    """Each column's brain region, or `""`. After `labelled`, its labels joined by `/`."""
    coordinates: np.ndarray | None = None
    """Columns by 3."""
    key: str | None = None
    """A digest of the values, which lazy values need."""
    mni: bool = False
    """Whether the coordinates are MNI millimetres, and so may be drawn on a standard brain."""
    named: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each kind of label apart. Set it with `labelled`."""
    sites: Sequence[str] | None = None
    """For `aligned`: a name that is the same for the columns that correspond across subjects.
    Default: their coordinates or, without those, their order within each region."""
    origin: np.ndarray | None = None
    """Set by the core if it took an offset from some columns: add it to get the values as given."""
    layout: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Further facts of each column, which records keep for figures. The report knows `latency` (ms
    from the word's onset), `sensor` and `sensor_xy`, and `hemisphere`, `vertex` and `mesh`."""
    gaps: bool = False
    """Set by the core if some of the columns that it kept lack observations."""

    def __post_init__(self) -> None:
        if self.regions is None or _joined(self.named) != list(self.regions):
            object.__setattr__(
                self, "named", {} if self.regions is None else {"region": self.regions}
            )
        if self.values is not None and len(self.values.shape) != 2:
            raise InputError(f"Targets must be rows by columns, not of shape {self.values.shape}.")
        for name in ("ids", "subjects", "regions", "coordinates", "sites"):
            labels = getattr(self, name)
            if labels is not None and len(labels) != len(self):
                raise InputError(f"There are {len(labels)} {name} for {len(self)} targets.")
        for name, facts in self.layout.items():
            if len(facts) != len(self):
                raise InputError(f"There are {len(facts)} of {name!r} for {len(self)} targets.")
        if self.key is None and not isinstance(self.values, np.ndarray | None):
            raise InputError("Targets that load lazily need a `key`, such as their files' hashes.")

    def __len__(self) -> int:
        return len(self.ids) if self.values is None else int(self.values.shape[1])

    def labelled(self, labels: Mapping[Label, Sequence[str]]) -> Targets:
        """These targets with a label of each kind per column, as `{"measure": ["N400", ...]}`."""
        for kind in labels.keys() - get_args(Label):
            raise InputError(f"There is no label {kind!r}. {suggest(kind, get_args(Label))}")
        named = {str(kind): own for kind, own in labels.items()}
        return replace(self, regions=_joined(named), named=named)

    def derived(self, compute: Callable[[slice], np.ndarray], some: _Rows | None = None) -> Targets:
        """The same columns with other values, made on demand for each range of them. `some` may
        make only a few rows, at less cost."""
        made = copy(self)  # It keeps what is known of the labels, which is slow to make.
        vars(made).update(values=_Lazy(self.values.shape, compute, some), parcels=self.parcels)
        vars(made).update(key=_DerivedKey(self))
        for name in ("variance", "_digest"):
            vars(made).pop(name, None)
        return made

    def moved(self, origin: np.ndarray) -> Targets:
        """These targets less one number for each column."""

        def read(columns: slice) -> np.ndarray:
            values = np.asarray(self.values[:, columns])
            return values - origin[columns].astype(values.dtype)

        moved = self.derived(read) if self.key else replace(self, values=read(slice(None)))
        return replace(moved, origin=origin)

    def ranges(self) -> list[slice]:
        """The columns of each chunk."""
        rows = max(self.values.shape[0], 1)
        size = at_once(rows * _WORKING_BYTES, most=CHUNK_VALUES // rows)
        return [slice(start, min(start + size, len(self))) for start in range(0, len(self), size)]

    def chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """All rows of a bounded number of columns at a time."""
        return ((columns, np.asarray(self.values[:, columns])) for columns in self.ranges())

    def take(self, rows: np.ndarray, columns: slice) -> np.ndarray:
        """Some rows of a range of columns, in float64."""
        if isinstance(self.values, _Lazy) and self.values.read_rows:
            return self.values.read_rows(rows, columns)
        return np.asarray(rows_of(np.asarray(self.values[:, columns]), rows), dtype=float)

    def select(self, columns: np.ndarray) -> Targets:
        """The columns at these rising positions."""

        def labels(all: Sequence[str] | None) -> Any:
            return None if all is None else np.asarray(all)[columns].tolist()

        def read(part: slice) -> np.ndarray:
            wanted = columns[part]
            block = np.asarray(self.values[:, int(wanted[0]) : int(wanted[-1]) + 1])
            return block[:, wanted - wanted[0]]

        shape = self.values.shape[0], len(columns)
        return replace(
            self,
            values=_Lazy(shape, read) if self.key else np.take(self.values, columns, axis=1),
            named={kind: labels(own) for kind, own in self.named.items()},
            ids=labels(self.ids),
            subjects=labels(self.subjects),
            regions=labels(self.regions),
            sites=labels(self.sites),
            origin=None if self.origin is None else self.origin[columns],
            coordinates=None if self.coordinates is None else self.coordinates[columns],
            layout={name: np.asarray(facts)[columns] for name, facts in self.layout.items()},
            key=self.key and digest(self.key, columns),
        )

    @cached_property
    def variance(self) -> np.ndarray:
        """Each column's variance over all rows: a scale for errors, never for fitting."""
        parts = (y.var(axis=0, dtype=float, where=self.seen(y)) for _, y in self.chunks())
        return np.concatenate([*parts])

    def seen(self, values: np.ndarray) -> Any:
        """Which of these values count, as NumPy's `where` takes it."""
        return np.isfinite(values) if self.gaps else True

    @cached_property
    def labels(self) -> np.ndarray:
        """Columns by 2: each one's subject and joined labels, or `""`."""
        pair = [[""] * len(self) if x is None else x for x in (self.subjects, self.regions)]
        return np.array(pair, dtype=str).T

    @cached_property
    def parcels(self) -> tuple[np.ndarray, np.ndarray]:
        """The sets, as (subject, joined labels) pairs, and the index of each column's set."""
        (_, subjects), (names, labels) = map(np.unique_inverse, self.labels.T)
        _, first, index, _ = np.unique_all(subjects * len(names) + labels)
        return self.labels[first], index

    def pool(self, values: np.ndarray, columns: slice | np.ndarray = slice(None)) -> np.ndarray:
        """These columns' share of each set's mean: sum it over chunks to get the means."""
        index = self.parcels[1][columns]
        own = index[starts := np.flatnonzero(np.diff(index, prepend=-1))]
        if values.ndim != 2 or 8 * len(own) > len(index) or len(np.unique(own)) < len(own):
            return values @ self._pooling[columns]
        pooled = np.zeros((len(values), len(self.parcels[0])))  # Each set's columns adjoin.
        sums = np.add.reduceat(values, starts, axis=1, dtype=float)
        pooled[:, own] = sums / np.bincount(self.parcels[1])[own]
        return pooled

    @cached_property
    def _pooling(self) -> Any:
        from scipy.sparse import csr_array

        index = self.parcels[1]
        return csr_array((1 / np.bincount(index)[index], (np.arange(len(self)), index)))

    @cached_property
    def _digest(self) -> str:
        places = self.coordinates, self.mni, *(() if self.origin is None else [self.origin])
        layout = [dict(self.layout)] if self.layout else []
        return digest(self.key or self.values, list(self.ids), self.labels, *places, *layout)

    def fingerprint(self) -> str:
        return self._digest


def _joined(named: Mapping[str, Sequence[str]]) -> list[str]:
    return ["/".join(map(str, filter(None, own))) for own in zip(*named.values(), strict=True)]


@dataclass(frozen=True)
class _DerivedKey:
    """Stands for a digest that is seldom asked for, and slow to make."""

    source: Targets

    def fingerprint(self) -> str:
        return digest(self.source, "derived")


@dataclass(frozen=True)
class _Lazy:
    shape: tuple[int, int]
    read: Callable[[slice], np.ndarray]
    read_rows: _Rows | None = None

    def __getitem__(self, index: tuple[slice, slice]) -> np.ndarray:
        return self.read(index[1])[index[0]]


class Screening(NamedTuple):
    usable: np.ndarray
    """The positions of the columns that can be scored."""
    origin: np.ndarray
    gaps: int
    """The number of observations that those columns lack."""
    notes: list[str]


def screen(targets: Targets, needed: Sequence[np.ndarray] | None = None) -> Screening:
    """Finds the columns that can be scored, with notes on those left out or moved.

    A column must be complete or, given `needed`, have a few observations in each of those sets of
    rows.
    """
    missing, constant, rounded = np.zeros((3, len(targets)), dtype=bool)
    origin, gaps = np.zeros(len(targets)), np.zeros(len(targets), int)
    for columns, values in targets.chunks():
        seen = np.isfinite(values)
        gaps[columns] = 0 if seen.all() else np.count_nonzero(~seen, axis=0)
        missing[columns] = gaps[columns] > 0
        if needed is not None and missing[columns].any():
            fewest = np.min([rows_of(seen, rows).sum(axis=0) for rows in needed], axis=0)
            missing[columns] &= fewest < MIN_OBSERVED
        if (extent := Extent.of(values)).extreme.any():
            names = listing(np.asarray(targets.ids)[columns][extent.extreme], 6)
            raise InputError(f"The responses of {names} {EXTREME} Make any fill value missing.")
        constant[columns] = (extent.low == extent.high) & ~missing[columns]
        origin[columns], rounded[columns] = extent.origin, lost_digits(values, extent)
    usable, lack = ~(missing | constant), "with missing values"
    lack += "" if needed is None else f" that leave some fold fewer than {MIN_OBSERVED} rows"
    notes: list[str] = []
    for bad, why in ((missing, lack), (constant, "that are constant")):
        if count := np.count_nonzero(bad):
            names = listing(np.asarray(targets.ids)[bad], 6)
            note = f"Left out {count:,} of {len(targets):,} targets {why}: {names}."
            why = "with missing values" if bad is missing else "with a constant response"
            notes.append(Exclusion(note, count, "target", why, of=len(targets)))
    if not usable.any():
        raise InputError(" ".join(["No target can be scored.", *notes]))
    if lacking := int(gaps[usable].sum()):
        rows = targets.values.shape[0]
        note = (
            f"Left out {lacking:,} missing observations of {np.count_nonzero(gaps[usable]):,} "
            f"targets, at most {gaps[usable].max():,} of one target's {rows:,}."
        )
        notes.append(Exclusion(note, lacking, "value", "marked as missing", rows * usable.sum()))
    subjects = targets.labels[:, 0]
    if gone := sorted(set(subjects) - set(subjects[usable])):
        note = f"Left out subjects with no usable target: {listing(gone)}."
        notes.append(Exclusion(note, len(gone), "participant", "with no usable response"))
    for which, what in (
        (origin != 0, "lie far from zero, and were scored less their least value"),
        (rounded, "vary only in their last digits, so rounding has lowered their scores"),
    ):
        if len(ids := np.asarray(targets.ids)[which & usable]):
            notes.append(f"{len(ids):,} of {len(targets):,} targets {what}: {listing(ids, 6)}.")
    return Screening(np.flatnonzero(usable), origin[usable], lacking, notes)
