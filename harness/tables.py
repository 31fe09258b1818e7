"""Reads users' tables (CSV, TSV, xlsx, Parquet) as they were saved, or says why it cannot."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from harness.errors import InputError, listing, suggest
from harness.options import Options

MAX_TITLE_ROWS = 50
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."}
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")

_Rows = list[tuple[int, Sequence[Any]]]  # Each with its line number.


class TableFormat(Options):
    """Options for a plugin that reads a table. Inherit them, and call `read_table`."""

    sheet: str | None = None
    """The sheet of a workbook. Default: the one that has the columns."""
    separator: str | None = Field(None, min_length=1, max_length=1)
    """Default: the one of comma, tab, semicolon and `|` that gives the columns."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where a value such as 1,234 is ambiguous."""
    encoding: str = "utf-8-sig"
    """The encoding of a text file, such as `cp1252` or `utf-16`."""

    def read_table(self, path: Path, needs: Sequence[str]) -> "Table":
        """The table whose header is the first row with all the columns that are needed."""
        found, nearest = [], (-1, [""])
        for name, rows in self._readings(path):
            rows = [(line, cells) for line, cells in rows if any(_text(c) for c in cells)]
            for index, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
                header = [_text(cell) for cell in cells]
                matches = sum(_folded(need) in map(_folded, header) for need in needs)
                nearest = max(nearest, (matches, header), key=lambda n: (n[0], len(n[1])))
                if matches == len(needs) and (
                    len(header) > 1 or index + 1 == len(rows) or len(rows[index + 1][1]) == 1
                ):
                    found.append((name, header, rows[index + 1 :]))
                    break
            if found and path.suffix.lower() not in (".xlsx", ".xlsm"):
                break
        if len(found) > 1:
            sheets = listing(repr(name) for name, _, _ in found)
            raise InputError(f"{path}: the sheets {sheets} all fit. Choose one with `sheet`.")
        if not found:
            if nearest[0] < 0:
                raise InputError(f"{path}: the file is empty.")
            header = [name for name in nearest[1] if name]
            absent = [need for need in needs if _folded(need) not in map(_folded, header)]
            need = (absent or needs)[0]
            raise InputError(
                f"{path}: no header row has a column {need!r}. {suggest(need, header)}"
            )
        return _table(path, *found[0][1:], self.decimal)

    def _readings(self, path: Path) -> Iterator[tuple[str, _Rows]]:
        """The ways to read the file as rows: one per sheet, or per separator."""
        suffix = path.suffix.lower()
        if not path.is_file():
            raise InputError(f"{path}: no such file. Paths start at the suite's folder.")
        if suffix in (".xls", ".ods", ".numbers"):
            raise InputError(f"{path}: cannot read {suffix} files. Save it as .xlsx or .csv.")
        if suffix in (".xlsx", ".xlsm", ".parquet", ".pq"):
            sheets = _binary(path)
            if self.sheet is not None and self.sheet not in sheets:
                raise InputError(f"{path}: no sheet {self.sheet!r}. {suggest(self.sheet, sheets)}")
            yield from ((k, rows) for k, rows in sheets.items() if self.sheet in (None, k))
            return
        text = read_text(path, self.encoding)
        faults = []
        for separator in self.separator or ",\t;|":
            if separator in text or separator == (self.separator or ","):
                try:
                    yield separator, _split(text, separator)
                except _QuoteError as error:
                    faults.append(error)
        if faults:
            line = max(fault.line for fault in faults)
            raise InputError(
                f"{path}, line {line}: a quotation mark is out of place or never closed. "
                'Put a text that has one in quotes, and double it: "She said ""no""".'
            )


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    """A user's text file, with an error that says what to do if it cannot be read."""
    try:
        return path.read_text(encoding=encoding)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path}: cannot read it as {encoding.removesuffix('-sig')} text ({error}). "
            "Save it as UTF-8, or give its `encoding`."
        ) from error


@dataclass(frozen=True)
class Table:
    """Cells by column. Names match whatever their letter case, and errors name the line."""

    path: Path
    header: Sequence[str]
    lines: Sequence[int]
    cells: Sequence[Sequence[Any]]
    decimal: str | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        unit = (
            "row" if self.path.suffix.lower() in (".xlsx", ".xlsm", ".parquet", ".pq") else "line"
        )
        return f"{self.path}, {unit} {self.lines[row]}"

    def find(self, name: str) -> int | None:
        """The position of a column, if there is one."""
        same = [i for i, column in enumerate(self.header) if column == name]
        same = same or [
            i for i, column in enumerate(self.header) if _folded(column) == _folded(name)
        ]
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
        values = np.empty((len(self), len(names)))
        first: dict[str, tuple[int, str]] = {}  # Where each decimal mark first shows.
        ambiguous = True
        for column, name in enumerate(names):
            for row, cell in enumerate(self._column(name)):
                if isinstance(cell, int | float):
                    values[row, column] = cell
                    continue
                text = _text(cell).lower().replace("\N{MINUS SIGN}", "-")
                if text in _MISSING:
                    values[row, column] = np.nan
                    continue
                plain = text
                if self.decimal:
                    mark = "," if self.decimal == "." else r"\."
                    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+(\D\d*)?", text):
                        plain = re.sub(mark, "", text)
                if not _NUMBER.fullmatch(plain):
                    raise InputError(
                        f"{self.place(row)}: {name!r} has {_text(cell)!r}, which is not a number. "
                        "Write plain numbers, and leave missing values empty."
                    )
                for mark in ",.":
                    if mark in plain:
                        first.setdefault(mark, (row, text))
                ambiguous &= "," not in plain or bool(_THOUSANDS.fullmatch(plain))
                values[row, column] = float(plain.replace(",", "."))
        self._check_marks(first, ambiguous)
        return values

    def _check_marks(self, first: dict[str, tuple[int, str]], ambiguous: bool) -> None:
        for mark, (row, text) in first.items():
            if self.decimal and mark != self.decimal:
                raise InputError(
                    f"{self.place(row)}: {text} does not have the mark {self.decimal!r}."
                )
        if not self.decimal and "," in first and (ambiguous or "." in first):
            row, text = first[","]
            other = (
                f", and line {self.lines[first['.'][0]]} has {first['.'][1]}"
                if "." in first
                else ""
            )
            raise InputError(
                f"{self.place(row)}: the comma in {text} may mark decimals or thousands{other}. "
                'Set `decimal: ","` or `decimal: "."`.'
            )


def _table(path: Path, header: list[str], rows: _Rows, decimal: str | None) -> Table:
    if not rows:
        raise InputError(f"{path}: there are no rows under the header.")
    binary = path.suffix.lower() in (".xlsx", ".xlsm", ".parquet", ".pq")
    width = max(i for i, name in enumerate(header) if name) + 1
    for line, cells in [] if binary else rows:
        if any(_text(cell) for cell in cells[width:]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells stand under a header of {width}. "
                "Put quotes around any text or number that holds the separator."
            )
    padded = [[*cells[:width], *[""] * (width - len(cells))] for _, cells in rows]
    columns = list(zip(*padded, strict=True))
    return Table(path, header[:width], [line for line, _ in rows], columns, decimal)


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if cell is None or cell != cell:
        return ""
    return unicodedata.normalize("NFC", str(cell)).replace("\N{NO-BREAK SPACE}", " ").strip()


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


class _QuoteError(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


def _split(text: str, separator: str, quoting: Any = csv.QUOTE_MINIMAL) -> _Rows:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    rows: _Rows = []
    line = 1
    try:
        for cells in reader:
            if separator == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error("a quotation swallowed whole rows")
            rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        # Tab-separated files often have no quoting, and their quotation marks are just text.
        if separator == "\t" and quoting != csv.QUOTE_NONE:
            return _split(text, separator, csv.QUOTE_NONE)
        raise _QuoteError(line) from error
    return rows


def _binary(path: Path) -> dict[str, _Rows]:
    import openpyxl
    import pyarrow.parquet

    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            table = pyarrow.parquet.read_table(path)
            rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
            return {"": list(enumerate([table.column_names, *rows]))}
        book = openpyxl.load_workbook(path, data_only=True)
        return {sheet.title: list(enumerate(sheet.values, start=1)) for sheet in book.worksheets}
    except Exception as error:  # Each reader has many kinds of its own for a damaged file.
        raise InputError(
            f"{path}: not a readable {path.suffix} file ({error}). Save it again."
        ) from error
