"""Similarity of representations. These score sets of targets: a subject's, or a region's."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from harness.api import Context, Exclusion, FoldScores, InputError, Metric, Split, Task
from harness.solvers.similarity import centred_ranks, cosine_terms, similarities

MAX_PAIRS = 2**25


class Similarity(Metric):
    """Pairs join a held-out row with a training row, so under folds that hold out passages no
    pair shares a passage's noise."""

    label: ClassVar[str]
    """The score's name in the results."""

    within: Literal["subject", "region"] = "subject"
    """The targets that form one pattern: all of a subject's, which leaves no rows for regions, or
    those in one region of one subject."""
    standardize: bool = True
    """Whether units and targets are scaled to unit variance. They are always centred."""

    @abstractmethod
    def _pairs(self, chunks: Iterable[np.ndarray], split: Split) -> np.ndarray:
        """Test rows by training rows. The score is the cosine of the model's and the brain's."""

    @property
    def _fewest(self) -> int:
        return 2

    def prepared(self, task: Task) -> Task:
        targets, notes = task.targets, task.notes
        if self.within == "subject":
            targets = replace(targets, regions=None)
        index = targets.parcels[1]
        enough = np.bincount(index)[index] >= self._fewest
        if enough.any() and not enough.all():
            why = f"in {self.within}s that have fewer than {self._fewest}"
            note = f"Left out {np.sum(~enough):,} targets {why}, too few for a pattern."
            notes = (*notes, Exclusion(note, np.count_nonzero(~enough), "target", why))
            targets = targets.select(np.flatnonzero(enough))
        # A benchmark's own ceiling bounds predictions, not similarity.
        return replace(task, targets=targets, notes=notes, ceiling=None)

    def check(self, task: Task) -> None:
        if task.protocol.missing == "skip":
            raise InputError(f"{self.label} compares whole patterns, so it needs `missing: drop`.")
        if (largest := np.bincount(task.targets.parcels[1]).max()) < self._fewest:
            raise InputError(
                f"{self.label} compares patterns of at least {self._fewest} targets, but no "
                f"{self.within} has more than {largest}. Use ridge"
                f"{', or `within: subject`' if self.within == 'region' else ''}."
            )
        if self.within == "subject" and not task.protocol.aggregation.overall:
            raise InputError(f"These targets share no scale, so {self.label} cannot join them.")
        pairs = [len(fold.test) * len(fold.train) for fold in task.folds]
        if not 3 <= min(pairs) <= max(pairs) <= MAX_PAIRS:
            raise InputError(
                f"{self.label} takes 3 to {MAX_PAIRS:,} pairs of a test row and a training row, "
                f"but these folds have {min(pairs):,} to {max(pairs):,}. Change `folds`."
            )

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        terms = self._terms(features, task, split)
        inner = None
        if split.inner and task.protocol.layer_choice == "inner":
            each = [self._terms(features, task, fold).mean(axis=0) for fold in split.inner]
            inner = np.mean(each, axis=0)
        values = {self.label: terms.mean(axis=0)}
        return FoldScores(values, inner=inner, rows={self.label: terms}, per_set=[self.label])

    def _terms(self, features: np.ndarray, task: Task, split: Split) -> np.ndarray:
        """Test rows by sets."""
        model, (sets, index) = self._pairs([features], split), task.targets.parcels
        terms = []
        for each in range(len(sets)):
            chunks = task.targets.select(np.flatnonzero(index == each)).chunks()
            terms.append(cosine_terms(model, self._pairs((y for _, y in chunks), split)))
        return np.column_stack(terms)


class Rsa(Similarity):
    """Representational similarity analysis: Spearman's correlation of the model's and the brain's
    distances, over pairs of a held-out and a training row."""

    label = "rsa"
    citation = """@article{kriegeskorte2008,
      author = {Kriegeskorte, Nikolaus and Mur, Marieke and Bandettini, Peter},
      title = {Representational similarity analysis: connecting the branches of systems
        neuroscience},
      journal = {Frontiers in Systems Neuroscience}, volume = {2}, pages = {4}, year = {2008}
    }"""

    distance: Literal["correlation", "euclidean"] = "correlation"
    """Between two rows. `correlation` needs three units, and three targets in a set."""

    @property
    def _fewest(self) -> int:
        return 3 if self.distance == "correlation" else 2

    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        if self.distance == "correlation" and features.shape[1] < 3:
            raise InputError(
                f"A correlation distance needs 3 units, but the model has {features.shape[1]}. "
                "Use `metric: {use: rsa, distance: euclidean}`."
            )
        return super().score(features, task, split, context)

    def _pairs(self, chunks: Iterable[np.ndarray], split: Split) -> np.ndarray:
        found = similarities(chunks, split.train, split.test, self.distance, self.standardize)
        return centred_ranks(found)


class Cka(Similarity):
    """Linear centred kernel alignment, over pairs of a held-out and a training row. With no row
    paired with itself, unrelated data score about 0 however many units there are."""

    label = "cka"
    citation = """@inproceedings{kornblith2019,
      author = {Kornblith, Simon and Norouzi, Mohammad and Lee, Honglak and Hinton, Geoffrey},
      title = {Similarity of neural network representations revisited},
      booktitle = {Proceedings of ICML}, year = {2019}
    }"""

    def _pairs(self, chunks: Iterable[np.ndarray], split: Split) -> np.ndarray:
        return similarities(chunks, split.train, split.test, "product", self.standardize)
