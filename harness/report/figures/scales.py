"""Places a variable's values along an axis, and names beside marks so that none overlap."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from harness.analysis.sweeps import Setting, is_number, written
from harness.report.figures.drawing import short

_CHARACTERS = 36  # Of tick labels, that fit side by side under a panel.


@dataclass(frozen=True)
class Scale:
    places: dict[Setting, float]
    """From 0 to 1, in the order of the settings."""
    logarithmic: bool
    breaks: Sequence[float]
    """Where distance means nothing: after 0 on a log scale, and between numbers and text."""

    def draw(self, axes: Axes, variable: str) -> None:
        worded = not any(map(is_number, self.places))
        margin = 0.5 / max(len(self.places) - 1, 1) if worded else 0.05
        axes.set_xlim(-margin, 1 + margin)
        labels = {place: textwrap.fill(written(x), 16) for x, place in self.places.items()}
        if worded and len(labels) * max(map(len, labels.values())) > _CHARACTERS:
            axes.set_xticks(list(labels), labels.values(), rotation=35, ha="right")
        else:
            shown = labels if worded else _thinned(labels)
            axes.set_xticks(list(shown), shown.values())
            axes.set_xticks(list(labels), minor=True)
        axes.set_xlabel(variable + " (log scale)" * self.logarithmic)
        for place in self.breaks:
            axes.text(
                *(place, 0, "//"),
                transform=axes.get_xaxis_transform(),
                ha="center",
                va="center",
                bbox={"facecolor": "white", "linewidth": 0, "pad": 0},
            )


def scale_of(settings: Sequence[Setting]) -> Scale:
    """For numbers in rising order and then text. A log scale is taken if it is much more even."""
    x = np.array([setting for setting in settings if is_number(setting)], float)
    logarithmic, breaks = False, []
    if len(x) > 2 and x[0] >= 0:
        logs = np.log(x[x > 0])
        step = max(np.median(np.diff(logs)), np.ptp(logs) / 8)
        logs = np.append([logs[0] - step] * int(x[0] == 0), logs)
        if logarithmic := bool(_unevenness(logs) < 0.7 * _unevenness(x)):
            breaks += [logs[0] + step / 2] * int(x[0] == 0)
            x = logs
    step, last = np.ptp(x) / min(len(x) - 1, 5) if len(x) > 1 else 1.0, x[-1] if len(x) else 0.0
    if 0 < len(x) < len(settings):
        breaks.append(last + step / 2)
    x = np.append(x, last + step * np.arange(1, len(settings) - len(x) + 1))
    span = np.ptp(x) or 1.0
    places = dict(zip(settings, ((x - x[0]) / span).tolist(), strict=True))
    return Scale(places, logarithmic, [(place - x[0]) / span for place in breaks])


def _unevenness(x: np.ndarray) -> float:
    """The mean distance from equal spacing, as a share of the axis."""
    return float(np.abs((x - x[0]) / np.ptp(x) - np.linspace(0, 1, len(x))).mean())


def _thinned(labels: dict[float, str]) -> dict[float, str]:
    """Those that fit, with both ends first in line."""
    kept: dict[float, str] = {}
    for place in (min(labels), max(labels), *labels):
        widths = {other: (len(labels[place]) + len(text)) / 2 + 1 for other, text in kept.items()}
        if all(abs(place - other) * _CHARACTERS >= width for other, width in widths.items()):
            kept[place] = labels[place]
    return dict(sorted(kept.items()))


def name_levels(axes: Axes, levels: Sequence[tuple[str, float, str]]) -> None:
    """Write each (name, height, colour) to the right of the panel, once its limits are final."""
    low, high = axes.get_ylim()
    ordered, gap = sorted(levels, key=lambda level: level[1]), 0.06
    steps = gap * np.arange(len(ordered))
    wanted = np.array([(height - low) / (high - low) for _, height, _ in ordered]) - steps
    up, down = np.maximum.accumulate(wanted), np.minimum.accumulate(wanted[::-1])[::-1]
    places = ((up + down) / 2).clip(0, 1 - steps.max(initial=0)) + steps
    for (name, height, colour), place in zip(ordered, places, strict=True):
        axes.annotate(
            short(name, 20),
            xy=(1, (height - low) / (high - low)),
            xytext=(1.04, place),
            xycoords="axes fraction",
            va="center",
            color=colour,
            fontsize=7,
            arrowprops={"arrowstyle": "-", "color": colour, "lw": 0.6, "relpos": (0, 0.5)}
            | {"shrinkA": 0, "shrinkB": 0, "patchA": None},
        )
