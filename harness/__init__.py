"""Score language models, layer by layer, against brain recordings and linguistic features.

Plugins are written against `harness.api`. This module imports nothing heavy.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.base.errors import InputError
from harness.options.hooks import hookimpl

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from os import PathLike

    import xarray

    from harness import plots
    from harness.encoders.encoder import Encoder
    from harness.interactive.prepared import Prepared
    from harness.report.opening import OpenResults
    from harness.ridge import ridge_cv

__all__ = [
    "InputError",
    "activations",
    "fit",
    "hookimpl",
    "load",
    "load_encoder",
    "plots",
    "prepare",
    "ridge_cv",
    "run",
    "score",
]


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
    figures: str | Sequence[str] = "png,svg,pdf",
) -> OpenResults:
    """Score what is missing or stale in a suite, and write the report, as `harness run` does.

    Raises `InputError` for a bad suite or input, before any work. A cell that fails raises nothing:
    it is listed in `Results.failed`, as a missed expected score is in `Results.misses`.

    Args:
        suite: A suite file, the name of a built-in suite, or a dict with the keys of a suite.
        out: The folder of results. Default: `results/NAME`.
        device: `auto` takes CUDA if there is one, and else the CPU. Any torch device will do.
        progress: Whether to show progress on standard error.
        memory: The budget for working arrays, such as `"8GB"`. Default: `HARNESS_MEMORY`, or 4GB.
        jobs: The number of workers on this machine.
        scheduler: The address of a running Dask cluster to score on.
        shard: One share of the cells, such as `"2/8"`, for a job array.
        wait: The minutes after which to stop, if a cluster has had no worker for so long.
        figures: The figures' formats, or `"none"`.
    """
    from harness.execution.settings import Settings
    from harness.runner import run_suite
    from harness.suite.loading import load_suite

    settings = Settings(out, device, progress, memory, jobs, scheduler, shard, wait, figures)
    return run_suite(load_suite(suite), settings)


def score(
    model: Any,
    benchmark: Any,
    *,
    device: str = "auto",
    cache: bool = False,
    plugins: Sequence[str | PathLike[str]] = (),
) -> OpenResults:
    """Score a model on a benchmark, and write nothing. A cell that fails raises its error.

    Args:
        model: An entry as in a suite, or a list of them. It may hold a network in memory, or be a
            plugin, or a function from a list of texts to an array with a row for each.
        benchmark: An entry as in a suite, or a list of them. It may hold a data frame or arrays.
        device: As for `run`.
        cache: Whether checkpoints' activations are cached, as `run` caches them.
        plugins: Local `.py` files of plugins. They run as code.
    """
    return prepare(model, benchmark, device=device, cache=cache, plugins=plugins).score()


def prepare(
    model: Any,
    benchmark: Any,
    *,
    device: str = "auto",
    cache: bool = False,
    plugins: Sequence[str | PathLike[str]] = (),
) -> Prepared:
    """Read and check the data once, to score a model many times. It takes what `score` takes.

    The result's `score(step)` scores the model as it is at each call, and its `callback()` does so
    for a `Trainer`.
    """
    from harness.interactive.prepared import Prepared, suite_of

    return Prepared(suite_of(model, benchmark, plugins), device, cache)


def fit(
    model: Any,
    benchmark: Any,
    *,
    device: str = "auto",
    cache: bool = False,
    plugins: Sequence[str | PathLike[str]] = (),
) -> Encoder:
    """Score as `score` does, and then fit the best layer on all rows, to predict new text.

    It takes what `score` takes, but only one model and one benchmark.
    """
    from harness.encoders.fitting import fit_encoder

    return fit_encoder(prepare(model, benchmark, device=device, cache=cache, plugins=plugins))


def load_encoder(
    folder: str | PathLike[str],
    *,
    model: Any = None,
    device: str = "auto",
    plugins: Sequence[str | PathLike[str]] = (),
) -> Encoder:
    """Open a saved encoder. Raises `InputError` for a network with other weights.

    Args:
        folder: What `Encoder.save` or `harness fit` wrote.
        model: An entry for its network, if that has moved or was not saved with it.
        device: As for `run`.
        plugins: Local `.py` files of the plugins that it uses.
    """
    from pathlib import Path

    from harness.encoders.loading import load_encoder

    return load_encoder(Path(folder), model, device, plugins)


def activations(
    model: Any,
    benchmark: Any,
    *,
    device: str = "auto",
    plugins: Sequence[str | PathLike[str]] = (),
) -> xarray.Dataset:
    """What a model makes of a benchmark's items: a variable of `id` by `unit` for each layer.

    The values are those of `save: [activations]`.

    Args:
        model: An entry as in a suite.
        benchmark: An entry as in a suite, or a list of texts.
        device: As for `run`.
        plugins: Local `.py` files of plugins.
    """
    from harness.export.activations import read_activations

    return read_activations(model, benchmark, device, plugins)


def load(*folders: str | PathLike[str]) -> OpenResults:
    """Open the results that earlier runs wrote to these folders. Several are merged."""
    from harness.report.opening import load_results

    return load_results(folders)


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("harness.plots")
    if name != "ridge_cv":
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    from harness.ridge import ridge_cv

    return ridge_cv
