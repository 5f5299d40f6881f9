"""Any text is a formula with a value, or is refused in a line. A formula means what it does in Python."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motes.deck.expression import Expression
from motes.deck.scope import AXES, Scope
from motes.deck.terms import FUNCTIONS

from any_input import NUMBERS, answer, damaged, seeded

PLACES = {name: np.array([-1.0, 0.0, 1e-6, 1e200]) for name in "xyzt"}
QUANTITIES = ["(1 um)", "(2 keV/c^2)", "(1e300 Msun^12)", "(1e-300 fs^12)"]
ATOMS = [*NUMBERS, *QUANTITIES, "x", "t", "c", "pi", "m_e", "k"]
OPERATORS = [*"+-*/^<", "**", "<=", "==", "!=", "and", "or"]


def compound(part):
    return st.one_of(
        st.builds("{} {} {}".format, part, st.sampled_from(OPERATORS), part),
        st.builds(str.format, st.sampled_from(["({})", "-{}", "(not {})", "({})^0.5", "({})^1e9"]), part),
        st.sampled_from(sorted(FUNCTIONS)).flatmap(
            lambda name: st.lists(part, min_size=FUNCTIONS[name] or 2, max_size=FUNCTIONS[name] or 3).map(
                lambda parts: f"{name}({', '.join(parts)})"
            )
        ),
    )


formulas = st.recursive(st.sampled_from(ATOMS), compound, max_leaves=6)


def values_of(text):
    term = Scope({"k": "2 / (1 um)"}, AXES).read(text)
    assert term.constant is None or math.isfinite(term.constant)
    return Expression(term.node).evaluate(**PLACES)


@seeded(400)
@given(formulas | formulas.flatmap(damaged) | st.text())
def test_any_text(text):
    values = answer(lambda: values_of(text))
    assert values is None or np.asarray(values).dtype == np.float64


# Each is (text, value, how loosely it binds), and has only the parentheses that Python would need.
_LEVELS = {"+": 3, "-": 3, "*": 2, "/": 2}
_PYTHON = {
    "+": float.__add__,
    "-": float.__sub__,
    "*": float.__mul__,
    "/": lambda a, b: a / b if b else math.nan,
}


def _within(part, level):
    return part[0] if part[2] <= level else f"({part[0]})"


def _binary(left, symbol, right):
    level = _LEVELS[symbol]
    return (
        f"{_within(left, level)} {symbol} {_within(right, level - 1)}",
        _PYTHON[symbol](left[1], right[1]),
        level,
    )


arithmetic = st.recursive(
    st.floats(0.01, 100).map(lambda value: (repr(value), value, 0)),
    lambda part: st.one_of(
        st.builds(_binary, part, st.sampled_from(list(_LEVELS)), part),
        part.map(lambda each: (f"-{_within(each, 1)}", -each[1], 1)),
        part.map(lambda each: (f"{_within(each, 0)}^2", each[1] * each[1], 1)),
        part.map(lambda each: (f"abs({each[0]})", abs(each[1]), 0)),
    ),
    max_leaves=8,
)


@seeded(200)
@given(arithmetic)
def test_operators_bind_as_in_python(case):
    text, expected, _ = case
    term = answer(lambda: Scope({}, AXES).read(text))
    if math.isfinite(expected):
        assert term.constant == pytest.approx(expected, rel=1e-9)
    else:
        assert term is None
