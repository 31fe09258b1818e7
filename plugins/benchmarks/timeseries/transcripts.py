"""The options that say how a file of timed words is read."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from harness.api import (
    Added,
    Exclusion,
    Finding,
    Held,
    InputError,
    Protocol,
    TableFormat,
    Task,
    listing,
)

from ..continuous.aligners import json_entries
from ..continuous.benchmark import Continuous
from ..continuous.entries import Entry, with_times
from ..continuous.responses import has_suffix
from ..continuous.textgrid import textgrid_entries
from ..continuous.word_tables import Columns, table_entries
from ..continuous.words import MAX_OVERLAPPING, PAUSES, Words, are_words
from ..spacing import Spacing, as_written, is_punctuation
from .seen import Seen

MANY_UNTIMED = 0.1  # Of all words.
_FIRST_OPTIONS = "text", "onset", "tier", "time_unit", "skip", "lowercase"
_SILENCES = "sp", "sil", "spn", "!sil"
_BRACKETED = re.compile(r"(<[^>]+>|\[[^]]+\]|\{[^}]+\})\W*")


class Transcripts(Continuous, Spacing, TableFormat):
    text: str = "word"
    """The table's column of words. If it has no `word`: `words`, `text`, `label` or `token`."""
    onset: str = "onset"
    """The table's column of onsets. If it has no `onset`: `start`, `begin`, `xmin`, `tmin`,
    `word_onset`, `onset_time` or `start_time`."""
    offset: Added[str | None] = None
    """The table's column of ends or, if it has `dur` in its name, of durations. Default: `offset`,
    `duration`, or the onset's partner, such as `end` or `xmax`."""
    tier: str | tuple[str, ...] | None = None
    """The tier of words, or several to merge by onset. Default: the only tier, the one with `word`
    in its name, or each speaker's, such as `Ann - words`."""
    time_unit: Literal["s", "ms"] = "s"
    """Of the times in `words`."""
    skip: tuple[str, ...] | None = None
    """Labels that are not words. Default: any in brackets, such as `<eps>` or `[noise]`, and
    aligners' other marks, such as `sp` and `sil`."""
    lowercase: bool = False
    """For a transcript in capitals."""

    def tasks(self, protocol: Protocol) -> list[Task]:
        tasks = super().tasks(protocol)
        documents = {each.id: each for task in tasks for each in task.stimuli.documents}
        protocol, notes = as_written(protocol, list(documents.values()))
        if not notes or tasks[0].protocol.reading == protocol.reading:
            return tasks
        reading = {"reading": protocol.reading}
        tasks = [replace(task, protocol=task.protocol.model_copy(update=reading)) for task in tasks]
        return [replace(tasks[0], notes=[*tasks[0].notes, *notes]), *tasks[1:]]

    def _word_options(self) -> dict[str, Any]:
        """Those by which an encoder reads new words as these were read."""
        names = _FIRST_OPTIONS if self._of_old_encoder else (*_FIRST_OPTIONS, "offset", "spaces")
        return {name: getattr(self, name) for name in names}

    @property
    def _of_old_encoder(self) -> bool:
        """An encoder from before `offset` stores all the other options. Its words were read with
        fewer marks, fewer names for their ends and every space, and so must new ones be."""
        return self.model_fields_set & {*_FIRST_OPTIONS, "offset"} == set(_FIRST_OPTIONS)

    def _word_file(self, path: Path | Held, seen: Seen) -> Mapping[str | None, Words]:
        """The words of each run that the file names or, if it names none, those under `None`."""
        if path not in seen.words:
            marks: Sequence[str] = ()
            runs: Mapping[str | None, list[Entry]]
            if isinstance(path, Path) and has_suffix(path, (".textgrid",)):
                runs, marks = {None: textgrid_entries(path, self.tier)}, PAUSES
            elif isinstance(path, Path) and has_suffix(path, (".json",)):
                runs = {None: json_entries(path, self.tier, self.encoding)}
            else:
                # Responses with a row for each word are in the table's order, so that must stay.
                merge = getattr(self, "rows", None) != "words"
                columns = Columns(
                    self.text, self.onset, self.offset, not self._of_old_encoder, merge
                )
                runs = table_entries(path, self, columns, self.tier)
            seen.words[path] = {run: self._run_words(path, own, marks) for run, own in runs.items()}
            seen.notes |= _notes([words for file in seen.words.values() for words in file.values()])
        return seen.words[path]

    def _run_words(self, path: Path | Held, entries: list[Entry], marks: Sequence[str]) -> Words:
        if self.skip is not None:
            marks = self.skip
        elif not self._of_old_encoder:
            marks = *marks, *_SILENCES
            entries = [
                e._replace(mark=True) if _BRACKETED.fullmatch(e.label) else e for e in entries
            ]
        kept = are_words(["" if entry.mark else entry.label for entry in entries], marks)
        unit = 1e-3 if self.time_unit == "ms" else 1.0
        words = Words.of_entries(path, with_times(entries, kept), marks, unit)
        if not self.tier:
            _check_speakers(words)
        return self._as_read(words, [entry.spaced for entry in compress(entries, kept)])

    def _as_read(self, words: Words, spaced: Sequence[bool | None] = ()) -> Words:
        """With the spaces and the letter case that the options ask for."""
        if not self._of_old_encoder:
            words = replace(words, spaced=np.array(self._spaced(words.texts, spaced)))
        return words.lowered() if self.lowercase else words


def _check_speakers(words: Words) -> None:
    """Tiers that are two versions of one text, or two runs, are not people who take turns."""
    overlapping = np.sum(words.onsets[1:] < np.maximum.accumulate(words.offsets)[:-1] - 1e-3)
    if len(words.speakers) > 1 and overlapping > MAX_OVERLAPPING * len(words.texts):
        raise InputError(
            f"{words.path}: if {listing(map(repr, words.speakers))} are merged, {overlapping:,} of "
            f"the {len(words.texts):,} words overlap another. Choose with `tier`, which may list "
            "several. In a table, keep each run's words apart, and sort them by onset."
        )


def _notes(runs: Sequence[Words]) -> dict[str, str]:
    """By kind: what was dropped, guessed or merged in all these runs."""

    def counted(labels: Counter[str]) -> str:
        return listing((f"{label} ({count:,})" for label, count in labels.most_common()), 8)

    notes, texts = dict[str, str](), [text for words in runs for text in words.texts]
    if dropped := Counter(label for words in runs for label in words.dropped):
        note = f"Dropped {dropped.total():,} marks that are no words: {counted(dropped)}."
        notes["marks"] = Exclusion(note, dropped.total(), "transcript mark", "such as pauses")
    if left := Counter(filter(_BRACKETED.fullmatch, texts)):
        notes["marks left"] = f"Read these as words, as `skip` lacks them: {counted(left)}."
    untimed = sum(
        not is_punctuation(text)
        for words in runs
        for text in compress(words.texts, () if words.guessed is None else words.guessed)
    )
    if untimed:
        note = (
            f"{untimed:,} of the {len(texts):,} words have no time of their own. They stay in the "
            "text, at times between those of their neighbours."
        )
        many = untimed > MANY_UNTIMED * len(texts)
        notes["untimed"] = Finding("untimed words", note) if many else note
    if back := sum(np.sum(np.diff(words.onsets) < 0) for words in runs):
        notes["overlaps"] = (
            f"{back:,} words start before the word ahead of them in the transcript. They are read "
            "in its order, and keep their own times."
        )
    if (speakers := max(len(words.speakers) for words in runs)) > 1:
        notes["speakers"] = f"Merged the words of {speakers} speakers in the order of their onsets."
    return notes
