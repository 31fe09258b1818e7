"""SyntaxGym's formulas, against Python's own arithmetic."""

import operator
from contextlib import suppress

import numpy as np
import pytest
from harness_plugins.benchmarks.grammar.formulas import Formula, Term
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import InputError

BITS = {Term("a", 1): 3.0, Term("b-c", 12): 5.0, Term("a", None): 7.5, Term("é f", 2): 3.0005}
MEANINGS = {"+": operator.add, "-": operator.sub, "<": operator.lt, ">": operator.gt}
MEANINGS |= {"=": lambda a, b: abs(a - b) <= 0.001, "&": operator.and_, "|": operator.or_}


def holds(text):
    return Formula.parse(text).holds({term: np.array([v]) for term, v in BITS.items()}).item()


def joined(parts, operators):
    """Texts with their values. Only the right side is bracketed, which tests left to right."""

    def join(left, sign, right, brackets):
        text = f"{left[0]} {sign}{brackets[0]}{right[0]}{brackets[1]}"
        return f"[{text}]" if sign in "&|" else text, MEANINGS[sign](left[1], right[1])

    return st.builds(join, parts, st.sampled_from(operators), parts, st.sampled_from(["[]", "()"]))


TERMS = st.sampled_from([*((str(t), v) for t, v in BITS.items()), ("-2", -2.0), (".5e1", 5.0)])
SUMS = st.recursive(TERMS, lambda parts: joined(parts, "+-"), max_leaves=5)
TRUTHS = st.recursive(joined(SUMS, "<>="), lambda parts: joined(parts, "&|"), max_leaves=4)


@settings(max_examples=60)
@given(TRUTHS)
def test_a_formula_means_what_python_means(formula):
    text, value = formula
    assert holds(f"(1;%a%) > 0 & [{text}]") == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(1;%a%) = (2;%é f%)", True),
        ("(1;%a%) = (2;%é f%) + 0.0006", False),
        ("(1;%a%) < (1;%a%)", False),
        ("(*;%a%)-(1;%a%)-(12;%b-c%)<0", True),
        ("( 1 ; %a% ) > 4 | 1 > 2 | 2 > 1", True),
        ("(1;%a%)" + "+1" * 4000 + "=4003", True),
        ("[" * 32 + "(1;%a%) > 0" + "]" * 32, True),
    ],
    ids=range(7),
)
def test_cases_at_the_edges(text, value):
    assert holds(text) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "at its end, a number, a bracket or a region"),
        ("(1;%a%) >", "at its end"),
        ("(1;%a%) >= 2", r"character 10 \('= 2'\)"),
        ("[(1;%a%) > 2", r"\] was expected"),
        ("(1;%a%) > 2]", "character 12"),
        ("(1;a) > 2", "character 1 .* a region is miswritten"),
        ("(1;%a%) - 2", "nothing has been compared"),
        ("1 < (1;%a%) < 3", "character 13 .* no comparison"),
        ("(1;%a%) & 1 > 2", "& needs a comparison"),
        ("[(1;%a%) > 1] + 1 > 0", r"\+ needs a number"),
        ("(1;%a%) > 1 | 1 > 2 & 2 > 1", "Say with brackets"),
        ("1 < 2", "names no region"),
        ("len('text') > (1;%a%)", "character 1 "),
        ("[" * 33 + "(1;%a%) > 0" + "]" * 33, "more than 32 deep"),
        ("(1;%a%) > 0" + " " * 10_000, "may have 10,000"),
    ],
    ids=range(15),
)
def test_a_fault_is_named_with_its_place(text, message):
    with pytest.raises(InputError, match=message):
        Formula.parse(text)


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*"[]()+-<>=&|;% 1.e²", "(1;%a%)"]), max_size=8))
def test_any_text_is_refused_or_gives_a_truth(parts):
    with suppress(InputError):
        assert isinstance(holds("(1;%a%)" + "".join(parts)), bool)
