"""Checks, before any work, that a run would replace none of a user's files."""

from collections.abc import Iterable, Sequence

from harness.export.saved_files import SavedFiles
from harness.plan.cells import Cell
from harness.records.folder import ResultFolder
from harness.records.format import CellInfo
from harness.records.pairs import Pair
from harness.report.ownership import check_report


def check_destination(
    folder: ResultFolder,
    cells: Sequence[Cell],
    described: Iterable[CellInfo],
    pairs: Sequence[Pair],
) -> None:
    folder.check()
    check_report(folder.path, described, pairs)
    for cell in cells:
        SavedFiles(cell, folder).check()
