"""Probes: how well each layer tells a feature of the word that it reads, or of a neighbour."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, field_validator

from harness.api import (
    Aggregation,
    DataCard,
    Exclusion,
    Feature,
    Fold,
    FoldPlan,
    InputError,
    Metric,
    Plot,
    Protocol,
    Readout,
    Stimuli,
    Targets,
    Task,
    digest,
    listing,
)

from ..corpora.stream import Stream, straightened
from ..metrics.logistic import Classifier
from .corpora import READING, CorpusBenchmark, feature_name, word_values

CONTIGUOUS = Protocol(
    name="contiguous",
    reading=READING,
    folds=FoldPlan(method="contiguous", count=5, inner=0),
    metric="logistic",
    aggregation=Aggregation(overall=False),
    layer_choice="other-folds",
)
WARE2024 = CONTIGUOUS.model_copy(update={"name": "ware2024", "settings": {"stratified": True}})
NINE = "unigram bigram trigram word_order tree_depth pos51 pos12 pos7 function_content".split()
_BASELINES = {
    "accuracy_chance": "commonest class",
    "accuracy_identity": "word identity alone",
    "r_identity": "word identity alone",
    "accuracy_control": "control task",
    "r_control": "control task",
}


@dataclass(frozen=True)
class _Target:
    name: str
    values: np.ndarray
    """For each row: a number, or the number of its class."""
    control: np.ndarray | None
    classes: Sequence[str] | None


class Probe(CorpusBenchmark):
    """Predicts features of the previous, current and next word from each layer.

    Numbers are scored by `r` and classes by `accuracy`. The protocol `contiguous` gives every
    target the same five blocks of text as folds; `ware2024` stratifies them for each class target.
    """

    version = 2
    protocols = (CONTIGUOUS, WARE2024)

    targets: tuple[Feature, ...] = Field(NINE, min_length=1, validate_default=True)
    """Names from `harness list features`, or `{use: NAME, ...}` with options."""
    offsets: tuple[Annotated[int, Field(ge=-100, le=100)], ...] = Field((-1, 0, 1), min_length=1)
    """Whose feature is predicted: -1 is the previous word's, and its target is named `pos12-1`."""
    regression: str | dict[str, Any] = "ols"
    """The metric for numbers. The protocol's `metric` is the one for classes."""
    hold_out: Literal["blocks", "documents", "word-types"] = "blocks"
    """What a fold holds out: a block of the text, whole documents, or every use of some words,
    whatever their letter case."""
    identity: bool = False
    """Adds `accuracy_identity` and `r_identity`: the score from knowing only which word is read,
    by giving it its commonest class, or mean value, in the training rows."""
    control_task: bool = False
    """Adds `accuracy_control` and `r_control`: the same probe's score when each word type has a
    value drawn at random from the target's (Hewitt and Liang 2019). It doubles the time."""

    @field_validator("targets", "offsets")
    @classmethod
    def _distinct(cls, entries: tuple[Any, ...]) -> tuple[Any, ...]:
        names = Counter(feature_name(e) if isinstance(e, Feature) else e for e in entries)
        if repeated := [name for name, count in names.items() if count > 1]:
            hint = " Give a feature another `name`." if isinstance(entries[0], Feature) else ""
            raise ValueError(f"{listing(repeated)} may be listed only once.{hint}")
        return entries

    @field_validator("regression")
    @classmethod
    def _predicts_numbers(cls, metric: str | dict[str, Any]) -> str | dict[str, Any]:
        if not isinstance(Metric.model_validate(metric), Readout):
            raise ValueError("Name a metric that predicts numbers, such as `ols` or `ridge`.")
        return metric

    def data_card(self) -> DataCard:
        return DataCard(
            summary="A probe tests what a model encodes, by predicting features of words from its "
            f"activations. {self.corpus.account}",
            row="word",
            target="feature",
            group={"blocks": "sentence", "documents": "document"}.get(self.hold_out, "word type"),
            licence=self.corpus.licence,
            citation=self.corpus.citation,
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        protocol = self._checked(protocol)
        stream = self.stream()
        features = {feature_name(feature): self.in_corpus(feature) for feature in self.targets}
        values = {name: word_values(feature, stream) for name, feature in features.items()}
        rows, notes = self._rows(stream, values)
        # The items do not depend on the targets, so that all probes of a corpus share activations.
        stimuli = stream.select(range(self.skip, len(stream.stimuli)))
        notes += [note for feature in features.values() for note in feature.notes(stimuli)]
        words = np.array([straightened(word) for word in stream.words["word"]], dtype=object)
        targets = [
            target for name in values for target in self._targets(name, values[name], words, rows)
        ]
        notes += _rare_classes(targets, protocol.folds.count)

        unit = {"blocks": "sentence", "documents": "document", "word-types": "word"}[self.hold_out]
        groups = [str(stream.words[unit][row]) for row in rows]
        if self.hold_out == "word-types":
            groups = [straightened(word).casefold() for word in groups]
        ids = [stream.stimuli.ids[row] for row in rows]
        folds = protocol.folds.divide(ids, groups)
        tasks = [
            self._task(name, own, stimuli, protocol, words[rows], ids, groups, folds)
            for name, own in _by_fit(targets, stratified="stratified" in protocol.settings)
        ]
        facts = self.facts(stream, notes, plots=[self._curves(list(values))])
        # These facts concern all the tasks, so the one that carries them goes without a name.
        return [replace(tasks[0], name="", **facts), *tasks[1:]]

    def _checked(self, protocol: Protocol) -> Protocol:
        if isinstance(Metric.model_validate(protocol.metric), Readout):
            raise InputError(
                "A probe's `metric` predicts classes, as `logistic` and `saga` do. "
                "Name the metric for numbers with `regression`."
            )
        if protocol.aggregation.overall:
            raise InputError("A probe's targets share no scale, so they have no `overall` score.")
        plan = protocol.folds
        if "stratified" in protocol.settings and (
            self.hold_out != "blocks" or plan.method != "contiguous" or plan.inner or plan.gap
        ):
            raise InputError(
                "The protocol ware2024 makes its own stratified folds, of which only the number "
                "can change. Use the protocol `contiguous`."
            )
        if self.hold_out == "blocks":
            return protocol
        if plan.method not in ("contiguous", "groups", "group-kfold"):
            raise InputError(f"The folds' method {plan.method} cannot hold out {self.hold_out}.")
        method = "groups" if plan.method == "contiguous" else plan.method
        return protocol.model_copy(update={"folds": plan.model_copy(update={"method": method})})

    def _rows(self, stream: Stream, values: dict[str, np.ndarray]) -> tuple[np.ndarray, list[str]]:
        """The words that have every target, and a note on those that lack one."""
        last = len(stream.stimuli) - max(*self.offsets, 0)
        rows, notes = np.arange(max(self.skip, -min(self.offsets)), last), list[str]()
        for name, column in values.items():
            lacking = column == "" if column.dtype.kind == "U" else ~np.isfinite(column)
            lost = lacking[rows[:, None] + self.offsets].any(axis=1)
            if lost.any():
                place = stream.words["place"][int(lacking.argmax())]
                note = (
                    f"Left out {lost.sum():,} of {len(rows):,} words, for all targets, because "
                    f"the corpus gives no {name} there. The first gap is at {place}."
                )
                why = f"for which the corpus gives no {name}"
                notes.append(Exclusion(note, lost.sum(), "word", why))
                rows = rows[~lost]
        if len(rows) == 0:
            raise InputError(" ".join(["No word has all its targets.", *notes]))
        return rows, notes

    def _targets(
        self, name: str, values: np.ndarray, words: np.ndarray, rows: np.ndarray
    ) -> Iterator[_Target]:
        classes, control = None, None
        if values.dtype.kind == "U":
            names, values = np.unique(values, return_inverse=True)
            classes = names.tolist()
        if self.control_task:
            random = np.random.default_rng(int(digest(self.seed, name)[:15], 16))
            types, type_of = np.unique(words, return_inverse=True)
            control = random.choice(values[rows + self.offsets[0]], len(types))[type_of]
        for offset in self.offsets:
            shuffled = None if control is None else control[rows + offset]
            yield _Target(_named(name, offset), values[rows + offset], shuffled, classes)

    def _task(
        self,
        name: str,
        targets: Sequence[_Target],
        stimuli: Stimuli,
        protocol: Protocol,
        words: np.ndarray,
        ids: Sequence[str],
        groups: Sequence[str],
        folds: Sequence[Fold],
    ) -> Task:
        names, classes = [target.name for target in targets], targets[0].classes is not None
        metric = protocol.metric if classes else self.regression
        extras: dict[str, Any] = {}
        if self.identity:
            if classes and not isinstance(Metric.model_validate(metric), Classifier):
                raise InputError("`identity` needs the metric `logistic` or `saga`.")
            extras["words"] = words
        if self.control_task:
            extras["control"] = {target.name: target.control for target in targets}
        if extras:
            metric = {"use": "probe_baselines", "probe": metric}
        if classes and "stratified" in protocol.settings:
            folds = _stratified(targets[0], ids, protocol.folds.count)
        values = np.column_stack([target.values for target in targets])
        return Task(
            name=name,
            domain="features",
            stimuli=stimuli,
            targets=Targets(values, names).labelled({"measure": names}),
            protocol=protocol.model_copy(update={"metric": metric}),
            rows=ids,
            groups=groups,
            folds=folds,
            extras=extras,
        )

    def _curves(self, names: Sequence[str]) -> Plot:
        return Plot(
            name="layers",
            caption="Score by layer. -1 is the previous word's feature and +1 the next "
            "word's. Bands show the SD over seeds.",
            kind="curves",
            targets=tuple(tuple(_named(name, o) for o in sorted(self.offsets)) for name in names),
            metrics=_BASELINES,
        )


def _named(feature: str, offset: int) -> str:
    return f"{feature}{offset:+}" if offset else feature


def _by_fit(targets: Sequence[_Target], *, stratified: bool) -> list[tuple[str, list[_Target]]]:
    """The targets that share their metric and folds, and so their decomposition."""
    shared: dict[str, list[_Target]] = {}
    for target in targets:
        if (target.values == target.values[0]).all():
            raise InputError(f"{target.name} is the same for every word, so it cannot be probed.")
        name = "numbers" if target.classes is None else target.name if stratified else "classes"
        shared.setdefault(name, []).append(target)
    return list(shared.items())


def _stratified(target: _Target, ids: Sequence[str], count: int) -> list[Fold]:
    from sklearn.model_selection import StratifiedKFold

    if np.bincount(target.values).max() < count:
        raise InputError(f"No class of {target.name} has a word for each of the {count} folds.")
    names = np.array(ids, dtype=object)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Rare classes get a note.
        pairs = list(StratifiedKFold(count).split(names, target.values))
    return [Fold(tuple(names[train]), tuple(names[test])) for train, test in pairs]


def _rare_classes(targets: Sequence[_Target], folds: int) -> Iterator[str]:
    seen = set()
    for target in targets:
        if target.classes is not None:
            counts = zip(target.classes, np.bincount(target.values), strict=False)
            rare = listing((f"{name} ({n})" for name, n in counts if 0 < n < folds), 6)
            if rare and rare not in seen:
                seen.add(rare)
                yield (
                    f"{target.name} has classes with fewer words than there are folds: {rare}. "
                    "They are scored like the rest."
                )
