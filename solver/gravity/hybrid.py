"""Far forces kick on one step, and in between each group of close neighbours is integrated by itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from motes.particles.bodies import MASS, Rows
from motes.particles.close.group import CHANGEOVER, DT, FAR_ORIGIN, FLOOR, MEAN_MASS
from motes.particles.close.runaways import Runaways
from motes.solver.gravity.close_settings import close_integrator
from motes.solver.gravity.control import LARGEST_GROUP, Control
from motes.solver.gravity.gathering import gather
from motes.solver.gravity.integrator import Setting
from motes.solver.gravity.split import Split
from motes.solver.gravity.ties import inner_energy

if TYPE_CHECKING:
    from motes.solver.gravity.core import Core

_TOLERANCE = 1e-10
_BINARIES_SHARE = 1e-3
_NO_PAIRS = np.zeros((0, 2), np.int64)


class Hybrid(Split):
    name = "hybrid"

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._close = close_integrator(setting, self._stars, _TOLERANCE)
        self._runaways = Runaways(setting.device.host, self._stars)
        self._control, self._largest_group, self._binaries = Control(), 0, 0

    def is_ready_for(self, dt: float) -> bool:
        self._close.settings[DT] = dt
        self._link(dt)
        if self._largest_group <= LARGEST_GROUP:
            return True
        if self._deck.gravity.changeover_radius is None and self._deck.time.dt is None:
            self._control.back_off()
            return False
        self._setting.warn_once(
            f"a group of close neighbours has grown beyond {LARGEST_GROUP} stars, which is very slow. "
            "Lower gravity.changeover_radius and time.dt, or leave both out."
        )
        return True

    def _link(self, dt: float) -> None:
        with self._stage("neighbours"):
            pairs = _NO_PAIRS, _NO_PAIRS
            if self.changeover_radius > self._deck.gravity.softening:
                found = self._field.pairs(dt, self.changeover_radius, self._close.settings[MEAN_MASS])
                pairs = gather(self._ranks, self._stars, self._tracers, found.stars, found.tracers)
            self._close.link(*pairs)
            self._largest_group = int(self._ranks.max(self._close.largest_group))
            self._control.largest_group = max(self._control.largest_group, self._largest_group)

    def _half_kick(self, dt: float, lean: float) -> None:
        with self._stage("kick"):
            self._close.half_kick((0.5 + lean) * dt)

    def _drift(self, dt: float) -> None:
        with self._stage("close drift"):
            self._close.drift()

    def _far_forces(self) -> None:
        self._close.settings[FAR_ORIGIN : FAR_ORIGIN + 3] = self._origin
        super()._far_forces()

    def _settle(self) -> None:
        with self._stage("neighbours"):
            work, stars = self._retie()
            self._control.note_step(work, self._field.work, stars)

    def _retie(self) -> tuple[int, int]:
        """Gives the groups' work since the last time, and the number of stars."""
        close = self._close
        close.retie()
        own = float(close.work), close.binaries, len(self._stars), *close.passing
        work, binaries, stars, weight, shares = self._ranks.sum(own).tolist()
        self._control.note_passing(weight, shares * float(self.changeover_radius / close.settings[DT]) ** 2)
        self._binaries, close.work = int(binaries), 0
        return work, stars

    def _mean_mass(self) -> float:
        mass, stars = self._ranks.sum([self._stars.column(MASS).sum(), len(self._stars)]).tolist()
        return float(mass / stars if stars else 1.0)

    def refresh(self, time: float) -> None:
        self._split(self._control.radius, self._mean_mass())
        self._close.settings[DT] = self._deck.time.dt or self._control.dt
        super().refresh(time)
        # Straight lines would mislead until binaries are known.
        self._link(0.0)
        self._retie()

    def _split(self, radius: float, mean_mass: float) -> None:
        self.changeover_radius = self._close.settings[CHANGEOVER] = self._close.settings[FLOOR] = radius
        self._close.settings[MEAN_MASS] = mean_mass

    def revise(self, core: Core) -> bool:
        super().revise(core)
        gravity, stars = self._deck.gravity, int(self._ranks.sum(len(self._stars)))
        self._control.revise(core, stars, self._mean_mass(), gravity.softening, gravity.changeover_radius)
        return self._control.radius != self.changeover_radius

    def usual_step(self) -> float:
        return self._control.dt

    def next_step(self, usual: float, core: Core) -> float:
        """Halved until no star, however it was kicked, jumps a changeover radius within the cluster."""
        with self._stage("neighbours"):
            radius = max(self.changeover_radius, self._deck.gravity.softening)
            rate = float(self._ranks.max(self._runaways.rate(core.centre, core.velocity, radius)))
        while usual * rate > 1:
            usual /= 2
        return usual

    def facts(self) -> list[tuple[str, str]]:
        length = self._deck.unit_system.labels["length"]
        return [("changeover radius", f"{self.changeover_radius:.3g} {length}".rstrip())]

    def foreign_energy(self, drift: Rows) -> float:
        """The binaries' counts only a little, as they are integrated far more exactly than the cluster."""
        inner = float(self._ranks.sum(inner_energy(self._stars)))
        return super().foreign_energy(drift) + (1 - _BINARIES_SHARE) * inner

    def census(self) -> tuple[int, int]:
        return self._largest_group, self._binaries

    def saved(self) -> dict[str, Any]:
        settings = self._close.settings
        return super().saved() | {
            "control": asdict(self._control),
            "mean_mass": float(settings[MEAN_MASS]),
            "far_origin": settings[FAR_ORIGIN : FAR_ORIGIN + 3].tolist(),
            "census": list(self.census()),
        }

    def resume(self, saved: Mapping[str, Any]) -> None:
        super().resume(saved)
        self._control, (self._largest_group, self._binaries) = Control(**saved["control"]), saved["census"]
        self._split(self._control.radius, saved["mean_mass"])
        self._close.settings[FAR_ORIGIN : FAR_ORIGIN + 3] = saved["far_origin"]
