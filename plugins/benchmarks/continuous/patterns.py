"""Paths with `{subject}`, `{run}` and `{repeat}` in them."""

import glob
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from harness.api import InputError, listing

_FIELD = re.compile(r"\{(subject|run|repeat)\}")


def fields(pattern: Path) -> set[str]:
    return set(_FIELD.findall(str(pattern)))


def filled(pattern: Path, values: Mapping[str, str]) -> Path:
    """The pattern with those of its fields that have a value."""
    return Path(_FIELD.sub(lambda field: values.get(field[1], field[0]), str(pattern)))


def matches(pattern: Path, known: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    """The fields' values for each file that fits. A field in `known` takes only those values."""
    parts = _FIELD.split(str(pattern))
    expression = re.escape(parts[0])
    for index in range(1, len(parts), 2):
        name = parts[index]
        choices = "|".join(map(re.escape, known.get(name, ()))) or r"[^/\\]+?"
        expression += f"(?P={name})" if name in parts[1:index:2] else f"(?P<{name}>{choices})"
        expression += re.escape(parts[index + 1])
    files = glob.glob("*".join(map(glob.escape, parts[::2])))  # noqa: PTH207 - it is absolute
    found = (re.fullmatch(expression, str(Path(file))) for file in natural_order(files))
    return [match.groupdict() for match in found if match]


def no_match(pattern: Path) -> InputError:
    unknown = re.findall(r"\{\w*\}|\*", _FIELD.sub("", str(pattern)))
    if unknown:
        hint = f"A path may hold {{subject}}, {{run}} and {{repeat}}, but not {listing(unknown)}."
    else:
        hint = "Paths start at the suite's folder."
    return InputError(f"{pattern}: no such file. {hint}")


def natural_order(names: Iterable[str]) -> list[str]:
    """Distinct names, with run 2 before run 10."""

    def key(name: str) -> tuple[list[str], str]:
        return [
            part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)
        ], name

    return sorted(set(names), key=key)
