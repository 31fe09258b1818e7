"""Sweeps: an entry with a `matrix` stands for one entry for each combination of its values."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

from harness.options.plugin import option_error, split_use
from harness.options.yamlfile import as_typed

MAX_ENTRIES = 10_000
MAX_VARIABLES = 32
MAX_CHARACTERS = 50_000_000
_COLUMNS = "model seed benchmark target layer metric score normalized ci_low ci_high".split()
_PLACEHOLDER = re.compile(r"\{(\w+)\}")

Value = bool | int | float | str


@dataclass(frozen=True)
class Point:
    """An entry's place in a sweep."""

    sweep: str | None = None
    variables: Mapping[str, Value] = field(default_factory=dict)


def expand(entry: Any, room: int = MAX_ENTRIES) -> Iterator[tuple[Any, Point]]:
    """The entries that this one stands for, of which there may be `room`."""
    if not isinstance(entry, Mapping) or "matrix" not in entry:
        yield entry, Point()
        return
    template = dict(entry)
    matrix = _checked(template.pop("matrix"))
    if (count := prod(map(len, matrix.values()))) > room:
        raise option_error(
            "matrix",
            f"Its {count:,} combinations pass a suite's limit of {MAX_ENTRIES:,} models and as "
            "many benchmarks. Split the suite.",
        )
    _check_length(repr(template), matrix, count)
    name = template.pop("name", None) or split_use(template)[0]
    name = f"{{{_alone(name)}}}" if _alone(name) in matrix else str(as_typed(name))
    for variable in matrix:
        if _filled(template, {variable: "\0"}) == template:
            raise option_error(
                "matrix",
                f"No option uses {{{variable}}}, so its entries would all be the same. "
                f'Write "{{{variable}}}" where its value goes.',
            )
        name += "" if f"{{{variable}}}" in name else f"-{variable}={{{variable}}}"
    for combination in product(*matrix.values()):
        values = dict(zip(matrix, combination, strict=True))
        named = {**_filled(template, values), "name": _in_text(name, values)}
        yield named, Point(name, {key: _plain(value) for key, value in values.items()})


def _checked(matrix: Any) -> dict[str, list[Any]]:
    if not isinstance(matrix, Mapping) or not matrix:
        raise option_error("matrix", "Give each variable its values, as `{step: [0, 512]}`.")
    if len(matrix) > MAX_VARIABLES:
        raise option_error("matrix", f"A sweep may have at most {MAX_VARIABLES} variables.")
    checked = {}
    for variable, given in matrix.items():
        checked[variable] = values = list(given) if isinstance(given, list | tuple | range) else []
        if not (isinstance(variable, str) and variable.isidentifier()):
            fault = "Name a variable with letters, digits and `_`."
        elif variable.lower() in _COLUMNS:
            fault = "scores.csv has a column of that name already. Choose another."
        elif not values:
            fault = "Give a list of values, such as [0, 512]."
        elif any(callable(value) or hasattr(value, "columns") for value in values):
            fault = "Give each network, function or data frame its own entry."
        elif len(set(map(_plain, values))) < len(values):
            fault = "Each value may be listed only once."
        else:
            continue
        raise option_error("matrix", f"{variable}: {fault}")
    return checked


def _check_length(template: str, matrix: Mapping[str, list[Any]], count: int) -> None:
    longest = {name: max(len(repr(value)) for value in values) for name, values in matrix.items()}
    filled = sum(longest.get(name, 0) for name in re.findall(r"\{'?(\w+)", template))
    if count * (len(template) + filled) > MAX_CHARACTERS:
        raise option_error(
            "matrix", f"Its entries together pass {MAX_CHARACTERS:,} characters. Split the suite."
        )


def _alone(value: Any) -> str | None:
    """The variable that a whole value names. Without quotes, YAML reads `{n}` as a mapping."""
    if isinstance(value, Mapping) and list(value.values()) == [None]:
        return next(iter(value))
    found = _PLACEHOLDER.fullmatch(value) if isinstance(value, str) else None
    return found[1] if found else None


def _filled(value: Any, values: Mapping[str, Any]) -> Any:
    """Other braces stay as they are, such as the `{subject}` of a path."""
    if (variable := _alone(value)) is not None and variable in values:
        return values[variable]
    if isinstance(value, Mapping):
        return {key: _filled(part, values) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_filled(part, values) for part in value)
    return _in_text(value, values) if isinstance(value, str) else value


def _in_text(text: str, values: Mapping[str, Any]) -> str:
    return _PLACEHOLDER.sub(lambda m: _text(values[m[1]]) if m[1] in values else m[0], text)


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{key}={_text(part)}" for key, part in value.items())
    if isinstance(value, list | tuple):
        return "+".join(map(_text, value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(as_typed(value))


def _plain(value: Any) -> Value:
    kind = next((kind for kind in (bool, int, float) if isinstance(value, kind)), _text)
    return kind(value)
