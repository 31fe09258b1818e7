"""What a probe scores without the knowledge that it looks for."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.api import Context, FoldScores, InputError, Metric, Split, Task
from harness.solvers.correlation import pearson

from .logistic import Classifier, commonest


class ProbeBaselines(Metric):
    """Another metric, with the `probe` benchmark's baselines beside it. That benchmark sets it up.

    A task's extra `words` (each row's word) adds `accuracy_identity` or `r_identity`, and its extra
    `control` (other values for each target, by its id) adds `accuracy_control` or `r_control`.
    """

    probe: Metric
    """The metric itself."""

    def check(self, task: Task) -> None:
        if not task.extras.keys() & {"words", "control"}:
            raise InputError("Ask a probe for baselines with `identity` or `control_task`.")
        self.probe.check(task)

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        scores = self.probe.score(features, task, split, context)
        values, notes = dict(scores.values), list(scores.notes)
        headline = next(iter(values))
        if "words" in task.extras:
            identity = context.once(("identity", split), lambda: self._identity(task, split))
            values[f"{headline}_identity"] = identity
        if "control" in task.extras:
            # With a context of its own, as the metric keeps facts about the targets there.
            other, apart = context.once(
                "control", lambda: (_control(task), Context(context.device))
            )
            control = self.probe.score(features, other, split, apart)
            values[f"{headline}_control"] = control.values[headline]
            notes += [f"Control task: {note}" for note in control.notes]
        return replace(scores, values=values, notes=notes)

    def _identity(self, task: Task, split: Split) -> np.ndarray:
        """Give each word its commonest class, or mean value, in the training rows."""
        classes = isinstance(self.probe, Classifier)
        words, values = np.asarray(task.extras["words"]), np.asarray(task.targets.values)
        predicted = np.empty(values[split.test].shape)
        for index, column in enumerate(values[split.train].T):
            known = pd.DataFrame({"word": words[split.train], "value": column})
            if classes:
                # Of a word's equally common classes, the one that is commoner overall wins.
                known["overall"] = known.groupby("value")["value"].transform("size")
                counts = known.groupby(["word", "overall", "value"]).size().reset_index(name="n")
                best = counts.sort_values(["n", "overall"]).groupby("word")["value"].last()
            else:
                best = known.groupby("word")["value"].mean()
            unseen = commonest(column) if classes else column.mean()
            predicted[:, index] = best.reindex(words[split.test], fill_value=unseen)
        truth = values[split.test]
        return (predicted == truth).mean(axis=0) if classes else pearson(predicted, truth)


def _control(task: Task) -> Task:
    values = np.column_stack([task.extras["control"][name] for name in task.targets.ids])
    return replace(task, targets=replace(task.targets, values=values))
