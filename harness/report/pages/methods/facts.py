"""One record's facts, with what can still be known where an older record lacks them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from harness.data.reading import Reading
from harness.records.format import Record
from harness.report.pages.methods.wording import joined, plural

_UNFITTED = ("pearson", "bits_per_byte", "predictions")


class Facts:
    def __init__(self, record: Record) -> None:
        self.record, self.scored, self.info = record, record.scored, record.benchmark
        self.name, self.card = record.model.name, record.benchmark.card
        self.task = self.info.tasks[0]
        self.protocol, self.preparation = self.task.protocol, self.task.preparation
        self.counts = self.scored.tasks[0] if self.scored else None
        self.metric: str = self.protocol["metric"]["use"]
        self.metrics = {row.metric for row in record.scores}
        self.predictor: str = self.protocol.get("predictor", "")
        self.transfer: Mapping[str, Any] = self.protocol.get("settings", {}).get("train_on", {})
        self.scans = bool(self.preparation and self.preparation.tr)
        self.controls = [control for step in self.info.controls.values() for control in step]
        first = next(iter(record.targets.values()), None)
        self.headline = first.metric if first else ""
        scored = list(first.scores) if first else []
        self.led = self.predictor in scored  # Then the headline is the predictor's score.
        self.layers = [layer for layer in scored if layer not in ("best", self.predictor)]

    @property
    def own_head(self) -> bool:
        if self.scored:
            return self.scored.own_head
        return self.record.model.use == "tuned" and not self.layers

    @property
    def fitted(self) -> bool:
        """Whether any rows were set aside for training."""
        return self.metric not in _UNFITTED and self.task.training != 0

    @property
    def output(self) -> str:
        if self.scored:
            return self.scored.output
        return "surprisal" if self.metric in _UNFITTED and not self.layers else "layers"

    @property
    def subjects(self) -> int:
        named = sum(bool(detail.subject) for detail in self.record.targets.values())
        return self.scored.subjects if self.scored else named

    @cached_property
    def reading(self) -> Mapping[str, Any]:
        """Empty for a model that is given no reading."""
        if self.scored:
            return self.scored.reading
        if (causal := self.record.provenance.get("causal")) is None or self.own_head:
            return {}
        asked = Reading(**self.protocol["reading"]).changed(self.record.model.reading)
        context = (None if causal else asked.bidirectional_context) or asked.context
        return asked.changed({"context": context}).model_dump() | {"causal": causal}

    @property
    def item(self) -> str:
        """What a model reads, and gives one row of activations for."""
        if self.preparation or self.card.row == "word" or self.info.domain == "features":
            return "word"
        if self.metric == "predictions":
            return "sentence"
        return self.scored.item if self.scored else "item"

    @property
    def row(self) -> str:
        if self.card.row:
            return self.card.row
        if self.preparation:
            return "scan" if self.scans else "word"
        one_each = self.counts and self.task.rows <= self.counts.items
        return self.item if one_each else "observation"

    @property
    def rows(self) -> str:
        return plural(self.row)

    @property
    def target(self) -> str:
        counts = self.counts
        if self.card.target:
            return self.card.target
        if counts and counts.labels.get("time"):
            return "sensor"
        if counts and counts.labels.get("region") == counts.per_subject[1]:
            return "region"
        return "recording site" if self.preparation else "target"

    @property
    def document(self) -> str:
        """What a model reads as one text."""
        if self.preparation:
            return self.card.group or "run"
        if self.counts and self.counts.documents == self.task.groups and self.card.group:
            return self.card.group
        return "passage" if self.item == "sentence" else "document"

    @property
    def groups(self) -> str:
        """What folds hold out and intervals count, in the plural."""
        if self.task.groups == self.task.rows:
            return self.rows
        if self.protocol["folds"]["method"] == "contiguous" and self.preparation:
            return f"blocks of {self.rows}"
        if self.info.domain == "features" and self.card.group:
            return plural(self.card.group)
        whole = self.preparation.runs if self.preparation else self.counts and self.counts.documents
        return plural(self.document) if whole == self.task.groups else f"groups of {self.rows}"


def names(some: Sequence[Facts]) -> str:
    return joined(dict.fromkeys(each.name for each in some))
