"""The figure of every model's headline."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from harness.analysis.leaderboard import scored
from harness.analysis.results import Results
from harness.report.figures import drawing, selection
from harness.report.figures.drawing import Captioned
from harness.report.figures.layers import declares_layers
from harness.report.figures.looks import model_styles

MAX_PANELS = 12


def ranking(
    results: Results,
    benchmark: str,
    *,
    models: Sequence[str] | None = None,
    target: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A row for each model, best first, with its headline score and 95% interval."""
    names = selection.models_of(results, benchmark, models)
    names = names if models else selection.ranked(results, benchmark)[: selection.MAX_NAMED]
    target = selection.target_of(results, benchmark, target)
    ax, styles, detail = drawing.axes(ax), model_styles(results), results.targets(benchmark)[target]
    seeds = (results.select(model=model, benchmark=benchmark) for model in names)
    score, low, high = np.array([scored(own, target, detail.metric) for own in seeds]).T
    drawing.bars(ax, range(len(names)), low, high, [styles[model]["color"] for model in names])
    for row, model in enumerate(names):
        ax.plot(score[row], row, **drawing.dots(styles[model] | {"markersize": 4.5}))
    drawing.mark_baseline(ax, results, benchmark, target, upright=True)
    ax.set_yticks(range(len(names)), [drawing.short(model, 40) for model in names])
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=drawing.metric_label(detail))
    ax.grid(axis="y")
    return ax


def ranking_figures(results: Results, benchmark: str) -> Iterator[Captioned]:
    """Where no model has several layers, it takes the place and the name of the layer curves."""
    every, predictor = list(results.headline(benchmark)), selection.predictor(results, benchmark)
    curves = declares_layers(results, benchmark) or selection.layered(results, benchmark)
    if not (models := selection.ranked(results, benchmark)):
        return
    if curves and len(every) > 1 and not predictor:
        return
    shown = models[: selection.MAX_NAMED]
    height = drawing.ROW * len(shown) + 0.7
    targets = every[: min(3 * int(drawing.HEIGHT / height), MAX_PANELS)]
    figure, grid = drawing.panels(drawing.title(results, benchmark), len(targets), 3, height)
    for index, (ax, target) in enumerate(zip(grid, targets, strict=True)):
        ranking(results, benchmark, models=shown, target=target, ax=ax)
        ax.set_title("" if target == "all" else drawing.short(target, 24))
        if index % drawing.across(grid):
            ax.tick_params(labelleft=False)
    caption = "Each model's headline"
    if predictor:
        caption = f"What each model's {predictor} adds to the controls"
    caption += ", with its 95% interval" * drawing.has(figure) + "."
    if len(shown) < len(models):
        caption += f" It shows the best {len(shown)} of the {len(models):,} models."
    caption += selection.left_out(targets, every, "targets")
    one_layer = not curves and any(selection.layers_of(results, benchmark, m) for m in models)
    name = "added" if predictor else "layers" if one_layer else "ranking"
    yield Captioned(name, caption, drawing.with_legend(figure))
