"""Runs the stages of a schedule on one fold, taking from the cache those that are trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.torch import load

from harness.api import cache_folder, digest

from .encoder import Encoder, Weights
from .examples import Inputs, Lesson
from .stages import Training
from .training import ENCODER, HEADS, Tensors, Trainer, is_whole, predict


@dataclass(frozen=True)
class Trained:
    """What a stage left."""

    key: str
    weights: Weights
    heads: Tensors
    how: Training
    folder: Path

    @property
    def losses(self) -> np.ndarray:
        """Epochs by heads."""
        return self.heads["losses"].numpy()

    def predict(self, encoder: Encoder, head: int, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        if self.weights.key == self.key:  # These weights serve no other fold or subject.
            states = encoder.frozen(self.weights, inputs.select(rows), self.how.head_input)
        else:
            states = encoder.frozen(self.weights, inputs, self.how.head_input)[rows]
        return predict(self.heads, head, states, inputs.extras[rows])

    def discard(self) -> None:
        """Remove this stage's weights from the cache."""
        for name in (HEADS, ENCODER):
            (self.folder / name).unlink(missing_ok=True)


def train_stage(
    encoder: Encoder,
    start: Weights,
    lessons: Sequence[Lesson],
    how: Training,
    seed: int,
    label: str,
    report: Callable[[float], None],
) -> Trained:
    """A stage is known by its start, its examples and its options, whichever chain it is in."""
    key = digest(start.key, lessons, how, seed)
    with cache_folder(key, label) as folder:
        weights = Weights(key, folder / ENCODER) if how.full_epochs else start
        if not (is_whole(folder / HEADS) and (not how.full_epochs or is_whole(folder / ENCODER))):
            Trainer(encoder, start, lessons, how, seed).run(folder, report)
        return Trained(key, weights, load((folder / HEADS).read_bytes()), how, folder)
