"""Curves of scores by layer, and of training loss by epoch."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness.analysis.cells import CellResult, chosen_layer
from harness.analysis.leaderboard import scored
from harness.analysis.results import Results
from harness.base.errors import InputError
from harness.report.figures import drawing, selection
from harness.report.figures.drawing import Captioned, band, legend_label, panels, title
from harness.report.figures.looks import Style, model_styles, numbered_style

MAX_PANELS = 27
MAX_LEVELS = 4
MAX_HEADS = 28
CHOSEN = "_chosen"
_CHOICES = {
    "inner": "Each fold chose its layer on inner folds of its training data, without seeing the "
    "test scores drawn here. So the ring need not be at the curve's peak, and the table's score, "
    "which takes each fold from its own layer, need not lie on the curve.",
    "other-folds": "Each fold chose its layer on the other folds, without seeing its own test "
    "scores. So the ring need not be at the curve's peak, and the table's score, which takes each "
    "fold from its own layer, need not lie on the curve.",
    "test": "It was chosen on the test scores drawn here, which flatters it.",
}


def layers(
    results: Results,
    benchmark: str,
    *,
    models: Sequence[str] | None = None,
    target: str | None = None,
    relative: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Each model's score by layer, with its 95% interval and the line of the controls or chance.

    A ring marks the layer that most folds chose. A model without layers is a level line. With
    `relative`, each model's layers run from 0 to 1.
    """
    names = selection.models_of(results, benchmark, models)
    names = names if models else curves_and_levels(results, benchmark)
    target = selection.target_of(results, benchmark, target)
    ax, styles, detail = drawing.axes(ax), model_styles(results), results.targets(benchmark)[target]
    found = {model: selection.layers_of(results, benchmark, model) for model in names}
    curves = {model: own for model, own in found.items() if len(own) > 1}
    crowded = len(curves) > 4
    for model, own in curves.items():
        seeds = results.select(model=model, benchmark=benchmark)
        style: Style = styles[model] | ({"markersize": 2.2, "linewidth": 0.9} if crowded else {})
        x = depths(own) / (depths(own).max() if relative else 1)
        y, low, high = np.array([scored(seeds, target, detail.metric, k) for k in own]).T
        ax.plot(x, y, markevery=math.ceil(len(x) / 13), label=legend_label(model), **style)
        band(ax, x, low, high, style, 0.22 / math.sqrt(len(curves) + 1))
        if (chosen := chosen_layer(seeds, target)) in own:
            at = own.index(chosen)
            ring: Style = {"facecolors": "none", "edgecolors": style["color"], "linewidths": 1}
            ax.scatter(x[at], y[at], 24 if crowded else 56, zorder=4, label=CHOSEN, **ring)
    for model in (model for model in names if model not in curves):
        seeds = results.select(model=model, benchmark=benchmark)
        score = scored(seeds, target, detail.metric)[0]
        style = styles[model] | {"marker": "", "linewidth": 0.8, "zorder": 1.5}
        ax.axhline(score, label=legend_label(model), **style)
        ax.update_datalim([(0, score)], updatex=False)
    drawing.mark_baseline(ax, results, benchmark, target)
    ax.autoscale_view()
    ax.set_ylabel(drawing.metric_label(detail))
    if relative:
        ax.set_xlabel("Relative depth")
    else:
        layer_axis(ax, list(curves.values()))
    return ax


def curves_and_levels(results: Results, benchmark: str) -> list[str]:
    """As many of the models with layers, and of those without, as can be told apart."""
    deep = selection.layered(results, benchmark)
    flat = [model for model in results.complete(benchmark) if model not in deep]
    most = MAX_LEVELS if deep else selection.MAX_COLOURED
    curves = selection.leading(results, benchmark, among=deep)
    return curves + selection.leading(results, benchmark, most, flat)


def depths(names: Sequence[str]) -> np.ndarray:
    """Layers lie at their numbers or, if they are modules with names, in their order."""
    numbered = all(name.isdecimal() for name in names)
    return np.array([int(name) for name in names] if numbered else range(len(names)), float)


def layer_axis(ax: Axes, curves: Sequence[Sequence[str]]) -> None:
    named = not all(layer.isdecimal() for own in curves for layer in own)
    alike = all(own == curves[0] for own in curves)
    ax.set_xlabel("Layer, or place among the named layers" if named and not alike else "Layer")
    if not curves or (named and alike):
        drawing.name_columns(ax, *drawing.ticks(curves[0] if curves else [""], 8), room=20)
    else:
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def layers_caption(results: Results, benchmark: str, figure: Figure, shown: Sequence[str]) -> str:
    """What follows the first sentence under any figure of `layers`."""
    info, predictor = results.info(benchmark), selection.predictor(results, benchmark)
    choice = _CHOICES[info.tasks[0].protocol["layer_choice"]] if info else ""
    flat = set(shown) - set(selection.layered(results, benchmark))
    sentences = {
        "Bands are 95% intervals.": drawing.has(figure),
        f"A curve is what each layer adds to the controls and the model's {predictor}.": predictor,
        f"A ring marks the table's layer, the one chosen most often. {choice}": drawing.has(
            figure, CHOSEN
        ),
        "A model without a curve has a level line at its headline.": flat,
    }
    text = "".join(f" {sentence}" for sentence, holds in sentences.items() if holds)
    return text + selection.left_out(shown, results.complete(benchmark))


def declares_layers(results: Results, benchmark: str) -> bool:
    info = results.info(benchmark)
    return info is not None and any(plot["name"] == "layers" for plot in info.plots)


def layer_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """A panel for each headline target or, if there is just one, for each architecture."""
    if declares_layers(results, benchmark) or not selection.layered(results, benchmark):
        return
    shown, every = curves_and_levels(results, benchmark), list(results.headline(benchmark))
    targets, heading = every[:MAX_PANELS], title(results, benchmark)
    if len(targets) > 1:
        figure, grid = panels(heading, len(targets), 3, panel_height(len(targets) / 3))
        for ax, target in zip(grid, targets, strict=True):
            layers(results, benchmark, models=shown, target=target, ax=ax)
            ax.set_title(drawing.short(target))
    else:
        groups = _by_architecture(results, benchmark, shown)
        figure, grid = panels(heading, len(groups), 4, 2.0 if len(groups) > 2 else 2.7, sharey=True)
        for ax, (name, models) in zip(grid, groups, strict=True):
            layers(results, benchmark, models=models, ax=ax).set_title(drawing.short(name, 26))
    drawing.label_once(grid)
    caption = "The score by layer." + layers_caption(results, benchmark, figure, shown)
    caption += selection.left_out(targets, every, "targets")
    shows = shown if len(targets) > 1 else ()
    yield Captioned("layers", caption, drawing.with_legend(figure), shows=shows)


def panel_height(rows: float) -> float:
    return min(2.0, 8.6 / math.ceil(rows))


def _by_architecture(
    results: Results, benchmark: str, shown: Sequence[str]
) -> list[tuple[str, list[str]]]:
    """Each panel's title and models. The level lines are in every panel."""
    curves = [model for model in selection.layered(results, benchmark) if model in shown]
    levels = [model for model in shown if model not in curves]
    families: dict[str, list[CellResult]] = {}
    for cell in (results.select(model=model, benchmark=benchmark)[0] for model in curves):
        families.setdefault(cell.record.provenance.get("family", cell.model), []).append(cell)
    if len(curves) <= 3 or len(families) == 1:
        return [("", list(shown))]
    groups = []
    for cells in families.values():
        owner, *others = dict.fromkeys(results.twins.get(cell.model, cell.model) for cell in cells)
        name = cells[0].record.provenance.get("architecture", "") if others else owner
        groups.append((name, [*(cell.model for cell in cells), *levels]))
    return groups


def losses(
    results: Results, benchmark: str, model: str, *, stage: int = 1, ax: Axes | None = None
) -> Axes:
    """A tuned model's training loss by epoch: each head's mean and range over folds and seeds."""
    selection.known("benchmark", benchmark, results.benchmarks)
    table = _loss_table(results, benchmark, selection.known("model", model, results.models))
    if table.empty or stage not in set(table["stage"]):
        raise InputError(f"{model} has no training loss for stage {stage} on {benchmark}.")
    return _draw_losses(drawing.axes(ax), table, stage)


def _loss_table(results: Results, benchmark: str, model: str) -> pd.DataFrame:
    cells = results.select(model=model, benchmark=benchmark)
    tables = [cell.table("losses") for cell in cells if cell.status == "ok"]
    tables = [table for table in tables if {"stage", "head", "epoch", "loss"} <= set(table)]
    return pd.concat(tables) if tables else pd.DataFrame()


def loss_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """For each model that is trained inside the folds: a panel per stage and a curve per head."""
    for model in results.models:
        if len(table := _loss_table(results, benchmark, model)):
            figure = _losses(table, f"{drawing.short(model, 60)} on {title(results, benchmark)}")
            caption = f"{model}: Training loss, as the mean over folds and seeds."
            caption += " Their range is shaded." * drawing.has(figure)
            heads = table["head"].unique()
            caption += selection.left_out(heads[:MAX_HEADS], heads, "heads")
            yield Captioned(f"losses-{model}", caption, figure, model)


def _losses(table: pd.DataFrame, heading: str) -> Figure:
    stages = sorted(table["stage"].unique())
    figure, grid = panels(heading, len(stages), 3)
    for ax, stage in zip(grid, stages, strict=True):
        _draw_losses(ax, table, stage).set_title(f"Stage {stage}" * (len(stages) > 1))
    return drawing.with_legend(figure)


def _draw_losses(ax: Axes, table: pd.DataFrame, stage: int) -> Axes:
    heads = list(dict.fromkeys(table["head"]))[:MAX_HEADS]
    rows = table[(table["stage"] == stage) & table["head"].isin(heads)]
    for head, own in rows.groupby("head", sort=False):
        style = numbered_style(heads.index(head))
        curve = own.groupby("epoch")["loss"].agg(["mean", "min", "max"])
        ax.plot(curve["mean"], label=legend_label(str(head)), **style)
        band(ax, curve.index, curve["min"], curve["max"], style, 0.12)
    if "full" in rows and 0 < rows["full"].mean() < 1:
        start = rows[rows["full"]]["epoch"].min() - 0.5
        ax.axvline(start, color="grey", linestyle=":", label="encoder unfrozen")
    ax.set(xlabel="Epoch", ylabel="Loss")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax
