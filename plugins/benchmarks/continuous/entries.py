"""The entries of a transcript as its file has them: words, marks and blanks, of any speakers."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from harness.api import Held, InputError, listing

from ..spacing import is_punctuation


class Entry(NamedTuple):
    label: str
    onset: float
    """NaN where the file has none, as for the offset."""
    offset: float
    place: str
    """The file and the line, for messages."""
    speaker: str = ""
    """Its tier, or its speaker in a table that lists one speaker after another."""
    sentence: str | None = None
    spaced: bool | None = None
    """Whether a space comes before it, where the file holds the running text too."""
    guessed: bool = False
    """Whether its time is an estimate."""
    mark: bool = False
    """Whether the file itself says that it is no word of the text."""


Tiers = Sequence[tuple[str, list[Entry]]]
Tier = str | int | Sequence[str] | None

_OF_A_SPEAKER = re.compile(r".+[ _-]words?|words?[ _-].+")  # Such as "Ann - words".


def of_tiers(path: Path | Held, tiers: Tiers, chosen: Tier) -> list[Entry]:
    """The tiers with these names, or this position. By default, the only one or those of words."""
    names = [name.casefold() for name, _ in tiers]

    def one(found: list[int], wanted: str) -> int:
        if len(found) != 1:
            raise InputError(
                f"{path}: needs 1 tier {wanted}, but {len(found)} of its interval tiers "
                f"({listing(repr(name) for name, _ in tiers)}) fit. Choose with `tier`."
            )
        return found[0]

    if isinstance(chosen, int):
        found = [one([chosen] * (chosen < len(tiers)), "of words")]
    elif chosen:
        found = [
            one([i for i, name in enumerate(names) if name == _folded(own)], f"named {own!r}")
            for own in ([chosen] if isinstance(chosen, str) else chosen)
        ]
    else:
        found = [i for i, name in enumerate(names) if "word" in name or len(names) == 1]
        if not (found and all(_OF_A_SPEAKER.fullmatch(names[i]) for i in found)):
            found = [one(found, "of words")]
    entries = [e._replace(speaker=tiers[i][0]) for i in dict.fromkeys(found) for e in tiers[i][1]]
    return in_order_of_time(entries)


def _folded(name: str) -> str:
    return normalize("NFC", name).casefold()


def in_order_of_time(entries: Sequence[Entry]) -> list[Entry]:
    """Several speakers' entries by onset. Each speaker's own keep their order."""
    speakers, onsets = np.array([e.speaker for e in entries]), np.array([e.onset for e in entries])
    for speaker in set(speakers.tolist()):
        own = np.fmax.accumulate(onsets[speakers == speaker])  # Untimed words stay where they are.
        onsets[speakers == speaker] = np.fmax(own, np.fmin.reduce(own))
    return [entries[index] for index in np.argsort(onsets, kind="stable")]


def with_times(entries: Sequence[Entry], words: np.ndarray) -> list[Entry]:
    """Words without a time share that between their neighbours equally. At either end of the
    transcript, they go on at its usual pace. `words` is a mask of the entries that count."""
    found, own = list(entries), np.flatnonzero(words).tolist()
    timed = [entries[i] for i in own if np.isfinite(entries[i].onset)]
    spoken = [entries[i] for i in own if not is_punctuation(entries[i].label)]
    if (lacking := [e for e in spoken if np.isnan(e.onset)]) and len(lacking) >= len(timed) - 1:
        raise InputError(
            f"{lacking[0].place}: {lacking[0].label!r} has no time, and in all {len(lacking):,} of "
            f"the {len(spoken):,} words have none. Check that the transcript is this audio's."
        )
    if len(timed) in (0, 1, len(own)):
        return found
    pace = float(np.median(np.abs(np.diff([entry.onset for entry in timed]))))
    lasting = any(entry.offset > entry.onset for entry in timed)
    for untimed, places in groupby(range(len(own)), lambda at: np.isnan(entries[own[at]].onset)):
        if not untimed:
            continue
        gap = list(places)
        before = entries[own[gap[0] - 1]] if gap[0] else None
        after = entries[own[gap[-1] + 1]] if gap[-1] + 1 < len(own) else None
        # Punctuation takes no time. Where words have no ends, the one before needs its share.
        shares = [not is_punctuation(entries[own[at]].label) for at in gap]
        steps = np.cumsum([bool(before) and not lasting, *shares])
        start = np.fmax(before.onset, before.offset) if before else np.nan
        stop = after.onset if after else start + pace * steps[-1]
        start = min(start, stop) if before else max(stop - pace * steps[-1], min(stop, 0))
        edges = start + (stop - start) * steps / max(steps[-1], 1)
        for at, share, (onset, offset) in zip(gap, shares, pairwise(edges), strict=True):
            onset = onset if share or lasting or not before else found[own[at - 1]].onset
            offset = offset if lasting else onset
            found[own[at]] = entries[own[at]]._replace(onset=onset, offset=offset, guessed=True)
    return found
