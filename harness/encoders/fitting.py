"""Cross-validates a model on a benchmark, and then fits its best layer on all rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from harness.analysis.cells import CellResult
from harness.analysis.results import Results
from harness.base.errors import InputError
from harness.contracts.kinds import Context
from harness.contracts.readout import MODEL, Readout
from harness.contracts.transforms import Projection
from harness.data.folds import Split
from harness.data.group import Group
from harness.data.stimuli import Stimuli
from harness.data.targets import Targets
from harness.data.task import Task
from harness.encoders.encoder import Encoder
from harness.encoders.format import Description
from harness.encoders.reader import Reader
from harness.extraction.predictors import read_predictors
from harness.interactive.prepared import Prepared
from harness.options.live import is_live
from harness.options.plugin import written
from harness.plan.cells import Cell, blaming_cell
from harness.scoring.gaps import gap_patterns

LARGE = 2**20  # Values. A larger array is kept in float32.


def fit_encoder(prepared: Prepared) -> Encoder:
    cells = [cell for cell in prepared.cells if not cell.reference]
    if len(cells) > 1:
        raise InputError("An encoder is of one model, seed and benchmark. Give just one of each.")
    cell, context = cells[0], Context(prepared.device, cells[0].seed)
    with prepared.entered():
        with blaming_cell(prepared.suite, cell):
            _check(cell)
        scored = prepared.scored(cell, context)
        with blaming_cell(prepared.suite, cell):
            return _fitted(cell, scored, context)


def _check(cell: Cell) -> None:
    model, benchmark = cell.model, cell.benchmark
    first, readout = benchmark.tasks[0], benchmark.metrics[0]
    if not (isinstance(readout, Readout) and first.protocol.aggregation.overall):
        raise InputError("An encoder predicts responses, as the protocol `blocked-v2` does.")
    if type(readout).restore is Readout.restore or is_live(readout):
        raise InputError(f"The fits of {readout.use} cannot be stored. Use `ridge` or `ols`.")
    if model.learns or not cell.applicable or cell.seeded.on(first).times is not None:
        raise InputError("An encoder needs a model that gives a fixed row for each item.")
    unfit = {
        "`train_on`": benchmark.entry.train_on,
        "`fit_on`": model.fit_on,
        "`texts`": model.texts,
        "a projection such as `pca`": any(isinstance(t, Projection) for t in model.transforms),
        "this way of making scans from words": first.to_rows and not first.timing,
    }
    for what in (what for what, used in unfit.items() if used):
        raise InputError(f"An encoder cannot be fitted with {what}. Remove it.")


def _fitted(cell: Cell, scored: CellResult, context: Context) -> Encoder:
    tasks, readout = cell.benchmark.tasks, cast(Readout, cell.benchmark.metrics[0])
    detail = scored.record.targets["all"]
    rows = [r for r in scored.record.scores if (r.target, r.metric) == ("all", detail.metric)]
    layer = max((row for row in rows if row.layer != "best"), key=lambda row: row.score).layer
    arrays: dict[str, np.ndarray] = {}
    labels: list[pd.DataFrame] = []
    for task in tasks:
        read = read_predictors(cell.seeded, task, context, lambda _: None, cell.label)
        features = read.features(layer)(task.splits[0])
        targets, own = _fitted_targets(task)
        for columns, part, split in _parts(replace(task, targets=targets, ceiling=None), readout):
            fit = readout.fit(
                {MODEL: features}, part, split, Context(context.device, choosing=False)
            )
            name, first = f"fit{len(arrays)}", sum(map(len, labels))
            arrays[f"{name}.columns"] = first + columns
            for key, values in fit.arrays().items():
                arrays[f"{name}.{key}"] = values.astype("f4") if values.size > LARGE else values
        labels.append(own.assign(task=task.name))

    origins = pd.DataFrame(read.tested.origins(layer), columns=["layer", "unit"])
    units = {str(k): own.tolist() for k, own in origins.groupby("layer", sort=False)["unit"]}
    reader = Reader(cell.model.plugin, context, read.tested.source.reading, units, cell.model.lags)
    _check_new_text(replace(reader, lags=()), task.stimuli, read.tested[layer])
    table, mark = _named(pd.concat(labels, ignore_index=True)), reader.mark()
    arrays |= {"probe": mark.probe, "origin": table.pop("origin").to_numpy()}
    facts = Description(
        format=1,
        name=cell.label,
        seed=cell.seed,
        weights=mark.weights,
        reading=written(reader.reading, Path()),
        layer=layer,
        units=units,
        lags=list(reader.lags),
        timing=task.timing and written(task.timing, Path()),
        rate=task.features(np.ones((len(task.stimuli), 1))).mean(axis=0).tolist(),
        readout=written(readout, Path()),
        targets=table[["target", "subject", "region"]].to_dict("list"),
        simulated=scored.record.benchmark.simulated,
        scores=Results("", [scored]).scores.to_dict("list"),
        notes=list(scored.record.notes),
    )
    return Encoder(facts, arrays, reader)


def _fitted_targets(task: Task) -> tuple[Targets, pd.DataFrame]:
    """What the readout is fitted to, which under `aligned` is the subjects' mean, with labels."""
    own = task.targets
    table = pd.DataFrame(own.labels, columns=["subject", "region"]).assign(
        target=[*map(str, own.ids)], origin=0.0 if own.origin is None else own.origin
    )
    if not task.fits_group:
        return own, table
    group = Group.of(own)
    table = table.groupby(group.site_of).agg({"region": "first", "origin": "mean"})
    alone = table["region"].ne("") & ~table["region"].duplicated(keep=False)
    return group.mean, table.assign(subject="", target=table["region"].where(alone, group.mean.ids))


def _parts(task: Task, readout: Readout) -> Iterator[tuple[np.ndarray, Targets, Split]]:
    """Columns that have the same rows, and a split that trains on all of those. The benchmark's own
    folds are its inner folds, which choose the penalty."""

    def whole(rows: np.ndarray, folds: Sequence[Split]) -> Split:
        return Split(0, rows, rows[:0], tuple(folds))

    if not task.targets.gaps:
        yield (
            np.arange(len(task.targets)),
            task.targets,
            whole(np.arange(len(task.rows)), task.splits),
        )
        return
    for each in gap_patterns(task, readout, "cpu"):
        yield each.columns, each.task.targets, whole(np.flatnonzero(each.seen), each.splits)


def _named(table: pd.DataFrame) -> pd.DataFrame:
    """Targets that share a name are told apart by their subjects, and then by their tasks."""
    for column in ("subject", "task"):
        if table["target"].duplicated().any() and table[column].nunique() > 1:
            table = table.assign(target=table[column] + ":" + table["target"])
    return table


def _check_new_text(reader: Reader, stimuli: Stimuli, fitted: np.ndarray) -> None:
    """A document must get the same features alone as it got among the benchmark's others."""
    sizes = [len(document.items) for document in stimuli.documents]
    index = min(np.flatnonzero(sizes)[::-1], key=sizes.__getitem__)
    start, alone = sum(sizes[:index]), Stimuli((stimuli.documents[index],))
    if not reader.gives(alone, fitted[start : start + sizes[index]]):
        raise InputError(
            "This model's features for a text depend on which other texts it is given, so they "
            "would mean something else for new ones."
        )
