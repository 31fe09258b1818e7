"""Which targets the headline predicts better than chance, by permuting blocks of predictions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.base.locations import scratch_file
from harness.contracts.kinds import Metric
from harness.contracts.predictions import Prediction
from harness.contracts.readout import Readout
from harness.data.folds import Split
from harness.data.task import Task
from harness.records.format import Outcome, ScoreRow
from harness.records.statistics import CROSS_VALIDATION, LEVEL, benjamini_hochberg
from harness.scoring.layers import BEST, TaskScores
from harness.solvers.correlation import standardized
from harness.solvers.gaps import mean_filled

BLOCK_ROWS = 10


def check_significance(task: Task, metric: Metric) -> None:
    if task.protocol.significance is None:
        return
    if not isinstance(metric, Readout) or not task.protocol.aggregation.overall:
        raise InputError("`significance` needs a brain benchmark whose metric makes predictions.")
    if task.protocol.folds.shuffled:
        raise InputError("`significance` means nothing under shuffled folds, which leak.")
    if min(len(_blocks(task, split)) for split in task.splits) < 2:
        raise InputError("A fold has too few rows to permute in blocks. Use fewer folds.")


class HeldOut:
    """Keeps every layer's predictions in a scratch file, until the headline's layers are known."""

    def __init__(self, task: Task) -> None:
        self.task, self._file = task, scratch_file()
        self._places: dict[tuple[int, int, bool], list[tuple[slice, int]]] = defaultdict(list)

    def __call__(self, layer: int, split: Split, chunk: Prediction) -> None:
        partial = chunk.residuals is not None
        self._places[layer, split.index, partial].append((chunk.columns, self._file.tell()))
        predicted = chunk.values
        if self.task.targets.gaps:  # A gap is 0 on both sides, and so counts for nothing.
            seen = np.isfinite(self._observed(split, chunk.columns))
            predicted = np.where(seen, predicted, np.nan)
        for values in (predicted, chunk.residuals):
            if values is not None:
                np.save(self._file, _standardized(values))

    def _observed(self, split: Split, columns: slice | np.ndarray) -> np.ndarray:
        if isinstance(columns, slice):
            return self.task.targets.take(split.test, columns)
        return self.task.targets.select(columns).take(split.test, slice(None))

    def chunks(self, layer: int, split: Split) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Columns, with the predicted and the observed test rows of the headline, standardised."""
        partial = (layer, split.index, True) in self._places
        for columns, place in self._places[layer, split.index, partial]:
            self._file.seek(place)
            predicted = np.load(self._file)
            if partial:
                yield columns, predicted, np.load(self._file)
            else:
                yield columns, predicted, _standardized(self._observed(split, columns))

    def close(self) -> None:
        self._file.close()


def _standardized(values: np.ndarray) -> np.ndarray:
    return standardized(mean_filled(values)).astype(np.float32)


def with_significance(
    outcome: Outcome, scored: Sequence[TaskScores], kept: Sequence[HeldOut]
) -> Outcome:
    """Adds the table `significance` and the row `significant_fraction`, where they are asked."""
    if not kept:
        return outcome
    tables = [
        _test(own, [scores.layers.index(k) for k in outcome.targets["all"].chosen_in(index)])
        for index, (scores, own) in enumerate(zip(scored, kept, strict=True))
    ]
    table = pd.concat(tables, ignore_index=True)
    table["q"] = table.groupby("subject")["p"].transform(benjamini_hochberg)
    shares = (table["q"] <= LEVEL).groupby(table["subject"]).mean()
    rows = [
        ScoreRow(target=target, layer=BEST, metric="significant_fraction", score=share)
        for target, share in (
            ("all", shares.mean()),
            *((f"subject:{subject}", share) for subject, share in shares.items() if subject),
        )
    ]
    return replace(
        outcome, scores=[*outcome.scores, *rows], tables={**outcome.tables, "significance": table}
    )


def _blocks(task: Task, split: Split) -> list[np.ndarray]:
    """Positions among the test rows: of each group or, with under three, of consecutive rows."""
    order = np.argsort(split.test)
    groups = np.asarray(task.groups)[split.test[order]]
    if len(distinct := np.unique(groups)) >= 3:
        return [order[groups == group] for group in distinct]
    return np.array_split(order, max(len(order) // BLOCK_ROWS, 1))


def _test(kept: HeldOut, layers: Sequence[int]) -> pd.DataFrame:
    task, random = kept.task, np.random.RandomState(0)
    draws = task.protocol.significance or 0
    r = np.zeros((draws + 1, len(task.targets)), np.float32)  # The first row is not permuted.
    sizes = [len(split.test) if task.protocol.aggregation.by_rows else 1 for split in task.splits]
    for split, layer, size in zip(task.splits, layers, sizes, strict=True):
        blocks = _blocks(task, split)
        orders = [np.concatenate(blocks)] + [
            np.concatenate([blocks[i] for i in random.permutation(len(blocks))])
            for _ in range(draws)
        ]
        for columns, predicted, observed in kept.chunks(layer, split):
            observed = observed[orders[0]] / len(observed) / (sum(sizes) / size)
            for draw, order in enumerate(orders):
                r[draw, columns] += np.einsum("ij,ij->j", predicted[order], observed)
    # Permuting fold by fold loses the dependence between folds, so the null is widened for it.
    centre = r[1:].mean(axis=0)
    threshold = centre + (r[0] - centre) / np.sqrt(CROSS_VALIDATION if len(layers) > 1 else 1)
    p = (1 + (r[1:] >= threshold - 1e-7).sum(axis=0)) / (draws + 1)
    subjects, regions = task.targets.labels.T
    labels = {"target": task.targets.ids, "subject": subjects, "region": regions}
    return pd.DataFrame({"task": task.name, **labels, task.protocol.headline: r[0], "p": p})
