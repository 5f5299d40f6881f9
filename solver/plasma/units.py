"""The units inside the model, each given in SI. They keep numbers near one, as single precision needs."""

import math
from dataclasses import dataclass

from scipy import constants as si

from motes.backend.marks import Vector


@dataclass(frozen=True)
class Units:
    dt: float
    spacing: tuple[float, ...]

    @property
    def courant(self) -> Vector:
        x, y, z = (*(si.c * self.dt / step for step in self.spacing), 0.0, 0.0)[:3]
        return x, y, z

    @property
    def electric(self) -> float:
        """The field that changes an electron's momentum by mc in one step."""
        return float(si.m_e * si.c / (si.e * self.dt))

    @property
    def magnetic(self) -> float:
        return float(self.electric / si.c)

    @property
    def potential(self) -> float:
        """That of a field of one over the distance that light goes in a step."""
        return float(si.m_e * si.c**2 / si.e)

    @property
    def density(self) -> float:
        """That of electrons whose plasma frequency is 1 / dt. A weight is a density in this unit."""
        return float(si.epsilon_0 * si.m_e / (si.e * self.dt) ** 2)

    @property
    def charge_density(self) -> float:
        return float(si.e * self.density)

    @property
    def current(self) -> float:
        return float(si.c * self.charge_density)

    @property
    def particles(self) -> float:
        """The real particles in a weight of one: per m in 2D, and per m² in 1D."""
        return self.density * math.prod(self.spacing)

    @property
    def field_energy(self) -> float:
        """Of a field of one in one cell."""
        return float(si.epsilon_0 / 2 * self.electric**2 * math.prod(self.spacing))

    @property
    def potential_energy(self) -> float:
        """Of a charge density of one in one cell, at a potential of one."""
        return float(self.potential * self.particles * si.e)

    def rest_energy(self, mass: float) -> float:
        """Of a weight of one."""
        return float(self.particles * mass * si.c**2)

    def of_component(self, component: int) -> float:
        return self.electric if component < 3 else self.magnetic

    @staticmethod
    def charge(charge: float) -> float:
        return float(charge / si.e)

    @staticmethod
    def half_kick(charge: float, mass: float) -> float:
        return float(charge / si.e * si.m_e / mass / 2)
