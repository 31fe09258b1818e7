"""Gathers two models' scores for every voxel of every participant, from their records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.analysis.cells import CellResult
from harness.base.errors import InputError, listing, suggest
from harness.records.pairs import Pair, matching

Seeds = Sequence[CellResult]


@dataclass(frozen=True, eq=False)
class Participant:
    """One subject in one task."""

    name: str
    meg: bool
    a: np.ndarray
    b: np.ndarray
    """(seeds, folds, voxels)."""
    voxels: np.ndarray
    regions: np.ndarray
    coordinates: np.ndarray | None
    mni: bool
    shuffled: bool
    layout: Mapping[str, np.ndarray] = field(default_factory=dict)
    """As `Targets.layout`."""

    @property
    def label(self) -> str:
        return self.name + (" (also MEG)" if self.meg else "")


def task_arrays(cell: CellResult, task: int, *names: str) -> dict[str, np.ndarray]:
    """Those of a task's arrays that have, or begin with, these names."""
    assert cell.stored is not None
    prefix = f"task{task}/"
    return cell.stored.arrays(prefix, only=f"{prefix}({'|'.join(names)})")


def parcels_of(cell: CellResult) -> list[list[str]]:
    tasks = range(len(cell.record.benchmark.tasks))
    return [pair for t in tasks for pair in task_arrays(cell, t, "parcels")["parcels"].tolist()]


def paired(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both as (repetitions, voxels), a repetition being a seed and a fold."""
    first, second = (each.reshape(-1, a.shape[-1]) for each in np.broadcast_arrays(a, b))
    return first, second


def gather(sides: Sequence[Seeds], pair: Pair, metric: str) -> list[Participant]:
    first, parcels = sides[0][0], parcels_of(sides[0][0])
    subjects = [subject for subject, _ in parcels]
    wanted = matching("subject", pair.subjects, subjects)
    meg = matching("subject", pair.meg, subjects) if pair.meg else []
    layers = pair.layer, pair.layer_b or pair.layer
    found = []
    for index, task in enumerate(first.record.benchmark.tasks):
        names = "targets", "parcels", "target_parcels", "coord", "mni", "layout/"
        own = task_arrays(first, index, *names)
        if "layout/vertex" in own:  # A vertex has a place on a map even without coordinates.
            own.setdefault("coordinates", np.full((len(own["targets"]), 3), np.nan))
        labels = own["parcels"][own["target_parcels"]]
        a, b = (
            np.array([_scores(cell, index, layer, metric) for cell in seeds])
            for seeds, layer in zip(sides, layers, strict=True)
        )
        for subject in wanted:
            if (columns := labels[:, 0] == subject).any():
                found.append((subject, task.name or f"task {index + 1}", task, own, a, b, columns))
    counts = Counter(subject for subject, *_ in found)
    return [
        Participant(
            name=(subject or "all") + (f", {part}" if counts[subject] > 1 else ""),
            meg=subject in meg,
            a=a[..., columns].astype(float),
            b=b[..., columns].astype(float),
            voxels=own["targets"][columns],
            regions=own["parcels"][own["target_parcels"][columns], 1],
            coordinates=own["coordinates"][columns] if "coordinates" in own else None,
            mni=bool(own.get("mni", False)),
            shuffled=task.shuffled,
            layout={
                name.removeprefix("layout/"): facts[columns]
                for name, facts in own.items()
                if name.startswith("layout/")
            },
        )
        for subject, part, task, own, a, b, columns in found
    ]


def _scores(cell: CellResult, task: int, layer: str, metric: str) -> np.ndarray:
    """(folds, voxels), whose mean over folds is each voxel's score."""
    sizes = "group_folds", "group_sizes"
    own = task_arrays(
        cell, task, "layers", "parcels", "target_parcels", "weights/", "row_folds", *sizes
    )
    own |= cell.arrays(f"task{task}/scores/{metric}")
    if "" not in own:
        known = list(task_arrays(cell, task, "scores/"))
        hint = suggest(metric, [name.removeprefix("scores/") for name in known])
        raise InputError(f"{cell.model} has no metric {metric!r} for each voxel. {hint}")
    values, layers = own[""], own["layers"].tolist()
    _, first, parcel = np.unique(own["target_parcels"], return_index=True, return_inverse=True)
    predicts, grouped = "row_folds" in own, len(first) < len(parcel)
    if grouped and not predicts and (values == values[..., first[parcel]]).all():
        raise InputError(f"{metric} scores whole regions, not voxels. Compare them with --region.")
    if layer != "best" and layer not in layers:
        raise InputError(f"{cell.model} has no layer {layer}, only {listing(layers, 30)}.")
    if layer == "best":
        chosen = _best(cell, task, own)[:, own["target_parcels"]]
        values = np.take_along_axis(values, chosen[None], axis=0)[0]
    else:
        values = values[layers.index(layer)]
    weights = own.get(f"weights/{metric}")
    if weights is None and next(iter(cell.record.targets.values())).by_rows:
        rows = np.bincount(own["group_folds"], own["group_sizes"])
        weights = rows[:, None] / rows.sum()
    return values if weights is None else values * weights * len(weights)


def _best(cell: CellResult, task: int, own: Mapping[str, np.ndarray]) -> np.ndarray:
    """(folds, parcels): the layer that the headline took."""
    details, layers, chosen = cell.record.targets, own["layers"].tolist(), []
    for subject, region in own["parcels"]:
        detail = details.get("all") or details.get(region) or details[f"subject:{subject}"]
        pairs = zip(detail.folds, detail.chosen, strict=True)
        chosen.append([layers.index(layer) for (owner, _), layer in pairs if owner == task])
    return np.array(chosen).T
