"""A table of timed words: one's own, BIDS events, or the CSV of an aligner."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from harness.api import Held, InputError, Table, TableFormat, listing

from .entries import Entry, Tier, in_order_of_time, of_tiers

# The first of each is the option's default, and goes before the others.
TEXTS = "word", "words", "text", "label", "token"
ONSETS = "onset", "start", "begin", "xmin", "tmin", "word_onset", "onset_time", "start_time"
_ENDS = {"onset": "offset", "start": "end", "begin": "end", "min": "max"}
_OTHER_ENDS = "end", "stop", "end_time"
_OF_MFA = "begin", "end", "label", "type", "speaker"
_OF_GENTLE = "word", "aligned", "onset", "offset"


@dataclass(frozen=True)
class Columns:
    text: str
    onset: str
    offset: str | None = None
    other_ends: bool = True
    """Whether the ends may have a name other than `offset` and `duration`, if none is given."""
    merge: bool = True
    """Whether a table that has one speaker after another may be put in order of time."""


def table_entries(
    path: Path | Held, form: TableFormat, columns: Columns, tier: Tier = None
) -> dict[str | None, list[Entry]]:
    """Those under each value of the column `run` or, if there is none, under `None`."""
    texts = TEXTS if columns.text == TEXTS[0] else (columns.text,)
    onsets = ONSETS if columns.onset == ONSETS[0] else (columns.onset,)
    try:
        table = form.read_table(path, [texts, onsets, *filter(None, [columns.offset])])
    except InputError:
        if (gentle := _gentle(path, form)) is None:
            raise
        table = gentle
    text, onset = _one_of(table, texts, "text"), _one_of(table, onsets, "onset")
    labels, times = table.texts(text), _times(table, onset, columns)
    if path.name.lower().endswith("events.tsv"):  # In BIDS, other events have no word.
        labels = ["" if label.casefold() == "n/a" else label for label in labels]
    of_mfa = all(table.find(name) is not None for name in _OF_MFA)
    if text != columns.text and not of_mfa:
        _check_words(table, text, labels)

    def optional(name: str, required: bool = False) -> Sequence[str | None]:
        given = table.find(name) not in (None, table.find(text))
        return table.texts(name, required=required) if given else [None] * len(table)

    speakers, sentences, kinds = optional("speaker"), optional("sentence"), optional("type")
    rows: dict[str | None, list[int]] = defaultdict(list)
    for row, run in enumerate(optional("run", required=True)):
        rows[run].append(row)

    def entries(own: list[int]) -> list[Entry]:
        found = [Entry(labels[i], *times[i], table.place(i), sentence=sentences[i]) for i in own]
        if not of_mfa:
            return _by_speaker(found, [speakers[i] or "" for i in own]) if columns.merge else found
        several, tiers = len({speakers[i] for i in own}) > 1, defaultdict(list)
        for i, entry in zip(own, found, strict=True):  # Named as in the aligner's TextGrids.
            tiers[f"{speakers[i]} - " * several + str(kinds[i])].append(entry)
        return of_tiers(path, list(tiers.items()), tier)

    return {run: entries(own) for run, own in rows.items()}


def _gentle(path: Path | Held, form: TableFormat) -> Table | None:
    """Its file has no header. The second column has each word in lower case, or a mark."""
    try:
        table = form.read_headless(path, _OF_GENTLE)
    except InputError:
        return None
    pairs = list(zip(table.texts("word"), table.texts("aligned"), strict=True)) if table else []
    alike = [a.lower() == b or b in ("<unk>", "[oov]") for a, b in pairs if b]
    if table is None or 2 * sum(alike) <= len(alike):
        return None
    for row in (row for row, (word, _) in enumerate(pairs) if " " in word):
        raise InputError(f"{table.place(row)}: {pairs[row][0]!r} is not one word. Remove the row.")
    return table


def _one_of(table: Table, names: Sequence[str], option: str) -> str:
    found = [name for name in names if table.find(name) is not None]
    if len(found) > 1 and found[0] != names[0]:
        raise InputError(
            f"{table.path}: {len(found)} columns ({listing(found)}) may be the one that `{option}` "
            "asks for. Name one with that option."
        )
    return (found or names)[0]


def _check_words(table: Table, text: str, labels: Sequence[str]) -> None:
    if (size := np.median([len(label.split()) for label in labels])) > 2:
        raise InputError(
            f"{table.path}: the rows of {text!r} have about {size:.0f} words each, not 1. From "
            f"WhisperX, give the JSON. To take each row for one item, set `text: {text}`."
        )


def _times(table: Table, onset: str, columns: Columns) -> list[tuple[float, float]]:
    """Each row's onset and offset."""
    usual = [name for name in ("offset", "duration") if table.find(name) is not None]
    end = columns.offset or next(iter(usual), None)
    if end is None and columns.other_ends:
        end = _other_end(table, onset)
    starts, stops = table.numbers([onset, end or onset]).T
    if end and "dur" in end.casefold():
        stops = starts + stops
    return list(zip(starts.tolist(), stops.tolist(), strict=True))


def _other_end(table: Table, onset: str) -> str | None:
    """The onset's partner, as `xmax` is that of `xmin`. Or else `end`, if it holds such times."""
    name = onset.casefold()
    for partner in (name.replace(a, b) for a, b in _ENDS.items() if a in name):
        if table.find(partner) is not None:
            return partner
    for other in _OTHER_ENDS:
        with suppress(InputError):  # It is absent, or says something else, such as "sentence".
            starts, stops = table.numbers([onset, other]).T
            if np.sum(stops >= starts) > 9 * np.sum(stops < starts):
                return other
    return None


def _by_speaker(entries: list[Entry], speakers: Sequence[str]) -> list[Entry]:
    """In the table's order, unless it has all the words of one speaker and then the next one's."""
    turns = [row for row in range(1, len(entries)) if speakers[row] != speakers[row - 1]]
    # Without ends, nothing shows whether these are people who take turns, or runs.
    if len(turns) >= len(set(speakers)) or not any(e.offset > e.onset for e in entries):
        return entries
    times = pd.Series([entry.onset for entry in entries])
    if not any(times[row:].min() < times[:row].median() for row in turns):
        return entries
    return in_order_of_time([e._replace(speaker=s) for e, s in zip(entries, speakers, strict=True)])
