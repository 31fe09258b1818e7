"""Bracketed Penn trees."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.api import InputError, read_text

from .sentence import Sentence
from .spacing import natural_text, unescaped
from .tags import is_unannotated, plain_tag

MAX_DEPTH = 200
_ROOTS = ("", "ROOT", "TOP", "S1")
_NO_TAG = ("", "_", "-")
_NOT_WORDS = ("-NONE-", "CODE", "SU")  # Traces, and a transcript's markup.
_TRACE = re.compile(r"\*(T|PRO|U|EXP|ICH|RNR|PPA|NOT|\?)\*(-\d+)?")  # Even with a wrong tag.
_STARTS_A_TREE = re.compile(r"\(\s*(\(|ROOT\b|TOP\b)")
_COMMENTS = ("#", ";", "*x*")


def read_trees(path: Path, encoding: str) -> Iterator[Sentence]:
    for line, text in list(_trees(path, read_text(path, encoding))):
        leaves = tree_leaves(text, f"{path}, line {line}")
        if leaves:
            yield tagged_sentence(*zip(*leaves, strict=True), place=f"line {line}")


def tagged_sentence(
    words: Any, tags: Any, depths: Any = None, *, place: str, document: str = ""
) -> Sentence:
    """From words and tags as a treebank writes them."""
    words, tags = [unescaped(word) for word in words], [plain_tag(tag) for tag in tags]
    labels = {}
    if not is_unannotated(tags, flat=depths is not None and max(depths) <= 2):
        labels["xpos"] = [None if tag in _NO_TAG else tag for tag in tags]
        labels |= {} if depths is None else {"depth": [str(depth) for depth in depths]}
    return Sentence(words, *natural_text(words, tags), place, document, labels)


def tree_leaves(text: str, place: str) -> list[tuple[str, str, int]]:
    """Each word, its tag, and its depth: the nodes above it, with one root and the tag."""
    from nltk import Tree

    try:
        # The space keeps a backslash, which is a word here, from escaping its bracket.
        tree = Tree.fromstring(text.replace("\\)", "\\ )"))
    except ValueError as error:
        raise InputError(f"{place}: the tree's brackets do not pair up. Correct them.") from error

    def is_root(node: Any) -> bool:
        return isinstance(node, Tree) and node.label().upper() in _ROOTS

    while is_root(tree) and len(tree) == 1 and is_root(tree[0]):
        tree = tree[0]
    leaves, pending = [], [(tree, 1 if is_root(tree) else 2)]
    while pending:
        node, depth = pending.pop()
        words = [child for child in node if isinstance(child, str)]
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: the tree is more than {MAX_DEPTH} levels deep.")
        if (words and len(node) > 1) or (len(node) == 0 and not is_root(node)):
            found = " ".join([node.label(), *words])
            raise InputError(f"{place}: the tree has ({found:.60}) where a (TAG word) belongs.")
        if not words:
            level = node is tree or not is_root(node)  # A quoted tree may keep its own root.
            pending += [(child, depth + level) for child in reversed(node)]
        elif node.label().upper() not in _NOT_WORDS and not _TRACE.fullmatch(words[0]):
            leaves.append((words[0], node.label(), depth))
    return leaves


def _trees(path: Path, text: str) -> Iterator[tuple[int, str]]:
    """Each tree's first line and text. Only brackets tell where a tree ends."""
    depth, first, parts = 0, 0, list[str]()
    for number, line in enumerate(text.split("\n"), start=1):
        if depth == 0 and line.lstrip().startswith(_COMMENTS):
            continue
        if depth and _STARTS_A_TREE.match(line) and ")" in parts:
            break
        for part in re.findall(r"[()]|[^()\s]+", line):
            if depth == 0 and part != "(":
                raise InputError(
                    f"{path}, line {number}: {part!r:.40} stands outside any tree. Remove it, or "
                    "look for a closing bracket too many. A comment starts with #."
                )
            if depth == 0:
                first, parts = number, []
            depth += (part == "(") - (part == ")")
            parts.append(part)
            if depth == 0:
                yield first, " ".join(parts)
            elif depth > MAX_DEPTH:
                raise InputError(
                    f"{path}, line {first}: the tree that starts here is not closed within "
                    f"{MAX_DEPTH} levels. Add the missing brackets."
                )
    if depth:
        raise InputError(
            f"{path}, line {first}: the tree that starts here is never closed. "
            "Add the missing bracket."
        )
