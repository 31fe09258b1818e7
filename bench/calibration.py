"""Measures the error rates of `compare` and the coverage of intervals, on simulated data.

    python bench/calibration.py [DATASETS]

Every dataset goes through `harness.run` and `Results.compare`. Two models, A and B, are equally
good by construction, so each rejection is a false one. The true score that an interval should
cover is 0 without signal, and otherwise the mean over all the datasets.
"""

import os
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import harness
from harness import hookimpl
from harness.api import (
    Benchmark,
    Context,
    Document,
    Model,
    Protocol,
    Request,
    Stimuli,
    Targets,
    Task,
)

VOXELS, WIDTH, CAUSES = 4, 24, 3


@dataclass(frozen=True)
class Scenario:
    groups: int
    size: int
    subjects: int
    signal: float
    shared: float
    """The part of the noise's variance that all subjects share."""
    series: bool = False


SCENARIOS = {
    "200 sentences, 1 subject, no signal": Scenario(200, 1, 1, 0, 0),
    "40 passages, 1 subject, no signal": Scenario(40, 4, 1, 0, 0),
    "40 passages, 5 subjects, no signal": Scenario(40, 4, 5, 0, 0.5),
    "40 passages, 5 subjects, signal": Scenario(40, 4, 5, 0.7, 0.5),
    "8 stories, 5 subjects, no signal": Scenario(8, 25, 5, 0, 0.5),
    "one series, 8 subjects, no signal": Scenario(10, 25, 8, 0, 0.5, series=True),
    "one series, 8 subjects, signal": Scenario(10, 25, 8, 0.7, 0.5, series=True),
}


@cache
def dataset(name: str, index: int) -> dict[str, np.ndarray]:
    """Responses, and the features of A and B, all correlated within groups or in time."""
    case = SCENARIOS[name]
    random = np.random.default_rng([list(SCENARIOS).index(name), index])

    def noise(columns: int) -> np.ndarray:
        own = random.normal(size=(case.groups * case.size, columns))
        if case.series:
            return lfilter([0.8], [1, -0.6], own, axis=0)
        return (own + random.normal(size=(case.groups, columns)).repeat(case.size, axis=0)) / 2**0.5

    causes, count = noise(CAUSES), case.subjects * VOXELS
    strength = case.signal * random.uniform(0.5, 1.5, case.subjects).repeat(VOXELS)
    y = causes[:, np.arange(count) % CAUSES] * strength + (1 - case.shared) ** 0.5 * noise(count)
    y += case.shared**0.5 * np.tile(noise(VOXELS), case.subjects)
    seen = causes[:, np.arange(WIDTH) % CAUSES]
    return {"y": y, "A": seen + 2 * noise(WIDTH), "B": seen + 2 * noise(WIDTH)}


class Drawn(Benchmark):
    scenario: str
    index: int

    def tasks(self, protocol: Protocol) -> list[Task]:
        case, y = SCENARIOS[self.scenario], dataset(self.scenario, self.index)["y"]
        documents = tuple(
            Document.from_parts(f"g{g}", [(f"{g}.{i}", "x") for i in range(case.size)])
            for g in range(case.groups)
        )
        stimuli = Stimuli(documents, {k: dataset(self.scenario, self.index)[k] for k in "AB"})
        subjects = [str(column // VOXELS) for column in range(y.shape[1])]
        targets = Targets(y, [str(column) for column in range(y.shape[1])], subjects)
        return [Task(stimuli=stimuli, targets=targets, protocol=protocol, simulated=True)]


class Side(Model):
    side: str

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        return {"0": np.asarray(request.stimuli.annotations[self.side])}


@hookimpl
def harness_benchmarks() -> dict[str, type]:
    return {"drawn": Drawn}


@hookimpl
def harness_models() -> dict[str, type]:
    return {"side": Side}


def measure(name: str, count: int) -> dict[str, float]:
    folds = {"method": "contiguous", "gap": 5} if SCENARIOS[name].series else {}
    entry = {"use": "drawn", "scenario": name, "folds": folds}
    suite = {
        "plugins": [__file__],
        "models": [{"name": side, "use": "side", "side": side} for side in "AB"],
        "benchmarks": [entry | {"name": str(index), "index": index} for index in range(count)],
    }
    with tempfile.TemporaryDirectory() as folder, mock.patch("harness.runner.publish"):
        os.environ["HARNESS_CACHE_DIR"] = folder
        results = harness.run(suite, out=Path(folder) / "out", progress=False)
        pairs = results.compare("A", "B")
    rows = results.scores.query("target == 'all' and layer == 'best' and metric == 'r'")
    truth = rows["score"].mean() if SCENARIOS[name].signal else 0
    return {
        "true r": truth,
        "rejects at 0.05": (pairs["p"] <= 0.05).mean(),
        "score covered": ((rows["ci_low"] <= truth) & (truth <= rows["ci_high"])).mean(),
        "difference covered": ((pairs["ci_low"] <= 0) & (pairs["ci_high"] >= 0)).mean(),
    }


if __name__ == "__main__":
    datasets = int(sys.argv[1]) if len(sys.argv) > 1 else 300
    rates = {}
    for scenario in SCENARIOS:
        rates[scenario] = measure(scenario, datasets)
        print(scenario, rates[scenario], file=sys.stderr, flush=True)
    print(pd.DataFrame(rates).T.round(3).to_string())
