"""Lays the leaderboard out for reading, alike in the terminal, Markdown, LaTeX and HTML."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from harness.analysis.leaderboard import BASELINES, bounded, bounded_metric, flags
from harness.analysis.results import Results
from harness.analysis.verdicts import too_few_groups
from harness.base.errors import listing
from harness.records.statistics import ROUNDING

PARTIAL = "partial_r"
_IN_PROSE = {
    "partial_r": "partial r",
    "r2": "R²",
    "unique_r2": "unique R²",
    "delta_loglik": "log-likelihood gain",
    "bits_per_byte": "bits per byte",
    "selective_fraction": "selective share",
}
LAYER_CHOICES = {
    "inner": "with the layer chosen on inner folds",
    "other-folds": "with the layer chosen on the other folds",
    "test": "with the layer chosen on the test scores",
}


@dataclass(frozen=True)
class Value:
    """One cell of a table."""

    text: str = ""
    order: float | None = None
    """What it sorts by, if it is a number."""
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.interval}".strip()


@dataclass(frozen=True)
class Section:
    """One benchmark's part of the leaderboard."""

    benchmark: str
    summary: str
    flags: Sequence[str]
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]
    levels: Sequence[str]
    """What to read the scores against: the ceiling, the baseline and the leak check."""
    notes: Sequence[str]

    @property
    def heading(self) -> str:
        return " ".join(f"{text[0].upper()}{text[1:]}." for text in (self.summary, *self.flags))


def sections(results: Results) -> Iterator[Section]:
    for benchmark in results.benchmarks:
        board = results.leaderboard[results.leaderboard["benchmark"] == benchmark]
        single, info = board["target"].nunique() == 1, results.info(benchmark)
        header, rows = ranking(results, board) if single else _by_target(results, board)
        summary = "no results yet"
        if info is not None:
            summary = f"scored under the protocol “{info.protocol}”"
            if predictor := info.tasks[0].protocol.get("predictor"):
                summary += f", by what {predictor} adds to the controls"
            elif any(board["layer"]):
                summary += f", {LAYER_CHOICES[info.tasks[0].protocol['layer_choice']]}"
            summary += "; lower is better" * results.lower_is_better(benchmark)
        levels = list(_levels(results, benchmark, board)) if single else []
        notes = _notes(results, benchmark)
        yield Section(benchmark, summary, flags(results, benchmark), header, rows, levels, notes)


def in_prose(metric: str) -> str:
    return _IN_PROSE.get(metric, metric)


def digits_of(metric: str) -> int:
    """A gain in log-likelihood is a few thousandths."""
    return 4 if metric == "delta_loglik" else 3


def number(
    value: float, low: float | None = None, high: float | None = None, digits: int = 3
) -> Value:
    if pd.isna(value):
        return Value()
    if low is None or high is None or pd.isna(low):
        return Value(f"{value:z.{digits}f}", value)
    interval = f"[{_signed(low, digits)}, {_signed(high, digits)}]"
    clear = low > 0 or high < 0
    return Value(_signed(value, digits) if clear else f"{value:z.{digits}f}", value, interval)


def _signed(value: float, digits: int) -> str:
    """With more digits where fewer would show it as 0."""
    while abs(value) > ROUNDING and round(float(value), digits) == 0:
        digits += 1
    return f"{value:z.{digits}f}"


def _number(metric: str, value: float, low: float | None, high: float | None) -> Value:
    """With its interval cut to what the metric can be."""
    if low is not None and high is not None:
        low, high = bounded(metric, low, high)
    return number(value, low, high, digits_of(metric))


def score_of(row: Any, *, interval: bool = True) -> Value:
    if row.status != "ok":
        return Value(row.status.replace("_", " "))
    ends = (row.ci_low, row.ci_high) if interval else (None, None)
    value = _number(row.metric, row.score, *ends)
    spread = "" if pd.isna(row.sd) else f" ± {row.sd:.{digits_of(row.metric)}f}"
    return Value(value.text + spread, row.score, value.interval)


def rank_of(row: Any) -> Value:
    if pd.isna(row.rank):
        return Value()
    tie = f"–{row.rank_worst}" if row.rank_worst != row.rank else ""
    return Value(f"{row.rank}{tie}", row.rank + row.rank_worst / 1e4)


def ranking(
    results: Results, board: pd.DataFrame, names: str = "model"
) -> tuple[list[str], list[list[Value]]]:
    """Rows of the leaderboard under the column `names`, without the columns that are empty."""
    rows = list(board.itertuples())
    metrics, several = set(board["metric"]), board["target"].nunique() > 1
    metric = metrics.pop() if len(metrics) == 1 else ""
    columns = {
        "Rank": [rank_of(row) for row in rows],
        names.title(): [Value(getattr(row, names)) for row in rows],
        "Target": [Value(row.target if several else "") for row in rows],
        "Metric": [Value("" if metric else row.metric) for row in rows],
        metric or "Score": [score_of(row) for row in rows],
        "Baseline": [number(row.baseline) if several else Value() for row in rows],
        "Partial r": [
            _number(PARTIAL, r.partial_r, r.partial_ci_low, r.partial_ci_high)
            if r.metric != PARTIAL
            else Value()
            for r in rows
        ],
        "Group mean": [number(row.group_mean) for row in rows],
        "Plain r": [number(row.r_alone) if row.metric == PARTIAL else Value() for row in rows],
        "Normalised" + " r" * (metric == PARTIAL): [
            number(row.normalized, digits=2) for row in rows
        ],
        "Unique R²": [
            number(r.unique_r2, r.unique_ci_low, r.unique_ci_high, digits_of(r.metric))
            for r in rows
        ],
        "Omega": [number(row.omega, digits=2) for row in rows],
        "Layer": [Value(r.layer, int(r.layer) if r.layer.isdecimal() else None) for r in rows],
        "Seeds": [Value(str(row.seeds), row.seeds) if row.seeds > 1 else Value() for row in rows],
        "Flags": [Value("; ".join(own_flags(results, row.benchmark, row.model))) for row in rows],
    }
    shown = {name: values for name, values in columns.items() if any(v.text for v in values)}
    return list(shown), [list(row) for row in zip(*shown.values(), strict=True)]


def own_flags(results: Results, benchmark: str, model: str) -> list[str]:
    """Those that are not every model's, which stand above the table."""
    shared = results.findings(benchmark)
    return [flag for flag in results.findings(benchmark, model) if flag not in shared]


def _by_target(results: Results, board: pd.DataFrame) -> tuple[list[str], list[list[Value]]]:
    table, models = [], results.models
    for (target, metric), rows in board.groupby(["target", "metric"], sort=False):
        scores = {row.model: score_of(row, interval=False) for row in rows.itertuples()}
        baseline = number(rows["baseline"].max())
        table.append([Value(target), Value(metric), baseline, *(scores[m] for m in models)])
    own = ("; ".join(own_flags(results, board["benchmark"].iloc[0], model)) for model in models)
    names = [
        f"{model} ({marks})" if marks else model for model, marks in zip(models, own, strict=True)
    ]
    return ["Target", "Metric", "Baseline", *names], table


def _levels(results: Results, benchmark: str, board: pd.DataFrame) -> Iterator[str]:
    target, metric = board["target"].iloc[0], bounded_metric(headline := board["metric"].iloc[0])
    cells = [cell for cell in results.select(benchmark=benchmark) if cell.status == "ok"]
    if cells and (ceiling := cells[0].record.ceiling) is not None:
        method = cells[0].record.ceiling_method
        bound = ", a lower bound" * ("leave-one-subject-out" in method)
        yield f"Noise ceiling ({method}{bound}): {metric} = {ceiling:.3f}."
    metric = "r2" if headline == "delta_loglik" else metric  # A gain has no level of its own.
    for end, name in BASELINES.items():
        if row := next(filter(None, (c.row(target, "best", metric + end) for c in cells)), None):
            parts = f" ({', '.join(control_names(cells[0].record.benchmark.controls))})"
            value = _number(metric, row.score, row.ci_low, row.ci_high)
            yield f"{name}{parts if end == '_controls' else ''}: {in_prose(metric)} = {value}."
    for cell in (cell for cell in results.references if cell.benchmark == benchmark):
        row = cell.row(target, "best", headline)
        outcome = (
            f"{headline} = {_number(headline, row.score, row.ci_low, row.ci_high)}"
            if row
            else cell.status
        )
        yield f"{cell.model}, which knows nothing of the text: {outcome}."


def control_names(steps: dict[str, list[dict[str, Any]]]) -> list[str]:
    return [
        c.get("name") or c["options"].get("name") or c["use"] for s in steps.values() for c in s
    ]


def held_out_groups(results: Results, benchmark: str) -> int | None:
    """How many the tests count; `None` unless every model's headline is kept by group."""
    headline = next(iter(results.headline(benchmark).items()))
    cells = (cell for cell in results.select(benchmark=benchmark) if cell.status == "ok")
    kept = [cell.by_group(*headline) for cell in cells]
    return kept[0].weights.shape[1] if kept and kept[0] and all(kept) else None


def _notes(results: Results, benchmark: str) -> list[str]:
    """Each note once, with the models that it concerns unless it concerns all."""
    cells = results.select(benchmark=benchmark)
    models: dict[str, dict[str, None]] = defaultdict(dict)
    for cell in (cell for cell in cells if cell.stored):
        record = cell.record
        failure = [f"Seed {cell.seed} failed: {record.error}"] if record.error else []
        changes = ", ".join(f"{key}: {value}" for key, value in record.model.reading.items())
        differs = changes and cell.status != "not_applicable"
        reading = [f"Its reading is not the protocol's ({changes})."] if differs else []
        for note in (*failure, *reading, *record.notes):
            models[note][cell.model] = None
    scored = {cell.model for cell in cells if cell.status == "ok"}
    if (
        len(scored) > 1
        and (groups := held_out_groups(results, benchmark))
        and too_few_groups(groups)
    ):
        note = f"With only {groups} held-out groups, no test can tell the models apart."
        models[note] = dict.fromkeys(scored)
    return [
        note if set(where) == scored else f"{listing(where)}: {note}"
        for note, where in models.items()
    ]
