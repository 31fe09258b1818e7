"""Opens result folders for a user of Python, who may also write the pages of a comparison."""

import warnings
from collections.abc import Iterable, Iterator
from html import escape
from os import PathLike
from typing import Any

import pandas as pd

from harness.analysis.changes.tables import asked_changes
from harness.analysis.merging import merge
from harness.analysis.results import Results
from harness.base.errors import InputError, listing
from harness.report.changes.page import ChangesPage
from harness.report.pages.sections import sections


class OpenResults(Results):
    """What `harness.run`, `harness.score` and `harness.load` give."""

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
        for part in sections(self):
            table = pd.DataFrame([map(str, row) for row in part.rows], columns=list(part.header))
            yield f"{part.benchmark}. {part.heading}", table, [*part.levels, *part.notes]

    def __repr__(self) -> str:
        return "\n\n".join(
            "\n".join([heading, table.to_string(index=False), *remarks])
            for heading, table, remarks in self._tables()
        )

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return "".join(
            f"<p><b>{escape(heading)}</b></p>{table.to_html(index=False)}"
            + "".join(f"<p><small>{escape(remark)}</small></p>" for remark in remarks)
            for heading, table, remarks in self._tables()
        )

    def changes(self, a: str, b: str, **options: Any) -> ChangesPage:
        """Where, and on which examples, `a` differs from `b`, with the options of `compare:`."""
        found = asked_changes(self, {"a": a, "b": b, **options})
        if len(found) > 1:
            raise InputError(f"Name the `benchmark`: {listing(each.benchmark for each in found)}.")
        for warning in found[0].warnings:
            warnings.warn(warning, stacklevel=2)
        return ChangesPage.of(found[0])


def load_results(folders: Iterable[str | PathLike[str]]) -> OpenResults:
    return OpenResults(**vars(merge(folders).results))
