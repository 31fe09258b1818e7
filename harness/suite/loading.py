"""Reads a suite and checks every name and option in it, touching no data."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from harness.base.errors import InputError, suggest
from harness.base.globs import matching
from harness.contracts.kinds import Benchmark, Metric, Model
from harness.data.protocol import OVERRIDABLE
from harness.data.reading import Reading
from harness.options.live import is_live
from harness.options.origin import Origin
from harness.options.plugin import Plugin, Scope, option_error, split_use
from harness.options.registry import Registry
from harness.options.yamlfile import Place, read_yaml
from harness.records.expectations import Expectation
from harness.records.pairs import Pair
from harness.suite.controls import resolve_controls
from harness.suite.entries import BenchmarkEntry, ModelEntry
from harness.suite.keys import BenchmarkKeys, ModelKeys, SuiteFile
from harness.suite.matrix import MAX_ENTRIES, Point, expand
from harness.suite.objects import given_object, with_live_plugins

MAX_CELLS = 100_000
_OF_THE_FIT = "layers", "transforms", "lags"
P = TypeVar("P", bound=Plugin)


@dataclass(frozen=True)
class SuiteSource:
    """A suite as it was written: plain data, which can be sent to a worker."""

    data: Any
    origin: Origin
    folder: Path
    stem: str


@dataclass(frozen=True)
class Suite:
    name: str
    models: tuple[ModelEntry, ...]
    benchmarks: tuple[BenchmarkEntry, ...]
    scope: Scope
    source: SuiteSource
    expect: tuple[Expectation, ...] = ()
    compare: tuple[Pair, ...] = ()

    @property
    def origin(self) -> Origin:
        return self.source.origin

    @property
    def is_live(self) -> bool:
        models = [(entry.plugin, entry.transforms) for entry in self.models]
        return is_live([models, [(entry.plugin, entry.protocol) for entry in self.benchmarks]])


def load_suite(source: str | PathLike[str] | Mapping[str, Any]) -> Suite:
    if isinstance(source, Mapping):
        data = with_live_plugins(source)
        return parse_suite(SuiteSource(data, Origin("the suite", {}), Path.cwd(), "suite"))
    path = _find(source)
    data, lines = read_yaml(path)
    origin = Origin(str(source), lines)
    return parse_suite(SuiteSource(data, origin, path.absolute().parent, path.stem))


def parse_suite(source: SuiteSource) -> Suite:
    data, origin, folder = source.data, source.origin, source.folder
    with origin.at(()), Scope(Registry(), folder).entered():
        if not isinstance(data, Mapping):
            raise InputError("A suite is a mapping with the keys `models` and `benchmarks`.")
        file = SuiteFile.model_validate(data)
    with origin.at(("plugins",)):
        scope = Scope(Registry(file.plugins), folder)
    given = {kind: _expanded(file, kind, origin) for kind in ("models", "benchmarks")}
    _check_size(given, origin)
    with scope.entered():
        benchmarks = [_benchmark(*each, origin) for each in given["benchmarks"]]
        benchmarks = [_with_source(entry, benchmarks, origin) for entry in benchmarks]
        models = _linked([_model(*each, file, origin) for each in given["models"]], origin)
        for entry in benchmarks:
            with origin.at((*entry.place, "controls"), f"benchmark {entry.name!r}, controls"):
                resolve_controls(entry.protocol, models, None)
    _check_names(models, origin)
    _check_names(benchmarks, origin)
    names = [model.name for model in models], [entry.name for entry in benchmarks]
    for index, expectation in enumerate(file.expect):
        with origin.at(("expect", index), "expect"):
            expectation.check_names(*names)
    for index, pair in enumerate(file.compare):
        with origin.at(("compare", index), "compare"):
            pair.check_names(*names)
    for model in models:
        _check_against(model, benchmarks, origin)
    return Suite(
        file.name or source.stem,
        tuple(models),
        tuple(benchmarks),
        replace(scope, remembers=all(model.cache for model in models)),
        source,
        file.expect,
        file.compare,
    )


def load_model(entry: Any) -> ModelEntry:
    """One model's entry on its own, in the scope that is entered."""
    file = SuiteFile(models=(with_live_plugins(entry),), benchmarks=(None,))
    return _model(file.models[0], (), Point(), file, Origin("the entry", {}))[0]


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


def _expanded(file: SuiteFile, kind: str, origin: Origin) -> list[tuple[Any, Place, Point]]:
    found: list[tuple[Any, Place, Point]] = []
    for index, given in enumerate(getattr(file, kind)):
        with origin.at(place := (kind, index), kind.removesuffix("s")):
            found += [(e, place, point) for e, point in expand(given, MAX_ENTRIES - len(found))]
    return found


def _check_size(given: Mapping[str, Sequence[tuple[Any, Place, Point]]], origin: Origin) -> None:
    seeds = (isinstance(entry, Mapping) and entry.get("seeds") for entry, _, _ in given["models"])
    models = sum(len(each) if isinstance(each, Sized) else 1 for each in seeds)
    if (cells := models * len(given["benchmarks"])) > MAX_CELLS:
        raise InputError(
            f"{origin.label}: {cells:,} cells pass the limit of {MAX_CELLS:,}. Split the suite."
        )


def _entry(
    kind: type[P], entry: Any, shared: Sequence[str], place: Place, origin: Origin
) -> tuple[P, dict[str, Any], str]:
    """The entry's plugin, its other keys, and what to call it in a message.

    A key that the plugin declares is the plugin's, so a new shared key breaks no plugin.
    """
    with origin.at((*place, "use"), kind.kind):
        if found := given_object(kind, entry):
            plugin, options = found
            return plugin, options, f"{kind.kind} {str(options.get('name') or plugin.use)!r}"
        use, options = split_use(entry)
        cls = kind.named(use).taking(options)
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


def _model(
    entry: Any, place: Place, point: Point, file: SuiteFile, origin: Origin
) -> tuple[ModelEntry, ModelKeys]:
    shared = [*ModelKeys.model_fields, *Reading.model_fields]
    plugin, rest, subject = _entry(Model, entry, shared, place, origin)  # type: ignore[type-abstract]
    with origin.at(place, subject):
        changes = {key: rest.pop(key) for key in Reading.model_fields if key in rest}
        if changes and not plugin.uses_reading:
            raise option_error(next(iter(changes)), f"{plugin.use} reads no tokens. Remove it.")
        if "context" in changes:  # It means exactly that much, whatever the stride.
            whole = changes["context"] == "document"
            changes.setdefault("overflow", "newest" if whole else "refuse")
        reading = Reading.model_validate(changes)
        keys = ModelKeys.model_validate(rest)
        if keys.texts and plugin.looks_up_ids:
            raise option_error("texts", f"{plugin.use} reads no text. Remove it.")
    found = ModelEntry(
        keys.name or plugin.use,
        plugin,
        keys.seeds,
        keys.layers,
        {key: getattr(reading, key) for key in changes},
        place,
        transforms=keys.transforms,
        texts=keys.texts,
        lags=keys.lags or (),
        benchmarks=keys.benchmarks,
        cache=file.cache if keys.cache is None else keys.cache,
        save=frozenset(file.save if keys.save is None else keys.save),
        point=point,
    )
    with origin.at(place, subject):
        for key in ("transforms", "texts", "lags", "fit_on"):
            if getattr(keys, key) and found.learns:
                raise option_error(key, f"{plugin.use} is trained inside each fold. Remove it.")
    return found, keys


def _linked(given: Sequence[tuple[ModelEntry, ModelKeys]], origin: Origin) -> list[ModelEntry]:
    """The entries, with equal plugins shared so that their weights are too, and `fit_on` found."""
    first: dict[str, Model] = {}
    entries = []
    for entry, _ in given:
        same = first.setdefault(repr(entry.plugin), entry.plugin)
        entries.append(replace(entry, plugin=same) if _alike(same, entry.plugin) else entry)
    bases = {e.name: e for e, (_, keys) in zip(entries, given, strict=True) if not keys.fit_on}
    linked = []
    for entry, (_, keys) in zip(entries, given, strict=True):
        with origin.at(entry.place, f"model {entry.name!r}"):
            linked.append(_fitted_on(entry, keys.fit_on, bases) if keys.fit_on else entry)
            if len(entry.seeds) > 1 and not linked[-1].is_random:
                raise option_error(
                    "seeds",
                    "Nothing in this model is random. Remove `seeds`, or give it an `init`.",
                )
    return linked


def _alike(first: Model, second: Model) -> bool:
    return not is_live(second) and first == second


def _fitted_on(entry: ModelEntry, name: str, bases: Mapping[str, ModelEntry]) -> ModelEntry:
    if name not in bases:
        fault = f"The suite has no model {name!r} with a fit of its own."
        raise option_error("fit_on", f"{fault} {suggest(name, bases)}")
    base = bases[name]
    if base.learns:
        raise option_error("fit_on", f"{name!r} is scored by its own head, and has no readout.")
    for key in _OF_THE_FIT:
        if getattr(entry, key) and getattr(entry, key) != getattr(base, key):
            raise option_error(key, f"With `fit_on`, they are those of {name!r}. Remove them here.")
    if base.is_random and (unpaired := set(entry.seeds) - set(base.seeds)):
        raise option_error(
            "seeds", f"Seeds are paired, and {name!r} has no seed {min(unpaired)}. List the same."
        )
    shared: dict[str, Any] = {key: getattr(base, key) for key in _OF_THE_FIT}
    return replace(entry, fit_on=base, **shared)


def _check_against(model: ModelEntry, benchmarks: Sequence[BenchmarkEntry], origin: Origin) -> None:
    with origin.at((*model.place, "benchmarks"), f"model {model.name!r}"):
        if model.benchmarks:
            matching(model.benchmarks, [entry.name for entry in benchmarks], "benchmark")
    with origin.at((*model.place, "matrix"), f"model {model.name!r}"):
        for entry in benchmarks if model.point.variables else ():
            if both := model.point.variables.keys() & entry.point.variables.keys():
                raise InputError(
                    f"The benchmark {entry.name!r} sweeps {min(both)!r} too, and scores.csv has "
                    "one column for it. Rename one of them."
                )


def _benchmark(entry: Any, place: Place, point: Point, origin: Origin) -> BenchmarkEntry:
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
        if protocol.spillover and not protocol.predictor:
            raise option_error(
                "spillover", f"It is for `protocol: regression`. Under {name}, give `lags` instead."
            )
    with origin.at((*place, "metric"), f"{subject}, metric"):
        Metric.model_validate(protocol.metric)
    return BenchmarkEntry(keys.name or plugin.use, plugin, protocol, place, point, keys.training)


def _with_source(
    entry: BenchmarkEntry, entries: Sequence[BenchmarkEntry], origin: Origin
) -> BenchmarkEntry:
    if entry.train_on is None:
        return entry
    name, offered = entry.train_on.benchmark, {e.name: e for e in entries if not e.train_on}
    with origin.at((*entry.place, "train_on"), f"benchmark {entry.name!r}, train_on"):
        if name not in offered:
            fault = f"The suite has no benchmark {name!r} with a fit of its own."
            raise InputError(f"{fault} {suggest(name, offered)}")
    return replace(entry, source=offered[name])


def _check_names(entries: Sequence[ModelEntry | BenchmarkEntry], origin: Origin) -> None:
    seen = set()
    for entry in entries:
        with origin.at(entry.place):
            if entry.name in seen:
                kind = entry.plugin.kind
                raise InputError(f"Two {kind}s are named {entry.name!r}. Give each its own `name`.")
        seen.add(entry.name)
