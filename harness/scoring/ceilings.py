"""Noise ceilings from how well subjects predict each other, by a task's own metric and folds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from harness.base import versions
from harness.base.digests import digest
from harness.base.errors import InputError
from harness.base.locations import replacing
from harness.contracts.kinds import Context, Metric
from harness.contracts.readout import Readout
from harness.data.folds import Split
from harness.data.task import Task
from harness.extraction.cache import cache_folder
from harness.records.format import ScoreRow
from harness.scoring.aggregation import reduce_targets
from harness.scoring.layers import BEST, score_fold
from harness.solvers.correlation import pearson
from harness.solvers.gaps import mean_filled
from harness.solvers.saturation import extrapolate

LOWEST = 0.01  # Dividing by less would blow noise up into a score.
DOUBTFUL = 0.1
SMALL, MAX_VALUES = 2**18, 2**28
# Up to five subjects every pool of them is used, as Brain-Score does. Beyond, a sample is.
MAX_EXHAUSTIVE, MAX_SIZES, POOLS_PER_SIZE = 5, 8, 2
_FEWEST_SUBJECTS = {"leave-one-subject-out": 2, "extrapolation": 3}


def check_ceiling(task: Task) -> None:
    """Refuse a method that the suite asked for and the data cannot serve."""
    if "ceiling" in task.protocol.overrides and (obstacle := _obstacle(task)):
        raise InputError(f"{obstacle} Set `ceiling` to a number, or to `none`.")


def with_ceiling(task: Task, metric: Metric, device: str, report: Callable[[float], None]) -> Task:
    """The task with its ceiling settled: the suite's, else the benchmark's, else computed."""
    protocol, method = task.protocol, task.protocol.ceiling
    if isinstance(method, float):
        return replace(task, ceiling_method="given")
    if task.ceiling is not None and method != "none" and "ceiling" not in protocol.overrides:
        return task
    task = replace(task, ceiling=None, ceiling_method="")
    if method is None or method == "none" or task.targets.subjects is None:
        return task
    if obstacle := _obstacle(task):
        return replace(task, notes=(*task.notes, f"No ceiling. {obstacle}"))
    values, how = _cached(task, metric, method, device, report), protocol.aggregation
    by_target = values.mean(axis=0)
    by_fold, pooled = (
        reduce_targets(v, task.targets.labels[:, 0], how) for v in (values, by_target)
    )
    overall = float(by_fold.mean() if how.folds == "last" else pooled)
    if overall < LOWEST:
        note = f"No ceiling: the subjects hardly predict each other ({method}: {overall:.3f})."
        return replace(task, notes=(*task.notes, note))
    if overall < max(DOUBTFUL, 3 * by_fold.std() / np.sqrt(len(by_fold))):
        note = f"A ceiling of {overall:.3f} could come from noise alone. Quote the raw scores."
        task = replace(task, notes=(*task.notes, note))
    ceiling = overall if how.normalize == "score" else np.maximum(by_target, LOWEST)
    return replace(task, ceiling=ceiling, ceiling_method=method)


def recorded_ceiling(tasks: Sequence[Task]) -> tuple[float | None, str]:
    """The ceiling of `all`, as the mean over tasks, and how it was obtained."""
    levels: list[float | np.ndarray] = []
    for task in tasks:
        how = task.protocol.aggregation
        if task.ceiling is None or not how.overall:
            return None, ""
        if isinstance(task.ceiling, np.ndarray):
            levels.append(reduce_targets(task.ceiling, task.targets.labels[:, 0], how))
        else:
            levels.append(task.ceiling)
    methods = dict.fromkeys(task.ceiling_method or "the benchmark's own" for task in tasks)
    return float(np.mean(np.array(levels))), ", ".join(methods)


def ceiling_notes(method: str, scores: Sequence[ScoreRow]) -> list[str]:
    """Other subjects' responses are noisy predictors, so a good model can do better than they."""
    passed = any((row.normalized or 0) > 1 for row in scores if row.layer == BEST)
    note = (
        "It passes the leave-one-subject-out ceiling, which is only a lower bound on what can be "
        "predicted. A normalised score above 1 does not mean that the responses are explained."
    )
    return [note] if passed and "leave-one-subject-out" in method else []


def _obstacle(task: Task) -> str | None:
    method = task.protocol.ceiling
    if not isinstance(method, str) or method == "none":
        return None
    count, size = len(set(task.targets.labels[:, 0]) - {""}), len(task.rows) * len(task.targets)
    if count < _FEWEST_SUBJECTS[method]:
        return f"{method} needs {_FEWEST_SUBJECTS[method]} subjects, and the data name {count}."
    if size > MAX_VALUES:
        return f"{method} holds all {size:,} responses in memory, and takes {MAX_VALUES:,}."
    return None


def _cached(
    task: Task, metric: Metric, method: str, device: str, report: Callable[[float], None]
) -> np.ndarray:
    """(folds, targets); an extrapolation has one row. The cache is only ever a saving."""
    key = digest(task.targets, task.rows, task.folds, task.extras, metric, method, versions.SCORING)
    label = f"a ceiling of {len(task.targets):,} targets by {method}"
    with suppress(OSError, ValueError, EOFError), cache_folder(key, label) as folder:
        return np.load(folder / "ceiling.npy")
    with _threads_for(task):
        values = _compute(task, metric, method, device, report)
    with (
        suppress(OSError),
        cache_folder(key, label) as folder,
        replacing(folder / "ceiling.npy") as scratch,
    ):
        np.save(scratch, values)
    return values


@contextmanager
def _threads_for(task: Task) -> Iterator[None]:
    """One thread for small fits. Several spend longer waiting for each other than working, by a
    factor of ten or more when the machine has other work."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1 if len(task.rows) * len(task.targets) < SMALL else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _compute(
    task: Task, metric: Metric, method: str, device: str, report: Callable[[float], None]
) -> np.ndarray:
    responses = np.hstack([values for _, values in task.targets.chunks()])
    loaded = replace(task.targets, values=responses, key=None)
    owner = np.unique_inverse(task.targets.labels[:, 0])[1]
    members = [np.flatnonzero(owner == subject) for subject in range(owner.max() + 1)]
    held_out = [replace(task, targets=loaded.select(own)) for own in members]
    filled = mean_filled(responses)  # As a predictor, a gap says nothing.
    ceilings = np.empty((1 if method == "extrapolation" else len(task.folds), len(owner)))
    if method == "extrapolation":
        random = np.random.default_rng(0)
        for subject, (own, each) in enumerate(zip(members, held_out, strict=True)):
            others = [other for other in range(len(members)) if other != subject]
            scores = {
                size: np.vstack(
                    [_by_fold(filled[:, np.isin(owner, p)], each, metric, device) for p in pools]
                )
                for size, pools in _pools(others, random).items()
            }
            ceilings[:, own] = extrapolate(scores)
            report((subject + 1) / len(members))
        return ceilings
    bands = [filled[:, own] for own in members]
    for split in task.splits:
        if isinstance(metric, Readout):
            fits: Iterable = metric.without_each(bands, split, Context(device))
        else:
            fits = ((metric, filled[:, owner != subject]) for subject in range(len(members)))
        for own, each, (fit, features) in zip(members, held_out, fits, strict=True):
            ceilings[split.index, own] = _score(features, each, fit, split, Context(device))
        report((split.index + 1) / len(task.splits))
    return ceilings


def _pools(others: list[int], random: np.random.Generator) -> dict[int, list[list[int]]]:
    """Sets of subjects to predict from, by the size of the group with the one held out."""
    counts = np.arange(1, len(others) + 1)
    if len(counts) > MAX_SIZES:
        counts = np.unique(np.geomspace(1, len(others), MAX_SIZES).round().astype(int))
    pools = {}
    for count in counts.tolist():
        chosen = set(combinations(others, count)) if len(others) < MAX_EXHAUSTIVE else set()
        while len(chosen) < min(POOLS_PER_SIZE, comb(len(others), count)):
            chosen.add(tuple(sorted(random.choice(others, count, replace=False).tolist())))
        pools[count + 1] = [list(pool) for pool in sorted(chosen)]
    return pools


def _by_fold(features: np.ndarray, task: Task, metric: Metric, device: str) -> np.ndarray:
    context = Context(device)
    return np.array([_score(features, task, metric, split, context) for split in task.splits])


def _score(
    features: np.ndarray, task: Task, metric: Metric, split: Split, context: Context
) -> np.ndarray:
    """Each target's headline score, with other subjects' responses as the features."""
    context = replace(context, choosing=False)
    if task.targets.gaps or not isinstance(metric, Readout):
        return next(iter(score_fold(metric, features, task, split, context).values.values()))
    chunks = metric.predict({"model": features}, task.targets, split, context)
    return np.hstack([pearson(c.values, task.targets.take(split.test, c.columns)) for c in chunks])
