"""The softened leapfrog, for galaxies: all forces kick."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from motes.particles.bodies import FAR, MASS
from motes.solver.gravity.control import is_far_from, orbit_limit
from motes.solver.gravity.integrator import Setting
from motes.solver.gravity.split import Split

if TYPE_CHECKING:
    from motes.solver.gravity.core import Core

_PEAK_PULL = 2 / 27**0.5  # of a softened star, in m / softening²
_SOFTENINGS_FALLEN = 0.02  # in a step from rest, at the largest acceleration


class Leapfrog(Split):
    name = "leapfrog"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._orbit_limit, self._dt = math.inf, 0.0

    def revise(self, core: Core) -> bool:
        self._orbit_limit = orbit_limit(core)
        return super().revise(core)

    def usual_step(self) -> float:
        far = self._stars.vectors(FAR)
        strongest = math.sqrt(self._ranks.max(np.einsum("ij,ij->i", far, far).max(initial=0.0)))
        softening = self._deck.gravity.softening
        # A star that outweighs the rest hardly feels a force, but what passes it does.
        masses = self._stars.column(MASS)
        heaviest = float(self._ranks.max(masses.max(initial=0.0)))
        if 2 * heaviest > self._ranks.sum(masses.sum()):
            strongest = max(strongest, _PEAK_PULL * heaviest / softening**2)
        wanted = math.sqrt(2 * _SOFTENINGS_FALLEN * softening / strongest) if strongest else math.inf
        wanted = min(wanted, self._orbit_limit)
        if is_far_from(self._dt, wanted):
            self._dt = wanted
        return self._dt

    def facts(self) -> list[tuple[str, str]]:
        return []

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"dt": self._dt if self._dt < math.inf else 0.0}

    def resume(self, saved: Mapping[str, Any]) -> None:
        super().resume(saved)
        self._dt = saved["dt"]
