"""Stimuli: documents, the unit of context, whose items are spans of their text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from harness.base.digests import digest
from harness.base.errors import InputError, listing
from harness.data.audio import Audio

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True)
class Item:
    """A word, fragment or sentence: `text[start:end]` of its document. Times are in seconds."""

    id: str
    start: int
    end: int
    onset: float | None = None
    offset: float | None = None


@dataclass(frozen=True)
class Document:
    """A passage or story. Its items are in reading order, and need not cover the text."""

    id: str
    text: str
    items: tuple[Item, ...]
    sentences: tuple[int, ...] = ()
    """Where in the text each sentence begins. Default: by its punctuation."""
    audio: Audio | None = None
    """The sound that was played, if the words were heard."""

    def __post_init__(self) -> None:
        start = 0
        for item in self.items:
            if not start <= item.start <= item.end <= len(self.text):
                raise InputError(
                    f"Item {item.id!r} of document {self.id!r} spans {item.start} to {item.end}: "
                    f"items must be in reading order, within the {len(self.text)} characters."
                )
            start = item.start

    @classmethod
    def from_parts(
        cls,
        id: str,
        parts: Iterable[tuple[str, str]],
        times: Sequence[tuple[float, float]] | None = None,
    ) -> Document:
        """Join (item id, text) pairs with spaces. `times` has each part's onset and offset."""
        texts, items, start = [], [], 0
        for index, (item_id, text) in enumerate(parts):
            onset, offset = (None, None) if times is None else times[index]
            items.append(Item(item_id, start, start + len(text), onset, offset))
            texts.append(text)
            start += len(text) + 1
        return cls(id, " ".join(texts), tuple(items))

    @property
    def unspaced(self) -> bool:
        """Whether it is the items that mark the words, as in Chinese, and not spaces."""
        meetings = (b.start for a, b in pairwise(self.items) if a.end == b.start > 0)
        count = sum(bool(UNSPACED.search(self.text, at - 1, at + 1)) for at in meetings)
        return 2 * count >= len(self.items) > 0

    @property
    def parts(self) -> list[str]:
        """The text of each item."""
        return [self.text[item.start : item.end] for item in self.items]

    @property
    def spans(self) -> np.ndarray:
        """Rows of (onset, offset), for timed items. One without an offset ends where it starts."""
        spans = [(i.onset, i.onset if i.offset is None else i.offset) for i in self.items]
        return np.array(spans, dtype=float).reshape(-1, 2)

    def fingerprint(self) -> list[Any]:
        """Without the audio, which `Stimuli` adds for those that may use it."""
        return [getattr(self, part.name) for part in fields(self) if part.name != "audio"]


@dataclass(frozen=True)
class Stimuli:
    """What is shown to a model. Activations have one row per item, document by document."""

    documents: tuple[Document, ...]
    annotations: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Columns with one value per item, such as tags, for features to read."""

    def __post_init__(self) -> None:
        if repeated := [name for name, count in Counter(self.ids).items() if count > 1]:
            raise InputError(f"Item ids must be distinct, but these repeat: {listing(repeated)}.")
        for name, column in self.annotations.items():
            if len(column) != len(self):
                raise InputError(f"{name!r} has {len(column)} values for {len(self)} items.")

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(item.id for document in self.documents for item in document.items)

    @cached_property
    def texts(self) -> tuple[str, ...]:
        return tuple(part for document in self.documents for part in document.parts)

    @property
    def has_audio(self) -> bool:
        return all(document.audio for document in self.documents)

    def audio(self, user: str) -> list[Audio]:
        """Each document's. `user` names the plugin that needs it, in case there is none."""
        if silent := [document.id for document in self.documents if not document.audio]:
            raise InputError(
                f"{user} needs the sound that was played, and there is none for "
                f"{listing(silent, 3)}. Use a `timeseries` with `audio`."
            )
        return [document.audio for document in self.documents if document.audio]

    @cached_property
    def text_digest(self) -> str:
        return digest(self.documents)

    @cached_property
    def _annotation_digest(self) -> str:
        return digest(self.annotations)

    def fingerprint(self) -> list[str]:
        sounds = [document.audio for document in self.documents]
        return [self.text_digest, self._annotation_digest] + [digest(sounds)] * any(sounds)
