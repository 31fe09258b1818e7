"""Folds: sets of row ids to train and to test on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt

from harness.base.digests import digest
from harness.base.errors import InputError
from harness.options.plugin import Options


@dataclass(frozen=True)
class Fold:
    """Row ids. Inner folds lie within `train`, and choose penalties and the headline's layer."""

    train: tuple[str, ...]
    test: tuple[str, ...]
    inner: tuple[Fold, ...] = ()

    def __post_init__(self) -> None:
        train = set(self.train)
        if shared := train.intersection(self.test):
            raise InputError(f"A fold both trains and tests on row {min(shared)!r}.")
        if not all(train.issuperset(fold.train + fold.test) for fold in self.inner):
            raise InputError("An inner fold uses rows that its outer fold does not train on.")

    def positions(self, index: int, rows: Mapping[str, int]) -> Split:
        train, test = (
            np.array([rows[r] for r in ids], dtype=int) for ids in (self.train, self.test)
        )
        inner = tuple(fold.positions(i, rows) for i, fold in enumerate(self.inner))
        return Split(index, train, test, inner)


@dataclass(frozen=True, eq=False)
class Split:
    """A fold as positions among a task's rows."""

    index: int
    train: np.ndarray
    test: np.ndarray
    inner: tuple[Split, ...] = ()
    apart: bool = False
    """Whether the test rows are of another dataset than the training rows."""


class FoldApart(Fold):
    """A fold that trains on one dataset and tests on another."""

    def positions(self, index: int, rows: Mapping[str, int]) -> Split:
        return replace(super().positions(index, rows), apart=True)


_Pairs = list[tuple[np.ndarray, np.ndarray]]


class FoldPlan(Options):
    """How a protocol divides rows."""

    method: Literal[
        "groups", "contiguous", "group-kfold", "shuffle-split", "kfold", "stratified"
    ] = "groups"
    """`groups` holds out whole groups, and `contiguous` blocks of consecutive rows. The others
    are scikit-learn's shuffled splitters, for published protocols; `shuffle-split` (a tenth held
    out) and `kfold` ignore groups, and so leak, as does `stratified`, which spreads every group
    over all folds as scikit-learn 0.21 did. `contiguous` needs each group's rows to be adjacent,
    and can cut a group at a block's edge, which `gap` guards against."""
    count: int = Field(10, ge=2, le=1000)
    """The number of folds, or one per group where there are fewer groups."""
    inner: int = Field(5, ge=0, le=100)
    """The number of inner folds, made the same way from each fold's training rows; 0 for none."""
    gap: NonNegativeInt = 0
    """Rows dropped from training on each side of a contiguous test block."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Decides which rows or groups share a fold."""

    @property
    def shuffled(self) -> bool:
        """Whether rows of one group fall on both sides of a fold."""
        return self.method in ("shuffle-split", "kfold", "stratified")

    def divide(self, ids: Sequence[str], groups: Sequence[str]) -> tuple[Fold, ...]:
        """Folds over rows with these ids and groups."""
        names, labels = np.array(ids, dtype=object), np.array(groups, dtype=str)
        if self.inner == 1:
            raise InputError("`inner: 1` leaves nothing to train on. Use 0, or 2 or more.")
        if self.method in ("groups", "group-kfold") and len(set(groups)) < 3:
            raise InputError(
                f"Holding out whole groups needs at least 3, but there are {len(set(groups))}. "
                "Choose a finer group, or `folds: {method: contiguous}` for one long text."
            )

        def folds(rows: np.ndarray, count: int, inner: int) -> tuple[Fold, ...]:
            pairs = self._pairs(rows, labels[rows], count)
            if any(len(train) < 2 or len(test) == 0 for train, test in pairs):
                raise InputError(f"{len(ids)} rows are too few for these folds ({self}).")
            return tuple(
                Fold(
                    tuple(names[train]), tuple(names[test]), folds(train, inner, 0) if inner else ()
                )
                for train, test in pairs
            )

        # Sorted ids make grouped folds, and their rounding, independent of the file's order.
        rows = np.argsort(names) if self.method == "groups" else np.arange(len(ids))
        return folds(rows, self.count, self.inner)

    def _pairs(self, rows: np.ndarray, groups: np.ndarray, count: int) -> _Pairs:
        if self.method == "contiguous":
            blocks = [block for block in np.array_split(rows, count) if len(block)]
            return [
                (rows[(rows < block[0] - self.gap) | (rows > block[-1] + self.gap)], block)
                for block in blocks
            ]
        random = np.random.RandomState(self.seed)  # scikit-learn's generator
        if self.method == "shuffle-split":
            cut = len(rows) - int(0.9 * len(rows))
            orders = [rows[random.permutation(len(rows))] for _ in range(count)]
            return [(order[cut:], order[:cut]) for order in orders]
        if self.method == "stratified":
            fold_of = _stratified(groups, count, random)
            return [(rows[fold_of != fold], rows[fold_of == fold]) for fold in range(count)]
        units = rows if self.method == "kfold" else groups
        distinct = np.unique(rows) if self.method == "kfold" else _in_order(groups)
        if self.method == "groups":
            order = np.array(sorted(distinct, key=lambda group: digest(self.seed, group)))
        else:
            order = random.permutation(distinct)
        held = [np.isin(units, part) for part in np.array_split(order, min(count, len(order)))]
        return [(rows[~mask], rows[mask]) for mask in held]


def _in_order(groups: np.ndarray) -> np.ndarray:
    """The distinct labels as scikit-learn would sort them: whole numbers by value."""
    distinct = np.unique(groups)
    numbers = all(label.isdecimal() for label in distinct)
    return np.array(sorted(distinct, key=int)) if numbers else distinct


def _stratified(groups: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    """Each row's fold: a shuffled k-fold split of each group in turn, padded to `count` rows."""
    fold_of = np.empty(len(groups), dtype=int)
    for group in _in_order(groups):
        members = np.flatnonzero(groups == group)
        order = random.permutation(max(len(members), count))
        for fold, places in enumerate(np.array_split(order, count)):
            fold_of[members[places[places < len(members)]]] = fold
    return fold_of
