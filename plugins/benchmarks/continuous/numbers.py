"""A text file of numbers, with or without a header.

A row too many or too few shifts every later scan against the words, so a line that may or may not
be a row is refused.
"""

import csv
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from harness.api import InputError, Table, TableFormat, read_text

_SIGNED_NAN = dict.fromkeys(("-nan", "+nan", "-NaN", "+NaN", "-NAN", "+NAN"), "nan")  # From C.
_NUMERAL = re.compile(r"[^\w#]*\d[\W\d]*")  # A number, if badly written: (1.5) or 1 234,5.
_NO_VALUE = re.compile(r"[-.]|#?n/?a|null|none|#(div/0|value|ref|num|null|name)[!?]", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
_SPACED = re.compile(r'"[^"]*"(?!\S)|\S+')  # A cell between spaces.
_Rows = list[tuple[int, list[str]]]  # Each with its line number.


def read_numbers(path: Path, form: TableFormat) -> tuple[np.ndarray, list[str] | None]:
    """Rows by columns, and the columns' names if the file gives any."""
    rows = _cells(path, form)
    start = next((index for index, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if start is None:
        raise InputError(f"{path}: there is no row of numbers.")
    numbered = not _is_named(rows[:start], rows[start:]) and _is_numbering(path, rows[start:])
    heads, rows = rows[: start + numbered], rows[start + numbered :]
    if not rows:
        raise InputError(f"{path}: there are no rows under the header.")
    if (marks := set("".join(rows[0][1]))) and marks <= set("-."):
        raise InputError(
            f"{path}, line {rows[0][0]}: this may be a row of units or a missing scan. Remove it, "
            "or write NaN in it."
        )
    header = _header(path, heads, rows)
    width = len(header or rows[0][1])
    # Under a header, an empty row may be the first scan.
    for line, cells in [*(row for row in heads[-1:] if header and not any(row[1])), *rows]:
        if not any(cells):
            raise InputError(
                f"{path}, line {line}: the row is empty. Remove it or, if a scan or word is "
                "missing here, write NaN in it."
            )
        if len(cells) < width or any(cells[width:]):
            raise InputError(f"{path}, line {line}: {len(cells)} values, not {width} as above.")
    # Left out: a saved index, which has no name; remarks; and what follows a trailing separator.
    columns = {
        index: [_SIGNED_NAN.get(cell, cell) for cell in column]
        for index, column in enumerate(zip(*(cells[:width] for _, cells in rows), strict=True))
        if (header[index] and not _is_remarks(column) if header else any(column))
    }
    names = [header[index] if header else f"column {index + 1}" for index in columns]
    if len(set(names)) < len(names):
        raise InputError(
            f"{path}, line {heads[-1][0]}: {len(names)} columns have {len(set(names))} distinct "
            "names. Give each its own."
        )
    table = Table(path, names, [line for line, _ in rows], list(columns.values()), form.decimal)
    values = np.asfortranarray(table.numbers(names))  # The layout decides how sums round.
    return values, names if header and not numbered else None


def _cells(path: Path, form: TableFormat) -> _Rows:
    """The cells of every line that is not blank, up to the last one with a value."""
    text = read_text(path, form.encoding)
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip(" ")]
    filled = [(n, line) for n, line in lines if line.strip(" \t,;|")]
    if not filled:
        raise InputError(f"{path}: the file is empty.")
    lines = [(n, line) for n, line in lines if n <= filled[-1][0]]
    separator = form.separator or _separator(path, filled, form.decimal)
    if separator == " ":
        return [(n, [cell.strip('"') for cell in _SPACED.findall(line)]) for n, line in lines]
    reader = csv.reader((line for _, line in lines), delimiter=separator, skipinitialspace=True)
    return [(lines[reader.line_num - 1][0], [cell.strip() for cell in row]) for row in reader]


def _separator(path: Path, lines: Sequence[tuple[int, str]], decimal: str | None) -> str:
    """That of a line in the middle, which is no title. A space stands for any white space."""
    number, typical = lines[len(lines) // 2]
    separator = next((mark for mark in "\t;|," if mark in typical), " ")
    if separator != "," or '"' in typical:
        return separator
    spaced = typical.split()
    if decimal == "," or (len(spaced) > 1 and all(_is_number(x) and x[-1] != "," for x in spaced)):
        return " "  # Decimal commas, between spaces.
    # Only a header of two names shows that 1,52 is two numbers.
    first = lines[0][1].strip()
    unnamed = "," not in first or _DECIMAL_COMMA.fullmatch(first)
    if decimal is None and unnamed and _DECIMAL_COMMA.fullmatch(typical.strip()):
        raise InputError(
            f"{path}, line {number}: {typical.strip()} may be one number or two. "
            'Set `decimal: ","` or `separator: ","`.'
        )
    return ","


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return False
    return True


def _is_value(cell: str) -> bool:
    return _is_number(cell) or bool(_NUMERAL.fullmatch(cell) or _NO_VALUE.fullmatch(cell))


def _is_remarks(column: Sequence[str]) -> bool:
    """Words, and nothing that may have been meant as a number."""
    numbers = (_is_number(cell) or _NUMERAL.fullmatch(cell) for cell in column)
    return not any(numbers) and any(cell and not _is_value(cell) for cell in column)


def _is_data(cells: Sequence[str]) -> bool:
    """By most cells, so that a first row with one bad value is not taken for a header."""
    filled = [cell for cell in cells if cell]
    return 2 * sum(map(_is_value, filled)) >= len(filled) > 0


def _is_numbering(path: Path, rows: _Rows) -> bool:
    """Whether the first row counts the columns from 0 or 1, as pandas heads unnamed ones."""
    line, cells = rows[0]
    filled = [cell for cell in cells if cell]
    if not all(cell.isdecimal() for cell in filled):
        return False
    numbers = [int(cell) for cell in filled]
    counts = numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    if counts and len(cells) > 1:
        return True
    below = [cell for _, row in rows[1:3] for cell in row[-len(filled) :]]
    if len(set(numbers)) == len(numbers) and below and not any(x.isdecimal() for x in below):
        raise InputError(
            f"{path}, line {line}: these whole numbers may be names or values. Give the columns "
            f"names with a letter in them, or write the values as {numbers[0]}.0 and so on."
        )
    return False


def _is_named(heads: _Rows, rows: _Rows) -> bool:
    """Whether the line above the numbers names each column. The next is then a row, whatever it
    looks like."""
    names = _last_text(heads, rows)[1]
    return any(names) and len(names) == len(rows[0][1]) and all(names[1:])


def _last_text(heads: _Rows, rows: _Rows) -> tuple[int, list[str]]:
    """The last line of text above the numbers, with each cell above its own column."""
    line, cells = next((row for row in reversed(heads) if any(row[1])), (0, [""]))
    cells = [cells[0].lstrip("# "), *cells[1:]]  # As numpy.savetxt writes a header.
    if len(cells) == len(rows[0][1]) + 1 and not cells[0]:
        return line, cells[1:]
    if all(cells) and len(cells) == len(rows[0][1]) - 1 and _has_row_names(rows):
        return line, ["", *cells]  # R's write.table has no cell above the names of the rows.
    return line, cells


def _has_row_names(rows: _Rows) -> bool:
    """Whether the first column counts the rows, or gives each a name of its own."""
    firsts = [cells[0] for _, cells in rows]
    if all(cell.isdecimal() for cell in firsts):
        return all(int(b) == int(a) + 1 for a, b in pairwise(firsts))
    return len(set(firsts)) == len(firsts) and _is_remarks(firsts)


def _header(path: Path, heads: _Rows, rows: _Rows) -> list[str] | None:
    """The last line of text above the numbers, unless it is a title."""
    (line, cells), first = _last_text(heads, rows), rows[0][1]
    if not line:
        return None
    width = len(first) - (not first[-1] and len(cells) < len(first))  # A trailing separator.
    named = sum(map(bool, cells))
    if named == 1 and width > 2:
        return None
    if named > width or len(cells) < width:
        raise InputError(
            f"{path}, line {line}: {named} names stand above {width} columns of numbers. Give "
            "each column one name, or remove the line."
        )
    return cells
