"""A note on something that can change a score. It shows as a flag wherever that score does."""

from collections.abc import Iterable
from typing import Self


class Finding(str):
    """Give one among the `notes` of a task, a model or a feature."""

    label: str
    """A few words for the tables, such as `outliers`."""

    def __new__(cls, label: str, note: str) -> Self:
        finding = super().__new__(cls, note)
        finding.label = label
        return finding

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.label, str(self)


def labels_of(notes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(note.label for note in notes if isinstance(note, Finding)))
