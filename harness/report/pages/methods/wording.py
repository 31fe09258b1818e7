"""Counts, lists and the names of plugins, as a paper would write them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_PLURALS = {"story": "stories", "class": "classes", "vertex": "vertices", "stimulus": "stimuli"}
_FEATURES = {
    "word_count": "number of words",
    "char_count": "length in characters",
    "word_length": "word length",
    "position": "position in the text",
    "word_order": "position in the sentence",
    "wordfreq": "word frequency on the Zipf scale",
    "unigram": "negative log word frequency",
    "bigram": "negative log bigram frequency",
    "trigram": "negative log trigram frequency",
    "sentence_final": "whether a sentence ends",
    "punctuation": "other punctuation",
    "token_count": "number of tokens",
    "tree_depth": "depth in the syntactic tree",
    "pos7": "part of speech in 7 classes",
    "pos12": "part of speech in 12 classes",
    "pos51": "Penn Treebank tag",
    "function_content": "function or content word",
    "loudness": "loudness",
}
# Options that say how files are opened or work is batched, which no reader of a paper needs.
_PLUMBING = {"sheet", "separator", "decimal", "encoding", "simulated", "description", "cite"}


def plural(noun: str) -> str:
    return _PLURALS.get(noun, f"{noun}s")


def counted(count: int, noun: str, most: int = 0) -> str:
    """Such as `1 run`, `3 stories` or, with a greater `most`, `251 to 254 parcels`."""
    if most > count:
        return f"{count:,} to {most:,} {plural(noun)}"
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def joined(parts: Iterable[object], comma: str = ",") -> str:
    *others, last = [*map(str, parts)] or [""]
    if not others:
        return last
    return f"{f'{comma} '.join(others)}{';' * (comma == ';')} and {last}"


def numbers(values: Iterable[float]) -> str:
    return joined(f"{value:g}" for value in values)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def feature(given: Mapping[str, Any], *, scans: bool = False, document: str = "") -> str:
    """A feature or a control, as a record describes it. `document` is the noun for one text."""
    use, options = given["use"], given["options"]
    if "seed" in given:  # A model of the suite.
        layers = f"layer {joined(given['layers'])} of " if given.get("layers") else ""
        return f"{layers}the model {given['name']}"
    if use == "column":
        return f"the column “{options['name']}”"
    if use == "mel":
        return f"a mel spectrogram of {options['bands']} bands"
    if use == "surprisal" and options.get("checkpoint"):
        return f"surprisal under {options['checkpoint']}"
    if use == "word_count" and scans:
        return "word rate"
    if use == "position" and document:
        return f"position in the {document}"
    return _FEATURES.get(use) or options.get("name") or use


def plugin(given: Mapping[str, Any]) -> str:
    """One for which there are no words here: its name, and the options that are set."""
    own = settings(given["options"])
    return f"{given['use']} ({own})" if own else given["use"]


def settings(options: Mapping[str, Any]) -> str:
    given = {k: v for k, v in options.items() if k not in _PLUMBING and v not in (None, [], {})}
    return "; ".join(f"{key}: {_setting(value)}" for key, value in given.items())


def _setting(value: Any) -> str:
    if isinstance(value, Mapping):
        return plugin(value) if {"use", "options"} <= value.keys() else f"({settings(value)})"
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ", ".join(map(_setting, value))
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)
