"""The rows of cells in delimited text, a workbook or a Parquet file."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from harness.base.errors import InputError, blaming
from harness.base.textfile import MAX_BYTES

MAX_CELLS = 50_000_000
WORKBOOK = (".xlsx", ".xlsm")
BINARY = (*WORKBOOK, ".parquet", ".pq")

_QUOTED_NAMES = re.compile(r'"[^"]*"(.?)("[^"]*"\1)*("[^"]*")?')  # A header as R writes it.

Rows = list[tuple[int, Sequence[Any]]]  # Each with its line number.


def check_size(path: object, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"{path}: a table may have at most {MAX_CELLS:,} cells. Remove the columns that are "
            "not needed, or give responses as arrays: see `harness describe assembly`."
        )


def parses(path: Path, text: str, separators: str) -> Iterator[tuple[str, Rows]]:
    """The rows under each separator that may be the file's. Faults wait until all were tried."""
    faults = []
    quoted = bool(_QUOTED_NAMES.fullmatch(_first_line(text)))
    for separator in separators:
        if separator in text or separator == separators[0]:
            check_size(path, text.count(separator) + text.count("\n"))
            rows, fault = _split(text, separator, csv.QUOTE_MINIMAL)
            if fault and quoted:  # R's write.table puts a backslash before a quotation mark.
                rows, fault = _split(text.replace('\\"', '""'), separator, csv.QUOTE_MINIMAL)
            # Tab-separated files often have no quoting, and their quotation marks are just text.
            if fault and separator == "\t":
                rows, fault = _split(text, separator, csv.QUOTE_NONE)
            if fault:
                faults.append(fault)
            else:
                yield separator, _with_row_names(rows, separator, quoted)
    if faults:
        raise InputError(
            f"{path}, line {max(faults)}: a quotation mark is out of place or never closed. "
            'Put a text that has one in quotes, and double it: "She said ""no""".'
        )


def separators_of(text: str) -> str:
    """Those to try. A space comes last, and only where nothing else can separate the cells."""
    usual, first = ",\t;|", _first_line(text)
    if quoted := _QUOTED_NAMES.fullmatch(first):
        return usual + " " * (quoted[1] == " ")
    widths = (len(line.split()) - len(first.split()) for line in text.split("\n") if line.strip())
    return usual + " " * (not set(usual) & set(first) and all(more in (0, 1) for more in widths))


def _first_line(text: str) -> str:
    return text.lstrip().partition("\n")[0].rstrip()


def _with_row_names(rows: Rows, separator: str, quoted: bool) -> Rows:
    """R's write.table leaves out the header's cell above the names of the rows. This adds it."""
    filled = [(line, cells) for line, cells in rows if cells]
    if len(filled) < 3:
        return rows
    (line, header), *rest = filled
    if any(len(cells) != len(header) + 1 or not cells[-1] for _, cells in rest):
        return rows
    names = {cells[0] for _, cells in rest}
    # Without quotes, the extra cell may as well come of a comma in each row's text or number.
    numbered = separator != "," and all(name.isdecimal() for name in names)
    if len(names) == len(rest) and (quoted or numbered):
        return [(line, ["", *header]), *rest]
    return rows


def _split(text: str, separator: str, quoting: Any) -> tuple[Rows, int | None]:
    """The rows, and the line at which a quotation mark stopped them, if one did."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    rows: Rows = []
    line = 1
    try:
        for cells in reader:
            if separator == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                return rows, line  # A quotation swallowed whole rows.
            rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error:
        return rows, line
    return rows, None


def sheets(path: Path) -> dict[str, Rows]:
    """By name. A Parquet file is one sheet without a name."""
    with blaming(path, f"not a readable {path.suffix} file"):
        return _workbook(path) if path.suffix.lower() in WORKBOOK else {"": _parquet(path)}


def _parquet(path: Path) -> Rows:
    import pyarrow.parquet

    shape = pyarrow.parquet.read_metadata(path)
    check_size(path, shape.num_rows * shape.num_columns)
    table = pyarrow.parquet.read_table(path)
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    return list(enumerate([table.column_names, *rows]))


def _workbook(path: Path) -> dict[str, Rows]:
    import openpyxl

    with ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
    if size > MAX_BYTES:
        raise InputError(f"{path} unpacks to {size:,} bytes, and may have at most {MAX_BYTES:,}.")
    found: dict[str, Rows] = {}
    count = 0
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Or one formatted cell far away would pad every row.
            found[sheet.title] = []
            for number, cells in enumerate(sheet.values, start=1):
                check_size(path, count := count + max(len(cells), 1))
                if cells:
                    found[sheet.title].append((number, cells))
    return found
