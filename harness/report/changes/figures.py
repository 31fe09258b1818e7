"""The figures of a comparison: curves, regions, maps and the features of changed examples."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogFormatter, StrMethodFormatter

from harness.analysis.changes.tables import Changes
from harness.report.changes.maps import brain_map, titled
from harness.report.figures.drawing import COLOURS, Captioned, with_legend

MAX_NAMED = 10  # Participants with a colour of their own.
MAX_MAPS = 20
MAX_BARS = 40
MAX_GROUPS = 12


def change_figures(changes: Changes) -> Iterator[Captioned]:
    other, many = changes.sorted_on_other_folds, len(changes.participants) > MAX_NAMED
    caption = (
        "The mean difference over the k voxels that either model predicts best, ranked on "
        f"{'the other folds' if other else 'the same scores'}."
    )
    bands = f" Bands show the SD over {'folds' if other else 'seeds and folds'}."
    lean = (
        " Each fold trains on the others, so where little is predicted the left end still leans "
        "towards the model whose scores vary more."
    )
    yield Captioned("curves", caption + bands * (not many) + lean * other, _curves(changes))
    placed = [each for each in changes.by_participant if each[0].coordinates is not None]
    regions = changes.regions["region"].nunique()
    if regions > 1 or not placed:
        caption = (
            "The mean difference in each region, for each participant. A filled point has a "
            "significant voxel."
        )
        cut = f" Of {regions} regions, the {MAX_BARS} that differ most." * (regions > MAX_BARS)
        yield Captioned("regions", caption + cut, _regions(changes))
    for index, (participant, table) in enumerate(placed[:MAX_MAPS]):
        figure, caption = brain_map(changes, participant, table)
        if index == MAX_MAPS - 1 and len(placed) > MAX_MAPS:
            caption += " For the maps of further participants, name them in `subjects`."
        yield Captioned(f"map-{index + 1}", caption, figure)
    if len(changes.examples):
        caption = (
            "How each example's distance from the responses changes. Below zero, "
            f"{changes.pair.a} is closer. Examples beyond the dashed lines count as changed."
        )
        yield Captioned("examples", caption, _examples(changes))
    if len(changes.prevalence):
        yield _prevalence(changes)


def _colours(changes: Changes) -> dict[str, tuple[str, Any]]:
    """Each participant's label and colour. A crowd is told apart only by who gave MEG."""
    people = [participant for participant, _ in changes.by_participant]
    if len(people) > MAX_NAMED:
        crowd = {False: ("participants", "0.6"), True: ("also MEG", COLOURS[1])}
        return {each.name: crowd[each.meg] for each in people}
    palette = COLOURS if len(people) < len(COLOURS) else colormaps["tab10"](range(MAX_NAMED))
    return {each.name: (each.label, palette[index]) for index, each in enumerate(people)}


def _curves(changes: Changes) -> Figure:
    figure = titled(changes, (7.5, 4.2))
    axes, colours, handles = figure.add_subplot(), _colours(changes), dict[str, Any]()
    marker = "o" if changes.curves["k"].max() <= 12 else ""
    for name, own in changes.curves.groupby("participant", sort=False):
        (label, colour), k, mean = colours[str(name)], own["k"], own["difference"]
        [handles[label]] = axes.plot(k, mean, color=colour, lw=1, marker=marker, markersize=2.5)
        if len(colours) <= MAX_NAMED:
            axes.fill_between(k, mean - own["sd"], mean + own["sd"], color=colour, alpha=0.14, lw=0)
    if len(colours) > 1:
        mean = changes.curves.groupby("k")["difference"].mean()
        [handles["mean"]] = axes.plot(mean, color="black", lw=2, marker=marker, markersize=3.5)
    axes.axhline(0, color="0.3", linewidth=0.8, linestyle="--")
    axes.set(xscale="log", xlabel="Best-predicted voxels, k")
    axes.set_ylabel(f"Difference in {changes.metric}")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1, 1)))
    return with_legend(figure, handles)


def _regions(changes: Changes) -> Figure:
    table, colours = changes.regions, _colours(changes)
    means = table.groupby("region", sort=False)["difference"].mean()
    means = means[means.index.isin(means.abs().nlargest(MAX_BARS).index)]
    figure = titled(changes, (7.5, max(0.28 * len(means) + 1.4, 3.4)))
    axes, handles = figure.add_subplot(), dict[str, Any]()
    for index, (name, (label, colour)) in enumerate(colours.items()):
        own = table[(table["participant"] == name) & table["region"].isin(means.index)]
        y = means.index.get_indexer(own["region"]) + 0.6 * ((index + 0.5) / len(colours) - 0.5)
        found = (own["a_better"] + own["b_better"] > 0).to_numpy()
        for which, face in ((found, colour), (~found, "none")):
            style = {"marker": "o", "ls": "", "ms": 4, "color": colour, "mfc": face}
            [handles[label]] = axes.plot(own["difference"][which], y[which], **style)
    if len(colours) > 1:
        style = {"marker": "|", "ls": "", "ms": 13, "mew": 2, "color": "black"}
        axes.plot(means.to_numpy(), range(len(means)), **style)
        handles["mean"] = Line2D([], [], **style)
    names = [textwrap.shorten(name, 40) or "no region" for name in means.index]
    axes.set_yticks(range(len(means)), names if any(means.index) else ["all voxels"])
    axes.set(ylim=(len(means) - 0.5, -0.5), xlabel=f"Difference in {changes.metric}")
    axes.axvline(0, color="0.3", linewidth=0.8, linestyle="--")
    return with_legend(figure, handles)


def _examples(changes: Changes) -> Figure:
    figure = titled(changes, (7.5, 3))
    axes, table = figure.add_subplot(), changes.examples
    axes.hist(100 * table["change"].dropna(), bins=60, color=COLOURS[0])
    for side in (-100, 100):
        axes.axvline(side * changes.pair.threshold, color="0.3", linewidth=0.8, linestyle="--")
    label = f"Change in distance (%): {table['changed'].sum():,} of {len(table):,} changed"
    axes.set(xlabel=label, ylabel="Examples")
    return figure


def _prevalence(changes: Changes) -> Captioned:
    table = changes.prevalence
    means, errors = (
        table.pivot_table(column, "feature", "set", dropna=False)
        for column in ("bootstrap_mean", "bootstrap_sd")
    )
    groups: dict[str, pd.Index] = {}
    for group, own in list(means.groupby(lambda name: name.partition("/")[0]))[:MAX_GROUPS]:
        groups[str(group)] = own.sum(axis=1).abs().nlargest(MAX_BARS).index.sort_values()
    heights = [len(names) + 0.4 for names in groups.values()]
    figure = titled(changes, (7.5, 0.24 * sum(heights) + 0.5 * len(groups) + 1))
    panels = figure.subplots(len(groups), squeeze=False, height_ratios=heights)[:, 0]
    counts, handles = table.groupby("set")["examples"].first(), dict[str, Any]()
    for axes, (group, names) in zip(panels, groups.items(), strict=True):
        y = np.arange(len(names))
        for name, shift, colour in (("changed", -0.2, COLOURS[1]), ("unchanged", 0.2, COLOURS[5])):
            size, error = means.loc[names, name], errors.loc[names, name].fillna(0)
            bars = axes.barh(y + shift, size, 0.4, xerr=error, color=colour, error_kw={"lw": 0.8})
            handles[f"{name} ({counts[name]:,})"] = bars
        axes.set_yticks(y, [name.partition("/")[2] or name for name in names])
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.set_title(group if "/" in names[0] else "", fontsize=9, loc="left")
        axes.grid(False, axis="y")
    panels[-1].set_xlabel("Mean per item")
    caption = (
        "The prevalence of each feature in the changed examples and in the rest: the mean and SD "
        f"of a bootstrap over blocks of {changes.pair.block}. This describes, and does not test."
    )
    if (shown := sum(map(len, groups.values()))) < len(means):
        caption += f" It shows {shown} of the {len(means)} features in prevalence.csv."
    return Captioned("prevalence", caption, with_legend(figure, handles))
