"""The loss curves of a model that is trained inside each fold."""

import math
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness.analysis.results import Results
from harness.report.figures.layers import COLOURS, add_legend, title

CAPTION = "Training loss. Lines show the mean over folds and seeds, and bands their range."
MAX_HEADS = 28
_DASHES = ("-", "--", ":", "-.")


def loss_figure(results: Results, benchmark: str, model: str) -> Figure | None:
    """A panel for each stage and a curve for each head, from the records' `losses` tables."""
    cells = [c for c in results.select(model=model, benchmark=benchmark) if c.status == "ok"]
    tables = [cell.table("losses") for cell in cells]
    if not (tables := [t for t in tables if {"stage", "head", "epoch", "loss"} <= set(t)]):
        return None
    losses = pd.concat(tables)
    heads = list(dict.fromkeys(losses["head"]))[:MAX_HEADS]
    stages = losses[losses["head"].isin(heads)].groupby("stage")
    across = min(len(stages), 3)
    down = math.ceil(len(stages) / across)
    figure = Figure(figsize=(3.2 * across + 2.5, max(3 * down, 0.22 * len(heads) + 0.8)))
    handles = {}
    for index, (stage, rows) in enumerate(stages, 1):
        axes = figure.add_subplot(down, across, index)
        for head, own in rows.groupby("head", sort=False):
            turn, colour = divmod(heads.index(head), len(COLOURS))
            curve = own.groupby("epoch")["loss"].agg(["mean", "min", "max"])
            style: dict[str, Any] = {"color": COLOURS[colour], "linestyle": _DASHES[turn]}
            [handles[str(head)]] = axes.plot(curve["mean"], marker=".", linewidth=1.2, **style)
            axes.fill_between(curve.index, curve["min"], curve["max"], alpha=0.12, lw=0, **style)
        if "full" in rows and 0 < rows["full"].mean() < 1:
            start = rows[rows["full"]]["epoch"].min() - 0.5
            handles["encoder unfrozen"] = axes.axvline(start, color="grey", linestyle=":")
        axes.set(xlabel="Epoch", ylabel="Loss", title=f"Stage {stage}" * (len(stages) > 1))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.suptitle(f"{model} on {title(results, benchmark)}")
    add_legend(figure, handles)
    return figure
