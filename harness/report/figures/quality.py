"""The figure of a benchmark's score against the models' bits per byte and parameters."""

import textwrap
from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from harness.analysis.leaderboard import bounded
from harness.analysis.quality import BITS
from harness.analysis.results import Results
from harness.report.figures import drawing, selection
from harness.report.figures.drawing import Captioned, title
from harness.report.figures.looks import Style, model_styles

MAX_CORPORA = 3
SIZE = "parameters"


def quality(
    results: Results, benchmark: str, *, against: str = SIZE, ax: Axes | None = None
) -> Axes:
    """Each model's headline against its `parameters`, or against its bits per byte on the benchmark
    named in `against`. Beyond the 12 best, models are grey."""
    selection.models_of(results, benchmark)
    tables = _tables(results, benchmark)
    rows = tables[selection.known("size or corpus", against, tables)]
    ax, styles, named = drawing.axes(ax), model_styles(results), _named(results, benchmark)
    x = rows[SIZE if against == SIZE else BITS].to_numpy(float)
    colours = [styles[model]["color"] if model in named else "0.8" for model in rows["model"]]
    for at, colour, row in zip(x, colours, rows.itertuples(), strict=True):
        style: Style = drawing.dots(styles[row.model]) | {"color": colour, "markersize": 5.5}
        if row.model not in named:
            style |= {"marker": "o", "markersize": 3, "zorder": 1}
        ax.plot(
            at, row.score, label=drawing.legend_label(row.model) * (row.model in named), **style
        )
    own = rows["model"].isin(named).to_numpy()
    rows, x, colours = rows[own], x[own], [c for c, kept in zip(colours, own, strict=True) if kept]
    detail = results.targets(benchmark)["all"]
    low, high = (bounded(detail.metric, *rows[end]) for end in ("ci_low", "ci_high"))
    drawing.bars(ax, x, low, high, colours, upright=True)
    ax.set(xlabel="Parameters", ylabel=drawing.metric_label(detail))
    if against != SIZE:
        drawing.bars(ax, rows["score"], rows["bits_ci_low"], rows["bits_ci_high"], colours)
        corpus = textwrap.fill(f"on {title(results, against)}", 36)
        ax.set_xlabel(f"Bits per byte (lower is better)\n{corpus}")
    # Untrained models lie far from the rest, which a linear axis would crowd together.
    ax.set_xscale("log")
    left, right = ax.get_xlim()
    span = right / left
    steps = (1, 1.2, 1.5, 2, 3, 4, 5, 7) if span < 8 else (1, 3) if span < 1e3 else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=steps))
    ax.xaxis.set_major_formatter(FuncFormatter(_short))
    ax.xaxis.set_minor_locator(NullLocator())
    return ax


def _tables(results: Results, benchmark: str) -> dict[str, pd.DataFrame]:
    """The models that have bits on each corpus, and last those that have a size."""
    table = results.quality[results.quality["benchmark"] == benchmark]
    sized = table.dropna(subset=SIZE).drop_duplicates("model")
    return dict([*table.groupby("corpus", sort=False), *[(SIZE, sized)] * bool(len(sized))])


def _named(results: Results, benchmark: str) -> list[str]:
    models = set(results.quality[results.quality["benchmark"] == benchmark]["model"])
    return selection.leading(results, benchmark, among=(m for m in results.models if m in models))


def quality_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """Bits per byte need two models to be worth a panel, and parameters alone three sizes."""
    tables = _tables(results, benchmark)
    shown = [name for name, rows in tables.items() if name != SIZE and len(rows) > 1][:MAX_CORPORA]
    if SIZE in tables and tables[SIZE][SIZE].nunique() > (1 if shown else 2):
        shown.append(SIZE)
    if not shown:
        return
    figure, grid = drawing.panels(title(results, benchmark), len(shown), 3, sharey=True)
    for ax, against in zip(grid, shown, strict=True):
        quality(results, benchmark, against=against, ax=ax)
    drawing.label_once(grid)
    rows, named = pd.concat([tables[name] for name in shown]), _named(results, benchmark)
    caption = "The headline against each model's quality or size"
    caption += ", with 95% intervals" * drawing.has(figure) + "."
    caption += " Hollow marks are untrained." * bool(rows["trained"].eq(False).any())
    if rows["model"].nunique() > len(named):
        caption += f" The best {len(named)} models, with any twins, are named, and the rest grey."
    found, order = drawing.labelled(figure), [*map(drawing.legend_label, named)]
    handles = {label: found[label] for label in order if label in found}
    yield Captioned("quality", caption, drawing.with_legend(figure, handles))


def _short(value: float, _: Any) -> str:
    """As model cards write it: 70M, 1.5B."""
    scale, unit = next(u for u in ((1e9, "B"), (1e6, "M"), (1e3, "K"), (0, "")) if value >= u[0])
    return f"{value / (scale or 1):.4g}{unit}"
