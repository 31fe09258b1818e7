"""A benchmark's account, methods paragraphs and references, from what records say was done."""

from collections.abc import Iterable

from harness.records.format import Record
from harness.report.pages.methods import data, fitting, models, reading, statistics
from harness.report.pages.methods.facts import Facts
from harness.report.pages.methods.models import entry_sentences
from harness.report.pages.methods.references import bibtex

__all__ = ["account", "benchmark_methods", "bibtex", "entry_sentences", "model_methods"]


def account(record: Record) -> str:
    """What the benchmark's data are, for a newcomer. A record that was scored tells the most."""
    return " ".join(filter(None, [*data.opening(Facts(record)), record.benchmark.card.licence]))


def benchmark_methods(record: Record, *others: Record) -> str:
    """How these records of one benchmark were scored. Where their models differ, each is named."""
    every = [Facts(each) for each in (record, *others) if each.status == "ok"]
    if not every:
        return " ".join(data.opening(Facts(record)))
    # Most is done to a model that has many layers and no head of its own.
    fullest = max(every, key=lambda f: (f.scored is not None, f.led, len(f.layers)))
    return " ".join(
        [
            *data.opening(fullest),
            *data.preparation(fullest),
            *data.exclusions(fullest),
            *reading.sentences(every),
            *fitting.sentences(fullest, every),
            *statistics.sentences(fullest, every),
        ]
    )


def model_methods(record: Record, seeds: Iterable[int]) -> str:
    """What the model is, whatever the benchmark."""
    return " ".join([*models.sentences(record, sorted(set(seeds))), *entry_sentences(record.model)])
