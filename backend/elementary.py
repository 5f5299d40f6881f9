"""exp, sin and cos for formulas. Lanes of doubles get polynomials, since the C library is scalar."""

import math
from collections.abc import Sequence

import numpy as np

from motes.backend.lanes import Lanes
from motes.backend.marks import Number
from motes.backend.vocabulary import at_least, at_most, floor, where

# Each constant in two parts, of which the first is short enough for an exact product with a whole number.
_LN_2 = (0.6931471803691238, 1.9082149292705877e-10)
_PI = (3.1415926534682512, 1.2154201013012384e-10)
_LARGEST_EXPONENT = 708.0


def _series(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _reduced(x: Lanes, period: tuple[float, float]) -> tuple[Lanes, Lanes]:
    """The nearest whole number of periods, and what is left."""
    periods = floor(x * (1 / sum(period)) + 0.5)
    return periods, x - periods * period[0] - periods * period[1]


def exp(x: Number) -> Number:
    if not isinstance(x, Lanes):
        return np.exp(x)
    doublings, rest = _reduced(at_least(at_most(x, _LARGEST_EXPONENT), -_LARGEST_EXPONENT), _LN_2)
    bits = (doublings.to(np.int32).to(np.int64) + 1023) << 52
    power = Lanes(x.builder, x.builder.bitcast(bits.value, x.value.type))
    return _series(rest, [1 / math.factorial(k) for k in range(14)]) * power


def _wave(x: Lanes, first_power: int) -> Number:
    half_turns, rest = _reduced(x, _PI)
    terms = [(-1) ** k / math.factorial(2 * k + first_power) for k in range(11)]
    near = _series(rest * rest, terms) * (rest if first_power else 1.0)
    return where(0.5 * half_turns > floor(0.5 * half_turns), -near, near)


def sin(x: Number) -> Number:
    return _wave(x, 1) if isinstance(x, Lanes) else np.sin(x)


def cos(x: Number) -> Number:
    return _wave(x, 0) if isinstance(x, Lanes) else np.cos(x)
