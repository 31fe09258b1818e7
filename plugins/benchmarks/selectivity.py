"""Selectivity: which units respond more to one class of words than to every other."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from harness.api import (
    Aggregation,
    DataCard,
    Feature,
    Fold,
    InputError,
    Metric,
    Plot,
    Protocol,
    Readout,
    Targets,
    Task,
    digest,
    listing,
    suggest,
)

from ..corpora.stream import straightened
from ..features.words import WordFeature
from ..metrics.logistic import Classifier
from ..metrics.selectivity import HELD_OUT, SHARE
from .corpora import READING, CorpusBenchmark, feature_name, word_values

MAX_CLASSES = 64
USES_PER_TYPE = 10
RANK_SUM = Protocol(
    name="ware2024",
    reading=READING,
    metric="rank_sum",
    aggregation=Aggregation(targets="sum"),
    layer_choice="test",
)

_Pools = Mapping[str, np.ndarray]  # The positions of each class's words, in random order.


class Selectivity(CorpusBenchmark):
    """The share of each layer's units that are selective for a class of words.

    The target `all` is the share that is selective for any class. Only the words that are drawn
    are extracted.
    """

    version = 2
    protocols = (RANK_SUM,)

    feature: Feature = Field("pos7", validate_default=True)
    """Any feature whose values are classes."""
    classes: tuple[str, ...] | None = Field(None, min_length=2)
    """The classes to compare. Default: all but `other`."""
    samples: tuple[PositiveInt, NonNegativeInt, NonNegativeInt] = (200, 100, 75)
    """The training, validation and test words drawn from each class."""
    types: NonNegativeInt = 0
    """A control: repeat the test on one mean for each of this many word types per class, the
    commonest (`selective_fraction_types`), and on as many single words, which shows what the
    smaller sample alone does (`selective_fraction_tokens`). 20 is a usual number."""
    without_commonest: NonNegativeInt = 0
    """A control: repeat the test on a sample that lacks this many of each class's commonest word
    types (`selective_fraction_uncommon`)."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="This benchmark counts the units of a model that respond more to one class of "
            f"words than to every other. {self.corpus.account}",
            row="word",
            target="class",
            licence=self.corpus.licence,
            citation=self.corpus.citation,
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        self._check(protocol)
        stream, feature = self.stream(), self.in_corpus(self.feature)
        labels = word_values(feature, stream)
        words = np.array([straightened(w).casefold() for w in stream.words["word"]], dtype=object)
        pools = self._pools(labels)
        _require(pools, sum(self.samples), "words", "lower `samples`")
        parts = np.split(_first(pools, sum(self.samples)), np.cumsum(self.samples)[:2], axis=1)
        samples = {n: p for n, p in zip(("training", *HELD_OUT), parts, strict=True) if p.size}
        # Ties in frequency go by the alphabet, so that the seed does not decide the commonest.
        counts = {name: Counter(sorted(words[pool])) for name, pool in pools.items()}
        if self.without_commonest:
            samples["uncommon"] = self._uncommon(pools, words, counts)
        types = self._types(pools, words, counts)

        parts = [*samples.values(), *(uses for own in types for uses in own)]
        drawn = np.unique(np.concatenate([part.ravel() for part in parts]))
        stimuli = stream.select(drawn)
        extras: dict[str, Any] = {"samples": {n: drawn.searchsorted(p) for n, p in samples.items()}}
        if types:
            extras["types"] = [[drawn.searchsorted(uses) for uses in own] for own in types]
        ids, names = np.array(stream.stimuli.ids, dtype=object), list(pools)
        held_out = [row for name in HELD_OUT if name in samples for row in samples[name].ravel()]
        tables = {"commonest": _commonest(counts)}
        members = (labels[drawn, None] == names).astype(int)
        return [
            Task(
                stimuli=stimuli,
                targets=Targets(members, names).labelled({"class": names}),
                domain="features",
                protocol=protocol,
                groups=words[drawn].tolist(),
                folds=[Fold(tuple(ids[samples["training"].ravel()]), tuple(ids[held_out]))],
                extras=extras,
                **self.facts(
                    stream, feature.notes(stream.stimuli), tables=tables, plots=self._plots()
                ),
            )
        ]

    def _check(self, protocol: Protocol) -> None:
        if fixed := sorted({"folds", "layer_choice"} & set(protocol.overrides)):
            raise InputError(f"Selectivity draws one set of `samples`. Remove `{fixed[0]}`.")
        if isinstance(Metric.model_validate(protocol.metric), Readout | Classifier):
            raise InputError("To predict classes, use the `probe` benchmark. Remove `metric`.")
        if self.types > self.samples[0]:
            raise InputError(f"`types` may be at most the {self.samples[0]} training words.")

    def _pools(self, labels: np.ndarray) -> _Pools:
        name = feature_name(self.feature)
        if labels.dtype.kind != "U":
            raise InputError(f"{name} is a number, and selectivity needs classes, such as pos7's.")
        order = self.feature.order if isinstance(self.feature, WordFeature) else ()
        found = set(labels[self.skip :].tolist()) - {""}
        known = [label for label in order if label in found]
        known += sorted(found - set(order), key=lambda x: (len(x) * x.isdecimal(), x))
        classes = list(dict.fromkeys(self.classes or (c for c in known if c != "other")))
        for label in classes:
            if label not in found:
                raise InputError(f"No word's {name} is {label!r}. {suggest(label, known)}")
        if not 2 <= len(classes) <= MAX_CLASSES or "all" in classes:
            raise InputError(
                f"Selectivity compares 2 to {MAX_CLASSES} classes, none named `all`, and {name} "
                f"has {listing(classes)}. Choose some with `classes`."
            )
        pools = {}
        for label in classes:
            random = np.random.default_rng(int(digest(self.seed, label)[:15], 16))
            pools[label] = random.permutation(
                self.skip + np.flatnonzero(labels[self.skip :] == label)
            )
        return pools

    def _uncommon(
        self, pools: _Pools, words: np.ndarray, counts: Mapping[str, Counter[str]]
    ) -> np.ndarray:
        rest = {}
        for name, pool in pools.items():
            common = dict(counts[name].most_common(self.without_commonest))
            rest[name] = pool[[word not in common for word in words[pool]]]
        what = f"words beside its {self.without_commonest} commonest types"
        _require(rest, self.samples[0], what, "lower `without_commonest` or `samples`")
        return _first(rest, self.samples[0])

    def _types(
        self, pools: _Pools, words: np.ndarray, counts: Mapping[str, Counter[str]]
    ) -> list[list[np.ndarray]]:
        """For each class and each of its commonest word types, some of that type's uses."""
        if not self.types:
            return []
        _require(counts, self.types, "word types", "lower `types`")
        return [
            [
                pool[words[pool] == w][:USES_PER_TYPE]
                for w, _ in counts[name].most_common(self.types)
            ]
            for name, pool in pools.items()
        ]

    def _plots(self) -> list[Plot]:
        found = {SHARE: "Selective"}
        found |= {f"{SHARE}_{name}": f"and holds up on the {name} words" for name in HELD_OUT}
        controls = {
            f"{SHARE}_uncommon": f"Without the {self.without_commonest} commonest types",
            f"{SHARE}_tokens": f"{self.types} words per class",
            f"{SHARE}_types": f"{self.types} word types per class",
        }
        return [
            Plot(
                name="selective",
                caption="The percentage of each layer's units that are selective for each class, "
                "as a mean over seeds.",
                kind="table",
                metrics=found | controls,
            ),
            Plot(
                name="held-out",
                caption="Responses to held-out words, for the first seed. A column is one word, "
                "and a row the mean z-score of the units selective for a class (and their number). "
                "Grey: there are none.",
                kind="heatmap",
                table="held_out",
                label="units",
                group="words",
                value="z",
            ),
            Plot(
                name="commonest",
                caption="Each class's commonest words, as a percentage of its words in the corpus.",
                kind="bars",
                table="commonest",
                label="word",
                group="class",
                value="percent",
            ),
        ]


def _require(pools: Mapping[str, Any], count: int, what: str, fix: str) -> None:
    sizes = sorted((len(pool), name) for name, pool in pools.items())
    if sizes[0][0] < count:
        found = listing((f"{name} {size:,}" for size, name in sizes), MAX_CLASSES)
        raise InputError(
            f"Each class needs {count:,} {what}, but the counts are: {found}. "
            f"Give more text, {fix}, or choose `classes`."
        )


def _first(pools: _Pools, count: int) -> np.ndarray:
    return np.array([pool[:count] for pool in pools.values()])


def _commonest(counts: Mapping[str, Counter[str]]) -> pd.DataFrame:
    rows: Sequence[tuple[str, str, float]] = [
        (name, word, 100 * count / own.total())
        for name, own in counts.items()
        for word, count in own.most_common(10)
    ]
    return pd.DataFrame(rows, columns=["class", "word", "percent"])
