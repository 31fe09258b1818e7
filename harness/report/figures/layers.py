"""Figures of scores by layer."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from harness.analysis.leaderboard import flags
from harness.analysis.results import Results
from harness.analysis.sweeps import is_number
from harness.records.format import TargetDetail

MAX_PANELS = 60
# Okabe and Ito's colours, which stay distinct under colour blindness, without the yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv"
_RAMPS = ("viridis", "copper", "plasma")
_STYLE = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "font.size": 9,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "svg.hashsalt": "harness",
    "pdf.fonttype": 42,
}


@contextmanager
def styled() -> Iterator[None]:
    """The same look whatever the user's matplotlib settings."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def encoded(figure: Figure, suffix: str = "png") -> bytes:
    """The figure's file, with no date or version in it."""
    blank: dict[str, dict[str, None]] = {
        "png": {"Software": None},
        "svg": {"Date": None, "Creator": None},
        "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
    }
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, dpi=130, metadata=blank[suffix])
    return buffer.getvalue()


def model_style(results: Results, model: str) -> dict[str, Any]:
    """A model looks the same in every figure. Along one long sweep, colours run dark to light."""
    sweeps = [sweep for sweep in results.sweeps if sweep.kind == "model"]
    for sweep, ramp in zip(sweeps, _RAMPS, strict=False):
        if model in sweep.entries and len(sweep.varied) == 1:
            [variable] = sweep.varied
            settings, own = sweep.settings(variable), sweep.entries[model].get(variable)
            if own in settings and sum(map(is_number, settings)) > 3:
                shade = 0.05 + 0.83 * settings.index(own) / (len(settings) - 1)
                return {"color": colormaps[ramp](shade), "marker": ".", "markersize": 5}
    return numbered_style(results.models.index(model))


def numbered_style(number: int) -> dict[str, Any]:
    turn, index = divmod(number, len(COLOURS))
    return {"color": COLOURS[index], "marker": _MARKERS[turn % len(_MARKERS)], "markersize": 3.5}


def title(results: Results, *benchmarks: str, name: str = "") -> str:
    """The name, by default the first benchmark's, with what a reader must know of them all."""
    warnings = dict.fromkeys(flag for each in benchmarks for flag in flags(results.info(each)))
    remark = f" ({'; '.join(warnings)})" if warnings else ""
    return textwrap.fill((name or benchmarks[0]) + remark, 70)


def metric_label(detail: TargetDetail) -> str:
    return detail.metric + " (lower is better)" * detail.lower_is_better


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    labels = [textwrap.fill(label, 28) for label in handles]
    figure.legend(list(handles.values()), labels, loc="outside right center")


def complete_scores(results: Results, benchmark: str) -> pd.DataFrame:
    """The scores of the models that have a result for every seed."""
    scores, models = results.scores, results.complete(benchmark)
    return scores[(scores["benchmark"] == benchmark) & scores["model"].isin(models)]


def layer_figure(results: Results, benchmark: str) -> Figure | None:
    """Score by layer, with the mean and SD over seeds: a panel for each headline target."""
    scores = complete_scores(results, benchmark)
    if (scores["layer"] == "best").all():
        return None
    targets = list(results.headline(benchmark).items())[:MAX_PANELS]
    across = min(len(targets), 3)
    down = math.ceil(len(targets) / across)
    height = max(4.0, 1.9 * down, 0.22 * scores["model"].nunique() + 0.8)
    figure = Figure(figsize=(7.5 if across == 1 else 2.8 * across + 2, height))
    handles: dict[str, Any] = {}
    for index, (target, metric) in enumerate(targets):
        axes = figure.add_subplot(down, across, index + 1)
        rows = scores[(scores["target"] == target) & (scores["metric"] == metric)]
        handles |= draw_layers(axes, results, rows)
        axes.set_ylabel(metric + " (lower is better)" * results.lower_is_better(benchmark))
        if target != "all":
            axes.set_title(target, fontsize=9)
    figure.suptitle(title(results, benchmark))
    add_legend(figure, handles)
    return figure


def draw_layers(axes: Axes, results: Results, rows: pd.DataFrame) -> dict[str, Line2D]:
    """A curve per model. One that has no layers is a level line."""
    depths, relative = layer_depths(rows)
    handles = {}
    for model, own in rows.groupby("model", sort=False):
        style = model_style(results, model)
        if model in depths:
            by_layer = own[own["layer"] != "best"].groupby("layer", sort=False)["score"]
            x, curve = depths[model], by_layer.agg(["mean", "std"])
            every = math.ceil(len(x) / 13)
            [handles[model]] = axes.plot(x, curve["mean"], linewidth=1.4, markevery=every, **style)
            low, high = curve["mean"] - curve["std"], curve["mean"] + curve["std"]
            axes.fill_between(x, low, high, color=style["color"], alpha=0.18, linewidth=0)
        else:
            best = own[own["layer"] == "best"]["score"]
            handles[model] = axes.axhline(best.mean(), linestyle="--", linewidth=1.2, **style)
            if len(best) > 1:
                band = best.mean() - best.std(), best.mean() + best.std()
                axes.axhspan(*band, color=style["color"], alpha=0.12, linewidth=0)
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
