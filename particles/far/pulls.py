"""What a star or a cell of stars adds to the sums of a target, in float32.

A target has four sums: three of acceleration and one of potential. They lack the factors of `SUM_FACTORS`,
which are applied once at the end.
"""

from __future__ import annotations

from motes.backend.marks import Number, Vector, formula
from motes.backend.vocabulary import at_least, at_most, two_over_sqrt

Sums = tuple[Number, Number, Number, Number]
Moments = tuple[Number, Number, Number, Number, Number, Number, Number]

SUM_FACTORS = (0.125, 0.125, 0.125, -0.5)
# The places in the array that kernels call `limits`. The first two are squares.
SOFTENING_2, FLOOR_2, FLOOR, OPENING_ANGLE, LIMITS = range(5)


@formula
def from_to(start: Vector, end: Vector) -> Vector:
    return end[0] - start[0], end[1] - start[1], end[2] - start[2]


@formula
def softened_square(d: Vector, softening_2: Number) -> Number:
    return softening_2 + d[0] * d[0] + d[1] * d[1] + d[2] * d[2]


@formula
def nearness(d: Vector, softening_2: Number, floor_2: Number) -> Number:
    """2 / s, where s is the softened distance or the floor."""
    return two_over_sqrt(at_least(softened_square(d, softening_2), floor_2))


@formula
def cell_nearness(d: Vector, softening_2: Number) -> Number:
    """A cell is never within the floor."""
    return two_over_sqrt(softened_square(d, softening_2))


@formula
def with_star(sums: Sums, d: Vector, mass: Number, near: Number) -> Sums:
    """`d` points from the target to the star, and `near` is their nearness."""
    depth = mass * near
    pull = depth * (near * near)
    return sums[0] + pull * d[0], sums[1] + pull * d[1], sums[2] + pull * d[2], sums[3] + depth


@formula
def with_cell(sums: Sums, d: Vector, mass: Number, moments: Moments, near: Number) -> Sums:
    """To the quadrupole. `moments` has 3/4 of Σ m x x, x y, x z, y y, y z and z z, and 1/8 of Σ m r².

    With softening the trace does not drop out. Dividing `d` by s² first keeps all products within float32.
    """
    xx, xy, xz, yy, yz, zz, trace = moments
    near_2 = near * near
    x, y, z = d[0] * near_2, d[1] * near_2, d[2] * near_2
    qx, qy, qz = xx * x + xy * y + xz * z, xy * x + yy * y + yz * z, xz * x + yz * y + zz * z
    along, round_part, near_3 = x * qx + y * qy + z * qz, trace * near_2, near_2 * near
    depth, pull = mass - round_part + 0.125 * along, mass - 3.0 * round_part + 0.625 * along
    return (
        sums[0] + near_3 * (pull * d[0] - qx),
        sums[1] + near_3 * (pull * d[1] - qy),
        sums[2] + near_3 * (pull * d[2] - qz),
        sums[3] + near * depth,
    )


@formula
def gap_squared(point: Vector, low: Vector, high: Vector) -> Number:
    """From a point to a box."""
    x = point[0] - at_most(at_least(point[0], low[0]), high[0])
    y = point[1] - at_most(at_least(point[1], low[1]), high[1])
    z = point[2] - at_most(at_least(point[2], low[2]), high[2])
    return x * x + y * y + z * z
