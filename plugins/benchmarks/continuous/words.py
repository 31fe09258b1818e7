"""The words of one run and their times, from a table, BIDS events or a TextGrid."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.api import Document, Held, InputError, TableFormat

from .textgrid import read_tier

PAUSES = ("sp", "sil", "br", "lg", "ls", "ns", "cg", "sentence_start", "sentence_end")
_SECONDS_PER_WORD = (0.02, 20.0)


@dataclass(frozen=True, eq=False)
class Words:
    """Times are in seconds. A word without an offset ends where it starts."""

    path: Path | Held
    texts: Sequence[str]
    onsets: np.ndarray
    offsets: np.ndarray
    kept: np.ndarray
    """Which of the file's entries these words are, as a mask."""
    sentences: np.ndarray | None = None
    """A label of each entry's sentence, where the file has them."""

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
        skipped = {_bare(label) for label in skip}
        kept = np.array([bool(x.strip()) and _bare(x) not in skipped for x in labels], dtype=bool)
        entries = np.flatnonzero(kept)
        if len(entries) < 2:
            raise InputError(f"{path}: {len(entries)} of its {len(labels)} entries are words.")
        onsets, offsets = times[kept].T
        texts = [labels[entry].strip() for entry in entries.tolist()]
        for faulty, message in (
            (~np.isfinite(onsets + offsets), "has no time. Fill it in, or remove the word."),
            (offsets < onsets, "ends at {1:g} s, before it starts at {0:g} s."),
            (
                np.diff(onsets, prepend=-np.inf) < 0,
                "starts at {0:g} s, but the word before it at {2:g} s. "
                "Sort the words by onset, and keep each run's words apart.",
            ),
        ):
            if faulty.any():
                i = int(faulty.argmax())
                detail = message.format(onsets[i], offsets[i], onsets[i - 1])
                raise InputError(f"{place(entries[i])}: {texts[i]!r} {detail}")
        words = cls(path, texts, onsets, offsets, kept)
        words._check_unit()
        return words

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
        return Words(self.path, texts, *times, self.kept[entries], sentences)

    def lowered(self) -> "Words":
        return replace(self, texts=[text.lower() for text in self.texts])

    def document(self, run: str) -> Document:
        parts = [(f"{run}:word{index}", text) for index, text in enumerate(self.texts)]
        times = list(zip(self.onsets.tolist(), self.offsets.tolist(), strict=True))
        document = Document.from_parts(run, parts, times)
        if self.sentences is None:
            return document
        labels = self.sentences[self.kept]
        firsts = np.flatnonzero([True, *(labels[1:] != labels[:-1])])
        return replace(document, sentences=tuple(document.items[i].start for i in firsts))

    def fingerprint(self) -> list[object]:
        return [self.texts, self.onsets, self.offsets, self.sentences]


def _bare(label: str) -> str:
    return label.strip().strip("{}").casefold()


def textgrid_words(
    path: Path, tier: str | int | None = None, skip: Collection[str] = PAUSES, unit: float = 1.0
) -> Words:
    intervals = read_tier(path, tier)
    times = np.array([interval[:2] for interval in intervals], dtype=float).reshape(-1, 2)
    labels = [interval[2] for interval in intervals]
    return Words.checked(path, labels, times * unit, lambda i: f"{path}, interval {i + 1}", skip)


def table_words(
    path: Path | Held, form: TableFormat, text: str, onset: str, skip: Collection[str], unit: float
) -> dict[str | None, Words]:
    """The words under each value of the column `run` or, if there is none, under `None`."""
    table = form.read_table(path, [text, onset])
    ends = [name for name in ("offset", "duration") if table.find(name) is not None][:1]
    numbers = table.numbers([onset, *ends]) * unit
    starts, stops = numbers[:, 0], numbers[:, -1]
    if ends == ["duration"]:
        stops = starts + stops
    times = np.column_stack([starts, np.where(np.isnan(stops), starts, stops)])
    labels = table.texts(text)
    if path.name.lower().endswith("events.tsv"):  # In BIDS, other events have no word.
        skip = [*skip, "n/a"]

    marked = table.find("sentence") not in (None, table.find(text))
    sentences = np.array(table.texts("sentence")) if marked else None

    def words(rows: np.ndarray) -> Words:
        some = [labels[row] for row in rows]
        found = Words.checked(path, some, times[rows], lambda i: table.place(rows[i]), skip)
        return found if sentences is None else replace(found, sentences=sentences[rows])

    if table.find("run") is None:
        return {None: words(np.arange(len(table)))}
    runs = np.array(table.texts("run", required=True))
    return {run: words(np.flatnonzero(runs == run)) for run in dict.fromkeys(runs.tolist())}
