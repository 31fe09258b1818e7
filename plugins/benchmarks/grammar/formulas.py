"""SyntaxGym's predictions, such as `[(2;%bad%) - (2;%good%)] > 0`. They are parsed, never run.

formula    = comparison {"&" comparison} | comparison {"|" comparison}
comparison = sum [("<" | ">" | "=") sum]
sum        = part {("+" | "-") part}
part       = term | ["+" | "-"] number | "[" formula "]" | "(" formula ")"
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from harness.api import InputError

MAX_CHARACTERS = 10_000
MAX_DEPTH = 32
EQUAL_WITHIN = 0.001  # Bits.

_TERM = re.compile(r"\(\s*([0-9]{1,9}|\*)\s*;\s*%([^%]+)%\s*\)")
_NUMBER = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_TOKEN = re.compile(rf"{_TERM.pattern}|{_NUMBER.pattern}|\S")
_CLOSING = {"[": "]", "(": ")"}
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "<": np.less,
    ">": np.greater,
    "=": lambda a, b: np.abs(a - b) <= EQUAL_WITHIN,
    "&": np.logical_and,
    "|": np.logical_or,
}


class Term(NamedTuple):
    """The surprisal of one region of a condition or, with `None`, of all its regions."""

    condition: str
    region: int | None

    def __str__(self) -> str:
        return f"({'*' if self.region is None else self.region};%{self.condition}%)"


@dataclass(frozen=True)
class Formula:
    steps: tuple[Term | float | str, ...]
    """Each operator follows its two operands."""

    @classmethod
    def parse(cls, text: str) -> "Formula":
        """An `InputError` names the character at fault. The caller adds the file."""
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"it has {len(text):,} characters, and may have {MAX_CHARACTERS:,}.")
        formula = cls(_Parser(text).whole())
        if not formula.terms:
            raise InputError("it names no region. Write one as (2;%condition%).")
        return formula

    @property
    def terms(self) -> list[Term]:
        return list(dict.fromkeys(step for step in self.steps if isinstance(step, Term)))

    def holds(self, bits: Mapping[Term, np.ndarray]) -> np.ndarray:
        """For each item, from each term's surprisal in each item."""
        stack: list[Any] = []
        for step in self.steps:
            if isinstance(step, str):
                stack[-2:] = [_OPERATIONS[step](*stack[-2:])]
            else:
                stack.append(bits[step] if isinstance(step, Term) else step)
        return stack[0]


class _Parser:
    """Each rule adds its steps, and returns whether it gives a truth rather than a number."""

    def __init__(self, text: str) -> None:
        self._tokens = [(found[0], found.start()) for found in _TOKEN.finditer(text)]
        self._tokens.append(("", len(text)))
        self._text, self._at = text, 0
        self._steps: list[Term | float | str] = []

    def whole(self) -> tuple[Term | float | str, ...]:
        truth = self._formula(0)
        if self._next:
            self._fail("one of + - < > = & | or the end was expected")
        if not truth:
            self._fail("nothing has been compared. Use one of < > =")
        return tuple(self._steps)

    @property
    def _next(self) -> str:
        return self._tokens[self._at][0]

    def _take(self) -> str:
        self._at += 1
        return self._tokens[self._at - 1][0]

    def _fail(self, fault: str, at: int | None = None) -> NoReturn:
        token, start = self._tokens[self._at if at is None else at]
        place = (
            f"character {start + 1} ({self._text[start : start + 20]!r})" if token else "its end"
        )
        raise InputError(f"at {place}, {fault}.")

    def _chain(self, operators: str, operand: Callable[[], bool]) -> bool:
        """Operands with any of these operators between them, taken from left to right."""
        truth, first, logical = operand(), self._next, "&" in operators
        while self._next in set(operators):
            at, operator = self._at, self._take()
            if logical and operator != first:
                self._fail("& meets |. Say with brackets which comes first", at)
            if truth != logical or operand() != logical:
                needs = "a comparison" if logical else "a number or a region, and no comparison,"
                self._fail(f"{operator} needs {needs} on each side", at)
            self._steps.append(operator)
            truth = operator not in "+-"
        return truth

    def _formula(self, depth: int) -> bool:
        def total() -> bool:
            return self._chain("+-", lambda: self._part(depth))

        return self._chain("&|", lambda: self._chain("<>=", total))

    def _part(self, depth: int) -> bool:
        if self._next in _CLOSING:
            if depth == MAX_DEPTH:
                self._fail(f"brackets are nested more than {MAX_DEPTH} deep")
            opened, closing = self._at, _CLOSING[self._take()]
            truth = self._formula(depth + 1)
            if self._next == ";":
                self._fail("a region is miswritten. Write it as (2;%condition%)", opened)
            if self._next != closing:
                self._fail(f"{closing} was expected")
            self._take()
            return truth
        if term := _TERM.fullmatch(self._next):
            self._steps.append(Term(term[2].strip(), None if term[1] == "*" else int(term[1])))
        else:
            sign = self._take() if self._next in ("+", "-") else ""
            if not _NUMBER.fullmatch(self._next):
                self._fail("a number, a bracket or a region such as (2;%condition%) was expected")
            self._steps.append(float(sign + self._next))
        self._take()
        return False
