"""The share of a suite's items for which every prediction holds."""

import numpy as np
import pandas as pd

from harness.api import Context, FoldScores, InputError, Metric, Split, Task


class Predictions(Metric):
    """The share of items whose surprisals meet all their suite's predictions. Nothing is fitted."""

    def check(self, task: Task) -> None:
        if "formulas" not in task.extras:
            raise InputError("`predictions` is the metric of `syntaxgym` and `blimp` alone.")

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        terms, bits = task.extras["terms"], features[split.test]
        if bits.shape[1] != len(terms) or not np.isfinite(bits).all():
            raise InputError("The model must give one finite surprisal for each region.")
        by_term = dict(zip(terms, bits.T, strict=True))
        held = np.array([formula.holds(by_term) for formula in task.extras["formulas"]])
        right, items = held.sum(axis=0) == len(held), np.asarray(task.rows)[split.test]
        values = {"accuracy": right.mean(keepdims=True)}
        if (chance := task.extras.get("chance")) is not None:
            values["accuracy_chance"] = np.array([chance])
        table = pd.DataFrame({"item": items, "right": right, "predictions_met": held.sum(axis=0)})
        return FoldScores(
            values,
            weights={"accuracy": np.array([len(right)])},
            rows={"accuracy": right[:, None].astype(float)},
            tables={"items": table},
            proportion=True,
        )
