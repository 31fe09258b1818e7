"""Metrics that predict classes. Each target's classes are whole numbers."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from harness.api import Context, FoldScores, InputError, Metric, Split, Task

MAX_LOGITS = 2**29  # Rows times the classes of one target.


class Classifier(Metric):
    """Reports `accuracy`, and `accuracy_chance`: that of the commonest training class."""

    predicts = True

    @abstractmethod
    def predict(
        self, features: np.ndarray, labels: np.ndarray, split: Split, context: Context
    ) -> tuple[np.ndarray, Sequence[str]]:
        """Test rows by targets, and any notes. `labels` has the training rows alone."""

    def check(self, task: Task) -> None:
        for columns, values in task.targets.chunks():
            for name, column in zip(task.targets.ids[columns], values.T, strict=True):
                if (column != column.round()).any():
                    raise InputError(
                        f"{self.use} predicts classes, given as whole numbers, but {name!r} has "
                        "fractions. Use `ridge` or `ols`."
                    )
                if len(column) * (classes := len(np.unique(column))) > MAX_LOGITS:
                    raise InputError(
                        f"{name!r} has {classes:,} classes on {len(column):,} rows, and their "
                        f"product may be at most {MAX_LOGITS:,}. Use fewer rows."
                    )

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        labels = context.once("labels", lambda: _labels(task))
        known, truth = labels[split.train], labels[split.test]
        predicted, notes = self.predict(features, known, split, context)
        right = predicted == truth
        chance = truth == [commonest(column) for column in known.T]
        inner = None
        if split.inner and task.protocol.layer_choice == "inner":
            guesses = (self.predict(features, labels[s.train], s, context)[0] for s in split.inner)
            each = zip(guesses, split.inner, strict=True)
            inner = np.mean([(guess == labels[s.test]).mean(axis=0) for guess, s in each], axis=0)
        return FoldScores(
            values={"accuracy": right.mean(axis=0), "accuracy_chance": chance.mean(axis=0)},
            inner=inner,
            rows={"accuracy": task.targets.pool(right.astype(np.float32))},
            notes=notes,
        )


def commonest(labels: np.ndarray) -> float:
    classes, counts = np.unique(labels, return_counts=True)
    return classes[counts.argmax()]


def _labels(task: Task) -> np.ndarray:
    return np.hstack([values for _, values in task.targets.chunks()]).astype(int)


class Logistic(Classifier):
    """Multinomial logistic regression with an L2 penalty, on standardised features."""

    c: PositiveFloat = 0.01
    """The inverse of the penalty's strength: scikit-learn's `C`."""
    tolerance: float = Field(5e-4, ge=1e-6, le=0.1)
    """A fit stops when its gradient shows the objective to be within this fraction of its
    minimum."""
    max_steps: PositiveInt = 1000
    """A fit that has not converged by then is scored as it stands, with a note."""

    def predict(
        self, features: np.ndarray, labels: np.ndarray, split: Split, context: Context
    ) -> tuple[np.ndarray, Sequence[str]]:
        from harness.solvers.logistic import Design, fit_logistic

        design = Design(features, split.train, split.test, context.device)
        fits = fit_logistic(
            design, labels, c=self.c, tolerance=self.tolerance, max_steps=self.max_steps
        )
        notes = ["A logistic fit did not converge. Raise the metric's `max_steps`, or lower `c`."]
        converged = all(fit.converged for fit in fits)
        return np.column_stack([fit.predicted for fit in fits]), [] if converged else notes


class Saga(Classifier):
    """The classifier of Ware (2024): scikit-learn's SAGA with an L1 penalty, stopped early.

    Features are not scaled and the fit is far from converged, so scores depend on a layer's scale.
    """

    c: PositiveFloat = 1.0
    """The inverse of the penalty's strength."""
    tolerance: PositiveFloat = 0.1
    """scikit-learn's `tol`."""
    seed: int = Field(0, ge=0, lt=2**32)
    """For the order in which rows are visited."""

    def predict(
        self, features: np.ndarray, labels: np.ndarray, split: Split, context: Context
    ) -> tuple[np.ndarray, Sequence[str]]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        model = LogisticRegression(
            C=self.c, l1_ratio=1.0, solver="saga", tol=self.tolerance, random_state=self.seed
        )
        if model.get_params().get("penalty") == "l2":  # Before 1.8, `l1_ratio` alone is ignored.
            model.set_params(penalty="elasticnet")
        train, test = features[split.train], features[split.test]
        predicted, notes = np.tile(labels[0], (len(test), 1)), []
        for index in np.flatnonzero((labels != labels[0]).any(axis=0)):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                predicted[:, index] = model.fit(train, labels[:, index]).predict(test)
            if model.n_iter_.max() >= model.max_iter:
                notes = [f"A SAGA fit did not reach its tolerance in {model.max_iter} passes."]
        return predicted, notes
