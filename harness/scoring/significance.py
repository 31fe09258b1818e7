"""Which targets the headline predicts better than chance, by permuting blocks of predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.contracts.kinds import Metric
from harness.contracts.readout import Readout
from harness.data.folds import Split
from harness.data.task import Task
from harness.records.format import Outcome, ScoreRow
from harness.records.statistics import CROSS_VALIDATION, LEVEL, benjamini_hochberg
from harness.scoring.layers import BEST, TaskScores
from harness.solvers.correlation import standardized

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


def with_significance(outcome: Outcome, scored: Sequence[TaskScores]) -> Outcome:
    """Adds the table `significance` and the row `significant_fraction`, where they are asked."""
    if scored[0].task.protocol.significance is None:
        return outcome
    detail = outcome.targets["all"]
    chosen = dict(zip(detail.folds, detail.chosen, strict=True))
    table = pd.concat(
        [
            _test(scores, [chosen[index, split.index] for split in scores.task.splits])
            for index, scores in enumerate(scored)
        ],
        ignore_index=True,
    )
    table["q"] = table.groupby("subject")["p"].transform(benjamini_hochberg)
    shares = (table["q"] <= LEVEL).groupby(table["subject"]).mean()
    rows = [
        ScoreRow(target=target, layer=BEST, metric="significant_fraction", score=share)
        for target, share in (
            ("all", shares.mean()),
            *((f"subject:{subject}", share) for subject, share in shares.items() if subject),
        )
    ]
    tables = {**outcome.tables, "significance": table}
    return replace(outcome, scores=[*outcome.scores, *rows], tables=tables)


def _blocks(task: Task, split: Split) -> list[np.ndarray]:
    """Positions among the test rows: of each group or, with under three, of consecutive rows."""
    order = np.argsort(split.test)
    groups = np.asarray(task.groups)[split.test[order]]
    if len(distinct := np.unique(groups)) >= 3:
        return [order[groups == group] for group in distinct]
    return np.array_split(order, max(len(order) // BLOCK_ROWS, 1))


def _test(scores: TaskScores, layers: Sequence[str]) -> pd.DataFrame:
    task, random = scores.task, np.random.RandomState(0)
    draws = task.protocol.significance or 0
    r = np.zeros((draws + 1, len(task.targets)), np.float32)  # The first row is not permuted.
    for split, layer in zip(task.splits, layers, strict=True):
        blocks = _blocks(task, split)
        orders = [np.concatenate(blocks)] + [
            np.concatenate([blocks[i] for i in random.permutation(len(blocks))])
            for _ in range(draws)
        ]
        for chunk in scores.predict(layer, split):
            observed = np.asarray(task.targets.values[:, chunk.columns])[split.test[orders[0]]]
            observed = standardized(observed).astype(np.float32) / len(observed) / len(layers)
            predicted = standardized(chunk.values).astype(np.float32)
            for draw, order in enumerate(orders):
                r[draw, chunk.columns] += np.einsum("ij,ij->j", predicted[order], observed)
    # Permuting fold by fold loses the dependence between folds, so the null is widened for it.
    centre = r[1:].mean(axis=0)
    threshold = centre + (r[0] - centre) / np.sqrt(CROSS_VALIDATION if len(layers) > 1 else 1)
    p = (1 + (r[1:] >= threshold - 1e-7).sum(axis=0)) / (draws + 1)
    subjects, regions = task.targets.labels.T
    columns = {"target": task.targets.ids, "subject": subjects, "region": regions}
    return pd.DataFrame({"task": task.name, **columns, "r": r[0], "p": p})
