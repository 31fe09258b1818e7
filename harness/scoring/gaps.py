"""Scores targets that lack some observations, with any metric that scores each target alone.

Targets with the same gaps are scored together as a task of their own, on the rows that they have.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, FoldScores, Metric
from harness.contracts.predictions import Prediction
from harness.data.folds import Split
from harness.data.task import Task


@dataclass(frozen=True)
class _Pattern:
    columns: np.ndarray
    seen: np.ndarray
    """A mask of the rows that these columns have."""
    task: Task
    splits: list[Split]
    context: Context


def score_with_gaps(
    metric: Metric, features: np.ndarray, task: Task, split: Split, context: Context
) -> FoldScores:
    patterns = context.once("gaps", lambda: list(gap_patterns(task, context.device)))
    order = np.argsort(np.concatenate([each.columns for each in patterns]))
    found = [_score(metric, features, each, split, context) for each in patterns]
    if any(scores.per_set for scores in found):
        raise InputError(f"{metric.use} scores targets together, so it needs `missing: drop`.")

    def by_target(parts: list) -> np.ndarray:
        return np.concatenate(parts)[order]

    def by_set(parts: list, *, stretch: bool) -> np.ndarray:
        """Test rows by the task's sets. A missing row gets the mean, and so moves nothing. With
        `stretch` the others move it the more, as fewer rows do."""
        total = np.zeros((len(split.test), len(task.targets.parcels[0])))
        for pattern, part in zip(patterns, parts, strict=True):
            seen, mean = pattern.seen[split.test], part.mean(axis=0)
            rows = np.tile(mean, (len(seen), 1))
            rows[seen] += (part - mean) / (seen.mean() if stretch else 1)
            total += task.targets.pool(rows[:, pattern.task.targets.parcels[1]], pattern.columns)
        return total

    first = found[0]
    return replace(
        first,
        values={name: by_target([s.values[name] for s in found]) for name in first.values},
        weights={name: by_target([s.weights[name] for s in found]) for name in first.weights},
        inner=None if first.inner is None else by_target([s.inner for s in found]),
        rows={name: by_set([s.rows[name] for s in found], stretch=True) for name in first.rows},
        errors=None if first.errors is None else by_set([s.errors for s in found], stretch=False),
        notes=[note for scores in found for note in scores.notes],
    )


def _score(
    metric: Metric, features: np.ndarray, pattern: _Pattern, split: Split, context: Context
) -> FoldScores:
    def observe(chunk: Prediction) -> None:
        values = np.full((len(split.test), chunk.values.shape[1]), np.nan)
        values[pattern.seen[split.test]] = chunk.values
        context.observe(replace(chunk, columns=pattern.columns[chunk.columns], values=values))  # type: ignore[arg-type]

    own = replace(
        pattern.context, controls=context.controls, observe=observe, choosing=context.choosing
    )
    return metric.score(features, pattern.task, pattern.splits[split.index], own)


def gap_patterns(task: Task, device: str) -> Iterator[_Pattern]:
    packed = [np.packbits(np.isfinite(values), axis=0) for _, values in task.targets.chunks()]
    masks, mask_of = np.unique(np.hstack(packed), axis=1, return_inverse=True)

    def filled(columns: slice) -> np.ndarray:
        """No split holds the rows that are filled in. They only keep sums over all rows finite."""
        values = np.ma.masked_invalid(task.targets.values[:, columns])
        return np.where(values.mask, values.mean(axis=0), values)

    for index, mask in enumerate(masks.T):
        columns = np.flatnonzero(mask_of.ravel() == index)
        seen = np.unpackbits(mask, count=len(task.rows)).astype(bool)
        own = replace(task, targets=task.targets.derived(filled).select(columns), ceiling=None)
        yield _Pattern(columns, seen, own, [_within(s, seen) for s in task.splits], Context(device))


def _within(split: Split, seen: np.ndarray) -> Split:
    inner = (_within(fold, seen) for fold in split.inner)
    usable = tuple(fold for fold in inner if len(fold.train) > 1 and len(fold.test))
    train, test = split.train[seen[split.train]], split.test[seen[split.test]]
    return replace(split, train=train, test=test, inner=usable)
