"""Figures that explain a brain score: controls, subjects and regions, training, and probes."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from harness.analysis.comparison import estimate
from harness.analysis.results import Results
from harness.report.figures.layers import COLOURS, add_legend, complete_scores, model_style, title
from harness.report.figures.pictures import Picture

MAX_PARTS = 40  # Regions, or subjects, in one figure.


def analyses(results: Results, benchmark: str) -> Iterator[Picture]:
    scores = complete_scores(results, benchmark)
    gain = results.gain[results.gain["benchmark"] == benchmark]
    tracking = results.tracking[results.tracking["benchmark"] == benchmark]
    if (scores["metric"] == "unique_r2").any():
        caption = (
            "What explains the score. Bars stack the held-out R² of the controls and what the "
            "model adds to them; the line is the model alone. Hatched parts are below zero."
        )
        yield Picture("explanation", caption, _explanation(results, benchmark, scores))
    if any(_parts(results, benchmark).values()):
        caption = "The headline for each region and subject, with 95% intervals."
        yield Picture("parts", caption, _by_part(results, benchmark))
    if ((gain["target"] == "all") & (gain["layer"] != "best")).any():
        caption = "How much training improves on the untrained seeds' mean, with 95% intervals."
        yield Picture("gain", caption, _gain(results, benchmark, gain))
    if len(tracking):
        caption = (
            "How each probe's score goes with this benchmark's (Pearson r over layers). Layers are "
            "not independent, so this describes and does not test."
        )
        yield Picture("tracking", caption, _tracking(results, benchmark, tracking))


def _explanation(results: Results, benchmark: str, scores: pd.DataFrame) -> Figure:
    rows = scores[scores["target"] == "all"]
    models = list(rows[rows["metric"] == "unique_r2"]["model"].unique())
    across = math.ceil(len(models) / math.ceil(len(models) / 4))
    down = math.ceil(len(models) / across)
    figure = Figure(figsize=(max(2.3 * across, 4.5) + 2, 2.2 * down + 0.8))
    handles: dict[str, Any] = {}
    for index, model in enumerate(models):
        axes = figure.add_subplot(down, across, index + 1, sharey=next(iter(figure.axes), None))
        handles = draw_explanation(axes, rows[rows["model"] == model])
        axes.set_title(textwrap.fill(model, 30), fontsize=9)
        if index % across:
            axes.set_ylabel("")
    figure.suptitle(title(results, benchmark))
    add_legend(figure, handles)
    return figure


def draw_explanation(axes: Axes, rows: pd.DataFrame) -> dict[str, Any]:
    """One model's stack at each layer, from its rows for one target."""
    table = rows[rows["layer"] != "best"].pivot_table("score", "layer", "metric", sort=False)
    steps = [name for name in table if name.startswith("r2_step:")] or ["r2_controls"]
    shades = [str(grey) for grey in np.linspace(0.82, 0.4, len(steps))]
    x, bottom = np.arange(len(table)), np.zeros(len(table))
    handles: dict[str, Any] = {}
    for name, colour in zip([*steps, "unique_r2"], [*shades, COLOURS[0]], strict=True):
        part = table[name].to_numpy()
        axes.bar(x, part.clip(min=0), 0.8, bottom, color=colour)
        axes.bar(
            x,
            part.clip(max=0),
            0.8,
            bottom,
            fill=False,
            hatch="/////",
            edgecolor=colour,
            linewidth=0,
        )
        label = {"r2_controls": "controls", "unique_r2": "unique to the model"}.get(name)
        handles[label or name.removeprefix("r2_step:")] = Patch(color=colour)
        bottom = bottom + part
    [handles["model alone"]] = axes.plot(x, table["r2"], "o-", color=COLOURS[1], markersize=3)
    every = math.ceil(len(x) / 7)
    axes.set_xticks(x[::every], table.index[::every])
    axes.set(
        xlabel="Layer",
        ylabel="Held-out R²",
        xlim=(-0.7 - (len(x) == 1), len(x) - 0.3 + (len(x) == 1)),
    )
    axes.use_sticky_edges = False
    axes.grid(False, axis="x")
    axes.axhline(0, color="0.3", linewidth=0.6)
    return dict(reversed(handles.items()))


def _parts(results: Results, benchmark: str) -> dict[str, list[str]]:
    """The regions and subjects of a benchmark that has `all`, where there are several."""
    cells = results.select(benchmark=benchmark)
    targets = next((cell.record.targets for cell in cells if cell.status == "ok"), {})
    found = {
        "Region": [name for name, detail in targets.items() if detail.region],
        "Subject": [name for name, detail in targets.items() if detail.subject],
    }
    return {
        k: names[:MAX_PARTS] for k, names in found.items() if len(names) > 1 and "all" in targets
    }


def _dots(
    axes: Axes, names: Sequence[str], series: Sequence[tuple[dict[str, Any], np.ndarray]], kind: str
) -> None:
    """Each series has a style, and a score, low and high for every name."""
    for index, (style, values) in enumerate(series):
        x = np.arange(len(names)) + 0.7 * ((index + 0.5) / len(series) - 0.5)
        axes.vlines(x, values[:, 1], values[:, 2], color=style["color"], linewidth=0.8, alpha=0.55)
        axes.plot(x, values[:, 0], linestyle="", **style)
    labels = [name.removeprefix("subject:")[:24] for name in names]
    slanted = sum(map(len, labels)) > 60
    axes.set_xticks(
        range(len(names)), labels, rotation=45 * slanted, ha="right" if slanted else "center"
    )
    axes.set_xticks(np.arange(len(names) - 1) + 0.5, minor=True)
    axes.grid(False, axis="x")
    axes.grid(True, axis="x", which="minor")
    axes.tick_params(which="minor", length=0)
    axes.axhline(0, color="0.3", linewidth=0.6)
    axes.set(xlabel=kind, xlim=(-0.5, len(names) - 0.5))


def _by_part(results: Results, benchmark: str) -> Figure:
    parts, models = _parts(results, benchmark), results.complete(benchmark)
    metric = results.headline(benchmark)["all"]
    width = min(max(6.5, 0.05 * len(models) * max(map(len, parts.values()))), 16)
    figure = Figure(figsize=(width + 2, max(2.7 * len(parts) + 0.5, 0.22 * len(models) + 0.8)))
    for index, (kind, names) in enumerate(parts.items()):
        series = []
        for model in models:
            cells = results.select(model=model, benchmark=benchmark)
            found = [estimate(cells, name, "best", metric) for name in names]
            values = [(e.score, *e.interval) if e else (np.nan,) * 3 for e in found]
            series.append((model_style(results, model), np.array(values)))
        _dots(axes := figure.add_subplot(len(parts), 1, index + 1), names, series, kind)
        axes.set_ylabel(metric)
    figure.suptitle(title(results, benchmark))
    add_legend(figure, {m: Line2D([], [], linestyle="", **model_style(results, m)) for m in models})
    return figure


def _gain(results: Results, benchmark: str, gain: pd.DataFrame) -> Figure:
    parts = _parts(results, benchmark)
    pairs = dict(list(gain.groupby(["trained", "untrained"], sort=False)))
    figure = Figure(figsize=(9, max(2.5 * (len(parts) + 1) + 0.5, 0.4 * len(pairs) + 0.8)))
    axes, handles = figure.add_subplot(len(parts) + 1, 1, 1), {}
    for (trained, untrained), rows in pairs.items():
        style = model_style(results, untrained)
        curve = rows[(rows["target"] == "all") & (rows["layer"] != "best")]
        numbered = curve["layer"].str.isdecimal().all()
        x = curve["layer"].astype(int) if numbered else np.arange(len(curve))
        [handles[f"{trained} over {untrained}"]] = axes.plot(x, curve["gain"], **style)
        axes.fill_between(
            x, curve["ci_low"], curve["ci_high"], color=style["color"], alpha=0.13, linewidth=0
        )
    axes.axhline(0, color="0.3", linewidth=0.6)
    axes.set_xlabel("Layer")
    axes.locator_params(axis="x", integer=True)
    for index, (kind, names) in enumerate(parts.items()):
        series = [
            (
                model_style(results, untrained),
                rows[rows["layer"] == "best"]
                .set_index("target")
                .reindex(names)[["gain", "ci_low", "ci_high"]]
                .to_numpy(),
            )
            for (_, untrained), rows in pairs.items()
        ]
        _dots(figure.add_subplot(len(parts) + 1, 1, index + 2), names, series, kind)
    for axes in figure.axes:
        axes.set_ylabel(f"Gain in {gain['metric'].iloc[0]}")
    figure.suptitle(title(results, benchmark))
    add_legend(figure, handles)
    return figure


def _tracking(results: Results, benchmark: str, tracking: pd.DataFrame) -> Figure:
    named = tracking["probe"].nunique() > 1
    probes = tracking["probe"] + ": " + tracking["target"] if named else tracking["target"]
    table = tracking.assign(probe=probes).pivot_table("r", "probe", "model", sort=False)
    figure = Figure(figsize=(3.5 + 0.55 * max(table.shape[1], 4), 2.6 + 0.24 * len(table)))
    axes = figure.add_subplot()
    image = axes.imshow(table, cmap=colormaps["RdBu_r"], vmin=-1, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(table.to_numpy()):
        if not np.isnan(value):
            colour = "white" if abs(value) > 0.6 else "black"
            axes.text(
                column, row, f"{value:z.2f}", ha="center", va="center", color=colour, fontsize=7.5
            )
    axes.set_xticks(
        range(table.shape[1]),
        [textwrap.fill(name[:48], 24) or "all models" for name in table],
        rotation=40,
        ha="right",
    )
    axes.set_yticks(range(len(table)), table.index)
    axes.grid(False)
    figure.colorbar(image, label="r with the brain score")
    figure.suptitle(title(results, benchmark))
    return figure


def model_overview(results: Results, model: str) -> Picture | None:
    """For each benchmark that has `all`: the layer curve with its interval, and the explanation."""
    details = {
        benchmark: results.select(model=model, benchmark=benchmark)[0].record.targets.get("all")
        for benchmark in results.benchmarks
        if model in results.complete(benchmark)
    }
    shown = [
        benchmark for benchmark, detail in details.items() if detail and len(detail.scores) > 2
    ]
    if not shown:
        return None
    figure = Figure(figsize=(9, 2.5 * len(shown) + 0.3))
    handles: dict[str, Any] = {}
    for index, benchmark in enumerate(shown):
        cells = results.select(model=model, benchmark=benchmark)
        detail, style = cells[0].record.targets["all"], model_style(results, model)
        layers = [layer for layer in detail.scores if layer != "best"]
        found = [estimate(cells, "all", layer, detail.metric) for layer in layers]
        score, low, high = np.array([(e.score, *e.interval) for e in found if e]).T
        rows = complete_scores(results, benchmark).query("model == @model and target == 'all'")
        axes = figure.add_subplot(len(shown), 2, 2 * index + 1)
        axes.plot(score, **style)
        axes.fill_between(
            range(len(layers)), low, high, color=style["color"], alpha=0.15, linewidth=0
        )
        every = math.ceil(len(layers) / 7)
        axes.set_xticks(range(0, len(layers), every), layers[::every])
        axes.set(xlabel="Layer", ylabel=detail.metric)
        axes.set_title(textwrap.fill(title(results, benchmark), 48), fontsize=9)
        if (rows["metric"] == "unique_r2").any():
            handles |= draw_explanation(figure.add_subplot(len(shown), 2, 2 * index + 2), rows)
    if handles:
        add_legend(figure, handles)
    caption = "Score by layer with its 95% interval and, where there are controls, its explanation."
    return Picture("overview", caption, figure, model)
