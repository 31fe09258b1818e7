"""Scores a fold's predictions as their chunks arrive, against each subject and their mean."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

from harness.contracts.kinds import Context, FoldScores
from harness.contracts.predictions import Decoder, Prediction, Scorer
from harness.data.folds import Split
from harness.data.group import Group
from harness.data.targets import WHOLE, Targets
from harness.solvers.correlation import correlation_terms
from harness.solvers.gaps import mean_filled, patterns


@dataclass(frozen=True)
class Responses:
    """What one fold's predictions are scored against."""

    targets: Targets
    split: Split
    context: Context
    group: Group | None = None
    residual: bool = False
    """Whether the controls have been taken out. Only `r` is then scored."""

    @property
    def fitted(self) -> Targets:
        """What the readout is given to predict."""
        return self.group.mean if self.group else self.targets

    def training_mean(self) -> np.ndarray:
        def compute() -> np.ndarray:
            own, train = self.targets, self.split.train
            share = np.zeros(own.values.shape[0])
            share[train] = 1 / len(train)
            chunks = (mean_filled(y, train) if own.gaps else y for _, y in own.chunks())
            return np.concatenate([np.einsum("i,ij->j", share, y) for y in chunks])

        if self.residual:
            return np.zeros(len(self.targets))
        return self.context.once(("mean", self.split, self.targets), compute)


class Tally:
    """Keeps no prediction, unless a decoder needs whole patterns, or it is of the group's mean and
    has yet to reach each subject."""

    def __init__(
        self,
        responses: Responses,
        scorers: Sequence[Scorer] = (),
        observe: Callable[[Prediction], None] = lambda _: None,
    ) -> None:
        self._responses, self._scorers, self._observe = responses, scorers, observe
        self._values: dict[str, list[np.ndarray]] = defaultdict(list)
        self._rows: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(()))
        self._baselines: list[np.ndarray] = []
        self._inner: list[np.ndarray] = []
        self._notes: list[str] = []
        self._of_group: list[Prediction] = []
        self._decoders = [each for each in scorers if isinstance(each, Decoder)]
        self._patterns: list[np.ndarray] = []

    def add(self, chunk: Prediction) -> None:
        """Take the next chunk of predictions of `Responses.fitted`."""
        if self._responses.group:
            self._of_group.append(chunk)
        else:
            self._score(chunk)

    def of(self, predictions: Iterable[Prediction] = ()) -> FoldScores:
        """The scores of all that was added, and of these."""
        for chunk in predictions:
            self.add(chunk)
        of_group, own = None, self._responses
        if own.group:
            mean = replace(own, targets=own.group.mean, group=None)
            of_group = replace(Tally(mean, self._scorers).of(self._of_group), errors=None)
            offsets = own.training_mean() - mean.training_mean()[own.group.site_of]
            for chunk in _for_subjects(self._of_group, own.group.site_of, offsets, own.targets):
                self._score(chunk)
        if self._patterns:
            self._decode(*np.concatenate(self._patterns, axis=-1))
        return FoldScores(
            values={name: np.concatenate(parts) for name, parts in self._values.items()},
            weights={"r2": np.concatenate(self._baselines)} if self._baselines else {},
            inner=np.concatenate(self._inner) if self._inner else None,
            errors=self._rows.pop("errors", None),
            rows=dict(self._rows),
            notes=self._notes,
            group=of_group,
        )

    def _score(self, chunk: Prediction) -> None:
        own, columns = self._responses, chunk.columns
        observed = own.targets.take(own.split.test, columns)
        if observed.shape != chunk.values.shape:
            raise ValueError(f"Predictions have shape {chunk.values.shape}, not {observed.shape}.")
        if own.split.apart:  # Each dataset has its own level, so only deviations can carry over.
            level = own.training_mean()[columns] - chunk.values.mean(axis=0)
            chunk = replace(chunk, values=chunk.values + level)
        if own.residual:
            # Features that the controls span predict only rounding, which must correlate with none.
            varies = np.ptp(chunk.values, axis=0) > 1e-11 * _range(observed)
            chunk = replace(chunk, values=chunk.values * varies, residuals=observed)
        self._observe(chunk)
        pair = chunk.values, observed
        if own.targets.gaps:  # A gap at both means adds nothing to r, and has no influence on it.
            predicted = np.where(np.isfinite(observed), chunk.values, np.nan)
            pair = mean_filled(predicted), mean_filled(observed)
        by_row = {"r": correlation_terms(*pair)}
        self._values["r"].append(by_row["r"].mean(axis=0))
        if not own.residual:
            by_row |= self._errors(chunk, observed)
        for name, values in by_row.items():
            self._rows[name] = self._rows[name] + own.targets.pool(values, columns)
        self._inner += [] if chunk.inner is None else [chunk.inner]
        self._notes += chunk.notes

    def _errors(self, chunk: Prediction, observed: np.ndarray) -> dict[str, np.ndarray]:
        """Adds `r2` and the scorers' scores. Gives each row's gain and error, in variances."""
        variance = self._responses.targets.variance[chunk.columns]
        error = (observed - chunk.values) ** 2
        mean = self._responses.training_mean()[chunk.columns]
        baseline = (observed - mean) ** 2
        seen = np.isfinite(observed) if self._responses.targets.gaps else None
        if seen is not None:
            error, baseline = mean_filled(error), np.where(seen, baseline, 0)
        gain = baseline - (error if seen is None else error * seen)
        # Weighted by the baseline's error, the mean over folds is R² of the pooled errors.
        self._baselines.append(baseline.sum(axis=0) + 1e-12 * variance)
        self._values["r2"].append(gain.sum(axis=0) / self._baselines[-1])
        for scorer in (each for each in self._scorers if not isinstance(each, Decoder)):
            self._values[scorer.use].append(_scored(scorer, chunk.values, observed, seen))
        if self._decoders:
            # A constant prediction differs from the mean by rounding, which must tell nothing.
            varies = np.ptp(chunk.values, axis=0) > 1e-9 * variance**0.5
            deviations = [(chunk.values - mean) * varies, observed - mean]
            self._patterns.append(np.array(deviations, np.float32))
        if not _range(observed).all():
            self._notes.append(
                "Some targets do not vary within a test fold, where r then counts as 0. "
                "Read r2 for them, or use fewer folds."
            )
        if seen is not None:  # A gap gets the mean gain, and the other rows move it the more.
            usual = gain.sum(axis=0) / seen.sum(axis=0)
            gain = usual + (gain - usual) * seen / seen.mean(axis=0)
        return {"r2": gain / variance, "errors": error / variance}

    def _decode(self, predicted: np.ndarray, observed: np.ndarray) -> None:
        """Each target counts with the score of its region's pattern, and of its subject's."""
        sets, set_of = self._responses.targets.parcels
        subject_of = np.unique_inverse(sets[:, 0])[1]
        for suffix, pattern_of in (("", np.arange(len(sets))), (WHOLE, subject_of)):
            owner = pattern_of[set_of]
            members = pd.Series(owner).groupby(owner).indices.values()
            for decoder in self._decoders:
                each = [decoder.by_row(predicted[:, own], observed[:, own]) for own in members]
                self._rows[decoder.use + suffix] = rows = np.transpose(each)[:, pattern_of]
                self._values[decoder.use + suffix] = [rows.mean(axis=0)[set_of]]


def _range(observed: np.ndarray) -> np.ndarray:
    return np.fmax.reduce(observed) - np.fmin.reduce(observed)


def _scored(
    scorer: Scorer, predicted: np.ndarray, observed: np.ndarray, seen: np.ndarray | None
) -> np.ndarray:
    if seen is None:
        return scorer.score(predicted, observed)
    scores = np.empty(observed.shape[1])
    for rows, columns in patterns(seen):
        scores[columns] = scorer.score(*(x[np.ix_(rows, columns)] for x in (predicted, observed)))
    return scores


def _for_subjects(
    chunks: Sequence[Prediction], site_of: np.ndarray, offsets: np.ndarray, targets: Targets
) -> Iterator[Prediction]:
    """Each subject's column gets the prediction for its site, moved to its own training mean."""

    def joined(name: str) -> np.ndarray | None:
        parts = [getattr(chunk, name) for chunk in chunks]
        return None if parts[0] is None else np.concatenate(parts, axis=-1)

    @cache
    def all_weights() -> list[np.ndarray]:
        parts = zip(*(chunk.weights() for chunk in chunks if chunk.weights), strict=True)
        return [np.concatenate(each, axis=-1) for each in parts]

    def weights(columns: slice) -> tuple[np.ndarray, np.ndarray]:
        slopes, intercepts = (each[..., site_of[columns]] for each in all_weights())
        return slopes, intercepts + offsets[columns]

    values = np.hstack([chunk.values for chunk in chunks])
    inner, alphas = joined("inner"), joined("alphas")
    for columns in targets.ranges():
        sites = site_of[columns]
        yield Prediction(
            columns,
            values[:, sites] + offsets[columns],
            None if inner is None else inner[sites],
            [note for chunk in chunks for note in chunk.notes],
            None if alphas is None else alphas[sites],
            partial(weights, columns) if chunks[0].weights else None,
        )
