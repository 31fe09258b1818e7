"""Classes of words that come from annotation or, where there is none, from a tagger."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from harness.api import InputError, read_text, suggest

from ..corpora.corpus import Corpus
from ..corpora.stream import Words, straightened, word_columns
from ..corpora.tagger import MAX_TRAINING_WORDS, Tagger, trained_tagger
from ..corpora.tags import FROM_PENN, FROM_UPOS
from .words import CorpusFeature


class Labelled(CorpusFeature):
    """A class that follows from one column of annotation."""

    version = 2
    needs: ClassVar[str]
    """That annotation, as a message calls it."""

    corpus: Corpus | None = None
    """For words that lack the annotation: a corpus that has it, on which NLTK's perceptron tagger
    is trained. The classes are then model-labelled."""

    @abstractmethod
    def annotation(self, words: Words) -> Sequence[str | None]:
        """What the words' own annotation says, which is also what a tagger learns. May be empty."""

    def class_of(self, label: str, word: str) -> str:
        return label

    def of_words(self, words: Words) -> np.ndarray:
        labels = self._tagged(words) if self._lacks(words) else self.annotation(words)
        pairs = zip(labels, words["word"], strict=True)
        return np.array([self.class_of(label, word) if label else "" for label, word in pairs], str)

    def describe(self, words: Words) -> Sequence[str]:
        if not (self.corpus and self._lacks(words)):
            return ()
        tagger = self._tagger
        return [
            f"model-labelled, by a perceptron tagger trained on {self.corpus.name}. It gives the "
            f"right {self.needs} for {tagger.accuracy:.1%} of {tagger.held_out:,} held-out words "
            f"there (chance {tagger.chance:.1%}), and may do worse on other text."
        ]

    def _lacks(self, words: Words) -> bool:
        return 2 * sum(map(bool, self.annotation(words))) < len(words["word"])

    def _fault(self, words: Words) -> str:
        labels = self.annotation(words)
        first = next((index for index, label in enumerate(labels) if not label), 0)
        if "place" not in words:
            return f"{self.target_name} needs each word's {self.needs}, which these stimuli lack."
        return (
            f"{words['place'][first]}: {words['word'][first]!r} has no {self.needs}, which "
            f"{self.target_name} needs, and nor have most other words."
        )

    def _tagged(self, words: Words) -> list[str]:
        if self.corpus is None:
            raise InputError(
                f"{self._fault(words)} Use text that has it, or name such a corpus to train a "
                f"tagger on: `{{use: {self.use}, corpus: ...}}`."
            )
        texts = [straightened(word) for word in words["word"]]
        return [label for own in _sentences(words) for label in self._tagger.tag(texts[own])]

    @cached_property
    def _tagger(self) -> Tagger:
        assert self.corpus is not None
        sentences, count = [], 0
        for file in self.corpus.read():
            sentences += [(file.name, sentence) for sentence in file.sentences]
            count += sum(len(sentence.words) for sentence in file.sentences)
            if count >= MAX_TRAINING_WORDS:
                break
        words = word_columns(sentences)
        if self._lacks(words):
            raise InputError(f"{self._fault(words)} No tagger can be trained on this corpus.")
        labels = [label or "" for label in self.annotation(words)]
        pairs = list(zip(map(straightened, words["word"]), labels, strict=False))
        return trained_tagger(tuple(tuple(pairs[s]) for s in _sentences(words) if all(labels[s])))


def _sentences(words: Words) -> list[slice]:
    order = words["order"]
    starts = [i for i, position in enumerate(order) if i == 0 or position != order[i - 1] + 1]
    return [slice(*ends) for ends in pairwise([*starts, len(order)])]


class TreeDepth(Labelled):
    """The number of nodes above a word in its tree, with the root and the tag, as a class."""

    needs = "depth in a phrase tree"

    clip: int = Field(17, ge=3)
    """Greater depths count as this one."""

    def annotation(self, words: Words) -> Sequence[str | None]:
        return [depth and str(min(int(depth), self.clip)) for depth in words.get("depth", ())]


class Pos51(Labelled):
    """The Penn Treebank tag."""

    needs = "Penn tag"

    def annotation(self, words: Words) -> Sequence[str | None]:
        return words.get("penn", ())


class Pos12(Labelled):
    """One of the twelve universal tags: from the Penn tag or, without those, from UPOS."""

    needs = "Penn or UPOS tag"

    def annotation(self, words: Words) -> Sequence[str | None]:
        if "penn" in words:
            return words["penn"]
        upos = (tag and tag.upper() for tag in words.get("upos", ()))
        return [tag if tag in FROM_UPOS else None for tag in upos]

    def class_of(self, label: str, word: str) -> str:
        return FROM_PENN.get(label) or FROM_UPOS.get(label, "X")


_BROAD = {"NOUN": "noun", "PRON": "noun", "VERB": "verb", "ADP": "adposition"}
_BROAD |= {"DET": "determiner", "ADJ": "adjective", "ADV": "adverb"}


class Pos7(Pos12):
    """Noun (with pronouns), verb, adposition, determiner, adjective, adverb or other."""

    order = tuple(dict.fromkeys(_BROAD.values()))

    def class_of(self, label: str, word: str) -> str:
        return _BROAD.get(super().class_of(label, word), "other")


class FunctionContent(Pos12):
    """Function word, content word or punctuation."""

    function_words: Path | None = None
    """A file that lists them, with white space or commas between. Default: words with closed-class
    tags, which are adpositions, determiners, pronouns, conjunctions, particles, modals and
    wh-adverbs."""

    @cached_property
    def _listed(self) -> frozenset[str] | None:
        if self.function_words is None:
            return None
        text = straightened(read_text(self.function_words)).lower()
        words = text.replace(",", " ").replace(";", " ").replace('"', " ").split()
        if not words:
            raise InputError(f"{self.function_words}: the file lists no words.")
        return frozenset(words)

    def class_of(self, label: str, word: str) -> str:
        tag = super().class_of(label, word)
        if tag == "." or label in ("HYPH", "NFP"):
            return "punctuation"
        if self._listed is not None:
            closed = straightened(word).lower() in self._listed
        else:
            closed = tag in ("ADP", "DET", "PRON", "CONJ", "PRT") or label in ("MD", "WRB", "AUX")
        return "function" if closed else "content"


class ConlluColumn(Labelled):
    """Any column of a CoNLL-U corpus, as a class."""

    needs = "entry in that CoNLL-U column"

    column: Literal[
        "id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"
    ]
    """It also names the target."""

    @property
    def target_name(self) -> str:
        return self.name or self.column

    def annotation(self, words: Words) -> Sequence[str | None]:
        return words.get(self.column, ())


class Morphology(Labelled):
    """A morphological feature of a CoNLL-U corpus. Words without it have the class `none`."""

    needs = "CoNLL-U morphology"

    feature: str = Field(min_length=1)
    """Such as `Number` or `Tense`. It also names the target."""

    @property
    def target_name(self) -> str:
        return self.name or self.feature

    def annotation(self, words: Words) -> Sequence[str | None]:
        cells = words.get("feats", ())
        parsed = {
            c: dict(pair.partition("=")[::2] for pair in c.split("|")) for c in set(cells) if c
        }
        known = {name.casefold(): name for each in parsed.values() for name in each if name != "_"}
        if not known:
            return ()
        if (name := known.get(self.feature.casefold())) is None:
            hint = suggest(self.feature, sorted(known.values()))
            raise InputError(
                f"{words['place'][0]}: no word from here on has {self.feature!r}. {hint}"
            )
        return [cell and parsed[cell].get(name, "none") for cell in cells]
