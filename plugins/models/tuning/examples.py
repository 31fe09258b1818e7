"""Windows as tokens, and the responses that one head learns from them."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.api import InputError, Stimuli, Task, Tokenizer, digest

from .windows import Windows

POOLED = -1


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a head is given for each window."""

    windows: Windows
    tokens: list[tuple[int, ...]]
    positions: np.ndarray
    """The token that is read, or `POOLED` for the sequence as a whole."""
    extras: np.ndarray
    """Windows by the features of the word that is read."""

    def select(self, index: np.ndarray) -> "Inputs":
        tokens = [self.tokens[i] for i in index]
        return Inputs(self.windows.select(index), tokens, self.positions[index], self.extras[index])

    @cached_property
    def key(self) -> str:
        return digest(self.tokens, self.positions, self.extras)


def tokenize(
    stimuli: Stimuli, windows: Windows, features: np.ndarray, tokenizer: Tokenizer
) -> Inputs:
    """`features` is items by columns. Past the model's limit, the newest tokens are kept."""
    texts = [text.strip() for text in stimuli.texts]
    spans = list(zip(windows.starts.tolist(), windows.stops.tolist(), strict=True))
    joined = {span: " ".join(texts[slice(*span)]) for span in spans}
    encoded = dict(zip(joined, tokenizer.encode(list(joined.values())), strict=True))
    room = tokenizer.limit - len(tokenizer.start) - len(tokenizer.end)
    # A scan may follow no word, and a network needs one token.
    tokens = {
        span: (*tokenizer.start, *ids[-room:], *tokenizer.end) or (0,)
        for span, (ids, _) in encoded.items()
    }
    positions, extras = np.full(len(spans), POOLED), np.zeros((len(spans), 0), np.float32)
    if windows.words is not None:
        extras = features[windows.words].astype(np.float32)
        for index, (span, word) in enumerate(zip(spans, windows.words, strict=True)):
            start = sum(len(text) + 1 for text in texts[span[0] : word])
            offsets = encoded[span][1][-room:]
            own = range(start, start + len(texts[word]))
            token = _word_token(joined[span], offsets, own, tokenizer.causal)
            if token is None:
                raise InputError(
                    f"The model has no token for item {stimuli.ids[word]!r} ({texts[word]!r}) "
                    f"among the {room} of a window. Shorten `window`, or remove the item."
                )
            positions[index] = len(tokenizer.start) + token
    return Inputs(windows, [tokens[span] for span in spans], positions, extras)


def _word_token(text: str, offsets: list[tuple[int, int]], word: range, causal: bool) -> int | None:
    """The token that stands for a word: a decoder's last, or an encoder's longest opening piece."""

    def rank(token: int) -> tuple[int, ...]:
        start, end = max(offsets[token][0], word.start), offsets[token][1]
        letters = len(re.findall(r"\w", text[start:end]))
        opens = start == word.start or not text[start - 1].isalnum()
        return (letters > 0, token) if causal else (letters > 0, opens, letters, -token)

    own = [i for i, (start, end) in enumerate(offsets) if start < word.stop and end > word.start]
    return max(own, key=rank, default=None)


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one head learns: some columns of a task, from the inputs that a fold leaves it."""

    name: str
    task: Task
    columns: np.ndarray
    inputs: Inputs
    kept: np.ndarray
    """Positions among the inputs."""
    shuffle: tuple[int, int] | None = None
    """For the control: the rows in a block, and the seed."""

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The task's rows that are trained on, and each kept input's position among them."""
        rows, index = np.unique(self.inputs.windows.rows[self.kept], return_inverse=True)
        return rows, index

    def order(self) -> np.ndarray:
        """The row whose responses each training row gets: its own, but for the control."""
        rows = self.rows[0]
        return rows[shuffled_blocks(len(rows), *self.shuffle)] if self.shuffle else rows

    def responses(self) -> np.ndarray:
        """Training rows by columns."""
        rows = self.order()
        parts = [values[rows] for _, values in self.task.targets.select(self.columns).chunks()]
        return np.hstack(parts).astype(np.result_type(parts[0], np.float32), copy=False)

    def fingerprint(self) -> list[object]:
        return [self.name, self.inputs.select(self.kept).key, self.rows[1], self.responses()]


def shuffled_blocks(count: int, size: int, seed: int) -> np.ndarray:
    """An order of rows in which blocks stay whole, and no row stays in its place."""
    blocks = np.split(np.arange(count), range(size, count, size))
    if len(blocks) < 3:
        raise InputError(f"{count} training rows are too few for `shuffle: {size}`. Lower it.")
    random = np.random.default_rng(seed)
    while True:
        order = np.concatenate([blocks[i] for i in random.permutation(len(blocks))])
        if (order != np.arange(count)).all():
            return order
