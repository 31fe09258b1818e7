"""How rare a word is, alone or after the words before it."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from harness.api import Finding, InputError

from ..corpora.corpus import Corpus
from ..corpora.stream import Words, straightened
from .words import CorpusFeature


class NGram(CorpusFeature):
    """Minus the log of the joint probability of the n-gram that ends at a word."""

    length: ClassVar[int]

    corpus: Corpus | None = None
    """Where n-grams are counted, across sentences too. A probe's default is the whole of its own
    corpus."""
    smoothing: bool = True
    """Whether the frequency is (count + 1) / (words + distinct n-grams). Without that, an n-gram
    that the corpus lacks is an error."""
    lowercase: bool = False
    """Whether letter case is ignored."""

    @cached_property
    def _counts(self) -> Counter[tuple[str, ...]]:
        if self.corpus is None:
            raise InputError(
                f"{self.use} needs a corpus to count in, as in `{{use: {self.use}, corpus: gum}}`."
            )
        words = [self._key(word) for word in self.corpus.words()]
        if not words:
            raise InputError(f"{self.corpus.source}: the corpus has no words.")
        padded = [""] * (self.length - 1) + words
        return Counter(zip(*(padded[i:] for i in range(self.length)), strict=False))

    def _key(self, word: str) -> str:
        return straightened(word.lower() if self.lowercase else word)

    def _found(self, words: Words) -> np.ndarray:
        pairs = zip(words["before"], words["word"], strict=True)
        grams = (("", "", *before, word)[-self.length :] for before, word in pairs)
        return np.array([self._counts[tuple(map(self._key, gram))] for gram in grams], dtype=float)

    def of_words(self, words: Words) -> np.ndarray:
        found, added = self._found(words), int(self.smoothing)
        if not (found + added).all():
            word = words["word"][int(found.argmin())]
            raise InputError(
                f"{self.use}: the corpus lacks the n-gram that ends at {word!r}. Keep `smoothing`."
            )
        total = self._counts.total() + added * len(self._counts)
        # Rounded, so that every machine's logarithm gives the same targets and the same keys.
        return -np.log((found + added) / total).round(9)

    def describe(self, words: Words) -> Sequence[str]:
        unseen = np.mean(self._found(words) == 0)
        if not (unseen and self.corpus):
            return ()
        note = (
            f"counted in {self.corpus.name} ({self._counts.total():,} words), which lacks "
            f"{unseen:.0%} of these n-grams."
        )
        # Any corpus lacks most pairs and triples, but one of the right language has most words.
        return [Finding("unknown words", note) if self.length == 1 and unseen > 0.5 else note]


class Unigram(NGram):
    """Minus the log of a word's frequency in a corpus."""

    length = 1


class Bigram(NGram):
    """Minus the log of the frequency, in a corpus, of a word together with the one before it."""

    length = 2


class Trigram(NGram):
    """Minus the log of the frequency, in a corpus, of a word together with the two before it."""

    length = 3
