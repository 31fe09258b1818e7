"""Where the sentence of each item begins, for `context: sentence`."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import Any

from harness.base.errors import InputError
from harness.data.stimuli import Document

_ABBREVIATIONS = "mr mrs ms dr prof st mt jr sr vs e.g i.e u.s u.k a.m p.m".split()
_MOST_UNMARKED = 20  # Words without any closing mark that may still be one sentence.
_LONGEST_MEAN = 100


def sentence_starts(document: Document, text: str, spans: Sequence[tuple[int, int]]) -> list[int]:
    """Positions in `text`, which holds the document's items at these spans."""
    firsts = [end - len(text[start:end].lstrip()) for start, end in spans]
    if not document.sentences:
        marks = _by_punctuation(document, text)
    elif text == document.text:
        marks = list(document.sentences)
    else:
        ends = [item.end for item in document.items]
        owners = (bisect_right(ends, mark) for mark in document.sentences)
        marks = [firsts[owner] for owner in owners if owner < len(firsts)]
    marks = [0, *marks]
    return [marks[bisect_right(marks, first) - 1] for first in firsts]


def _by_punctuation(document: Document, text: str) -> list[int]:
    marks = [start for start, _ in _splitter().span_tokenize(text)]
    words = max(len(text.split()), len(document.items) * document.unspaced)
    limit = _LONGEST_MEAN * len(marks) if re.search(r"[.!?]", text) else _MOST_UNMARKED
    if len(document.items) > 1 and words > limit:
        raise InputError(
            f"`context: sentence` cannot tell where sentences end in {document.id!r}: its "
            f"{words:,} words have too little punctuation. Use `item` or `{{words: N}}`, or give "
            "a table of word times a column `sentence`."
        )
    return marks


@cache
def _splitter() -> Any:
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()
    parameters.abbrev_types = set(_ABBREVIATIONS)
    return PunktSentenceTokenizer(parameters)
