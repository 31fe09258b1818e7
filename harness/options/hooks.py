"""The hooks that a plugin package implements.

Each returns a mapping from the name used in suites to a class, or to its import path as
`"package.module:Class"`. Give paths where you can: listing plugins then imports nothing.
"""

from collections.abc import Mapping
from pathlib import Path

import pluggy

hookspec = pluggy.HookspecMarker("harness")
hookimpl = pluggy.HookimplMarker("harness")

KINDS = ("model", "init", "transform", "feature", "metric", "benchmark")
Offers = Mapping[str, str | type]


@hookspec
def harness_models() -> Offers | None:
    """Subclasses of `Model`."""


@hookspec
def harness_inits() -> Offers | None:
    """Subclasses of `Init`."""


@hookspec
def harness_transforms() -> Offers | None:
    """Subclasses of `Selection` or `Projection`."""


@hookspec
def harness_features() -> Offers | None:
    """Subclasses of `Feature`."""


@hookspec
def harness_metrics() -> Offers | None:
    """Subclasses of `Metric` or `Scorer`."""


@hookspec
def harness_benchmarks() -> Offers | None:
    """Subclasses of `Benchmark`."""


@hookspec
def harness_suites() -> Mapping[str, Path] | None:
    """Suite files that `harness run NAME` finds by name."""
