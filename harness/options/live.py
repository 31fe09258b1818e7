"""Objects in memory that an entry holds in place of a name or a file."""

import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from pydantic import BaseModel
from pydantic_core import core_schema


def fresh_token() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True, eq=False, repr=False)
class Live:
    """The type of an option that takes an object, such as a network or a function.

    The object may change at any time and in any way. So its key is new each time that it is given,
    and nothing that depends on it is cached.
    """

    value: Any
    token: str = field(default_factory=fresh_token)

    def fingerprint(self) -> str:
        return self.token

    def __repr__(self) -> str:
        return f"{getattr(self.value, '__name__', type(self.value).__name__)} in memory"

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(cls)


def is_plain(value: Any) -> bool:
    """Whether a suite file could hold this value."""
    if isinstance(value, Mapping | list | tuple):
        return all(map(is_plain, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, str | int | float | PathLike | None)


def parts_of(value: Any) -> Iterator[Any]:
    """The value, and everything within its options at any depth."""
    yield value
    if isinstance(value, BaseModel | Mapping):
        value = list(dict(value).values())
    for part in value if isinstance(value, list | tuple) else ():
        yield from parts_of(part)


def is_live(value: Any) -> bool:
    """Whether it is or holds a `Live` object, or a plugin that a user gave as an object."""
    return any(isinstance(part, Live) or getattr(part, "_token", "") for part in parts_of(value))
