"""The figures of a comparison: curves, regions, maps and the features of changed examples."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator, StrMethodFormatter

from harness.analysis.changes.tables import Changes
from harness.base.errors import InputError
from harness.report.changes.maps import brain_map, titled
from harness.report.figures import drawing, selection
from harness.report.figures.drawing import WIDTH, Captioned, short, with_legend
from harness.report.figures.looks import COLOURS, Style

MAX_NAMED = 10  # Participants with a colour of their own.
MAX_MAPS = 20
MAX_BARS = 40
MAX_GROUPS = 12
_SIGNIFICANT = "_significant"


def change_figures(changes: Changes) -> Iterator[Captioned]:
    other, figure = changes.sorted_on_other_folds, titled(changes, (WIDTH, 3.2))
    difference_by_voxels(changes, ax=figure.add_subplot())
    caption = (
        "The mean difference over the k voxels that either model predicts best, ranked on "
        f"{'the other folds' if other else 'the same scores'}."
    )
    bands = f" Bands show the SD over {'folds' if other else 'seeds and folds'}."
    lean = (
        " Each fold trains on the others, so where little is predicted the left end still leans "
        "towards the model whose scores vary more."
    )
    sign = f" Above zero, {changes.pair.a} is better."
    caption += sign + bands * drawing.has(figure) + lean * other
    yield Captioned("curves", caption, with_legend(figure))
    placed = [each for each in changes.by_participant if each[0].coordinates is not None]
    regions = changes.regions["region"].nunique()
    if regions > 1 or not placed:
        figure = titled(changes, (WIDTH, max(0.18 * min(regions, MAX_BARS) + 1.1, 2.2)))
        difference_by_region(changes, ax=figure.add_subplot())
        caption = f"The mean difference in each region, for each participant.{sign}"
        if drawing.has(figure, _SIGNIFICANT):
            caption += " A filled point has a significant voxel."
        cut = f" Of {regions} regions, the {MAX_BARS} that differ most." * (regions > MAX_BARS)
        yield Captioned("regions", caption + cut, with_legend(figure))
    for index, (participant, table) in enumerate(placed[:MAX_MAPS]):
        figure, caption = brain_map(changes, participant, table)
        if index == MAX_MAPS - 1 and len(placed) > MAX_MAPS:
            caption += " For the maps of further participants, name them in `subjects`."
        yield Captioned(f"map-{index + 1}", caption, figure)
    if len(changes.examples):
        figure = titled(changes, (WIDTH, 2.6))
        changed_examples(changes, ax=figure.add_subplot())
        caption = (
            f"How much closer to the responses {changes.pair.a} is on each example.{sign} Examples "
            "beyond the dashed lines count as changed."
        )
        yield Captioned("examples", caption, figure)
    if len(changes.prevalence):
        yield _prevalence(changes)


def _colours(changes: Changes) -> dict[str, tuple[str, str]]:
    """Each participant's label and colour. A crowd is told apart only by who gave MEG."""
    people = [participant for participant, _ in changes.by_participant]
    if len(people) > MAX_NAMED:
        crowd = {False: ("participants", "0.6"), True: ("also MEG", COLOURS[1])}
        return {each.name: crowd[each.meg] for each in people}
    return {each.name: (each.label, COLOURS[index]) for index, each in enumerate(people)}


def _once(ax: Axes, label: str) -> str:
    """A label for the legend, unless it is there already."""
    label = drawing.legend_label(label)
    return "" if any(line.get_label() == label for line in ax.lines) else label


def _sided(changes: Changes, label: str) -> str:
    return f"{label}\n(above 0: {short(changes.pair.a, 24)} is better)"


def _difference(changes: Changes) -> str:
    return _sided(changes, f"Difference: {drawing.metric_name(changes.metric)}")


def difference_by_voxels(changes: Changes, *, ax: Axes | None = None) -> Axes:
    """For each participant, A less B over the k voxels that are best predicted."""
    ax, colours = drawing.axes(ax), _colours(changes)
    marker = "o" if changes.curves["k"].max() <= 12 else ""
    for name, own in changes.curves.groupby("participant", sort=False):
        (label, colour), k, mean = colours[str(name)], own["k"], own["difference"]
        ax.plot(k, mean, color=colour, lw=0.9, marker=marker, ms=2.5, label=_once(ax, label))
        if len(colours) <= MAX_NAMED:
            drawing.band(ax, k, mean - own["sd"], mean + own["sd"], {"color": colour}, 0.12)
    if len(colours) > 1:
        mean = changes.curves.groupby("k")["difference"].mean()
        ax.plot(mean, color="black", lw=1.8, marker=marker, markersize=3.5, label="mean")
    ax.axhline(0, **drawing.BASELINE)
    ax.set(xscale="log", xlabel="Best-predicted voxels, k", ylabel=_difference(changes))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(1, 1)))
    return ax


def difference_by_region(changes: Changes, *, ax: Axes | None = None) -> Axes:
    """A less B in each region and participant. A filled point has a significant voxel."""
    ax, table, colours = drawing.axes(ax), changes.regions, _colours(changes)
    means = table.groupby("region", sort=False)["difference"].mean()
    means = means[means.index.isin(means.abs().nlargest(MAX_BARS).index)]
    for index, (name, (label, colour)) in enumerate(colours.items()):
        own = table[(table["participant"] == name) & table["region"].isin(means.index)]
        y = means.index.get_indexer(own["region"]) + 0.6 * ((index + 0.5) / len(colours) - 0.5)
        x = own["difference"]
        style: Style = {"marker": "o", "ls": "", "ms": 3.5, "color": colour}
        ax.plot(x, y, mfc="none", label=_once(ax, label), **style)
        if (found := (own["a_better"] + own["b_better"] > 0).to_numpy()).any():
            ax.plot(x[found], y[found], label=_SIGNIFICANT, **style)
    if len(colours) > 1:
        ax.plot(means.to_numpy(), range(len(means)), "k|", ms=11, mew=1.8, label="mean")
    names = [short(name, 40) or "no region" for name in means.index]
    ax.set_yticks(range(len(means)), names if any(means.index) else ["all voxels"])
    ax.set(ylim=(len(means) - 0.5, -0.5), xlabel=_difference(changes))
    ax.axvline(0, **drawing.BASELINE)
    ax.grid(axis="y")
    return ax


def changed_examples(changes: Changes, *, ax: Axes | None = None) -> Axes:
    """A histogram of how much closer A is than B to each example's responses."""
    if (table := changes.examples).empty:
        raise InputError(f"The records of {changes.benchmark} keep no examples at these layers.")
    ax = drawing.axes(ax)
    ax.hist(-100 * table["change"].dropna(), bins=60, color="0.55", histtype="stepfilled")
    for side in (-100, 100):
        ax.axvline(side * changes.pair.threshold, color=drawing.GREY, linewidth=0.8, linestyle="--")
    label = f"Fall in distance (%): {table['changed'].sum():,} of {len(table):,} changed"
    ax.set(xlabel=_sided(changes, label), ylabel="Examples")
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return ax


def prevalence(changes: Changes, *, group: str | None = None, ax: Axes | None = None) -> Axes:
    """How common each feature of a `group`, such as `pos12`, is in the changed examples and in the
    rest, with the SD of a bootstrap."""
    if (table := changes.prevalence).empty:
        raise InputError(
            "No features of the examples were kept, or none changed. See the option `examples`."
        )
    groups = _feature_groups(table)
    names = groups[selection.known("group", group or next(iter(groups)), groups)]
    ax, y = drawing.axes(ax), np.arange(len(names))
    for name, shift, colour in (("changed", -0.2, COLOURS[1]), ("unchanged", 0.2, "0.7")):
        own = table[table["set"] == name].set_index("feature").loc[names]
        size, error = own["bootstrap_mean"], own["bootstrap_sd"].fillna(0)
        label = f"{name} ({own['examples'].iloc[0]:,})"
        ax.barh(y + shift, size, 0.4, color=colour, label=label)
        drawing.bars(ax, y + shift, size - error, size + error, "black")
    ax.set_yticks(y, [short(name.partition("/")[2] or name) for name in names])
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel="Mean per item")
    return ax


def _feature_groups(table: pd.DataFrame) -> dict[str, list[str]]:
    """The commonest features of each group."""
    sizes = table.groupby("feature")["bootstrap_mean"].sum().abs()
    groups = sizes.groupby(lambda name: name.partition("/")[0])
    return {str(group): sorted(own.nlargest(MAX_BARS).index) for group, own in groups}


def _prevalence(changes: Changes) -> Captioned:
    groups = dict(list(_feature_groups(changes.prevalence).items())[:MAX_GROUPS])
    heights = [len(names) + 0.4 for names in groups.values()]
    height = min(0.17 * sum(heights) + 0.4 * len(groups) + 0.8, drawing.HEIGHT)
    figure = titled(changes, (WIDTH, height))
    grid = figure.subplots(len(groups), squeeze=False, height_ratios=heights)[:, 0]
    for ax, (group, names) in zip(grid, groups.items(), strict=True):
        prevalence(changes, group=group, ax=ax).set_title(group * ("/" in names[0]), loc="left")
    drawing.label_once(list(grid))
    caption = (
        "The prevalence of each feature in the changed examples and in the rest: the mean"
        + " and SD" * drawing.has(figure)
        + f" of a bootstrap over blocks of {changes.pair.block}. This describes, and does not test."
    )
    if (shown := sum(map(len, groups.values()))) < (
        count := changes.prevalence["feature"].nunique()
    ):
        caption += f" It shows {shown} of the {count} features in prevalence.csv."
    return Captioned("prevalence", caption, with_legend(figure))
