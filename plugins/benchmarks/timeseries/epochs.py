"""Which word each of MNE's epochs belongs to."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from harness.api import Held, InputError, Table, TableFormat, suggest

from ..continuous.words import Words

ASSUMED_PACE = 0.5  # Seconds from word to word, for epochs that have no times.
_SAME_TIME = 0.02


@dataclass(frozen=True)
class Epochs:
    """What a file says of its epochs, in the order in which they were recorded."""

    path: Path
    order: np.ndarray
    """Where each stands in the file."""
    metadata: pd.DataFrame
    events: np.ndarray | None
    """Their times in seconds, unless the events merely count them."""
    selection: np.ndarray
    drop_log: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, path: Path, epochs: Any) -> Self:
        order = np.argsort(epochs.events[:, 0], kind="stable")
        # Events keep the rate of the recording that they were cut from, whatever was decimated.
        times = epochs.events[order, 0] / epochs._raw_sfreq
        counted = len(order) < 2 or np.median(np.diff(epochs.events[order, 0])) <= 2
        metadata = pd.DataFrame() if epochs.metadata is None else epochs.metadata.iloc[order]
        events = None if counted else times
        return cls(path, order, metadata, events, epochs.selection[order], epochs.drop_log)

    @property
    def dropped(self) -> int:
        return sum(reasons not in ((), ("IGNORED",)) for reasons in self.drop_log)

    def column(self, name: str) -> str | None:
        names = [*map(str, self.metadata.columns)]
        index = Table(self.path, names, lines=(), cells=()).find(name)
        return None if index is None else self.metadata.columns[index]

    def transcripts(
        self, text: str, onset: str, unit: float
    ) -> Iterator[tuple[str | None, Held, np.ndarray]]:
        """The metadata as a table of words for each run that they name, with each row's epoch."""
        if self.column(text) is None:
            raise InputError(
                f"{self.path}: the epochs' metadata have no column {text!r}. Name the column of "
                f"words with `text`, or give `words`. {suggest(text, map(str, self.metadata))}"
            )
        table, run = self.metadata, self.column("run")
        runs = np.full(len(table), "") if run is None else table[run].astype(str).to_numpy()
        table = table.drop(columns=[run] if run else [])
        if self.column(onset) is None:  # Any other times in the table are then on another clock.
            times = ASSUMED_PACE * self.selection if self.events is None else self.events
            kept = dict.fromkeys(filter(None, map(self.column, (text, "sentence"))))
            table = table[[*kept]].assign(**{onset: times / unit})
        names = dict.fromkeys(runs.tolist())
        for name in names:
            own = runs == name
            yield name if len(names) > 1 else None, self._held(table[own]), self.order[own]

    def places(self, words: Words, text: str, onset: str, unit: float) -> np.ndarray:
        """Each word's epoch, or NaN. The metadata's words or else the times must confirm it."""
        texts, times = None, self.events
        needs = [name for name in (text, onset) if self.column(name) is not None]
        if needs:
            table = TableFormat().read_table(self._held(self.metadata), needs)
            texts = table.texts(text) if text in needs else None
            times = table.numbers([onset])[:, 0] * unit if onset in needs else times
        faults = []
        for word_of in self._pairings(words, times):
            paired = np.flatnonzero(word_of >= 0)
            if not (fault := _disagreement(words, word_of, paired, texts, times)):
                places = np.full(len(words.texts), np.nan)
                places[word_of[paired]] = self.order[paired]
                return places
            faults.append(fault)
        reason = faults[0] if faults else "Neither their number nor their times agree."
        raise InputError(
            f"{self.path} has {len(self.order)} epochs and {self.dropped} dropped ones, which do "
            f"not fit the {len(words.texts)} words of {words.path}. {reason} Give the words that "
            f"the epochs were cut at, or put each word's {onset!r} in the epochs' metadata."
        )

    def _held(self, table: pd.DataFrame) -> Held:
        """With a number in each row, since a table's empty rows are passed over."""
        return Held(f"the metadata of {self.path.name}", table.assign(**{"#": range(len(table))}))

    def _pairings(self, words: Words, times: np.ndarray | None) -> Iterator[np.ndarray]:
        """Ways to give each epoch a word, or -1 for an entry of the words' file that is none."""
        cut = np.flatnonzero([reasons != ("IGNORED",) for reasons in self.drop_log])
        of_entry = np.where(words.kept, np.cumsum(words.kept) - 1, -1)
        for count, ranks in (
            (len(cut), cut.searchsorted(self.selection)),
            (len(self.drop_log), self.selection),
            (len(self.order), np.arange(len(self.order))),
        ):
            if count in (len(words.texts), len(words.kept)):
                yield ranks if count == len(words.texts) else of_entry[ranks]
        if times is not None:
            distinct, first = np.unique(words.onsets, return_index=True)
            nearest = pd.Index(distinct).get_indexer(times, "nearest", tolerance=_SAME_TIME)
            found = nearest[nearest >= 0]
            if len(set(found)) == len(found) >= max(len(times) - (~words.kept).sum(), 2):
                yield np.where(nearest >= 0, first[nearest], -1)


def _disagreement(
    words: Words, word_of: np.ndarray, paired: np.ndarray, texts: Any, times: np.ndarray | None
) -> str:
    if texts is not None:
        for epoch in paired:
            ours, theirs = texts[epoch], words.texts[word_of[epoch]]
            if _letters(ours) != _letters(theirs):
                number = word_of[epoch] + 1
                return f"Epoch {epoch + 1} is of {ours!r}, but word {number} is {theirs!r}."
    elif times is not None and len(paired) > 1:
        # Steps are compared, since the two clocks need not start together.
        steps = np.diff([times[paired], words.onsets[word_of[paired]]])
        if np.nanmedian(apart := np.abs(steps[0] - steps[1])) > _SAME_TIME:
            at = int(np.argmax(apart > _SAME_TIME))
            return (
                f"Epoch {paired[at + 1] + 1} comes {steps[0, at]:.3f} s after the one before, but "
                f"its word {steps[1, at]:.3f} s after."
            )
    return ""


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))
