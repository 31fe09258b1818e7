"""What training adds, and how probe scores go with brain scores."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis.cells import CellResult, Cells
from harness.analysis.comparison import estimate
from harness.records.format import Record

GAIN_COLUMNS = [
    *("benchmark", "trained", "untrained", "target", "layer", "metric"),
    *("trained_score", "untrained_score", "seeds", "gain", "ci_low", "ci_high"),
]
TRACKING_COLUMNS = ["benchmark", "probe", "target", "model", "points", "r"]
MIN_POINTS = 4


def training_pairs(results: Cells, benchmark: str) -> list[tuple[str, str]]:
    """The twins of which both have a complete result on the benchmark."""
    complete = results.complete(benchmark)
    return twin_pairs(results.select(model=model, benchmark=benchmark)[0] for model in complete)


def twin_pairs(cells: Iterable[CellResult]) -> list[tuple[str, str]]:
    """Trained and untrained entries of one `family` (says their provenance), treated alike.

    Entries with `fit_on` are a pair only if those that they are fitted on are.
    """
    records = {cell.model: cell.record for cell in cells if cell.status == "ok"}
    trained, untrained = (
        {m: _treatment(r) for m, r in records.items() if r.provenance.get("trained") is wanted}
        for wanted in (True, False)
    )

    def paired(a: str, b: str) -> bool:
        if a not in trained or trained[a] != untrained.get(b):
            return False
        sources = [records[model].model.entry.get("fit_on", "") for model in (a, b)]
        return not any(sources) or paired(*sources)

    return [pair for pair in product(trained, untrained) if paired(*pair)]


def _treatment(record: Record) -> tuple[Any, ...]:
    entry = {key: value for key, value in record.model.entry.items() if key != "fit_on"}
    return record.provenance.get("family"), record.model.reading, entry


def training_gain(results: Cells) -> pd.DataFrame:
    """How much better trained is than the mean of the untrained seeds, by target and layer."""
    rows = []
    for benchmark in results.benchmarks:
        for pair in training_pairs(results, benchmark):
            sides = [results.select(model=model, benchmark=benchmark) for model in pair]
            for target, detail in sides[0][0].record.targets.items():
                same_layers = list(detail.scores) == list(sides[1][0].record.targets[target].scores)
                for layer in detail.scores:
                    a, b = (estimate(seeds, target, layer, detail.metric) for seeds in sides)
                    if a and b and (same_layers or layer != "best"):
                        gain = b - a if detail.lower_is_better else a - b
                        labels = benchmark, *pair, target, layer, detail.metric
                        rows.append(
                            (*labels, a.score, b.score, len(sides[1]), gain.score, *gain.interval)
                        )
    return pd.DataFrame(rows, columns=GAIN_COLUMNS)


def probe_tracking(results: Cells, scores: pd.DataFrame) -> pd.DataFrame:
    """Pearson r between a brain score and a probe score, over layers.

    It is given within each model, and with `model` empty over the layers of all models together.
    Layers are not independent, so there is no p-value.
    """
    headlines = {benchmark: results.headline(benchmark) for benchmark in results.benchmarks}
    ranked = [(name, *each) for name, own in headlines.items() for each in own.items()]
    brains = [key for key in ranked if key[1] == "all" and results.domain(key[0]) == "brain"]
    probes = [key for key in ranked if key[1] != "all" and results.domain(key[0]) == "features"]
    scores = scores[scores["layer"] != "best"]
    curves = {
        key: rows[rows["model"].isin(results.complete(key[0]))]
        .groupby(["model", "layer"], sort=False)["score"]
        .mean()
        for key, rows in scores.groupby(["benchmark", "target", "metric"], sort=False)
        if brains and probes and headlines[key[0]].get(key[1]) == key[2]
    }
    rows = []
    for brain, probe in product(brains, probes):
        if brain not in curves or probe not in curves:
            continue
        both = pd.concat([curves[brain], curves[probe]], axis=1, join="inner")
        for model, points in (("", both), *both.groupby("model", sort=False)):
            if len(points) >= MIN_POINTS and (points.std() > 1e-9).all():
                rows.append((brain[0], *probe[:2], model, len(points), np.corrcoef(points.T)[0, 1]))
    return pd.DataFrame(rows, columns=TRACKING_COLUMNS)
