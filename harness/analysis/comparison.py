"""Paired comparisons of models, from records alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis.cells import CellResult, Cells
from harness.analysis.ties import told_apart
from harness.base.errors import InputError, listing, suggest
from harness.records.statistics import (
    LEVEL,
    GroupScores,
    benjamini_hochberg,
    interval,
    permutation_p,
)

COLUMNS = [
    *("benchmark", "target", "metric", "a", "b", "layer_a", "layer_b", "score_a", "score_b"),
    *("difference", "ci_low", "ci_high", "p", "q", "unit", "units", "note"),
]
UNITS = {"groups": 1, "subjects": 0}  # Each one's axis in the weights.


@dataclass(frozen=True)
class Estimate:
    """A model's score, with its seeds averaged first: they are no samples of the data."""

    score: float
    by_group: GroupScores | None

    def __sub__(self, other: Estimate) -> Estimate:
        a, b = self.by_group, other.by_group
        apart = a and b and replace(a, values=a.values - b.values, proportion=False)
        return Estimate(self.score - other.score, apart)

    @property
    def interval(self) -> tuple[float, float]:
        low, high = interval(self.score, self.by_group) if self.by_group else (np.nan, np.nan)
        return float(low), float(high)


def estimate(seeds: Sequence[CellResult], target: str, layer: str, metric: str) -> Estimate | None:
    """`None` unless every seed has this score."""
    rows = [cell.row(target, layer, metric) for cell in seeds]
    scores = [row.score for row in rows if row is not None]
    if not rows or len(scores) < len(rows):
        return None
    found = [e for cell in seeds if (e := cell.by_group(target, metric)) is not None]
    if len(found) < len(seeds):
        return Estimate(float(np.mean(scores)), None)
    index = list(seeds[0].record.targets[target].scores).index(layer)
    mean = np.mean([each.values[index] for each in found], axis=0)
    return Estimate(float(np.mean(scores)), found[0].with_values(mean))


def distinct_pairs(estimates: dict[str, Estimate]) -> set[frozenset[str]]:
    """The pairs of models that can be told apart, corrected for the number of pairs.

    Where a metric keeps nothing to test, any difference in score counts.
    """
    names, found = list(estimates), [e.by_group for e in estimates.values() if e.by_group]
    stacked = None
    if found and len(found) == len(names):
        stacked = found[0].with_values(np.array([each.values for each in found]))
    apart = told_apart(np.array([each.score for each in estimates.values()]), stacked)
    return {frozenset((names[a], names[b])) for a, b in np.argwhere(np.triu(apart)).tolist()}


def compare(
    results: Cells,
    a: str,
    b: str,
    benchmark: str | None,
    target: str | None,
    layers: tuple[str, str],
    metric: str | None,
    unit: str,
) -> pd.DataFrame:
    for kind, name, known in (
        ("model", a, results.models),
        ("model", b, results.models),
        ("benchmark", benchmark, results.benchmarks),
        ("unit", unit, list(UNITS)),
    ):
        if name is not None and name not in known:
            raise InputError(f"These results have no {kind} {name!r}. {suggest(name, known)}")
    rows = []
    for name in [benchmark] if benchmark else results.benchmarks:
        sides = [results.select(model=model, benchmark=name) for model in (a, b)]
        for each in [target] if target else results.headline(name):
            row = {"benchmark": name, "target": each, "a": a, "b": b, "unit": unit}
            row |= {"layer_a": layers[0], "layer_b": layers[1], "note": ""}
            rows.append(row := row | _row(sides, (a, b), each, layers, metric, unit))
            if findings := results.findings(name, a, b):
                row["note"] = f"Flags: {'; '.join(findings)}. {row['note']}".strip()
    table = pd.DataFrame(rows, columns=COLUMNS)
    if table["difference"].isna().all():
        raise InputError("Nothing can be compared. " + " ".join(table["note"].unique()))
    return table.assign(q=benjamini_hochberg(table["p"].to_numpy())).astype({"units": "Int64"})


def _row(
    sides: Sequence[Sequence[CellResult]],
    names: tuple[str, str],
    target: str,
    layers: tuple[str, str],
    metric: str | None,
    unit: str,
) -> dict[str, Any]:
    found = []
    for seeds, name, layer in zip(sides, names, layers, strict=True):
        if not seeds or any(cell.status != "ok" for cell in seeds):
            return {"note": f"{name} has no complete result."}
        record = seeds[0].record
        if (detail := record.targets.get(target)) is None:
            return {"note": f"There is no target {target!r}. {suggest(target, record.targets)}"}
        if layer not in detail.scores:
            return {"note": f"{name} has no layer {layer}, only {listing(detail.scores, 30)}."}
        metric = metric or detail.metric
        if (one := estimate(seeds, target, layer, metric)) is None:
            metrics = dict.fromkeys(row.metric for row in record.scores if row.target == target)
            return {"note": f"{name} has no metric {metric!r}. {suggest(metric, metrics)}"}
        found.append(one)
    difference = found[0] - found[1]
    row = {"metric": metric, "score_a": found[0].score, "score_b": found[1].score}
    row |= {"difference": difference.score}
    headline = sides[0][0].record.targets[target]
    loss = headline.lower_is_better and metric == headline.metric
    direction = "Lower is better, so a negative difference favours A. " * loss
    if difference.by_group is None:
        return row | {"note": f"{direction}{metric} is not kept by group, so it cannot be tested."}
    count = difference.by_group.weights.shape[UNITS[unit]]
    row |= dict(zip(("ci_low", "ci_high"), difference.interval, strict=True), units=count)
    if count < 2:
        return row | {"note": f"{direction}A test needs at least two {unit}."}
    tasks = sides[0][0].record.benchmark.tasks
    cautions = {
        f"With {count} {unit}, p cannot fall below {2 ** (1 - count):.2g}.": 2 ** (1 - count)
        > LEVEL,
        "The folds are shuffled, so both scores leak.": any(task.shuffled for task in tasks),
        "The layers were chosen on the test scores.": "best" in layers
        and tasks[0].protocol["layer_choice"] == "test",
        "The scores are medians; the interval and test concern means.": "median"
        in tasks[0].protocol["aggregation"].values(),
    }
    note = (direction + " ".join(text for text, holds in cautions.items() if holds)).strip()
    return row | {"p": float(permutation_p(difference.by_group, unit)), "note": note}
