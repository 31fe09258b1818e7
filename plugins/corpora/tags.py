"""Tag sets, and the maps between them."""

import re
from collections.abc import Sequence

_PENN_BY_UNIVERSAL = {
    "NOUN": "NN NNP NNPS NNS",
    "VERB": "MD VB VBD VBG VBN VBP VBZ",
    ".": ". , : $ # `` '' -LRB- -RRB-",
    "ADP": "IN",
    "DET": "DT EX PDT WDT",
    "ADJ": "JJ JJR JJS",
    "PRON": "PRP PRP$ WP WP$",
    "ADV": "RB RBR RBS WRB",
    "CONJ": "CC",
    "PRT": "POS RP TO",
    "NUM": "CD",
    "X": "ADD AFX FW GW HYPH LS NFP SYM UH XX",
}
FROM_PENN = {tag: name for name, tags in _PENN_BY_UNIVERSAL.items() for tag in tags.split()}
FROM_UPOS = {
    **{name: name for name in ("NOUN", "VERB", "ADP", "DET", "ADJ", "PRON", "ADV", "NUM")},
    **{"PROPN": "NOUN", "AUX": "VERB", "SCONJ": "ADP", "CCONJ": "CONJ", "CONJ": "CONJ"},
    **{"PART": "PRT", "PUNCT": ".", "INTJ": "X", "SYM": "X", "X": "X"},
}
_BRACKETS = {"-LSB-": "-LRB-", "-LCB-": "-LRB-", "(": "-LRB-"}
_BRACKETS |= {"-RSB-": "-RRB-", "-RCB-": "-RRB-", ")": "-RRB-"}


def plain_tag(label: str) -> str:
    """A Penn tag in capitals, with no function tag or index, and one tag for every bracket."""
    label = label.upper()
    return _BRACKETS.get(label) or re.sub(r"(?<=[A-Z$])[-=]\w.*", "", label)


def is_unannotated(tags: Sequence[str | None], *, flat: bool = False) -> bool:
    """Whether a sentence's tags are placeholders.

    OntoNotes writes a sentence that nobody annotated as a flat tree of XX, in which only predicates
    may have another tag. A stray XX in an annotated sentence is a real tag, for a garbled word.
    """
    return "XX" in tags and (flat or 2 * tags.count("XX") > len(tags))
