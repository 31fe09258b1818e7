"""A figure that a benchmark asks for. It is data, so that a report needs only the records."""

from typing import Literal

from harness.options import Options


class Plot(Options):
    """A drawing of one of `Task.tables` or `FoldScores.tables`."""

    name: str
    caption: str
    kind: Literal["bars", "heatmap"]
    table: str
    x: str
    y: str
