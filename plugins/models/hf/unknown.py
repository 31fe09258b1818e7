"""Finds the text that a tokenizer turns into its unknown token."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from harness.api import Finding, Tokenizer, listing

SHARE_UNKNOWN = 0.1


def unknown_words(texts: Sequence[str], tokenizer: Tokenizer, original: Any) -> list[str]:
    """A note on any such text, which is a finding where there is much.

    Characters are counted, since one unknown token may stand for a letter or for a whole clause.
    """
    # A tokenizer that was saved without its special tokens' roles still has one in its model.
    name = original.unk_token or getattr(original.backend_tokenizer.model, "unk_token", None)
    counts = Counter(text.strip() for text in texts)
    if name is None or not counts:
        return []
    unknown, lost = original.backend_tokenizer.token_to_id(name), Counter[str]()
    for text, (ids, offsets) in zip(counts, tokenizer.encode(list(counts)), strict=True):
        for token, (start, end) in zip(ids, offsets, strict=True):
            if token == unknown and (piece := text[start:end].strip()):
                lost[piece] += counts[text]
    if not lost:
        return []
    part, whole = _characters(lost), _characters(counts)
    examples = listing((repr(piece[:20]) for piece, _ in lost.most_common()), 5)
    note = (
        f"The tokenizer turns {part:,} of {whole:,} characters into its unknown token, so the "
        f"model cannot tell these apart: {examples}."
    )
    if part <= SHARE_UNKNOWN * whole:
        return [note]
    return [Finding("unknown words", f"{note} Use a model made for this language and spelling.")]


def _characters(counts: Counter[str]) -> int:
    return sum(count * len("".join(text.split())) for text, count in counts.items())
