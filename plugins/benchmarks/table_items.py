"""Which stimulus each row of a user's table is about, and in what order the stimuli are read."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from harness.api import Added, Document, Finding, InputError, Table, digest, listing

from .spacing import Spacing, closed_up


@dataclass(frozen=True)
class Items:
    """A table's stimuli, in reading order."""

    documents: tuple[Document, ...]
    of_row: np.ndarray
    """The position of each row's item."""
    firsts: np.ndarray
    """The first row of each item."""
    groups: list[str]
    """What is held out together, for each item."""
    notes: list[str]


class ItemColumns(Spacing):
    """The columns that say what was read, and by whom."""

    text: str = "text"
    """The column of stimuli."""
    group: str | None = None
    """The column of passages, stories or sentences. The items of each are read as one text, and
    are held out together. Default: each item stands alone."""
    order: Added[str | None] = None
    """A column of numbers that rise in reading order within each `group`. Default: file order."""
    subject: Added[str | None] = None
    """The column of readers or participants, in a table with a row for each of them and each item.
    A subject may lack any items."""
    id: str | None = None
    """A column with an id for each item. Default: its group and its place there, or its number."""

    @property
    def _labels(self) -> list[str]:
        return [name for name in (self.text, self.group, self.id, self.order, self.subject) if name]

    def _items(self, table: Table) -> Items:
        texts = table.texts(self.text, required=True)
        passages = table.texts(self.group, required=True) if self.group else None
        given = table.texts(self.id, required=True) if self.id else None
        keys = self._keys(table, passages, given or texts)
        first: dict[Hashable, int] = {}
        for row, key in enumerate(keys):
            for cells in filter(None, (texts, given)):
                if cells[first.setdefault(key, row)] != cells[row]:
                    raise InputError(self._disagreement(table, cells, first[key], row))
        firsts = [first[key] for key in sorted(first)]  # type: ignore[type-var]
        position = {keys[row]: item for item, row in enumerate(firsts)}
        of_row = np.array([position[key] for key in keys])
        self._check_one_row_each(table, of_row, texts)

        own_texts = [texts[row] for row in firsts]
        owners = passages and [passages[row] for row in firsts]
        ids = _distinct(table, given, firsts) if given else _numbered(owners, len(firsts))
        parts = groupby(zip(owners or ids, ids, own_texts, strict=True), lambda part: part[0])
        documents = [Document.from_parts(name, [part[1:] for part in own]) for name, own in parts]
        documents = [closed_up(each, self._spaced(each.parts)) for each in documents]
        notes = [*self._gaps(table, firsts, owners), *self._cases(table)]
        if not owners and (repeats := len(own_texts) - len(set(own_texts))):
            notes.append(f"{repeats} rows repeat an earlier row's text. Each shares its group.")
        groups = owners or _own_groups(own_texts, given and ids)
        return Items(tuple(documents), of_row, np.array(firsts), groups, notes)

    def _keys(
        self, table: Table, passages: list[str] | None, names: list[str]
    ) -> Sequence[Hashable]:
        """Equal for the rows of one item, and rising in reading order."""
        if passages is None:
            if self.order:
                raise InputError(
                    "`order` counts within a sentence or story. Name that `group` too."
                )
            return names if self.subject else range(len(table))
        if self.order:
            table.texts(self.order, required=True)
            places = table.numbers([self.order])[:, 0]
            for row in np.flatnonzero(~np.isfinite(places)).tolist():
                raise InputError(f"{table.place(row)}: {self.order!r} is missing. Fill it in.")
            return list(zip(passages, places.tolist(), strict=True))
        if not self.subject:
            return list(zip(pd.factorize(np.array(passages))[0], range(len(table)), strict=True))
        rows = pd.DataFrame({"passage": passages, "subject": table.texts(self.subject)})
        readings = rows.groupby(["passage", "subject"])
        sizes = readings["subject"].transform("size")
        for row in np.flatnonzero(
            sizes != sizes.groupby(rows["passage"]).transform("first")
        ).tolist():
            raise InputError(
                f"{table.place(row)}: the subjects have different numbers of rows for "
                f"{passages[row]!r}, so file order cannot tell which word each row is. Name a "
                "column of word positions under `order`."
            )
        return list(zip(passages, readings.cumcount(), strict=True))

    def _disagreement(self, table: Table, cells: list[str], first: int, row: int) -> str:
        fix = "Correct one, or give each version of a sentence its own group."
        if self.group and not self.order:
            fix = "Name a column of word positions under `order`."
        return (
            f"{table.place(row)}: {cells[row]!r} stands where {table.places[first]} has "
            f"{cells[first]!r}, as the same item. {fix if self.group else 'Correct one.'}"
        )

    def _check_one_row_each(self, table: Table, of_row: np.ndarray, texts: list[str]) -> None:
        subjects = table.texts(self.subject, required=True) if self.subject else [""] * len(table)
        first: dict[tuple[str, int], int] = {}
        for row, pair in enumerate(zip(subjects, of_row.tolist(), strict=True)):
            if first.setdefault(pair, row) != row:
                whose, fix = f" of {self.subject} {pair[0]!r}", "Remove one, or average them."
                if not self.subject:
                    whose, fix = "", "If each reader has a row, name their column under `subject`."
                raise InputError(
                    f"{table.place(row)}: this is a second row{whose} for {texts[row]!r}. The "
                    f"first is {table.places[first[pair]]}. {fix}"
                )

    def _cases(self, table: Table) -> Iterator[str]:
        for column in filter(None, (self.group, self.subject)):
            first: dict[str, str] = {}
            labels = dict.fromkeys(table.texts(column))
            if alike := [
                each for each in labels if first.setdefault(each.casefold(), each) != each
            ]:
                yield Finding(
                    "labels differ in case",
                    f"{column!r} has both {first[alike[0].casefold()]!r} and {alike[0]!r}, which "
                    "count as two. If they are one, spell them alike.",
                )

    def _disorder(self, items: Items, columns: Mapping[str, Sequence[Any]]) -> Iterator[str]:
        """Without `order`: a column that numbers each passage's items, but not in file order."""
        sizes = [len(document.items) for document in items.documents]
        if self.order or np.median(sizes) < 3:
            return
        passages = pd.Series(np.repeat(np.arange(len(sizes)), sizes))
        rising = []
        for name, cells in columns.items():
            if (column := pd.Series(cells)).dtype == float:
                steps = column.sort_values().groupby(passages).diff()
                if (steps == 1).sum() > 0.9 * (len(cells) - len(sizes)):
                    rising.append((column.groupby(passages).diff().lt(0).sum(), name))
        if rising and min(rising)[0]:
            name = min(rising)[1]
            yield Finding(
                "rows out of order",
                f"{name!r} numbers the rows of each {self.group!r}, but the file has them in "
                f"another order, and models read them so. If that is wrong, set `order: {name}`.",
            )

    def _gaps(self, table: Table, firsts: list[int], owners: list[str] | None) -> list[str]:
        """Where `order` counts 1, 2, 3, a number that no row has is a word that is not read."""
        if not self.order:
            return []
        places = pd.Series(table.numbers([self.order])[firsts, 0]).groupby(np.array(owners))
        steps = places.diff()
        if (steps == 1).sum() < steps.count() / 2:
            return []
        starts = places.min()
        usual = starts.min() if (starts == starts.min()).mean() > 0.5 else np.inf  # Or they run on.
        late = steps.isna() & (places.transform("min") > usual)
        if not (gaps := np.flatnonzero((steps > 1) | late)).size:
            return []
        lines = listing(table.places[firsts[gap]] for gap in gaps)
        note = (
            f"{self.order!r} skips a number before {lines} of {table.path.name}, so models read a "
            "text that lacks words. Give each missing word a row with an empty response."
        )
        return [Finding("missing words", note)]


def _distinct(table: Table, given: list[str], firsts: list[int]) -> list[str]:
    first: dict[str, int] = {}
    for row in sorted(firsts):
        if first.setdefault(given[row], row) != row:
            raise InputError(
                f"{table.place(row)}: the id {given[row]!r} is that of an earlier row too "
                f"({table.lines[first[given[row]]]}). Give each stimulus one row, or name the "
                "column of subjects under `subject`."
            )
    return [given[row] for row in firsts]


def _numbered(passages: list[str] | None, count: int) -> list[str]:
    if passages is None:
        return [str(number + 1) for number in range(count)]
    return [f"{name}.{i}" for name, size in Counter(passages).items() for i in range(size)]


def _own_groups(texts: list[str], ids: list[str] | None) -> list[str]:
    """A group per text, so that no repeat of a test stimulus is trained on."""
    if ids is None:  # Named by content, so that sorting the rows changes no fold.
        return [digest(text)[:12] for text in texts]
    smallest = dict(sorted(zip(texts, ids, strict=True), reverse=True))
    return [smallest[text] for text in texts]
