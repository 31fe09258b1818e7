"""A plugin's documentation, made from its options model."""

import inspect
import json
import sys
import textwrap
import types
import typing
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from harness.base.errors import InputError, suggest
from harness.data.protocol import OVERRIDABLE
from harness.data.reading import Reading
from harness.options.hooks import KINDS
from harness.options.plugin import Plugin, described
from harness.options.registry import Offer, Registry
from harness.suite.keys import BenchmarkKeys, ModelKeys

_SHARED = {
    "model": list(ModelKeys.model_fields),
    "benchmark": [*BenchmarkKeys.model_fields, *OVERRIDABLE],
}
_WORDS = {str: "text", int: "integer", float: "number", bool: "true or false", Path: "path"}

Loaded = Sequence[tuple[Offer, type[Plugin]]]
_Naming = Callable[[type[BaseModel]], str]


def load_plugins(registry: Registry) -> Loaded:
    """Every plugin's class. One that cannot be imported is named on standard error."""
    loaded, problems = [], registry.problems
    for offer in (offer for kind in KINDS for offer in registry.offers(kind)):
        try:
            cls = registry.load(offer.kind, offer.name)
        except InputError as error:
            problems.append(str(error))
            continue
        if inspect.isclass(cls) and issubclass(cls, Plugin) and not inspect.isabstract(cls):
            loaded.append((offer, cls))
        else:
            problems.append(f"{offer.name!r} of {offer.origin} is not a complete {offer.kind}.")
    for problem in dict.fromkeys(problems):
        print(f"Warning: {problem}", file=sys.stderr)
    return loaded


def describe_name(name: str) -> str:
    """Every plugin or suite of this name."""
    registry = Registry()
    offers = [offer for kind in (*KINDS, "suite") for offer in registry.offers(kind)]
    if not (named := [offer for offer in offers if offer.name == name]):
        hint = suggest(name, (offer.name for offer in offers))
        raise InputError(" ".join([f"Nothing is named {name!r}.", hint, *registry.problems]))
    return "\n\n".join("\n".join(_lines(offer, registry)) for offer in named)


def _lines(offer: Offer, registry: Registry) -> Iterator[str]:
    if offer.kind == "suite":
        yield Path(offer.target).read_text(encoding="utf-8").rstrip()
        return
    cls = registry.load(offer.kind, offer.name)
    yield f"{offer.name}: {offer.kind}, version {cls.version}, from {offer.origin}\n"
    yield inspect.cleandoc(cls.__doc__ or "")
    yield "\nOptions:" if cls.model_fields else "\nIt has no options of its own."
    for name, kind, default, text in options_of(cls):
        yield f"  {name}: {kind} ({default})"
        yield from textwrap.wrap(text, 96, initial_indent=" " * 6, subsequent_indent=" " * 6)
    if shared := _SHARED.get(offer.kind):
        reading = list(Reading.model_fields) if getattr(cls, "uses_reading", True) else []
        names = ", ".join(name for name in [*shared, *reading] if name not in cls.model_fields)
        yield "\n" + textwrap.fill(f"Its entry may also give: {names}.", 96)
    if protocols := getattr(cls, "protocols", ()):
        yield f"\nProtocols, the default first: {', '.join(p.name for p in protocols)}."
    if cls.citation:
        yield f"\nCite:\n{inspect.cleandoc(cls.citation)}"


def _keys(group: type[BaseModel]) -> str:
    return "{" + ", ".join(group.model_fields) + "}"


def options_of(
    cls: type[BaseModel], naming: _Naming = _keys, only: Container[str] | None = None
) -> Iterator[tuple[str, str, str, str]]:
    """Each option's name, type, default and description, with required options first."""
    for key, field in sorted(cls.model_fields.items(), key=lambda pair: not pair[1].is_required()):
        name, text = field.alias or key, " ".join((field.description or "").split())
        if only is None or name in only:
            yield name, _type(field.annotation, naming), _default(field), text


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or isinstance(value, BaseModel) or value in ((), {}):
        return "optional"
    return f"default {value if isinstance(value, str) else json.dumps(described(value))}"


def _type(annotation: Any, naming: _Naming) -> str:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return _type(parts[0], naming)
    if origin is typing.Literal:
        return " or ".join(json.dumps(part) for part in parts)
    if origin in (typing.Union, types.UnionType):
        named = (_type(part, naming) for part in parts if part is not types.NoneType)
        return " or ".join(dict.fromkeys(named))
    if origin in (tuple, list):
        return f"list of {_type(parts[0], naming)}"
    if inspect.isclass(annotation) and issubclass(annotation, Plugin):
        return annotation.kind
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        return naming(annotation)
    return _WORDS.get(annotation, "mapping" if origin else "any")
