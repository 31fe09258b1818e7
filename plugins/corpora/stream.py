"""A corpus as stimuli: one long document, whose items are its words.

What is known of each word stands in the stimuli's annotations, under names that start `corpus.`.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from typing import Any

from harness.api import Document, InputError, Item, Source, Stimuli

from .corpus import Corpus
from .sentence import Sentence
from .tags import FROM_PENN, plain_tag

MAX_WORDS = 3_000_000
PREFIX = "corpus."
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_PENN_SHARE = 0.9  # Of tags that must be Penn's for the tag set to be.

Words = Mapping[str, Sequence[Any]]
"""Columns with a value per word, or `None`: `word`, `before` (the two words before it), `order`
(in its sentence), `sentence`, `document`, `place`, `penn` (its tag) and a sentence's labels."""


def straightened(word: str) -> str:
    """A word with straight quotes, so that texts match however they were typeset."""
    return word if word.isascii() else unicodedata.normalize("NFC", word).translate(_STRAIGHT)


def word_columns(sentences: Sequence[tuple[str, Sentence]]) -> Words:
    """From sentences, each with the name of its file."""
    words = [word for _, sentence in sentences for word in sentence.words]
    owners = [(i, name, s) for i, (name, s) in enumerate(sentences) for _ in s.words]
    columns: dict[str, Sequence[Any]] = {
        "word": words,
        "before": [tuple(words[max(i - 2, 0) : i]) for i in range(len(words))],
        "order": [i for _, sentence in sentences for i in range(len(sentence.words))],
        "sentence": [index for index, _, _ in owners],
        "document": [f"{name} {sentence.document}".strip() for _, name, sentence in owners],
        "place": [f"{name}, {sentence.place}" for _, name, sentence in owners],
    }
    for name in dict.fromkeys(name for _, sentence in sentences for name in sentence.labels):
        columns[name] = [
            label for _, s in sentences for label in s.labels.get(name, [None] * len(s.words))
        ]
    plain = {tag: plain_tag(tag) for tag in set(columns.get("xpos", ())) if tag}
    tags = [plain.get(tag) for tag in columns.get("xpos", ())]
    if plain and sum(tag in FROM_PENN for tag in tags) >= _PENN_SHARE * sum(map(bool, tags)):
        columns["penn"] = tags
    return columns


def annotated_words(stimuli: Stimuli) -> Words:
    """The columns of stimuli that came from a corpus; empty for any others."""
    columns = stimuli.annotations.items()
    return {name.removeprefix(PREFIX): each for name, each in columns if name.startswith(PREFIX)}


@dataclass(frozen=True)
class Stream:
    stimuli: Stimuli
    sources: Sequence[Source]

    @property
    def words(self) -> Words:
        return annotated_words(self.stimuli)

    def select(self, positions: Iterable[int]) -> Stimuli:
        """The same text, with just the words at these rising positions as its items."""
        [document], kept = self.stimuli.documents, list(positions)
        items = tuple(document.items[i] for i in kept)
        columns = {name: [each[i] for i in kept] for name, each in self.stimuli.annotations.items()}
        return Stimuli((replace(document, items=items),), columns)


def read_stream(corpus: Corpus, limit: int | None) -> Stream:
    """The corpus's first `limit` sentences, with a space between them."""
    sources: list[Source] = []

    def each_sentence() -> Iterator[tuple[str, Sentence]]:
        for file in corpus.read():
            sources.extend([file.source] if file.source else [])
            yield from ((file.name, sentence) for sentence in file.sentences)

    sentences, items, start = [], list[Item](), 0
    for name, sentence in islice(each_sentence(), limit):
        sentences.append((name, sentence))
        for low, high in sentence.spans:
            items.append(Item(f"w{len(items)}", start + low, start + high))
        start += len(sentence.text) + 1
        if len(items) > MAX_WORDS:
            raise InputError(f"{corpus.source} has over {MAX_WORDS:,} words. Set `sentences`.")
    if not items:
        raise InputError(f"{corpus.source}: the corpus has no words.")
    texts = [sentence.text for _, sentence in sentences]
    starts = accumulate((len(text) + 1 for text in texts[:-1]), initial=0)
    document = Document("corpus", " ".join(texts), tuple(items), tuple(starts))
    columns = {PREFIX + name: each for name, each in word_columns(sentences).items()}
    return Stream(Stimuli((document,), columns), sources)
