"""Tokenises text inside a reading's prefix and suffix, and says which tokens are the text's."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

Span = tuple[int, int]
Encoding = tuple[list[int], list[Span]]


@dataclass(frozen=True)
class Frame:
    """The tokens of the prefix and of the suffix."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()


class Framer:
    """Encodes the three parts as one string, since tokens depend on their neighbours.

    In "The word is " + "dog" + ".", GPT-2 has the token " dog", which belongs to the text.
    """

    def __init__(
        self,
        encode: Callable[[list[str]], list[Encoding]],
        prefix: str,
        suffix: str,
        leading_space: bool,
    ) -> None:
        self._encode, self._leading_space = encode, leading_space
        self._prefix = prefix + " " * bool(re.search(r"([^\W_]|[.,:;!?])\Z", prefix))
        self._suffix = " " * suffix[:1].isalnum() + suffix

    def encode(self, texts: list[str]) -> list[tuple[list[int], list[Span], Frame]]:
        """For each text: its own tokens, their offsets in it, and the tokens around them."""
        leads = [self._prefix or self._space(text) for text in texts]
        wholes = [lead + text + self._suffix for lead, text in zip(leads, texts, strict=True)]
        found = []
        for lead, text, (ids, offsets) in zip(leads, texts, self._encode(wholes), strict=True):
            spans = [(start - len(lead), end - len(lead)) for start, end in offsets]
            # One last space goes with the word after it, as every space inside a text does.
            edge = -1 if lead.endswith(" ") else 0
            low = sum(start < edge and end <= 0 for start, end in spans)
            high = sum(start < len(text) for start, _ in spans) if self._suffix else len(ids)
            own = [(max(start, 0), max(end, 0)) for start, end in spans[low:high]]
            found.append((ids[low:high], own, Frame(tuple(ids[:low]), tuple(ids[high:]))))
        return found

    def encode_apart(self, texts: list[str]) -> tuple[list[list[int]], Frame]:
        """The tokens of each text on its own, and those of the prefix and suffix on their own."""
        around = [self._prefix.strip(), self._suffix.strip()]
        encodings = self._encode([*around, *(self._space(text) + text for text in texts)])
        before, after, *own = (ids for ids, _ in encodings)
        return own, Frame(tuple(before), tuple(after))

    def _space(self, text: str) -> str:
        return " " * (self._leading_space and text[:1].islower() and self._first_word_differs)

    @cached_property
    def _first_word_differs(self) -> bool:
        """WordPiece ignores spaces and SentencePiece adds one itself, so neither needs another."""
        (once, _), (twice, _) = self._encode(["the", "the the"])
        return twice != once * 2
