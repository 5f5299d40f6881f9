"""What the integrators share whose bodies are split into domains: the far forces."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from motes.particles.far.field import Field, Method
from motes.solver.gravity.domains import redraw
from motes.solver.gravity.integrator import Integrator, Setting

if TYPE_CHECKING:
    from motes.solver.gravity.core import Core


class Split(Integrator):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        gravity = self._deck.gravity
        method = cast("Method", gravity.forces)
        self._field = Field(
            self._ranks, setting.device, self._stars, self._tracers, method, gravity.opening_angle
        )
        self._origin = [0.0] * 3

    def _far_forces(self) -> None:
        with self._stage("far forces"):
            softening = self._deck.gravity.softening
            self._field.evaluate(softening, self.changeover_radius, self._origin, self.at_survey)

    def has_rough_energy_between_surveys(self) -> bool:
        return self._field.alternates()

    def share_out(self) -> None:
        redraw(self._ranks, self._stars, self._tracers)

    def revise(self, core: Core) -> bool:
        self._origin = core.centre.tolist()
        return False

    def saved(self) -> dict[str, Any]:
        return {"origin": self._origin}

    def resume(self, saved: Mapping[str, Any]) -> None:
        self._origin = saved["origin"]
