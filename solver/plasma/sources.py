"""The deck's `inject` sections, as values on the faces of a wall."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import constants as si

from motes.deck.schema import Deck
from motes.deck.walls import WALL_NAMES
from motes.mesh.grid import AXES, Grid
from motes.particles.injection import faces_of, fixed_rate
from motes.solver.plasma.profiles import Values, beta_of, not_negative, require
from motes.solver.plasma.units import Units

# Above those of loaded particles, also in a moving window, and still exact as floats.
_FIRST_ID_BESIDE_LOADED = 2**52


class Source:
    def __init__(self, deck: Deck, name: str, units: Units) -> None:
        self._deck, self._species, self._units = deck, deck.species[name], units
        inject = self._species.inject
        assert inject
        self.key, self._current = f"species.{name}.inject", inject.current_density
        self.wall, self.per_step = WALL_NAMES.index(inject.wall), fixed_rate(inject.per_step)
        self.first_id = _FIRST_ID_BESIDE_LOADED * bool(self._species.per_cell_count)
        self._temperature = inject.temperature or self._species.temperature
        self._drift = inject.drift or self._species.drift
        self._keys = {
            key: f"{self.key if getattr(inject, key) else f'species.{name}'}.{key}"
            for key in ("temperature", "drift")
        }
        formulas = (self._current, *self._temperature, *self._drift)
        self.variables = frozenset[str]().union(*(each.variables for each in formulas))
        self.is_profiled = bool(self._current.variables) and "t" not in self._current.variables

    def on(self, grid: Grid, faces: NDArray[np.int64], step: int) -> tuple[Values, Values, Values]:
        """The weight, T / mc² and the drift over c, at the centres of some faces in the middle of a step.

        `faces` gives their cells, indexed [axis, face].
        """
        axis, side = divmod(self.wall, 2)
        points = grid.at([cells + (side if other == axis else 0.5) for other, cells in enumerate(faces)])
        points["t"] = np.full(faces.shape[1], (step + 0.5) * self._units.dt)
        current = not_negative(self._deck, f"{self.key}.current_density", self._current, points)
        density = current * self._units.dt / (abs(self._species.charge) * grid.spacing[axis] * self.per_step)
        # Temperature and drift need make sense only where something comes in.
        fed, theta, beta = current > 0, np.zeros((3, current.size)), np.zeros((3, current.size))
        points = {name: values[fed] for name, values in points.items()}
        for row, formula in zip(theta, self._temperature, strict=True):
            row[fed] = not_negative(self._deck, self._keys["temperature"], formula, points)
        beta[:, fed] = beta_of(self._deck, self._keys["drift"], self._drift, points)
        normal = beta[axis, fed]
        rule = f"must not point out of the box, so v{AXES[axis]} / c must be 0 or {('more', 'less')[side]}"
        require(self._deck, self._keys["drift"], normal * (1 - 2 * side) >= 0, rule, normal, points)
        return density / self._units.density, theta / self._species.rest_energy, beta

    def samples(self, grid: Grid, faces: NDArray[np.int64]) -> Iterator[tuple[Values, Values, Values]]:
        """The same at a few steps, where every formula is checked."""
        last = max(self._deck.last_step - 1, 0)
        steps = np.unique(np.linspace(0, last, 17 if "t" in self.variables else 1).round())
        return (self.on(grid, faces, int(step)) for step in steps)

    def describe(self, grid: Grid) -> str:
        count = faces_of(grid, self.wall).size * self.per_step
        return (
            f"up to {count:,.6g} particles a step through {WALL_NAMES[self.wall]}, or "
            f"{count * self._deck.last_step:,.0f} in all; memory and disk are given without them"
        )

    def density(self, weight: Values, theta: Values, beta: Values) -> Values:
        """Roughly, that of the entering particles beside the wall."""
        axis, species, units = self.wall // 2, self._species, self._units
        spacing = units.spacing[axis]
        flux = weight * units.density * self.per_step * spacing / units.dt
        speed = si.c * np.minimum(np.sqrt(beta[axis] ** 2 + 2 / np.pi * theta[axis]), 1)
        # However slowly they start, the first cell holds no more than Child and Langmuir's flow would.
        least = np.cbrt(flux * (species.charge * spacing) ** 2 / (6 * si.epsilon_0 * species.mass))
        density: Values = flux / np.maximum(speed, least)
        return density
