"""Names chosen by globs, such as layers, tensors, columns and regions."""

from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase

from harness.base.errors import InputError, listing

Case = Callable[[str], str]


def fits_glob(name: str, pattern: str, case: Case = str, *, dotted: bool = False) -> bool:
    """Whether a name fits a pattern. With `str.lower` as `case`, letter case does not count.

    In a `dotted` name a star stops at a dot, so that `layer.*.output` is not
    `layer.0.attention.output` too. Only a first star stands for any number of parts.
    """
    parts, wanted = (case(text).split(".") if dotted else [case(text)] for text in (name, pattern))
    if wanted[0] == "*":
        parts = parts[-len(wanted) :]
    return len(parts) == len(wanted) and all(map(fnmatchcase, parts, wanted))


def selected(pattern: str, names: Collection[str], case: Case = str) -> list[str]:
    """The name that is the pattern or, failing that, all that fit it."""
    return [pattern] if pattern in names else [n for n in names if fits_glob(n, pattern, case)]


def matching(patterns: Sequence[str], names: Sequence[str], noun: str) -> list[str]:
    """The names, in their own order, that equal or match a pattern. Each must match one."""
    chosen: set[str] = set()
    for pattern in patterns:
        if not (found := selected(pattern, names)):
            raise InputError(f"There is no {noun} {pattern}. The {noun}s are {listing(names, 60)}.")
        chosen.update(found)
    return [name for name in names if name in chosen]
