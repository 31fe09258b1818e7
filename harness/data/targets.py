"""Targets: what is predicted, with the subject, region and place of each column."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.base.digests import digest
from harness.base.errors import InputError, listing
from harness.base.memory import at_once

CHUNK_VALUES = 2**22  # Larger chunks are no faster.
_WORKING_BYTES = 64  # For each value of a chunk: the copies that fitting and scoring make.
LEFT_OUT = "Left out"  # Notes with these words are repeated in the methods paragraph.


@dataclass(frozen=True, eq=False)
class Targets:
    """Rows by columns. Scores are reported for each region and each subject."""

    values: Any
    """An array or, to load lazily, anything with a `shape` that gives one for `[:, start:stop]`."""
    ids: Sequence[str]
    subjects: Sequence[str] | None = None
    regions: Sequence[str] | None = None
    """A brain region, or any name to report a column under. `""` is no region."""
    coordinates: np.ndarray | None = None
    """Columns by 3."""
    key: str | None = None
    """A digest of the values, which lazy values need."""
    mni: bool = False
    """Whether the coordinates are MNI millimetres, and so may be drawn on a standard brain."""

    def __post_init__(self) -> None:
        if len(self.values.shape) != 2:
            raise InputError(f"Targets must be rows by columns, not of shape {self.values.shape}.")
        for name in ("ids", "subjects", "regions", "coordinates"):
            labels = getattr(self, name)
            if labels is not None and len(labels) != len(self):
                raise InputError(f"There are {len(labels)} {name} for {len(self)} targets.")
        if self.key is None and not isinstance(self.values, np.ndarray):
            raise InputError("Targets that load lazily need a `key`, such as their files' hashes.")

    def __len__(self) -> int:
        return int(self.values.shape[1])

    def chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """All rows of a bounded number of columns at a time."""
        rows = max(self.values.shape[0], 1)
        size = at_once(rows * _WORKING_BYTES, most=CHUNK_VALUES // rows)
        for start in range(0, len(self), size):
            columns = slice(start, min(start + size, len(self)))
            yield columns, np.asarray(self.values[:, columns])

    def select(self, columns: np.ndarray) -> Targets:
        """The columns at these rising positions."""

        def labels(all: Sequence[str] | None) -> Any:
            return None if all is None else np.asarray(all)[columns].tolist()

        return replace(
            self,
            values=_Selection(self.values, columns)
            if self.key
            else np.ascontiguousarray(self.values[:, columns]),
            ids=labels(self.ids),
            subjects=labels(self.subjects),
            regions=labels(self.regions),
            coordinates=None if self.coordinates is None else self.coordinates[columns],
            key=self.key and digest(self.key, columns),
        )

    @cached_property
    def variance(self) -> np.ndarray:
        """Each column's variance over all rows: a scale for errors, never for fitting."""
        return np.concatenate([values.var(axis=0, dtype=float) for _, values in self.chunks()])

    @cached_property
    def labels(self) -> np.ndarray:
        """Columns by 2: each one's subject and region, or `""`."""
        pair = [[""] * len(self) if x is None else x for x in (self.subjects, self.regions)]
        return np.array(pair, dtype=str).T

    @cached_property
    def parcels(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct (subject, region) pairs, and the index of each column's pair."""
        pairs, index = np.unique(self.labels, axis=0, return_inverse=True)
        return pairs, index.ravel()

    def pool(self, values: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        """These columns' share of each parcel's mean: sum it over chunks to get the means."""
        return values @ self._pooling[columns]

    @cached_property
    def _pooling(self) -> Any:
        from scipy.sparse import csr_array

        index = self.parcels[1]
        return csr_array((1 / np.bincount(index)[index], (np.arange(len(self)), index)))

    @cached_property
    def _digest(self) -> str:
        places = self.coordinates, self.mni
        return digest(self.key or self.values, list(self.ids), self.labels, *places)

    def fingerprint(self) -> str:
        return self._digest


@dataclass(frozen=True)
class _Selection:
    source: Any
    columns: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[0], len(self.columns)

    def __getitem__(self, index: tuple[slice, slice]) -> np.ndarray:
        wanted = self.columns[index[1]]
        block = np.asarray(self.source[:, int(wanted[0]) : int(wanted[-1]) + 1])
        return block[index[0], wanted - wanted[0]]


def screen(targets: Targets) -> tuple[np.ndarray, list[str]]:
    """The columns that can be scored, and a note on each kind that is left out."""
    missing, constant = np.zeros((2, len(targets)), dtype=bool)
    for columns, values in targets.chunks():
        missing[columns] = ~np.isfinite(values).all(axis=0)
        constant[columns] = (values == values[0]).all(axis=0) & ~missing[columns]
    usable = ~(missing | constant)
    notes = [
        f"{LEFT_OUT} {bad.sum():,} of {len(targets):,} targets {why}: "
        f"{listing(np.asarray(targets.ids)[bad], 6)}."
        for bad, why in ((missing, "with missing values"), (constant, "that are constant"))
        if bad.any()
    ]
    if not usable.any():
        raise InputError(" ".join(["No target can be scored.", *notes]))
    subjects = targets.labels[:, 0]
    if gone := sorted(set(subjects) - set(subjects[usable])):
        notes.append(f"{LEFT_OUT} subjects with no usable target: {listing(gone)}.")
    return np.flatnonzero(usable), notes
