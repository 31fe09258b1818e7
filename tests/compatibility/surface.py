"""Describes the public surface as plain facts, and says which released facts no longer hold.

A fact is a name with a mapping of aspects, such as `default` or `parameters`. `_HOLDS` says how
each may change. An empty mapping says only that the name exists.
"""

import dataclasses
import importlib
import inspect
import pkgutil
import shutil
import typing
from pathlib import Path

import pandas as pd
import typer
from pydantic import BaseModel
from support.paths import RELEASE_1
from typer.testing import CliRunner

import harness
import harness.solvers
from harness import api, cli
from harness.data.protocol import OVERRIDABLE
from harness.options import hooks
from harness.options.registry import Registry
from harness.suite.keys import BenchmarkKeys, ModelKeys, SuiteFile

REQUIRED = "<required>"
_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_FRAMES = "scores leaderboard fold_scores gain tracking quality".split()
_CHANGE_FRAMES = "voxels participants regions curves examples prevalence".split()


def python_facts():
    solvers = [f"harness.solvers.{m.name}" for m in pkgutil.iter_modules(harness.solvers.__path__)]
    for module in map(
        importlib.import_module, ["harness", "harness.api", "harness.testing", *solvers]
    ):
        for name in getattr(module, "__all__", dir(module)):
            value = getattr(module, name)
            ours = str(getattr(value, "__module__", "")).startswith("harness") and callable(value)
            if hasattr(module, "__all__") or (ours and not name.startswith("_")):
                yield from definition(f"{module.__name__}.{name}", value)


def hook_facts():
    for name in dir(hooks):
        if name.startswith("harness_"):
            yield from definition(f"hook {name}", getattr(hooks, name))


def command_facts():
    for name, command in typer.main.get_command(cli.app).commands.items():
        arguments = [each for each in command.params if not each.opts[0].startswith("-")]
        required = [each.opts[0] for each in command.params if each.required]
        yield f"command {name}", {"order": [each.name for each in arguments], "required": required}
        for each in command.params:
            fact = {"default": REQUIRED if each.required else _plain(each.default)}
            fact["value"] = {"values": 0 if getattr(each, "is_flag", False) else each.nargs}
            for spelling in (*each.opts, *each.secondary_opts):
                yield f"command {name} {spelling}", fact


def suite_facts():
    yield from _options("suite file", SuiteFile)
    yield from _options("suite model", ModelKeys)
    yield from _options("suite benchmark", BenchmarkKeys)
    yield "suite protocol", {"choices": sorted(OVERRIDABLE)}


def plugin_facts():
    registry = Registry()
    for kind in (*hooks.KINDS, "suite"):
        for offer in registry.offers(kind):
            name = f"plugin {kind} {offer.name}"
            yield name, {}
            if kind != "suite":
                plugin = registry.load(kind, offer.name)
                yield from _options(name, plugin)
                for protocol in getattr(plugin, "protocols", ()):
                    yield f"{name} protocol {protocol.name}", {"value": _plain(protocol)}
                if kind == "benchmark":
                    yield f"{name} default protocol", {"value": plugin.protocols[0].name}


def result_facts():
    """Writes the reports of the released records to the working folder, to read their columns."""
    folder = Path(shutil.copytree(RELEASE_1, "released", ignore=shutil.ignore_patterns("*.csv")))
    results = harness.load(folder)
    cell, changes = results.cells[0], results.changes("export", "features", benchmark="table")
    for owner, value, names in [
        ("results", results, [*_FRAMES, "compare", "changes", "failed", "misses", "cells"]),
        ("results cell", cell, "model seed benchmark status record arrays table".split()),
        ("results record", cell.record, type(cell.record).model_fields),
        ("results changes", changes, [*_CHANGE_FRAMES, "warnings", "notes", "save"]),
    ]:
        for name in (name for name in names if hasattr(value, name)):
            found = getattr(value, name)
            fact = {"columns": list(found)} if isinstance(found, pd.DataFrame) else {}
            yield f"{owner}.{name}", _signature(found) if callable(found) else fact
    for command in [
        ["leaderboard", folder],
        [
            "compare",
            folder,
            "export",
            "features",
            "--benchmark",
            "table",
            "--csv",
            folder / "compare.csv",
        ],
        ["stimuli", RELEASE_1 / "suite.yaml", "--out", folder / "stimuli"],
    ]:
        CliRunner().invoke(cli.app, list(map(str, command)), catch_exceptions=False)
    for file in [
        *folder.glob("*.csv"),
        *folder.glob("changes/*/*.csv"),
        *folder.glob("stimuli/story*.csv"),
    ]:
        name = file.relative_to(folder).as_posix()
        yield f"results file {name}", {"columns": list(pd.read_csv(file, nrows=0))}


def definition(name, value):
    """The facts of a function, or of a class and its public members."""
    if not inspect.isclass(value):
        yield name, _signature(value) if inspect.isroutine(value) else {}
        return
    fact = {"abstract": sorted(getattr(value, "__abstractmethods__", ()))}
    fact["bases"] = [base.__name__ for base in value.__mro__[1:-1] if _is_public(base)]
    if issubclass(value, BaseModel):
        yield from _options(name, value)
    elif not issubclass(value, Exception):
        fact |= _signature(value)
    yield name, fact
    own = [
        base
        for base in value.__mro__
        if base.__module__ == value.__module__ or base.__module__.startswith("harness")
    ]
    fields = [f.name for f in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    for member in sorted({*fields, *(member for base in own for member in vars(base))}):
        if member in ("__len__", "__iter__", "__getitem__") or not member.startswith(
            ("_", "model_")
        ):
            found = None if member in fields else inspect.getattr_static(value, member)
            if inspect.isfunction(found) or isinstance(found, classmethod | staticmethod):
                yield f"{name}.{member}", _signature(getattr(value, member))
            else:
                yield f"{name}.{member}", {"value": found} if isinstance(found, int | str) else {}


def _is_public(cls):
    return cls.__module__ == "builtins" or getattr(api, cls.__name__, None) is cls


def _signature(function):
    fields = dataclasses.fields(function) if dataclasses.is_dataclass(function) else ()
    factories = {f.name: f.default_factory for f in fields if callable(f.default_factory)}
    parameters = []
    for name, each in inspect.signature(function).parameters.items():
        default = factories[name]() if name in factories else each.default
        required = default is each.empty and not each.kind.name.startswith("VAR")
        parameters.append([name, each.kind.name, REQUIRED if required else _plain(default)])
    return {"parameters": parameters}


def _options(owner, cls, within=()):
    """Each option, and those of any group of options that it takes."""
    if not cls.__pydantic_complete__:
        cls.model_rebuild()
    required = []
    for name, field in cls.model_fields.items():
        name, types = field.alias or name, list(_types(field.annotation))
        required += [name] if field.is_required() else []
        default = REQUIRED if field.is_required() else field.get_default(call_default_factory=True)
        choices = [each for each in types if isinstance(each, str | int)]
        fact = {"default": _plain(default)} | ({"choices": choices} if choices else {})
        yield f"{owner}: {name}", fact
        for group in types:
            is_group = inspect.isclass(group) and issubclass(group, BaseModel)
            if is_group and not hasattr(group, "kind") and group not in within:
                yield from _options(f"{owner}: {name}", group, (*within, cls))
    # Groups that are alternatives share a name, so only the outermost can say what it requires.
    yield from [] if within else [(f"{owner} (options)", {"required": required})]


def _types(annotation):
    """The classes and literal values in an annotation."""
    parts = typing.get_args(annotation)
    for part in parts[:1] if typing.get_origin(annotation) is typing.Annotated else parts:
        yield from _types(part)
    if not parts:
        yield annotation


def _plain(value):
    if isinstance(value, BaseModel):
        return _plain(dict(value))
    if isinstance(value, typing.Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [
            _plain(part)
            for part in (sorted(value) if isinstance(value, typing.AbstractSet) else value)
        ]
    if isinstance(value, Path):
        return value.name
    if isinstance(value, str | int | float | None):
        return value
    return "<callable>" if callable(value) else repr(value)


def broken(released, current):
    """A sentence for each released fact that no longer holds. Additions break none."""
    for name, old in released.items():
        if (new := current.get(name)) is None:
            yield f"{name} is gone."
            continue
        for aspect, was in old.items():
            now = new.get(aspect, "<gone>")
            if now == "<gone>" or not _HOLDS[aspect](was, now):
                yield f"{name}: `{aspect}` was {was}, and is {now}."


def _same(old, new):
    """A group of options may have gained some."""
    if old and isinstance(old, dict) and isinstance(new, dict):
        return all(key in new and _same(old[key], new[key]) for key in old)
    return old == new


def _same_default(old, new):
    return old == REQUIRED or _same(old, new)


def _takes_the_same_calls(old, new):
    before, now = ({name: rest for name, *rest in each} for each in (old, new))
    places = [[name for name, kind, _ in each if kind in _POSITIONAL] for each in (old, new)]
    return (
        places[1][: len(places[0])] == places[0]
        and all(now[name][1] != REQUIRED for name in now.keys() - before)
        and all(
            name in now
            and now[name][0] in (kind, "POSITIONAL_OR_KEYWORD")
            and _same_default(default, now[name][1])
            for name, (kind, default) in before.items()
        )
    )


_HOLDS = {
    "value": _same,
    "default": _same_default,
    "parameters": _takes_the_same_calls,
    "choices": lambda old, new: set(old) <= set(new),
    "bases": lambda old, new: set(old) <= set(new),
    "abstract": lambda old, new: set(new) <= set(old),
    "required": lambda old, new: set(new) <= set(old),
    "order": lambda old, new: new[: len(old)] == old,
    "columns": lambda old, new: [column for column in new if column in old] == old,
}
