"""Changed stimuli: other text for a model to read in place of each item's own."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

from pydantic import model_validator

from harness.base.digests import digest
from harness.base.errors import InputError, listing
from harness.data.stimuli import Document, Stimuli
from harness.files.tables import TableFormat


class Replacement(TableFormat):
    """A table of item ids and texts. A path alone takes the defaults."""

    path: Path
    """The table."""
    id: str = "id"
    """The column of item ids, as `harness stimuli` writes them."""
    text: str = "text"
    """The column of new texts."""
    missing: Literal["error", "keep"] = "error"
    """`keep` lets the items that the table lacks keep their own text."""

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, data: Any) -> Any:
        return {"path": data} if isinstance(data, str | Path) else data

    @cached_property
    def _texts(self) -> dict[str, tuple[str, str]]:
        """Each id's text, and its place in the file."""
        table = self.read_table(self.path, [self.id, self.text])
        found: dict[str, tuple[str, str]] = {}
        pairs = zip(table.texts(self.id, required=True), table.texts(self.text), strict=True)
        for row, (item, text) in enumerate(pairs):
            if item in found:
                raise InputError(
                    f"{table.place(row)}: the id {item!r} is repeated (first: {found[item][1]}). "
                    "Keep one row for each item."
                )
            found[item] = text, table.place(row)
        return found

    @cached_property
    def _applied(self) -> dict[str, Stimuli]:
        return {}

    def apply(self, stimuli: Stimuli) -> Stimuli:
        """The same items and times with the new texts. Annotations described the old, and go."""
        if (key := digest(stimuli)) not in self._applied:
            new = self._lookup(stimuli)
            documents = tuple(_rewritten(document, new) for document in stimuli.documents)
            self._applied[key] = Stimuli(documents)
        return self._applied[key]

    def _lookup(self, stimuli: Stimuli) -> dict[str, str]:
        """The texts that differ from the items' own."""
        new, absent = {}, []
        for item, own in zip(stimuli.ids, stimuli.texts, strict=True):
            # `harness stimuli` puts an apostrophe before what a spreadsheet would run.
            if (row := self._texts.get(item) or self._texts.get(f"'{item}")) is None:
                absent.append(item)
            elif (text := row[0]) == "" and own.strip():
                raise InputError(f"{row[1]}: {self.text!r} is empty. Give item {item!r} a text.")
            elif _spaced(text) not in (_spaced(own), f"'{_spaced(own)}"):
                new[item] = text
        if absent and (self.missing == "error" or len(absent) == len(stimuli)):
            raise InputError(
                f"{self.path} lacks {len(absent):,} of the {len(stimuli):,} items: "
                f"{listing(absent, 6)}. Its own ids are {listing(self._texts, 3)}. Take the ids "
                "from `harness stimuli`; or set `missing: keep`, or limit the entry's `benchmarks`."
            )
        return new

    def note(self, stimuli: Stimuli) -> str:
        count = len(self._lookup(stimuli))
        return f"Read other text for {count:,} of {len(stimuli):,} items, from {self.path.name}."


def _spaced(text: str) -> str:
    """As a table's cell would hold it."""
    return " ".join(normalize("NFC", text).split())


def _rewritten(document: Document, new: Mapping[str, str]) -> Document:
    """What stands between the items is kept."""
    if not any(item.id in new for item in document.items):
        return document
    text, items, end = "", [], 0
    marks, sentences = list(reversed(document.sentences)), []
    for item, part in zip(document.items, document.parts, strict=True):
        while marks and marks[-1] < item.end:
            sentences.append(len(text) + max(min(marks.pop(), item.start) - end, 0))
        text += document.text[end : item.start]
        start, text, end = len(text), text + new.get(item.id, part), max(end, item.end)
        items.append(replace(item, start=start, end=len(text)))
    text += document.text[end:]
    return replace(document, text=text, items=tuple(items), sentences=tuple(sentences))
