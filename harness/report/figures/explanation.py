"""What explains a brain score, and the figure of one model on every benchmark."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from harness.analysis.results import Results
from harness.base.errors import InputError
from harness.report.figures import drawing, selection
from harness.report.figures.drawing import Captioned, panels, short, title
from harness.report.figures.layers import CHOSEN, layers
from harness.report.figures.looks import model_styles

MAX_STACKS = 8
MAX_OVERVIEW = 15
_NEGATIVE = "_negative"
_ADDED = "added by the model, in its colour"


def explanation(
    results: Results, benchmark: str, model: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Bars that stack the held-out R² of the controls and what a model adds to them.

    There is a bar for each layer of `model` or, without one, for each model's headline.
    """
    names = selection.models_of(results, benchmark, model)
    if not (names := _explained(results, benchmark, names)):
        raise InputError(
            f"{benchmark} has no unique R² to draw, which needs `controls` and a ridge."
        )
    if model is None:
        names = [m for m in selection.ranked(results, benchmark) if m in names]
        bars = [(name, "best") for name in names[: selection.MAX_NAMED]]
    else:
        bars = [(model, k) for k in selection.layers_of(results, benchmark, model) or ["best"]]
    ax, styles = drawing.axes(ax), model_styles(results)
    table = _parts(results, benchmark, bars)
    own = [
        to_rgba(styles[m]["color"], 1 if styles[m]["linestyle"] == "-" else 0.5) for m, _ in bars
    ]
    steps = [name for name in table if name.startswith("r2_step:")] or ["r2_controls"]
    greys = [to_rgba(str(grey)) for grey in np.linspace(0.82, 0.45, len(steps))]
    x, bottom = np.arange(len(table)), np.zeros(len(table))
    for name, colour in zip([*steps, "unique_r2"], [*greys, own], strict=True):
        label = {"r2_controls": "controls", "unique_r2": _ADDED}.get(name)
        part = table[name].fillna(0).to_numpy()
        _boxes(ax, bottom, part.clip(min=0), label or name.removeprefix("r2_step:"), fc=colour)
        if (part < 0).any():
            _boxes(ax, bottom, part.clip(max=0), _NEGATIVE, fc="none", ec=colour, hatch="//////")
        bottom = bottom + part
    line = "-" if model else ""
    ax.plot(x, table["r2"], color="black", ls=line, lw=0.8, marker="o", ms=2, label="model alone")
    ax.axhline(0, color=drawing.GREY, linewidth=0.6)
    ax.update_datalim([(0, 0)])
    ax.autoscale_view()
    if model is None:
        drawing.name_columns(ax, x, [short(name) for name, _ in bars])
    else:
        drawing.name_columns(ax, *drawing.ticks([layer for _, layer in bars], 5), room=20)
    margin = 0.7 + (len(x) == 1)
    ax.set(xlabel="Layer" * bool(model), ylabel="Held-out R²", xlim=(-margin, len(x) - 1 + margin))
    return ax


def _explained(results: Results, benchmark: str, models: Sequence[str]) -> list[str]:
    """Those that have a unique R². Under `regression`, the gain in likelihood stands for it."""
    if selection.predictor(results, benchmark):
        return []
    firsts = (results.select(model=model, benchmark=benchmark)[0] for model in models)
    return [cell.model for cell in firsts if cell.row("all", "best", "unique_r2")]


def _parts(results: Results, benchmark: str, bars: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Each metric's mean over seeds, with a row for each model and layer."""
    first = results.select(model=bars[0][0], benchmark=benchmark)[0].record
    steps = dict.fromkeys(row.metric for row in first.scores if row.metric.startswith("r2_step:"))

    def mean(model: str, layer: str, metric: str) -> float:
        seeds = results.select(model=model, benchmark=benchmark)
        rows = [cell.row("all", layer, metric) for cell in seeds]
        return sum(row.score if row else np.nan for row in rows) / len(rows)

    metrics = [*steps, "r2_controls", "unique_r2", "r2"]
    return pd.DataFrame({metric: [mean(*bar, metric) for bar in bars] for metric in metrics})


def _boxes(ax: Axes, bottom: np.ndarray, height: np.ndarray, label: str, **style: Any) -> None:
    """As `Axes.bar`, in one artist, which draws many times faster."""
    x = np.arange(len(bottom))[:, None] + [-0.4, 0.4, 0.4, -0.4]
    y = bottom[:, None] + height[:, None] * [0, 0, 1, 1]
    ax.add_collection(PolyCollection([*np.stack([x, y], 2)], linewidth=0, label=label, **style))


def _caption(figure: Figure) -> str:
    return (
        "Bars stack the held-out R² of the controls and what the model adds to them, and black "
        "points are the model alone."
        + " Hatched parts are negative."
        * drawing.has(figure, _NEGATIVE)
        + " A bar is net of the cost of fitting and has no interval, so read the table to see "
        "whether a model adds anything."
    )


def explanation_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """By layer for the models that have layers, and at the headline if that leaves any out."""
    models = _explained(results, benchmark, results.complete(benchmark))
    if not models:
        return
    heading, deep = title(results, benchmark), selection.layered(results, benchmark)
    shown = selection.leading(results, benchmark, MAX_STACKS, (m for m in deep if m in models))
    if shown:
        figure, grid = panels(heading, len(shown), 4, 1.7 if len(shown) > 2 else 2.4, sharey=True)
        for ax, model in zip(grid, shown, strict=True):
            explanation(results, benchmark, model, ax=ax).set_title(short(model, 24))
        drawing.label_once(grid)
        caption = f"What explains each layer's score. {_caption(figure)}"
        caption += selection.left_out(shown, deep, "models with layers")
        yield Captioned("explanation", caption, drawing.with_legend(figure))
    if len(shown) < len(models):
        longest = max(len(short(model)) for model in models)
        figure, [ax] = panels(heading, height=2.2 + 0.05 * longest)
        explanation(results, benchmark, ax=ax)
        caption = f"What explains each model's headline. {_caption(figure)}"
        if len(models) > selection.MAX_NAMED:
            caption += f" It shows the best {selection.MAX_NAMED} of the {len(models):,} models."
        name = "explanation-headline" if shown else "explanation"
        yield Captioned(name, caption, drawing.with_legend(figure))


def overview_figures(results: Results, model: str) -> Iterator[Captioned]:
    """For each benchmark that has `all`: the model's layer curve, and its explanation."""
    every: list[tuple[str, bool]] = []
    for benchmark in results.benchmarks:
        seeds = results.select(model=model, benchmark=benchmark)
        whole = seeds and all(cell.status == "ok" for cell in seeds)
        if not (whole and "all" in seeds[0].record.targets):
            continue
        if len(selection.layers_of(results, benchmark, model)) > 1:
            every.append((benchmark, False))
            if _explained(results, benchmark, [model]):
                every.append((benchmark, True))
    if not (shown := every[:MAX_OVERVIEW]):
        return
    figure, grid = panels(short(model, 80), len(shown), 3, 1.8 if len(shown) > 2 else 2.2)
    for ax, (benchmark, stacked) in zip(grid, shown, strict=True):
        if stacked:
            explanation(results, benchmark, model, ax=ax)
        else:
            layers(results, benchmark, models=[model], ax=ax)
        ax.set_title(textwrap.fill(title(results, benchmark), 92 // drawing.across(grid)))
    caption = "The score by layer." + " Bands are 95% intervals." * drawing.has(figure)
    if drawing.has(figure, CHOSEN):
        caption += " A ring marks the layer chosen most often, which need not be the peak."
    if any(stacked for _, stacked in shown):
        caption += f" {_caption(figure)}"
    caption += selection.left_out(dict(shown), dict(every), "benchmarks")
    yield Captioned("overview", caption, drawing.with_legend(figure), model)
