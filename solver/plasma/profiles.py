"""The deck's formulas at points in space, refused wherever they make no sense."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import constants as si

from motes.deck.errors import InputError
from motes.deck.expression import Expression
from motes.deck.schema import Deck, ExternalFields, InitialFields
from motes.mesh.grid import Points
from motes.particles.loading import Population, Profile
from motes.solver.model import SimulationError
from motes.solver.plasma.units import Units

Values = NDArray[np.float64]


def require(deck: Deck, key: str, good: NDArray[Any], rule: str, values: Values, points: Points) -> None:
    if not good.all():
        at = np.unravel_index(np.argmin(good), good.shape)
        place = ", ".join(
            f"{name} = {np.broadcast_to(value, good.shape)[at]:.6g} {'s' if name == 't' else 'm'}"
            for name, value in points.items()
        )
        raise deck.error(key, f"{rule}, but is {values[at]:.6g} at {place}")


def field_formulas(fields: InitialFields | ExternalFields, key: str) -> list[tuple[int, str, Expression]]:
    """The components that are not zero, each with its number and its key."""
    formulas = enumerate((*fields.E, *fields.B))
    return [(number, f"{key}.{'EB'[number // 3]}", each) for number, each in formulas if each.constant != 0]


@contextmanager
def while_running() -> Iterator[None]:
    """A formula may fail at a place or a time that the checks before the run did not sample."""
    try:
        yield
    except InputError as error:
        raise SimulationError(str(error)) from None


def require_finite(deck: Deck, key: str, values: Values, points: Points) -> Values:
    require(deck, key, np.isfinite(values), "must be finite", values, points)
    return values


def not_negative(deck: Deck, key: str, formula: Expression, points: Points) -> Values:
    values = require_finite(deck, key, formula.evaluate(**points), points)
    require(deck, key, values >= 0, "must not be negative", values, points)
    return values


def beta_of(deck: Deck, key: str, drift: tuple[Expression, ...], points: Points) -> Values:
    """The drift over c, indexed [axis, point]."""
    beta: Values = np.array([each.evaluate(**points) for each in drift]) / si.c
    speed = np.hypot.reduce(beta)
    require(deck, key, speed < 1, "as a fraction of the speed of light, must be below 1", speed, points)
    return beta


class SpeciesProfiles:
    def __init__(self, deck: Deck, name: str) -> None:
        self._deck, self._name, self.species = deck, name, deck.species[name]

    def _not_negative(self, key: str, formula: Expression, points: Points) -> Values:
        return not_negative(self._deck, f"species.{self._name}.{key}", formula, points)

    def density(self, points: Points) -> Values:
        return self._not_negative("density", self.species.density, points)

    def temperature(self, points: Points) -> Values:
        """In joules, indexed [axis, point]."""
        formulas = self.species.temperature
        values = {each: self._not_negative("temperature", each, points) for each in set(formulas)}
        return np.array([values[each] for each in formulas])

    def beta(self, points: Points) -> Values:
        return beta_of(self._deck, f"species.{self._name}.drift", self.species.drift, points)

    def population(self, units: Units) -> Population:
        species = self.species
        weight = 1 / (units.density * max(species.per_cell_count, 1))

        def profile(
            formulas: tuple[Expression, ...], at: Callable[[Points], Values], scale: float
        ) -> Profile:
            if any(each.variables for each in formulas):
                return lambda points: at(points) * scale
            return at({}) * scale

        return Population(
            self._name,
            self._deck.seed,
            species.loading,
            species.per_cell_count,
            species.lattice,
            weight=profile((species.density,), self.density, weight),
            theta=profile(species.temperature, self.temperature, 1 / species.rest_energy),
            beta=profile(species.drift, self.beta, 1.0),
        )
