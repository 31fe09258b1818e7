"""Which items a tuned model sees for each row of a task."""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from harness.api import Task, Timeline

STEP_SECONDS = 2.0
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Windows:
    """Row `rows[i]` of the targets is predicted from the items `starts[i]` up to `stops[i]`."""

    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    words: np.ndarray | None = None
    """For responses to single words, the item at whose token each row is read."""

    def select(self, index: np.ndarray) -> "Windows":
        words = None if self.words is None else self.words[index]
        return Windows(self.rows[index], self.starts[index], self.stops[index], words)

    def items(self, count: int) -> np.ndarray:
        """A mask of the items, of `count`, that lie in any window."""
        opened, closed = (np.bincount(x, minlength=count + 1) for x in (self.starts, self.stops))
        return np.cumsum(opened - closed)[:count] > 0

    def touch(self, marked: np.ndarray) -> np.ndarray:
        """A mask of the windows that hold a marked item."""
        before = np.concatenate([[0], np.cumsum(marked)])
        return before[self.stops] > before[self.starts]


def is_word_locked(task: Task) -> bool:
    return task.timeline is not None and task.to_rows is None


def scored_windows(task: Task, seconds: float) -> Windows:
    """One for each row, with no later word: those before a scan, up to a word, or a lone item."""
    rows = np.arange(len(task.rows))
    if task.timeline is None:
        items = task.features(np.arange(len(task.stimuli)))
        return Windows(rows, items, items + 1)
    starts, stops = _before(task, task.timeline, seconds)
    if not is_word_locked(task):
        return Windows(rows, starts, stops)
    words = task.features(np.arange(len(task.stimuli)))
    return Windows(rows, np.minimum(starts, words), words + 1, words)


def sliding_windows(task: Task, seconds: float) -> Windows:
    """For training on responses to words: a window ends every 2 s, and serves all its words."""
    words = task.features(np.arange(len(task.stimuli)))
    timeline = cast(Timeline, task.timeline)
    runs = {d.id: (d.spans[:, 0].min(), d.spans[:, 0].max()) for d in task.stimuli.documents}
    first, last = np.array([runs[run] for run in timeline.runs], dtype=float).T
    step = min(STEP_SECONDS, seconds)
    following = first + step * (np.floor((timeline.times - first) / step + _ROUNDING) + 1)
    found = []
    for ends in (following + step * later for later in range(math.ceil(seconds / step))):
        starts, stops = _before(task, Timeline(timeline.runs, ends), seconds)
        rows = np.flatnonzero((starts <= words) & (words < stops) & (ends <= last + step))
        found.append([rows, starts[rows], stops[rows], words[rows]])
    return Windows(*np.hstack(found))


def _before(task: Task, timeline: Timeline, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the items of its run that begin in the `seconds` before its time."""
    runs, times = np.asarray(timeline.runs), timeline.times
    bounds, first = np.zeros((2, len(runs)), dtype=int), 0
    for document in task.stimuli.documents:
        own, onsets = runs == document.id, np.array([item.onset for item in document.items], float)
        edges = np.array([times[own] - seconds, times[own]]) - _ROUNDING
        # A word that overlaps earlier ones comes with them, so no window holds a later word.
        bounds[:, own] = first + np.searchsorted(np.maximum.accumulate(onsets), edges)
        first += len(onsets)
    return bounds[0], bounds[1]
