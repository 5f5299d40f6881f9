"""The field that a charge carries with it, at rest or in steady motion."""

from __future__ import annotations

import itertools
import math

from motes.backend.marks import Vector
from motes.mesh.domain import Array
from motes.mesh.layers import across
from motes.mesh.poisson import Poisson
from motes.mesh.yee import YeeFields


def neglected_share(beta: Vector, dimensions: int) -> float:
    """Of the mixed derivatives that oblique motion brings into Poisson's equation, against those kept."""
    slopes = [abs(each) / math.sqrt(1 - each**2) for each in beta[:dimensions]]
    return max((a * b for a, b in itertools.combinations(slopes, 2)), default=0.0)


def add_self_field(fields: YeeFields, charge: Array, beta: Vector) -> None:
    """To the own cells of E and B, from the potentials phi and A = beta phi. Collective.

    The divergence of E is the charge, and that of B is zero, to rounding.
    """
    domain, courant, axes = fields.domain, fields.courant, range(fields.domain.grid.dimensions)
    solve = Poisson(domain, charge, [courant[axis] ** 2 * (1 - beta[axis] ** 2) for axis in axes])
    solve()

    def phi(*ahead: int, step: int = 1) -> Array:
        """A node further along each of some axes, of which absent ones change nothing."""
        box = domain.box.shifted([step * (axis in ahead) for axis in axes])
        values: Array = solve.potential[0][box.slices_in(domain.padded)]
        return values

    def slope_of_edge(along: int, across: int) -> Array:
        rise = phi(across) + phi(across, along) - phi() - phi(along)
        slope: Array = courant[across] * beta[along] / 2 * rise
        return slope

    for axis in range(3):
        electric, magnetic = domain.own(fields.electric[axis]), domain.own(fields.magnetic[axis])
        if axis in axes:
            electric -= courant[axis] * (1 - beta[axis] ** 2) * (phi(axis) - phi())
        elif beta[axis]:
            for other in axes:
                electric += courant[other] * beta[axis] * beta[other] / 2 * (phi(other) - phi(other, step=-1))
        if any(beta):
            second, third = across(axis)
            magnetic += slope_of_edge(third, second) - slope_of_edge(second, third)
