"""The memory budget, from which targets and solvers size the chunks that they work on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pydantic import ByteSize, TypeAdapter, ValidationError

from harness.base.errors import InputError

DEFAULT = "4GB"
SMALLEST = 10**6
_SHARE = 4  # A chunk of targets and a solver's arrays are alive together, beside a fold's own.
_SIZE = TypeAdapter(ByteSize)
_limit: ContextVar[int | None] = ContextVar("memory", default=None)


@contextmanager
def budget(size: str | int | None) -> Iterator[int]:
    """Keep working arrays within `size`: bytes, or such as `"6GB"`. Gives it in bytes.

    `None` keeps the budget in force: an enclosing one, else `HARNESS_MEMORY`, else 4 GB.
    """
    token = _limit.set(limit() if size is None else _parsed(size, "The memory budget"))
    try:
        yield limit()
    finally:
        _limit.reset(token)


def limit() -> int:
    """The budget in force, in bytes."""
    return _limit.get() or _parsed(os.environ.get("HARNESS_MEMORY") or DEFAULT, "HARNESS_MEMORY")


def at_once(bytes_each: int, most: int) -> int:
    """How many things to work on at a time: from 1 to `most`, as the budget allows."""
    return max(min(limit() // _SHARE // max(bytes_each, 1), most), 1)


def _parsed(size: str | int, owner: str) -> int:
    try:
        count = int(_SIZE.validate_python(size))
    except (ValidationError, OverflowError):
        count = 0
    if count < SMALLEST:
        raise InputError(f"{owner} must be a size of 1MB or more, such as 6GB, not {size!r}.")
    return count
