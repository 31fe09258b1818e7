"""A sentence, whatever format it was read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Sentence:
    words: Sequence[str]
    text: str
    """As it would be written."""
    spans: Sequence[Span]
    """Where each word stands in `text`. Words that do not spell their token share its span."""
    place: str
    """Where it starts in its file, as `line 12`."""
    document: str = ""
    """Tells apart the documents of one file."""
    labels: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    """One per word: `xpos` (the tag), `depth`, and CoNLL-U's other columns."""


def laid_out(words: Sequence[str], spaced: Sequence[bool]) -> tuple[str, list[Span]]:
    """The text and each word's span, given whether a space comes before each word."""
    text, spans = "", []
    for word, space in zip(words, spaced, strict=True):
        text += " " * (space and bool(text)) + word
        spans.append((len(text) - len(word), len(text)))
    return text, spans
