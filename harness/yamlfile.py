"""Reads YAML as people mean it (`1e-3` is a number, `018` and `no` are text), keeping lines."""

import math
import re
from pathlib import Path
from typing import Any

import yaml

from harness.errors import InputError

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000

Place = tuple[str | int, ...]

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
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a suite may have at most {MAX_BYTES:,} bytes. Split it.")
        text = path.read_text(encoding="utf-8-sig")
        _check_depth(text)
        root = yaml.compose(text, yaml.BaseLoader)
        return (_convert(root, (), lines, iter(range(MAX_VALUES))) if root else None), lines
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        hint = " Indent with spaces, not tabs." if "'\\t'" in cause else ""
        raise InputError(f"{path}{line}: {cause}.{hint}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}. Save it as UTF-8.") from error


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _check_depth(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _fault(f"a suite may nest at most {MAX_DEPTH} levels deep", event.start_mark)


def _convert(node: yaml.Node, place: Place, lines: dict[Place, int], budget: Any) -> Any:
    if len(place) > MAX_DEPTH or next(budget, None) is None:
        limits = f"{MAX_VALUES:,} values and {MAX_DEPTH} levels"
        raise _fault(f"a suite may have at most {limits}, aliases expanded", node.start_mark)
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
