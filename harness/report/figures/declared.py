"""Draws the figures that benchmarks declare."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from harness.analysis.results import Results
from harness.data.plot import Plot
from harness.report.figures import drawing
from harness.report.figures.drawing import Captioned, complete_scores, grid, model_style, title
from harness.report.figures.layers import MAX_PANELS, draw_layers, layer_depths

MAX_BARS = 40
MAX_ROWS = 13  # Layers in a table, or panels of a heat map: more are thinned evenly.
MAX_COLUMNS = 16
MAX_LINES = 100
_GREY = "#555555"


def declared_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    info = results.info(benchmark)
    plots = {plot["name"]: Plot.model_validate(plot) for plot in (info.plots if info else ())}
    for name, plot in plots.items():
        if draw := {"curves": _curves, "bars": _bars, "intervals": _intervals}.get(plot.kind):
            if figure := draw(results, benchmark, plot):
                yield Captioned(name, plot.caption, figure)
            continue
        for model in results.models:
            if figure := (_table if plot.kind == "table" else _heatmap)(
                results, benchmark, model, plot
            ):
                yield Captioned(f"{name}-{model}", f"{model}: {plot.caption}", figure, model)


def _curves(results: Results, benchmark: str, plot: Plot) -> Figure | None:
    scores = complete_scores(results, benchmark)
    if scores.empty or not plot.targets:
        return None
    first = next(cell for cell in results.select(benchmark=benchmark) if cell.status == "ok")
    layout: Sequence[Sequence[str]] = plot.targets
    if max(map(len, layout)) == 1:  # One long column is easier to read when folded.
        layout = [[row[0] for row in layout[i : i + 3]] for i in range(0, len(layout), 3)]
    across = max(map(len, layout))
    layout = layout[: max(MAX_PANELS // across, 1)]
    legend_rows = math.ceil((scores["model"].nunique() + len(plot.metrics)) / 3)
    figure = Figure(figsize=(max(3 * across, 8), 1.75 * len(layout) + 0.2 * legend_rows + 1.2))
    share: Any = "row" if layout[0] == plot.targets[0] else False
    panels = figure.subplots(len(layout), across, squeeze=False, sharex=True, sharey=share)
    by_target = dict(list(scores.groupby("target")))
    handles: dict[str, Any] = {}
    baselines: dict[str, Any] = {}
    for row, targets in zip(panels, layout, strict=True):
        for axes, target in zip(row, [*targets, *[""] * across], strict=False):
            if target not in first.record.targets:
                axes.set_visible(False)
                continue
            rows, metric = by_target[target], first.record.targets[target].metric
            handles |= draw_layers(axes, results, rows[rows["metric"] == metric])
            baselines |= _baselines(axes, results, rows, plot)
            axes.set_title(target, fontsize=9)
            axes.set_ylabel(metric if axes is row[0] or not share else "")
            if row[0] is not panels[-1][0]:
                axes.set_xlabel("")
    figure.suptitle(title(results, benchmark))
    handles |= baselines
    labels = [textwrap.fill(label, 36) for label in handles]
    figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=3)
    return figure


def _baselines(axes: Axes, results: Results, rows: pd.DataFrame, plot: Plot) -> dict[str, Line2D]:
    """One that is the same for every model and layer is a grey line; any other a thin curve."""
    dashes = dict(zip(dict.fromkeys(plot.metrics.values()), cycle([":", "-.", "--"]), strict=False))
    handles = {}
    for metric, label in plot.metrics.items():
        own = rows[rows["metric"] == metric]
        if own.empty:
            continue
        line: dict[str, Any] = {"linestyle": dashes[label], "linewidth": 1.0}
        handles[label] = Line2D([], [], color=_GREY, **line)
        if np.ptp(own["score"]) < 1e-9:
            axes.axhline(own["score"].iloc[0], color=_GREY, **line)
            continue
        own = own[own["layer"] != "best"]
        for model, x in layer_depths(own)[0].items():
            means = own[own["model"] == model].groupby("layer", sort=False)["score"].mean()
            axes.plot(x, means, color=model_style(results, model)["color"], **line)
    return handles


def _intervals(results: Results, benchmark: str, plot: Plot) -> Figure | None:
    if not (models := results.complete(benchmark)) or not plot.targets:
        return None
    cells = {model: results.select(model=model, benchmark=benchmark) for model in models}
    every = [target for group in plot.targets for target in group]
    targets, first = every[:MAX_LINES], cells[models[0]][0]
    metric = first.record.targets[targets[0]].metric
    height = len(targets) * min(0.13 + 0.06 * len(models), 0.6) + 1
    heading = title(results, benchmark)
    if len(every) > len(targets):
        heading += f"\nThe first {len(targets)} of {len(every):,}; scores.csv has all"
    figure, [axes] = grid(heading, 1, 1, (9, height), least=(0, drawing.legend_height(len(models))))
    handles: dict[str, Any] = {}
    for place, model in enumerate(models):
        score, low, high = np.array([drawing.scored(cells[model], t, metric) for t in targets]).T
        y = np.arange(len(targets)) + 0.7 * ((place + 0.5) / len(models) - 0.5)
        style = model_style(results, model)
        axes.hlines(y, low, high, color=style["color"], linewidth=1)
        [handles[model]] = axes.plot(score, y, linestyle="none", **style)
    if chance := first.row(targets[0], "best", f"{metric}_chance"):
        handles["chance"] = axes.axvline(chance.score, color=_GREY, linestyle=":", linewidth=1)
    for end in np.cumsum([len(group) for group in plot.targets])[:-1]:
        axes.axhline(end - 0.5, color=_GREY, linewidth=0.5)
    axes.set_yticks(range(len(targets)), [f"{target:.55}" for target in targets], fontsize=8)
    axes.set(ylim=(len(targets) - 0.5, -0.5), xlabel=metric)
    axes.tick_params(labeltop=len(targets) > 20)
    axes.grid(False, axis="y")
    return drawing.with_legend(figure, handles)


def _table(results: Results, benchmark: str, model: str, plot: Plot) -> Figure | None:
    scores = complete_scores(results, benchmark)
    scores = scores[scores["metric"].isin(list(plot.metrics))]
    if (scores["layer"] != "best").any():
        scores = scores[scores["layer"] != "best"]
    if (scores["target"] != "all").any():
        scores = scores[scores["target"] != "all"]
    own = scores[scores["model"] == model]
    if own.empty:
        return None
    # One colour scale serves all models, so that their tables can be compared by eye.
    top = 100 * scores.groupby(["model", "metric", "layer", "target"])["score"].mean().max() or 1
    layers, targets = _thinned(own["layer"].unique()), own["target"].unique()[:MAX_COLUMNS]
    metrics = [metric for metric in plot.metrics if (own["metric"] == metric).any()]
    size, across = (
        (0.45 * len(targets) + 0.7, 0.2 * len(layers) + 1.2),
        3 if len(targets) <= 8 else 1,
    )
    figure, panels = grid(_heading(results, benchmark, model), len(metrics), across, size)
    for axes, metric in zip(panels, metrics, strict=True):
        means = own[own["metric"] == metric].groupby(["layer", "target"])["score"].mean()
        values = 100 * means.unstack().loc[layers, targets].to_numpy()
        axes.imshow(values, cmap="Blues", vmin=0, vmax=top, aspect="auto")
        for (y, x), value in np.ndenumerate(values):
            text = "0" if value == 0 else "<0.1" if 0 < value < 0.05 else f"{value:.1f}"
            colour = "white" if value > 0.6 * top else "black"
            axes.text(x, y, text, ha="center", va="center", size=7.5, color=colour, in_layout=False)
        _label(axes, dict(enumerate(targets)), layers)
        axes.set_ylabel("Layer")
        axes.set_title(plot.metrics[metric], fontsize=9)
    return figure


def _bars(results: Results, benchmark: str, plot: Plot) -> Figure | None:
    cell = next((cell for cell in results.select(benchmark=benchmark) if cell.status == "ok"), None)
    if cell is None or (rows := cell.table(plot.table)).empty:
        return None
    groups = list(rows.groupby(plot.group, sort=False))[:MAX_PANELS] if plot.group else [("", rows)]
    longest = min(max(len(own) for _, own in groups), MAX_BARS)
    figure, panels = grid(title(results, benchmark), len(groups), 3, (2.8, 0.19 * longest + 0.8))
    for axes, (name, own) in zip(panels, groups, strict=True):
        own = own[:MAX_BARS]
        drawn = axes.barh(range(len(own)), own[plot.value], color=drawing.COLOURS[0])
        axes.bar_label(drawn, fmt="%.1f", padding=2, fontsize=7.5)
        axes.set_yticks(range(len(own)), [f"{label!s:.24}" for label in own[plot.label]])
        axes.set_ylim(longest - 0.4, -0.6)
        axes.set_xlim(min(rows[plot.value].min(), 0), 1.15 * max(rows[plot.value].max(), 1e-9))
        axes.grid(False, axis="y")
        axes.set_xlabel(plot.value)
        axes.set_title(str(name), fontsize=9)
    return figure


def _heatmap(results: Results, benchmark: str, model: str, plot: Plot) -> Figure | None:
    cells = results.select(benchmark=benchmark, model=model)
    if not cells or cells[0].status != "ok" or (rows := cells[0].table(plot.table)).empty:
        return None
    if "layer" not in rows:
        rows = rows.assign(layer="", fold=0)
    rows = rows[(rows["fold"] == 0) & (rows["task"] == rows["task"].iloc[0])]
    layers = _thinned(rows["layer"].unique())
    height = min(rows[rows["layer"] == layers[0]][plot.label].nunique(), MAX_BARS)
    heading = _heading(results, benchmark, model)
    figure, panels = grid(heading, len(layers), 3, (3.9, 0.15 * height + 0.95))
    limit = np.nanmax([rows[plot.value].abs().quantile(0.99), 1e-9])
    colours = colormaps["RdBu_r"].with_extremes(bad="#dddddd")
    for axes, layer in zip(panels, layers, strict=True):
        strips = list(rows[rows["layer"] == layer].groupby(plot.label, sort=False))[:MAX_BARS]
        values = pd.DataFrame([own[plot.value].to_numpy() for _, own in strips]).to_numpy(float)
        image = axes.imshow(
            values, cmap=colours, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
        )
        columns = {}
        if plot.group:
            names = strips[0][1][plot.group].to_numpy()
            for run in np.split(np.arange(len(names)), np.flatnonzero(names[1:] != names[:-1]) + 1):
                columns[run.mean()] = names[run[0]]
                axes.axvline(run[0] - 0.5, color="black", linewidth=0.6)
        _label(axes, columns, [name for name, _ in strips])
        axes.set_title(layer and f"Layer {layer}", fontsize=9)
    figure.colorbar(image, ax=panels, label=plot.value, shrink=min(2 / len(layers) + 0.2, 1))
    return figure


def _label(axes: Axes, columns: dict[Any, Any], rows: Sequence[Any]) -> None:
    names = [f"{name!s:.24}" for name in columns.values()]
    axes.set_xticks(list(columns), names, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), [f"{name!s:.24}" for name in rows])
    axes.tick_params(length=0, labelsize=8)
    axes.grid(False)
    axes.spines[:].set_visible(False)


def _thinned(layers: Sequence[str]) -> list[str]:
    kept = np.linspace(0, len(layers) - 1, min(len(layers), MAX_ROWS)).round().astype(int)
    return [layers[index] for index in kept]


def _heading(results: Results, benchmark: str, model: str) -> str:
    return f"{textwrap.fill(model, 80)} on {title(results, benchmark)}"
