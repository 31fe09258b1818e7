"""What all figures share: the look, the grid of panels, the legend and the files.

A *plot* is a public function `name(results, benchmark, *, ..., ax=None) -> Axes`. It draws one
panel, and labels its lines for a legend. A *source* is `name_figures(results, benchmark)`: it puts
plots on `panels`, adds `with_legend`, and yields each figure as `Captioned`. Once a figure is
written, the pages know it as `Shown`.

Every figure is at most `WIDTH` wide. It takes its models from `selection.leading` and their styles
from `looks.model_styles`, draws intervals with `band` and the controls with `mark_baseline`, and
has a caption that names only what `has` finds in it.
"""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from harness.analysis.leaderboard import flags
from harness.analysis.results import Results
from harness.records.format import TargetDetail
from harness.report.figures.looks import Style
from harness.report.figures.selection import baseline

Size = tuple[float, float]
WIDTH = 7.0  # Inches: both columns of a journal's page.
HEIGHT = 9.2  # What is left of a page beside a title.
ROW = 0.118  # For one name along a y axis.
CHARACTERS = 100  # Of tick labels, that fit side by side in the whole width.
DPI = 200
GREY = "0.3"
BASELINE: Style = {"color": "black", "linestyle": (0, (1, 1.5)), "linewidth": 1}
BAND = "_band"  # A label that starts with an underscore stays out of legends.
_METRICS = {
    "r": "Pearson r",
    "partial_r": "Partial r",
    "r2": "Held-out R²",
    "unique_r2": "Unique R²",
    "accuracy": "Accuracy",
    "delta_loglik": "Δ log-lik. (nats)",
    "bits_per_byte": "Bits per byte",
    "selective_fraction": "Selective share",
}
_STYLE = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": False,
    "axes.axisbelow": True,
    "axes.titlesize": 8,
    "axes.titley": 1.0,  # Spares matplotlib a search for the place at every drawing.
    "grid.color": "#e8e8e8",
    "font.size": 8,
    "figure.titlesize": 9,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "lines.linewidth": 1.2,
    "lines.markeredgewidth": 0.8,
    "figure.constrained_layout.use": True,
    "svg.hashsalt": "harness",
    "pdf.fonttype": 42,
}
_FILES: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": None}, "pil_kwargs": {"compress_level": 2}},
    "svg": {"metadata": {"Date": None, "Creator": None}},
    "pdf": {"metadata": {"CreationDate": None, "Creator": None, "Producer": None}},
}


@dataclass(frozen=True)
class Captioned:
    name: str
    """Distinct among the benchmark's figures."""
    caption: str
    figure: Figure
    model: str | None = None
    """The model, for a figure of just one."""
    shows: Sequence[str] = ()
    """For a figure of several models: those on whose pages it stands too."""


@contextmanager
def styled() -> Iterator[None]:
    """Within `with`, new figures have the report's look, whatever your matplotlib settings."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `fit_fonts` tells of those.
        yield


def encoded(figure: Figure, suffix: str = "png") -> bytes:
    """The figure's file, with no date or version in it. It is laid out once, for all formats."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    buffer = io.BytesIO()
    with matplotlib.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)  # With any engine, even "none", it would be drawn twice.
        figure.savefig(buffer, format=suffix, dpi=DPI, **_FILES[suffix])
    return buffer.getvalue()


def axes(ax: Axes | None) -> Axes:
    """The caller's axes or, without any, those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    return ax


def panels(
    heading: str, count: int = 1, most: int = 1, height: float = 2.6, **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `height` inches high, in rows of at most `most` that are
    about equally full. `shared` may be `sharex` and `sharey`."""
    down = math.ceil(count / most)
    figure = Figure((WIDTH, height * down + 0.3))
    figure.suptitle(heading)
    grid = figure.subplots(down, math.ceil(count / down), squeeze=False, **shared).ravel()
    for spare in grid[count:]:
        spare.remove()
    return figure, list(grid[:count])


def across(grid: Sequence[Axes]) -> int:
    """How many of the panels stand in a row."""
    return sum(ax.get_subplotspec().is_first_row() for ax in grid)  # type: ignore[union-attr]


def label_once(grid: Sequence[Axes]) -> None:
    """Of a grid's equal axis labels, keep those at the left and at the foot."""
    columns, same_x = across(grid), len({ax.get_xlabel() for ax in grid} - {""}) == 1
    labels = [ax.get_ylabel() for ax in grid]
    for index, ax in enumerate(grid):
        if index % columns and labels[index] == labels[index - 1]:
            ax.set_ylabel("")
        if same_x and index + columns < len(grid):
            ax.set_xlabel("")


def with_legend(figure: Figure, handles: dict[str, Any] | None = None) -> Figure:
    """Adds a legend below the panels, by default of all that is labelled in them."""
    if handles := labelled(figure) if handles is None else handles:
        labels = [short(label, 60) for label in handles]
        fitting = max(int(19 * figure.get_figwidth() / (max(map(len, labels)) + 8)), 1)
        rows = math.ceil(len(labels) / fitting)
        columns = math.ceil(len(labels) / rows)
        figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=columns)
        figure.set_figheight(figure.get_figheight() + 0.15 * rows + 0.1)
    return figure


def labelled(figure: Figure) -> dict[str, Any]:
    """An artist for each label. Those that every panel has come last."""
    found = [zip(*ax.get_legend_handles_labels(), strict=True) for ax in figure.axes]
    pairs = [(label, handle) for own in found for handle, label in own]
    last = {label: index for index, (label, _) in enumerate(pairs)}
    handles = dict(reversed(pairs))
    return {label: handles[label] for label in sorted(last, key=last.__getitem__)}


def legend_label(name: str) -> str:
    """Matplotlib leaves a label out of legends if it starts with an underscore."""
    return "\N{ZERO WIDTH SPACE}" * name.startswith("_") + name


def short(name: object, most: int = 32) -> str:
    """Without its middle, since names tend to differ at their ends."""
    text = str(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def title(results: Results, *benchmarks: str, name: str = "") -> str:
    """The name, by default the first benchmark's, with what a reader must know of them all."""
    warnings = dict.fromkeys(flag for each in benchmarks for flag in flags(results, each))
    remark = f" ({'; '.join(warnings)})" if warnings else ""
    return textwrap.fill((name or benchmarks[0]) + remark, 90)


def metric_name(metric: str) -> str:
    return _METRICS.get(metric, metric)


def metric_label(detail: TargetDetail) -> str:
    return metric_name(detail.metric) + " (lower is better)" * detail.lower_is_better


def band(ax: Axes, x: Any, low: Any, high: Any, style: Style, alpha: float = 0.15) -> None:
    if len(x) == 1:
        bars(ax, x, low, high, style["color"], upright=True)
    elif (np.asarray(high) > np.asarray(low)).any():
        ax.fill_between(x, low, high, color=style["color"], alpha=alpha, linewidth=0, label=BAND)


def bars(ax: Axes, at: Any, low: Any, high: Any, colour: Any, *, upright: bool = False) -> None:
    """Intervals as thin lines."""
    if (np.asarray(high) > np.asarray(low)).any():
        draw = ax.vlines if upright else ax.hlines
        draw(at, low, high, colors=colour, linewidth=0.8, label=BAND)


def dots(style: Style) -> Style:
    return style | {"linestyle": "", "zorder": 3}


def has(figure: Figure, label: str = BAND) -> bool:
    """Whether a line or shape with this label is drawn, by default an interval."""
    return any(a.get_label() == label for ax in figure.axes for a in (*ax.lines, *ax.collections))


def mark_baseline(
    ax: Axes, results: Results, benchmark: str, target: str, *, upright: bool = False
) -> None:
    """The line to read a target's scores against: that of the controls, or of chance."""
    if found := baseline(results, benchmark, target):
        label, level = found
        draw = ax.axvline if upright else ax.axhline
        draw(level, label=label, **BASELINE)
        ax.update_datalim([(level, level)], updatex=upright, updatey=not upright)
        ax.autoscale_view()


def ticks(labels: Any, most: int) -> tuple[range, list[str]]:
    """The places and texts of evenly spaced labels, no more than `most`."""
    every = math.ceil(len(labels) / most)
    return range(0, len(labels), every), [short(label) for label in labels[::every]]


def name_columns(ax: Axes, places: Any, labels: Sequence[str], room: int = CHARACTERS) -> None:
    """`room` is how many characters fit side by side. Labels that need more are turned."""
    turn: dict[str, Any] = {}
    if len(labels) * (max(map(len, labels), default=0) + 1) > room:
        turn = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        if 3 * len(labels) > room:
            turn = {"rotation": 90, "fontsize": min(7, 4.7 * room / len(labels))}
    ax.set_xticks(places, labels, **turn)


def colour_scale(values: Any, centre: float = 0) -> tuple[float, float]:
    """The ends of a scale: equally far from `centre`, unless all values lie on one side of it."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if not (reach := max(centre - low, high - centre)):
        return centre, centre + 1
    return (centre - reach, centre + reach) if low < centre < high else (low, high)


def heat(ax: Axes, values: Any, limits: Size, centre: float = 0) -> QuadMesh:
    """Red above `centre` and blue below it if the scale spans that, and else dark to light. The
    first row is at the top. Cells are shapes, which stay sharp in print, unless they are many."""
    name = "RdBu_r" if limits[0] < centre < limits[1] else "viridis"
    cells = np.ma.masked_invalid(np.asarray(values, float))
    y, x = (np.arange(count + 1) - 0.5 for count in cells.shape)
    mesh = ax.pcolormesh(
        *(x, y, cells),
        cmap=matplotlib.colormaps[name].with_extremes(bad="#bbbbbb"),
        norm=Normalize(*limits),
        edgecolors="face",  # Or viewers of PDFs show seams.
        linewidth=0.05,
        rasterized=cells.size > 2000,
    )
    ax.set_ylim(y[-1], y[0])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return mesh


def write_in(ax: Axes, x: float, y: float, text: str, *, dark: bool) -> None:
    """A number in a cell of a heat map."""
    colour = "white" if dark else "black"
    ax.text(x, y, text, ha="center", va="center", size=7, color=colour, in_layout=False)
