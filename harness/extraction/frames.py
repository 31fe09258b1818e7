"""Activations on a clock of their own, such as 50 frames of speech a second."""

from collections.abc import Callable, Sequence

import numpy as np

from harness.base.errors import InputError
from harness.contracts.features import SoundFeature
from harness.data.spans import means_within
from harness.data.stimuli import Document, Stimuli
from harness.data.task import Task

MAX_STEP = 5.0  # Seconds, as are the rest.
_SLACK = 1.0
_OVERHANG = 120.0


def check_frames(stimuli: Stimuli, times: Sequence[np.ndarray]) -> None:
    """Refuse frames that cannot be on the clock of the items, or that leave some out."""
    for document, frames in zip(stimuli.documents, times, strict=True):
        onsets, offsets = _spans(document).T
        step = float(np.median(np.diff(frames))) if len(frames) > 1 else np.inf
        if step > MAX_STEP or frames[-1] > 2 * offsets.max() + _OVERHANG:
            raise InputError(
                f"The {len(frames):,} frames of {document.id!r} run to {frames[-1]:g} s, and its "
                f"items to {offsets.max():g} s. Give times in seconds, at most {MAX_STEP:g} apart."
            )
        slack = max(_SLACK, step)
        bare = np.searchsorted(frames, onsets - slack) == np.searchsorted(frames, offsets + slack)
        if bare.any():
            first = document.items[int(bare.argmax())]
            raise InputError(
                f"No frame is near {bare.sum():,} items of {document.id!r}, the first "
                f"{first.id!r} at {first.onset:g} s. Its frames run from {frames[0]:g} to "
                f"{frames[-1]:g} s. Use the clock of the onsets in `harness stimuli`."
            )


def frames_to_rows(task: Task, times: Sequence[np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """Scans are resampled straight from the frames. A row that is an item takes their mean."""
    cuts = np.cumsum([len(frames) for frames in times])[:-1]
    retimed = getattr(task.to_rows, "retimed", None)
    resample = retimed(times) if retimed else None

    def to_rows(values: np.ndarray) -> np.ndarray:
        parts = np.split(values, cuts)
        if resample is not None:
            # Centred, or the step from no frames to some would dwarf all that varies within them.
            return resample(np.vstack([part - part.mean(axis=0, dtype=float) for part in parts]))
        each = zip(map(_spans, task.stimuli.documents), times, parts, strict=True)
        return task.features(np.vstack([means_within(*one) for one in each]))

    return to_rows


def sound_to_rows(task: Task, feature: SoundFeature) -> np.ndarray:
    """As for a model's frames, but not centred: outside the file is silence, whose value is 0."""
    retimed = getattr(task.to_rows, "retimed", None)
    if retimed is None:
        return task.features(feature.columns(task.stimuli))
    times, values = zip(*map(feature.steps, task.stimuli.audio(feature.use)), strict=True)
    return retimed(times)(np.vstack(values))


def _spans(document: Document) -> np.ndarray:
    if any(item.onset is None for item in document.items):
        raise InputError(
            f"The model's rows are keyed by time, but the items of {document.id!r} have no times. "
            "Key them by item id."
        )
    return document.spans
