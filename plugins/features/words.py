"""What all word features share: a value per word of a corpus, or pooled over any other item."""

from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from harness.api import Document, Feature, Finding, Stimuli

from ..corpora.corpus import Corpus
from ..corpora.plain import sentence_at, split_sentences
from ..corpora.stream import Words, annotated_words, word_columns

Members = Sequence[Sequence[int]]


class WordFeature(Feature):
    """On an item of several words, classes become each one's share, or count, of the words."""

    order: ClassVar[Sequence[str]] = ()
    """The order in which to report classes, where it is not the alphabet's."""

    name: str | None = Field(None, min_length=1, max_length=60)
    """What a probe calls this target. Default: the feature's name."""
    pooling: Literal["mean", "sum", "last"] = "mean"
    """How the words of a longer item become one row. Punctuation counts only in an item that has
    nothing else."""

    @abstractmethod
    def of_words(self, words: Words) -> np.ndarray:
        """A number or a class name for each word. The name is empty where the corpus has none."""

    def describe(self, words: Words) -> Sequence[str]:
        """What a reader should know of the values for these words."""
        return ()

    @property
    def target_name(self) -> str:
        return self.name or self.use

    def values(self, stimuli: Stimuli) -> np.ndarray:
        """An item of several words takes the class of its last one."""
        words, members = _text(stimuli)
        values = self.of_words(words)
        if members is None:
            return values
        if values.dtype.kind == "U":
            return np.array([values[own[-1]] if own else "" for own in members])
        return self._pooled(values[:, None], members)[:, 0]

    def columns(self, stimuli: Stimuli) -> np.ndarray:
        words, members = _text(stimuli)
        values = self.of_words(words)[:, None]
        if values.dtype.kind == "U":
            values = values == np.unique(values)
        return values.astype(float) if members is None else self._pooled(values, members)

    def notes(self, stimuli: Stimuli) -> Sequence[str]:
        named = ((note, f"{self.target_name}: {note}") for note in self.describe(_text(stimuli)[0]))
        return [
            Finding(note.label, text) if isinstance(note, Finding) else text for note, text in named
        ]

    def _pooled(self, values: np.ndarray, members: Members) -> np.ndarray:
        rows = np.zeros((len(members), values.shape[1]))
        for row, own in zip(rows, members, strict=True):
            if own:
                part = values[list(own[-1:] if self.pooling == "last" else own)]
                row[:] = part.mean(axis=0) if self.pooling == "mean" else part.sum(axis=0)
        return rows


class CorpusFeature(WordFeature):
    """A word feature that may draw on a corpus of its own."""

    corpus: Corpus | None = None

    def fetch(self) -> None:
        if self.corpus:
            self.corpus.fingerprint()


def _text(stimuli: Stimuli) -> tuple[Words, Members | None]:
    """The words, and which of them each item has, unless the items are the words."""
    words = annotated_words(stimuli)
    return (words, None) if words else _split(stimuli.documents)


@lru_cache(maxsize=8)
def _split(documents: tuple[Document, ...]) -> tuple[Words, Members]:
    words: dict[str, list[Any]] = {name: [] for name in ("word", "before", "order")}
    members = []
    for given in documents:
        parts = [("", part) for part in given.parts]
        document = Document.from_parts("", parts) if given.unspaced else given
        text, first = document.text, len(words["word"])
        sentences = list(split_sentences(text))
        columns = word_columns([("", sentence_at(text, spans, "")) for spans in sentences])
        for name, column in words.items():
            column += columns[name]
        starts, ends = ([span[side] for spans in sentences for span in spans] for side in (0, 1))
        for item in document.items:
            own = range(bisect_right(ends, item.start), bisect_right(starts, item.end - 1))
            spelt = [i for i in own if any(map(str.isalnum, columns["word"][i]))]
            members.append([first + i for i in spelt or own])
    return words, members


class WordLength(WordFeature):
    """The number of characters in a word."""

    def of_words(self, words: Words) -> np.ndarray:
        return np.array([len(word) for word in words["word"]], dtype=float)


class WordOrder(WordFeature):
    """A word's position in its sentence, from 0, as a class."""

    clip: int = Field(34, ge=1)
    """Later positions count as this one."""

    def of_words(self, words: Words) -> np.ndarray:
        return np.minimum(np.array(words["order"], dtype=int), self.clip).astype(str)

    def describe(self, words: Words) -> Sequence[str]:
        if np.mean(np.greater(words["order"], 100)) < 0.5:
            return ()
        return ["most words lie in sentences of over 100 words. Does the text lack punctuation?"]
