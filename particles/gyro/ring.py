"""The points of a marker's gyro-ring on the triangles. Deposit and gather share them, which keeps energy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from motes.backend.elementary import cos, sin
from motes.backend.marks import Flat, Number, Vector, formula
from motes.backend.tables import add_four, aligned_four
from motes.backend.vocabulary import sqrt
from motes.mesh.tokamak.box_index import TOLERANCE, BoxIndex
from motes.mesh.tokamak.complex_pairs import Complex, rotated
from motes.mesh.tokamak.lagrange import pair_count
from motes.mesh.tokamak.lagrange import slopes as basis_slopes
from motes.mesh.tokamak.lagrange import values as basis_values
from motes.particles.gyro.magnetic import Axis, Field, interval

# A mode's potential, and its derivatives by R, by Z and by the logarithm of the ring's radius: the real part
# of each, then the imaginary.
Sample = tuple[Number, Number, Number, Number, Number, Number, Number, Number]

_ON_EDGE = -TOLERANCE


class Plane(NamedTuple):
    """The mesh, the ring and the toroidal modes, as compiled code takes them."""

    maps: Flat
    first: Flat
    candidates: Flat
    major: Axis
    vertical: Axis
    row: int
    outside: int  # the number of the triangle that stands for all points beyond the mesh
    turns: Flat  # the cosine and sine of each ring point's angle from the first
    points: int
    per_point: float
    numbers: Flat  # each mode's n, and how many times it counts in a real field
    modes: int

    @classmethod
    def of(cls, index: BoxIndex, points: int, modes: Sequence[int], upload: Callable[[Any], Flat]) -> Plane:
        spans = zip(index.lower, index.shape, strict=True)
        major, vertical = (Axis(lower, 1 / index.pitch, size - 1.0) for lower, size in spans)
        return cls(
            upload(index.maps.ravel()),
            upload(index.first),
            upload(index.candidates),
            major,
            vertical,
            int(index.shape[1]),
            len(index.maps) - 1,
            upload(np.exp(2j * np.pi * np.arange(points) / points).view(float)),
            points,
            1 / points,
            upload(np.array([(n, multiplicity(n)) for n in modes], float).ravel()),
            len(modes),
        )


def multiplicity(n: int) -> int:
    """A real field holds the conjugate of each mode too."""
    return 2 if n else 1


class Spot(NamedTuple):
    """A point as one triangle sees it."""

    triangle: Number
    b: Number  # the barycentric weights on corners 1 and 2
    c: Number
    b_gradient: tuple[Number, Number]
    c_gradient: tuple[Number, Number]


@formula
def first_arm(moment: Number, strength: Number, angle: Number) -> Complex:
    """From the guiding centre to the ring's first point."""
    radius = sqrt(2.0 * moment / strength)
    return radius * cos(angle), radius * sin(angle)


@formula
def arm_to(plane: Plane, point: Number, first: Complex) -> Complex:
    return rotated(first, (plane.turns[2 * point], plane.turns[2 * point + 1]))


@formula
def box_of(plane: Plane, r: Number, z: Number) -> Number:
    return interval(plane.major, r)[0] * plane.row + interval(plane.vertical, z)[0]


@formula
def spot_in(plane: Plane, triangle: Number, r: Number, z: Number) -> Spot:
    b, c = aligned_four(plane.maps, 8 * triangle, 0), aligned_four(plane.maps, 8 * triangle, 4)
    return Spot(triangle, b[0] + b[1] * r + b[2] * z, c[0] + c[1] * r + c[2] * z, (b[1], b[2]), (c[1], c[2]))


@formula
def misses(spot: Spot) -> Number:
    """False of NaN, so that the search for a marker that has gone bad still ends."""
    return (spot.b < _ON_EDGE) | (spot.c < _ON_EDGE) | (1.0 - spot.b - spot.c < _ON_EDGE)


@formula
def _phase_per_point(plane: Plane, mode: Number, phi: Number) -> Complex:
    """exp(i n phi), over the number of points in a ring."""
    angle = plane.numbers[2 * mode] * phi
    return plane.per_point * cos(angle), plane.per_point * sin(angle)


@formula
def point_charge(plane: Plane, mode: Number, phi: Number, weight: Complex) -> Complex:
    turn = _phase_per_point(plane, mode, phi)
    return rotated(weight, (turn[0], -turn[1]))


@formula
def triangle_size(order: int) -> int:
    """The doubles that one triangle has of a mode's charge or potential."""
    return 4 * pair_count(order)


@formula
def mode_start(order: int, plane: Plane, mode: Number) -> Number:
    return mode * (plane.outside + 1) * triangle_size(order)


@formula
def _next_pair(shape: tuple[Number, ...]) -> tuple[Number, ...]:
    """To index a tuple in a loop would cost a GPU a chain of branches."""
    return shape[2:] + shape[:2]


@formula
def deposit_at(order: int, charge: Flat, start: Number, spot: Vector, amount: Complex, big: Number) -> None:
    """`spot` is the triangle, b and c. Adding `big` and taking it away rounds so that sums are exact."""
    values, at = basis_values(order, spot[1], spot[2]), spot[0] * triangle_size(order)
    for pair in range(pair_count(order)):
        one, other, values = values[0], values[1], _next_pair(values)
        parts = (
            one * amount[0] + big - big,
            one * amount[1] + big - big,
            other * amount[0] + big - big,
            other * amount[1] + big - big,
        )
        add_four(charge, at, start + 4 * pair, parts)


@formula
def _with_pair(total: Complex, shape: tuple[Number, ...], nodes: tuple[Number, ...]) -> Complex:
    one, other = shape[0], shape[1]
    return total[0] + one * nodes[0] + other * nodes[2], total[1] + one * nodes[1] + other * nodes[3]


@formula
def gather(order: int, potential: Flat, start: Number, spot: Spot, arm: Complex, so_far: Sample) -> Sample:
    """The basis itself is differentiated, since the gradient along B is a small difference."""
    values, (b_slopes, c_slopes) = basis_values(order, spot.b, spot.c), basis_slopes(order, spot.b, spot.c)
    at = spot.triangle * triangle_size(order)
    value, by_b, by_c = (so_far[0], so_far[1]), (0.0, 0.0), (0.0, 0.0)
    for pair in range(pair_count(order)):
        nodes = aligned_four(potential, at, start + 4 * pair)
        value, values = _with_pair(value, values, nodes), _next_pair(values)
        by_b, b_slopes = _with_pair(by_b, b_slopes, nodes), _next_pair(b_slopes)
        by_c, c_slopes = _with_pair(by_c, c_slopes, nodes), _next_pair(c_slopes)
    b, c = spot.b_gradient, spot.c_gradient
    by_r = by_b[0] * b[0] + by_c[0] * c[0], by_b[1] * b[0] + by_c[1] * c[0]
    by_z = by_b[0] * b[1] + by_c[0] * c[1], by_b[1] * b[1] + by_c[1] * c[1]
    return (
        value[0],
        value[1],
        so_far[2] + by_r[0],
        so_far[3] + by_r[1],
        so_far[4] + by_z[0],
        so_far[5] + by_z[1],
        so_far[6] + by_r[0] * arm[0] + by_z[0] * arm[1],
        so_far[7] + by_r[1] * arm[0] + by_z[1] * arm[1],
    )


@formula
def ring_mean(
    plane: Plane, mode: Number, total: Sample, r: Number, phi: Number, field: Field
) -> tuple[Number, Vector, Vector]:
    """The real part of a mode's potential, and the real and the imaginary part of its gradient.

    The ring shrinks where B is stronger. Without that part of the gradient, energy would not be kept.
    """
    turn = _phase_per_point(plane, mode, phi)
    value = rotated((total[0], total[1]), turn)
    shrinking = -0.5 / field.strength
    along_r, along_z = shrinking * field.gradient[0], shrinking * field.gradient[2]
    by_r = rotated((total[2] + along_r * total[6], total[3] + along_r * total[7]), turn)
    by_z = rotated((total[4] + along_z * total[6], total[5] + along_z * total[7]), turn)
    wavenumber = plane.numbers[2 * mode] / r
    return value[0], (by_r[0], -wavenumber * value[1], by_z[0]), (by_r[1], wavenumber * value[0], by_z[1])
