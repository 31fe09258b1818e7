"""The JSON of the Montreal Forced Aligner, Gentle and WhisperX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from harness.api import InputError, blaming, read_text

from ..json_rows import parse_json
from .entries import Entry, Tier, of_tiers

_Object = Mapping[str, Any]
_LETTERS = re.compile(r"[^\W_]")


def json_entries(path: Path, tier: Tier, encoding: str) -> list[Entry]:
    data = parse_json(path, read_text(path, encoding))
    with blaming(path, "not laid out as an aligner writes it", "Give the aligner's own file"):
        data = {"words": data} if isinstance(data, list) else data
        if "tiers" in data:
            return of_tiers(path, list(_tiers(path, data["tiers"])), tier)
        if "words" in data:
            return _words(data["words"], data.get("transcript", ""), f"{path},")
        if "segments" in data:
            return list(_segments(path, data["segments"]))
        if "word_segments" in data:
            return _words(data["word_segments"], "", f"{path},")
    raise InputError(
        f"{path} has no `tiers`, `words` or `segments`, so it is not the output of the Montreal "
        "Forced Aligner, Gentle or WhisperX. Give that, or a table of words and onsets."
    )


def _tiers(path: Path, tiers: Mapping[str, _Object]) -> Iterator[tuple[str, list[Entry]]]:
    for name, tier in tiers.items():
        if "interval" in tier["type"].lower():
            place = f"{path}, tier {name!r}, entry"
            rows = enumerate(tier["entries"], start=1)
            own = [Entry(_text(x), float(a), float(b), f"{place} {n}") for n, (a, b, x) in rows]
            yield _text(name), own


def _segments(path: Path, segments: Sequence[_Object]) -> Iterator[Entry]:
    if not any(segment.get("words") for segment in segments):
        raise InputError(
            f"{path}: none of its {len(segments)} segments has `words`, so there are no word "
            "times. Run WhisperX with alignment, or Whisper with `--word_timestamps True`."
        )
    for number, segment in enumerate(segments, start=1):
        place, text = f"{path}, segment {number},", segment.get("text", "")
        if segment.get("words"):
            yield from _words(segment["words"], text, place)
        else:  # WhisperX could not align it, and knows only its start and end.
            edges = np.linspace(*_times(segment), len(text.split()) + 1).tolist()
            for i, word in enumerate(_text(text).split()):
                yield Entry(word, edges[i], edges[i + 1], f"{place} word {i + 1}", guessed=True)


def _words(words: Sequence[_Object], text: str, place: str) -> list[Entry]:
    entries = []
    for number, word in enumerate(words, start=1):
        extra = word.get("case") == "not-found-in-transcript"  # Gentle heard an "um".
        label = word["case"] if extra else _text(word["word"])
        entries.append(Entry(label, *_times(word), f"{place} word {number}", mark=extra))
    return _as_in(_text(text), entries)


def _as_in(text: str, entries: list[Entry]) -> list[Entry]:
    """With the punctuation and the spaces that the words have in the running text.

    What stands between two words goes to the first, but for that which touches only the second, as
    an opening quotation mark does. If the words do not spell the text, they stay as they are.
    """
    own = [index for index, entry in enumerate(entries) if entry.label and not entry.mark]
    text, gaps, end = " ".join(text.split()), [], 0
    plain = text.replace("’", "'")
    for index in own:
        start = plain.find(entries[index].label.replace("’", "'"), end)
        if start < 0 or _LETTERS.search(text, end, start):
            return entries
        gaps.append(text[end:start])
        end = start + len(entries[index].label)
    if not own or _LETTERS.search(text, end):
        return entries
    cuts = [gap.rpartition(" ") if " " in gap else (gap, "", "") for gap in gaps[1:]]
    befores = [gaps[0], *(before for _, _, before in cuts)]
    afters = [*(after for after, _, _ in cuts), text[end:]]
    spaces = [None, *(bool(space) for _, space, _ in cuts)]
    written = list(entries)
    for index, before, after, spaced in zip(own, befores, afters, spaces, strict=True):
        label = before + entries[index].label + after
        written[index] = entries[index]._replace(label=label, spaced=spaced)
    return written


def _times(given: _Object) -> tuple[float, float]:
    start, end = (np.nan if given.get(key) is None else given[key] for key in ("start", "end"))
    return float(start), float(end)


def _text(text: Any) -> str:
    return normalize("NFC", str(text)).strip()
