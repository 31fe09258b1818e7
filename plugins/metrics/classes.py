"""Classification as regression on indicators, so that a model's own head can be scored alike."""

import warnings
from collections.abc import Iterable
from typing import Literal

import numpy as np

from harness.api import Context, FoldScores, InputError, Prediction, Split, Targets, Task

from .linear import Ridge


class RidgeClassifier(Ridge):
    """For a column of zeros and ones per class: the class with the highest prediction is chosen.

    It reports `accuracy`, `accuracy_chance` (always the commonest training class), `matthews` and
    `f1` (of the second of two classes, or else the mean over classes).
    """

    search: Literal["inner-folds", "leave-one-out"] = "leave-one-out"
    """As for `ridge`. The default gives all classes one penalty."""

    def takes_controls(self) -> bool:
        return False

    def check(self, task: Task) -> None:
        super().check(task)
        values = _indicators(task.targets)
        if not (np.isin(values, (0, 1)).all() and (values.sum(axis=1) == 1).all()):
            raise InputError(f"{self.use} needs a column for each class, and one 1 in each row.")
        if self.scorers or task.protocol.significance:
            raise InputError(f"{self.use} takes neither `scorers` nor `significance`. Remove it.")

    def score_predictions(
        self, predictions: Iterable[Prediction], targets: Targets, split: Split, context: Context
    ) -> FoldScores:
        from sklearn.metrics import f1_score, matthews_corrcoef

        chunks, classes = list(predictions), len(targets)
        labels = _indicators(targets).argmax(axis=1)
        values = np.hstack([chunk.values for chunk in chunks])
        if values.shape != (len(split.test), classes) or not np.isfinite(values).all():
            raise ValueError("Predictions must be finite, and test rows by classes.")
        truth, guess = labels[split.test], values.argmax(axis=1)
        right = truth == guess
        average = "binary" if classes == 2 else "macro"
        with warnings.catch_warnings(action="ignore"):  # A fold may hold a single class.
            scores = {
                "accuracy": right.mean(),
                "accuracy_chance": np.mean(truth == np.bincount(labels[split.train]).argmax()),
                "matthews": matthews_corrcoef(truth, guess),
                "f1": f1_score(truth, guess, average=average, zero_division=0),
            }
        sets = len(targets.parcels[0])
        return FoldScores(
            values={name: np.full(sets, value) for name, value in scores.items()},
            per_set=list(scores),
            rows={"accuracy": np.repeat(right[:, None], sets, axis=1).astype(float)},
            notes=[note for chunk in chunks for note in chunk.notes],
        )


def _indicators(targets: Targets) -> np.ndarray:
    return np.hstack([values for _, values in targets.chunks()])
