"""Static embeddings: one vector per word, whatever its context."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, PrivateAttr

from harness.api import (
    Context,
    Finding,
    InputError,
    Model,
    Request,
    Stimuli,
    digest,
    file_digest,
    listing,
)

from ..hf.model import HuggingFace
from .word_vectors import Vectors, read_vectors


def words_of(text: str) -> list[str]:
    """Lower-case words without punctuation or, if there are none, the marks themselves."""
    text = text.lower().replace("’", "'")
    return re.findall(r"\w+(?:['-]\w+)*", text) or text.split()


class RandomEmbedding(Model):
    """A random vector for each word, pooled over an item: word identity and nothing else."""

    uses_reading = False
    uses_annotations = False

    width: int = Field(300, ge=1, le=100_000)
    """The number of dimensions."""
    pooling: Literal["mean", "sum", "last"] = "mean"
    """How an item's words become one row."""

    def layer_width(self, layer: str) -> int:
        return self.width

    def is_random(self) -> bool:
        return True

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        @cache
        def vector(word: str) -> np.ndarray:
            random = np.random.default_rng(int(digest(context.seed, word)[:16], 16))
            return random.standard_normal(self.width)

        rows = request.allocate("0", (len(request.stimuli), self.width))
        for row, text in zip(rows, request.stimuli.texts, strict=True):
            row[:] = _pooled(np.array([*map(vector, words_of(text))]), self.pooling)
        return {"0": rows}


class StaticEmbedding(Model):
    """Trained vectors without context: a model's input embeddings, or GloVe or word2vec's.

    Give `checkpoint` or `path`.
    """

    uses_reading = False
    uses_annotations = False
    unkeyed = frozenset({"checkpoint", "revision"})

    checkpoint: str | None = None
    """A Hugging Face model, by hub name or folder. An item is pooled over its tokens."""
    revision: str | None = None
    """A branch, tag or commit on the hub."""
    path: Path | None = None
    """A UTF-8 text file with a word and its numbers on each line. Words that it lacks, in any
    letter case, are skipped and counted."""
    pooling: Literal["mean", "sum", "last"] = "mean"
    """How an item's vectors become one row."""

    _model: HuggingFace | None = PrivateAttr(None)
    _read: dict[str, Vectors] = PrivateAttr(default_factory=dict)

    def model_post_init(self, _: Any) -> None:
        if (self.checkpoint is None) == (self.path is None):
            raise InputError("Give either `checkpoint` or `path`.")
        if self.checkpoint is not None:
            options = {"checkpoint": self.checkpoint, "revision": self.revision}
            self._model = HuggingFace.configured("hf", options)

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {"model": self._model}

    def fetch(self) -> None:
        if self._model:
            self._model.fetch()

    def check(self, request: Request) -> None:
        if self.path and not self._vectors(self.path, request.stimuli):
            raise InputError(f"{self.path} has none of the words of the stimuli.")

    def _vectors(self, path: Path, stimuli: Stimuli) -> Vectors:
        if stimuli.text_digest not in self._read:
            words = {word for text in stimuli.texts for word in words_of(text)}
            self._read[stimuli.text_digest] = read_vectors(path, words)
        return self._read[stimuli.text_digest]

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        texts = request.stimuli.texts
        if self._model:
            # The space makes a first word the same token as it is anywhere else.
            items = self._model.input_embeddings([f" {text.strip()}" for text in texts])
        elif self.path:
            vectors = self._vectors(self.path, request.stimuli)
            width = len(next(iter(vectors.values())))
            items = (
                np.array([vectors[w] for w in words_of(text) if w in vectors]).reshape(-1, width)
                for text in texts
            )
        return {"0": np.array([_pooled(item, self.pooling) for item in items], np.float32)}

    def notes(self, stimuli: Stimuli) -> list[str]:
        if self.path is None:
            return list(self._model.notes(stimuli)) if self._model else []
        vectors = self._vectors(self.path, stimuli)
        words = [word for text in stimuli.texts for word in words_of(text)]
        absent = [word for word in words if word not in vectors]
        note = f"{self.path.name} lacks {len(absent):,} of {len(words):,} words, which are skipped"
        note += f": {listing(dict.fromkeys(absent), 5)}."
        return (
            [Finding("unknown words", note) if 2 * len(absent) > len(words) else note]
            if absent
            else []
        )

    def provenance(self) -> dict[str, Any]:
        if self._model:
            facts = self._model.provenance()
            return {key: facts[key] for key in ("commit", "weights_sha256", "settings_sha256")}
        return {"vectors_sha256": self.path and file_digest(self.path)}


def _pooled(vectors: np.ndarray, pooling: str) -> np.ndarray:
    """One row from (words, width); zeros where there is no word."""
    vectors = vectors[-1:] if pooling == "last" else vectors
    return vectors.sum(axis=0) / (max(len(vectors), 1) if pooling == "mean" else 1)
