"""Figures of scores against the variables of a sweep."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.analysis.cells import CellResult
from harness.analysis.leaderboard import BASELINES, scored
from harness.analysis.results import Results
from harness.analysis.sweeps import Setting, Sweep, is_number, written
from harness.base.errors import InputError, listing
from harness.report.figures import drawing, selection
from harness.report.figures.drawing import Captioned, title
from harness.report.figures.looks import MARKERS, Style, model_styles
from harness.report.figures.scales import Scale, name_levels, scale_of

MAX_PANELS = 6
MAX_MAPS = 12
MAX_LEVELS = 10
MAX_BANDS = 3
_UNIQUE = "unique_r2"


@dataclass(frozen=True)
class _Line:
    label: str
    points: Sequence[tuple[Setting, Sequence[CellResult]]]
    """Each value of the variable, with the cells of its seeds."""
    style: Style

    @property
    def cells(self) -> list[CellResult]:
        return [cell for _, seeds in self.points for cell in seeds if cell.status == "ok"]


@dataclass(frozen=True)
class _View:
    """What one figure sets against one variable."""

    name: str
    subject: str
    title: str
    variable: str
    settings: Sequence[Setting]
    lines: Sequence[_Line]
    levels: Mapping[str, tuple[Sequence[CellResult], Style]]
    """The models outside the sweep."""

    @property
    def scored(self) -> list[CellResult]:
        return [cell for line in self.lines for cell in line.cells]

    @property
    def shown(self) -> list[_Line]:
        return [line for line in self.lines if line.cells][: selection.MAX_COLOURED]

    @property
    def targets(self) -> list[str]:
        names = dict.fromkeys(name for cell in self.scored for name in cell.record.targets)
        return ["all"] if "all" in names else list(names)

    def label(self, target: str) -> str:
        details = (cell.record.targets.get(target) for cell in self.scored)
        return ", ".join(
            dict.fromkeys(drawing.metric_label(detail) for detail in details if detail)
        )


def sweep(
    results: Results,
    benchmark: str,
    variable: str,
    *,
    model: str | None = None,
    target: str | None = None,
    metric: str = "",
    ax: Axes | None = None,
) -> Axes:
    """The headline, or another `metric`, against a variable of a `matrix`, with 95% intervals.

    If the variable is a benchmark's, `benchmark` is any entry of that sweep. If several sweeps of
    models give it different values, `model` is any entry of the one to draw.
    """
    view, _, target = _asked(results, benchmark, variable, model, target)
    metrics = {row.metric for row in view.scored[0].record.scores}
    metric = metric and selection.known("metric", metric, metrics)
    return _draw_curves(drawing.axes(ax), view, target, metric)


def sweep_by_layer(
    results: Results,
    benchmark: str,
    variable: str,
    *,
    model: str | None = None,
    target: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A heat map of each layer's score against a variable, for the line of `sweep` that has
    `model`, by default the first."""
    view, line, target = _asked(results, benchmark, variable, model, target)
    if (table := _layer_table(line, target)).empty:
        raise InputError(f"There is no score by layer on {benchmark}. Use `sweep`.")
    return _draw_map(drawing.axes(ax), view, line, target, drawing.colour_scale(table))


def _asked(
    results: Results, benchmark: str, variable: str, model: str | None, target: str | None
) -> tuple[_View, _Line, str]:
    selection.models_of(results, benchmark, model)
    views = list(_model_views(results, benchmark))
    for each in results.sweeps:
        if each.kind == "benchmark" and benchmark in each.entries:
            views += _benchmark_views(results, each)
    selection.known("variable", variable, dict.fromkeys(view.variable for view in views))
    for view in (view for view in views if view.variable == variable):
        for line in view.lines:
            if any(model in (None, cell.model) for cell in line.cells):
                return view, line, selection.target_of(results, benchmark, target)
    raise InputError(f"{model} is in no sweep of {variable} on {benchmark}.")


def model_sweep_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    for view in _model_views(results, benchmark):
        yield from _figures(view)


def benchmark_sweep_figures(results: Results, sweep: Sweep) -> Iterator[Captioned]:
    for view in _benchmark_views(results, sweep):
        yield from _figures(view)


def _model_views(results: Results, benchmark: str) -> Iterator[_View]:
    """Sweeps that give one variable the same values, as trained and untrained, share a figure."""
    seeds = {model: results.select(model=model, benchmark=benchmark) for model in results.models}
    styles = model_styles(results)
    levels = {m: (seeds[m], styles[m]) for m in selection.ranked(results, benchmark)}
    alike: dict[tuple[Setting, ...], list[Sweep]] = defaultdict(list)
    for each in results.sweeps:
        if each.kind == "model" and each.varied and levels.keys() & each.entries.keys():
            for variable in each.varied:
                alike[variable, *each.settings(variable)].append(each)
            levels = {model: own for model, own in levels.items() if model not in each.entries}
    for (first, *settings), sweeps in alike.items():
        variable = str(first)
        lines = [
            _Line(
                _joined(each.label * (len(sweeps) > 1), label),
                [(x, seeds[model]) for model, x in entries.items()],
                styles[list(entries)[len(entries) // 2]],  # A line looks like its middle model.
            )
            for each in sweeps
            for label, entries in each.lines(variable).items()
        ]
        subject = listing(each.label for each in sweeps)
        heading = title(results, benchmark, name=f"{subject} on {benchmark}" * (len(sweeps) == 1))
        shared = sum(other == variable for other, *_ in alike) > 1
        name = variable + f"-{sweeps[0].name}" * shared
        yield _View(name, subject, heading, variable, settings, lines, levels)


def _benchmark_views(results: Results, sweep: Sweep) -> Iterator[_View]:
    """A model keeps its colour, and the settings of any other variable differ in their markers."""
    heading, styles = title(results, *sweep.entries, name=sweep.label), model_styles(results)
    for variable in sweep.varied:
        settings = enumerate(sweep.lines(variable).items())
        lines = [
            _Line(
                _joined(model, label),
                [(x, results.select(model=model, benchmark=name)) for name, x in entries.items()],
                styles[model] | ({"marker": MARKERS[turn % len(MARKERS)]} if label else {}),
            )
            for model, (turn, (label, entries)) in product(results.models, settings)
        ]
        yield _View(variable, sweep.label, heading, variable, sweep.settings(variable), lines, {})


def _joined(*labels: str) -> str:
    return ", ".join(filter(None, labels))


def _figures(view: _View) -> Iterator[Captioned]:
    if not view.scored:
        return
    against = f"against {view.variable}, as the mean over seeds"
    caption, figure = f"{view.subject}: the headline {against}", _curves(view)
    if drawing.has(figure):
        caption += (
            " with its 95% interval. Intervals that overlap may hide a steady difference, which "
            "the ranks and `harness compare` test for"
        )
    caption += "." + selection.left_out(view.shown, [x for x in view.lines if x.cells], "lines")
    caption += selection.left_out(view.targets[:MAX_PANELS], view.targets, "targets")
    caption += selection.left_out(list(view.levels)[:MAX_LEVELS], view.levels, "other models")
    yield Captioned(f"sweep-{view.name}", caption, figure)
    pairs = product(view.targets[:MAX_PANELS], view.shown)
    tables = [(target, line, _layer_table(line, target)) for target, line in pairs]
    if tables := [each for each in tables if len(each[2]) > 1]:
        caption = f"{view.subject}: each layer's score {against}."
        caption += selection.left_out(tables[:MAX_MAPS], tables, "panels")
        yield Captioned(f"layers-by-{view.name}", caption, _maps(view, tables[:MAX_MAPS]))


def _score(seeds: Sequence[CellResult], target: str, metric: str = "") -> tuple[float, ...]:
    """The score and its interval, of the headline unless a metric is named. NaN for a hole."""
    detail = seeds[0].record.targets.get(target) if seeds and seeds[0].stored else None
    return scored(seeds, target, metric or detail.metric) if detail else (np.nan,) * 3


def _curves(view: _View) -> Figure:
    parts = [(target, "") for target in view.targets[:MAX_PANELS]]
    if any(cell.row("all", "best", _UNIQUE) for cell in view.scored):
        parts.append(("all", _UNIQUE))
    figure, grid = drawing.panels(view.title, len(parts), 2)
    for ax, (target, metric) in zip(grid, parts, strict=True):
        _draw_curves(ax, view, target, metric).set_title("" if target == "all" else target)
    return drawing.with_legend(figure)


def _draw_curves(ax: Axes, view: _View, target: str, metric: str) -> Axes:
    scale, lines = scale_of(view.settings), view.shown
    for index, line in enumerate(lines):
        values = np.array([_score(seeds, target, metric) for _, seeds in line.points])
        _draw_line(ax, scale, line, values, index, len(lines))
    if metric == _UNIQUE:
        ax.axhline(0, color=drawing.GREY, linewidth=0.6)
    _draw_levels(ax, view, target, metric)
    scale.draw(ax, view.variable)
    ax.set_ylabel(drawing.metric_name(metric) if metric else view.label(target))
    return ax


def _draw_line(
    ax: Axes, scale: Scale, line: _Line, values: np.ndarray, index: int, count: int
) -> None:
    """Numbers are joined, and text is not. Bands give way to bars where they would be too many."""
    x = np.array([scale.places[setting] for setting, _ in line.points])
    joined = np.array([is_number(setting) for setting, _ in line.points])
    joined &= joined.sum() > 1
    banded = joined & (count <= MAX_BANDS)
    room = np.where(joined, min(0.012 * count, 0.06), 0.6 / max(len(scale.places) - 1, 2))
    x += ~banded * room * ((index + 0.5) / count - 0.5)
    score, low, high = values.T
    style: Style = line.style | {"zorder": 3}
    drawing.band(ax, x[banded], low[banded], high[banded], style)
    drawing.bars(ax, x[~banded], low[~banded], high[~banded], style["color"], upright=True)
    [apart] = ax.plot(x[~joined], score[~joined], **drawing.dots(style))
    [curve] = ax.plot(x[joined], score[joined], **style)
    (curve if joined.any() else apart).set_label(drawing.legend_label(line.label))


def _draw_levels(ax: Axes, view: _View, target: str, metric: str) -> None:
    levels: list[tuple[str, float, Style]] = [
        (model, height, style | {"marker": "", "linewidth": 0.8})
        for model, (seeds, style) in list(view.levels.items())[:MAX_LEVELS]
        if np.isfinite(height := _score(seeds, target, metric)[0])
    ]
    cells = [cell for cell in view.scored if target in cell.record.targets and not metric]
    for end, name in BASELINES.items():
        rows = [c.row(target, "best", c.record.targets[target].metric + end) for c in cells]
        found = [row.score for row in rows if row]
        if found and len(found) == len(rows) and np.ptp(found) < 1e-4:
            levels.append((name.lower(), found[0], drawing.BASELINE))
    for _, height, style in levels:
        ax.axhline(height, **style)
        ax.update_datalim([(0, height)])
    ax.autoscale_view()
    name_levels(ax, [(name, height, style["color"]) for name, height, style in levels])


def _layer_table(line: _Line, target: str) -> pd.DataFrame:
    """Layers by the line's points. A point that lacks a seed is empty."""
    columns = []
    for _, seeds in line.points:
        whole = bool(seeds) and all(cell.status == "ok" for cell in seeds)
        detail = seeds[0].record.targets.get(target) if whole else None
        means = {}
        for layer in (name for name in (detail.scores if detail else ()) if name != "best"):
            rows = (cell.row(target, layer, detail.metric) for cell in seeds if detail)
            means[layer] = np.mean([row.score for row in rows if row])
        columns.append(pd.Series(means, dtype=float))
    table = pd.concat(columns, axis=1, sort=False)
    numbered = all(layer.isdecimal() for layer in table.index)
    return table.loc[sorted(table.index, key=int)] if numbered else table


def _maps(view: _View, tables: Sequence[tuple[str, _Line, pd.DataFrame]]) -> Figure:
    figure, grid = drawing.panels(view.title, len(tables), 2 if len(tables) <= 8 else 3, 2.2)
    for ax, (target, line, _) in zip(grid, tables, strict=True):
        alike = np.concatenate([t.to_numpy().ravel() for name, _, t in tables if name == target])
        _draw_map(ax, view, line, target, drawing.colour_scale(alike))
        ax.set_title(textwrap.fill(_joined(line.label, target * (target != "all")), 32))
    return figure


def _draw_map(ax: Axes, view: _View, line: _Line, target: str, limits: drawing.Size) -> Axes:
    table = _layer_table(line, target)
    image = drawing.heat(ax, table, limits)
    ax.invert_yaxis()
    ax.figure.colorbar(image, ax=ax, label=view.label(target))
    labels = [drawing.short(written(setting), 20) for setting, _ in line.points]
    drawing.name_columns(ax, *drawing.ticks(labels, 12), room=36)
    ax.set_yticks(*drawing.ticks(table.index, 13))
    ax.set(xlabel=view.variable, ylabel="Layer")
    return ax
