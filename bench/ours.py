"""Our side of each case."""

import statistics
import subprocess
import sys
import time
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from harness_plugins.benchmarks.protocols import BRAINSCORE_LINEAR
from harness_plugins.metrics.linear import Ols
from harness_plugins.metrics.logistic import Logistic
from stopwatch import Answer, Work, main

import harness
from harness.api import Context, Document, Fold, Metric, Protocol, Stimuli, Targets, Task

DISTILGPT2 = {"use": "hf", "checkpoint": "distilbert/distilgpt2"}
LINEAR = {"protocol": "brainscore-linear"}
PEREIRA = {"use": "pereira2018", "experiment": "243sentences"}
LAYERS = [str(layer) for layer in range(1, 7)]
# What a run would import on the way. Imports are left out of the time, as they are for the peers.
LAZY = (
    *("harness.runner", "harness.solvers.logistic", "harness.solvers.banded", "harness.ridge"),
    *("dask.array", "netCDF4", "scipy.sparse", "scipy.stats"),
    *("sklearn.model_selection", "xarray", "harness_plugins.models.hf.forward"),
    *("transformers.models.auto.modeling_auto", "transformers.models.auto.tokenization_auto"),
    "transformers.models.gpt2.modeling_gpt2",
)


def _run(suite: Path | dict[str, Any], report: bool = False) -> Any:
    """A real run, which writes its records. The peers draw no figures, so this need not."""
    skipped = nullcontext() if report else patch("harness.runner.publish")
    with TemporaryDirectory() as out, skipped:
        results = harness.run(suite, out=out, device="cpu", progress=False)
    if results.failed:
        raise SystemExit(results.failed[0].record.traceback or results.failed[0].record.error)
    return results


def _cell(model: dict[str, Any], benchmark: dict[str, Any], report: bool = False) -> Any:
    return _run({"models": [model], "benchmarks": [benchmark]}, report)


def _text_to_score(benchmark: dict[str, Any], path: Path) -> Work:
    def work() -> Answer:
        entry = benchmark | LINEAR | {"path": path, "ceiling": 0.35, "leak_check": None}
        scores = _cell(DISTILGPT2 | {"layers": LAYERS}, entry).scores
        by_layer = scores.query("target == 'all' and metric == 'r'").set_index("layer")
        return {"r": by_layer.score[LAYERS].to_numpy()}

    return work


def _ceiling(benchmark: dict[str, Any], path: Path) -> Work:
    """A ceiling comes with a cell, so the time includes scoring the smallest of models."""
    model = {"use": "features", "features": ["word_count"]}
    entry = benchmark | {"path": path, "leak_check": None}
    return lambda: {"ceiling": _cell(model, entry).cells[0].record.ceiling}


def ridge(path: Path) -> Work:
    given = dict(np.load(path))

    def work() -> Answer:
        fit = harness.ridge_cv(**given, folds=5, standardize=False, device="cpu")
        return {"alphas": fit.alphas, "predicted": fit.predictions}

    return work


def _task(values: np.ndarray, protocol: Protocol, folds: np.ndarray | None = None) -> Task:
    ids = np.arange(len(values)).astype(str)
    stimuli = Stimuli((Document.from_parts("text", [(row, "word") for row in ids.tolist()]),))
    tests = [] if folds is None else [folds == index for index in np.unique(folds)]
    return Task(
        stimuli=stimuli,
        targets=Targets(values, [str(column) for column in range(values.shape[1])]),
        protocol=protocol,
        folds=[Fold(tuple(ids[~test].tolist()), tuple(ids[test].tolist())) for test in tests],
    )


def _scores(metric: Metric, x: np.ndarray, task: Task, name: str) -> np.ndarray:
    context = Context()
    return np.mean([metric.score(x, task, s, context).values[name] for s in task.splits], axis=0)


def probe(path: Path) -> Work:
    given = dict(np.load(path))

    def work() -> Answer:
        numbers, classes = (
            _task(given[kind], Protocol(), given["folds"]) for kind in ("numbers", "classes")
        )
        fits = (Ols(), numbers, "r"), (Logistic(), classes, "accuracy")
        return {
            model: np.hstack([_scores(metric, given[model], *rest) for metric, *rest in fits])
            for model in ("trained", "untrained")
        }

    return work


def extract(_: Path) -> Work:
    """This case keeps its own time, and its peer is the machine."""
    from extract import run

    def work() -> Answer:
        found = run()
        return {"seconds": found["ours_s"], "peer_seconds": found["peer_s"]}

    return work


def report(path: Path) -> Work:
    import_module("matplotlib.pyplot")
    entry = PEREIRA | LINEAR | {"path": path, "ceiling": 0.35}
    return lambda: {"cells": len(_cell(DISTILGPT2, entry, report=True).cells)}


def suite(path: Path) -> Work:
    import_module("matplotlib.pyplot")
    return lambda: {"cells": len(_run(path, report=True).cells)}


def layer(_: Path) -> Work:
    random = np.random.default_rng(0)
    task = _task(random.normal(size=(243, 8031)), BRAINSCORE_LINEAR)
    x = random.standard_normal((243, 768), "f4")
    return lambda: {"r": _scores(Ols(), x, task, "r")}


def command(argument: str, _: Path) -> Work:
    def once() -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "harness", argument], check=True, capture_output=True)
        return time.perf_counter() - started

    return lambda: {"seconds": statistics.median(once() for _ in range(5)), "peak_mb": np.nan}


LARGE = PEREIRA | {"experiment": "384sentences"}
CASES = {
    "pereira": partial(_text_to_score, PEREIRA),
    "blank": partial(_text_to_score, {"use": "blank2014"}),
    "ceiling": partial(_ceiling, {"use": "blank2014"} | LINEAR),
    "ceiling-blocked": partial(_ceiling, LARGE),
    "ceiling-large": partial(_ceiling, LARGE | LINEAR),
    "help": partial(command, "--help"),
    "list": partial(command, "list"),
    **{case.__name__: case for case in (ridge, probe, extract, report, suite, layer)},
}

if __name__ == "__main__":
    for module in LAZY:
        import_module(module)
    main(CASES)
