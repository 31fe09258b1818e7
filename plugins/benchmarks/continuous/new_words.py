"""The rows that an encoder predicts for timed words to which nobody's responses were recorded."""

from collections.abc import Mapping

import numpy as np

from harness.api import InputError, Stimuli, TimedRows, Timeline

from .resampling import HRF_SECONDS, HRFS, LOBES, Resampling
from .words import Words

MAX_SCANS = 1_000_000


def rows_of_words(runs: Mapping[str, Words]) -> TimedRows:
    return _rows(runs, [words.onsets for words in runs.values()], None)


def rows_of_scans(
    runs: Mapping[str, Words],
    starts: Mapping[str, float],
    tr: float,
    step: float,
    kernel: str,
    delays: tuple[int, ...],
) -> TimedRows:
    """Scans from each run's start until its last word's effect has passed."""
    tail = max(delays) * step + (HRF_SECONDS if kernel in HRFS else LOBES * step)
    scans = []
    for run, words in runs.items():
        start, end = starts[run], words.last + tail
        if not 0 < (end - start) / tr <= MAX_SCANS:
            raise InputError(
                f"{words.path}: scans begin at {start:g} s, and the last word ends at "
                f"{words.last:g} s. That must give 1 to {MAX_SCANS:,} scans."
            )
        scans.append(start + tr * np.arange(np.ceil((end - start) / tr)))
    times = tuple(words.midpoints for words in runs.values())
    return _rows(runs, scans, Resampling(times, tuple(scans), step, kernel, delays))


def _rows(runs: Mapping[str, Words], times: list[np.ndarray], how: Resampling | None) -> TimedRows:
    stimuli = Stimuli(tuple(words.document(run) for run, words in runs.items()))
    owners = np.repeat(list(runs), [*map(len, times)]).tolist()
    return TimedRows(stimuli, Timeline(owners, np.concatenate(times)), how)
