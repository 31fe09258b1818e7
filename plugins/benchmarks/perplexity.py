"""How well a language model predicts text, on a scale that is the same for every tokenizer."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
from pydantic import PositiveInt

from harness.api import (
    Benchmark,
    DataCard,
    Document,
    Fold,
    FoldPlan,
    InputError,
    Item,
    Protocol,
    Reading,
    Source,
    Stimuli,
    Task,
)

from ..corpora.corpus import Corpus

PERPLEXITY = Protocol(
    name="perplexity",
    reading=Reading(join="as-written"),
    folds=FoldPlan(inner=0),
    metric="bits_per_byte",
    layer_choice="test",
    output="surprisal",
)
_FIXED = ("folds", "metric", "aggregation", "ceiling", "layer_choice", "join", "item_tokens")


class Perplexity(Benchmark):
    """A causal model's surprisal over a corpus, in bits per byte of UTF-8. Lower is better.

    Each document is read from its start, and is one group of the intervals and tests, so a single
    file needs `passage` to have any. The first token counts too: where the tokenizer adds no start
    token, it is scored after the model's own. `bits_per_word` divides by the words between spaces
    instead, and perplexity per word is 2 to that power.
    """

    protocols = (PERPLEXITY,)

    corpus: Corpus = Corpus(source="gum", files="GUM_news*", format="conllu")
    """`gum`, `masc`, `simulated`, a file, a folder or a glob; or a mapping with that as `source`,
    and any of `files`, `format` and `encoding`. Default: GUM's news articles."""
    sentences: PositiveInt | None = None
    """Read only this many sentences. Default: all."""
    passage: PositiveInt | None = None
    """Cut each document into passages of this many sentences, each read on its own."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary=f"Models were scored by how well they predict text. {self.corpus.account}",
            row="sentence",
            group="passage" if self.passage else "document",
            licence=self.corpus.licence,
            citation=self.corpus.citation,
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        if fixed := [part for part in _FIXED if part in protocol.overrides]:
            raise InputError(f"Bits per byte count all of the text. Remove `{fixed[0]}`.")
        sources: list[Source] = []
        passages: dict[str, list[str]] = {}
        for name, text in islice(self._sentences(sources), self.sentences):
            passages.setdefault(name, []).append(text)
        stimuli = Stimuli(tuple(_document(*each) for each in passages.items()))
        if not len(stimuli):
            raise InputError(f"{self.corpus.name} has no sentence to measure a model by.")
        alone = "One document gives no interval and no test. Set `passage` to cut it up."
        task = Task(
            stimuli=stimuli,
            protocol=protocol,
            domain="text",
            folds=[Fold(train=(), test=stimuli.ids)],
            sources=sources,
            simulated=self.corpus.source == "simulated",
            notes=[*self.corpus.credit, *[alone] * (len(passages) == 1)],
        )
        return [task]

    def _sentences(self, sources: list[Source]) -> Iterator[tuple[str, str]]:
        """Each sentence's passage and text. A file joins `sources` when it is reached."""
        seen = Counter[str]()
        for file in self.corpus.read():
            sources.extend([file.source] if file.source else [])
            for sentence in file.sentences:
                name = f"{file.name} {sentence.document}".strip()
                part = f" #{seen[name] // self.passage + 1}" if self.passage else ""
                seen[name] += 1
                yield name + part, sentence.text


def _document(name: str, sentences: list[str]) -> Document:
    """An item takes in the space before its sentence, so that every byte belongs to one."""
    ends = (np.cumsum([len(text) + 1 for text in sentences]) - 1).tolist()
    spans = zip([0, *ends], ends, strict=False)
    items = tuple(Item(f"{name}.{index}", *span) for index, span in enumerate(spans, 1))
    return Document(name, " ".join(sentences), items, (0, *(end + 1 for end in ends[:-1])))
