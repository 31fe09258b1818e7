"""Ranks models on each benchmark's headline. Those that cannot be told apart are tied."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis.cells import CellResult, Cells, chosen_layer
from harness.analysis.comparison import distinct_pairs, estimate
from harness.data.group import GROUP_MEAN

_NUMBERS = [
    *("score", "sd", "normalized", "ci_low", "ci_high"),
    *("unique_r2", "unique_ci_low", "unique_ci_high", "omega", "baseline", "leak_check", "ceiling"),
]
_BESIDE = ["partial_r", "partial_ci_low", "partial_ci_high", "r_alone", "group_mean"]
COLUMNS = [
    *("benchmark", "target", "metric", "rank", "rank_worst", "model", *_NUMBERS),
    *("layer", "seeds", "tied_with", "status", "flags", *_BESIDE),
]
# A metric named as the headline plus one of these is its baseline, the same for every model.
BASELINES = {"_controls": "Controls alone", "_chance": "Chance"}
_RANGES = {
    **dict.fromkeys(("r", "partial_r"), (-1, 1)),
    **dict.fromkeys(("accuracy", "selective_fraction", "two_vs_two", "twenty_vs_twenty"), (0, 1)),
    "r2": (-np.inf, 1),
}
_ENTRY_FLAGS = {
    "texts": "stimuli replaced",
    "transforms": "activations transformed",
    "fit_on": "readout fitted on another entry",
}


def flags(results: Cells, benchmark: str) -> list[str]:
    """What a reader must know before quoting a benchmark's numbers."""
    if (info := results.info(benchmark)) is None:
        return []
    usual = ["controls", "significance", "examples"]
    usual += ["aligned"] * info.tasks[0].fits_group  # A fact about the data, and no change.
    changed = [part for part in info.overrides if part not in usual]
    conditions = {
        "simulated data": info.simulated,
        "not the official data": any(source.official is False for source in info.sources),
        "shuffled folds": any(task.shuffled for task in info.tasks),
        f"protocol changed: {', '.join(changed)}": bool(changed),
    }
    return [flag for flag, holds in conditions.items() if holds] + results.findings(benchmark)


def bounded_metric(headline: str) -> str:
    """The metric that a ceiling, and the score of the controls alone, are given in."""
    return "r" if headline == "partial_r" else headline


def scored(
    seeds: Sequence[CellResult], target: str, metric: str, layer: str = "best"
) -> tuple[float, ...]:
    """The mean over seeds and its interval, cut to what the metric can be. NaN for a hole."""
    row = seeds[0].row(target, layer, metric) if len(seeds) == 1 else None
    if row and row.ci_low is not None and row.ci_high is not None:
        return row.score, *bounded(metric, row.ci_low, row.ci_high)
    found = estimate(seeds, target, layer, metric)
    return (found.score, *bounded(metric, *found.interval)) if found else (np.nan,) * 3


def bounded(metric: str, *ends: float) -> tuple[float, ...]:
    low, high = _RANGES.get(metric, (-np.inf, np.inf))
    return tuple(min(max(end, low), high) for end in ends)


def best_first(board: pd.DataFrame) -> list[str]:
    """The scored models in a benchmark's rows. With several targets, by their mean place."""
    board = board[board["status"] == "ok"]
    places = board.groupby("target").cumcount().groupby(board["model"], sort=False).mean()
    return list(places.sort_values(kind="stable").index)


def rank(results: Cells) -> pd.DataFrame:
    rows = [
        row
        for benchmark in results.benchmarks
        for target, metric in results.headline(benchmark).items()
        for row in _ranking(results, benchmark, target, metric)
    ]
    frame = pd.DataFrame([{"layer": "", "tied_with": ""} | row for row in rows], columns=COLUMNS)
    return frame.astype(
        {"rank": "Int64", "rank_worst": "Int64", **dict.fromkeys(_NUMBERS + _BESIDE, float)}
    )


def _ranking(results: Cells, benchmark: str, target: str, metric: str) -> list[dict[str, Any]]:
    seeds = {model: results.select(model=model, benchmark=benchmark) for model in results.models}
    found = {model: estimate(cells, target, "best", metric) for model, cells in seeds.items()}
    sign = -1 if results.lower_is_better(benchmark) else 1
    scored = {model: each for model, each in found.items() if each}
    scored = dict(sorted(scored.items(), key=lambda pair: -sign * pair[1].score))
    apart: dict[str, set[str]] = {model: set() for model in scored}
    for a, b in distinct_pairs(scored):
        apart[a].add(b)
        apart[b].add(a)
    checks = [cell for cell in results.references if cell.benchmark == benchmark]
    leak = estimate(checks, target, "best", metric)
    shared = {"benchmark": benchmark, "target": target, "metric": metric}
    shared_flags = flags(results, benchmark)

    rows = []
    for model in [*scored, *(model for model in seeds if model not in scored)]:
        cells, own_flags = seeds[model], []
        row: dict[str, Any] = {
            "model": model,
            "seeds": len(cells),
            "leak_check": leak and leak.score,
        }
        if model in scored:
            others = apart[model]
            better = sum(sign * (scored[other].score - scored[model].score) > 0 for other in others)
            row |= _scores(cells, target, metric) | {
                "status": "ok",
                "rank": better + 1,
                "rank_worst": len(scored) - (len(others) - better),
                "tied_with": "; ".join(m for m in scored if m != model and m not in others),
            }
            if reading := cells[0].record.model.reading:
                own_flags.append(f"reading changed: {', '.join(reading)}")
            entry = cells[0].record.model.entry
            own_flags += [flag for key, flag in _ENTRY_FLAGS.items() if key in entry]
        else:  # One seed without a result leaves the model without a score.
            faults = [cell.status for cell in cells if cell.status != "ok"] or ["missing"]
            row["status"] = "failed" if "failed" in faults else faults[0]
        rows.append(
            shared
            | row
            | {
                "flags": "; ".join(
                    dict.fromkeys([*shared_flags, *results.findings(benchmark, model), *own_flags])
                )
            }
        )
    return rows


def _scores(cells: Sequence[CellResult], target: str, metric: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    names = {"score": metric, "unique_r2": "unique_r2", "partial_r": "partial_r", "r_alone": "r"}
    # Omega is a share of the model's R², so it means nothing unless that is clearly above 0.
    lows = [row.ci_low or 0 for cell in cells if (row := cell.row(target, "best", "r2"))]
    names |= {"omega": "omega"} if sum(lows) > 0 else {}
    intervals = {"score": "", "unique_r2": "unique_", "partial_r": "partial_"}
    for column, name in (*names.items(), *(("baseline", metric + end) for end in BASELINES)):
        if (mean := estimate(cells, target, "best", name)) is not None:
            found[column] = mean.score
            if (prefix := intervals.get(column)) is not None:
                found[f"{prefix}ci_low"], found[f"{prefix}ci_high"] = mean.interval
    if mean := estimate(cells, GROUP_MEAN, "best", metric):
        found["group_mean"] = mean.score
    rows = [row for cell in cells if (row := cell.row(target, "best", metric))]
    bounded = (cell.row(target, "best", bounded_metric(metric)) for cell in cells)
    normalized = [row.normalized for row in bounded if row and row.normalized is not None]
    return found | {
        "sd": stdev(row.score for row in rows) if len(rows) > 1 else None,
        "normalized": fmean(normalized) if normalized else None,
        "ceiling": cells[0].record.ceiling if target == "all" else None,
        "layer": chosen_layer(cells, target).replace("best", ""),
    }
