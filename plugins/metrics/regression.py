"""What a predictor adds to a linear baseline, in the likelihood of held-out trials."""

from collections import defaultdict
from typing import Literal

import numpy as np
import pandas as pd

from harness.api import Context, FoldScores, InputError, Metric, Split, Task

from .ratios import ratio_terms
from .trial_fits import NestedFits, Observations, Sample

NARROW = 24  # Columns. So many or fewer get no penalty.
ALPHAS = np.geomspace(1e-4, 1e4, 17)[:, None]  # For each trial, on standardised columns.


class Regression(Metric):
    """The gain in held-out Gaussian log-likelihood over the controls, in nats per observation.

    Both models are least squares, each with the variance of its own training errors. More than 24
    columns, as a layer has, get a ridge penalty chosen on the inner folds; the controls get none.
    Such a fit's variance is the baseline's, times its share of the error on the inner folds.
    It reports `delta_loglik`, `unique_r2` and the baseline's `r2_controls`.
    """

    within: tuple[Literal["subject", "document"], ...] = ("subject", "document")
    """What gets an intercept of its own. With both, each reader has one in each document. With
    `[]`, there is a single intercept."""
    average: bool = False
    """Whether to fit each word's mean over its readers, each less their own mean, and not the
    single trials."""

    def takes_controls(self) -> bool:
        return True

    def check(self, task: Task) -> None:
        if task.targets.values is None or task.to_rows is not None:
            raise InputError("`regression` needs responses to single items, such as words.")
        for columns, observed in self._observations(task):
            sizes = [Sample(observed, split.test).size for split in task.splits]
            tested = sum(np.isin(observed.rows, split.test).sum() for split in task.splits)
            if 2 * sum(sizes) < tested:
                raise InputError(
                    f"Most responses under {task.targets.ids[columns[0]]!r} are the only one of "
                    f"their {' and '.join(self.within)}, so an intercept for each leaves nothing "
                    "to predict. Set `metric: {within: [subject]}`, or `{within: []}`."
                )

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        controls = [band for bands in context.controls.values() for band in bands]
        predictors = _standardized(np.hstack([*controls, features], dtype=float), split.train)
        baseline = predictors.shape[1] - features.shape[1]
        if 2 * baseline > len(split.train):
            raise InputError(
                f"The controls have {baseline - 1:,} columns, too many for least squares on "
                f"{len(split.train):,} training rows. Use fewer, or a lower `spillover`."
            )
        wide = features.shape[1] > NARROW
        if wide and not split.inner:
            raise InputError("A layer's penalty is chosen on inner folds. Set `folds: {inner: 3}`.")
        tuned = bool(split.inner) and (wide or context.choosing)
        shape = len(split.test), len(task.targets)
        parts, sizes = (defaultdict(lambda: np.zeros(shape)) for _ in range(2))  # type: ignore[var-annotated]
        inner = np.zeros(len(task.targets))
        for columns, observed in context.once("observations", lambda: self._observations(task)):
            alphas, share = np.zeros(1), np.ones(1)
            if tuned:
                alphas, share = _tuned(predictors, baseline, observed, split, wide)
            inner[columns] = -np.log(share) / 2
            found = _held_out(
                predictors, baseline, observed, split, alphas, share if wide else None
            )
            for name, (part, size) in found.items():
                parts[name][:, columns], sizes[name][:, columns] = part, size
        terms = {name: ratio_terms(parts[name], sizes[name]) for name in parts}
        return FoldScores(
            values={name: own.mean(axis=0) for name, own in terms.items()},
            weights={name: own.sum(axis=0) for name, own in sizes.items()},
            inner=inner if tuned else None,
            rows={name: task.targets.pool(own) for name, own in terms.items()},
        )

    def _observations(self, task: Task) -> list[tuple[np.ndarray, Observations]]:
        """The targets that lack the same trials, each with the trials that they have."""
        if trials := task.trials:
            rows, subjects = trials.rows, pd.factorize(trials.subjects)[0]
            values = np.column_stack([trials.values[id] for id in task.targets.ids])
        else:
            rows, subjects = np.arange(len(task.rows)), np.zeros(len(task.rows), int)
            values = np.asarray(task.targets.values[:, :], float)
        values = values - np.nanmean(values, axis=0)
        if self.average:
            table = pd.DataFrame(values)
            means = (table - table.groupby(subjects).transform("mean")).groupby(rows).mean()
            rows, subjects, values = means.index.to_numpy(), np.zeros(len(means), int), means.values
        lengths = [len(document.items) for document in task.stimuli.documents]
        documents = task.features(np.repeat(np.arange(len(lengths)), lengths))[rows]
        cells = subjects * ("subject" in self.within) * len(lengths)
        cells = pd.factorize(cells + documents * ("document" in self.within))[0]
        alike = defaultdict(list)
        for column, seen in enumerate(np.isfinite(values).T):
            alike[seen.tobytes()].append(column)
        found = []
        for columns in map(np.array, alike.values()):
            seen = np.isfinite(values[:, columns[0]])
            own = cells[seen] if self.within else None
            found.append((columns, Observations(rows[seen], own, values[seen][:, columns])))
        return found


def _standardized(columns: np.ndarray, train: np.ndarray) -> np.ndarray:
    """A column of ones, then these by their training rows. One that is constant there is 0."""
    own = columns[train]
    scale = np.where(np.ptp(own, axis=0) > 0, own.std(axis=0), np.inf)
    return np.hstack([np.ones((len(columns), 1)), (columns - own.mean(axis=0)) / scale])


def _tuned(
    predictors: np.ndarray, baseline: int, observed: Observations, split: Split, wide: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each measure's best penalty, and its inner folds' error as a share of the baseline's."""
    alphas = ALPHAS if wide else np.zeros((1, 1))
    before, after = np.zeros(1), np.zeros(1)
    for fold in split.inner:
        fits = NestedFits(predictors, baseline, Sample(observed, fold.train))
        test = Sample(observed, fold.test)
        before = before + test.error(fits.baseline(fold.test))
        after = after + np.array([*map(test.error, fits.full(fold.test, alphas))])
    return alphas[after.argmin(axis=0), 0], after.min(axis=0) / before


def _held_out(
    predictors: np.ndarray,
    baseline: int,
    observed: Observations,
    split: Split,
    alphas: np.ndarray,
    share: np.ndarray | None,
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each score's numerator and denominator, as test rows by measures.

    A trial with the errors e₀ and e₁, under models with the variances v₀ and v₁, gains

        ½ log(v₀ / v₁) + e₀² / 2v₀ - e₁² / 2v₁

    A wide model's training error is far too low, so its v₁ is v₀ times `share`.
    """
    train, test = Sample(observed, split.train), Sample(observed, split.test)
    fits = NestedFits(predictors, baseline, train)
    v0 = train.error(fits.baseline(split.train)) / max(train.size, 1)
    if share is None:
        v1 = train.error(fits.full(split.train, alphas[None])[0]) / max(train.size, 1)
    else:
        v1 = v0 * share
    total = test.errors_by_word(fits.mean(split.test))
    e0 = test.errors_by_word(fits.baseline(split.test))
    e1 = test.errors_by_word(fits.full(split.test, alphas[None])[0])
    return {
        "delta_loglik": ((test.counts * np.log(v0 / v1) + e0 / v0 - e1 / v1) / 2, test.counts),
        "unique_r2": (e0 - e1, total),
        "r2_controls": (total - e0, total),
    }
