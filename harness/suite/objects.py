"""Entries that a user of Python gives as objects: plugins, their classes, and functions."""

from collections.abc import Mapping
from typing import Any, TypeVar

from harness.base.errors import InputError
from harness.contracts.functions import Function
from harness.contracts.kinds import Model
from harness.options.plugin import Plugin

P = TypeVar("P", bound=Plugin)


def with_live_plugins(data: Any) -> Any:
    """The suite with each plugin that was given as an object marked as live, at any depth."""
    if isinstance(data, Plugin):
        return data.as_live()
    if isinstance(data, Mapping):
        return {key: with_live_plugins(part) for key, part in data.items()}
    return type(data)(map(with_live_plugins, data)) if type(data) in (list, tuple) else data


def given_object(kind: type[P], entry: Any) -> tuple[P, dict[str, Any]] | None:
    """The entry's plugin and its other keys, if it is an object or has one under `use`."""
    keys = dict(entry) if isinstance(entry, Mapping) else {"use": entry}
    given = keys.pop("use", None)
    if isinstance(given, kind):
        return given, keys
    if isinstance(given, type) and issubclass(given, kind):
        options = {key: keys.pop(key) for key in list(keys) if key in given.model_fields}
        return given.configured(given.__name__, options).as_live(), keys
    if isinstance(given, Plugin):
        raise InputError(f"{given.use} is a {given.kind}, where a {kind.kind} is needed.")
    if hasattr(given, "main_input_name"):
        raise InputError("Give a network as {'use': 'hf', 'module': ..., 'tokenizer': ...}.")
    if hasattr(given, "columns"):
        raise InputError("Give a data frame as {'use': 'table', 'data': ..., 'responses': ...}.")
    if callable(given) and kind is Model:
        name = getattr(given, "__name__", type(given).__name__).strip("<>")
        return Function.configured(name, {"function": given}), keys  # type: ignore[return-value]
    return None
