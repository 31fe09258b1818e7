"""Reads YAML as people mean it (`1e-3` is a number, `018` and `no` are text), keeping lines."""

import math
import re
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from harness.base.errors import InputError
from harness.base.textfile import read_as_typed

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000

Place = tuple[str | int, ...]

_TOO_MUCH = (
    f"a suite may have at most {MAX_VALUES:,} values and {MAX_DEPTH} levels, aliases expanded"
)
_HINTS = {
    "'\\t'": " Indent with spaces, not tabs.",
    "'`'": " Remove the Markdown fence around the suite.",
    "mapping values are not": " Check the indentation, and start a title with #.",
    "escape": " Put a Windows path in single quotes, or write it with /.",
}
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9]\d{0,17})")
_DECIMAL = re.compile(r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)")


class _Integer(int):
    typed: str


class _Decimal(float):
    typed: str


def as_typed(value: Any) -> Any:
    """Turn numbers back into the text that was typed, for an option that wants text."""
    if isinstance(value, list | tuple):
        return [as_typed(part) for part in value]
    if isinstance(value, int | float) and not isinstance(value, bool):
        return getattr(value, "typed", str(value))
    return value


def read_yaml(path: Path) -> tuple[Any, dict[Place, int]]:
    """The file's data, and the line on which each key and list entry stands."""
    lines: dict[Place, int] = {}
    # Accents stay as typed, since a path must be spelt as its file system spells it.
    text = read_as_typed(path, "utf-8-sig", MAX_BYTES, "Save it as UTF-8.")
    try:
        root = yaml.compose(text.replace("\N{NO-BREAK SPACE}", " "), _Loader)
        return (_convert(root, (), lines, iter(range(MAX_VALUES))) if root else None), lines
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        hint = next((advice for sign, advice in _HINTS.items() if sign in cause), "")
        raise InputError(f"{path}{line}: {cause}.{hint}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}. Save it as UTF-8.") from error


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class _Loader(yaml.BaseLoader):
    """Stops at the first node past a limit, before the rest is parsed."""

    depth = count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.count += 1
        if self.depth > MAX_DEPTH or self.count > MAX_VALUES:
            raise _fault(_TOO_MUCH, self.peek_event().start_mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _convert(node: yaml.Node, place: Place, lines: dict[Place, int], budget: Any) -> Any:
    # Long text costs more, or aliases of it would take unbounded time.
    cost = len(node.value) // 100 if isinstance(node, yaml.ScalarNode) else 0
    if len(place) > MAX_DEPTH or next(islice(budget, cost, None), None) is None:
        raise _fault(_TOO_MUCH, node.start_mark)
    lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else _scalar(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [_convert(part, (*place, i), lines, budget) for i, part in enumerate(node.value)]
    own: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault("a key must be plain text; quote text that has braces", key.start_mark)
        if key.value in own:
            first = lines[*place, key.value]
            problem = f"the key {key.value!r} already stands on line {first}. Keep one of them"
            raise _fault(problem, key.start_mark)
        lines[*place, key.value] = key.start_mark.line + 1
        own[key.value] = _convert(value, (*place, key.value), lines, budget)
    bases = own.pop("<<", [])
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, dict):
            raise _fault("`<<` takes a mapping or a list of mappings", node.start_mark)
        own = base | own
    return own


def _scalar(text: str) -> Any:
    number: _Integer | _Decimal
    if _INTEGER.fullmatch(text):
        number = _Integer(text)
    elif _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        number = _Decimal(text)
    else:
        return _WORDS.get(text.lower(), text)
    number.typed = text
    return number
