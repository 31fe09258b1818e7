"""Plain text, split into sentences and words as the Penn Treebank splits English."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.api import read_text

from .dependencies import blocks
from .sentence import Sentence, Span

_LETTER = r"[\w\u0300-\u036f]"
_CLITIC = r"['’](?i:s|ve|ll|re|d|m)\b"
_WORD = re.compile(
    rf"""
    (?i:n['’]t)\b | (?<=\w){_CLITIC}
    | (?:[^\W\d_]\.){{2,}} | (?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|Mt|vs|[A-HJ-Z])\.(?=\s)
    | \d+(?:[.,:]\d+)+
    | {_LETTER}+?(?=(?i:n['’]t)\b)
    | {_LETTER}+(?:(?!{_CLITIC})['’]{_LETTER}+)*
    | \.{{2,}} | -{{2,}}
    | [^\s\u00ad\u200b-\u200f\u2060\ufe0f\ufeff]
    """,
    re.VERBOSE,
)
_ENDS = set(".!?")
_CLOSERS = _ENDS | set("\"'”’)]")


def split_sentences(text: str) -> Iterator[list[Span]]:
    """The spans of each sentence's words."""
    sentence: list[Span] = []
    ended = False
    for match in _WORD.finditer(text):
        if ended and match.start() > sentence[-1][1]:
            # What follows a closing quote in lower case goes on: "Why?" she asked.
            if text[sentence[-1][0]] in _ENDS or not match[0][0].islower():
                yield sentence
                sentence = []
            ended = False
        ended = match[0] in (_CLOSERS if ended else _ENDS)
        sentence.append(match.span())
    if sentence:
        yield sentence


def sentence_at(text: str, spans: Sequence[Span], place: str) -> Sentence:
    """White space becomes one space. Invisible marks, which are no words, stay in the text."""
    written, moved, last = "", [], spans[0][0]
    for start, end in spans:
        written += re.sub(r"\s+", " ", text[last:start]) + text[start:end]
        moved.append((len(written) - (end - start), len(written)))
        last = end
    return Sentence([text[start:end] for start, end in spans], written, moved, place)


def read_plain(path: Path, encoding: str) -> Iterator[Sentence]:
    """A sentence may run over lines, but not over a blank one."""
    for block in blocks(read_text(path, encoding)):
        text, line, seen = "\n".join(line for _, line in block), block[0][0], 0
        for spans in split_sentences(text):
            line, seen = line + text.count("\n", seen, spans[0][0]), spans[0][0]
            yield sentence_at(text, spans, f"line {line}")
