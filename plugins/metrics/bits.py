"""A language model's loss, per unit of text rather than per token."""

import numpy as np

from harness.api import Context, FoldScores, InputError, Metric, Split, Task

from .ratios import ratio_terms


class BitsPerByte(Metric):
    """Total surprisal over the total bytes of the text, and over its words. Nothing is fitted."""

    def check(self, task: Task) -> None:
        if task.output != "surprisal" or len(task.targets) != 1:
            raise InputError("bits_per_byte is the metric of the `perplexity` benchmark alone.")

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        if features.shape[1] != 1:
            raise InputError(f"Surprisal is one column, but the model gives {features.shape[1]}.")
        bits = features[split.test].astype(float)
        counts = task.features(
            np.array([(len(t.encode()), len(t.split())) for t in task.stimuli.texts])
        )
        sizes = {"bits_per_byte": counts[:, :1], "bits_per_word": counts[:, 1:]}
        rows = {name: ratio_terms(bits, size[split.test]) for name, size in sizes.items()}
        return FoldScores(
            values={name: terms.mean(axis=0) for name, terms in rows.items()},
            weights={name: size[split.test].sum(axis=0) for name, size in sizes.items()},
            rows=rows,
            lower_is_better=True,
        )
