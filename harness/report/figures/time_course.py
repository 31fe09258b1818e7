"""Word-locked responses: the score by time from the word's onset, and by sensor."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.patches import Circle, Polygon

from harness.analysis.leaderboard import scored
from harness.analysis.results import Results
from harness.analysis.time_course import sensor_scores, time_bins
from harness.base.errors import InputError
from harness.report.figures import drawing, selection
from harness.report.figures.drawing import GREY, Captioned
from harness.report.figures.looks import Style, model_styles

MAX_REGIONS = 12
MAX_MAPS = 6
_INTRACRANIAL = ("ecog", "seeg", "dbs")


def time_course(
    results: Results,
    benchmark: str,
    *,
    models: Iterable[str] | None = None,
    region: str = "",
    layer: str | int = "best",
    ax: Axes | None = None,
) -> Axes:
    """Each model's score against time from the word's onset, over all sensors or one region's."""
    models, bins = (
        selection.models_of(results, benchmark, models),
        _bins(results, benchmark, region),
    )
    ax, styles, times = drawing.axes(ax), model_styles(results), list(bins)
    for model in models:
        layers = ["best", *selection.layers_of(results, benchmark, model)]
        own = selection.known(f"layer of {model}", str(layer), layers)
        score, low, high = _course(results, benchmark, model, region, own)
        style: Style = styles[model] | {"markevery": max(len(times) // 12, 1)}
        ax.plot(times, score, label=drawing.legend_label(model), **style)
        drawing.band(ax, times, low, high, style, min(0.15, 0.4 / len(models)))
    found = [selection.baseline(results, benchmark, target) for target in bins.values()]
    if known := [each for each in found if each]:
        levels = [each[1] if each else np.nan for each in found]
        ax.plot(times, levels, color="black", linestyle=(0, (1, 1.5)), lw=1, label=known[0][0])
    if times[0] <= 0 <= times[-1]:
        ax.axvline(0, color=GREY, linewidth=0.6, zorder=0)
    label = drawing.metric_label(results.targets(benchmark)[bins[times[0]]])
    ax.set(xlabel="Time from the word's onset (ms)", ylabel=label, title=drawing.short(region))
    return ax


def sensors(
    results: Results,
    benchmark: str,
    *,
    model: str | None = None,
    latency: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A model's score at each sensor, in the bin nearest to `latency` milliseconds. By default, the
    best model's at its peak. Sensors without a position are drawn in their file's order."""
    [model] = selection.models_of(
        results, benchmark, model or selection.ranked(results, benchmark)[:1]
    )
    times = np.array(list(_bins(results, benchmark, "")))
    if latency is None:
        latency = _peak(results, benchmark, model)
    latency = float(times[np.abs(times - latency).argmin()])
    if (table := _at_sensors(results, benchmark, model, latency)).empty:
        raise InputError(f"The record of {model} is compact, and has no sensors. Run its suite.")
    ax = drawing.axes(ax)
    _draw_sensors([ax], results, benchmark, {model: table}, latency)
    return ax


def _bins(results: Results, benchmark: str, region: str) -> dict[float, str]:
    if not (regions := time_bins(results.targets(benchmark))):
        raise InputError(f"{benchmark} has no time axis. With `rows: words`, `epoch` gives one.")
    return regions[selection.known("region", region, regions)]


def _course(
    results: Results, benchmark: str, model: str, region: str = "", layer: str = "best"
) -> np.ndarray:
    """The score and the ends of its interval, by bin."""
    seeds, details = results.select(model=model, benchmark=benchmark), results.targets(benchmark)
    targets = _bins(results, benchmark, region).values()
    return np.transpose([scored(seeds, t, details[t].metric, layer) for t in targets])


def _peak(results: Results, benchmark: str, model: str) -> float:
    best_of = np.nanargmin if results.lower_is_better(benchmark) else np.nanargmax
    return list(_bins(results, benchmark, ""))[best_of(_course(results, benchmark, model)[0])]


def _at_sensors(results: Results, benchmark: str, model: str, latency: float) -> pd.DataFrame:
    """A row for each dot: the mean over seeds, over the subjects who share a sensor outside the
    head, and over sensors in one place, as the three of a MEGIN helmet are."""
    table = sensor_scores(results, model=model, benchmark=benchmark)
    table = table[table["latency_ms"] == latency]
    inside = table["type"].isin(_INTRACRANIAL)
    table = table.assign(inside=inside, subject=table["subject"].where(inside, ""))
    keys = ["inside", "subject", "sensor"]
    table = table.groupby(keys, sort=False, as_index=False)[["x", "y", "score"]].mean()
    if table["x"].isna().all():
        return table
    return (
        table.round({"x": 3, "y": 3})
        .groupby(["inside", "x", "y"], as_index=False)[["score"]]
        .mean()
    )


def _draw_sensors(
    grid: list[Axes], results: Results, benchmark: str, tables: dict[str, pd.DataFrame], at: float
) -> None:
    """A panel for each model, on one scale."""
    label = drawing.metric_label(results.targets(benchmark)[_bins(results, benchmark, "")[at]])
    reach = max(table["score"].abs().max() for table in tables.values())
    dots = None
    for ax, (model, table) in zip(grid, tables.items(), strict=True):
        ax.set_title(f"{drawing.short(model)}, {at:g} ms")
        if table["x"].isna().all():
            ax.plot(table["score"].to_numpy(), **drawing.dots(model_styles(results)[model]))
            drawing.name_columns(ax, *drawing.ticks(table["sensor"].tolist(), 8), room=30)
            ax.set(xlabel="Sensor", ylabel=label)
            continue
        table = table.sort_values("score", key=abs)  # The strongest lie on top.
        size = 16 if table["inside"].any() else np.clip(3000 / len(table), 10, 60)
        dots = ax.scatter(
            *(table["x"], table["y"], size, table["score"]),
            cmap="RdBu_r",
            norm=Normalize(-reach, reach),
            edgecolors="0.5",
            linewidths=0.3,
            clip_on=False,
        )
        _outline(ax, table)
    if dots:
        ax.figure.colorbar(dots, ax=grid, label=label, shrink=0.8)


def _outline(ax: Axes, table: pd.DataFrame) -> None:
    """A head around sensors outside it, or the side of the brain under electrodes."""
    ax.set_aspect("equal")
    ax.margins(0.08)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set(visible=bool(table["inside"].all()), color="0.8")
    if table["inside"].all():
        sides = {
            -1: "Left hemisphere, front to the left",
            1: "Right hemisphere, front to the right",
        }
        shown = [text for side, text in sides.items() if (np.sign(table["x"]) == side).any()]
        ax.set_xlabel(shown[0] if len(shown) == 1 else "Left and right hemispheres, back to back")
        return
    radius = max(np.pi / 2, 1.08 * np.hypot(table["x"], table["y"]).max())
    nose = radius * np.array([(-0.12, 0.993), (0, 1.13), (0.12, 0.993)])
    for shape in (Circle((0, 0), radius), Polygon(nose, closed=False)):
        ax.add_patch(shape).set(fill=False, edgecolor=GREY, linewidth=0.6)
    ax.autoscale_view()


def time_course_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    models = selection.leading(results, benchmark)
    if not (models and (regions := time_bins(results.targets(benchmark)))):
        return
    heading, everyone = drawing.title(results, benchmark), results.complete(benchmark)
    named = [region for region in regions if region]
    for name, shown, where in (
        ("time-course", [""], "over all sensors"),
        ("time-course-regions", named[:MAX_REGIONS], "in each region"),
    ):
        if not shown:
            continue
        height = 2.6 if len(shown) == 1 else 1.9
        figure, grid = drawing.panels(heading, len(shown), 3, height, sharey=True)
        for ax, region in zip(grid, shown, strict=True):
            time_course(results, benchmark, models=models, region=region, ax=ax)
        drawing.label_once(grid)
        caption = f"The score in each time bin {where}, at the layers chosen for that bin."
        caption += " Bands are 95% intervals of single bins." * drawing.has(figure)
        caption += selection.left_out(models, everyone)
        caption += selection.left_out(shown, named if shown[0] else (), "regions")
        yield Captioned(name, caption, drawing.with_legend(figure), shows=models)
    yield from _sensor_figure(results, benchmark)


def _sensor_figure(results: Results, benchmark: str) -> Iterator[Captioned]:
    models, best = (
        selection.leading(results, benchmark, MAX_MAPS),
        selection.ranked(results, benchmark)[0],
    )
    peak = _peak(results, benchmark, best)
    tables = {model: _at_sensors(results, benchmark, model, peak) for model in models}
    if not (tables := {model: table for model, table in tables.items() if len(table)}):
        return
    across = 2 if any(table["inside"].any() for table in tables.values()) else 3
    heading = drawing.title(results, benchmark)
    figure, grid = drawing.panels(heading, len(tables), across, 2.2, sharey=True)
    _draw_sensors(grid, results, benchmark, tables, peak)
    drawing.label_once(grid)
    caption = (
        f"The score of each sensor at {peak:g} ms, where the time course of {best} peaks. That "
        "time was chosen on these scores, which flatters them."
    )
    caption += selection.left_out(tables, results.complete(benchmark))
    yield Captioned("sensors", caption, figure, shows=list(tables))
