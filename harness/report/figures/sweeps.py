"""Figures of scores against the variables of a sweep."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from harness.analysis.cells import CellResult
from harness.analysis.leaderboard import BASELINES
from harness.analysis.results import Results
from harness.analysis.sweeps import Setting, Sweep, is_number, written
from harness.base.errors import listing
from harness.report.figures import drawing
from harness.report.figures.drawing import Captioned, model_style, numbered_style, title
from harness.report.figures.scales import Scale, name_levels, scale_of

MAX_PANELS = 12
MAX_LEVELS = 10
MAX_BANDS = 3
_UNIQUE = "unique_r2"


@dataclass(frozen=True)
class _Line:
    label: str
    points: Sequence[tuple[Setting, Sequence[CellResult]]]
    """Each value of the variable, with the cells of its seeds."""
    style: dict[str, Any] | None = None


@dataclass(frozen=True)
class _View:
    """What one figure sets against one variable."""

    title: str
    variable: str
    settings: Sequence[Setting]
    lines: Sequence[_Line]
    levels: Mapping[str, Sequence[CellResult]]
    """The models outside the sweep."""

    @property
    def scored(self) -> list[CellResult]:
        cells = (cell for line in self.lines for _, seeds in line.points for cell in seeds)
        return [cell for cell in cells if cell.status == "ok"]

    @property
    def targets(self) -> list[str]:
        names = dict.fromkeys(name for cell in self.scored for name in cell.record.targets)
        return ["all"] if "all" in names else list(names)[:MAX_PANELS]

    def label(self, target: str) -> str:
        details = (cell.record.targets.get(target) for cell in self.scored)
        return ", ".join(
            dict.fromkeys(drawing.metric_label(detail) for detail in details if detail)
        )


def model_sweep_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """Sweeps that give one variable the same values, as trained and untrained, share a figure."""
    seeds = {model: results.select(model=model, benchmark=benchmark) for model in results.models}
    levels = {model: seeds[model] for model in results.complete(benchmark)}
    alike: dict[tuple[Any, ...], list[Sweep]] = defaultdict(list)
    for sweep in results.sweeps:
        if sweep.kind == "model" and sweep.varied and levels.keys() & sweep.entries.keys():
            for variable in sweep.varied:
                alike[variable, *sweep.settings(variable)].append(sweep)
            levels = {model: own for model, own in levels.items() if model not in sweep.entries}
    for (variable, *settings), sweeps in alike.items():
        lines = [
            _Line(
                _joined(sweep.label * (len(sweeps) > 1), label),
                [(x, seeds[model]) for model, x in entries.items()],
            )
            for sweep in sweeps
            for label, entries in sweep.lines(variable).items()
        ]
        name = f"{sweeps[0].label} on {benchmark}" if len(sweeps) == 1 else benchmark
        view = _View(title(results, benchmark, name=name), variable, settings, lines, levels)
        shared = sum(other == variable for other, *_ in alike) > 1
        yield from _figures(sweeps, view, variable + f"-{sweeps[0].name}" * shared)


def benchmark_sweep_figures(results: Results, sweep: Sweep) -> Iterator[Captioned]:
    heading = title(results, *sweep.entries, name=sweep.label)
    for variable in sweep.varied:
        lines = [
            _Line(
                _joined(model, label),
                [(x, results.select(model=model, benchmark=name)) for name, x in entries.items()],
                None if label else model_style(results, model),
            )
            for model, (label, entries) in product(results.models, sweep.lines(variable).items())
        ]
        view = _View(heading, variable, sweep.settings(variable), lines, {})
        yield from _figures([sweep], view, variable)


def _joined(*labels: str) -> str:
    return ", ".join(filter(None, labels))


def _figures(sweeps: Sequence[Sweep], view: _View, name: str) -> Iterator[Captioned]:
    if not view.scored:
        return
    subject = listing(sweep.label for sweep in sweeps)
    against = f"against {view.variable}, as the mean over seeds"
    caption = (
        f"{subject}: the headline {against} with its 95% interval. Intervals that overlap may "
        "hide a steady difference, which the ranks and `harness compare` test for."
    )
    yield Captioned(f"sweep-{name}", caption, _curves(view))
    if (figure := _by_layer(view)) is not None:
        yield Captioned(f"layers-by-{name}", f"{subject}: each layer's score {against}.", figure)


def _score(seeds: Sequence[CellResult], target: str, metric: str = "") -> tuple[float, ...]:
    """The score and its interval, of the headline unless a metric is named. NaN for a hole."""
    detail = seeds[0].record.targets.get(target) if seeds and seeds[0].stored else None
    return drawing.scored(seeds, target, metric or detail.metric) if detail else (np.nan,) * 3


def _curves(view: _View) -> Figure:
    panels = [(target, "") for target in view.targets]
    if any(cell.row("all", "best", _UNIQUE) for cell in view.scored):
        panels.append(("all", _UNIQUE))
    figure, grid = _grid(view, len(panels), 2, (5.0 + 0.7 * bool(view.levels), 3.3))
    scale, handles = scale_of(view.settings), {}
    lines = [x for x in view.lines if any(c.status == "ok" for _, own in x.points for c in own)]
    for axes, (target, metric) in zip(grid, panels, strict=True):
        for index, line in enumerate(lines):
            values = np.array([_score(seeds, target, metric) for _, seeds in line.points])
            handles[line.label] = _draw_line(axes, scale, line, values, index, len(lines))
        if metric:
            axes.axhline(0, color="0.3", linewidth=0.6)
        _draw_levels(axes, view, target, metric)
        scale.draw(axes, view.variable)
        axes.set_ylabel("Unique R²" if metric else view.label(target))
        axes.set_title("" if target == "all" else target, fontsize=9)
    if any(handles):
        labels = [textwrap.fill(label, 36) for label in handles]
        across = max(int(14 * figure.get_figwidth() / (max(map(len, handles)) + 8)), 1)
        figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=across)
        figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(handles) / across))
    return figure


def _draw_line(
    axes: Axes, scale: Scale, line: _Line, values: np.ndarray, index: int, count: int
) -> Line2D:
    """Numbers are joined, and text is not. Bands give way to bars where they would be too many."""
    x = np.array([scale.places[setting] for setting, _ in line.points])
    joined = np.array([is_number(setting) for setting, _ in line.points])
    joined &= joined.sum() > 1
    banded = joined & (count <= MAX_BANDS)
    room = np.where(joined, min(0.012 * count, 0.06), 0.6 / max(len(scale.places) - 1, 2))
    x += ~banded * room * ((index + 0.5) / count - 0.5)
    score, low, high = values.T
    style: dict[str, Any] = (line.style or numbered_style(index)) | {"markersize": 4.5, "zorder": 3}
    drawing.band(axes, x[banded], low[banded], high[banded], style, 0.14)
    axes.vlines(x[~banded], low[~banded], high[~banded], style["color"], linewidth=1.1, alpha=0.7)
    [apart] = axes.plot(x[~joined], score[~joined], **drawing.dots(style))
    [curve] = axes.plot(x[joined], score[joined], linewidth=1.6, **style)
    return curve if joined.any() else apart


def _draw_levels(axes: Axes, view: _View, target: str, metric: str) -> None:
    heights = {model: _score(seeds, target, metric)[0] for model, seeds in view.levels.items()}
    levels = [(name, y, "--") for name, y in heights.items() if np.isfinite(y)][:MAX_LEVELS]
    cells = [cell for cell in view.scored if target in cell.record.targets and not metric]
    for end, name in BASELINES.items():
        rows = [c.row(target, "best", c.record.targets[target].metric + end) for c in cells]
        found = [row.score for row in rows if row]
        if found and len(found) == len(rows) and np.ptp(found) < 1e-4:
            levels.append((name.lower(), found[0], ":"))
    for _, height, dashes in levels:
        axes.axhline(height, color="0.35", linestyle=dashes, linewidth=0.9)
        axes.update_datalim([(0, height)])
    axes.autoscale_view()
    name_levels(axes, [(name, height, "0.25") for name, height, _ in levels])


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


def _by_layer(view: _View) -> Figure | None:
    pairs = product(view.targets, view.lines)
    tables = [(target, line, _layer_table(line, target)) for target, line in pairs]
    if not (tables := [each for each in tables if len(each[2]) > 1][:MAX_PANELS]):
        return None
    figure, grid = _grid(view, len(tables), 3, (4.2, 3.3))
    colours = colormaps["viridis"].with_extremes(bad="#dddddd")
    for axes, (target, line, table) in zip(grid, tables, strict=True):
        alike = np.concatenate([t.to_numpy().ravel() for name, _, t in tables if name == target])
        scale = Normalize(np.nanmin(alike), np.nanmax(alike))
        image = axes.imshow(
            table, colours, scale, aspect="auto", origin="lower", interpolation="nearest"
        )
        figure.colorbar(image, label=view.label(target))
        labels = [written(setting)[:20] for setting, _ in line.points]
        places, shown = drawing.ticks(labels, 14)
        slanted = len(shown) * (max(map(len, labels)) + 1) > 42 + 24 * (len(grid) == 1)
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(places, shown, **(slant if slanted else {}))
        axes.set_yticks(*drawing.ticks(table.index, 13))
        axes.set(xlabel=view.variable, ylabel="Layer")
        axes.grid(False)
        name = _joined(line.label, target * (target != "all"))
        axes.set_title(textwrap.fill(name, 44), fontsize=9)
    return figure


def _grid(view: _View, count: int, most: int, size: drawing.Size) -> tuple[Figure, list[Axes]]:
    return drawing.grid(view.title, count, drawing.evenly(count, most), size, least=(6.2, 0))
