"""A species as the particle kernels see it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from motes.backend.marks import Flat, Vector
from motes.particles.columns import Columns, last_offset
from motes.particles.migration import Migration

LARGEST_GAMMA = 1e30  # a sum of Lorentz factors that is not below this has overflowed, or is not a number


class Charges(NamedTuple):
    columns: Columns
    charge: float  # in the mesh's unit of rho, for a weight of one
    half_kick: float  # the change of momentum in half a step, for a field of one
    broken: Flat  # not zero if a momentum is not finite or a move too long, and then a tile that holds one


class Motion(NamedTuple):
    courant: Vector  # c dt / dx, or zero along an absent axis
    current_scale: Vector  # from a flux in cells, or else a velocity in c, to the mesh's unit of J
    longest: float
    last_offset: float

    @classmethod
    def of(cls, courant: Vector, real: np.dtype[Any], reach: int = 1) -> Motion:
        x, y, z = (1 / number if number else 1.0 for number in courant)
        return cls(courant, (x, y, z), reach * (1 - 4 * float(np.finfo(real).eps)), last_offset(real))


class Scheme(NamedTuple):
    order: int
    pusher: int


class Species:
    def __init__(self, migration: Migration, number: int, charge: float, half_kick: float) -> None:
        self.number, self.particles = number, migration.species[number]
        self.charges = Charges(self.particles.columns, charge, half_kick, migration.broken(number))
