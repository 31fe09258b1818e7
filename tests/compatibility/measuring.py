"""Runs the cases, and keeps of each what numbers.json holds."""

import os
import zlib
from contextlib import chdir, contextmanager
from importlib.metadata import version
from unittest import mock

import numpy as np
from compatibility import cases
from support.paths import RELEASE_1

import harness

ROWS_PER_METRIC, VALUES_PER_LAYER = 3, 6
LIBRARIES = {name: version(name).split("+")[0] for name in ("torch", "transformers")}


@contextmanager
def workplace(folder):
    """Works in a folder with the cases' data and an empty cache, and writes no reports."""
    places = {
        name: str(folder / name.lower()) for name in ("HARNESS_CACHE_DIR", "HARNESS_DATA_DIR")
    }
    with (
        chdir(folder),
        mock.patch.dict(os.environ, places),
        mock.patch("harness.runner.publish"),
    ):
        cases.write_data()
        yield


def measure_all(folder):
    with workplace(folder):
        entries = measure_keys()
        for name, (models, benchmarks) in cases.SUITES.items():
            entries |= measure(name, models, benchmarks)
    return entries


def measure(suite, models, benchmarks):
    """An entry for the scores of each cell, and one for the activations of each model."""
    results = _run(as_suite(models, benchmarks), suite)
    entries = {}
    for cell in (*results.cells, *results.references):
        record = cell.record
        assert cell.status == "ok", f"{cell.model} does not apply to {cell.benchmark}."
        entries[f"scores {suite}: {cell.model} on {cell.benchmark}"] = {
            **_depends(record, record.versions),
            "covers": _choices(record),
            "numbers": _score_sample(cell),
        }
        if (
            cell.model in models
            and cell.benchmark == next(iter(benchmarks))
            and not _learns(record)
        ):
            entries[f"activations {suite}: {cell.model}"] = {
                **_depends(record, _extraction_versions(record)),
                "numbers": _activation_sample(models[cell.model], benchmarks[cell.benchmark]),
            }
    return entries


def as_suite(models, benchmarks):
    parts = {"models": models, "benchmarks": benchmarks}
    return {key: [{"name": k, **v} for k, v in part.items()] for key, part in parts.items()}


def measure_keys():
    return {
        f"key release1: {cell.model} (seed {cell.seed}) on {cell.benchmark}": {
            **_depends(cell.record, cell.record.versions),
            "parts": {"key": cell.record.key} | {k: v[:8] for k, v in cell.record.parts.items()},
        }
        for cell in _run(RELEASE_1 / "suite.yaml", "release1").cells
        if cell.status == "ok"
    }


def _run(suite, name):
    results = harness.run(suite, out=f"results/{name}", device="cpu", progress=False)
    for cell in results.failed:
        error = cell.record.traceback or cell.record.error
        raise AssertionError(f"{cell.model} on {cell.benchmark}: {error}")
    return results


def _learns(record):
    return record.model.use == "tuned"


def _depends(record, versions):
    seeded = _learns(record) or record.model.options.get("init")
    return {"versions": dict(sorted(versions.items()))} | (
        {"libraries": LIBRARIES} if seeded else {}
    )


def _extraction_versions(record):
    """Raising any other version would leave the old activations in the cache."""
    names = list(_plugin_names(record.model.model_dump()))
    kinds = "model", "init", "feature", "transform"
    own = {"extraction", *(f"{kind} {name}" for kind in kinds for name in names)}
    return {name: n for name, n in record.versions.items() if name.partition(" (")[0] in own}


def _plugin_names(value):
    if isinstance(value, dict):
        yield from [value["use"]] if "use" in value else []
        value = list(value.values())
    for part in value if isinstance(value, list | tuple) else []:
        yield from _plugin_names(part)


def _choices(record):
    protocol = record.benchmark.tasks[0].protocol
    reading = protocol["reading"] | record.model.reading
    return [
        f"protocol {record.benchmark.protocol} of {record.benchmark.use}",
        f"method {protocol['folds']['method']}",
        *(f"{option} {reading[option]}" for option in ("join", "pooling")),
    ]


def _score_sample(cell):
    """For each metric: a few rows, the headline first, and the count and mean of them all."""
    numbers = {}
    for metric in sorted({row.metric for row in cell.record.scores}):
        rows = {f"{r.target}|{r.layer}": r for r in cell.record.scores if r.metric == metric}
        labels = sorted(rows, key=lambda label: (label != "all|best", zlib.crc32(label.encode())))
        numbers[metric] = _rounded([len(rows), np.mean([row.score for row in rows.values()])])
        for label in labels[:ROWS_PER_METRIC]:
            row = rows[label]
            values = [row.score, row.ci_low, row.ci_high, row.normalized]
            numbers[f"{metric}|{label}"] = _rounded(values)
    if len(tests := cell.table("significance")):
        numbers["significance"] = _rounded(tests[["p", "q"]].mean())
    return numbers


def _activation_sample(model, benchmark):
    """For each layer: its shape, and its root mean square with a few values.

    The suite has run, so these are read back from the cache.
    """
    model = {option: value for option, value in model.items() if option != "fit_on"}
    numbers = {}
    for layer, array in harness.activations(model, benchmark, device="cpu").items():
        values = array.to_numpy().astype(float)
        places = np.random.RandomState(0).randint(values.size, size=VALUES_PER_LAYER)
        numbers[f"{layer}|shape"] = list(values.shape)
        numbers[str(layer)] = _rounded([np.sqrt(np.mean(values**2)), *values.ravel()[places]])
    return numbers


def _rounded(values):
    return [None if value is None or np.isnan(value) else float(f"{value:.7g}") for value in values]
