"""Predictive metrics: a readout makes held-out predictions, and scorers see only those."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.contracts import Context, FoldScores, Metric
from harness.errors import InputError
from harness.folds import Split
from harness.options import Plugin
from harness.solvers.correlation import correlation_terms, pearson
from harness.targets import Targets
from harness.task import Task

MIN_TEST_ROWS = 3


@dataclass(frozen=True)
class Prediction:
    """Held-out predictions for one chunk of targets."""

    columns: slice
    values: np.ndarray
    """Test rows by targets."""
    inner: np.ndarray | None = None
    """Each target's score on the inner folds."""
    notes: Sequence[str] = ()


class Scorer(Plugin):
    """A further score for any readout. It is registered as a metric, and named in `scorers`."""

    kind = "metric"

    @abstractmethod
    def score(self, predicted: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """One score per column, from two arrays of test rows by targets."""


class Readout(Metric):
    """A metric that predicts the targets. It reports `r` and `r2`."""

    scorers: tuple[Scorer, ...] = ()
    """Scores to report beside `r` and `r2`."""

    @abstractmethod
    def predict(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> Iterator[Prediction]:
        """Fit named sets of features on `split.train`, and predict `split.test`, by chunks."""

    def check(self, task: Task) -> None:
        fewest = min(len(fold.test) for fold in task.folds)
        if fewest < MIN_TEST_ROWS:
            raise InputError(
                f"A fold holds out only {fewest} of the {len(task.rows)} rows, and a correlation "
                f"needs {MIN_TEST_ROWS}. Use fewer folds (`folds: 3`), or more rows."
            )

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        bands = {"model": features}
        predictions = self.predict(bands, task.targets, split, context)
        scores = self.score_predictions(predictions, task.targets, split, context)
        if scores.inner is None and split.inner and task.protocol.layer_choice == "inner":
            inner = [self._correlations(bands, task.targets, s, context) for s in split.inner]
            return replace(scores, inner=np.mean(inner, axis=0))
        return scores

    def _correlations(
        self, bands: Mapping[str, np.ndarray], targets: Targets, split: Split, context: Context
    ) -> np.ndarray:
        chunks = self.predict(bands, targets, split, context)
        return np.concatenate([pearson(c.values, _observed(targets, split, c)) for c in chunks])

    def score_predictions(
        self, predictions: Iterable[Prediction], targets: Targets, split: Split, context: Context
    ) -> FoldScores:
        """Score one fold's predictions, which come in the order of the targets."""
        mean = context.once(("mean", split), lambda: _training_mean(targets, split))
        variance = targets.variance
        values: dict[str, list[np.ndarray]] = defaultdict(list)
        rows: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(()))
        baselines, inner, notes = [], [], list[str]()
        for chunk in predictions:
            observed = _observed(targets, split, chunk)
            error = (observed - chunk.values) ** 2
            baseline = (observed - mean[chunk.columns]) ** 2
            terms = correlation_terms(chunk.values, observed)
            # Weighted by the baseline's error, the mean over folds is R² of the pooled errors.
            baselines.append(baseline.sum(axis=0) + 1e-12 * variance[chunk.columns])
            values["r"].append(terms.mean(axis=0))
            values["r2"].append((baseline - error).sum(axis=0) / baselines[-1])
            for scorer in self.scorers:
                values[scorer.use].append(scorer.score(chunk.values, observed))
            error /= variance[chunk.columns]
            gain = baseline / variance[chunk.columns] - error
            for name, by_row in (("r", terms), ("r2", gain), ("errors", error)):
                rows[name] = rows[name] + targets.pool(by_row, chunk.columns)
            inner += [] if chunk.inner is None else [chunk.inner]
            notes += chunk.notes
        return FoldScores(
            values={name: np.concatenate(parts) for name, parts in values.items()},
            weights={"r2": np.concatenate(baselines)},
            inner=np.concatenate(inner) if inner else None,
            errors=rows.pop("errors"),
            rows=dict(rows),
            notes=notes,
        )


def _observed(targets: Targets, split: Split, chunk: Prediction) -> np.ndarray:
    observed = np.asarray(targets.values[:, chunk.columns])[split.test].astype(float)
    if observed.shape != chunk.values.shape:
        raise ValueError(f"Predictions have shape {chunk.values.shape}, not {observed.shape}.")
    return observed


def _training_mean(targets: Targets, split: Split) -> np.ndarray:
    share = np.zeros(targets.values.shape[0])
    share[split.train] = 1 / len(split.train)
    return np.concatenate([np.einsum("i,ij->j", share, chunk) for _, chunk in targets.chunks()])
