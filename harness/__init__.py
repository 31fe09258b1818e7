"""Score language models, layer by layer, against brain recordings and linguistic features.

Plugins are written against `harness.api`. This module imports nothing heavy.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from harness.errors import InputError
from harness.hooks import hookimpl

if TYPE_CHECKING:
    from collections.abc import Mapping
    from os import PathLike

    from harness.report.results import Results

__all__ = ["InputError", "hookimpl", "load", "run"]


def run(
    suite: str | PathLike[str] | Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    device: str = "auto",
    progress: bool = True,
) -> Results:
    """Score what is missing or stale in a suite (a file, a built-in name or a dict).

    Raises `InputError` for a bad suite or input, before any work. A cell that fails raises
    nothing: it is listed in `Results.failed`, as a missed expected score is in `Results.misses`.
    """
    from harness.runner import run_suite
    from harness.suite import load_suite

    return run_suite(load_suite(suite), out=out, device=device, show_progress=progress)


def load(*folders: str | PathLike[str]) -> Results:
    """Open the results that earlier runs wrote to these folders."""
    from harness.report.results import load_results

    return load_results(folders)
