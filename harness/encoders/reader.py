"""The part of an encoder before its readout: a model, a reading and the units that were fitted."""

from dataclasses import dataclass

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, Model, Request
from harness.data.lags import lagged
from harness.data.reading import Reading
from harness.data.stimuli import Stimuli
from harness.data.texts import plain_stimuli
from harness.extraction.cache import uncached

# Stored encoders hold what their models made of these, so they can never change.
PROBE = [["The old ferry crossed the river.", "Nobody saw it leave!"], ["why", "not", "try", "42?"]]
# How far devices and batches may differ, as a share of a unit's size: for any unit, and in half
# precision for the mean over units.
TOLERANCE, IN_HALF_PRECISION = 0.005, 0.1


@dataclass(frozen=True)
class Reader:
    model: Model
    context: Context
    reading: Reading
    units: dict[str, list[int]]
    """The positions of the units in each layer."""
    lags: tuple[int, ...]

    def read(self, stimuli: Stimuli, reading: Reading | None = None) -> np.ndarray:
        """Items by features."""
        request = Request(stimuli, reading or self.reading, list(self.units))
        arrays = uncached(request, lambda r: self.model.activations(r, self.context), len(stimuli))
        for layer, own in self.units.items():
            if max(own) >= arrays[layer].shape[1]:
                raise InputError(f"Layer {layer} has fewer units than the encoder was fitted on.")
        chosen = np.hstack([arrays[layer][:, own] for layer, own in self.units.items()])
        return lagged(chosen, stimuli, self.lags)

    def gives(self, stimuli: Stimuli, expected: np.ndarray, *, same_pass: bool = False) -> bool:
        """Each unit is judged by its own size, since a few are often far larger than the rest. The
        `same_pass` on the same device repeats closely even in half precision."""
        if (found := self.read(stimuli)).shape != expected.shape:
            return False
        gaps, sizes = (np.abs(each).sum(axis=0) for each in (found - expected, expected))
        moved = gaps / (sizes + gaps + 0.01 * sizes.mean() + np.finfo("f4").tiny)
        if not same_pass and "16" in str(self.model.provenance().get("dtype")):
            return bool(moved.mean() <= IN_HALF_PRECISION)
        return bool(moved.max() <= TOLERANCE)

    def mark(self) -> "Mark":
        return Mark(self.model.identity(self.context), self.read(plain_stimuli(PROBE)))


@dataclass(frozen=True)
class Mark:
    """What a network is known by: its weights, and what it makes of a few texts. The second shows
    another tokenizer, a hook or a changed function too."""

    weights: str | None
    probe: np.ndarray

    def confirm(self, reader: Reader, *, same_pass: bool) -> None:
        fix = "Its readout would give wrong numbers. Use the model as it was, or fit again."
        if reader.model.identity(reader.context) != self.weights:
            raise InputError(f"The network has other weights than the encoder was fitted on. {fix}")
        if not reader.gives(plain_stimuli(PROBE), self.probe, same_pass=same_pass):
            raise InputError(f"The model reads text otherwise than when it was fitted. {fix}")
