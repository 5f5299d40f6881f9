"""Warnings of dimensionless values that are taken in SI, but were hardly meant so."""

from __future__ import annotations

import math
from collections.abc import Iterator, Set
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from motes.deck.document import Tree, split_key
from motes.deck.errors import quote
from motes.deck.expression import Expression, Number
from motes.deck.scope import AXES
from motes.deck.spread import spread_points

if TYPE_CHECKING:
    from motes.deck.grid import Grid
    from motes.deck.schema import Deck

_SAMPLES = 1 << 14
_MOST_STEPS = 1e9


class _Rule(NamedTuple):
    """The plausible magnitudes of a key. Zero is the same in any unit."""

    unit: str
    remedy: str
    least: float = 0.0
    most: float = math.inf


_DRIFT = _Rule("m/s", "For a fraction of the speed of light, write it as in 0.5 * c", least=1e3)
_DENSITY = _Rule("m^-3", "Multiply it by a density, or write it as in 5 cm^-3", least=1e3)
# A grain of dust stays below these.
_CHARGE = _Rule("C", "For elementary charges, write it as in -1 * q_e", most=1e-6)
_MASS = _Rule("kg", "For electron or proton masses, write it as in 100 * m_e or 4 * m_p", most=1e-6)


def implausible_values(deck: Deck, dimensionless: Set[str]) -> Iterator[str]:
    """`dimensionless` holds the text of each of the deck's values that is a pure number."""
    tree = deck.to_tree()
    for key, value, rule in _candidates(deck):
        if value is None or (text := _text_at(tree, key)) not in dimensionless:
            continue
        formula = value if isinstance(value, Expression) else Expression(Number(value))
        size = _peak(formula, deck.grid) if formula.constant is None else formula.constant
        if size and not rule.least <= abs(size) <= rule.most:
            reading = f"{'up to ' * (formula.constant is None)}{size:.3g} {rule.unit}"
            message = (
                f"{quote(text)} has no dimension, so it is taken as {reading}. {rule.remedy}. "
                f"If you do mean {rule.unit}, give that unit."
            )
            yield str(deck.error(key, message))


def _candidates(deck: Deck) -> Iterator[tuple[str, Expression | float | None, _Rule]]:
    for name, species in deck.species.items():
        yield f"species.{name}.charge", species.given_charge, _CHARGE
        yield f"species.{name}.mass", species.given_mass, _MASS
        yield f"species.{name}.density", species.density, _DENSITY
        for axis, component in enumerate(species.drift):
            yield f"species.{name}.drift[{axis}]", component, _DRIFT
    remedy = f"A step is {deck.dt:.3g} s: write it as in 50 fs, or count steps with"
    longest = _MOST_STEPS * deck.dt
    yield "time.end", deck.time.end, _Rule("s", f"{remedy} 'steps'", most=longest)
    for key, schedule in deck.output.schedules().items():
        yield f"{key}.interval", schedule.interval, _Rule("s", f"{remedy} 'every'", most=longest)


def _text_at(tree: Tree, key: str) -> str:
    for step in split_key(key):
        assert isinstance(tree, list | dict)
        tree = tree[int(step)] if isinstance(tree, list) else tree[str(step)]
    assert isinstance(tree, str)
    return tree.strip()


def _peak(formula: Expression, grid: Grid) -> float:
    """The largest magnitude on a sample of the box. The model refuses values that are not finite."""
    axes = zip(AXES, grid.lower, grid.upper, spread_points(_SAMPLES), strict=False)
    values = formula.evaluate(**{axis: low + (high - low) * share for axis, low, high, share in axes})
    return float(np.abs(values).max(where=np.isfinite(values), initial=0))
