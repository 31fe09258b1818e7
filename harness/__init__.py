"""Score language models, layer by layer, against brain recordings and linguistic features.

Plugins are written against `harness.api`. This module imports nothing heavy.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from harness.base.errors import InputError
from harness.options.hooks import hookimpl

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from os import PathLike

    import xarray

    from harness.report.opening import OpenResults
    from harness.ridge import ridge_cv

__all__ = ["InputError", "activations", "hookimpl", "load", "ridge_cv", "run"]


def run(
    suite: str | PathLike[str] | Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    device: str = "auto",
    progress: bool = True,
    memory: str | int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    shard: str | None = None,
    wait: float = 60,
) -> OpenResults:
    """Score what is missing or stale in a suite (a file, a built-in name or a dict).

    The options are those of `harness run`. Raises `InputError` for a bad suite or input, before
    any work. A cell that fails raises nothing: it is listed in `Results.failed`, as a missed
    expected score is in `Results.misses`.
    """
    from harness.execution.settings import Settings
    from harness.runner import run_suite
    from harness.suite.loading import load_suite

    settings = Settings(out, device, progress, memory, jobs, scheduler, shard, wait)
    return run_suite(load_suite(suite), settings)


def activations(
    model: str | Mapping[str, Any],
    benchmark: str | Mapping[str, Any],
    *,
    device: str = "auto",
    plugins: Sequence[str | PathLike[str]] = (),
) -> xarray.Dataset:
    """What a model makes of a benchmark's items: a variable of `id` by `unit` for each layer.

    Both are entries as in a suite. The values are those of `save: [activations]`.
    """
    from harness.export.activations import read_activations

    return read_activations(model, benchmark, device, plugins)


def load(*folders: str | PathLike[str]) -> OpenResults:
    """Open the results that earlier runs wrote to these folders."""
    from harness.report.opening import load_results

    return load_results(folders)


def __getattr__(name: str) -> Any:
    if name != "ridge_cv":
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    from harness.ridge import ridge_cv

    return ridge_cv
