"""The figure of a benchmark's score against the models' bits per byte and parameters."""

import textwrap
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from harness.analysis.quality import BITS
from harness.analysis.results import Results
from harness.report.figures import drawing
from harness.report.figures.drawing import Captioned, model_style, title

MAX_CORPORA = 3
CAPTION = (
    "The headline against each model's quality or size, with 95% intervals. Hollow marks are "
    "untrained."
)


def quality_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """Bits per byte need two models to be worth a panel, and parameters alone three sizes."""
    table = results.quality[results.quality["benchmark"] == benchmark]
    corpora = [rows for _, rows in table.groupby("corpus", sort=False) if len(rows) > 1]
    panels = [(BITS, rows) for rows in corpora[:MAX_CORPORA]]
    sized = table.dropna(subset="parameters").drop_duplicates("model")
    if sized["parameters"].nunique() > (1 if panels else 2):
        panels.append(("parameters", sized))
    if not panels:
        return
    size = 3.6, max(3.6, drawing.legend_height(table["model"].nunique()))
    heading, count, handles = title(results, benchmark), len(panels), dict[str, Any]()
    figure, (first, *others) = drawing.grid(heading, count, count, size, (2.2, 0), (0, 0))
    for axes in others:
        axes.sharey(first)
    for axes, (column, rows) in zip(figure.axes, panels, strict=True):
        handles |= _draw(axes, results, rows, column)
    cells = results.select(model=table["model"].iloc[0], benchmark=benchmark)
    first.set_ylabel(drawing.metric_label(cells[0].record.targets["all"]))
    handles = {model: handles[model] for model in results.models if model in handles}
    yield Captioned("quality", CAPTION, drawing.with_legend(figure, handles))


def _draw(axes: Axes, results: Results, rows: pd.DataFrame, column: str) -> dict[str, Any]:
    handles = {}
    for row in rows.to_dict("records"):
        x, y = row[column], row["score"]
        style: dict[str, Any] = model_style(results, row["model"]) | {"markersize": 7, "zorder": 3}
        if row["trained"] is False:
            style["markerfacecolor"] = "white"
        bars: dict[str, Any] = {"color": style["color"], "linewidth": 1, "alpha": 0.5}
        axes.vlines(x, row["ci_low"], row["ci_high"], **bars)
        if column == BITS:
            axes.hlines(y, row["bits_ci_low"], row["bits_ci_high"], **bars)
        [handles[row["model"]]] = axes.plot(x, y, linestyle="", **style)
    # Untrained models lie far from the rest, which a linear axis would crowd together.
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    steps = (1, 1.2, 1.5, 2, 3, 4, 5, 7) if high < 8 * low else (1, 3) if high < 1e3 * low else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(FuncFormatter(_short))
    axes.xaxis.set_minor_formatter(NullFormatter())
    if column == BITS:
        name = title(results, rows["corpus"].iloc[0])
        axes.set_xlabel(textwrap.fill(f"Bits per byte on {name}; lower is better", 48))
    else:
        axes.set_xlabel("Parameters")
    return handles


def _short(value: float, _: Any) -> str:
    """As model cards write it: 70M, 1.5B."""
    scale, unit = next(u for u in ((1e9, "B"), (1e6, "M"), (1e3, "K"), (0, "")) if value >= u[0])
    return f"{value / (scale or 1):.4g}{unit}"
