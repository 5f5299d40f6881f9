"""What the integrators share: a soft kick, a drift and a soft kick, on one step for all bodies."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from motes.particles.bodies import FAR, MASS, OUTSIDE, POSITION, VELOCITY, Bodies, Rows

if TYPE_CHECKING:
    from motes.backend.device import Device
    from motes.comm.communicator import Communicator
    from motes.deck.gravity import GravityDeck
    from motes.solver.gravity.core import Core
    from motes.solver.gravity.surroundings import Surroundings
    from motes.solver.stages import Stages


@dataclass(frozen=True)
class Setting:
    """What an integrator works with. Each body is in the tables of one rank."""

    deck: GravityDeck
    ranks: Communicator
    device: Device
    stage: Stages
    outside: Surroundings
    stars: Bodies
    tracers: Bodies
    warnings: list[str]

    def warn_once(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


class Integrator(ABC):
    """Between steps, positions, velocities and forces are all of one instant. Every call is collective."""

    name: str  # as checkpoints know it
    changeover_radius = 0.0
    at_survey = True  # whether the next far forces are those of the start, or of a survey

    def __init__(self, setting: Setting) -> None:
        self._setting, self._deck, self._ranks = setting, setting.deck, setting.ranks
        self._stage, self._outside = setting.stage, setting.outside
        self._stars, self._tracers = setting.stars, setting.tracers

    @property
    def stars(self) -> Bodies:
        """Those that this rank advances, which may be copies of another's."""
        return self._stars

    def step(self, time: float, dt: float, lean: float) -> None:
        """Where the far forces are only the soft part, `lean` steps move from the last kick to the first."""
        self._half_kick(dt, lean)
        self._drift(dt)
        self._far_forces()
        if self._outside.active:
            with self._stage("outside"):
                for bodies in (self._stars, self._tracers):
                    self._outside.accelerate(bodies, time + dt, dt / 2)
        self._half_kick(dt, -lean)
        self._settle()

    def refresh(self, time: float) -> None:
        """All forces anew: at the start, and when the bodies or the method have changed between steps."""
        self._far_forces()
        for bodies in (self._stars, self._tracers):
            self._outside.accelerate(bodies, time)

    def is_ready_for(self, dt: float) -> bool:
        """Asked before each step. If not, the integrator has changed its method and wants a refresh."""
        return True

    def _half_kick(self, dt: float, lean: float) -> None:
        with self._stage("kick and drift"):
            for bodies in (self._stars, self._tracers):
                bodies.vectors(VELOCITY)[:] += dt / 2 * (bodies.vectors(FAR) + bodies.vectors(OUTSIDE))

    def _drift(self, dt: float) -> None:
        """With the Coriolis force."""
        with self._stage("kick and drift"):
            for bodies in (self._stars, self._tracers):
                self._outside.turn(bodies, dt)
                bodies.vectors(POSITION)[:] += dt * bodies.vectors(VELOCITY)
                self._outside.turn(bodies, dt)

    def _far_forces(self) -> None:  # noqa: B027 (few bodies have none)
        """Fills FAR."""

    def _settle(self) -> None:  # noqa: B027
        """Ends a step."""

    @abstractmethod
    def share_out(self) -> None:
        """Puts the bodies on the ranks where this integrator wants them."""

    @abstractmethod
    def revise(self, core: Core) -> bool:
        """Fits the method to the cluster as it now is. Says if that needs a refresh."""

    @abstractmethod
    def usual_step(self) -> float:
        """What the stars' own gravity allows, as of the last revision."""

    def next_step(self, usual: float, core: Core) -> float:
        """At most the usual step, which the outside forces have had their say in."""
        return usual

    @abstractmethod
    def facts(self) -> list[tuple[str, str]]: ...

    def foreign_energy(self, drift: Rows) -> float:
        """What is no part of the cluster's own, such as that of its motion as a whole."""
        return float(self._ranks.sum(self._setting.stars.column(MASS).sum()) * (drift**2).sum() / 2)

    def has_rough_energy_between_surveys(self) -> bool:
        return False

    def census(self) -> tuple[int, int]:
        """The stars in the largest group of neighbours, and the number of binaries and multiples."""
        return 0, 0

    def saved(self) -> dict[str, Any]:
        return {}

    @abstractmethod
    def resume(self, saved: Mapping[str, Any]) -> None:
        """The tables are as the checkpoint had them."""
