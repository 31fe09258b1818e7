"""The sound that was played with a document's words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from harness.base.digests import file_digest
from harness.base.errors import InputError


@dataclass(frozen=True)
class Audio:
    """A sound file, placed on the clock of a document's items. Make one with `Audio.open`."""

    path: str
    sha256: str
    rate: int
    """Samples a second."""
    seconds: float
    start: float
    """The time of the first sample."""
    tr: float | None
    """Seconds between scans, or `None` where each response belongs to an item."""

    @classmethod
    def open(cls, path: str | Path, start: float = 0.0, tr: float | None = None) -> Audio:
        """Reads only the header, and the hash."""
        sha256 = file_digest(Path(path))
        with _sound_file(path) as file:
            rate, count = file.samplerate, file.frames
        return cls(str(path), sha256, rate, count / rate, float(start), tr and float(tr))

    @property
    def end(self) -> float:
        return self.start + self.seconds

    def samples(self, seconds: float | None = None) -> np.ndarray:
        """The mean of the channels, at the file's own rate: all of it, or its first seconds."""
        with _sound_file(self.path) as file:
            count = -1 if seconds is None else round(seconds * self.rate)
            sound = file.read(count, "float32", always_2d=True).mean(axis=1)
        if not (finite := np.isfinite(sound)).all():
            at = finite.argmin() / self.rate
            raise InputError(f"{self.path}: the sample at {at:g} s is no number. Save it again.")
        return sound

    def heard(self, samples: np.ndarray, time: float, count: int) -> np.ndarray:
        """The last `count` of this sound's samples before a time, with silence outside the file."""
        first = math.floor((time - self.start) * self.rate + 1e-3) - count
        inside = samples[max(first, 0) : max(first + count, 0)]
        window, before = np.zeros(count, np.float32), max(-first, 0)
        window[before : before + len(inside)] = inside
        return window

    def steps(self, length: float) -> np.ndarray:
        """Rows of (start, end) that cut the sound into stretches of this many seconds."""
        edges = self.start + length * np.arange(math.ceil(self.seconds / length - 1e-6) + 1)
        return np.column_stack([edges[:-1], edges[1:]])

    def even_step(self, longest: float) -> float:
        """The longest step within this limit that gives every scan equally many steps."""
        return self.tr / math.ceil(self.tr / longest - 1e-6) if self.tr else longest

    def fingerprint(self) -> list[Any]:
        return [self.sha256, self.start, self.tr]


@contextmanager
def _sound_file(path: str | Path) -> Iterator[Any]:
    if not (find_spec("soundfile") and find_spec("soxr")):
        raise InputError('Audio needs soundfile and soxr. In a clone, run: pip install ".[speech]"')
    import soundfile

    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except (soundfile.SoundFileError, TypeError) as error:  # The second is for headerless `.raw`.
        raise InputError(
            f"{path} cannot be read as sound ({getattr(error, 'error_string', error)}). "
            "Convert it to WAV or FLAC, as by `ffmpeg -i FILE sound.wav`."
        ) from error
