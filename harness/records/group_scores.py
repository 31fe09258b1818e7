"""Gathers a record's arrays into the scores by subject and group behind one reported target."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harness.data.targets import WHOLE
from harness.records.format import TargetDetail
from harness.records.statistics import CROSS_VALIDATION, GroupScores

NEEDED_ARRAYS = r"(task|mean)\d+/(layers|parcels|target_parcels|group|weights/)"


class _Cells(NamedTuple):
    """One task's part of a reported target. A cell is one held-out group of one set of targets."""

    values: np.ndarray
    """(layers, groups, sets)."""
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
    if detail.region is None and f"task{detail.folds[0][0]}/group_scores/{metric}{WHOLE}" in arrays:
        metric += WHOLE
    parts = []
    for task in dict.fromkeys(task for task, _ in detail.folds):
        prefix = f"{'mean' if detail.group_mean else 'task'}{task}/"
        own = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
        if f"group_scores/{metric}" not in own:
            return None
        parts.append(_cells(own, detail, metric, detail.chosen_in(task)))

    groups = np.unique(np.concatenate([part.groups for part in parts]))
    subjects = np.unique(np.concatenate([part.subjects for part in parts]))
    total = np.zeros((len(subjects), len(groups)))
    sums = np.zeros((*total.shape, len(detail.scores)))
    for part in parts:
        at = subjects.searchsorted(part.subjects), groups.searchsorted(part.groups)[:, None]
        np.add.at(total, at, part.weights)
        np.add.at(sums, at, np.moveaxis(part.values * part.weights, 0, -1))
    means = np.moveaxis(sums, -1, 0) / np.where(total > 0, total, 1)
    if not detail.pooled:  # Every subject counts the same, however many tasks they took part in.
        total /= total.sum(axis=1, keepdims=True)
    inflation = CROSS_VALIDATION if len(detail.folds) > len(parts) else 1.0
    # The first release's metrics keep the intervals that it gave them.
    cautious, share = metric.startswith("partial_r"), detail.proportion and metric == detail.metric
    return GroupScores(means, total / total.sum(), inflation, cautious, share)


def _cells(
    arrays: Mapping[str, np.ndarray], detail: TargetDetail, metric: str, chosen: Sequence[str]
) -> _Cells:
    """Weighted as the score itself is, so that the cells sum to it."""
    sets, sizes, folds = arrays["parcels"], arrays["group_sizes"], arrays["group_folds"]
    wanted = np.ones(len(sets), dtype=bool)
    for labels, label in zip(sets.T, (detail.subject, detail.region), strict=True):
        wanted &= True if label is None else labels == label
    values = arrays[f"group_scores/{metric}"][:, :, wanted].astype(float)
    # The layer `best` takes each group from the layer that its fold chose.
    best = np.array([*map(arrays["layers"].tolist().index, chosen)])[folds]
    values = np.concatenate([values, values[best, np.arange(len(folds))][None]])

    # A metric such as R² pools all rows. One such as r is computed per fold and then averaged.
    by_group = sizes
    if f"weights/{metric}" not in arrays:
        shares = sizes / np.bincount(folds, sizes)[folds]
        values, by_group = _widened(values, shares, folds), sizes if detail.by_rows else shares
    by_set, subjects = np.bincount(arrays["target_parcels"])[wanted], sets[wanted, 0]
    owner = np.zeros(len(subjects), int) if detail.pooled else np.unique_inverse(subjects)[1]
    weights = np.outer(by_group / by_group.sum(), by_set / np.bincount(owner, by_set)[owner])
    return _Cells(values[-len(detail.scores) :], weights, arrays["groups"], subjects)


def _widened(values: np.ndarray, shares: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Spread the groups around their fold's score as leaving each out would, keeping that score.

    A group helps to set the mean and scale of its fold, so it lies too close to the fold's score:
    with four groups to a fold, by a third. So its distance is divided by one less its share of the
    fold's rows. `values` is (layers, groups, sets), and the others have an entry for each group.
    """
    membership = folds == np.unique(folds)[:, None]

    def fold_means(each: np.ndarray) -> np.ndarray:
        return membership.T @ ((membership * shares) @ each)

    means = fold_means(values)
    spread = (values - means) / np.maximum(1 - shares, 1e-9)[:, None] * (shares < 1)[:, None]
    return means + spread - fold_means(spread)
