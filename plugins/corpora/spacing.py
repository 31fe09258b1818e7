"""Rebuilds natural text from a treebank's words."""

import re
from collections.abc import Sequence

from .sentence import Span, laid_out

_ESCAPES = {
    **{"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"},
    **{"\\/": "/", "\\*": "*"},
}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_WHOLE_WORDS = {"``": '"', "''": '"', "`": "'", "/.": ".", "/?": "?", "/-": "-"}
_CLITIC = re.compile(r"['’](s|t|ve|ll|re|d|m)|n['’]t", re.IGNORECASE)
_FUSED = {("gon", "na"), ("wan", "na"), ("got", "ta")}
_TAGS_THAT_CLING = {",", ".", ":", "''", "-RRB-", "POS", "HYPH"}


def unescaped(word: str) -> str:
    return _WHOLE_WORDS.get(word) or _ESCAPE.sub(lambda match: _ESCAPES[match[0]], word)


def natural_text(words: Sequence[str], tags: Sequence[str | None]) -> tuple[str, list[Span]]:
    """The text of unescaped words with Penn tags, and each word's span in it."""
    spaced, joins_next, quoted = [], False, False
    for index, (word, tag) in enumerate(zip(words, tags, strict=True)):
        opens = word in ("(", "[", "{", "“", "‘") or (tag in ("``", "-LRB-") and word != "”")
        if word == '"':
            # Some treebanks tag every straight quote as closing, so see whether it starts a pair.
            opens |= not quoted and (index == 0 or words[index + 1 :].count('"') % 2 == 1)
            quoted = opens
        clings = (
            tag in _TAGS_THAT_CLING
            or word in (")", "]", "}", "”", "%", ",", ".", "?", "!")
            or _CLITIC.fullmatch(word)
            or (index > 0 and (words[index - 1].lower(), word.lower()) in _FUSED)
        )
        spaced.append(not joins_next and (opens or not clings))
        joins_next = opens or tag == "HYPH" or (tag == "$" and not word[-1].isalpha())
    return laid_out(words, spaced)
