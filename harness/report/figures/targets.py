"""Scores by region, subject, measure or class: for every model, and for every layer of one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.analysis.cells import chosen_layer
from harness.analysis.leaderboard import scored
from harness.analysis.results import Results
from harness.base.errors import InputError
from harness.report.figures import drawing, selection
from harness.report.figures.drawing import Captioned, short
from harness.report.figures.layers import CHOSEN
from harness.report.figures.looks import Style, model_styles
from harness.report.figures.selection import MAX_COLOURED, MAX_NAMED

MAX_DOTS = 80
MAX_MAPS = 6
_CLEAR = "_clear"


@dataclass(frozen=True)
class Spread:
    """Values of several models for several targets: dots while they fit, and else a heat map."""

    styles: dict[str, Style]
    """By the label of each model."""
    targets: Sequence[str]
    kind: str
    """What the targets are, such as `Region`."""
    label: str
    values: np.ndarray
    """(models, targets, 3): each value and the ends of its interval."""
    chance: np.ndarray
    """For each target, the value that means no effect."""

    @property
    def names(self) -> list[str]:
        return [short(name.removeprefix("subject:"), 44) for name in self.targets]

    @property
    def dotted(self) -> bool:
        count = len(self.styles)
        return count <= MAX_COLOURED and (count * len(self.targets) <= MAX_DOTS)

    @property
    def upright(self) -> bool:
        """Whether the targets lie along the x axis."""
        if self.dotted:
            return len(self.targets) * (max(map(len, self.names)) + 1) <= 2 * drawing.CHARACTERS
        return len(self.styles) >= len(self.targets)

    @property
    def height(self) -> float:
        count = len(self.styles)
        if self.dotted:
            row = max(drawing.ROW, 0.07 * count + 0.04)
            return 2.6 if self.upright else row * len(self.targets) + 0.8
        return drawing.ROW * max(count, len(self.targets), 12) + 1.3

    def draw(self, ax: Axes) -> Axes:
        (ax.set_xlabel if self.upright else ax.set_ylabel)(self.kind)
        return self._dots(ax) if self.dotted else self._heat(ax)

    def _dots(self, ax: Axes) -> Axes:
        count, order = len(self.targets), 1 if self.upright else -1
        for index, (name, style) in enumerate(self.styles.items()):
            at = np.arange(count) + 0.8 * ((index + 0.5) / len(self.styles) - 0.5)
            value, low, high = self.values[index].T
            drawing.bars(ax, at, low, high, style["color"], upright=self.upright)
            ax.plot(*(at, value)[::order], label=drawing.legend_label(name), **drawing.dots(style))
        for index in range(1, count, 2):
            shade = ax.axvspan if self.upright else ax.axhspan
            shade(index - 0.5, index + 0.5, color="0.95", linewidth=0, zorder=0)
        if self.upright:
            drawing.name_columns(ax, range(count), self.names)
            ax.set(xlim=(-0.5, count - 0.5), ylabel=self.label)
        else:
            ax.set_yticks(range(count), self.names)
            ax.set(ylim=(count - 0.5, -0.5), xlabel=self.label)
        return ax

    def _heat(self, ax: Axes) -> Axes:
        value, low, high = np.moveaxis(self.values, 2, 0)
        clear = (low > self.chance) | (high < self.chance)
        rows, columns = [short(name, 40) for name in self.styles], self.names
        if not self.upright:
            value, clear, rows, columns = value.T, clear.T, columns, rows
        centre = float(self.chance[0]) if np.ptp(self.chance) < 1e-9 else np.inf
        image = drawing.heat(ax, value, drawing.colour_scale(value, centre), centre)
        ax.figure.colorbar(image, ax=ax, label=self.label, shrink=min(18 / len(rows), 1))
        if clear.any():
            y, x = np.nonzero(clear)
            ax.scatter(x, y, s=7, c="white", ec="black", lw=0.4, label=_CLEAR)
        drawing.name_columns(ax, range(len(columns)), columns, room=70)
        ax.set_yticks(range(len(rows)), rows)
        return ax

    def mark(self, ax: Axes, levels: Sequence[float], label: str) -> None:
        """Among dots, a line for each target to read them against."""
        if self.dotted:
            at, draw = np.arange(len(levels)), ax.hlines if self.upright else ax.vlines
            draw(levels, at - 0.5, at + 0.5, label=label, **drawing.BASELINE)

    def caption(self, figure: Figure) -> str:
        if drawing.has(figure, _CLEAR):
            return (
                f" A dot marks a 95% interval that excludes {'chance' if self.chance.any() else 0},"
                " with no correction for their number."
            )
        return " Lines are 95% intervals." * drawing.has(figure)


def by_target(
    results: Results,
    benchmark: str,
    *,
    models: Sequence[str] | None = None,
    targets: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each model's headline for each of `targets`: by default the regions, or else the subjects.

    Up to 80 scores are dots with 95% intervals. More are a heat map, in which a dot marks an
    interval that excludes 0 or chance.
    """
    spread = _spread(results, benchmark, models, targets)
    ax = spread.draw(drawing.axes(ax))
    found = [selection.baseline(results, benchmark, target) for target in spread.targets]
    if lines := [line for line in found if line]:
        spread.mark(ax, [line[1] if line else np.nan for line in found], lines[0][0])
    return ax


def asked_targets(results: Results, benchmark: str, asked: Sequence[str] | None) -> list[str]:
    """Those that were asked for, checked, or else the regions or the subjects."""
    if asked:
        names = [asked] if isinstance(asked, str) else asked
        return [selection.target_of(results, benchmark, name) for name in names]
    regions = selection.regions_of(results, benchmark)
    subjects = selection.subjects_of(results, benchmark)
    return (regions if len(regions) > 1 else subjects or [*results.headline(benchmark)])[:MAX_NAMED]


def _metric_label(results: Results, benchmark: str, targets: Sequence[str]) -> str:
    details = results.targets(benchmark)
    return " or ".join(dict.fromkeys(drawing.metric_label(details[name]) for name in targets))


def _spread(
    results: Results, benchmark: str, models: Sequence[str] | None, targets: Sequence[str] | None
) -> Spread:
    names = selection.models_of(results, benchmark, models)
    if not models and len(names) > MAX_COLOURED:
        names = selection.ranked(results, benchmark)[:MAX_NAMED]
    targets, details = asked_targets(results, benchmark, targets), results.targets(benchmark)
    styles, seeds = (
        model_styles(results),
        [results.select(model=m, benchmark=benchmark) for m in names],
    )
    chances = (seeds[0][0].row(t, "best", f"{details[t].metric}_chance") for t in targets)
    return Spread(
        {model: styles[model] for model in names},
        targets,
        selection.target_kind(results, benchmark, targets),
        _metric_label(results, benchmark, targets),
        np.array([[scored(own, t, details[t].metric) for t in targets] for own in seeds]),
        np.array([row.score if row else 0.0 for row in chances]),
    )


def target_figure(
    results: Results,
    benchmark: str,
    name: str,
    caption: str,
    targets: Sequence[str],
    draw: Callable[..., Axes] | None = None,
) -> Captioned:
    """`draw` takes the axes, if the plot is not just `by_target` of these targets."""
    spread = _spread(results, benchmark, None, targets[:MAX_NAMED])
    figure, [ax] = drawing.panels(drawing.title(results, benchmark), height=spread.height)
    (draw or partial(by_target, results, benchmark, targets=spread.targets))(ax=ax)
    caption += spread.caption(figure) + selection.left_out(spread.targets, targets, "targets")
    if len(spread.styles) < (count := len(results.complete(benchmark))):
        caption += f" It shows the best {len(spread.styles)} of the {count:,} models."
    return Captioned(name, caption, drawing.with_legend(figure))


def part_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """Of the regions or, without those, of the subjects."""
    for targets, caption in _parts(results, benchmark)[:1]:
        yield target_figure(results, benchmark, "parts", caption, targets)


def subject_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """Of the subjects, if there are regions too."""
    for targets, caption in _parts(results, benchmark)[1:]:
        yield target_figure(results, benchmark, "subjects", caption, targets)


def _parts(results: Results, benchmark: str) -> list[tuple[list[str], str]]:
    """The regions and the subjects, where there are several, each with a caption."""
    info = results.info(benchmark)
    if not (info and results.complete(benchmark) and "all" in results.targets(benchmark)):
        return []
    if any(plot["kind"] == "intervals" for plot in info.plots):
        return []
    found = selection.regions_of(results, benchmark), selection.subjects_of(results, benchmark)
    return [
        (own, f"The headline for each {selection.target_kind(results, benchmark, own).lower()}.")
        for own in found
        if len(own) > 1
    ]


def region_by_layer(
    results: Results,
    benchmark: str,
    model: str,
    *,
    targets: Sequence[str] | None = None,
    limits: tuple[float, float] | None = None,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """A heat map of one model's score in each region, or other of `targets`, at each layer.

    A ring marks the layer that most folds chose. Give several maps the same `limits` to compare
    their colours.
    """
    selection.models_of(results, benchmark, [model])
    targets = asked_targets(results, benchmark, targets)
    if not (layers := selection.layers_of(results, benchmark, model)):
        raise InputError(f"{model} has no score by layer on {benchmark}. Use `by_target`.")
    ax, values = drawing.axes(ax), _by_layer(results, benchmark, model, targets)
    image = drawing.heat(ax, values, limits or drawing.colour_scale(values))
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label=_metric_label(results, benchmark, targets))
    seeds = results.select(model=model, benchmark=benchmark)
    chosen = enumerate(chosen_layer(seeds, target) for target in targets)
    if rings := [(layers.index(layer), row) for row, layer in chosen if layer in layers]:
        x, y = np.transpose(rings)
        ax.scatter(x, y, s=14, c="white", ec="black", lw=0.6, label=CHOSEN)
    drawing.name_columns(ax, *drawing.ticks(layers, 7), room=28)
    ax.set_yticks(range(len(targets)), [short(t.removeprefix("subject:"), 24) for t in targets])
    ax.set(xlabel="Layer", ylabel=selection.target_kind(results, benchmark, targets))
    return ax


def _by_layer(results: Results, benchmark: str, model: str, targets: Sequence[str]) -> np.ndarray:
    """(targets, layers): the means over seeds."""
    seeds, details = results.select(model=model, benchmark=benchmark), results.targets(benchmark)
    layers = selection.layers_of(results, benchmark, model)
    rows = ([[c.row(t, k, details[t].metric) for k in layers] for t in targets] for c in seeds)
    return np.mean([[[r.score if r else np.nan for r in own] for own in c] for c in rows], axis=0)


def region_by_layer_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """A map for each model with layers, but for twins, whose difference `gain` shows."""
    regions, deep = selection.regions_of(results, benchmark), selection.layered(results, benchmark)
    deep = [model for model in deep if results.twins.get(model) not in deep]
    if len(regions) < 2 or not deep or "all" not in results.targets(benchmark):
        return
    targets = regions[:MAX_NAMED]
    height = max(drawing.ROW * len(targets), 0.9) + 0.65
    shown = selection.leading(results, benchmark, MAX_MAPS if height < 4.5 else 3, deep)
    values = np.hstack([_by_layer(results, benchmark, model, targets) for model in shown])
    figure, grid = drawing.panels(drawing.title(results, benchmark), len(shown), 3, height)
    scale = drawing.colour_scale(values)
    for index, (ax, model) in enumerate(zip(grid, shown, strict=True)):
        region_by_layer(
            results, benchmark, model, targets=targets, limits=scale, colorbar=False, ax=ax
        )
        ax.set_title(short(model, 26))
        if index % drawing.across(grid):
            ax.set_yticks([])
    drawing.label_once(grid)
    label = _metric_label(results, benchmark, targets)
    figure.colorbar(grid[0].collections[0], ax=grid, label=label, shrink=min(2.5 / height, 1))
    kind = selection.target_kind(results, benchmark, targets).lower()
    caption = f"The score for each {kind} at each layer, on one scale."
    if drawing.has(figure, CHOSEN):
        caption += " A dot marks the layer chosen most often, which need not score highest."
    if len(shown) < len(deep):
        caption += f" It shows the best {len(shown)} of {len(deep):,} models with layers."
    caption += selection.left_out(targets, regions, "targets")
    yield Captioned("region-by-layer", caption, figure)
