"""A plasma's shortest lengths and times, and warnings where the grid or the step does not resolve them."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy import constants as si

from motes.deck.schema import Deck
from motes.deck.walls import solid_walls
from motes.solver.plasma.profiles import Values

# Shielding is what an electrostatic run is about. An electromagnetic one need only keep from heating.
_MOST_DEBYE_LENGTHS = {"electromagnetic": 10, "electrostatic": 3}
_TIMES_TRIED = 257


def _rounded_down(value: float) -> str:
    """So that a user who copies it is not warned again."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 2) if value else 1.0
    return f"{math.floor(value / unit) * unit:.3g}"


class Scales:
    """The extremes of all that has been included."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self.plasma_frequency, self.debye_length, self.gyrofrequency = 0.0, math.inf, 0.0
        self._crossings: dict[str, float] = {}  # cells in a step, by species

    def include(
        self, name: str, density: Values, temperature: Values, beta: Values, magnetic: Values
    ) -> Values:
        """A species at some points, with vectors indexed [axis, point]. Gives its wp² at each."""
        species, hottest = self._deck.species[name], temperature.max(axis=0)
        inertia = species.mass / np.sqrt(1 - (beta**2).sum(axis=0)) + hottest / si.c**2
        strength = density * species.charge**2 / si.epsilon_0
        self.gyrofrequency = max(self.gyrofrequency, float((abs(species.charge) * magnetic / inertia).max()))
        if (warm := (hottest > 0) & (strength > 0)).any():
            self.debye_length = min(self.debye_length, float((strength[warm] / hottest[warm]).max() ** -0.5))
        speeds = (si.c * np.abs(beta) + np.sqrt(temperature / inertia)).max(axis=1)
        self._crossings[name] = max(self._crossings.get(name, 0.0), *self._cells_per_step(speeds))
        squared: Values = strength / inertia
        self.include_frequencies(squared)
        return squared

    def include_frequencies(self, squared: Values) -> None:
        self.plasma_frequency = max(self.plasma_frequency, math.sqrt(squared.max()))

    def _cells_per_step(self, speeds: Values) -> list[float]:
        grid = self._deck.grid
        along = zip(np.minimum(speeds, si.c), grid.spacing, grid.cells, strict=False)
        return [float(speed * self._deck.dt / spacing) * (cells > 1) for speed, spacing, cells in along]

    def warnings(self) -> Iterator[str]:
        deck, dt = self._deck, self._deck.dt
        cfl, turn = dt / deck.courant_limit, self.plasma_frequency * dt
        if turn > 0.5:
            outcome = "the run will be unstable" if turn >= 2 else "plasma oscillations will be inaccurate"
            yield f"wp dt is {turn:.3g}, so {outcome}. Keep time.dt below {_rounded_down(0.5 * dt / turn)} s."
        elif deck.model == "electromagnetic" and turn and (reach := math.hypot(cfl, turn / 2)) > 1:
            # No margin: at cfl 1 those waves grow at about the plasma frequency, however low that is.
            yield (
                "the plasma raises the frequency of the shortest light waves past the Courant limit, so they "
                f"may grow. Keep time.cfl below {math.floor(1000 * cfl / reach) / 1000:.3f}."
            )
        yield from self._debye_warnings()
        if (angle := self.gyrofrequency * dt) > 1:
            yield (
                f"particles gyrate by {angle:.3g} radians in a step. To resolve their orbits, keep time.dt "
                f"below {_rounded_down(0.3 * dt / angle)} s."
            )
        if deck.model == "electrostatic":
            yield from self._crossing_warnings()

    def _debye_warnings(self) -> Iterator[str]:
        grid, most = self._deck.grid, _MOST_DEBYE_LENGTHS[self._deck.model]
        ratios = [
            spacing / self.debye_length * (cells > 1)
            for spacing, cells in zip(grid.spacing, grid.cells, strict=True)
        ]
        if max(ratios) > most:
            needed = [
                max(cells, math.ceil(cells * ratio / most))
                for cells, ratio in zip(grid.cells, ratios, strict=True)
            ]
            yield (
                f"a cell is {max(ratios):.3g} Debye lengths wide, so shielding is not resolved and the "
                f"plasma may heat numerically. Raise grid.cells to at least {needed}, which gives {most}. A "
                "higher numerics.shape or numerics.filter_passes also lessens the heating."
            )

    def _crossing_warnings(self) -> Iterator[str]:
        deck = self._deck
        times = np.linspace(0, deck.last_step * deck.dt, _TIMES_TRIED)
        walls = [wall for _, wall in solid_walls(deck.grid.walls) if wall.kind == "conductor"]
        potentials = np.array([wall.potential.evaluate(t=times) for wall in walls] or [0 * times])
        # The plan refuses a potential that is not finite.
        voltage = float(np.ptp(np.nan_to_num(potentials, posinf=0, neginf=0), axis=0).max())
        for name, own in self._crossings.items():
            species = deck.species[name]
            fall = math.sqrt(2 * abs(species.charge) * voltage / species.mass)
            driven = max(self._cells_per_step(fall * ~np.array(deck.grid.periodic)))
            if (cells := math.hypot(own, driven)) > 1:
                cause = f" if they fall through the walls' {voltage:.3g} V" * (driven > own)
                yield (
                    f"{name} cross about {cells:.3g} cells in a step{cause}, so they skip the finer "
                    f"fields and energy drifts. Keep time.dt below {_rounded_down(deck.dt / cells)} s."
                )
