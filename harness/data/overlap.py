"""Finds text that two sets of stimuli share, whatever their ids, letter case and punctuation."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from itertools import groupby
from typing import Any

import numpy as np

from harness.data.stimuli import Stimuli

PHRASE_WORDS = 8
Phrases = Mapping[int, Set[str]]
"""Hashes of runs of words, by their number of words. They do not hold the text."""


def phrases(parts: Iterable[tuple[Stimuli, np.ndarray]]) -> dict[int, set[str]]:
    """Every run of 8 words within the items that each mask marks.

    A shorter stretch is one phrase, and so is an item of 3 to 7 words, such as a sentence.
    """
    found: dict[int, set[str]] = {}
    for stimuli, marked in parts:
        for words in _documents(stimuli):
            items = _runs(words, lambda item: item + 1 if marked[item] else 0)  # noqa: B023
            for run in [*_runs(words, marked.__getitem__), *(r for r in items if len(r) >= 3)]:
                length = min(len(run), PHRASE_WORDS)
                found.setdefault(length, set()).update(_hashes(run, length))
    return found


def _runs(words: list[tuple[int, str]], key: Callable[[int], Any]) -> list[list[str]]:
    """The runs of words whose items have one key, unless that is false."""
    runs = groupby(words, lambda word: key(word[0]))
    return [[text for _, text in run] for value, run in runs if value]


def covered(stimuli: Stimuli, known: Phrases) -> np.ndarray:
    """A mask of the items with a word in one of these phrases. A short one must be whole items."""
    mask = np.zeros(len(stimuli), dtype=bool)
    for words in _documents(stimuli):
        owners = [item for item, _ in words]
        edges = np.diff([-1, *owners, -1]) != 0
        for length, hashes in known.items():
            for start, found in enumerate(_hashes([text for _, text in words], length)):
                whole = edges[start] and edges[start + length]
                if found in hashes and (whole or length >= PHRASE_WORDS):
                    mask[owners[start] : owners[start + length - 1] + 1] = True
    return mask


def _documents(stimuli: Stimuli) -> Iterator[list[tuple[int, str]]]:
    """Each document's words, with the position of their item among all items."""
    start = 0
    for document in stimuli.documents:
        yield [
            (item, word)
            for item, part in enumerate(document.parts, start)
            for word in re.findall(r"[^\W_]+", re.sub("['‘’]", "", part.casefold()))
        ]
        start += len(document.items)


def _hashes(words: list[str], length: int) -> Iterator[str]:
    for start in range(len(words) - length + 1):
        yield hashlib.sha256(" ".join(words[start : start + length]).encode()).hexdigest()[:16]
