"""The time axis of word-locked responses."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.api import Held, InputError

MAX_BINS = 1000
_SLACK = 1e-3  # Of a sample or a bin. FIF files hold their sample rate in float32.


@dataclass(frozen=True, eq=False)
class Bins:
    middles: np.ndarray
    """In seconds from the word's onset."""
    width: float

    @property
    def latencies(self) -> np.ndarray:
        """In milliseconds."""
        return (1000 * self.middles).round(3) + 0.0

    @property
    def names(self) -> list[str]:
        return [f"time:{latency:g}ms" for latency in self.latencies]

    @property
    def span(self) -> float:
        return round(self.width * len(self.middles), 6)

    def __str__(self) -> str:
        first, last = self.latencies[[0, -1]]
        count, width = len(self.middles), 1000 * self.width
        return f"{count} time bins of {width:g} ms, centred from {first:g} to {last:g} ms"

    def edges(self, rate: float) -> np.ndarray:
        """In samples from the onset. Bin k has those from edge k up to, but without, edge k + 1."""
        bounds = self.middles[0] + self.width * (np.arange(len(self.middles) + 1) - 0.5)
        return np.ceil(bounds * rate - _SLACK).astype(int)


def is_whole(count: float) -> bool:
    return abs(count - round(count)) < _SLACK and round(count) > 0


def bins_of_samples(
    path: Path, rate: float, epoch: tuple[float, float], width: float | None
) -> Bins:
    """As many bins as fit in the epoch or, without a width, each of its samples."""
    start, stop = epoch
    if (width or stop - start) * rate < 1 - _SLACK:
        raise InputError(
            f"{path} has a sample every {1 / rate:g} s ({rate:g} Hz), so some bins of "
            f"{width or stop - start:g} s would be empty. Widen `{'bin' if width else 'epoch'}`."
        )
    if width:
        bins = Bins(start + width * (np.arange(int((stop - start) / width + _SLACK)) + 0.5), width)
    else:
        samples = np.arange(math.ceil(start * rate - _SLACK), math.floor(stop * rate + _SLACK) + 1)
        bins = Bins(samples / rate, 1 / rate)
    if not 0 < len(bins.middles) <= MAX_BINS:
        raise InputError(
            f"{path}: the epoch from {start:g} to {stop:g} s has {len(bins.middles):,} bins of "
            f"{bins.width:g} s, and 1 to {MAX_BINS:,} can be scored. Set `bin` in seconds, such "
            "as 0.05."
        )
    return bins


def bins_of_array(
    path: Path | Held, count: int, epoch: tuple[float, float], width: float | None
) -> Bins:
    """An array's last axis holds bins that fill the epoch or, as MNE cuts them, samples from its
    start to its end, which are one more. Without a width, it must be whole milliseconds."""
    start, stop = epoch
    readings = [Bins(np.linspace(start, stop, 2 * count + 1)[1::2], (stop - start) / count)]
    if count > 1:
        readings.append(Bins(np.linspace(start, stop, count), (stop - start) / (count - 1)))
    if width:
        fits = [bins for bins in readings if abs(bins.width / width - 1) * count < 0.5]
    else:
        fits = [bins for bins in readings if is_whole(1000 * bins.width) or count == 1]
    if len(fits) == 1:
        return fits[0]
    choices = " or ".join(f"`bin: {bins.width:.8g}` for {bins}" for bins in readings)
    asked = f", but `epoch` and `bin` make {round((stop - start) / width)}" if width else ""
    raise InputError(f"{path} has {count} time bins{asked}. Check `epoch`, and set {choices}.")
