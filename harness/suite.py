"""Reads a suite and checks every name and option in it, touching no data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field, field_validator

from harness.contracts import Benchmark, Metric, Model
from harness.controls import resolve_controls
from harness.entries import BenchmarkEntry, ModelEntry
from harness.errors import InputError, suggest
from harness.expectations import Expectation
from harness.options import Options, Plugin, Scope, option_error, split_use
from harness.origin import Origin
from harness.pairs import Pair
from harness.protocol import OVERRIDABLE
from harness.reading import Reading
from harness.registry import Registry
from harness.yamlfile import Place, read_yaml

MAX_CELLS = 100_000
P = TypeVar("P", bound=Plugin)
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]


class SuiteFile(Options):
    name: Name | None = None
    """Default: the file's name."""
    plugins: tuple[Path, ...] = ()
    """Local `.py` files of plugins. They run as code."""
    models: tuple[Any, ...] = Field(min_length=1)
    benchmarks: tuple[Any, ...] = Field(min_length=1)
    expect: tuple[Expectation, ...] = ()
    """Scores that the run must give, or exit with status 1."""
    compare: tuple[Pair, ...] = Field((), max_length=100)
    """Pairs of models whose differences the report shows by voxel and by example."""


class ModelKeys(Options):
    """What any model's entry may say, beside the parts of a reading."""

    name: Name | None = None
    """Default: the plugin's name."""
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = Field((0,), min_length=1)
    """A list of seeds, for a model that is random. Each is scored on its own."""
    layers: tuple[str, ...] | None = Field(None, min_length=1)
    """The layers to score. Default: all."""

    @field_validator("seeds", "layers", mode="before")
    @classmethod
    def _distinct_list(cls, value: Any) -> Any:
        if isinstance(value, int):
            raise ValueError(f"Give a list: [{value}] for just that one, or such as [0, 1, 2].")
        if isinstance(value, list | tuple) and len(set(map(str, value))) < len(value):
            raise ValueError("Each may be listed only once.")
        return value


class BenchmarkKeys(Options):
    """What any benchmark's entry may say, beside the parts of a protocol and of its reading."""

    name: Name | None = None
    """Default: the plugin's name."""
    protocol: str | None = None
    """One of the benchmark's protocols. Default: its first."""


@dataclass(frozen=True)
class Suite:
    name: str
    models: tuple[ModelEntry, ...]
    benchmarks: tuple[BenchmarkEntry, ...]
    scope: Scope
    origin: Origin
    expect: tuple[Expectation, ...] = ()
    compare: tuple[Pair, ...] = ()


def load_suite(source: str | PathLike[str] | Mapping[str, Any]) -> Suite:
    if isinstance(source, Mapping):
        data, origin, folder, stem = source, Origin("the suite", {}), Path.cwd(), "suite"
    else:
        path = _find(source)
        data, lines = read_yaml(path)
        origin, folder, stem = Origin(str(source), lines), path.absolute().parent, path.stem
    with origin.at(()), Scope(Registry(), folder).entered():
        if not isinstance(data, Mapping):
            raise InputError("A suite is a mapping with the keys `models` and `benchmarks`.")
        file = SuiteFile.model_validate(data)
    with origin.at(("plugins",)):
        scope = Scope(Registry(file.plugins), folder)
    with scope.entered():
        models = [_model(e, ("models", i), origin) for i, e in enumerate(file.models)]
        benchmarks = [
            _benchmark(e, ("benchmarks", i), origin) for i, e in enumerate(file.benchmarks)
        ]
        for entry in benchmarks:
            with origin.at((*entry.place, "controls"), f"benchmark {entry.name!r}, controls"):
                resolve_controls(entry.protocol.controls, models, None)
    _check_names(models, origin)
    _check_names(benchmarks, origin)
    for index, expectation in enumerate(file.expect):
        with origin.at(("expect", index), "expect"):
            expectation.check_names(models, benchmarks)
    for index, pair in enumerate(file.compare):
        with origin.at(("compare", index), "compare"):
            pair.check_names([m.name for m in models], [b.name for b in benchmarks])
    cells = sum(len(model.seeds) for model in models) * len(benchmarks)
    if cells > MAX_CELLS:
        raise InputError(f"{origin.label}: {cells:,} cells pass the limit of {MAX_CELLS:,}.")
    return Suite(
        file.name or stem,
        tuple(models),
        tuple(benchmarks),
        scope,
        origin,
        file.expect,
        file.compare,
    )


def _find(source: str | PathLike[str]) -> Path:
    if Path(source).is_file():
        return Path(source)
    registry = Registry()
    names = [offer.name for offer in registry.offers("suite")]
    if str(source) not in names:
        raise InputError(
            f"{source}: no such suite file. The built-in suites are: {', '.join(names)}."
        )
    return Path(registry.find("suite", str(source)).target)


def _entry(
    kind: type[P], entry: Any, shared: Sequence[str], place: Place, origin: Origin
) -> tuple[P, dict[str, Any], str]:
    """The entry's plugin, its other keys, and what to call it in a message.

    A key that the plugin declares is the plugin's, so a new shared key breaks no plugin.
    """
    with origin.at((*place, "use"), kind.kind):
        use, options = split_use(entry)
        cls = kind.named(use)
    subject = f"{kind.kind} {str(options.get('name') or use)!r}"
    with origin.at(place, subject):
        own = [field.alias or name for name, field in cls.model_fields.items()]
        for key in options:
            if key not in own and key not in shared:
                raise option_error(
                    str(key), f"Unknown option. {suggest(str(key), [*own, *shared])}"
                )
        rest = {key: options.pop(key) for key in list(options) if key not in own}
        return cls.configured(use, options), rest, subject


def _model(entry: Any, place: Place, origin: Origin) -> ModelEntry:
    shared = [*ModelKeys.model_fields, *Reading.model_fields]
    plugin, rest, subject = _entry(Model, entry, shared, place, origin)  # type: ignore[type-abstract]
    with origin.at(place, subject):
        changes = {key: rest.pop(key) for key in Reading.model_fields if key in rest}
        if changes and not plugin.uses_reading:
            raise option_error(next(iter(changes)), f"{plugin.use} reads no tokens. Remove it.")
        reading = Reading.model_validate(changes)
        keys = ModelKeys.model_validate(rest)
        if len(keys.seeds) > 1 and not plugin.is_random():
            raise option_error(
                "seeds", "Nothing in this model is random. Remove `seeds`, or give it an `init`."
            )
    changes = {key: getattr(reading, key) for key in changes}
    return ModelEntry(keys.name or plugin.use, plugin, keys.seeds, keys.layers, changes, place)


def _benchmark(entry: Any, place: Place, origin: Origin) -> BenchmarkEntry:
    parts = [*OVERRIDABLE, *Reading.model_fields]
    shared = [*BenchmarkKeys.model_fields, *parts]
    plugin, rest, subject = _entry(Benchmark, entry, shared, place, origin)  # type: ignore[type-abstract]
    with origin.at(place, subject):
        changes = {key: rest.pop(key) for key in parts if key in rest}
        keys = BenchmarkKeys.model_validate(rest)
        protocols = {protocol.name: protocol for protocol in plugin.protocols}
        name = keys.protocol or next(iter(protocols))
        if name not in protocols:
            raise option_error("protocol", f"There is no {name!r}. {suggest(name, protocols)}")
        protocol = protocols[name].overridden(changes)
    with origin.at((*place, "metric"), f"{subject}, metric"):
        Metric.model_validate(protocol.metric)
    return BenchmarkEntry(keys.name or plugin.use, plugin, protocol, place)


def _check_names(entries: Sequence[ModelEntry | BenchmarkEntry], origin: Origin) -> None:
    seen = set()
    for entry in entries:
        with origin.at(entry.place):
            if entry.name in seen:
                kind = entry.plugin.kind
                raise InputError(f"Two {kind}s are named {entry.name!r}. Give each its own `name`.")
        seen.add(entry.name)
