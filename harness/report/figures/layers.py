"""Curves of scores by layer, and of training loss by epoch."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from harness.analysis.results import Results
from harness.report.figures import drawing
from harness.report.figures.drawing import COLOURS, Captioned, band, grid, legend_height, title

MAX_PANELS = 60
MAX_HEADS = 28
_DASHES = ("-", "--", ":", "-.")


def layer_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """A panel for each headline target, unless the benchmark declares a `layers` of its own."""
    scores, info = drawing.complete_scores(results, benchmark), results.info(benchmark)
    if predictor := drawing.predictor(results, benchmark):
        scores = scores[scores["layer"] != predictor]
    if (scores["layer"] == "best").all() or (info and "layers" in (p["name"] for p in info.plots)):
        return
    targets = list(results.headline(benchmark).items())[:MAX_PANELS]
    least = 7.5, max(4.0, legend_height(scores["model"].nunique()))
    figure, panels = grid(title(results, benchmark), len(targets), 3, (2.8, 1.9), (2, 0), least)
    handles: dict[str, Any] = {}
    for axes, (target, metric) in zip(panels, targets, strict=True):
        rows = scores[(scores["target"] == target) & (scores["metric"] == metric)]
        handles |= draw_layers(axes, results, rows)
        axes.set_ylabel(metric + " (lower is better)" * results.lower_is_better(benchmark))
        if target != "all":
            axes.set_title(target, fontsize=9)
        drawing.mark_chance(axes, metric)
    caption = (
        "Score by layer. Bands show the SD over seeds, which is no interval: each model's page has "
        "those."
    )
    if predictor:
        caption += (
            f" A curve is what each layer adds to the baseline and the model's {predictor}. A "
            "model with no curve has a level line at its headline."
        )
    yield Captioned("layers", caption, drawing.with_legend(figure, handles))


def draw_layers(axes: Axes, results: Results, rows: pd.DataFrame) -> dict[str, Line2D]:
    """A curve per model. One that has no layers is a level line."""
    depths, relative = layer_depths(rows)
    handles = {}
    for model, own in rows.groupby("model", sort=False):
        style = drawing.model_style(results, model)
        if model in depths:
            by_layer = own[own["layer"] != "best"].groupby("layer", sort=False)["score"]
            x, curve = depths[model], by_layer.agg(["mean", "std"])
            every = math.ceil(len(x) / 13)
            [handles[model]] = axes.plot(x, curve["mean"], linewidth=1.4, markevery=every, **style)
            band(axes, x, curve["mean"] - curve["std"], curve["mean"] + curve["std"], style, 0.18)
        else:
            best = own[own["layer"] == "best"]["score"]
            handles[model] = axes.axhline(best.mean(), linestyle="--", linewidth=1.2, **style)
            if len(best) > 1:
                ends = best.mean() - best.std(), best.mean() + best.std()
                axes.axhspan(*ends, color=style["color"], alpha=0.12, linewidth=0)
    axes.set_xlabel("Relative depth" if relative else "Layer")
    if not depths:
        axes.set_xticks([])
    elif not relative:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return handles


def layer_depths(rows: pd.DataFrame) -> tuple[dict[str, np.ndarray], bool]:
    """Where each model's layers lie on the x axis, and whether that is scaled from 0 to 1."""
    layers = rows[rows["layer"] != "best"].groupby("model", sort=False)["layer"].unique()
    depths = {model: _depths(names) for model, names in layers.items() if len(names) > 1}
    tops = [depth[-1] for depth in depths.values()]
    relative = bool(tops) and max(tops) > 3 * min(tops)
    return {model: x / (x[-1] if relative else 1) for model, x in depths.items()}, relative


def _depths(layers: Sequence[str]) -> np.ndarray:
    numbered = all(layer.isdecimal() for layer in layers)
    return np.array([int(layer) for layer in layers] if numbered else range(len(layers)), float)


def loss_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """For each model that is trained inside the folds: a panel per stage and a curve per head."""
    for model in results.models:
        cells = results.select(model=model, benchmark=benchmark)
        tables = [cell.table("losses") for cell in cells if cell.status == "ok"]
        if tables := [t for t in tables if {"stage", "head", "epoch", "loss"} <= set(t)]:
            figure = _losses(pd.concat(tables), f"{model} on {title(results, benchmark)}")
            caption = (
                "Training loss. Lines show the mean over folds and seeds, and bands their range."
            )
            yield Captioned(f"losses-{model}", f"{model}: {caption}", figure, model)


def _losses(losses: pd.DataFrame, heading: str) -> Figure:
    heads = list(dict.fromkeys(losses["head"]))[:MAX_HEADS]
    stages, handles = losses[losses["head"].isin(heads)].groupby("stage"), {}
    figure, panels = grid(
        heading, len(stages), 3, (3.2, 3), (2.5, 0), (0, legend_height(len(heads)))
    )
    for axes, (stage, rows) in zip(panels, stages, strict=True):
        for head, own in rows.groupby("head", sort=False):
            turn, colour = divmod(heads.index(head), len(COLOURS))
            curve = own.groupby("epoch")["loss"].agg(["mean", "min", "max"])
            style: dict[str, Any] = {"color": COLOURS[colour], "linestyle": _DASHES[turn]}
            [handles[str(head)]] = axes.plot(curve["mean"], marker=".", linewidth=1.2, **style)
            band(axes, curve.index, curve["min"], curve["max"], style, 0.12)
        if "full" in rows and 0 < rows["full"].mean() < 1:
            start = rows[rows["full"]]["epoch"].min() - 0.5
            handles["encoder unfrozen"] = axes.axvline(start, color="grey", linestyle=":")
        axes.set(xlabel="Epoch", ylabel="Loss", title=f"Stage {stage}" * (len(stages) > 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return drawing.with_legend(figure, handles)
