"""The choice of the changeover radius and the step. It goes by counts, never clocks, so it repeats exactly.

A larger radius allows a longer step, until the neighbours link up into one huge group and the run all but
stops. So the radius is set by the number of neighbours that it gives a star in the core, and that number
falls when the groups' work or the largest group grows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from motes.solver.gravity.core import SPHERE, Core

LARGEST_GROUP = 256
_FIRST_NEIGHBOURS, _MOST_NEIGHBOURS = 0.85, 1.2
_MEMORY, _SUDDEN = 32, 1.7  # in revisions, and as a factor
_FEWEST_IN_A_CORE = 12
_FALL = 8.0  # a neighbour at the changeover is as fast as if it had fallen to 1/4 of the radius
_CORE_ANGLE = 0.05  # of an orbit in the core, per step
# Work, in units of one pair in a direct sum.
_PER_CLOSE_PAIR, _PER_STEP, _PER_STAR = 40.0, 2e6, 1e3
_LOW_SHARE, _HIGH_SHARE = 0.15, 0.5  # of the groups' work to the rest


def is_far_from(value: float, wanted: float) -> bool:
    """Each change disturbs the leapfrog's conserved energy, so small ones are not made."""
    return not 0.87 * wanted <= value <= 1.15 * wanted


def orbit_limit(core: Core) -> float:
    return _CORE_ANGLE / math.sqrt(SPHERE * core.density) if core.density else math.inf


def _steps_across(stars: int, deflection: float) -> float:
    """The radius, at the core's speed. `deflection` is m / r v² there, about the angle of a passage.

    The more stars, the less each passage's error weighs. But in a small core the passages turn sharply,
    which the other stars' kicks meet at random, and that error falls only with the square of the step.
    """
    for_passages = min(max(9 - 1.5 * math.log2(max(stars, 1) / 4096), 6.0), 9.0)
    return max(for_passages, min(440 * deflection, 16.0))


def _is_chance_clump(core: Core, mean_mass: float) -> bool:
    """A few ordinary stars. A few heavy ones have sunk there, and stay."""
    is_few = SPHERE * core.number_density * core.radius**3 < _FEWEST_IN_A_CORE
    return is_few and core.density < 2 * mean_mass * core.number_density


def _average(usual: float, wanted: float) -> float:
    """A step that shrank whenever the core happened to be dense would pump energy out of the cluster."""
    return usual * math.pow(wanted / usual, 1 / _MEMORY)


def _follow(usual: float, wanted: float) -> float:
    """Slowly, unless the change is large."""
    return _average(usual, wanted) if wanted / _SUDDEN < usual < wanted * _SUDDEN else wanted


@dataclass
class Control:
    radius: float = 0.0
    dt: float = 0.0
    neighbours: float = _FIRST_NEIGHBOURS
    spacing: float = 0.0  # the radius that holds one star of the core, on average over revisions
    speed: float = 0.0  # of neighbours at the changeover, likewise
    # Since the last revision.
    close_work: float = 0.0
    other_work: float = 0.0
    largest_group: int = 0
    passing_weight: float = 0.0
    passing_speeds: float = 0.0  # squared, and summed with those weights

    def note_passing(self, weight: float, squared_speeds: float) -> None:
        self.passing_weight += weight
        self.passing_speeds += squared_speeds

    def note_step(self, close_pairs: float, far_work: float, stars: int) -> None:
        self.close_work += _PER_CLOSE_PAIR * close_pairs
        self.other_work += far_work + _PER_STEP + _PER_STAR * stars

    def revise(
        self, core: Core, stars: int, mean_mass: float, softening: float, fixed_radius: float | None
    ) -> None:
        """Keeps its choice if the cluster has no core left."""
        if not self.other_work:  # no step has been taken, so the earlier look is simply replaced
            self.spacing = self.speed = 0.0
        # A dense subcluster, or the cusp around a heavy body, may be much faster than the core.
        passing = self.passing_speeds / (2 * self.passing_weight) if self.passing_weight else 0.0
        self.passing_weight = self.passing_speeds = 0.0
        self._weigh_work()
        if not core.number_density:
            return
        spacing, longest = math.cbrt(1 / (SPHERE * core.number_density)), orbit_limit(core)
        if spacing < self.spacing and _is_chance_clump(core, mean_mass):
            # A change made while they pass each other would keep their large error for good.
            longest *= (self.spacing / spacing) ** 1.5
            self.spacing = _average(self.spacing, spacing)
        else:
            self.spacing = _follow(self.spacing, spacing)
        radius = fixed_radius or self.spacing * math.cbrt(self.neighbours)
        is_new = is_far_from(self.radius, radius)
        if is_new:
            self.radius = radius
        reach = max(self.radius, softening)
        self.speed = _follow(self.speed, math.sqrt(max(core.speed**2 + _FALL * mean_mass / reach, passing)))
        across = _steps_across(stars, mean_mass / (reach * self.speed**2))
        dt = min(reach / (across * self.speed), longest)
        if is_new or is_far_from(self.dt, dt):
            self.dt = dt

    def _weigh_work(self) -> None:
        if self.other_work:
            share = self.close_work / self.other_work
            if share > 3 * _HIGH_SHARE or self.largest_group > LARGEST_GROUP // 2:
                self.neighbours *= 0.8
            elif share > _HIGH_SHARE:
                self.neighbours *= 0.97
            elif share < _LOW_SHARE and self.largest_group < LARGEST_GROUP // 4:
                self.neighbours = min(1.03 * self.neighbours, _MOST_NEIGHBOURS)
        self.close_work, self.other_work, self.largest_group = 0.0, 0.0, 0

    def back_off(self) -> None:
        """From a group that is too large to be begun."""
        self.neighbours, self.radius, self.dt = 0.8**3 * self.neighbours, 0.8 * self.radius, 0.8 * self.dt
        self.largest_group = 0
