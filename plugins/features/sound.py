"""Features of the sound that was played."""

from functools import lru_cache

import numpy as np
from pydantic import Field

from harness.api import Audio, SoundFeature

STEP, WINDOW = 0.01, 0.025  # Seconds.
HIGHEST = 8000  # Hertz.
# Perceived loudness grows as this power of intensity. Unlike decibels it is 0 for silence, and a
# file's gain only scales it, which changes no score.
COMPRESSION = 0.3
_FRAMES_AT_ONCE = 1000


class Loudness(SoundFeature):
    """The sound's power over the last 25 ms, to the power of 0.3, every 10 ms. Needs `audio`."""

    def frames(self, audio: Audio) -> tuple[np.ndarray, np.ndarray]:
        return _compressed_power(audio, None)


class Mel(SoundFeature):
    """A mel spectrogram: as `loudness`, but in each of several bands up to 8 kHz. Needs `audio`."""

    bands: int = Field(8, ge=2, le=80)
    """The number of triangular bands, which are evenly spaced in mels."""

    def frames(self, audio: Audio) -> tuple[np.ndarray, np.ndarray]:
        return _compressed_power(audio, self.bands)


@lru_cache(maxsize=256)  # Every task and model asks again, and decoding is slow.
def _compressed_power(audio: Audio, bands: int | None) -> tuple[np.ndarray, np.ndarray]:
    """From the file's own samples, since a resampler would look ahead."""
    samples, size, times = audio.samples(), round(WINDOW * audio.rate), audio.steps(STEP)[:, 1]
    taper, hertz = np.hanning(size), np.fft.rfftfreq(size, 1 / audio.rate)
    weights = _triangles(hertz, bands) if bands else np.ones((len(hertz), 1))
    # By Parseval's theorem all the bins then sum to the mean square, whatever the sample rate.
    weights *= np.where(hertz % (audio.rate / 2) > 1e-6, 2, 1)[:, None] / (size * taper @ taper)
    power = []
    for some in np.array_split(times, len(times) // _FRAMES_AT_ONCE + 1):
        windows = np.array([audio.heard(samples, time, size) for time in some])
        power.append(np.abs(np.fft.rfft(windows * taper)) ** 2 @ weights)
    return times, (np.vstack(power) ** COMPRESSION).astype(np.float32)


def _triangles(hertz: np.ndarray, bands: int) -> np.ndarray:
    """Frequencies by bands, on the mel scale of HTK, which is proportional to log(1 + f / 700)."""
    edges = 700 * np.expm1(np.linspace(0, np.log1p(HIGHEST / 700), bands + 2))
    return np.column_stack([np.interp(hertz, edges[k : k + 3], [0, 1, 0]) for k in range(bands)])
