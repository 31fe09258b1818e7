"""A metric's scores on each layer and fold of one task."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.base.errors import listing
from harness.contracts.kinds import Context, FoldScores, Metric
from harness.data.folds import Split
from harness.data.targets import Targets
from harness.data.task import Task
from harness.extraction.predictors import Activations
from harness.scoring.gaps import score_with_gaps

BEST = "best"


@dataclass(frozen=True)
class TaskScores:
    """Every layer's scores on every fold of a task."""

    task: Task
    layers: Sequence[str]
    """Just `best` for a model that is scored by its own head."""
    folds: Sequence[Sequence[FoldScores]]
    """By layer, then fold."""
    activations: Activations | None = None
    """What was scored, unless the model has its own head."""
    led: bool = False
    """Whether the first layer is the protocol's predictor, which is then the headline."""

    def __post_init__(self) -> None:
        for layer, folds in zip(self.layers, self.folds, strict=True):
            for scores in folds:
                for name, values in scores.values.items():
                    if np.shape(values) != (len(self.task.targets),):
                        raise ValueError(f"The metric must give one {name} for each target.")
                    if not np.isfinite(values).all():
                        raise ValueError(f"The metric's {name} is not finite at layer {layer}.")

    @property
    def group(self) -> "TaskScores | None":
        """The scores of the subjects' mean, where the readout was fitted to it."""
        if (first := self.folds[0][0].group) is None:
            return None
        sites = [str(site) for site in dict.fromkeys(self.task.targets.sites or ())]
        protocol = self.task.protocol.model_copy(update={"examples": None})
        task = replace(self.task, targets=Targets(None, sites), protocol=protocol, ceiling=None)
        return TaskScores(
            task, self.layers, [[f.group or first for f in own] for own in self.folds]
        )

    @property
    def metrics(self) -> list[str]:
        return list(self.folds[0][0].values)

    def values(self, metric: str) -> np.ndarray:
        """(layers, folds, targets)."""
        return np.array([[fold.values[metric] for fold in layer] for layer in self.folds], float)

    def weights(self, metric: str) -> np.ndarray | None:
        """(folds, targets), for a metric that pools over folds."""
        if metric not in self.folds[0][0].weights:
            return None
        return np.array([fold.weights[metric] for fold in self.folds[0]])

    def inner(self) -> np.ndarray | None:
        """(layers, folds, targets), if the metric has inner scores."""
        if self.led or self.folds[0][0].inner is None:
            return None
        return np.array([[fold.inner for fold in layer] for layer in self.folds])

    def notes(self) -> list[str]:
        """The metric's notes, each once, with the layers that it concerns."""
        layers: dict[str, dict[str, None]] = defaultdict(dict)
        for layer, folds in zip(self.layers, self.folds, strict=True):
            for note in (note for fold in folds for note in fold.notes):
                layers[note][layer] = None
        return [
            note if len(where) == len(self.layers) else f"Layer {listing(where)}: {note}"
            for note, where in layers.items()
        ]

    def tables(self) -> dict[str, list[pd.DataFrame]]:
        tables = defaultdict(list)
        own = self.activations.tables() if self.activations else {}
        for name, table in {**self.task.tables, **own}.items():
            tables[name].append(table.assign(task=self.task.name))
        for layer, folds in zip(self.layers, self.folds, strict=True):
            for index, fold in enumerate(folds):
                for name, table in fold.tables.items():
                    tables[name].append(table.assign(task=self.task.name, layer=layer, fold=index))
        return tables


def score_fold(
    metric: Metric, features: np.ndarray, task: Task, split: Split, context: Context
) -> FoldScores:
    """One layer on one fold, with a score for every target."""
    if task.targets.gaps and not task.fits_group:
        return score_with_gaps(metric, features, task, split, context)
    return by_target(metric.score(features, task, split, context), task)


def by_target(scores: FoldScores, task: Task) -> FoldScores:
    """Each target counts with the score of its set."""
    if not scores.per_set:
        return scores
    own, headline = task.targets.parcels[1], next(iter(scores.values))
    return replace(
        scores,
        values={k: v[own] if k in scores.per_set else v for k, v in scores.values.items()},
        inner=scores.inner[own]
        if scores.inner is not None and headline in scores.per_set
        else scores.inner,
    )
