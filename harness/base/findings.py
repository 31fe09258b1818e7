"""Typed notes: on what can change a score, and on what was left out of it."""

from collections.abc import Iterable
from typing import Self, SupportsInt


class Finding(str):
    """Something that can change a score, and so shows as a flag wherever that score does.

    Give one among the `notes` of a task, a model or a feature.
    """

    label: str
    """A few words for the tables, such as `outliers`."""

    def __new__(cls, label: str, note: str) -> Self:
        finding = super().__new__(cls, note)
        finding.label = label
        return finding

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.label, str(self)


class Exclusion(str):
    """A note of a task on what was not scored. The methods paragraph says, of
    `Exclusion(note, 3, "target", "that were constant", of=20)`, that 3 of 20 voxels that were
    constant were left out. The units `target` and `row` take the benchmark's own nouns."""

    number: int
    unit: str
    why: str
    of: int | None

    def __new__(
        cls, note: str, number: SupportsInt, unit: str, why: str, of: SupportsInt | None = None
    ) -> Self:
        exclusion = super().__new__(cls, note)
        exclusion.number, exclusion.unit, exclusion.why = int(number), unit, why
        exclusion.of = None if of is None else int(of)
        return exclusion

    def __getnewargs__(self) -> tuple[str, int, str, str]:  # type: ignore[override]
        return str(self), self.number, self.unit, self.why


def labels_of(notes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(note.label for note in notes if isinstance(note, Finding)))
