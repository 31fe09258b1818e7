"""Ranks a corpus's words and phrases by what an encoder predicts for them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from harness.base.errors import InputError

MAX_WORDS, MAX_LONGEST, WORDS_AT_ONCE = 2_000_000, 6, 4096


def ranked(
    corpus: Iterable[str],
    by_word: Callable[[list[list[str]]], np.ndarray],
    regions: Sequence[str],
    top: int,
    longest: int,
    min_count: int,
) -> pd.DataFrame:
    """`by_word` gives words by regions, for texts that are lists of words."""
    if top < 1 or not 1 <= longest <= MAX_LONGEST:
        raise InputError(f"`top` must be 1 or more, and `longest` from 1 to {MAX_LONGEST}.")
    batches = list(_batches(corpus))
    counts = Counter(phrase for batch in batches for phrase, _ in _phrases(batch, longest))
    common = {phrase: i for i, phrase in enumerate(p for p, n in counts.items() if n >= min_count)}
    if not common:
        raise InputError(
            f"No word occurs {min_count} times. Give more text, or a lower `min_count`."
        )
    sums, total, words = np.zeros((len(common), len(regions))), np.zeros(len(regions)), 0
    for batch in batches:
        values = by_word(batch)
        total, words = total + values.sum(axis=0), words + len(values)
        for phrase, start in _phrases(batch, longest):
            if phrase in common:
                sums[common[phrase]] += values[start : start + len(phrase)].mean(axis=0)
    table = pd.DataFrame(
        [(len(phrase), " ".join(phrase), counts[phrase]) for phrase in common],
        columns=["words", "phrase", "count"],
    )
    effects = sums / table[["count"]].to_numpy() - total / words
    found = [
        own.nlargest(top, "size").query("size > 0").assign(region=region, direction=direction)
        for region, effect in zip(regions, effects.T, strict=True)
        for direction, sign in (("raises", 1), ("lowers", -1))
        for _, own in table.assign(effect=effect, size=sign * effect).groupby("words")
    ]
    return pd.concat(found, ignore_index=True)[["region", "direction", *table, "effect"]]


def _batches(corpus: Iterable[str]) -> Iterator[list[list[str]]]:
    batch: list[list[str]] = []
    total = sent = 0
    for words in filter(None, (text.split() for text in corpus if isinstance(text, str))):
        batch.append(words)
        if (total := total + len(words)) > MAX_WORDS:
            raise InputError(f"A corpus may have at most {MAX_WORDS:,} words. Give a sample of it.")
        if total - sent >= WORDS_AT_ONCE:
            yield batch
            batch, sent = [], total
    yield from filter(None, [batch])


def _phrases(texts: list[list[str]], longest: int) -> Iterator[tuple[tuple[str, ...], int]]:
    """Each run of words, in lower case and without outer punctuation, and where it starts."""
    first = 0
    for words in texts:
        bare = [re.sub(r"^\W+|\W+$", "", word).lower() for word in words]
        for length in range(1, longest + 1):
            for start in range(len(bare) - length + 1):
                if all(phrase := tuple(bare[start : start + length])):
                    yield phrase, first + start
        first += len(words)
