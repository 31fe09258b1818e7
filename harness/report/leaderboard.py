"""Ranks models on each benchmark's headline, and lays the ranking out for reading."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from harness.errors import listing
from harness.records import BenchmarkInfo

if TYPE_CHECKING:
    from harness.report.results import CellResult, Results

COLUMNS = [
    *("benchmark", "target", "metric", "rank", "model", "score", "sd", "normalized"),
    *("ci_low", "ci_high", "layer", "seeds", "status", "flags"),
]
_CHOICES = {
    "inner": "layer chosen on inner folds",
    "other-folds": "layer chosen on the other folds",
    "test": "layer chosen on the test scores",
}


def headline_targets(cells: Sequence[CellResult]) -> dict[str, str]:
    """What a benchmark is ranked on, with the metric: `all` or, without that, each target."""
    targets = next((cell.record.targets for cell in cells if cell.status == "ok"), {})
    names = ["all"] if "all" in targets else targets
    return {name: targets[name].metric for name in names} or {"all": ""}


def benchmark_info(cells: Sequence[CellResult]) -> BenchmarkInfo | None:
    return next((cell.record.benchmark for cell in cells if cell.stored), None)


def flags(info: BenchmarkInfo | None) -> list[str]:
    """What a reader must know before quoting a benchmark's numbers."""
    if info is None:
        return []
    conditions = {
        "simulated data": info.simulated,
        "not the official data": any(source.official is False for source in info.sources),
        "shuffled folds": any(task.shuffled for task in info.tasks),
        f"protocol changed: {', '.join(info.overrides)}": bool(info.overrides),
    }
    return [flag for flag, holds in conditions.items() if holds]


def rank(results: Results) -> pd.DataFrame:
    rows = []
    for benchmark in results.benchmarks:
        cells = results.select(benchmark=benchmark)
        for target, metric in headline_targets(cells).items():
            entries = [
                _entry(model, [cell for cell in cells if cell.model == model], target, metric)
                for model in results.models
            ]
            entries.sort(key=lambda entry: -entry.get("score", float("-inf")))
            scores = [entry["score"] for entry in entries if "score" in entry]
            for entry in entries:
                entry["rank"] = scores.index(entry["score"]) + 1 if "score" in entry else None
                entry["flags"] = "; ".join(flags(benchmark_info(cells)) + entry.get("flags", []))
                rows.append({"benchmark": benchmark, "target": target, "metric": metric, **entry})
    frame = pd.DataFrame(rows, columns=COLUMNS)
    return frame.astype({"rank": "Int64", **dict.fromkeys(COLUMNS[5:10], float)})


def _entry(model: str, cells: Sequence[CellResult], target: str, metric: str) -> dict[str, Any]:
    """A model's line. If any of its seeds has no result, it has no score."""
    entry: dict[str, Any] = {"model": model, "seeds": len(cells), "layer": ""}
    faults = [cell.status for cell in cells if cell.status != "ok"] if cells else ["missing"]
    if faults:
        return entry | {"status": "failed" if "failed" in faults else faults[0]}
    best = pd.DataFrame(
        dict(row)
        for cell in cells
        for row in cell.record.scores
        if (row.target, row.layer, row.metric) == (target, "best", metric)
    )
    chosen = Counter(layer for cell in cells for layer in cell.record.targets[target].chosen)
    reading = cells[0].record.model.reading
    return entry | {
        "status": "ok",
        "score": best["score"].mean(),
        "sd": best["score"].std(),
        "normalized": best["normalized"].astype(float).mean(),
        "layer": chosen.most_common(1)[0][0].replace("best", ""),
        "flags": [f"reading changed: {', '.join(reading)}"] if reading else [],
    }


@dataclass(frozen=True)
class Section:
    """One benchmark's part of the leaderboard, as text."""

    benchmark: str
    summary: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]


def sections(results: Results) -> Iterator[Section]:
    for benchmark in results.benchmarks:
        cells = results.select(benchmark=benchmark)
        board = results.leaderboard[results.leaderboard["benchmark"] == benchmark]
        table = _ranking(board) if board["target"].nunique() == 1 else _by_target(board)
        yield Section(benchmark, _summary(cells), table[0], table[1:], _notes(cells))


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.3f}"


def _score(row: Any) -> str:
    if row.status != "ok":
        return str(row.status).replace("_", " ")
    return _number(row.score) + ("" if pd.isna(row.sd) else f" ± {row.sd:.3f}")


def _ranking(board: pd.DataFrame) -> list[list[str]]:
    rows = list(board.itertuples())
    columns = {
        "Rank": ["" if pd.isna(row.rank) else str(row.rank) for row in rows],
        "Model": [row.model for row in rows],
        rows[0].metric or "Score": [_score(row) for row in rows],
        "Normalised": [_number(row.normalized) for row in rows],
        "Layer": [row.layer for row in rows],
        "Seeds": [str(row.seeds) if row.seeds > 1 else "" for row in rows],
    }
    shown = [[name, *values] for name, values in columns.items() if any(values)]
    return [list(row) for row in zip(*shown, strict=True)]


def _by_target(board: pd.DataFrame) -> list[list[str]]:
    models = list(dict.fromkeys(board["model"]))
    table = [["Target", "Metric", *models]]
    for (target, metric), rows in board.groupby(["target", "metric"], sort=False):
        scores = {row.model: _score(row) for row in rows.itertuples()}
        table.append([target, metric, *(scores[model] for model in models)])
    return table


def _summary(cells: Sequence[CellResult]) -> str:
    if (info := benchmark_info(cells)) is None:
        return "no results yet."
    choice = _CHOICES[info.tasks[0].protocol["layer_choice"]]
    warnings = "".join(f" {flag[0].upper()}{flag[1:]}." for flag in flags(info))
    return f"protocol {info.protocol}, {choice}.{warnings}"


def _notes(cells: Sequence[CellResult]) -> list[str]:
    """Each note once, with the models that it concerns unless it concerns all."""
    models: dict[str, dict[str, None]] = defaultdict(dict)
    for cell in (cell for cell in cells if cell.stored):
        record = cell.record
        failure = [f"Seed {cell.seed} failed: {record.error}"] if record.error else []
        changes = ", ".join(f"{key}: {value}" for key, value in record.model.reading.items())
        reading = [f"Its reading is not the protocol's ({changes})."] if changes else []
        for note in (*failure, *reading, *record.notes):
            models[note][cell.model] = None
    scored = {cell.model for cell in cells if cell.status == "ok"}
    return [
        note if set(where) == scored else f"{listing(where)}: {note}"
        for note, where in models.items()
    ]
