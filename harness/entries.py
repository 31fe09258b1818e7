"""A suite's entries, once their names and options are checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness.contracts import Benchmark, Model
from harness.keys import core_digest, digest
from harness.protocol import Protocol
from harness.yamlfile import Place


@dataclass(frozen=True)
class ModelEntry:
    name: str
    plugin: Model
    seeds: tuple[int, ...] = (0,)
    layers: tuple[str, ...] | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)
    """Its changes to the protocol's reading."""
    place: Place = ()

    @cached_property
    def key(self) -> str:
        """Covers the plugin and the core code that reads for it. It may hash or fetch files."""
        return digest(self.plugin, core_digest("passes"))


@dataclass(frozen=True)
class BenchmarkEntry:
    name: str
    plugin: Benchmark
    protocol: Protocol
    place: Place = ()
