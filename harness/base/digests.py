"""Content digests of values and files, from which cache keys are made."""

import dataclasses
import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel

from harness.base.errors import InputError
from harness.base.locations import cache_dir, is_caching, write_text

T = TypeVar("T")
Added = Annotated[T, "added"]
"""Marks an option that a later release added, as in `prefix: Added[str] = ""`. At its default it
is left out of keys and records, so results from before it existed stay current."""


def counted_fields(options: BaseModel) -> dict[str, Any]:
    """The options by name, without the `Added` ones that are at their defaults."""
    fields = type(options).model_fields
    added = {name: field.default for name, field in fields.items() if "added" in field.metadata}
    return {name: value for name, value in options if name not in added or value != added[name]}


def digest(*values: Any) -> str:
    """SHA-256 of plain data, arrays, dataclasses, files (by content) and `fingerprint()`s."""
    return hashlib.sha256(json.dumps(values, default=_plain, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if hasattr(value, "fingerprint"):
        return value.fingerprint()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        content = hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
        return [value.dtype.str, value.shape, content]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Path):
        if not value.is_dir():
            return file_digest(value)
        return {f.relative_to(value).as_posix(): f for f in value.rglob("*") if f.is_file()}
    if isinstance(value, BaseModel):
        return counted_fields(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"{type(value).__name__} cannot be in a cache key: give it a fingerprint()")


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    """A file's hash. Large files are read again only after the file system sees a change."""
    try:
        stat = path.stat()
        # A file changed in the last moments could change again without a new timestamp.
        remember = stat.st_size > 2**24 and time.time() - stat.st_ctime > 2
        state = [str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        memo = cache_dir() / "hashes" / digest(algorithm, state)
        if remember and memo.is_file():
            known = memo.read_text()
            if len(known) == 2 * hashlib.new(algorithm).digest_size:
                return known
        with path.open("rb") as file:
            found = hashlib.file_digest(file, algorithm).hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    if remember and is_caching():
        with suppress(OSError):
            write_text(memo, found)
    return found
