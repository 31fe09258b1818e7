"""Gathers a record's arrays into the scores by subject and group behind one reported target."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harness.data.targets import WHOLE
from harness.records.format import TargetDetail
from harness.records.statistics import CROSS_VALIDATION, GroupScores

NEEDED_ARRAYS = r"(task|mean)\d+/(layers|parcels|target_parcels|group|weights/)"


class _Cells(NamedTuple):
    """One task's part of reported targets. A cell is one held-out group of one set of targets."""

    values: np.ndarray
    """(layers, reported targets, groups, sets)."""
    weights: np.ndarray
    """(groups, sets): how much each cell counts."""
    groups: np.ndarray
    subjects: np.ndarray
    """The name of each group, and the subject of each set."""


def group_scores(
    arrays: Mapping[str, np.ndarray], detail: TargetDetail, metric: str
) -> GroupScores | None:
    """A target's score, taken apart by subject and held-out group; `None` if that was not kept.

    The values are (layers, subjects, groups), with the layers of `detail.scores`. Each is the
    weighted mean of the cells of that subject and group, over all tasks:

        value[s, g] = Σ weight · cell / Σ weight

    A group can have several cells for one subject: in several regions, tasks or folds.
    """
    sets = {}
    for task in dict.fromkeys(task for task, _ in detail.folds):
        prefix = _prefix(detail, task)
        if f"{prefix}parcels" not in arrays:
            return None
        set_of = arrays[f"{prefix}target_parcels"]
        sets[task] = set_of[None, covered(arrays[f"{prefix}parcels"], detail)[set_of]]
    found = stacked_group_scores(arrays, [detail], metric, sets)
    return found and found.with_values(found.values[:, 0])


def covered(sets: np.ndarray, detail: TargetDetail) -> np.ndarray:
    """Which of a task's sets, as (subject, joined labels) pairs, belong to a reported target."""
    wanted = np.ones(len(sets), dtype=bool)
    for labels, label in zip(sets.T, (detail.subject, detail.region), strict=True):
        wanted &= True if label is None else labels == label
    if detail.latency is not None and "/" not in str(detail.region):
        wanted |= np.strings.endswith(sets[:, 1], f"/{detail.region}")
    return wanted


def _prefix(detail: TargetDetail, task: int) -> str:
    return f"{'mean' if detail.group_mean else 'task'}{task}/"


def stacked_group_scores(
    arrays: Mapping[str, np.ndarray],
    details: Sequence[TargetDetail],
    metric: str,
    sets: Mapping[int, np.ndarray],
) -> GroupScores | None:
    """As `group_scores`, for targets of one form at once: (layers, targets, subjects, groups).

    For each task, `sets` has the set of each column that they cover: (targets, columns).
    """
    detail = details[0]
    if detail.region is None and f"task{detail.folds[0][0]}/group_scores/{metric}{WHOLE}" in arrays:
        metric += WHOLE
    if any(f"{_prefix(detail, task)}group_scores/{metric}" not in arrays for task in sets):
        return None
    parts = [_cells(arrays, details, metric, task, own) for task, own in sets.items()]

    groups = np.unique(np.concatenate([part.groups for part in parts]))
    subjects = np.unique(np.concatenate([part.subjects for part in parts]))
    total = np.zeros((len(subjects), len(groups)))
    sums = np.zeros((*total.shape, len(detail.scores), len(details)))
    for part in parts:
        at = subjects.searchsorted(part.subjects), groups.searchsorted(part.groups)[:, None]
        np.add.at(total, at, part.weights)
        np.add.at(sums, at, (part.values * part.weights).transpose(2, 3, 0, 1))
    means = sums.transpose(2, 3, 0, 1) / np.where(total > 0, total, 1)
    if not detail.pooled:  # Every subject counts the same, however many tasks they took part in.
        total /= total.sum(axis=1, keepdims=True)
    inflation = CROSS_VALIDATION if len(detail.folds) > len(parts) else 1.0
    # The first release's metrics keep the intervals that it gave them.
    cautious, share = metric.startswith("partial_r"), detail.proportion and metric == detail.metric
    return GroupScores(means, total / total.sum(), inflation, cautious, share)


def _cells(
    arrays: Mapping[str, np.ndarray],
    details: Sequence[TargetDetail],
    metric: str,
    task: int,
    set_of: np.ndarray,
) -> _Cells:
    """Weighted as the score itself is, so that the cells sum to it."""
    detail, prefix = details[0], _prefix(details[0], task)
    sizes, folds = arrays[f"{prefix}group_sizes"], arrays[f"{prefix}group_folds"]
    _, first, by_set = np.unique(set_of[0], return_index=True, return_counts=True)
    wanted = set_of[:, first]
    values = arrays[f"{prefix}group_scores/{metric}"][:, :, wanted].swapaxes(1, 2).astype(float)
    # The layer `best` takes each group from the layer that its fold chose.
    layers = arrays[f"{prefix}layers"].tolist()
    best = np.array([[*map(layers.index, each.chosen_in(task))] for each in details])[:, folds]
    values = np.concatenate([values, np.take_along_axis(values, best[None, ..., None], axis=0)])

    # A metric such as R² pools all rows. One such as r is computed per fold and then averaged.
    by_group = sizes
    if f"{prefix}weights/{metric}" not in arrays:
        shares = sizes / np.bincount(folds, sizes)[folds]
        values, by_group = _widened(values, shares, folds), sizes if detail.by_rows else shares
    subjects = arrays[f"{prefix}parcels"][wanted[0], 0]
    owner = np.zeros(len(subjects), int) if detail.pooled else np.unique_inverse(subjects)[1]
    weights = np.outer(by_group / by_group.sum(), by_set / np.bincount(owner, by_set)[owner])
    return _Cells(values[-len(detail.scores) :], weights, arrays[f"{prefix}groups"], subjects)


def _widened(values: np.ndarray, shares: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Spread the groups around their fold's score as leaving each out would, keeping that score.

    A group helps to set the mean and scale of its fold, so it lies too close to the fold's score:
    with four groups to a fold, by a third. So its distance is divided by one less its share of the
    fold's rows. `values` is (..., groups, sets), and the others have an entry for each group.
    """
    membership = folds == np.unique(folds)[:, None]

    def fold_means(each: np.ndarray) -> np.ndarray:
        return membership.T @ ((membership * shares) @ each)

    means = fold_means(values)
    spread = (values - means) / np.maximum(1 - shares, 1e-9)[:, None] * (shares < 1)[:, None]
    return means + spread - fold_means(spread)
