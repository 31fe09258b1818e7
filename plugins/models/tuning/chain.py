"""Runs the stages of a schedule on one fold, taking from the cache those that are trained."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.torch import load

from harness.api import FitRequest, cache_folder, digest

from .encoder import Encoder, Weights
from .examples import Inputs
from .schedule import Course
from .training import ENCODER, HEADS, Tensors, Trainer, is_whole, predict


@dataclass(frozen=True)
class Trained:
    """What a stage left."""

    key: str
    course: Course
    start: Weights
    weights: Weights
    heads: Tensors
    folder: Path

    @property
    def losses(self) -> np.ndarray:
        """Epochs by heads."""
        return self.heads["losses"].numpy()

    def curve(self, stage: int) -> pd.DataFrame:
        """The losses as a table, under this number for the stage."""
        frozen = self.course.how.head_epochs
        rows = [
            (stage, lesson.name, len(lesson.rows[0]), epoch, epoch > frozen, float(loss))
            for lesson, own in zip(self.course.lessons, self.losses.T, strict=True)
            for epoch, loss in enumerate(own, 1)
        ]
        return pd.DataFrame(rows, columns=["stage", "head", "rows", "epoch", "full", "loss"])

    def predictions(
        self, encoder: Encoder, request: FitRequest, inputs: Inputs, subject: str
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Columns of the task and their test rows, head by head: one subject's, or for `""` all."""
        rows, place = request.split.test, self.course.how.head_input
        if self.weights.key == self.key:  # These weights serve no other fold or subject.
            states = encoder.frozen(self.weights, inputs.select(rows), place)
        else:
            states = encoder.frozen(self.weights, inputs, place)[rows]
        wanted = (request.task.targets.labels[:, 0] == subject) | (not subject)
        for head, lesson in enumerate(self.course.lessons):
            if lesson.task is request.task and (own := wanted[lesson.columns]).any():
                values = predict(self.heads, head, states, inputs.extras[rows])
                yield lesson.columns[own], values[:, own]

    def discard(self) -> None:
        """Remove this stage's weights from the cache."""
        for name in (HEADS, ENCODER):
            (self.folder / name).unlink(missing_ok=True)


class FoldTraining:
    """Trains a fold's encoders, each from the weights `first`, and keeps their losses."""

    def __init__(
        self,
        encoder: Encoder,
        first: Weights,
        request: FitRequest,
        chains: Iterable[Sequence[Course]],
    ) -> None:
        self._encoder, self._first, self._request = encoder, first, request
        self._planned, self._done = sum(map(len, chains)), 0
        self._curves: dict[str, pd.DataFrame] = {}

    def train(self, chain: Sequence[Course]) -> Trained:
        """Gives what the last stage left."""
        request, weights = self._request, self._first
        for number, course in enumerate(chain, 1):
            label = f"{request.label}: fold {request.split.index + 1}, stage {number}"
            trained = _train_stage(self._encoder, weights, course, label, self._report)
            self._curves[trained.key] = trained.curve(number)
            weights, self._done = trained.weights, self._done + 1
        return trained

    def losses(self) -> pd.DataFrame:
        """A stage that several encoders share is listed once."""
        return pd.concat(self._curves.values(), ignore_index=True)

    def _report(self, part: float) -> None:
        self._request.report((self._done + part) / self._planned)


def _train_stage(
    encoder: Encoder, start: Weights, course: Course, label: str, report: Callable[[float], None]
) -> Trained:
    """A stage is known by its start, its examples and its options, whichever chain it is in."""
    lessons, how, seed = course.lessons, course.how, course.seed
    key = digest(start.key, lessons, how, seed)
    with cache_folder(key, label) as folder:
        weights = Weights(key, folder / ENCODER) if how.full_epochs else start
        if not (is_whole(folder / HEADS) and (not how.full_epochs or is_whole(folder / ENCODER))):
            Trainer(encoder, start, lessons, how, seed).run(folder, report)
        return Trained(key, course, start, weights, load((folder / HEADS).read_bytes()), folder)
