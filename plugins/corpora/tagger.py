"""NLTK's perceptron tagger, trained on a corpus, for words that have no annotation."""

import json
import random
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness.api import InputError, cache_folder, digest, replacing

MAX_TRAINING_WORDS = 300_000
MAX_LABELS = 200
_BLOCKS = 50  # The corpus is cut into this many runs of sentences, and every tenth is held out.

Tagged = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Tagger:
    perceptron: Any
    accuracy: float
    """On the held-out words."""
    chance: float
    """The held-out accuracy of always giving the commonest label."""
    held_out: int

    def tag(self, words: Sequence[str]) -> list[str]:
        return [label for _, label in self.perceptron.tag(list(words))]


@lru_cache(maxsize=8)
def trained_tagger(sentences: tuple[Tagged, ...]) -> Tagger:
    """Trained on nine tenths of the sentences, or read from the cache."""
    if len(sentences) < 10:
        raise InputError(f"A tagger needs 10 sentences, and the corpus has {len(sentences)}.")
    blocks = min(_BLOCKS, len(sentences))
    held = [index * blocks // len(sentences) % 10 == 9 for index in range(len(sentences))]
    train = [list(sentence) for sentence, out in zip(sentences, held, strict=True) if not out]
    test = [sentence for sentence, out in zip(sentences, held, strict=True) if out]
    counts = Counter(label for sentence in train for _, label in sentence)
    if len(counts) > MAX_LABELS:
        raise InputError(f"A tagger learns up to {MAX_LABELS} labels, not {len(counts):,}.")

    with cache_folder(digest("tagger", train, version("nltk")), "a word tagger") as folder:
        perceptron = _perceptron(train, folder / "tagger.json")

    truth = [label for sentence in test for _, label in sentence]
    chance = truth.count(counts.most_common(1)[0][0]) / len(truth)
    return Tagger(perceptron, perceptron.accuracy(test), chance, len(truth))


def _perceptron(sentences: list[list[tuple[str, str]]], file: Path) -> Any:
    from nltk.tag.perceptron import PerceptronTagger

    with suppress(OSError, ValueError, TypeError):  # Missing or cut short.
        return PerceptronTagger.decode_json_obj(json.loads(file.read_bytes()))
    perceptron = PerceptronTagger(load=False)
    state = random.getstate()  # NLTK shuffles with the global generator.
    random.seed(0)
    try:
        perceptron.train(sentences)
    finally:
        random.setstate(state)
    with replacing(file) as scratch:
        scratch.write_text(json.dumps(perceptron.encode_json_obj()), encoding="utf-8")
    return perceptron
