"""A table saved as JSON: an object on each line, or one list of objects."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.api import InputError, Table, read_text, suggest


def read_json(
    path: Path, needs: Sequence[str], encoding: str, optional: Sequence[str] = ()
) -> Table:
    """In a list, the place that an error calls a line is the object's number."""
    text = read_text(path, encoding)
    if text.lstrip().startswith("["):
        rows = dict(enumerate(parse_json(path, text), start=1))
    else:
        lines = enumerate(text.split("\n"), start=1)
        rows = {number: parse_json(path, line, number) for number, line in lines if line.strip()}
    if not rows:
        raise InputError(f"{path}: the file is empty.")
    for number, row in rows.items():
        if not isinstance(row, dict):
            raise InputError(f'{path}, line {number}: a row is an object, as {{"label": 1}}.')
    keys = Table(path, list(dict.fromkeys(key for row in rows.values() for key in row)), (), ())
    columns = {}
    for name in (*needs, *(name for name in optional if keys.find(name) is not None)):
        if (index := keys.find(name)) is None:
            raise InputError(f"{path}: no column {name!r}. {suggest(name, keys.header)}")
        columns[name] = [row.get(keys.header[index]) for row in rows.values()]
        for number, cell in zip(rows, columns[name], strict=True):
            if isinstance(cell, list | dict):
                raise InputError(f"{path}, line {number}: {name!r} must be one text or number.")
    return Table(path, list(columns), list(rows), list(columns.values()))


def parse_json(path: Path, text: str, line: int | None = None) -> Any:
    """The whole of a file, or one line of it."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        fix = "Write one object on each line" if line else "Check its commas, quotes and brackets"
        raise InputError(
            f"{path}, line {line or getattr(error, 'lineno', 1)}: this is not JSON "
            f"({getattr(error, 'msg', error)}). {fix}."
        ) from error
