"""Figures that explain a brain score: controls, subjects and regions, training, and probes."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from harness.analysis.results import Results
from harness.report.figures import drawing
from harness.report.figures.drawing import Captioned, grid, model_style, title, with_legend

MAX_PARTS = 40  # Regions, or subjects, in one figure.
_HATCHED: dict[str, Any] = {"fill": False, "hatch": "/////", "linewidth": 0}
Parts = dict[str, list[str]]


def explanation_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    scores, heading = drawing.complete_scores(results, benchmark), title(results, benchmark)
    predictor = drawing.predictor(results, benchmark)
    gain = results.gain[results.gain["benchmark"] == benchmark]
    gain = gain[gain["layer"] != predictor]
    tracking = results.tracking[results.tracking["benchmark"] == benchmark]
    if predictor:
        if results.complete(benchmark):
            caption = f"What each model's {predictor} adds to the baseline, with 95% intervals."
            measures = {"Measure": list(results.headline(benchmark))[:MAX_PARTS]}
            yield Captioned("added", caption, _by_part(heading, results, benchmark, measures))
    elif ((scores["metric"] == "unique_r2") & (scores["target"] == "all")).any():
        caption = (
            "What explains the score. Bars stack the held-out R² of the controls and what the "
            "model adds to them; the line is the model alone. Hatched parts are below zero. "
            "A bar is net of the cost of fitting and has no interval, so read partial r to see "
            "whether a model adds anything."
        )
        yield Captioned("explanation", caption, _explanation(heading, scores))
    info, parts = results.info(benchmark), _parts(results, benchmark)
    if parts and not (info and any(plot["kind"] == "intervals" for plot in info.plots)):
        caption = "The headline for each region and subject, with 95% intervals."
        yield Captioned("parts", caption, _by_part(heading, results, benchmark, parts))
    if ((gain["target"] == "all") & (gain["layer"] != "best")).any():
        caption = "How much training improves on the untrained seeds' mean, with 95% intervals."
        yield Captioned("gain", caption, _gain(heading, results, gain, parts))
    if len(tracking):
        caption = (
            "How each probe's score goes with this benchmark's (Pearson r over layers). Layers are "
            "not independent, so this describes and does not test."
        )
        yield Captioned("tracking", caption, _tracking(heading, tracking))


def _explanation(heading: str, scores: pd.DataFrame) -> Figure:
    rows = scores[scores["target"] == "all"]
    models = rows[rows["metric"] == "unique_r2"]["model"].unique()
    across = drawing.evenly(len(models), 4)
    figure, panels = grid(heading, len(models), across, (2.3, 2.2), (2, 0.8), (6.5, 0))
    for index, (axes, model) in enumerate(zip(panels, models, strict=True)):
        if index:
            axes.sharey(panels[0])
        handles = _draw_stack(axes, rows[rows["model"] == model])
        axes.set_title(textwrap.fill(model, 30), fontsize=9)
        if index % across:
            axes.set_ylabel("")
    return with_legend(figure, handles)


def _draw_stack(axes: Axes, rows: pd.DataFrame) -> dict[str, Any]:
    """One model's stack at each layer, from its rows for one target."""
    table = rows[rows["layer"] != "best"].pivot_table("score", "layer", "metric", sort=False)
    steps = [name for name in table if name.startswith("r2_step:")] or ["r2_controls"]
    shades = [str(grey) for grey in np.linspace(0.82, 0.4, len(steps))]
    x, bottom = np.arange(len(table)), np.zeros(len(table))
    handles: dict[str, Any] = {}
    for name, colour in zip([*steps, "unique_r2"], [*shades, drawing.COLOURS[0]], strict=True):
        part = table[name].to_numpy()
        axes.bar(x, part.clip(min=0), 0.8, bottom, color=colour)
        axes.bar(x, part.clip(max=0), 0.8, bottom, edgecolor=colour, **_HATCHED)
        label = {"r2_controls": "controls", "unique_r2": "unique to the model"}.get(name)
        handles[label or name.removeprefix("r2_step:")] = Patch(color=colour)
        bottom = bottom + part
    [handles["model alone"]] = axes.plot(
        x, table["r2"], "o-", color=drawing.COLOURS[1], markersize=3
    )
    axes.set_xticks(*drawing.ticks(table.index, 7))
    alone = len(x) == 1
    axes.set(xlabel="Layer", ylabel="Held-out R²", xlim=(-0.7 - alone, len(x) - 0.3 + alone))
    axes.use_sticky_edges = False
    axes.grid(False, axis="x")
    axes.axhline(0, color="0.3", linewidth=0.6)
    return dict(reversed(handles.items()))


def _parts(results: Results, benchmark: str) -> Parts:
    """The regions and subjects of a benchmark that has `all`, where there are several."""
    cells = results.select(benchmark=benchmark)
    targets = next((cell.record.targets for cell in cells if cell.status == "ok"), {})
    found = {
        "Region": [name for name, detail in targets.items() if detail.region],
        "Subject": [name for name, detail in targets.items() if detail.subject],
    }
    return {
        kind + f" (the first {MAX_PARTS} of {len(own)})" * (len(own) > MAX_PARTS): own[:MAX_PARTS]
        for kind, own in found.items()
        if len(own) > 1 and "all" in targets
    }


def _dots(axes: Axes, kind: str, names: Sequence[str], series: Sequence[tuple[dict, Any]]) -> None:
    """Each series has a style, and a score, low and high for every name."""
    for index, (style, values) in enumerate(series):
        x = np.arange(len(names)) + 0.7 * ((index + 0.5) / len(series) - 0.5)
        axes.vlines(x, values[:, 1], values[:, 2], color=style["color"], linewidth=0.8, alpha=0.55)
        axes.plot(x, values[:, 0], linestyle="", **style)
    labels = [name.removeprefix("subject:")[:24] for name in names]
    rotation, align = (45, "right") if sum(map(len, labels)) > 60 else (0, "center")
    axes.set_xticks(range(len(names)), labels, rotation=rotation, ha=align)
    axes.set_xticks(np.arange(len(names) - 1) + 0.5, minor=True)
    axes.grid(False, axis="x")
    axes.grid(True, axis="x", which="minor")
    axes.tick_params(which="minor", length=0)
    axes.axhline(0, color="0.3", linewidth=0.6)
    axes.set(xlabel=kind, xlim=(-0.5, len(names) - 0.5))


def _by_part(heading: str, results: Results, benchmark: str, parts: Parts) -> Figure:
    styles = {model: model_style(results, model) for model in results.complete(benchmark)}
    metric = next(iter(results.headline(benchmark).values()))
    least = 0, drawing.legend_height(len(styles))
    width = min(max(6.5, 0.05 * len(styles) * max(map(len, parts.values()))), 16)
    figure, panels = grid(heading, len(parts), 1, (width, 2.7), (2, 0.5), least)
    for axes, (kind, names) in zip(panels, parts.items(), strict=True):
        series = []
        for model, style in styles.items():
            seeds = results.select(model=model, benchmark=benchmark)
            series.append((style, np.array([drawing.scored(seeds, n, metric) for n in names])))
        _dots(axes, kind, names, series)
        axes.set_ylabel(metric)
    return with_legend(figure, {m: Line2D([], [], linestyle="", **styles[m]) for m in styles})


def _gain(heading: str, results: Results, gain: pd.DataFrame, parts: Parts) -> Figure:
    pairs, handles, bests = gain.groupby(["trained", "untrained"], sort=False), {}, []
    least = 0, 0.4 * len(pairs) + 0.8
    figure, (axes, *others) = grid(heading, len(parts) + 1, 1, (9, 2.5), (0, 0.5), least)
    for (trained, untrained), rows in pairs:
        style = model_style(results, untrained)
        curve = rows[(rows["target"] == "all") & (rows["layer"] != "best")]
        numbered = curve["layer"].str.isdecimal().all()
        x = curve["layer"].astype(int) if numbered else np.arange(len(curve))
        [handles[f"{trained} over {untrained}"]] = axes.plot(x, curve["gain"], **style)
        drawing.band(axes, x, curve["ci_low"], curve["ci_high"], style, 0.13)
        best = rows[rows["layer"] == "best"].set_index("target")
        bests.append((style, best[["gain", "ci_low", "ci_high"]]))
    axes.axhline(0, color="0.3", linewidth=0.6)
    axes.set_xlabel("Layer")
    axes.locator_params(axis="x", integer=True)
    for axes, (kind, names) in zip(others, parts.items(), strict=True):
        _dots(axes, kind, names, [(style, best.reindex(names).to_numpy()) for style, best in bests])
    for axes in figure.axes:
        axes.set_ylabel(f"Gain in {gain['metric'].iloc[0]}")
    return with_legend(figure, handles)


def _tracking(heading: str, tracking: pd.DataFrame) -> Figure:
    named = tracking["probe"].nunique() > 1
    probes = tracking["probe"] + ": " + tracking["target"] if named else tracking["target"]
    table = tracking.assign(probe=probes).pivot_table("r", "probe", "model", sort=False)
    size = 0.55 * max(table.shape[1], 4), 0.24 * len(table)
    figure, [axes] = grid(heading, 1, 1, size, (3.5, 2.6), (0, 0))
    image = axes.imshow(table, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for (y, x), value in np.ndenumerate(table.to_numpy()):
        if not np.isnan(value):
            colour = "white" if abs(value) > 0.6 else "black"
            axes.text(x, y, f"{value:z.2f}", ha="center", va="center", color=colour, fontsize=7.5)
    models = [textwrap.fill(name[:48], 24) or "all models" for name in table]
    axes.set_xticks(range(len(models)), models, rotation=40, ha="right")
    axes.set_yticks(range(len(table)), table.index)
    axes.grid(False)
    figure.colorbar(image, label="r with the brain score")
    return figure


def overview_figures(results: Results, model: str) -> Iterator[Captioned]:
    """For each benchmark that has `all`: the layer curve with its interval, and the explanation."""
    shown = []
    for benchmark in (name for name in results.benchmarks if model in results.complete(name)):
        seeds = results.select(model=model, benchmark=benchmark)
        if (detail := seeds[0].record.targets.get("all")) and len(detail.scores) > 2:
            shown.append((benchmark, seeds, detail))
    if not shown:
        return
    figure, style = Figure(figsize=(9, 2.5 * len(shown) + 0.3)), model_style(results, model)
    handles: dict[str, Any] = {}
    for index, (benchmark, seeds, detail) in enumerate(shown):
        predictor = drawing.predictor(results, benchmark)
        layers = [layer for layer in detail.scores if layer not in ("best", predictor)]
        found = [drawing.scored(seeds, "all", detail.metric, layer) for layer in layers]
        score, low, high = np.array(found).T
        axes = figure.add_subplot(len(shown), 2, 2 * index + 1)
        axes.plot(score, **style)
        drawing.band(axes, range(len(layers)), low, high, style, 0.15)
        drawing.mark_chance(axes, detail.metric)
        axes.set_xticks(*drawing.ticks(layers, 7))
        axes.set(xlabel="Layer", ylabel=detail.metric)
        axes.set_title(textwrap.fill(title(results, benchmark), 48), fontsize=9)
        rows = drawing.complete_scores(results, benchmark).query(
            "model == @model and target == 'all'"
        )
        if (rows["metric"] == "unique_r2").any() and not predictor:
            handles |= _draw_stack(figure.add_subplot(len(shown), 2, 2 * index + 2), rows)
    caption = "Score by layer with its 95% interval and, where there are controls, its explanation."
    yield Captioned("overview", caption, with_legend(figure, handles) if handles else figure, model)
