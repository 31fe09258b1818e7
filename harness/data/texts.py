"""Plain texts as stimuli."""

from collections.abc import Iterable, Sequence
from typing import Any

from harness.base.errors import InputError
from harness.data.stimuli import Document, Stimuli


def plain_stimuli(texts: Iterable[Any], first: int = 0) -> Stimuli:
    """Each text is read alone. A list in the place of one is a passage, whose parts are read in
    context. Items are numbered from `first`."""
    documents = []
    for given in texts:
        parts = (
            list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]
        )
        for number, part in enumerate(parts or [""], first):
            if not (isinstance(part, str) and part.strip()):
                raise InputError(
                    f"Text {number} (from 0) is {part!r:.40}. Give words, or remove it."
                )
        items = [(str(number), part.strip()) for number, part in enumerate(parts, first)]
        documents.append(Document.from_parts(str(first), items))
        first += len(parts)
    return Stimuli(tuple(documents))
