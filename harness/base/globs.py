"""Names chosen by globs, such as layers and tensors."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from harness.base.errors import InputError, listing


def matching(patterns: Sequence[str], names: Sequence[str], noun: str) -> list[str]:
    """The names, in their own order, that equal or match a pattern. Each must match one."""
    chosen: set[str] = set()
    for pattern in patterns:
        found = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
        if not found:
            raise InputError(f"There is no {noun} {pattern}. The {noun}s are {listing(names, 60)}.")
        chosen.update(found)
    return [name for name in names if name in chosen]
