"""Which rows of a run's responses are scored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.api import InputError, digest

from .recording import Run, Subject


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a run that are scored."""

    numbers: np.ndarray
    """Which scans, or which words, they are."""
    in_file: np.ndarray
    times: np.ndarray


Member = tuple[Subject, list[Rows]]


def word_rows(run: Run, rejected: np.ndarray) -> Rows:
    """A row for each word that is not rejected."""
    in_file = _in_file(run)
    # A run with nothing in it keeps its rows, so that its subject is reported as left out.
    numbers = np.flatnonzero(~rejected | rejected.all())
    return Rows(numbers, in_file[numbers], run.words.onsets[numbers])


def rejected_words(subjects: Sequence[Subject], together: bool) -> dict[Run, np.ndarray]:
    """For each run, a mask of the words whose row is all NaN in any repeat.

    `together` takes only those that every subject rejected. The rest stay, as gaps.
    """
    masks = {run: _rejected(run) for subject in subjects for run in subject.runs}
    if not together:
        return masks
    of_all: dict[str, np.ndarray] = {}
    keys = {run: digest(run.name, run.words) for run in masks}
    for run, mask in masks.items():
        of_all[keys[run]] = of_all.get(keys[run], mask) & mask
    return {run: of_all[key] for run, key in keys.items()}


def _in_file(run: Run) -> np.ndarray:
    words, count = run.words, run.responses.shape[0]
    if count not in (len(words.texts), len(words.kept)):
        raise InputError(
            f"{run.responses.path} has {count} rows, but {words.path} has {len(words.texts)} "
            "words. Give each word one row, with NaN throughout for a rejected epoch."
        )
    return np.flatnonzero(words.kept) if count == len(words.kept) else np.arange(count)


def _rejected(run: Run) -> np.ndarray:
    in_file = _in_file(run)
    rejected = np.zeros(len(in_file), dtype=bool)
    for repeat in run.repeats:
        values = repeat.responses.load()
        suspects = np.flatnonzero(np.isnan(values[in_file, 0]))
        rejected[suspects] |= np.array([np.isnan(values[in_file[i]]).all() for i in suspects], bool)
    return rejected
