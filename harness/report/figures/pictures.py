"""The figures of one benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.figure import Figure

from harness.analysis.results import Results
from harness.data.plot import Plot
from harness.report.figures import declared as plots
from harness.report.figures import losses
from harness.report.figures.layers import encoded, layer_figure
from harness.report.pages.site import Shown


@dataclass(frozen=True)
class Picture:
    name: str
    """Distinct among the benchmark's pictures."""
    caption: str
    figure: Figure
    model: str | None = None
    """The model, for a picture of just one."""


def written(picture: Picture, stem: str, benchmark: str | None, files: dict[str, bytes]) -> Shown:
    """Put the picture's files into `files`."""
    for suffix in ("png", "svg", "pdf"):
        files[f"{stem}.{suffix}"] = encoded(picture.figure, suffix)
        picture.figure.set_layout_engine("none")  # Laid out once, for all three.
    width, height = (round(100 * inches) for inches in picture.figure.get_size_inches())
    return Shown(stem, picture.caption, (width, height), benchmark, picture.model)


def pictures(results: Results, benchmark: str) -> Iterator[Picture]:
    """Score by layer, any loss curves, then the figures that the benchmark declared."""
    info = results.info(benchmark)
    declared = {plot["name"]: Plot.model_validate(plot) for plot in (info.plots if info else ())}
    if "layers" not in declared and (figure := layer_figure(results, benchmark)) is not None:
        yield Picture("layers", "Score by layer. Bands show the SD over seeds.", figure)
    for model in results.models:
        if (figure := losses.loss_figure(results, benchmark, model)) is not None:
            yield Picture(f"losses-{model}", f"{model}: {losses.CAPTION}", figure, model)
    for name, plot in declared.items():
        if plot.kind in ("curves", "bars"):
            draw = plots.curves if plot.kind == "curves" else plots.bars
            if (figure := draw(results, benchmark, plot)) is not None:
                yield Picture(name, plot.caption, figure)
            continue
        draw_model = plots.table if plot.kind == "table" else plots.heatmap
        for model in results.models:
            if (figure := draw_model(results, benchmark, model, plot)) is not None:
                yield Picture(f"{name}-{model}", f"{model}: {plot.caption}", figure, model)
