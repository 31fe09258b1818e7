"""A local plugin file: a model and a benchmark that read arrays, for scoring known numbers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import hookimpl
from harness.api import (
    Benchmark,
    Document,
    Fitted,
    Learner,
    Model,
    Prediction,
    Readout,
    Scorer,
    Stimuli,
    Targets,
    Task,
)


class Layers(Model):
    path: Path

    def layer_names(self):
        return [str(layer) for layer in range(len(np.load(self.path)))]

    def activations(self, request, context):
        return {layer: np.load(self.path)[int(layer)] for layer in request.layers}


class Broken(Model):
    gives: str = "error"

    def activations(self, request, context):
        if self.gives == "error":
            raise RuntimeError("on purpose")
        rows = len(request.stimuli)
        return {"0": np.full((rows, 2), np.nan) if self.gives == "nan" else np.ones((rows - 1, 2))}


class Memoriser(Learner):
    """Gives the true targets of rows that it trained on and, for others, their mean."""

    def fit(self, request, context):
        values, split = request.task.targets.values, request.split
        known = {row: values[row] for row in split.train}
        mean = np.mean(list(known.values()), axis=0)
        return Fitted(np.array([known.get(row, mean) for row in split.test]))


class Nearest(Readout):
    def predict(self, bands, targets, split, context):
        x = bands["model"]
        nearest = ((x[split.test, None] - x[split.train]) ** 2).sum(axis=2).argmin(axis=1)
        for columns, y in targets.chunks():
            yield Prediction(columns, y[split.train[nearest]])


class AbsoluteError(Scorer):
    def score(self, predicted, observed):
        return np.abs(predicted - observed).mean(axis=0)


@dataclass(frozen=True)
class Lazy:
    array: np.ndarray

    @property
    def shape(self):
        return self.array.shape

    def __getitem__(self, index):
        assert index[0] == slice(None) and isinstance(index[1], slice)
        return self.array[index]


@dataclass(frozen=True)
class Pairs:
    def __call__(self, items):
        return items[::2] + items[1::2]


class Responses(Benchmark):
    """Rows in groups of four."""

    path: Path
    subjects: list[str] | None = None
    lazy: bool = False
    pairs: bool = False
    output: str = "layers"

    def tasks(self, protocol):
        y = np.load(self.path)
        size = 8 if self.pairs else 4
        documents = tuple(
            Document.from_parts(f"g{g}", [(f"g{g}.{i}", "word " * (i + 1)) for i in range(size)])
            for g in range(len(y) // 4)
        )
        names = [f"v{column}" for column in range(y.shape[1])]
        lazy = {"values": Lazy(y), "key": str(y.sum())} if self.lazy else {"values": y}
        return [
            Task(
                stimuli=Stimuli(documents),
                targets=Targets(ids=names, subjects=self.subjects, **lazy),
                protocol=protocol,
                rows=[f"g{row // 4}.{row % 4}" for row in range(len(y))],
                groups=[f"g{row // 4}" for row in range(len(y))],
                to_rows=Pairs() if self.pairs else None,
                output=self.output,
                simulated=True,
            )
        ]


@hookimpl
def harness_models():
    return {"layers": Layers, "broken": Broken, "memoriser": Memoriser}


@hookimpl
def harness_metrics():
    return {"nearest": Nearest, "absolute_error": AbsoluteError}


@hookimpl
def harness_benchmarks():
    return {"responses": Responses}
