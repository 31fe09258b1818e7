"""OntoNotes: CoNLL-2012 files, and the tables that the `datasets` library saves."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.api import InputError, blaming, read_text

from .dependencies import blocks
from .sentence import Sentence
from .trees import tagged_sentence, tree_leaves


def read_gold_conll(path: Path, encoding: str) -> Iterator[Sentence]:
    for block in blocks(read_text(path, encoding)):
        rows = [(number, line.split()) for number, line in block if not line.startswith("#")]
        for index, (number, cells) in enumerate(rows):
            if len(cells) < 6 or cells[5].count("*") != 1:
                raise InputError(
                    f"{path}, line {number}: a row needs the document, part, index, word, tag "
                    "and a parse bit with one *, with white space between them."
                )
            if cells[2] != str(index):
                raise InputError(
                    f"{path}, line {number}: word {cells[2]} stands where word {index} should. "
                    "A blank line belongs between sentences, and nowhere else."
                )
            if cells[3] == "[WORD]":
                raise InputError(
                    f"{path}, line {number}: this skeleton file has no words. "
                    "Make the gold_conll files from your copy of OntoNotes."
                )
        if rows:
            documents, _, _, words, tags, bits = zip(*(c[:6] for _, c in rows), strict=True)
            tree = "".join(bits).replace("*", "(TAG word)")
            yield _sentence(words, tags, tree, path, f"line {rows[0][0]}", documents[0])


def read_saved(path: Path, encoding: str) -> Iterator[Sentence]:
    """A Parquet file, or an Arrow file of a `datasets` folder: a row for each document."""
    import pyarrow
    import pyarrow.parquet

    with blaming(path, "not a readable table"):
        if path.suffix.lower() == ".arrow":
            table = pyarrow.ipc.open_stream(pyarrow.memory_map(str(path))).read_all()
        else:
            table = pyarrow.parquet.read_table(path)
        described = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    layout = "OntoNotes has a column `sentences`, each with `words`, `pos_tags` and `parse_tree`."
    if "sentences" not in table.column_names:
        raise InputError(f"{path}: there is no column 'sentences'. {layout}")
    names = _under(_under(described, "pos_tags"), "names") or []
    for row, cell in enumerate(table["sentences"], start=1):
        sentences = cell.as_py() or []
        if isinstance(sentences, dict):  # Stored as a list for each field.
            fields = zip(*sentences.values(), strict=True)
            sentences = [dict(zip(sentences, each, strict=True)) for each in fields]
        for number, each in enumerate(sentences, start=1):
            place = f"row {row}, sentence {number}"
            if not isinstance(each, dict) or not {"words", "pos_tags"} <= each.keys():
                raise InputError(f"{path}, {place}: the sentence lacks a field. {layout}")
            words, tags = each["words"] or [], each["pos_tags"] or []
            if not all(isinstance(tag, str) or tag in range(len(names)) for tag in tags):
                raise InputError(
                    f"{path}, {place}: the file does not name its tag numbers, and they differ "
                    "between versions. Save it with the `datasets` library, or store tags as text."
                )
            if len(words) != len(tags) or not all(isinstance(w, str) and w for w in words):
                raise InputError(f"{path}, {place}: each word needs a text and one tag.")
            if words:
                tags = [tag if isinstance(tag, str) else names[tag] for tag in tags]
                yield _sentence(words, tags, each.get("parse_tree"), path, place, f"row {row}")


def _under(tree: Any, key: str) -> Any:
    """The first value under this key, at any depth: `datasets` has changed its nesting."""
    if isinstance(tree, dict) and key in tree:
        return tree[key]
    parts = tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    return next((found for part in parts if (found := _under(part, key))), None)


def _sentence(
    words: Sequence[str],
    tags: Sequence[str],
    tree: str | None,
    path: Path,
    place: str,
    document: str,
) -> Sentence:
    depths = None
    if tree:
        depths = [depth for *_, depth in tree_leaves(tree, f"{path}, {place}")]
        if len(depths) != len(words):
            raise InputError(
                f"{path}, {place}: the tree has {len(depths)} words and the sentence {len(words)}."
            )
    return tagged_sentence(words, tags, depths, place=place, document=document)
