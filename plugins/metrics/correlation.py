"""A plain correlation, for a model that gives one number per item, such as surprisal."""

import numpy as np

from harness.api import Context, FoldScores, InputError, Metric, Split, Task
from harness.solvers.correlation import correlation_terms


class Pearson(Metric):
    """The correlation of a model's single value per item with each target. Nothing is fitted."""

    absolute: bool = False
    """Whether the sign is dropped, as Brain-Score does for reading times."""

    def check(self, task: Task) -> None:
        if (fewest := min(len(fold.test) for fold in task.folds)) < 3:
            raise InputError(f"A correlation needs 3 rows, but a fold has only {fewest}.")

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        if features.shape[1] != 1:
            raise InputError(
                f"pearson takes one value per row, but the model gives {features.shape[1]:,}. "
                "Use a metric that fits them, such as ridge."
            )
        scores, rows = [], np.zeros(())
        for columns, values in task.targets.chunks():
            observed = values[split.test]
            given = np.broadcast_to(features[split.test], observed.shape)
            terms = correlation_terms(given, observed)
            if self.absolute:
                terms *= np.where(terms.mean(axis=0) < 0, -1, 1)
            scores.append(terms.mean(axis=0))
            rows = rows + task.targets.pool(terms, columns)
        return FoldScores({"r": np.concatenate(scores)}, rows={"r": rows})
