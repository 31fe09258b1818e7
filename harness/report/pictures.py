"""The figures of one benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.figure import Figure

from harness.report.figures import layer_figure
from harness.report.results import Results


@dataclass(frozen=True)
class Picture:
    name: str
    """Distinct among the benchmark's pictures."""
    caption: str
    figure: Figure
    model: str | None = None
    """The model, for a picture of just one."""


def pictures(results: Results, benchmark: str) -> Iterator[Picture]:
    if (figure := layer_figure(results, benchmark)) is not None:
        yield Picture("layers", "Score by layer. Bands show the SD over seeds.", figure)
