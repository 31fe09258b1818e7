"""From scores per layer, fold and target to one per layer, and the choice of the headline's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.data.protocol import Aggregation
from harness.scoring.layers import TaskScores

_REDUCERS: dict[str, Any] = {
    "mean": np.mean,
    "median": np.median,
    "sum": np.sum,
    "mad": lambda each, axis: 1.4826 * np.median(np.abs(each - np.median(each, axis)), axis),
}


class Stacked:
    """A task's scores as arrays, stacked once for all the targets that are reported."""

    def __init__(self, index: int, scores: TaskScores) -> None:
        self.index, self.scores, self.task = index, scores, scores.task
        self.values = {metric: scores.values(metric) for metric in scores.metrics}
        self.weights = {metric: scores.weights(metric) for metric in scores.metrics}
        by_rows = self.task.protocol.aggregation.by_rows
        self.fold_weights = np.array([len(f.test) if by_rows else 1 for f in self.task.folds])
        self.inner = scores.inner()
        self.lower_is_better = scores.folds[0][0].lower_is_better
        self.ids = np.asarray(self.task.targets.ids, dtype=str)


@dataclass(frozen=True)
class Part:
    """The columns of one task that a reported target covers."""

    source: Stacked
    columns: np.ndarray

    @property
    def subjects(self) -> np.ndarray:
        return self.source.task.targets.labels[self.columns, 0]


def choose_layers(parts: Sequence[Part], metric: str, how: Aggregation) -> list[np.ndarray]:
    """For each part, the layer that the headline takes on each fold."""
    values = [part.source.values[metric][:, :, part.columns] for part in parts]
    if parts[0].source.scores.led:
        return [np.zeros(v.shape[1], int) for v in values]
    choice = parts[0].source.task.protocol.layer_choice
    best_of = np.argmin if parts[0].source.lower_is_better else np.argmax
    if choice == "test" or len(values[0]) == 1:
        best = best_of(aggregate(parts, values, metric, how))
        return [np.full(v.shape[1], best) for v in values]
    chosen = []
    for part, outer in zip(parts, values, strict=True):
        if choice == "inner" and part.source.inner is not None:
            merit = reduce_targets(part.source.inner[:, :, part.columns], part.subjects, how)
        elif outer.shape[1] > 1:  # Also the fallback for a metric that has no inner score.
            by_fold = reduce_targets(outer, part.subjects, how)
            merit = by_fold.sum(axis=1, keepdims=True) - by_fold
        else:
            raise ValueError("One fold leaves no other to choose a layer on. Set `layer_choice`.")
        chosen.append(best_of(merit, axis=0))
    return chosen


def with_best(values: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """Append the layer that takes each fold from its chosen layer."""
    return np.concatenate([values, values[choice, np.arange(len(choice))][None]])


def reduce_targets(values: np.ndarray, subjects: np.ndarray, how: Aggregation) -> np.ndarray:
    """Over the last axis: first each subject's targets, then the subjects."""
    within = _REDUCERS[how.targets]
    if how.subjects == "pooled":
        return within(values, axis=-1)
    each = [within(values[..., subjects == subject], axis=-1) for subject in np.unique(subjects)]
    return _REDUCERS[how.subjects](each, axis=0)


def aggregate(
    parts: Sequence[Part],
    values: Sequence[np.ndarray],
    metric: str,
    how: Aggregation,
    clip: bool = False,
) -> np.ndarray:
    """One score per layer, from each part's (layers, folds, columns)."""
    limits = (0, 1) if clip else (-np.inf, np.inf)
    if how.folds == "last" and parts[0].source.weights[metric] is None:
        each = [
            np.average(reduce_targets(v, p.subjects, how), axis=1, weights=p.source.fold_weights)
            for p, v in zip(parts, values, strict=True)
        ]
        return np.clip(each, *limits).mean(axis=0)
    means = []
    for part, scores in zip(parts, values, strict=True):
        weights = part.source.weights[metric]
        weights = part.source.fold_weights[:, None] if weights is None else weights[:, part.columns]
        means.append((scores * weights).sum(axis=1) / weights.sum(axis=0))
    merged, subjects = np.hstack(means), np.concatenate([part.subjects for part in parts])
    if len(parts) > 1:  # A target that several tasks share counts once, with its mean.
        ids = np.concatenate([part.source.ids[part.columns] for part in parts])
        shared = pd.DataFrame(merged.T).groupby([subjects, ids]).mean()
        merged, subjects = shared.to_numpy().T, shared.index.get_level_values(0).to_numpy(str)
    return np.clip(reduce_targets(merged, subjects, how), *limits)


def normalized(
    parts: Sequence[Part], values: Sequence[np.ndarray], metric: str, how: Aggregation
) -> np.ndarray | None:
    scaled = []
    for part, scores in zip(parts, values, strict=True):
        ceiling = part.source.task.ceiling
        if ceiling is None:
            return None
        if isinstance(ceiling, np.ndarray):
            ceiling = ceiling[part.columns]
        elif len(part.columns) < len(part.source.ids):
            return None  # The ceiling of a whole task is not that of one region or subject.
        scaled.append(scores / ceiling)
    return aggregate(parts, scaled, metric, how, how.clip)
