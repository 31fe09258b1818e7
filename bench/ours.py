"""Our side of each case."""

import json
import os
from contextlib import nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from harness_plugins.benchmarks.protocols import BRAINSCORE_LINEAR
from harness_plugins.metrics.linear import Ols
from harness_plugins.metrics.logistic import Logistic
from inputs import DISTILGPT2
from stopwatch import Answer, Work, main, scores_in

import harness
from harness import solvers
from harness.api import Context, Document, Fold, Metric, Protocol, Stimuli, Targets, Task

OUT = TemporaryDirectory()  # It lasts as long as the process, since results are read lazily.
LINEAR = {"protocol": "brainscore-linear"}
PEREIRA = {"use": "pereira2018", "experiment": "243sentences"}
LAYERS = [str(layer) for layer in range(1, 7)]
# What a run would import on the way. Imports are left out of the time, as they are for the peers.
LAZY = (
    *(f"harness.solvers.{module.name}" for module in iter_modules(solvers.__path__)),
    *("harness.runner", "harness.ridge", "dask.array", "netCDF4", "scipy.sparse", "scipy.stats"),
    *("sklearn.model_selection", "xarray", "matplotlib.pyplot"),
)
NETWORK = (
    "harness_plugins.models.hf.forward",
    *("transformers.models.auto.modeling_auto", "transformers.models.auto.tokenization_auto"),
    "transformers.models.gpt2.modeling_gpt2",
)


def _import(modules: tuple[str, ...]) -> None:
    for module in modules:
        import_module(module)


def _run(suite: Path | dict[str, Any], report: bool = False) -> Any:
    """A real run, which writes its records. The peers draw no figures, so this need not."""
    with nullcontext() if report else patch("harness.runner.publish"):
        results = harness.run(suite, out=OUT.name, device="cpu", progress=False)
    if results.failed:
        raise SystemExit(results.failed[0].record.traceback or results.failed[0].record.error)
    return results


def _cell(model: dict[str, Any], benchmark: dict[str, Any], report: bool = False) -> Any:
    return _run({"models": [model], "benchmarks": [benchmark]}, report)


def _text_to_score(benchmark: dict[str, Any], folder: Path) -> Work:
    _import(NETWORK)
    entry = benchmark | LINEAR | {"path": folder / "data.nc", "ceiling": 0.35, "leak_check": None}

    def work() -> Answer:
        scores = _cell(DISTILGPT2 | {"layers": LAYERS}, entry).scores
        by_layer = scores.query("target == 'all' and metric == 'r'").set_index("layer")
        return {"r": by_layer.score[LAYERS].to_numpy()}

    return work


def _ceiling(benchmark: dict[str, Any], folder: Path) -> Work:
    """A ceiling comes with a cell, so the time includes scoring the smallest of models."""
    model = {"use": "features", "features": ["word_count"]}
    entry = benchmark | {"path": folder / "data.nc", "leak_check": None}
    return lambda: {"ceiling": _cell(model, entry).cells[0].record.ceiling}


def ridge(folder: Path) -> Work:
    given = dict(np.load(folder / "data.npz"))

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
    """Folds by targets."""
    context = Context()
    return np.array([metric.score(x, task, s, context).values[name] for s in task.splits])


def probe(folder: Path) -> Work:
    given = dict(np.load(folder / "data.npz"))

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

    _import(NETWORK)

    def work() -> Answer:
        found = run()
        return {"seconds": found["ours_s"], "other_seconds": found["peer_s"]}

    return work


def syntaxgym(folder: Path) -> Work:
    _import(NETWORK)
    entry = {"use": "syntaxgym", "protocol": "brainscore", "path": folder / "suites"}

    def work() -> Answer:
        items = _cell(DISTILGPT2, entry).cells[0].table("items")
        return {"items": items["item"].to_numpy(str), "right": items["right"].to_numpy(bool)}

    return work


def _concepts(folder: Path, **changes: Any) -> Any:
    """With its files read, as the peer's are."""
    entries = json.loads((folder / "entries.json").read_text())
    return harness.prepare(entries["model"], entries["benchmark"] | changes, device="cpu")


def voxels(protocol: str, headline: str, folder: Path) -> Work:
    prepared, name = _concepts(folder, protocol=protocol), f"task0/scores/{headline}"
    return lambda: {"r": prepared.score().cells[0].arrays()[name][0].mean(axis=0)}


def voxels_ceiling(folder: Path) -> Work:
    changes = {"ceiling": "leave-one-subject-out", "aggregation": {"normalize": "targets"}}
    benchmark = _concepts(folder, **changes).cells[0].benchmark
    return lambda: {"ceiling": benchmark.with_ceiling(0, "cpu", lambda _: None).ceiling}


def report(folder: Path) -> Work:
    _import(NETWORK)
    entry = PEREIRA | LINEAR | {"path": folder / "data.nc", "ceiling": 0.35}
    return lambda: {"cells": len(_cell(DISTILGPT2, entry, report=True).cells)}


def suite(folder: Path, protocol: str = "") -> Work:
    """A whole run, to the report. With a protocol in place of the suite's, just to the scores."""
    os.chdir(folder)
    given, planted = json.loads(Path("suite.json").read_text()), Path("planted.txt")
    given["benchmarks"][0] |= {"protocol": protocol} if protocol else {}
    _import(NETWORK if given["models"][0]["use"] == "hf" else ())

    def work() -> Answer:
        results = _run(given, report=not protocol)
        results.scores.to_csv(table := folder / "scores.csv")
        scoring = sum(cell.record.seconds for cell in results.cells)
        best = float(planted.read_text()) if planted.exists() else np.nan
        return {**scores_in(table), "planted": best, "note": f"Its cells took {scoring:.1f} s."}

    return work


def layer(_: Path) -> Work:
    random = np.random.default_rng(0)
    task = _task(random.normal(size=(243, 8031)), BRAINSCORE_LINEAR)
    x = random.standard_normal((243, 768), "f4")
    return lambda: {"r": _scores(Ols(), x, task, "r")}


LARGE = PEREIRA | {"experiment": "384sentences"}
CASES = {
    "pereira": partial(_text_to_score, PEREIRA),
    "blank": partial(_text_to_score, {"use": "blank2014"}),
    "ceiling": partial(_ceiling, {"use": "blank2014"} | LINEAR),
    "ceiling-blocked": partial(_ceiling, LARGE),
    "ceiling-large": partial(_ceiling, LARGE | LINEAR),
    "voxels": partial(voxels, "blocked-v2", "partial_r"),
    "voxels-blocked": partial(voxels, "blocked", "r"),
    "voxels-ceiling": voxels_ceiling,
    **{f"scores-{name}": partial(suite, protocol=name) for name in ("blocked", "blocked-v2")},
    **{case.__name__: case for case in (ridge, probe, extract, syntaxgym, report, suite, layer)},
}

if __name__ == "__main__":
    _import(LAZY)
    main(CASES)
