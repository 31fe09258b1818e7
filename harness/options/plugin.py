"""Typed options, and the base of every plugin: a frozen pydantic model of its own options."""

from __future__ import annotations

import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from harness.base.digests import counted_fields
from harness.base.errors import InputError, suggest
from harness.base.facts import remembered
from harness.base.locations import is_caching
from harness.options.live import fresh_token, is_plain
from harness.options.registry import LOCAL_PREFIX, Registry
from harness.options.source import source_digest
from harness.options.yamlfile import as_typed

T = TypeVar("T")


@dataclass(frozen=True)
class Scope:
    """What the names and relative paths of a suite refer to."""

    registry: Registry
    folder: Path
    remembers: bool = False
    """Whether plugins may keep facts in the cache, and read them from it."""

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = _scope.set(self)
        try:
            yield
        finally:
            _scope.reset(token)


_scope: ContextVar[Scope] = ContextVar("scope")
_installed = cache(Registry)


def current_scope() -> Scope:
    return _scope.get(None) or Scope(_installed(), Path.cwd())


def suite_path(path: str | Path) -> Path:
    """A path as a suite means it: from the suite's folder, with `~` expanded."""
    return current_scope().folder / Path(path).expanduser()


def option_error(option: str, message: str) -> ValidationError:
    """An error that the suite reports at the line of `option`."""
    kind = PydanticCustomError("option", "{message}", {"message": message})
    details = InitErrorDetails(type=kind, loc=(option,), input=None)
    return ValidationError.from_exception_data("options", [details])


class Options(BaseModel):
    """Fields are options, documented by the string under each. Paths start at the suite file."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        protected_namespaces=(),
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_options(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known:
                    raise option_error(str(key), f"Unknown option. {suggest(str(key), known)}")
        return data

    @field_validator("*", mode="wrap")
    @classmethod
    def _as_meant(cls, value: Any, handler: Any) -> Any:
        """Take a lone value for a list of one, and a number for its text, where the type asks."""
        try:
            return _anchored(handler(value))
        except ValidationError as error:
            faults, first = {fault["type"] for fault in error.errors()}, error
        lone = faults & {"tuple_type", "list_type"} and not isinstance(value, list | tuple | None)
        if not lone and not faults & {"string_type", "path_type"}:
            raise first
        value = [value] if lone else value
        try:
            return _anchored(handler(value))
        except ValidationError:
            return _anchored(handler(as_typed(value)))


def _anchored(value: Any) -> Any:
    if isinstance(value, Path):
        return suite_path(value)
    if type(value) in (list, tuple):
        return type(value)(_anchored(part) for part in value)
    if type(value) is dict:
        return {key: _anchored(part) for key, part in value.items()}
    return value


class Plugin(Options):
    """A field typed as a kind of plugin takes a name, or a mapping with `use` and options."""

    kind: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it when the same options give other numbers."""
    citation: ClassVar[str] = ""
    """BibTeX of the data or method."""
    unkeyed: ClassVar[frozenset[str]] = frozenset()
    """Options that cannot change a number, such as a batch size."""
    trusting: ClassVar[frozenset[str]] = frozenset()
    """Options that let foreign code run. A stored encoder may not set them."""
    in_memory: ClassVar[Mapping[str, str]] = {}
    """For options that may be given an object: the subclass that takes it, as `module:Class`."""

    _use: str = PrivateAttr("")
    _token: str = PrivateAttr("")

    @property
    def use(self) -> str:
        """The name that the suite called this plugin by."""
        return self._use or type(self).__name__

    @model_validator(mode="wrap")
    @classmethod
    def _by_name(cls, data: Any, handler: Any) -> Self:
        if not inspect.isabstract(cls) or isinstance(data, Plugin):
            return handler(data)
        return cls._from_entry(*split_use(data))

    @classmethod
    def _from_entry(cls, use: str, options: dict[str, Any]) -> Self:
        return cls.named(use).taking(options).configured(use, options)

    @classmethod
    def named(cls, use: str) -> type[Self]:
        found = current_scope().registry.load(cls.kind, use)
        if not (isinstance(found, type) and issubclass(found, cls)):
            raise InputError(f"{use!r} cannot serve here: it is not a {cls.__name__}.")
        if inspect.isabstract(found):
            missing = ", ".join(sorted(found.__abstractmethods__))
            raise InputError(f"The {cls.kind} {use!r} does not define {missing}.")
        return found

    @classmethod
    def taking(cls, options: Mapping[str, Any]) -> type[Self]:
        """The class that takes these options."""
        variants = vars(cls).get("in_memory", {}).items()
        chosen = (target for name, target in variants if not is_plain(options.get(name)))
        return next(map(pkgutil.resolve_name, chosen), cls)

    def as_live(self) -> Self:
        """A copy that is like a `Live` object, since its class or its state may have no file."""
        copy = self.model_copy()
        copy._token = fresh_token()
        return copy

    @classmethod
    def configured(cls, use: str, options: Mapping[str, Any]) -> Self:
        plugin = cls.model_validate(options)
        plugin._use = use
        return plugin

    def fingerprint(self) -> dict[str, Any]:
        """All that decides this plugin's numbers. Files count by their content."""
        if self._token:
            return {"code": [self._token], "options": {}}
        cls, package = type(self), type(self).__module__.split(".")[0]
        options = {k: value for k, value in counted_fields(self).items() if k not in self.unkeyed}
        name = cls.__qualname__, None if package.startswith(LOCAL_PREFIX) else package
        code = [name, declared_versions(cls, ""), source_digest(cls)]
        return {"code": code, "options": options}

    def _remembered(self, question: Callable[[], Any], answer: Callable[[], T]) -> T:
        """`answer()`, from the cache if it is in use. `question()` gives all that decides it."""
        if not (current_scope().remembers and is_caching()):
            return answer()
        return remembered([source_digest(type(self)), question()], answer)

    def fetch(self) -> None:
        """Download whatever a later offline run will need."""
        for _, value in self:
            for part in value if isinstance(value, list | tuple) else [value]:
                if isinstance(part, Plugin):
                    part.fetch()


def declared_versions(cls: type[Plugin], use: str) -> dict[str, int]:
    """A plugin's version and those of its bases, which hold code that several plugins share."""
    found = {f"{cls.kind} {use}": cls.version}
    for base in cls.__mro__[1:]:
        if (version := vars(base).get("version", 1)) != 1:
            found[f"{cls.kind} {use} ({base.__name__})"] = version
    return found


def plugins_in(value: Any) -> Iterator[Plugin]:
    """Every plugin that has a part in a value's key, such as a model and the init within it."""
    if isinstance(value, Plugin):
        yield value
        yield from plugins_in(value.fingerprint())
    elif isinstance(value, BaseModel | Mapping):
        yield from plugins_in(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        yield from (plugin for part in value for plugin in plugins_in(part))


def split_use(entry: Any) -> tuple[str, dict[str, Any]]:
    """The plugin's name and options in `name` or `{use: name, ...}`."""
    options = dict(entry) if isinstance(entry, Mapping) else {"use": entry}
    use = options.pop("use", None)
    if callable(use):
        raise InputError(
            "Here a function or class goes by name. List it as a model, and name that."
        )
    if not isinstance(use, str):
        raise InputError("Name a plugin, as `NAME` or `{use: NAME, ...}`. See `harness list`.")
    return use, options


def described(value: Any) -> Any:
    """Options as plain data for a record. A path keeps its last part, so records can be shared."""
    if isinstance(value, Plugin):
        options = described(counted_fields(value))
        return {"use": value.use, "version": value.version, "options": options}
    if isinstance(value, BaseModel):
        return described(counted_fields(value))
    if isinstance(value, Mapping):
        return {str(key): described(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [described(part) for part in value]
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, Path):
        return value.name
    return value if isinstance(value, str | int | float | None) else str(value)


def written(value: Any, folder: Path) -> Any:
    """Options as a suite in `folder` would give them. Only paths within it are relative."""
    if isinstance(value, BaseModel):
        fields, use = type(value).model_fields, getattr(value, "use", None)
        usual = {name: own.get_default(call_default_factory=True) for name, own in fields.items()}
        given = {fields[name].alias or name: x for name, x in value if x != usual[name]}
        return written({"use": use, **given} if use else given, folder)
    if isinstance(value, Mapping):
        return {key: written(part, folder) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [written(part, folder) for part in value]
    if isinstance(value, Path):
        inside = value.is_relative_to(folder)
        return f"./{value.relative_to(folder).as_posix()}" if inside else str(value)
    return value
