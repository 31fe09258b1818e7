"""Where datasets and cached work live, and how files get there whole."""

import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from platformdirs import user_cache_path

_uncached: ContextVar[ExitStack | None] = ContextVar("uncached", default=None)


def is_caching() -> bool:
    return _uncached.get() is None


@contextmanager
def caching(wanted: bool) -> Iterator[None]:
    """Unless it is `wanted`, no work is read from the cache or kept there. Downloads still are."""
    with ExitStack() as scratch:
        scratch.callback(_uncached.reset, _uncached.set(None if wanted else scratch))
        yield


def scratch_folder() -> Path | None:
    """While the cache is off, a new folder that lasts as long as that does."""
    stack = _uncached.get()
    return Path(stack.enter_context(TemporaryDirectory())) if stack else None


def scratch_file() -> IO[bytes]:
    """A file without a name, on the cache's disk. It is gone once it is closed."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    return TemporaryFile(dir=cache_dir())


def cache_dir() -> Path:
    return _from_environment("HARNESS_CACHE_DIR") or user_cache_path("harness")


def data_dir() -> Path:
    return _from_environment("HARNESS_DATA_DIR") or user_cache_path("harness") / "data"


def _from_environment(name: str) -> Path | None:
    return Path(value).expanduser() if (value := os.environ.get(name)) else None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes.

    What a killed process left of an attempt at the same file is then removed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{zlib.crc32(os.fsencode(path.name)):08x}."
    earlier = [file for file in _leftovers(path.parent.absolute()) if file.name.startswith(prefix)]
    scratch = path.with_name(f"{prefix}{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        scratch.touch()
        yield scratch
        try:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        except FileNotFoundError:
            if not path.exists():  # Else a process beside this one wrote it first.
                raise
    finally:
        scratch.unlink(missing_ok=True)
    for leftover in earlier:
        with suppress(OSError):
            leftover.unlink()


@cache
def _leftovers(folder: Path) -> list[Path]:
    """The scratch files that lay in a folder when this process first wrote there."""
    return list(folder.glob(".*.partial*"))


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
