"""What the benchmarks that read a corpus share."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from harness.api import Benchmark, Feature, InputError, Plot, Reading

from ..corpora.corpus import Corpus
from ..corpora.stream import Stream, read_stream
from ..features.labels import Pos12
from ..features.ngrams import NGram
from ..features.words import WordFeature

READING = Reading(join="as-written", pooling="last", lookahead=True)
TAG_SHARES = Plot(
    name="tags",
    caption="The share of each universal tag among the corpus's words.",
    kind="bars",
    table="tag_shares",
    label="tag",
    value="percent",
)


class CorpusBenchmark(Benchmark):
    version = 2
    citation = """@mastersthesis{ware2024,
  author = {Ware, Ben},
  title = {The Hidden Knowledge of Untrained Neural Language Models},
  school = {University of Georgia},
  year = {2024}
}"""

    corpus: Corpus
    """`gum`, `masc`, `simulated`, a file, a folder or a glob; or a mapping with that as `source`,
    and any of `files`, `format` and `encoding`. It is read as one text, in path order."""
    sentences: PositiveInt | None = None
    """Read only this many sentences. Default: all."""
    skip: NonNegativeInt = 511
    """The first words, which serve only as context. They are counted in words, not tokens, so
    that every model is scored on the same rows."""
    seed: int = Field(0, ge=0, lt=2**32)
    """For whatever the benchmark draws at random."""

    def stream(self) -> Stream:
        stream = read_stream(self.corpus, self.sentences)
        if len(stream.stimuli) <= self.skip + 2:
            raise InputError(
                f"The corpus has {len(stream.stimuli):,} words, and the first {self.skip:,} serve "
                "only as context. Lower `skip`, or give more text."
            )
        return stream

    def in_corpus(self, feature: Feature) -> Feature:
        """The feature, counting in this benchmark's corpus unless it names another."""
        if isinstance(feature, NGram) and feature.corpus is None:
            return feature.model_copy(update={"corpus": self.corpus})
        return feature

    def facts(self, stream: Stream, notes: Sequence[str], **shown: Any) -> dict[str, Any]:
        """A task's fields that tell of the corpus, added to the `tables` and `plots` given."""
        tables, plots = dict(shown.get("tables", {})), list(shown.get("plots", ()))
        feature = Pos12()
        labels = zip(feature.annotation(stream.words), stream.words["word"], strict=False)
        if tags := Counter(feature.class_of(label, word) for label, word in labels if label):
            shares = [(tag, 100 * count / tags.total()) for tag, count in tags.most_common()]
            tables["tag_shares"] = pd.DataFrame(shares, columns=["tag", "percent"])
            plots.append(TAG_SHARES)
        return {
            "sources": stream.sources,
            "simulated": self.corpus.source == "simulated",
            "notes": [*self.corpus.credit, *notes],
            "tables": tables,
            "plots": plots,
        }


def feature_name(feature: Feature) -> str:
    return feature.target_name if isinstance(feature, WordFeature) else feature.use


def word_values(feature: Feature, stream: Stream) -> np.ndarray:
    """One number or class name per word. Where a word has none: NaN, or an empty name."""
    values = np.asarray(feature.values(stream.stimuli))
    if values.shape not in ((len(stream.stimuli),), (len(stream.stimuli), 1)):
        raise InputError(f"{feature.use} must give one value per word, not {values.shape}.")
    if values.dtype.kind == "O":
        values = np.where(pd.isna(values), "", values)
    return values.ravel().astype(str if values.dtype.kind in "OUSb" else float)
