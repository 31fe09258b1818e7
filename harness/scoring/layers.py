"""Runs a metric over the layers and folds of one task, and stacks what it finds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import cast

import numpy as np
import pandas as pd

from harness.base.errors import listing
from harness.contracts.kinds import Context, FitRequest, FoldScores, Learner, Metric
from harness.contracts.readout import MODEL, Prediction, Readout
from harness.data.folds import Split
from harness.data.task import Task
from harness.extraction.predictors import Activations, Predictors

BEST = "best"


@dataclass(frozen=True)
class TaskScores:
    """Every layer's scores on every fold of a task."""

    task: Task
    layers: Sequence[str]
    """Just `best` for a model that is scored by its own head."""
    folds: Sequence[Sequence[FoldScores]]
    """By layer, then fold."""
    predict: Callable[[str, Split], Iterable[Prediction]]
    """Gives a layer's predictions on a fold again, where the metric is a readout."""
    activations: Activations | None = None
    """What was scored, unless the model has its own head."""

    def __post_init__(self) -> None:
        for layer, folds in zip(self.layers, self.folds, strict=True):
            for scores in folds:
                for name, values in scores.values.items():
                    if np.shape(values) != (len(self.task.targets),):
                        raise ValueError(f"The metric must give one {name} for each target.")
                    if not np.isfinite(values).all():
                        raise ValueError(f"The metric's {name} is not finite at layer {layer}.")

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
        if self.folds[0][0].inner is None:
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


def score_layers(
    predictors: Predictors,
    metric: Metric,
    controls: Callable[[Split], Mapping[str, Sequence[np.ndarray]]],
    report: Callable[[float], None],
) -> TaskScores:
    task, layers = predictors.task, predictors.tested.layers
    context = Context(predictors.context.device)
    scores: list[list[FoldScores]] = []
    for index, layer in enumerate(layers):
        features = predictors.features(layer)
        scores.append([])
        for split in task.splits:
            in_fold = replace(context, controls=controls(split))
            scores[-1].append(metric.score(features(split), task, split, in_fold))
            report((index + len(scores[-1]) / len(task.splits)) / len(layers))
    names = layers if task.output == "layers" else [BEST]
    latest = lru_cache(1)(predictors.features)

    def predict(layer: str, split: Split) -> Iterable[Prediction]:
        bands = {MODEL: latest(layers[names.index(layer)])(split)}
        return cast(Readout, metric).predict(bands, task.targets, split, context)

    return TaskScores(task, names, scores, predict, predictors.tested)


def score_learner(
    model: Learner,
    tasks: Sequence[Task],
    task: Task,
    metric: Metric,
    context: Context,
    report: Callable[[float], None],
    label: str,
    keep: bool,
) -> TaskScores:
    """`keep` holds the predictions, since they cannot be made again without training."""
    if not isinstance(metric, Readout):
        raise TypeError(f"{metric.use} cannot score predictions.")
    scores: list[FoldScores] = []
    kept = {}

    def advance(part: float) -> None:
        report((len(scores) + part) / len(task.splits))

    for split in task.splits:
        fitted = model.fit(FitRequest(task, split, tasks, label, advance), context)
        if not np.isfinite(fitted.predictions).all():
            raise ValueError(f"The predictions for fold {split.index + 1} are not finite.")
        notes = [f"Scored by its own head: no {metric.use} was fitted.", *fitted.notes]
        prediction = Prediction(slice(None), np.asarray(fitted.predictions), notes=notes)
        found = metric.score_predictions([prediction], task.targets, split, Context())
        scores.append(replace(found, tables={**found.tables, **fitted.tables}))
        kept[split.index] = [prediction] if keep or task.protocol.significance else []
        advance(0)
    return TaskScores(task, [BEST], [scores], lambda _, split: kept[split.index])
