"""The momenta of particles that come out of a wall."""

from __future__ import annotations

from typing import NamedTuple

from motes.backend.device import Device
from motes.backend.marks import Flat, Number, Vector, helper, routine
from motes.backend.vocabulary import at_least, at_most, real, sqrt
from motes.particles.juttner import boosted, stretch_table, thermal_momentum
from motes.particles.pushers import lorentz_factor
from motes.particles.sampling import normal_quantile, normal_table, uniform

_DEVIATIONS = 6.0  # beyond which speed no longer makes a particle likelier: one in 1e8 is that fast
_MOST_TRIES = 1000  # at least one in 16 succeeds


class Tables(NamedTuple):
    normal: Flat
    stretch: Flat

    @classmethod
    def on(cls, device: Device) -> Tables:
        return cls(device.upload(normal_table()), device.upload(stretch_table()))


@helper
def _normal(key: int, counter: int, tables: Tables) -> Number:
    return normal_quantile(uniform(key, counter), tables.normal)


@helper
def _across(vector: Vector, wall: int) -> Number:
    """To index a tuple by a variable would cost a GPU local memory."""
    return vector[0] if wall < 2 else vector[1] if wall < 4 else vector[2]


@helper
def inward(wall: int) -> Number:
    """The sign of the way into the box. A wall's number is twice its axis, plus one for the upper."""
    return real(1 - 2 * (wall & 1))


@routine
def emitted(key: int, wall: int, theta: Vector, beta: Vector, tables: Tables) -> Vector:
    """One of those that would cross the wall from a drifting Maxwell-Jüttner plasma behind it.

    They cross in proportion to their speed, so a member of that plasma is accepted with such a chance.
    """
    hottest = at_least(at_least(theta[0], theta[1]), theta[2])
    flow = inward(wall) * _across(beta, wall)
    fastest = at_most(flow + _DEVIATIONS * (sqrt(_across(theta, wall)) + flow * sqrt(hottest)), 1.0)
    u = (0.0, 0.0, 0.0)
    for first in range(0, 5 * _MOST_TRIES, 5):
        normals = (
            _normal(key, first, tables),
            _normal(key, first + 1, tables),
            _normal(key, first + 2, tables),
        )
        drawn = boosted(thermal_momentum(normals, theta, tables.stretch), beta, uniform(key, first + 3))
        u = real(drawn[0]), real(drawn[1]), real(drawn[2])
        if inward(wall) * _across(u, wall) >= uniform(key, first + 4) * fastest * lorentz_factor(u):
            break
    return u
