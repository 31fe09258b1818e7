"""A suite's entries, once their names and options are checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness.base import versions
from harness.base.digests import digest
from harness.contracts.kinds import Benchmark, Learner, Model
from harness.contracts.transforms import Transform
from harness.data.protocol import Protocol
from harness.options.yamlfile import Place
from harness.suite.keys import TrainOn
from harness.suite.matrix import Point
from harness.suite.texts import Replacement


@dataclass(frozen=True)
class ModelEntry:
    name: str
    plugin: Model
    seeds: tuple[int, ...] = (0,)
    layers: tuple[str, ...] | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)
    """Its changes to the protocol's reading."""
    place: Place = ()
    transforms: tuple[Transform, ...] = ()
    texts: Replacement | None = None
    lags: tuple[int, ...] = ()
    fit_on: ModelEntry | None = None
    """Then `layers`, `transforms` and `lags` are that entry's."""
    benchmarks: tuple[str, ...] | None = None
    cache: bool = True
    save: frozenset[str] = frozenset()
    point: Point = field(default_factory=Point)

    @cached_property
    def key(self) -> str:
        """Covers the plugin and the version of extraction. It may hash or fetch files."""
        return digest(self.plugin, versions.EXTRACTION)

    @property
    def learns(self) -> bool:
        """Whether the model is trained inside each fold, and so has no activations outside one."""
        return isinstance(self.plugin, Learner)

    @property
    def is_random(self) -> bool:
        own = self.plugin.is_random() or any(each.random for each in self.transforms)
        return own or (self.fit_on is not None and self.fit_on.is_random)

    @property
    def is_plain(self) -> bool:
        """Whether the metric gets just what the model makes of the benchmark's own stimuli."""
        return not (self.transforms or self.texts or self.lags or self.fit_on)


@dataclass(frozen=True)
class BenchmarkEntry:
    name: str
    plugin: Benchmark
    protocol: Protocol
    place: Place = ()
    point: Point = field(default_factory=Point)
    train_on: TrainOn | None = None
    source: BenchmarkEntry | None = None
    """The entry that `train_on` names."""
