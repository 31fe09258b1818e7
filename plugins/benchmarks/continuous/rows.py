"""Which rows of a run's responses are scored."""

from dataclasses import dataclass

import numpy as np

from harness.api import InputError

from .recording import Run, Subject


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a run that are scored."""

    numbers: np.ndarray
    """Which scans, or which words, they are."""
    in_file: np.ndarray
    times: np.ndarray


Member = tuple[Subject, list[Rows]]


def word_rows(run: Run) -> Rows:
    """A row for each word, but for those whose epoch was rejected: all NaN, in any repeat."""
    words, count = run.words, run.responses.shape[0]
    if count not in (len(words.texts), len(words.kept)):
        raise InputError(
            f"{run.responses.path} has {count} rows, but {words.path} has {len(words.texts)} "
            "words. Give each word one row, with NaN throughout for a rejected epoch."
        )
    in_file = np.flatnonzero(words.kept) if count == len(words.kept) else np.arange(count)
    rejected = np.zeros(len(in_file), dtype=bool)
    for repeat in run.repeats:
        values = repeat.responses.load()
        suspects = np.flatnonzero(np.isnan(values[in_file, 0]))
        rejected[suspects] |= np.array([np.isnan(values[in_file[i]]).all() for i in suspects], bool)
    # A run with nothing in it keeps its rows, so that its subject is reported as left out.
    numbers = np.flatnonzero(~rejected | rejected.all())
    return Rows(numbers, in_file[numbers], words.onsets[numbers])
