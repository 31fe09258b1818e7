"""Scores targets that lack some observations, with any metric that scores each target alone.

Targets with the same gaps are scored together as a task of their own, on the rows that they have.
Where that would mean many fits, a readout that `takes_gaps` gets all the targets with few gaps at
once. Its fits are as exact, but it scales features and searches penalties on all the rows.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, FoldScores, Metric
from harness.contracts.predictions import Prediction
from harness.contracts.readout import Readout
from harness.data.folds import Split
from harness.data.task import Task
from harness.solvers import gaps

FEW_PATTERNS = 3
FEW_GAPS = 0.2  # Of a target's rows. With more, it should choose its penalty on its own rows.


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
    patterns = context.once("gaps", lambda: list(gap_patterns(task, metric, context.device)))
    if patterns[0].task is task:
        return metric.score(features, task, split, context)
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
        arrays = {}
        for name in ("values", "residuals"):
            if (given := getattr(chunk, name)) is not None:
                arrays[name] = np.full((len(split.test), given.shape[1]), np.nan)
                arrays[name][pattern.seen[split.test]] = given
        context.observe(replace(chunk, columns=pattern.columns[chunk.columns], **arrays))  # type: ignore[arg-type]

    own = replace(
        pattern.context, controls=context.controls, observe=observe, choosing=context.choosing
    )
    return metric.score(features, pattern.task, pattern.splits[split.index], own)


def gap_patterns(task: Task, metric: Metric, device: str) -> Iterator[_Pattern]:
    targets, everywhere = task.targets, np.ones(len(task.rows), dtype=bool)
    many: dict[tuple, list[int]] = defaultdict(list)
    for chunk, values in targets.chunks():
        for rows, columns in gaps.patterns(~np.isfinite(values)):
            many[tuple(rows.tolist())].extend(chunk.start + columns)
    few: list[int] = []
    if len(many) > FEW_PATTERNS and isinstance(metric, Readout) and metric.takes_gaps():
        for lacking in [rows for rows in many if len(rows) <= FEW_GAPS * len(task.rows)]:
            few += many.pop(lacking)
    if few:
        columns = np.sort(few)
        own = replace(task, targets=targets.select(columns), ceiling=None) if many else task
        yield _Pattern(columns, everywhere, own, list(task.splits), Context(device))
    # No split holds the rows that are filled in. They only keep sums over all rows finite.
    filled = targets.derived(lambda columns: gaps.mean_filled(targets.values[:, columns]))
    for lacking, members in many.items():
        columns, seen = np.sort(members), ~np.isin(np.arange(len(task.rows)), lacking)
        own = replace(task, targets=replace(filled, gaps=False).select(columns), ceiling=None)
        yield _Pattern(columns, seen, own, [_within(s, seen) for s in task.splits], Context(device))


def _within(split: Split, seen: np.ndarray) -> Split:
    inner = (_within(fold, seen) for fold in split.inner)
    usable = tuple(fold for fold in inner if len(fold.train) > 1 and len(fold.test))
    train, test = split.train[seen[split.train]], split.test[seen[split.test]]
    return replace(split, train=train, test=test, inner=usable)
