"""Opens result folders for a user of Python, who may also write the pages of a comparison."""

import warnings
from collections.abc import Iterable
from os import PathLike
from typing import Any

from harness.analysis.changes.tables import asked_changes
from harness.analysis.merging import merge
from harness.analysis.results import Results
from harness.base.errors import InputError, listing
from harness.report.changes.page import ChangesPage


class OpenResults(Results):
    """What `harness.run` and `harness.load` give."""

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
