"""Finds the units that prefer one class of words (Baek et al. 2021; Ware 2024)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import Field

from harness.api import Context, FoldScores, InputError, Metric, Split, Task

if TYPE_CHECKING:
    from harness.solvers.ranksum import Preferences

SHARE = "selective_fraction"
HELD_OUT = ("validation", "test")


class RankSum(Metric):
    """The share of units that are selective for each class. The `selectivity` benchmark uses it.

    A unit is selective for the class with its highest mean if a two-sided rank-sum test sets that
    class apart from each of the others.
    """

    # A task's extra `samples` has the rows of each sample as an array of classes by words, and
    # its extra `types` the rows of each word type of each class.

    alpha: float = Field(0.001, gt=0, lt=1)
    """The p-value below which every one of a unit's tests must lie."""
    held_out_alpha: float = Field(0.05, gt=0, lt=1)
    """The same for a selective unit to hold up on the validation or the test words."""

    def check(self, task: Task) -> None:
        from harness.solvers.ranksum import smallest_p

        if "samples" not in task.extras:
            raise InputError(f"{self.use} needs the word samples of the `selectivity` benchmark.")
        sizes = {f"{name} words": rows.shape[1] for name, rows in task.extras["samples"].items()}
        if "types" in task.extras:
            sizes["word types"] = len(task.extras["types"][0])
        for name, size in sizes.items():
            alpha = self.held_out_alpha if name.startswith(HELD_OUT) else self.alpha
            if smallest_p(size) >= alpha:
                raise InputError(
                    f"With {size} {name} in each class no rank-sum test can reach p < {alpha:g}, "
                    "so no unit could count. Draw more, or raise the metric's alpha."
                )

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        from harness.solvers.ranksum import preferences

        samples, classes = task.extras["samples"], np.asarray(task.targets.ids)

        def shares(found: Preferences, counted: np.ndarray) -> np.ndarray:
            return np.bincount(found.preferred[counted], minlength=len(classes)) / len(counted)

        def selective_shares(groups: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
            found = preferences(list(groups))
            return shares(found, found.p < self.alpha)

        found = preferences(list(features[samples["training"]]))
        selective = found.p < self.alpha
        values = {SHARE: shares(found, selective)}
        units = {"unit": np.arange(len(selective)), "class": classes[found.preferred]}
        units |= {"index": found.index.astype("f4"), "p": found.p, "selective": selective}
        for name in (name for name in HELD_OUT if name in samples):
            again = preferences(list(features[samples[name]]))
            holds = selective & (again.preferred == found.preferred)
            units[f"holds_{name}"] = holds & (again.p < self.held_out_alpha)
            values[f"{SHARE}_{name}"] = shares(found, units[f"holds_{name}"])
        if "types" in task.extras:
            types = task.extras["types"]
            means = [
                np.array([features[rows].mean(axis=0, dtype=float) for rows in t]) for t in types
            ]
            values[f"{SHARE}_types"] = selective_shares(means)
            size, training = len(types[0]), samples["training"]
            draws = [
                training[:, i : i + size] for i in range(0, training.shape[1] - size + 1, size)
            ]
            values[f"{SHARE}_tokens"] = np.mean([selective_shares(features[d]) for d in draws], 0)
        if "uncommon" in samples:
            values[f"{SHARE}_uncommon"] = selective_shares(features[samples["uncommon"]])

        tables = {"units": pd.DataFrame(units)}
        if shown := [samples[name] for name in HELD_OUT if name in samples]:
            drawn = np.hstack([samples["training"], *shown]).ravel()
            chosen = np.where(selective, found.preferred, -1)
            tables["held_out"] = _responses(features[drawn], features[shown[-1]], chosen, classes)
        return FoldScores(values=values, tables=tables)


def _responses(
    drawn: np.ndarray, held_out: np.ndarray, chosen: np.ndarray, classes: np.ndarray
) -> pd.DataFrame:
    """The mean z-score of each class's selective units, on each held-out word."""
    words = np.repeat(classes, held_out.shape[1])
    parts = []
    for index, name in enumerate(classes):
        units = np.flatnonzero(chosen == index)
        z = np.full(len(words), np.nan)
        if len(units):
            known = drawn[:, units].astype(float)
            scores = (held_out[:, :, units] - known.mean(axis=0)) / known.std(axis=0)
            z = scores.mean(axis=2).ravel().round(2)
        label = f"{name} ({len(units)})"
        parts.append(pd.DataFrame({"units": label, "words": words, "z": z.astype("f4")}))
    return pd.concat(parts, ignore_index=True)
