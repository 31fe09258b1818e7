"""CoNLL-U."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.api import InputError, read_text

from .sentence import Sentence, Span, laid_out
from .spacing import natural_text
from .tags import is_unannotated

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_AS_TEXT = {name: lambda cells, index: cells[index] for name in COLUMNS[1:]}
_ID = re.compile(r"\d+|[1-9]\d*-[1-9]\d*|\d+\.[1-9]\d*")


def blocks(text: str) -> Iterator[list[tuple[int, str]]]:
    """Runs of numbered lines between blank ones."""
    block = []
    for number, line in enumerate([*text.split("\n"), ""], start=1):
        if line.strip():
            block.append((number, line.strip()))
        elif block:
            yield block
            block = []


def read_conllu(path: Path, encoding: str) -> Iterator[Sentence]:
    import conllu

    text = read_text(path, encoding)
    document, marks_spacing = "", "SpaceAfter=No" in text
    for block in blocks(text):
        comments = [line for _, line in block if line.startswith("#")]
        rows = [(number, line) for number, line in block if not line.startswith("#")]
        if any(re.match(r"#\s*newdoc\b", line) for line in comments):
            document = f"line {block[0][0]}"
        if not rows:
            continue
        lines = [*comments, *_checked(path, rows)]
        try:
            [tokens] = conllu.parse("\n".join(lines), COLUMNS, _AS_TEXT)
        except conllu.exceptions.ParseException as error:
            raise InputError(f"{path}, line {rows[0][0]}: in this sentence, {error}") from error
        words = [token for token in tokens if isinstance(token["id"], int)]
        forms = [word["form"] for word in words]
        labels = _labels(words)
        if set(forms) == {"_"} and {"NOUN", "VERB"} & set(labels["upos"]):
            raise InputError(
                f"{path}, line {rows[0][0]}: every word of this sentence is `_`, as in a treebank "
                "that is published without its text. Restore the words, or remove such sentences."
            )
        spelt = _spelt(tokens, marks_spacing) or natural_text(forms, labels["xpos"])
        yield Sentence(forms, *spelt, f"line {rows[0][0]}", document, labels)


def _labels(words: Sequence[Any]) -> dict[str, list[str | None]]:
    """Each column, with `None` for what nobody annotated."""
    labels: dict[str, list[str | None]] = {n: [str(word[n]) for word in words] for n in COLUMNS}
    for name in ("lemma", "upos", "xpos", "head", "deprel", "deps"):
        labels[name] = [None if label == "_" else label for label in labels[name]]
    if is_unannotated(labels["xpos"]):
        labels["xpos"] = [None] * len(words)
        labels["upos"] = [None if tag == "X" else tag for tag in labels["upos"]]
    # Under FEATS, `_` says that a word has no features, but only if somebody has tagged it.
    if set(labels["feats"]) == {"_"} and not any(labels["upos"] + labels["xpos"]):
        labels["feats"] = [None] * len(words)
    return labels


def _checked(path: Path, rows: Sequence[tuple[int, str]]) -> Iterator[str]:
    count = 0
    for number, line in rows:
        cells = [" ".join(cell.split()) or "_" for cell in line.split("\t")]
        if len(cells) != len(COLUMNS) or not _ID.fullmatch(cells[0]):
            raise InputError(
                f"{path}, line {number}: a CoNLL-U row is a word's number and nine more columns, "
                f"with tabs between them, but this has {len(cells)} and starts {cells[0]!r:.30}."
            )
        count += cells[0].isdecimal()
        if cells[0].isdecimal() and int(cells[0]) != count:
            raise InputError(
                f"{path}, line {number}: word {cells[0]} stands where word {count} should. "
                "A blank line belongs between sentences, and nowhere else."
            )
        yield "\t".join(cells)
    if count == 0:
        raise InputError(f"{path}, line {rows[0][0]}: the sentence has no numbered word.")


def _spelt(tokens: Any, marks_spacing: bool) -> tuple[str, list[Span]] | None:
    """The text and the words' spans by the file's own spacing, if it gives any."""
    written: list[tuple[Any, list[str]]] = []  # Each token of the text, with its words.
    last = 0
    for token in tokens:
        if isinstance(token["id"], int):
            if token["id"] > last or not written:
                written.append((token, []))
            written[-1][1].append(token["form"])
        elif token["id"][1] == "-":
            written.append((token, []))
            last = token["id"][2]
    forms = [token["form"] for token, _ in written]
    spaced = _spaces_in(tokens.metadata.get("text") or "", forms)
    if spaced is None:
        if not marks_spacing:
            return None
        spaced = [False, *("SpaceAfter=No" not in token["misc"] for token, _ in written[:-1])]
    text, outer = laid_out(forms, spaced)
    spans = []
    for form, (_, words), (start, end) in zip(forms, written, outer, strict=True):
        if "".join(words) == form:
            spans += [(start + a, start + b) for a, b in laid_out(words, [False] * len(words))[1]]
        else:
            spans += [(start, end)] * len(words)
    return text, spans


def _spaces_in(text: str, forms: Sequence[str]) -> list[bool] | None:
    """Whether a space comes before each token in the text; `None` if they do not spell it."""
    spaced = []
    for form in forms:
        rest = text.lstrip()
        if not rest.startswith(form):
            return None
        spaced.append(rest != text)
        text = rest[len(form) :]
    return spaced
