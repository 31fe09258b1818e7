"""Paths with `{subject}`, `{run}`, `{repeat}` and `{hemi}` in them."""

import glob
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from harness.api import InputError, listing

_FIELD = re.compile(r"\{(subject|run|repeat|hemi)\}")
_HEMI = {"hemi": ("L", "R", "lh", "rh", "LH", "RH", "left", "right")}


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
        choices = "|".join(map(re.escape, {**known, **_HEMI}.get(name, ()))) or r"[^/\\]+?"
        expression += f"(?P={name})" if name in parts[1:index:2] else f"(?P<{name}>{choices})"
        expression += re.escape(parts[index + 1])
    files = glob.glob("*".join(map(glob.escape, parts[::2])))  # noqa: PTH207 - it is absolute
    found = (re.fullmatch(expression, str(Path(file))) for file in natural_order(files))
    return [match.groupdict() for match in found if match]


def by_hemisphere(pattern: Path) -> dict[str, Path]:
    """The files under `L` and `R` or, for a path without `{hemi}`, the one file under `""`."""
    if "hemi" not in fields(pattern):
        if not pattern.is_file():
            raise no_match(pattern)
        return {"": pattern}
    found = matches(pattern, {})
    if not found:
        raise no_match(pattern)
    files = {values["hemi"][0].upper(): filled(pattern, values) for values in found}
    if len(found) != 2 or len(files) != 2:
        raise InputError(
            f"{pattern}: {{hemi}} needs 2 files, a left and a right, but there is "
            f"{listing(values['hemi'] for values in found)}. To read one hemisphere, write it out."
        )
    return dict(sorted(files.items()))


def no_match(pattern: Path) -> InputError:
    unknown = re.findall(r"\{\w*\}|\*", _FIELD.sub("", str(pattern)))
    if unknown:
        known = "{subject}, {run}, {repeat} and {hemi}"
        hint = f"A path may hold {known}, but not {listing(unknown)}."
    elif "hemi" in fields(pattern):
        hint = f"Paths start at the suite's folder, and {{hemi}} is {listing(_HEMI['hemi'])}."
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
