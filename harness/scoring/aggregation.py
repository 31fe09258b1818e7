"""From scores per layer, fold and target to one per layer, and the choice of the headline's."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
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
    """The columns of one task that some reported targets cover. The targets are of one `form`, and
    so can be summarised together: here, scores are (layers, folds, reported targets, columns)."""

    source: Stacked
    columns: np.ndarray
    """(reported targets, columns)."""

    @cached_property
    def subjects(self) -> np.ndarray:
        return self.source.task.targets.labels[self.columns[0], 0]

    @cached_property
    def sets(self) -> np.ndarray:
        """The set of each of `columns`."""
        return self.source.task.targets.parcels[1][self.columns]


def form(parts: Sequence[Part]) -> Hashable:
    """Equal for targets whose columns have the same subjects, and share sets and tasks alike."""

    def pattern(labels: Iterable[Hashable]) -> tuple[int, ...]:
        first: dict[Hashable, int] = {}
        return tuple(first.setdefault(label, len(first)) for label in labels)

    ids = (name for part in parts for name in part.source.ids[part.columns[0]].tolist())
    own = [(p.source, p.subjects.tobytes(), pattern(p.sets[0].tolist())) for p in parts]
    return *own, pattern(ids if len(parts) > 1 else ())


def choose_layers(parts: Sequence[Part], metric: str, how: Aggregation) -> list[np.ndarray]:
    """For each part, the layer that the headline takes: (folds, reported targets)."""
    values = [part.source.values[metric][:, :, part.columns] for part in parts]
    if parts[0].source.scores.led:
        return [np.zeros(v.shape[1:3], int) for v in values]
    choice = parts[0].source.task.protocol.layer_choice
    best_of = np.argmin if parts[0].source.lower_is_better else np.argmax
    if choice == "test" or len(values[0]) == 1:
        best = best_of(aggregate(parts, values, metric, how), axis=0)
        return [np.full(v.shape[1:3], best) for v in values]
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
    return np.concatenate([values, np.take_along_axis(values, choice[None, ..., None], axis=0)])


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
    """(layers, reported targets), from each part's scores."""
    limits = (0, 1) if clip else (-np.inf, np.inf)
    if how.folds == "last" and parts[0].source.weights[metric] is None:
        each = [
            np.average(reduce_targets(v, p.subjects, how), axis=1, weights=p.source.fold_weights)
            for p, v in zip(parts, values, strict=True)
        ]
        return np.clip(each, *limits).mean(axis=0)
    means = []
    for part, scores in zip(parts, values, strict=True):
        own, by_fold = part.source.weights[metric], part.source.fold_weights[:, None, None]
        weights = by_fold if own is None else own[:, part.columns]
        means.append((scores * weights).sum(axis=1) / weights.sum(axis=0))
    merged = np.concatenate(means, axis=-1)
    subjects = np.concatenate([part.subjects for part in parts])
    if len(parts) > 1:  # A target that several tasks share counts once, with its mean.
        ids = np.concatenate([part.source.ids[part.columns[0]] for part in parts])
        shared = pd.DataFrame(merged.reshape(-1, len(ids)).T).groupby([subjects, ids]).mean()
        merged = shared.to_numpy().T.reshape(*merged.shape[:2], -1)
        subjects = shared.index.get_level_values(0).to_numpy(str)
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
        elif part.columns.shape[1] < len(part.source.ids):
            return None  # The ceiling of a whole task is not that of one region or subject.
        scaled.append(scores / ceiling)
    return aggregate(parts, scaled, metric, how, how.clip)
