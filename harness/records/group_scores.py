"""Gathers a record's arrays into the scores by subject and group behind one reported target."""

from collections.abc import Mapping

import numpy as np

from harness.records.format import TargetDetail
from harness.records.statistics import CROSS_VALIDATION, GroupScores

NEEDED_ARRAYS = r"task\d+/(layers|parcels|target_parcels|group|weights/)"


def group_scores(
    arrays: Mapping[str, np.ndarray], detail: TargetDetail, metric: str
) -> GroupScores | None:
    """(layers, subjects, groups), in the order of `detail.scores`; `None` if none were kept."""
    pieces = []
    tasks = list(dict.fromkeys(task for task, _ in detail.folds))
    for task in tasks:
        own = _Task(arrays, f"task{task}/")
        if f"task{task}/group_scores/{metric}" not in arrays:
            return None
        parcels, sizes, folds = own["parcels"], own["group_sizes"], own["group_folds"]
        wanted = np.ones(len(parcels), dtype=bool)
        for labels, label in zip(parcels.T, (detail.subject, detail.region), strict=True):
            wanted &= True if label is None else labels == label
        values = own[f"group_scores/{metric}"][:, :, wanted].astype(float)

        layers = own["layers"].tolist()
        chosen = [c for (t, _), c in zip(detail.folds, detail.chosen, strict=True) if t == task]
        best = np.array([layers.index(layer) for layer in chosen])[folds]
        values = np.concatenate([values, values[best, np.arange(len(folds))][None]])

        pools = f"task{task}/weights/{metric}" in arrays  # Then rows count equally, not folds.
        by_group = sizes if pools else sizes / np.bincount(folds, sizes)[folds]
        if not pools:
            values = _widened(values, by_group, folds)
        by_parcel = np.bincount(own["target_parcels"])[wanted].astype(float)
        subjects = parcels[wanted, 0]
        if not detail.pooled:
            index = np.unique(subjects, return_inverse=True)[1]
            by_parcel = by_parcel / np.bincount(index, by_parcel)[index]
        weights = np.outer(by_group / by_group.sum(), by_parcel)
        pieces.append((values[-len(detail.scores) :], weights, own["groups"], subjects))

    all_groups = np.unique(np.concatenate([piece[2] for piece in pieces]))
    all_subjects = np.unique(np.concatenate([piece[3] for piece in pieces]))
    total = np.zeros((len(all_subjects), len(all_groups)))
    sums = np.zeros((*total.shape, len(detail.scores)))
    for values, weights, groups, subjects in pieces:
        weights = weights / weights.sum() if detail.pooled else weights
        at = np.searchsorted(all_subjects, subjects), np.searchsorted(all_groups, groups)[:, None]
        np.add.at(total, at, weights)
        np.add.at(sums, at, np.moveaxis(values * weights, 0, -1))
    means = np.moveaxis(sums, -1, 0) / np.where(total > 0, total, 1)
    if not detail.pooled:
        total /= total.sum(axis=1, keepdims=True)
    crossed = len(detail.folds) > len(tasks)
    return GroupScores(means, total / total.sum(), CROSS_VALIDATION if crossed else 1.0)


def _widened(values: np.ndarray, shares: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Spread the groups around their fold's score as leaving each out would, keeping that score.

    A group helps to set the mean and scale of its fold, so it lies too close to the fold's score:
    with four groups to a fold, by a third.
    """
    membership = folds == np.unique(folds)[:, None]

    def fold_means(each: np.ndarray) -> np.ndarray:
        return membership.T @ ((membership * shares) @ each)

    means = fold_means(values)
    spread = (values - means) / np.maximum(1 - shares, 1e-9)[:, None] * (shares < 1)[:, None]
    return means + spread - fold_means(spread)


class _Task:
    def __init__(self, arrays: Mapping[str, np.ndarray], prefix: str) -> None:
        self._arrays, self._prefix = arrays, prefix

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[self._prefix + name]
