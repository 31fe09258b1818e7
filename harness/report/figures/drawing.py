"""What all figures share: the look, the grid of panels, the legend and the files.

A *figure* is matplotlib's. With its name and caption it is `Captioned`, and once it is written, the
pages know it as `Shown`. A `Plot` is a benchmark's request for a figure.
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
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.analysis.cells import CellResult
from harness.analysis.comparison import estimate
from harness.analysis.leaderboard import flags
from harness.analysis.results import Results
from harness.analysis.sweeps import is_number
from harness.records.format import TargetDetail
from harness.report.pages.site import Shown

Size = tuple[float, float]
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
_NO_METADATA: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}


@dataclass(frozen=True)
class Captioned:
    name: str
    """Distinct among the benchmark's figures."""
    caption: str
    figure: Figure
    model: str | None = None
    """The model, for a figure of just one."""

    def write(self, stem: str, files: dict[str, bytes], **place: Any) -> Shown:
        """Put the figure's files into `files`. `place` says on which pages it stands."""
        for suffix in _NO_METADATA:
            files[f"{stem}.{suffix}"] = encoded(self.figure, suffix)
            self.figure.set_layout_engine("none")  # Laid out once, for all three.
        width, height = (round(100 * inches) for inches in self.figure.get_size_inches())
        return Shown(stem, self.caption, (width, height), model=self.model, **place)


@contextmanager
def styled() -> Iterator[None]:
    """The same look whatever the user's matplotlib settings."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def encoded(figure: Figure, suffix: str = "png") -> bytes:
    """The figure's file, with no date or version in it."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, dpi=130, metadata=_NO_METADATA[suffix])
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
    warnings = dict.fromkeys(flag for each in benchmarks for flag in flags(results, each))
    remark = f" ({'; '.join(warnings)})" if warnings else ""
    return textwrap.fill((name or benchmarks[0]) + remark, 70)


def metric_label(detail: TargetDetail) -> str:
    return detail.metric + " (lower is better)" * detail.lower_is_better


def grid(
    heading: str,
    count: int,
    across: int,
    panel: Size,
    margin: Size = (0, 0.4),
    least: Size = (6, 0),
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, at most `across` to a row.

    Its width and height in inches are those of the panels plus the `margin`, or the `least`.
    """
    across = min(count, across)
    down = math.ceil(count / across)
    width, height = panel[0] * across + margin[0], panel[1] * down + margin[1]
    figure = Figure((max(width, least[0]), max(height, least[1])))
    figure.suptitle(heading)
    return figure, [figure.add_subplot(down, across, index + 1) for index in range(count)]


def evenly(count: int, most: int) -> int:
    """How many panels to put in a row, up to `most`, so that the rows are about equally full."""
    return math.ceil(count / math.ceil(count / most))


def legend_height(entries: int) -> float:
    return 0.22 * entries + 0.8


def with_legend(figure: Figure, handles: dict[str, Any]) -> Figure:
    labels = [textwrap.fill(label, 28) for label in handles]
    figure.legend(list(handles.values()), labels, loc="outside right center")
    return figure


def band(axes: Axes, x: Any, low: Any, high: Any, style: dict[str, Any], alpha: float) -> None:
    axes.fill_between(x, low, high, color=style["color"], alpha=alpha, linewidth=0)


def mark_chance(axes: Axes, metric: str) -> None:
    """Keep 0 in view for partial r, which is read against it."""
    if metric == "partial_r":
        axes.axhline(0, color="0.3", linewidth=0.6)


def ticks(labels: Any, most: int) -> tuple[range, Any]:
    """The places and texts of evenly spaced labels, no more than `most`."""
    every = math.ceil(len(labels) / most)
    return range(0, len(labels), every), labels[::every]


def scored(
    seeds: Sequence[CellResult], target: str, metric: str, layer: str = "best"
) -> tuple[float, ...]:
    """The mean over seeds and the two ends of its interval. NaN for a hole."""
    found = estimate(seeds, target, layer, metric)
    return (found.score, *found.interval) if found else (np.nan,) * 3


def predictor(results: Results, benchmark: str) -> str | None:
    """Under `regression`, the output that is scored beside the layers, on no curve of them."""
    info = results.info(benchmark)
    return info.tasks[0].protocol.get("predictor") if info else None


def complete_scores(results: Results, benchmark: str) -> pd.DataFrame:
    """The scores of the models that have a result for every seed."""
    scores, models = results.scores, results.complete(benchmark)
    return scores[(scores["benchmark"] == benchmark) & scores["model"].isin(models)]
