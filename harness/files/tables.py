"""Reads users' tables (CSV, TSV, xlsx, Parquet) as they were saved, or says why it cannot."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from harness.base.errors import InputError, listing, suggest
from harness.base.globs import fits_glob
from harness.base.textfile import read_text
from harness.files.held import Held
from harness.files.summary_rows import labelled_rows, summary_rows
from harness.files.table_formats import (
    BINARY,
    WORKBOOK,
    Rows,
    check_size,
    parses,
    separators_of,
    sheets,
)
from harness.options.plugin import Options

MAX_TITLE_ROWS = 50
_ROWS_TO_EXPLAIN = 2000  # A header this far down is not read, but the error names it.
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."}
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# Files that were joined keep their byte-order marks.
_INVISIBLE = str.maketrans({"\N{NO-BREAK SPACE}": " ", "\N{BYTE ORDER MARK}": None})


class TableFormat(Options):
    """Options for a plugin that reads a table. Inherit them, and call `read_table`."""

    sheet: str | None = None
    """The sheet of a workbook. Default: the one that has the columns."""
    separator: str | None = Field(None, min_length=1, max_length=1)
    """Default: the one of comma, tab, semicolon, `|` and space that gives the columns."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where a value such as 1,234 is ambiguous."""
    encoding: str = "utf-8-sig"
    """The encoding of a text file, such as `cp1252` or `utf-16`."""

    def read_table(self, path: Path | Held, needs: Sequence[str | tuple[str, ...]]) -> "Table":
        """The table whose header is the first row with all the columns that are needed. A tuple
        holds names of which any one will do."""
        found, nearest, unsearched = [], (-1, [""]), []
        choices = [(need,) if isinstance(need, str) else need for need in dict.fromkeys(needs)]
        wanted = [set(map(_folded, names)) for names in choices]

        def lacking(header: Sequence[str]) -> list[str]:
            has = set(map(_folded, header))
            return [names[0] for names, own in zip(choices, wanted, strict=True) if not own & has]

        for name, rows in self._parses(path):
            rows = [(line, cells) for line, cells in rows if any(_text(c) for c in cells)]
            unsearched += rows[MAX_TITLE_ROWS:_ROWS_TO_EXPLAIN]
            for index, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
                header = [_text(cell) for cell in cells]
                matches = len(wanted) - len(lacking(header))
                nearest = max(nearest, (matches, header), key=lambda n: (n[0], len(n[1])))
                if matches == len(wanted) and (
                    len(header) > 1
                    or index + 1 == len(rows)
                    or len(rows[index + 1][1]) == 1
                    or _has_cells(path)
                ):
                    found.append((name, header, rows[index + 1 :]))
                    break
            if found and path.suffix.lower() not in WORKBOOK:
                break
        if len(found) > 1:
            names = listing(repr(name) for name, _, _ in found)
            raise InputError(f"{path}: the sheets {names} all fit. Choose one with `sheet`.")
        if not found:
            if nearest[0] < 0:
                raise InputError(f"{path}: the file is empty.")
            for line, cells in unsearched:
                if not lacking([cell for cell in cells if isinstance(cell, str)]):
                    raise InputError(
                        f"{path}: the header is in row {line}, but only the first {MAX_TITLE_ROWS} "
                        "rows with text are searched for it. Remove the rows above it."
                    )
            header = [name for name in nearest[1] if name]
            need = (lacking(header) or choices[0])[0]
            raise InputError(
                f"{path}: no header row has a column {need!r}. {suggest(need, header)}"
            )
        return _table(path, *found[0][1:], self.decimal)

    def read_headless(self, path: Path | Held, header: Sequence[str]) -> "Table | None":
        """A file without a header, under these names, if its first row has as many cells."""
        for _, rows in self._parses(path):
            rows = [(line, cells) for line, cells in rows if any(_text(c) for c in cells)]
            if rows and re.fullmatch("sep=.?", "".join(map(_text, rows[0][1]))):  # For Excel.
                del rows[0]
            if rows and len(rows[0][1]) >= len(header):
                return _table(path, list(header), rows, self.decimal)
        return None

    def _parses(self, path: Path | Held) -> Iterator[tuple[str, Rows]]:
        """The ways to read the file as rows: one per sheet, or per separator."""
        if isinstance(path, Held):
            check_size(path, path.values.size)
            yield "", path.rows()
            return
        suffix = path.suffix.lower()
        if not path.is_file():
            raise InputError(f"{path}: no such file. Paths start at the suite's folder.")
        if suffix in (".xls", ".ods", ".numbers"):
            raise InputError(f"{path}: cannot read {suffix} files. Save it as .xlsx or .csv.")
        if suffix in BINARY:
            book = sheets(path)
            if self.sheet is not None and self.sheet not in book:
                raise InputError(f"{path}: no sheet {self.sheet!r}. {suggest(self.sheet, book)}")
            yield from ((k, rows) for k, rows in book.items() if self.sheet in (None, k))
        else:
            text = read_text(path, self.encoding)
            yield from parses(path, text, self.separator or separators_of(text))


@dataclass(frozen=True)
class Table:
    """Cells by column. Names match whatever their letter case, and errors name the line."""

    path: Path | Held
    header: Sequence[str]
    lines: Sequence[int]
    cells: Sequence[Sequence[Any]]
    decimal: str | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.path}, {self.places[row]}"

    @cached_property
    def places(self) -> list[str]:
        """Where each row stands in the file, such as `line 12`."""
        unit = "row" if _has_cells(self.path) else "line"
        return [f"{unit} {line}" for line in self.lines]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.header):
            positions.setdefault(_folded(name), []).append(index)
        return positions

    def matching(self, pattern: str) -> list[int]:
        """The position of the column of this name, or else of all that match it as a pattern."""
        if (index := self.find(pattern)) is not None:
            return [index]
        names, pattern = enumerate(self.header), _text(pattern)
        return [index for index, name in names if name and fits_glob(name, pattern, str.casefold)]

    def find(self, name: str) -> int | None:
        """The position of a column, if there is one."""
        same = self._positions.get(_folded(name), [])
        same = [index for index in same if self.header[index] == _text(name)] or same
        if len(same) > 1:
            raise InputError(f"{self.path}: {len(same)} columns are named {name!r}. Rename one.")
        return same[0] if same else None

    def _column(self, name: str) -> Sequence[Any]:
        if (index := self.find(name)) is None:
            raise InputError(f"{self.path}: no column {name!r}. {suggest(name, self.header)}")
        return self.cells[index]

    def texts(self, name: str, *, required: bool = False) -> list[str]:
        """A column as text: `NA` stays `NA`, and `018` stays `018`."""
        texts = [_text(cell) for cell in self._column(name)]
        if required and "" in texts:
            raise InputError(
                f"{self.place(texts.index(''))}: {name!r} is empty. Fill it in, or remove the row."
            )
        return texts

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """Rows by columns, with NaN for missing values."""
        cells = [cell for name in names for cell in self._column(name)]
        if self.decimal == "," or (values := _plain_numbers(cells)) is None:
            values = self._typed_numbers(names)
        values = values.reshape(len(names), len(self)).T.copy()
        if found := summary_rows(values, self._labelled_rows):
            lines = listing(self.lines[row] for row in found)
            several = f" The summary rows are {lines}." * (len(found) > 1)
            row, name = next(iter(found.items()))
            raise InputError(
                f"{self.place(row)}: this row is the {name} of the others. Remove it.{several}"
            )
        return values

    def _typed_numbers(self, names: Sequence[str]) -> np.ndarray:
        """Cell by cell, which is slow, but knows decimal commas and can name a faulty line."""
        values = np.full((len(names), len(self)), np.nan)
        first: dict[str, tuple[int, str]] = {}  # Where each decimal mark first shows.
        ambiguous = True
        for column, name in enumerate(names):
            for row, cell in enumerate(self._column(name)):
                if isinstance(cell, int | float):
                    values[column, row] = cell
                    continue
                plain = text = _text(cell).lower().replace("\N{MINUS SIGN}", "-")
                if text in _MISSING:
                    continue
                if self.decimal:
                    mark = "," if self.decimal == "." else r"\."
                    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+(\D\d*)?", text):
                        plain = re.sub(mark, "", text)
                if not _NUMBER.fullmatch(plain):
                    raise InputError(
                        f"{self.place(row)}: {name!r} has {_text(cell)!r}, which is not a number. "
                        "Write plain numbers, and leave missing values empty. Marks between "
                        "thousands need `decimal`."
                    )
                for mark in ",.":
                    if mark in plain:
                        first.setdefault(mark, (row, text))
                ambiguous &= "," not in plain or bool(_THOUSANDS.fullmatch(plain))
                values[column, row] = float(plain.replace(",", "."))
        self._check_marks(first, ambiguous)
        return values

    @cached_property
    def _labelled_rows(self) -> dict[int, str]:
        return labelled_rows(len(self), lambda row: (_text(column[row]) for column in self.cells))

    def _check_marks(self, first: dict[str, tuple[int, str]], ambiguous: bool) -> None:
        for mark, (row, text) in first.items():
            if self.decimal and mark != self.decimal:
                raise InputError(
                    f"{self.place(row)}: {text} does not have the mark {self.decimal!r}."
                )
        if not self.decimal and "," in first and (ambiguous or "." in first):
            row, text = first[","]
            point = first.get(".")
            other = f", and line {self.lines[point[0]]} has {point[1]}" if point else ""
            raise InputError(
                f"{self.place(row)}: the comma in {text} may mark decimals or thousands{other}. "
                'Set `decimal: ","` or `decimal: "."`.'
            )


def _plain_numbers(cells: Sequence[Any]) -> np.ndarray | None:
    """All at once, if each is a plain number or missing.

    `astype` gives the very bits of `float(text)`, which keys depend on. In some versions of
    pandas, `read_csv` and `to_numeric` round the last digit otherwise.
    """
    written = "".join([cell for cell in cells if isinstance(cell, str)]).lower()
    if not any(odd in written for odd in ("_", "-nan", "+nan")):  # Only Python reads these.
        series = pd.Series(cells, dtype=object)
        with suppress(ValueError, TypeError):
            series[series.isin(_MISSING | {mark.upper() for mark in _MISSING})] = np.nan
            return series.astype(float).to_numpy()
    return None


def _has_cells(path: Path | Held) -> bool:
    """Whether the table comes as cells, and not as lines of text."""
    return isinstance(path, Held) or path.suffix.lower() in BINARY


def _table(path: Path | Held, header: list[str], rows: Rows, decimal: str | None) -> Table:
    width = max(i for i, name in enumerate(header) if name) + 1
    header = header[:width]
    if width > 1:  # Files that were joined repeat their header.
        rows = [(line, cells) for line, cells in rows if not _repeats(header, cells)]
    if not rows:
        raise InputError(f"{path}: there are no rows under the header.")
    check_size(path, width * len(rows))
    for line, cells in [] if _has_cells(path) else rows:
        if any(_text(cell) for cell in cells[width:]):
            named = " If the first cells name the rows, as in R, give their column a name too."
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells stand under a header of {width}. "
                "Put quotes around any text or number that holds the separator."
                + named
                * all(len(own) == width + 1 for _, own in rows)
            )
    padded = [[*cells[:width], *[""] * (width - len(cells))] for _, cells in rows]
    columns = list(zip(*padded, strict=True))
    return Table(path, header, [line for line, _ in rows], columns, decimal)


def _repeats(header: Sequence[str], cells: Sequence[Any]) -> bool:
    pairs = zip(header, cells, strict=False)
    return len(cells) >= len(header) and all(name == _text(cell) for name, cell in pairs)


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if cell is None or cell != cell:
        return ""
    return unicodedata.normalize("NFC", str(cell)).translate(_INVISIBLE).strip()


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())
