"""Where spaces go when rows of words become one text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from unicodedata import category

from harness.api import Added, Document, Options, Protocol

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han, and the punctuation of the last two.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f\U00020000-\U0003ffff]"
)
_CLOSING = ".,;:!?%\N{HORIZONTAL ELLIPSIS}\u060c\u061b\u061f\u0964"  # Also Arabic's and Hindi's.
_OPENING = "\N{INVERTED QUESTION MARK}\N{INVERTED EXCLAMATION MARK}"
_LOW_QUOTE, _LEFT_QUOTE = "\u201e", "\u201c"


class Spacing(Options):
    spaces: Added[bool | None] = None
    """Whether a space stands between each word or item and the next. Default: as the text was
    written, so none in Chinese, Japanese or Thai, and none before a row that is only a comma."""

    def _spaced(self, texts: Sequence[str], known: Sequence[bool | None] = ()) -> list[bool]:
        """Whether a space comes before each text. `known` has what the file itself shows."""
        if self.spaces is not None:
            return [self.spaces] * len(texts)
        pairs = zip(known or [None] * len(texts), _usual_spaces(texts), strict=True)
        return [usual if given is None else given for given, usual in pairs]


def _usual_spaces(texts: Sequence[str]) -> Iterator[bool]:
    unspaced = 2 * sum(bool(_UNSPACED.search(text)) for text in texts) > len(texts)
    german = any(_LOW_QUOTE in text for text in texts)
    quoting, opened, before = False, False, ""

    def opens(mark: str) -> bool:
        if mark in ('"', _LEFT_QUOTE):
            return not (quoting if mark == '"' else german)
        return mark in _OPENING or category(mark) in ("Ps", "Pi")

    def closes(mark: str) -> bool:
        closing = mark in (*_CLOSING, '"') or category(mark) in ("Pe", "Pf", "Pi")
        return closing and not opens(mark)

    for text in texts:
        bare = is_punctuation(text)
        joins = opened or (bare and closes(text[0]))
        yield not (joins or (unspaced and _UNSPACED.search(before[-1:] + text[0])))
        opened, before = bare and opens(text[-1]), text
        quoting ^= text.count('"') % 2 == 1


def is_punctuation(text: str) -> bool:
    return all(category(mark).startswith("P") for mark in text)


def closed_up(document: Document, spaced: Sequence[bool]) -> Document:
    """The same items, with a space only before those that are marked."""
    if all(spaced[1:]):
        return document
    text, items = "", []
    for item, part, space in zip(document.items, document.parts, spaced, strict=True):
        text += " " * bool(space and text)
        items.append(replace(item, start=len(text), end=len(text) + len(part)))
        text += part
    return replace(document, text=text, items=tuple(items))


def as_written(protocol: Protocol, documents: Sequence[Document]) -> tuple[Protocol, list[str]]:
    """The protocol, changed if it would put the spaces back, and a note on that."""
    count = sum(len(" ".join(each.parts)) - len(each.text) for each in documents)
    if protocol.reading.join != "space" or not count:
        return protocol, []
    reading = protocol.reading.changed({"join": "as-written"})
    note = f"{count:,} items are read with no space before them. `spaces: true` puts one in."
    return protocol.model_copy(update={"reading": reading}), [note]
