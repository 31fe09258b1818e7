"""Draws the figures that benchmarks declare."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from harness.analysis.results import Results
from harness.base.errors import InputError
from harness.data.plot import Plot
from harness.report.figures import drawing, selection
from harness.report.figures.drawing import Captioned, panels, short, title
from harness.report.figures.layers import (
    MAX_PANELS,
    curves_and_levels,
    depths,
    layers,
    layers_caption,
    panel_height,
)
from harness.report.figures.looks import model_styles
from harness.report.figures.targets import by_target, target_figure

MAX_BARS = 40
MAX_ROWS = 13  # Layers in a table, or panels of a heat map: more are thinned evenly.
MAX_COLUMNS = 16
OF_ONE_MODEL = ("table", "heatmap")
# What the report says itself, if it draws them. Stored records may have either.
_PROMISES = re.compile(r" Bands show the SD over seeds\.|, with 95% intervals")


def declared(
    results: Results,
    benchmark: str,
    name: str,
    *,
    model: str | None = None,
    panel: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One panel of a figure that is the benchmark's own, such as `tags` or `selective`.

    `name` is the figure's in the report. `panel` is a target, metric, group or layer, by default
    the first. Tables and heat maps are of one `model`, by default the first too.
    """
    models, plots = selection.models_of(results, benchmark, model), _plots(results, benchmark)
    plot = plots[selection.known("figure", name, plots)]
    if not (parts := _parts(results, benchmark, plot, models[0])):
        raise InputError(f"{models[0]} has nothing to draw in {name} on {benchmark}.")
    panel = selection.known("panel", str(next(iter(parts)) if panel is None else panel), parts)
    ax = drawing.axes(ax)
    if plot.kind == "intervals":
        targets = parts[panel][: selection.MAX_NAMED]
        by_target(results, benchmark, models=models if model else None, targets=targets, ax=ax)
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set_text(label.get_text().replace("Target", name.capitalize()))
    elif plot.kind == "curves":
        shown = models if model else curves_and_levels(results, benchmark)
        layers(results, benchmark, models=shown, target=panel, ax=ax)
        _baselines(ax, results, benchmark, plot, shown, panel)
    else:
        {"table": _table, "bars": _bars, "heatmap": _heatmap}[plot.kind](ax, plot, parts, panel)
    return ax


def _plots(results: Results, benchmark: str) -> dict[str, Plot]:
    info = results.info(benchmark)
    return {plot["name"]: Plot.model_validate(plot) for plot in (info.plots if info else ())}


def _parts(results: Results, benchmark: str, plot: Plot, model: str) -> dict[str, Any]:
    """What each panel shows, by its name."""
    seeds = results.select(model=model, benchmark=benchmark)
    if plot.kind in ("curves", "intervals"):
        found = [t for row in plot.targets for t in row if t in seeds[0].record.targets]
        return dict.fromkeys(found) if plot.kind == "curves" else {"": found} if found else {}
    if plot.kind == "table":
        rows = pd.DataFrame(
            dict(r) for c in seeds for r in c.record.scores if r.metric in plot.metrics
        )
        for column, summary in (("layer", "best"), ("target", "all")):
            if len(rows) and (rows[column] != summary).any():
                rows = rows[rows[column] != summary]
        tables = {
            metric: own.pivot_table("score", "layer", "target", sort=False)
            for metric, own in (rows.groupby("metric") if len(rows) else ())
        }
        return {metric: tables[metric] for metric in plot.metrics if metric in tables}
    if (rows := seeds[0].table(plot.table)).empty:
        return {}
    if plot.kind == "bars":
        groups = rows.groupby(plot.group, sort=False) if plot.group else [("", rows)]
        return {str(name): own for name, own in groups}
    if "layer" not in rows:
        rows = rows.assign(layer="", fold=0)
    rows = rows[(rows["fold"] == 0) & (rows["task"] == rows["task"].iloc[0])]
    return {str(layer): own for layer, own in rows.groupby("layer", sort=False)}


def declared_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """Those that all models share."""
    for plot in _plots(results, benchmark).values():
        if plot.kind in OF_ONE_MODEL or not (models := results.complete(benchmark)):
            continue
        if not (parts := _parts(results, benchmark, plot, models[0])):
            continue
        caption = _PROMISES.sub("", plot.caption)
        if plot.kind == "intervals":
            draw = partial(declared, results, benchmark, plot.name)
            yield target_figure(results, benchmark, plot.name, caption, parts[""], draw)
        elif plot.kind == "curves":
            yield _curve_figure(results, benchmark, plot, caption, parts)
        else:
            longest = min(max(map(len, parts.values())), MAX_BARS)
            height = 0.13 * longest + 0.65
            shown = list(parts)[: 3 * int(drawing.HEIGHT / height)]
            figure, grid = panels(title(results, benchmark), len(shown), 3, height)
            for ax, part in zip(grid, shown, strict=True):
                declared(results, benchmark, plot.name, panel=part, ax=ax).set_title(short(part))
            yield Captioned(plot.name, caption + selection.left_out(shown, parts, "groups"), figure)


def models_with_figures(results: Results, benchmark: str) -> list[str]:
    kinds = {plot.kind for plot in _plots(results, benchmark).values()}
    return [] if kinds.isdisjoint(OF_ONE_MODEL) else results.complete(benchmark)


def cell_figures(results: Results, benchmark: str, model: str) -> Iterator[Captioned]:
    """Those of one model."""
    for plot in _plots(results, benchmark).values():
        if plot.kind not in OF_ONE_MODEL or not (parts := _parts(results, benchmark, plot, model)):
            continue
        first = next(iter(parts.values()))
        if plot.kind == "table":
            shown, across = list(parts), 2 if first.shape[1] <= 8 else 1
            height, titles = 0.14 * min(len(first), MAX_ROWS) + 0.9, plot.metrics
        else:
            height = 0.11 * min(first[plot.label].nunique(), MAX_BARS) + 0.8
            shown, across = _thinned(list(parts), 2 * int(drawing.HEIGHT / height)), 2
            titles = {layer: layer and f"Layer {layer}" for layer in shown}
        heading = f"{short(model, 60)} on {title(results, benchmark)}"
        figure, grid = panels(heading, len(shown), across, height)
        for ax, part in zip(grid, shown, strict=True):
            declared(results, benchmark, plot.name, model=model, panel=part, ax=ax)
            ax.set_title(titles[part])
        if plot.kind == "heatmap":
            shrink = min(2 / len(shown) + 0.2, 1)
            figure.colorbar(grid[0].collections[0], ax=grid, label=plot.value, shrink=shrink)
        yield Captioned(f"{plot.name}-{model}", f"{model}: {plot.caption}", figure, model)


def _curve_figure(
    results: Results, benchmark: str, plot: Plot, caption: str, parts: dict[str, Any]
) -> Captioned:
    across = max(map(len, plot.targets))
    # One long column is easier to read when folded.
    rows = [[*row, *[""] * across][:across] for row in plot.targets]
    across = 3 if across == 1 else min(across, 5)
    places = [target for row in rows for target in row][: MAX_PANELS // 3 * across]
    by_row = across == len(rows[0])
    figure, grid = panels(
        *(title(results, benchmark), len(places), across, panel_height(len(places) / across)),
        sharey="row" if by_row else False,
    )
    for ax, target in zip(grid, places, strict=True):
        if target in parts:
            declared(results, benchmark, plot.name, panel=target, ax=ax).set_title(short(target))
        ax.set_visible(target in parts)
    drawing.label_once(grid)
    shown = curves_and_levels(results, benchmark)
    caption += layers_caption(results, benchmark, figure, shown)
    caption += selection.left_out(parts.keys() & set(places), parts, "targets")
    return Captioned(plot.name, caption, drawing.with_legend(figure), shows=shown)


def _baselines(
    ax: Axes, results: Results, benchmark: str, plot: Plot, models: Sequence[str], target: str
) -> None:
    """One that is the same for every model and layer is a grey line; any other a thin curve."""
    marks = cycle([(0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)), (0, (1, 1, 1, 4))])
    dashes = dict(zip(dict.fromkeys(plot.metrics.values()), marks, strict=False))
    headline, styles = results.targets(benchmark)[target].metric, model_styles(results)
    for metric, label in plot.metrics.items():
        if metric == f"{headline}_chance":  # It is drawn already, under a plainer name.
            for line in (line for line in ax.lines if line.get_label() == "chance"):
                line.set_label(label)
            continue
        curves = {}
        for model in models:
            seeds = results.select(model=model, benchmark=benchmark)
            names = selection.layers_of(results, benchmark, model)
            found = [[cell.row(target, layer, metric) for layer in names] for cell in seeds]
            if names and all(map(all, found)):
                scores = [[row.score for row in own if row] for own in found]
                curves[model] = depths(names), np.mean(scores, axis=0)
        if not curves:
            continue
        style: dict[str, Any] = {"linestyle": dashes[label], "linewidth": 0.8}
        if np.ptp(values := np.concatenate([y for _, y in curves.values()])) < 1e-9:
            ax.axhline(values[0], color=drawing.GREY, label=label, **style)
            continue
        ax.plot([], color=drawing.GREY, label=label, **style)
        for model, (x, y) in curves.items():
            ax.plot(x, y, color=styles[model]["color"], **style)


def _table(ax: Axes, plot: Plot, parts: dict[str, pd.DataFrame], metric: str) -> None:
    """Every table has the same scale of colour, so that models can be compared by eye."""
    table = 100 * parts[metric].loc[_thinned(parts[metric].index, MAX_ROWS)].iloc[:, :MAX_COLUMNS]
    drawing.heat(ax, table, (0, 100)).set(cmap="Blues", norm=PowerNorm(0.5, 0, 100))
    for (y, x), value in np.ndenumerate(table.to_numpy()):
        text = "0" if value == 0 else "<0.1" if 0 < value < 0.05 else f"{value:.1f}"
        drawing.write_in(ax, x, y, text, dark=value > 36)
    _label(ax, dict(enumerate(table.columns)), table.index)
    ax.set_ylabel("Layer")


def _bars(ax: Axes, plot: Plot, parts: dict[str, pd.DataFrame], group: str) -> None:
    own, values = parts[group][:MAX_BARS], pd.concat(parts.values())[plot.value]
    drawn = ax.barh(range(len(own)), own[plot.value], color="0.55")
    ax.bar_label(drawn, fmt="%.1f", padding=2, fontsize=7)
    ax.set_yticks(range(len(own)), [short(label, 24) for label in own[plot.label]])
    ax.set_ylim(min(max(map(len, parts.values())), MAX_BARS) - 0.4, -0.6)
    ax.set(xlim=(min(values.min(), 0), 1.15 * max(values.max(), 1e-9)), xlabel=plot.value)


def _heatmap(ax: Axes, plot: Plot, parts: dict[str, pd.DataFrame], layer: str) -> None:
    every = pd.concat([own[plot.value] for own in parts.values()])
    limit = np.nan_to_num(every.abs().quantile(0.99)) or 1.0
    strips = list(parts[layer].groupby(plot.label, sort=False))[:MAX_BARS]
    values = pd.DataFrame([own[plot.value].to_numpy() for _, own in strips]).to_numpy(float)
    drawing.heat(ax, values, (-limit, limit))
    columns = {}
    if plot.group:
        names = strips[0][1][plot.group].to_numpy()
        for run in np.split(np.arange(len(names)), np.flatnonzero(names[1:] != names[:-1]) + 1):
            columns[run.mean()] = names[run[0]]
            ax.axvline(run[0] - 0.5, color="black", linewidth=0.6)
    _label(ax, columns, [name for name, _ in strips])


def _label(ax: Axes, columns: dict[Any, Any], rows: Sequence[Any]) -> None:
    names = [short(name, 24) for name in columns.values()]
    drawing.name_columns(ax, list(columns), names, room=40)
    ax.set_yticks(range(len(rows)), [short(name, 24) for name in rows])


def _thinned(names: Sequence[str], most: int) -> list[str]:
    kept = np.linspace(0, len(names) - 1, min(len(names), most)).round().astype(int)
    return [names[index] for index in kept]
