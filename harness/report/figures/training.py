"""What training adds to a score, and which probes go with it over layers."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from harness.analysis.results import Results
from harness.base.errors import InputError
from harness.report.figures import drawing, selection
from harness.report.figures.drawing import Captioned, short, title
from harness.report.figures.layers import depths, layer_axis
from harness.report.figures.looks import Style, model_styles
from harness.report.figures.targets import Spread, asked_targets

MAX_TRACKED = 24
MAX_NUMBERS = 200  # Cells of a heat map that have their value written in them.
Pairs = dict[tuple[str, str], pd.DataFrame]


def gain(
    results: Results,
    benchmark: str,
    *,
    models: Sequence[str] | None = None,
    target: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """By layer, how much each trained model beats its untrained twin, with the 95% interval."""
    pairs, target = (
        _pairs(results, benchmark, models),
        selection.target_of(results, benchmark, target),
    )
    ax, curves = drawing.axes(ax), []
    for (label, style), rows in zip(_styles(results, pairs).items(), pairs.values(), strict=True):
        curve = rows[(rows["target"] == target) & (rows["layer"] != "best")]
        curves.append(list(curve["layer"]))
        x, every = depths(curves[-1]), math.ceil(len(curve) / 13) or None
        ax.plot(x, curve["gain"], markevery=every, label=drawing.legend_label(label), **style)
        alpha = 0.22 / math.sqrt(len(pairs) + 1)
        drawing.band(ax, x, curve["ci_low"], curve["ci_high"], style, alpha)
    ax.axhline(0, **drawing.BASELINE)
    layer_axis(ax, curves)
    ax.set_ylabel(_label(results, benchmark, target))
    return ax


def gain_by_target(
    results: Results,
    benchmark: str,
    *,
    models: Sequence[str] | None = None,
    targets: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """As `by_target`, of how much each trained model's headline beats its untrained twin's."""
    spread = _spread(results, benchmark, models, targets)
    ax = spread.draw(drawing.axes(ax))
    spread.mark(ax, [0] * len(spread.targets), "")
    return ax


def _pairs(results: Results, benchmark: str, models: Sequence[str] | None) -> Pairs:
    """The rows of each pair that has one of `models`. By default, of the best trained models."""
    names = selection.models_of(results, benchmark, models)
    table = results.gain[results.gain["benchmark"] == benchmark]
    table = table[table["layer"] != selection.predictor(results, benchmark)]
    if not models:
        names = selection.leading(results, benchmark, among=table["trained"].unique())
    table = table[table["trained"].isin(names) | table["untrained"].isin(names)]
    if table.empty:
        raise InputError(
            f"No trained model here has an untrained twin on {benchmark}. Add the same entry "
            "with `init: untrained`."
        )
    pairs = list(table.groupby(["trained", "untrained"], sort=False))
    return dict(pairs if models else pairs[: selection.MAX_COLOURED])


def _styles(results: Results, pairs: Pairs) -> dict[str, Style]:
    """A trained model's own or, if it has several twins, its colour with each one's dash."""
    styles, trained = model_styles(results), [model for model, _ in pairs]
    return {
        (a if trained.count(a) == 1 else f"{a} over {b}"): (
            styles[a] if trained.count(a) == 1 else styles[b] | {"color": styles[a]["color"]}
        )
        for a, b in pairs
    }


def _label(results: Results, benchmark: str, target: str) -> str:
    return f"Gain: {drawing.metric_name(results.targets(benchmark)[target].metric)}"


def _spread(
    results: Results, benchmark: str, models: Sequence[str] | None, targets: Sequence[str] | None
) -> Spread:
    pairs, targets = _pairs(results, benchmark, models), asked_targets(results, benchmark, targets)
    bests = (rows[rows["layer"] == "best"].set_index("target") for rows in pairs.values())
    return Spread(
        _styles(results, pairs),
        targets,
        selection.target_kind(results, benchmark, targets),
        _label(results, benchmark, targets[0]),
        np.array([best[["gain", "ci_low", "ci_high"]].reindex(targets) for best in bests]),
        np.zeros(len(targets)),
    )


def gain_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    table = results.gain[
        (results.gain["benchmark"] == benchmark) & (results.gain["target"] == "all")
    ]
    if table["layer"].isin(["best", selection.predictor(results, benchmark)]).all():
        return
    pairs, heading = _pairs(results, benchmark, None), title(results, benchmark)
    trained = list(dict.fromkeys(model for model, _ in pairs))
    groups = [trained] if len(pairs) <= 2 else [[model] for model in trained]
    figure, grid = drawing.panels(heading, len(groups), 4, 2.0, sharey=True)
    for ax, models in zip(grid, groups, strict=True):
        gain(results, benchmark, models=models, ax=ax)
        ax.set_title(short(models[0], 26) * (len(groups) > 1))
    drawing.label_once(grid)
    what = "How much each trained model beats the mean of its untrained twin's seeds"
    cut = selection.left_out(trained, table["trained"].unique(), "trained models")
    caption = f"{what}, by layer." + " Bands are 95% intervals." * drawing.has(figure)
    yield Captioned("gain", caption + cut, drawing.with_legend(figure))

    spread = _spread(results, benchmark, None, None)
    if len(spread.targets) > 1 and np.isfinite(spread.values).any():
        figure, [ax] = drawing.panels(heading, height=spread.height)
        gain_by_target(results, benchmark, ax=ax)
        caption = f"{what}, for each {spread.kind.lower()}.{spread.caption(figure)}{cut}"
        if len(spread.targets) == selection.MAX_NAMED:
            caption += f" It shows the first {selection.MAX_NAMED}, and gain.csv has all."
        yield Captioned("gain-parts", caption, drawing.with_legend(figure))


def tracking(
    results: Results,
    benchmark: str,
    *,
    models: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A heat map of how each probe's score goes with this benchmark's, as r over layers."""
    table, ax = _tracked(results, benchmark, models), drawing.axes(ax)
    image = drawing.heat(ax, table, (-1, 1))
    for (y, x), value in np.ndenumerate(table.to_numpy()):
        if table.size <= MAX_NUMBERS and table.shape[1] <= 15 and not np.isnan(value):
            drawing.write_in(ax, x, y, f"{value:z.2f}", dark=abs(value) > 0.6)
    names = [short(name) or "all models" for name in table]
    drawing.name_columns(ax, range(len(names)), names)
    ax.set_yticks(range(len(table)), [short(name) for name in table.index])
    ax.set_ylabel("Probe")
    ax.figure.colorbar(image, ax=ax, label="r over layers")
    return ax


def _tracked(results: Results, benchmark: str, models: Sequence[str] | None) -> pd.DataFrame:
    names = selection.models_of(results, benchmark, models)
    rows = results.tracking[results.tracking["benchmark"] == benchmark]
    if not models:
        own = [model for model in rows["model"].unique() if model]
        names = ["", *selection.leading(results, benchmark, MAX_TRACKED, own)]
    if (rows := rows[rows["model"].isin(names)]).empty:
        raise InputError(f"No model has scores at four layers on both {benchmark} and a probe.")
    probes = (
        rows["probe"] + ": " + rows["target"] if rows["probe"].nunique() > 1 else rows["target"]
    )
    table = rows.assign(probe=probes).pivot_table("r", "probe", "model", sort=False)
    return table[: selection.MAX_NAMED]


def tracking_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    if (rows := results.tracking[results.tracking["benchmark"] == benchmark]).empty:
        return
    table = _tracked(results, benchmark, None)
    height = max(min(0.22 * len(table), 7.5), 0.9) + 1.1
    figure, [ax] = drawing.panels(title(results, benchmark), height=height)
    tracking(results, benchmark, ax=ax)
    caption = (
        "How each probe's score goes with this benchmark's (Pearson r over layers). Layers are "
        "not independent, so this describes and does not test."
    )
    caption += selection.left_out(set(table) - {""}, set(rows["model"]) - {""})
    caption += selection.left_out(table.index, rows.groupby(["probe", "target"]).groups, "probes")
    yield Captioned("tracking", caption, figure)
