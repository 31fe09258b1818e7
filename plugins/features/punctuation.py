"""Where sentences and clauses end. Readers slow down there, whatever the word."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from harness.api import Document, Feature, Stimuli

_TITLES = re.compile(r"\W*(mr|mrs|ms|dr|prof|st|mt|jr|sr|vs|e\.g|i\.e|u\.s|u\.k)\.", re.IGNORECASE)
_STOP = re.compile(r"[.!?…。！？؟।]\s*(?P<closing>['\"’”“»«)\]」』\s]*)$")


class SentenceFinal(Feature):
    """1 for an item that ends a sentence or its document, else 0.

    Where the data do not mark their sentences, an item ends one if it ends in a full stop, a
    question mark or an exclamation mark, unless it is an abbreviation such as "Mr.".
    """

    def values(self, stimuli: Stimuli) -> np.ndarray:
        return np.array([end for each in stimuli.documents for end in _ends(each)], dtype=float)


class Punctuation(Feature):
    """1 for an item that ends in a punctuation mark but ends no sentence, else 0."""

    def values(self, stimuli: Stimuli) -> np.ndarray:
        last = (text.rstrip()[-1:] or " " for text in stimuli.texts)
        marked = np.array([unicodedata.category(mark).startswith("P") for mark in last])
        return marked * (1 - SentenceFinal().values(stimuli))


def _ends(document: Document) -> Iterator[bool]:
    parts = document.parts
    sentence_of = [bisect_right(document.sentences, item.end - 1) for item in document.items]
    for index, part in enumerate(parts):
        if index + 1 == len(parts):
            yield True
        elif document.sentences:
            yield sentence_of[index] != sentence_of[index + 1]
        elif (stop := _STOP.search(part)) is None or _TITLES.fullmatch(part.split()[-1]):
            yield False
        else:  # A sentence goes on past its stop in "'Help!' she cried."
            yield not (stop["closing"] and parts[index + 1].lstrip()[:1].islower())
