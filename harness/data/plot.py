"""A figure that a benchmark asks for. It is data, so that a report needs only the records."""

from typing import Literal

from pydantic import Field

from harness.options.plugin import Options


class Plot(Options):
    """A drawing of the scores, or of one of `Task.tables` or `FoldScores.tables`."""

    name: str
    """A plot named `layers` takes the place of the usual figure of score by layer."""
    caption: str
    kind: Literal["curves", "table", "bars", "heatmap", "intervals"]
    """`curves`: score by layer, a panel for each of `targets` and a curve for each model. `table`:
    for each model, a panel for each of `metrics`, of layers by targets in percent. `bars`: `value`
    by `label`, from a task's `table`. `heatmap`: for each model, a panel for each layer of a
    metric's `table`, on the first seed and fold. `intervals`: a line for each of `targets`, with
    every model's headline and its interval."""
    targets: tuple[tuple[str, ...], ...] = ()
    """The rows of a grid of curves, or the groups of lines of `intervals`."""
    metrics: dict[str, str] = Field(default_factory=dict)
    """With the title of each: a table's panels, or baselines to draw beside the curves."""
    table: str = ""
    value: str = "value"
    """The table's column of lengths or colours. Its name labels the scale."""
    label: str = "label"
    """The column that names a bar, or a row of a heat map. A row's cells are in table order."""
    group: str | None = None
    """The column that sorts bars into panels, or that names runs of a heat map's cells."""
