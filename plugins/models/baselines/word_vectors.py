"""Reads the text files of GloVe and word2vec."""

import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np

from harness.api import InputError

Vectors = dict[str, np.ndarray]


def read_vectors(path: Path, wanted: Collection[str]) -> Vectors:
    """The vectors of these lower-case words. A word's own entry beats one in another case."""
    try:
        with path.open(encoding="utf-8-sig") as lines:
            return _parse(path, lines, wanted)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(
            f"{path}: not UTF-8 text. Unpack it, or save it in text format."
        ) from error


def _parse(path: Path, lines: Iterable[str], wanted: Collection[str]) -> Vectors:
    exact: Vectors = {}
    folded: Vectors = {}
    width = 0
    for number, line in enumerate(lines, start=1):
        if not (parts := line.split(maxsplit=1)):
            continue
        if first := not width:  # Always checked, so that a title cannot set the width.
            fields = line.split()
            if len(fields) == 2 and all(field.isdecimal() for field in fields):
                width = int(fields[1])  # word2vec's header: the number of words, and the width.
                continue
            width = len(fields) - 1
        word = unicodedata.normalize("NFC", parts[0])
        if word.lower() not in wanted and not first:
            continue
        fields = line.split()[1:]
        try:
            vector = np.array(fields[-width:], dtype=np.float32)
        except ValueError:
            vector = np.empty(0, np.float32)
        extra = [
            field for field in fields[:-width] if field.strip("-+.0123456789e") or field == "."
        ]
        if extra and len(vector) == width:
            continue  # A key of several words, as GloVe's larger files have.
        if not (0 < width == len(fields) == len(vector) and np.isfinite(vector).all()):
            raise InputError(
                f"{path}, line {number}: expected a word and {width or 'its'} numbers, separated "
                f"by spaces, but found {line[:40].strip()!r} with {len(fields)} fields after it."
            )
        if word.lower() in wanted:
            (exact if word.islower() else folded).setdefault(word.lower(), vector)
    return folded | exact
