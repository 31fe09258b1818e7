"""What training adds, and how probe scores go with brain scores."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from harness.report.comparison import estimate
from harness.report.results import Results

GAIN_COLUMNS = [
    *("benchmark", "trained", "untrained", "target", "layer", "metric"),
    *("trained_score", "untrained_score", "seeds", "gain", "ci_low", "ci_high"),
]
TRACKING_COLUMNS = ["benchmark", "probe", "target", "model", "points", "r"]
MIN_POINTS = 4


def training_pairs(results: Results, benchmark: str) -> Iterator[tuple[str, str]]:
    """Trained and untrained entries of one `family` (says their provenance) and one reading."""
    records = {
        model: results.select(model=model, benchmark=benchmark)[0].record
        for model in results.complete(benchmark)
    }
    for (a, first), (b, second) in product(records.items(), repeat=2):
        kin = [(r.provenance.get("family"), r.model.reading) for r in (first, second)]
        trained = [r.provenance.get("trained") for r in (first, second)]
        if trained == [True, False] and kin[0] == kin[1]:
            yield a, b


def training_gain(results: Results) -> pd.DataFrame:
    """Trained minus the mean of the untrained seeds, for every target and layer."""
    rows = []
    for benchmark in results.benchmarks:
        for pair in training_pairs(results, benchmark):
            sides = [results.select(model=model, benchmark=benchmark) for model in pair]
            for target, detail in sides[0][0].record.targets.items():
                same_layers = list(detail.scores) == list(sides[1][0].record.targets[target].scores)
                for layer in detail.scores:
                    a, b = (estimate(seeds, target, layer, detail.metric) for seeds in sides)
                    if a and b and (same_layers or layer != "best"):
                        gain, labels = a - b, (benchmark, *pair, target, layer, detail.metric)
                        rows.append(
                            (*labels, a.score, b.score, len(sides[1]), gain.score, *gain.interval)
                        )
    return pd.DataFrame(rows, columns=GAIN_COLUMNS)


def probe_tracking(results: Results) -> pd.DataFrame:
    """Pearson r between a brain score and a probe score, over layers.

    It is given within each model, and with `model` empty over the layers of all models together.
    Layers are not independent, so there is no p-value.
    """
    headlines = {benchmark: results.headline(benchmark) for benchmark in results.benchmarks}
    brains = [name for name, targets in headlines.items() if targets == {"all": "r"}]
    probes = [
        (name, *each) for name, own in headlines.items() if "all" not in own for each in own.items()
    ]
    scores = results.scores[results.scores["layer"] != "best"]
    curves = {
        key: rows[rows["model"].isin(results.complete(key[0]))]
        .groupby(["model", "layer"], sort=False)["score"]
        .mean()
        for key, rows in scores.groupby(["benchmark", "target", "metric"], sort=False)
        if brains and probes and headlines[key[0]].get(key[1]) == key[2]
    }
    rows = []
    for brain, probe in product(brains, probes):
        if (brain, "all", "r") not in curves or probe not in curves:
            continue
        both = pd.concat([curves[brain, "all", "r"], curves[probe]], axis=1, join="inner")
        for model, points in (("", both), *both.groupby("model", sort=False)):
            if len(points) >= MIN_POINTS and (points.std() > 1e-9).all():
                rows.append((brain, *probe[:2], model, len(points), np.corrcoef(points.T)[0, 1]))
    return pd.DataFrame(rows, columns=TRACKING_COLUMNS)
