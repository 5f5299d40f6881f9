"""The integrators that take all stars together, in double precision on the CPU, with no far kick."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from motes.particles.bodies import ID, MASS, NEAR, POSITION, TIE, VELOCITY, Bodies
from motes.particles.close.direct import DirectHermite
from motes.particles.close.group import CHANGEOVER, DT, EVERYWHERE, LONGEST_SLOWED, MEAN_MASS
from motes.solver.gravity.close_settings import close_integrator
from motes.solver.gravity.integrator import Integrator, Setting

if TYPE_CHECKING:
    from motes.solver.gravity.core import Core

_TOLERANCE = 1e-13
_ETA = 0.02
_ANGLE = 1 / 16  # of the widest orbits, per step
_ORBITS_TO_BE_SLOWED = 100  # within that angle


class _Whole(Integrator):
    """Rank 0 owns the stars. The others advance copies of them, beside their share of the massless bodies."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        if self._ranks.rank:
            self._stars = Bodies()

    def share_out(self) -> None:
        if self._ranks.size > 1:
            rows = np.concatenate(self._ranks.allgather(self._setting.stars.rows))
            self._setting.stars.replace(rows[:0])
            self._stars.replace(rows[np.argsort(rows[:, ID])])

    def refresh(self, time: float) -> None:
        self.share_out()
        super().refresh(time)

    def revise(self, core: Core) -> bool:
        return False

    def usual_step(self) -> float:
        return math.inf if len(self._stars) < 2 else 4 * self._orbit_step()

    def next_step(self, usual: float, core: Core) -> float:
        return usual if len(self._stars) < 2 else min(usual, self._orbit_step())

    def _orbit_step(self) -> float:
        """No accuracy depends on it, but for the kicks from outside. It makes orbits look smooth."""
        masses = self._stars.column(MASS)
        mass, products = masses.sum(), (masses[1:] * masses.cumsum()[:-1]).sum()
        state = self._stars.rows[:, POSITION : VELOCITY + 3]
        spread = np.einsum("i,ij->j", masses, (state - np.einsum("i,ij->j", masses, state) / mass) ** 2)
        size = max(math.sqrt(mass * spread[:3].sum() / products), self._deck.gravity.softening)
        energy = (spread[-3:].sum() + (masses * self._stars.column(NEAR + 3)).sum()) / (2 * products)
        if energy < 0:
            size = max(size, min(-0.5 / energy, 100 * size))  # the semi-major axis, for two bodies
        return _ANGLE * size / math.sqrt(mass * max(1 / size, 2 * energy))

    def resume(self, saved: Mapping[str, Any]) -> None:
        self.share_out()


class FewBody(_Whole):
    name = "few-body"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._close = close_integrator(setting, self._stars, _TOLERANCE)
        self._close.settings[CHANGEOVER], self._close.settings[MEAN_MASS] = EVERYWHERE, math.inf

    def _link(self) -> None:
        """All to the first star."""
        stars, tracers = (
            np.arange(1, len(self._stars)),
            np.arange(len(self._tracers) if len(self._stars) else 0),
        )
        self._close.link(*(np.column_stack([rows, 0 * rows]) for rows in (stars, tracers)))

    def share_out(self) -> None:
        super().share_out()
        self._link()

    def refresh(self, time: float) -> None:
        super().refresh(time)
        self._close.retie()

    def is_ready_for(self, dt: float) -> bool:
        self._close.settings[DT] = dt
        if self._deck.gravity.slow_down == "auto":
            self._close.settings[LONGEST_SLOWED] = (
                self._orbit_step() / _ORBITS_TO_BE_SLOWED if len(self._stars) > 1 else 0
            )
        return True

    def next_step(self, usual: float, core: Core) -> float:
        """Formulas must follow the tightest orbit too."""
        usual = super().next_step(usual, core)
        if not self._outside.has_formulas or len(self._stars) < 2:
            return usual
        one, other = self._stars.rows[np.array(np.triu_indices(len(self._stars), 1))]
        squares = ((one - other)[:, POSITION : POSITION + 3] ** 2).sum(
            axis=1
        ) + self._deck.gravity.softening**2
        return min(usual, 2 * _ANGLE * math.sqrt((squares**1.5 / (one + other)[:, MASS]).min()))

    def _half_kick(self, dt: float, lean: float) -> None:
        if self._outside.active:
            with self._stage("kick"):
                self._close.half_kick(dt / 2)

    def _drift(self, dt: float) -> None:
        with self._stage("close drift"):
            self._close.drift()

    def _settle(self) -> None:
        with self._stage("neighbours"):
            self._close.retie()

    def facts(self) -> list[tuple[str, str]]:
        slowed = {
            "auto": "; binaries 10,000 times as fast as the system may lose their phase",
            "on": "; with slow-down",
        }
        method = f"one regularised group on the CPU, at a tolerance of {_TOLERANCE:g}"
        return [("few bodies", method + slowed.get(self._deck.gravity.slow_down, ""))]

    def census(self) -> tuple[int, int]:
        ties = self._stars.column(TIE)
        return len(ties), len(set(ties[ties != self._stars.column(ID)].tolist()))


class Hermite(_Whole):
    name = "hermite"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        gravity = self._deck.gravity
        self._eta = gravity.eta or _ETA
        self._direct = DirectHermite(
            setting.device.host, self._stars, self._tracers, self._eta, gravity.softening
        )

    def refresh(self, time: float) -> None:
        super().refresh(time)
        self._direct.drift(0.0)

    def _drift(self, dt: float) -> None:
        with self._stage("hermite"):
            self._turn(dt, is_before=True)
            self._direct.drift(dt)
            self._turn(dt, is_before=False)

    def _turn(self, dt: float, is_before: bool) -> None:
        """All bodies as one tie, since none are known and any may be tight."""
        if self._outside.omega:
            masses = self._stars.column(MASS)
            centre = np.einsum("i,ij->j", masses, self._stars.rows) / (masses.sum() or 1.0)
            for bodies in (self._stars, self._tracers):
                self._outside.turn_about(centre, bodies, dt, is_before)

    def facts(self) -> list[tuple[str, str]]:
        return [
            (
                "hermite",
                f"direct sums on one CPU thread, with eta = {self._eta:g}; ranks share only massless bodies",
            )
        ]
