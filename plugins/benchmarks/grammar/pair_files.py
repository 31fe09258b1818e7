"""Reads minimal pairs from a table, which BLiMP's JSON lines are too."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from harness.api import InputError, Table

from .suites import BAD, GOOD, PAIR, Sentence, Suite

SENTENCES = (
    ("sentence_good", "sentence_bad"),
    ("good", "bad"),
    ("grammatical", "ungrammatical"),
    ("acceptable", "unacceptable"),
)
PARADIGM = ("paradigm", "suite", "UID")
PHENOMENON = ("phenomenon", "linguistics_term")


def read_pairs(table: Table, good: str, bad: str) -> list[Suite]:
    """A suite for each paradigm. Without a column of those: for each phenomenon, or the file."""
    sentences = zip(_sentences(table, good), _sentences(table, bad), strict=True)
    phenomena, file = _labels(table, PHENOMENON), Path(str(table.path))
    names = _labels(table, PARADIGM) or phenomena or [file.stem] * len(table)
    phenomena = phenomena or [""] * len(table)
    first: dict[str, int] = {}
    items: dict[str, dict[str, dict[str, Sentence]]] = {}
    for row, (name, pair) in enumerate(zip(names, sentences, strict=True)):
        if phenomena[row] != (before := phenomena[first.setdefault(name, row)]):
            raise InputError(
                f"{table.place(row)}: {name!r} belongs to {phenomena[row]!r} here, and to "
                f"{before!r} above. Give each paradigm one phenomenon."
            )
        own = items.setdefault(name, {})
        own[str(len(own) + 1)] = {GOOD: {1: pair[0]}, BAD: {1: pair[1]}}
    return [Suite(name, phenomena[first[name]], file, [PAIR], items[name]) for name in items]


def _sentences(table: Table, name: str) -> list[str]:
    texts = table.texts(name, required=True)
    for row, text in enumerate(texts):
        if odd := re.search(r"[\x00-\x08\x0e-\x1f]", text):
            raise InputError(
                f"{table.place(row)}: {name!r} has the control character {odd[0]!r}, which a "
                "model would read. Remove it."
            )
    return texts


def _labels(table: Table, names: Sequence[str]) -> list[str] | None:
    """From the first of these columns that the table has. A slip would make a group of its own."""
    if (name := next((name for name in names if table.find(name) is not None), None)) is None:
        return None
    labels, first = table.texts(name, required=True), dict[str, str]()
    for label in dict.fromkeys(labels):
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if (other := first.setdefault(plain, label)) != label:
            raise InputError(
                f"{table.place(labels.index(label))}: {name!r} has {label!r}, and {other!r} above. "
                "Write them alike, or make them differ more."
            )
    return labels
