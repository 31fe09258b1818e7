"""Words a fault in a user's options, with the place where they were given."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from harness.base.errors import InputError
from harness.options.yamlfile import Place


@dataclass(frozen=True)
class Origin:
    """Where a suite came from, so that errors can point into it."""

    label: str
    lines: Mapping[Place, int]

    @contextmanager
    def at(self, place: Place, subject: str = "") -> Iterator[None]:
        """Turn a fault in the block into an `InputError` that names the file, line and entry."""
        try:
            yield
        except ValidationError as error:
            option, message = _explain(error)
            subject = ", ".join(part for part in (subject, ".".join(map(str, option))) if part)
            raise InputError(self._located((*place, *option), subject, message)) from None
        except InputError as error:
            raise InputError(self._located(place, subject, str(error))) from error

    def _located(self, place: Place, subject: str, message: str) -> str:
        known = (place[:length] for length in range(len(place), 0, -1))
        line = next((f", line {self.lines[part]}" for part in known if part in self.lines), "")
        return f"{self.label}{line}: {subject + ': ' if subject else ''}{message}"


def _explain(error: ValidationError) -> tuple[Place, str]:
    """The option at fault and what is wrong with it, for the first of pydantic's findings."""

    def option(fault: Any) -> Place:
        # Pydantic also lists the branch of a union that it tried, as `Words` or `list[int]`.
        plain = (p for p in fault["loc"] if isinstance(p, int) or p.isidentifier() or "-" in p)
        types = ("int", "float", "str", "bool", "reading")
        return tuple(
            p for p in plain if isinstance(p, int) or not (p in types or p.istitle() or "[" in p)
        )

    faults = error.errors()
    first = next((f for f in faults if f["type"] in ("option", "value_error")), faults[0])
    if first["type"] == "missing":
        return option(first), "This option is required."
    if first["type"] == "option":
        return (*option({"loc": first["loc"][:-1]}), first["loc"][-1]), first["msg"]
    if first["type"] == "value_error":
        return option(first), first["msg"].removeprefix("Value error, ")
    demands = dict.fromkeys(
        fault["msg"].replace("Tuple", "The list").replace("tuple", "list")
        for fault in faults
        if option(fault) == option(first)
    )
    return option(first), f"{'; or '.join(demands)} (got {first['input']!r:.80})."
