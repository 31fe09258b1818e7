"""Where words begin and end, for the word-boundary correction of surprisal.

A tokenizer that marks a word's start with a space does not mark its end. So the tokens " dog" are
also how " dogma" begins, and the probability of the word is (Pimentel and Meister 2024)

    P(its tokens | context) * P(a word ends | context, its tokens) / P(a word begins | context)

A word ends where a marked token or the end of the text comes next. A marked word begins on the same
condition, and a text's unmarked first word where no marked token comes next.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.api import Document, InputError, Pass, Request

_MARKS = ("Ġ", "▁", " ")  # A space, as byte-level, SentencePiece and plain vocabularies write it.


@dataclass(frozen=True)
class WordMarks:
    """The ids of the tokens that begin with a space, and of those that end a text."""

    marked: Sequence[int]
    final: Sequence[int]

    @classmethod
    def of(cls, tokenizer: Any, config: Any) -> "WordMarks | None":
        """None for a tokenizer that marks no word's start, such as WordPiece."""
        used = (token[:1] for token in tokenizer.tokenize("the the"))
        if (mark := next((letter for letter in used if letter in _MARKS), None)) is None:
            return None
        marked = [i for token, i in tokenizer.get_vocab().items() if token.startswith(mark)]
        final: list[Any] = [tokenizer.eos_token_id, getattr(config, "eos_token_id", None)]
        return cls(marked, [int(i) for i in np.hstack(final) if i is not None])

    def sets(self, size: int) -> np.ndarray:
        """Two rows of flags over a vocabulary: marked tokens, and the rest. Both have the ends."""
        marked, final = (np.isin(np.arange(size), ids) for ids in (self.marked, self.final))
        return np.stack([marked | final, ~marked | final])


class WordEdges:
    """Finds the tokens in a pass that begin or end a word and an item at once.

    Between the words inside an item the two terms cancel, so they are left out.
    """

    def __init__(self, request: Request, passes: Sequence[Pass]) -> None:
        join = request.reading.join
        edges = [pair for each in request.stimuli.documents for pair in _edges(each, join)]
        self._begins, self._ends = np.array(edges, bool).reshape(-1, 2).T
        self._counts = count_tokens(passes, request)

    def begins(self, each: Pass) -> np.ndarray:
        return self._begins[each.items] & (each.ranks == 0)

    def ends(self, each: Pass) -> np.ndarray:
        return self._ends[each.items] & (each.ranks == self._counts[each.items] - 1)


def count_tokens(passes: Sequence[Pass], request: Request) -> np.ndarray:
    """How many tokens of each item the passes read."""
    items = np.concatenate([np.zeros(0, int), *(each.items for each in passes)])
    return np.bincount(items, minlength=len(request.stimuli))


def check_join(join: str) -> None:
    if join == "separate":
        raise InputError(
            "`word_boundary` needs the spaces between words, which `join: separate` drops. "
            "Set `word_boundary: false`, or another `join`."
        )


def _edges(document: Document, join: str) -> list[tuple[bool, bool]]:
    """For each item, whether a space or the text's edge comes before it, and after it."""
    if join != "as-written":
        attached = tuple(".,!?;:") if join == "brainscore" else ()
        spaced = [not part.lstrip().startswith(attached) for part in document.parts[1:]]
        return list(zip([True, *spaced], [*spaced, True], strict=True))[: len(document.items)]
    text, found = document.text, []
    for item, part in zip(document.items, document.parts, strict=True):
        start = item.end - len(part.lstrip())
        while start and text[start - 1].isspace():
            start -= 1
        end = item.start + len(part.rstrip())
        found.append((start == 0 or text[start] == " ", text[end : end + 1] in ("", " ")))
    return found
