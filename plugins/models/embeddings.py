"""Static embeddings: one vector per word, whatever its context."""

import re
from functools import cache
from typing import Literal

import numpy as np
from pydantic import Field

from harness.api import Context, Model, Request, digest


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

    def is_random(self) -> bool:
        return True

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        @cache
        def vector(word: str) -> np.ndarray:
            random = np.random.default_rng(int(digest(context.seed, word)[:16], 16))
            return random.standard_normal(self.width)

        rows = request.allocate("0", (len(request.stimuli), self.width))
        for row, text in zip(rows, request.stimuli.texts, strict=True):
            words = words_of(text)[-1 if self.pooling == "last" else 0 :]
            if words:
                row[:] = sum(map(vector, words)) / (len(words) if self.pooling == "mean" else 1)
        return {"0": rows}
