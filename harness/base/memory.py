"""The memory budget, from which targets and solvers size the chunks that they work on."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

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
    _reuse_freed_memory()
    token = _limit.set(limit() if size is None else _parsed(size, "The memory budget"))
    try:
        yield limit()
    finally:
        _limit.reset(token)


@cache
def _reuse_freed_memory() -> None:
    """Let the process keep 256 MB that it has freed, unless the user has tuned glibc's allocator.

    By default each large temporary array goes back to the system, and the next one faults its
    pages in anew. That takes up to a quarter of the time of a fit or of a network's pass.
    """
    tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not tuned:
        trim_threshold, mmap_threshold = -1, -3  # The numbers of these settings in malloc.h.
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)
        ctypes.CDLL(None).mallopt(trim_threshold, 2**28)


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
