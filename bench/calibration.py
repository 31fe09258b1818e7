"""Measures the size, coverage and power of intervals and tests, on simulated data.

    python bench/calibration.py [pairs | subjects | data] [DATASETS]

Every dataset goes through `harness.run`. The true score that an interval should cover is 0 without
signal, and otherwise the mean over all the datasets.

pairs     `r` under `blocked`, for two models that are equally good by construction.
subjects  `partial_r` for 2 to 30 subjects, alike and unlike, under `blocked-v2` and `blocked`.
data      How often each protocol finds one planted effect, as the recording grows.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from partial_alone import PartialAlone
from scipy.signal import lfilter

import harness
from harness import api, hookimpl

VOXELS, WIDTH, CAUSES = 4, 24, 3


@dataclass(frozen=True)
class Scenario:
    groups: int
    size: int
    subjects: int
    signal: float
    shared: float = 0.5
    """The part of the noise's variance that all subjects share."""
    series: bool = False
    unlike: bool = False
    """Whether the signal's strength is exponential over subjects, not within half of its mean."""
    control: float = 0.0
    """The weight of a control in the responses. The models know that control too."""
    stream: int = 0


PAIRS = {
    "200 sentences, 1 subject, no signal": Scenario(200, 1, 1, 0, 0),
    "40 passages, 1 subject, no signal": Scenario(40, 4, 1, 0, 0),
    "40 passages, 5 subjects, no signal": Scenario(40, 4, 5, 0),
    "40 passages, 5 subjects, signal": Scenario(40, 4, 5, 0.7),
    "8 stories, 5 subjects, no signal": Scenario(8, 25, 5, 0),
    "one series, 8 subjects, no signal": Scenario(10, 25, 8, 0, series=True),
    "one series, 8 subjects, signal": Scenario(10, 25, 8, 0.7, series=True),
}
SERIES = Scenario(10, 25, 10, 0, shared=0.1, series=True, control=0.3, stream=100)
PROTOCOLS = {"blocked-v2": {"protocol": "blocked-v2", "aligned": True}, "blocked": {}}


@lru_cache(4)
def dataset(case: Scenario, index: int) -> dict[str, np.ndarray]:
    """Responses, a control, and the features of A and B, correlated within groups or in time."""
    random = np.random.default_rng([case.stream, index])

    def noise(columns: int) -> np.ndarray:
        own = random.normal(size=(case.groups * case.size, columns))
        if case.series:
            return lfilter([0.8], [1, -0.6], own, axis=0)
        return (own + random.normal(size=(case.groups, columns)).repeat(case.size, axis=0)) / 2**0.5

    causes, count = noise(CAUSES), case.subjects * VOXELS
    draw = (
        random.exponential(1, case.subjects)
        if case.unlike
        else random.uniform(0.5, 1.5, case.subjects)
    )
    strength = case.signal * draw.repeat(VOXELS)
    # With a control the subjects' voxels correspond, as a fit to the group needs.
    voxels = np.arange(count) % VOXELS if case.control else np.arange(count)
    y = causes[:, voxels % CAUSES] * strength + (1 - case.shared) ** 0.5 * noise(count)
    y += case.shared**0.5 * np.tile(noise(VOXELS), case.subjects)
    seen = causes[:, np.arange(WIDTH) % CAUSES]
    found = {side: seen + 2 * noise(WIDTH) for side in "AB"}
    control = noise(1)
    if case.control:
        found = {side: features + control for side, features in found.items()}
    return found | {"y": y + case.control * control, "control": control[:, 0]}


class Drawn(api.Benchmark):
    case: dict[str, Any]
    index: int

    def tasks(self, protocol: api.Protocol) -> list[api.Task]:
        data = dict(dataset(case := Scenario(**self.case), self.index))
        documents = tuple(
            api.Document.from_parts(f"g{g}", [(f"{g}.{i}", "x") for i in range(case.size)])
            for g in range(case.groups)
        )
        columns = range((y := data.pop("y")).shape[1])
        targets = api.Targets(y, [*map(str, columns)], [str(c // VOXELS) for c in columns])
        stimuli = api.Stimuli(documents, data)
        return [api.Task(stimuli=stimuli, targets=targets, protocol=protocol, simulated=True)]


class Side(api.Model):
    side: str

    def activations(self, request: api.Request, context: api.Context) -> dict[str, np.ndarray]:
        return {"0": np.asarray(request.stimuli.annotations[self.side])}


harness_benchmarks = hookimpl(lambda: {"drawn": Drawn})
harness_models = hookimpl(lambda: {"side": Side})
harness_metrics = hookimpl(lambda: {"partial_alone": PartialAlone})


def scored(case: Scenario, count: int, sides: str, **options: Any) -> tuple[pd.DataFrame, Any]:
    """The headline rows of `all` by metric and, for two models, their comparison."""
    folds = {"method": "contiguous", "gap": 5} if case.series else {}
    entry = {"use": "drawn", "case": asdict(case), "folds": folds, **options}
    suite = {
        "plugins": [__file__],
        "cache": False,
        "models": [{"name": side, "use": "side", "side": side} for side in sides],
        "benchmarks": [entry | {"name": str(index), "index": index} for index in range(count)],
    }
    with tempfile.TemporaryDirectory() as folder, mock.patch("harness.runner.publish"):
        os.environ["HARNESS_CACHE_DIR"] = folder
        results = harness.run(suite, out=Path(folder) / "out", progress=False)
        assert not results.failed, results.failed[0].record.traceback
        rows = results.scores.query("target == 'all' and layer == 'best'").set_index("metric")
        return rows, results.compare(*sides) if len(sides) > 1 else None


def covered(rows: pd.DataFrame, truth: float) -> float:
    return ((rows["ci_low"] <= truth) & (truth <= rows["ci_high"])).mean()


def pairs(count: int) -> Iterator[dict[str, Any]]:
    for stream, (name, case) in enumerate(PAIRS.items()):
        rows, compared = scored(replace(case, stream=stream), count, "AB")
        truth = rows.loc["r", "score"].mean() if case.signal else 0
        yield {
            "case": name,
            "true r": truth,
            "rejects at 0.05": (compared["p"] <= 0.05).mean(),
            "score covered": covered(rows.loc["r"], truth),
            "difference covered": covered(compared, 0),
        }


def partial_only(protocol: str) -> dict[str, Any]:
    penalty = "per-target" if protocol == "blocked" else "shared"
    metric = {"use": "partial_alone", "penalty": penalty}
    return {"controls": ["control"], "headline": "partial_r", "metric": metric}


def subjects(count: int) -> Iterator[dict[str, Any]]:
    kinds = {"no signal": {}, "alike": {"signal": 0.25}, "unlike": {"signal": 0.25, "unlike": True}}
    for name, protocol in PROTOCOLS.items():
        options = protocol | partial_only(name)
        for people in (2, 3, 10, 30):
            for kind, changes in kinds.items():
                case = replace(SERIES, subjects=people, stream=100 + people, **changes)
                rows, _ = scored(case, count if protocol else count // 4, "A", **options)
                yield {
                    "protocol": name,
                    "subjects": people,
                    "case": kind,
                    "datasets": len(rows),
                    "mean": rows["score"].mean(),
                    "covered": covered(rows, rows["score"].mean() if case.signal else 0),
                    "above 0": (rows["ci_low"] > 0).mean(),
                }


def data(count: int) -> Iterator[dict[str, Any]]:
    for size in (15, 30, 60, 120, 240):
        for name, protocol in PROTOCOLS.items():
            case = replace(SERIES, size=size, signal=0.17)
            options = partial_only(name) if protocol else {"controls": ["control"]}
            rows, _ = scored(case, count, "A", **protocol, **options)
            found = (rows["ci_low"] > 0).groupby("metric").mean().filter(["partial_r", "unique_r2"])
            yield {"rows": size * case.groups, "protocol": name, **found}


if __name__ == "__main__":
    usual = {pairs: 300, subjects: 200, data: 40}
    chosen = [study for study in usual if sys.argv[1:2] in ([], [study.__name__])]
    for study in chosen or sys.exit(__doc__):
        table = []
        for row in study(int(sys.argv[2]) if len(sys.argv) > 2 else usual[study]):
            print(row, file=sys.stderr, flush=True)
            table.append(row)
        print(pd.DataFrame(table).round(3).to_string(index=False))
