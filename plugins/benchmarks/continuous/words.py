"""The words of one run and their times."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from harness.api import Document, Held, InputError, TableFormat

from ..spacing import closed_up
from .entries import Entry, Tier
from .textgrid import textgrid_entries
from .word_tables import Columns, table_entries

PAUSES = ("sp", "sil", "br", "lg", "ls", "ns", "cg", "sentence_start", "sentence_end")
MAX_STEP_BACK = (
    10.0  # Seconds by which a word may start before one that the transcript has earlier.
)
MAX_OVERLAPPING = 1 / 3  # Of all words.
_SECONDS_PER_WORD = (0.02, 20.0)


@dataclass(frozen=True, eq=False)
class Words:
    """In the transcript's order, so onsets may step back where people speak at once. Times are in
    seconds. A word without an offset ends where it starts."""

    path: Path | Held
    texts: Sequence[str]
    onsets: np.ndarray
    offsets: np.ndarray
    kept: np.ndarray
    """Which of the file's entries these words are, as a mask."""
    sentences: np.ndarray | None = None
    """A label of each entry's sentence, where the file has them."""
    spaced: np.ndarray | None = None
    """Whether a space comes before each word. Default: always."""
    guessed: np.ndarray | None = None
    """Whether each word's time is an estimate, since the file has none. Default: never."""
    dropped: Sequence[str] = ()
    """The labels that were left out as marks."""
    speakers: Sequence[str] = ()
    """The tiers or speakers that were merged."""

    @classmethod
    def checked(
        cls,
        path: Path | Held,
        labels: Sequence[str],
        times: np.ndarray,
        place: Callable[[int], str],
        skip: Collection[str] = (),
    ) -> "Words":
        """From entries with (onset, offset) rows, without blanks and the labels in `skip`."""
        kept = are_words(labels, skip)
        entries = np.flatnonzero(kept)
        if len(entries) < 2:
            raise InputError(f"{path}: {len(entries)} of its {len(labels)} entries are words.")
        onsets, offsets = times[kept].T
        texts = [labels[entry].strip() for entry in entries.tolist()]
        words = cls(path, texts, onsets, offsets, kept)
        latest = np.maximum.accumulate(onsets)
        with np.errstate(invalid="ignore"):  # An infinite time is refused below.
            behind = latest - onsets
        disorder = (
            "starts at {0:g} s, but {3} before it at {2:g} s. In all, {4:,} of the {5:,} words "
            "step back. Sort the words by onset, and keep each run's words apart."
        )
        for faulty, message in (
            (~np.isfinite(onsets + offsets), "has no time. Fill it in, or remove the word."),
            (offsets < onsets, "ends at {1:g} s, before it starts at {0:g} s."),
            (behind > MAX_STEP_BACK, disorder),
            ((behind > 0) & (np.mean(behind > 0) > MAX_OVERLAPPING), disorder),
        ):
            if faulty.any():
                i = int(faulty.argmax())
                which = "the word" if onsets[i - 1] == latest[i] else "a word"
                counts = np.sum(behind > 0), len(texts)
                detail = message.format(onsets[i], offsets[i], latest[i], which, *counts)
                raise InputError(f"{place(entries[i])}: {texts[i]!r} {detail}")
        words._check_unit()
        return words

    @classmethod
    def of_entries(
        cls, path: Path | Held, entries: Sequence[Entry], skip: Collection[str], unit: float = 1.0
    ) -> "Words":
        """`unit` is that of the entries' times, in seconds."""
        times = np.array([(e.onset, e.offset) for e in entries], float).reshape(-1, 2) * unit
        times[:, 1] = np.where(np.isnan(times[:, 1]), *times.T)
        labels = ["" if entry.mark else entry.label for entry in entries]
        words = cls.checked(path, labels, times, lambda i: entries[i].place, skip)
        own = list(compress(entries, words.kept))
        marked = entries[0].sentence is not None
        return replace(
            words,
            sentences=np.array([entry.sentence for entry in entries]) if marked else None,
            guessed=np.array([entry.guessed for entry in own]),
            dropped=[entry.label for entry in compress(entries, ~words.kept) if entry.label],
            speakers=list(dict.fromkeys(entry.speaker for entry in own)),
        )

    def _check_unit(self) -> None:
        low, high = _SECONDS_PER_WORD
        if not low <= self.pace <= high:
            raise InputError(
                f"{self.path}: a word comes every {self.pace:g} s, where {low:g} to {high:g} s is "
                "plausible. Give times in seconds, or in milliseconds with `time_unit: ms`."
            )
        duration = np.median(self.offsets - self.onsets)
        if duration > 5 * self.pace:
            raise InputError(
                f"{self.path}: a word lasts {duration:g} s, but one comes every {self.pace:g} s. "
                "Give onsets and durations in the same unit."
            )

    @property
    def pace(self) -> float:
        """The usual time from one onset to the next."""
        steps = np.diff(np.unique(self.onsets))
        return float(np.median(steps)) if len(steps) else 0.0

    @property
    def first(self) -> float:
        """The earliest onset. Where people speak at once, it need not be the first word's."""
        return float(self.onsets.min())

    @property
    def last(self) -> float:
        """The latest offset."""
        return float(self.offsets.max())

    @property
    def midpoints(self) -> np.ndarray:
        return (self.onsets + self.offsets) / 2

    def part(self, entries: np.ndarray) -> "Words":
        """The words among these of the file's entries, given as a mask."""
        own = entries[self.kept]
        texts = [text for text, chosen in zip(self.texts, own, strict=True) if chosen]
        if not texts:
            raise InputError(
                f"{self.path}: a run has 0 of the {len(own)} words. Check their times."
            )
        sentences = None if self.sentences is None else self.sentences[entries]
        times = self.onsets[own], self.offsets[own]
        spaced, guessed = (None if x is None else x[own] for x in (self.spaced, self.guessed))
        return Words(self.path, texts, *times, self.kept[entries], sentences, spaced, guessed)

    def lowered(self) -> "Words":
        return replace(self, texts=[text.lower() for text in self.texts])

    def document(self, run: str) -> Document:
        parts = [(f"{run}:word{index}", text) for index, text in enumerate(self.texts)]
        times = list(zip(self.onsets.tolist(), self.offsets.tolist(), strict=True))
        document = Document.from_parts(run, parts, times)
        if self.spaced is not None:
            document = closed_up(document, self.spaced.tolist())
        if self.sentences is None:
            return document
        labels = self.sentences[self.kept]
        firsts = np.flatnonzero([True, *(labels[1:] != labels[:-1])])
        return replace(document, sentences=tuple(document.items[i].start for i in firsts))

    def fingerprint(self) -> list[object]:
        closed = [] if self.spaced is None or self.spaced[1:].all() else [self.spaced]
        return [self.texts, self.onsets, self.offsets, self.sentences, *closed]


def are_words(labels: Sequence[str], skip: Collection[str]) -> np.ndarray:
    """A mask of the labels that are neither blank nor, in any case or in braces, in `skip`."""
    skipped = {_bare(label) for label in skip}
    return np.array([bool(x.strip()) and _bare(x) not in skipped for x in labels], dtype=bool)


def _bare(label: str) -> str:
    return label.strip().strip("{}").casefold()


def textgrid_words(
    path: Path, tier: Tier = None, skip: Collection[str] = PAUSES, unit: float = 1.0
) -> Words:
    """The words of a TextGrid, without the labels in `skip`. Times are multiplied by `unit`."""
    return Words.of_entries(path, textgrid_entries(path, tier), skip, unit)


def table_words(
    path: Path | Held, form: TableFormat, text: str, onset: str, skip: Collection[str], unit: float
) -> dict[str | None, Words]:
    """A table's words under each value of its column `run` or, if there is none, under `None`.

    `text` and `onset` name its columns, and the rest is as for `textgrid_words`.
    """
    runs = table_entries(path, form, Columns(text, onset))
    return {run: Words.of_entries(path, entries, skip, unit) for run, entries in runs.items()}
