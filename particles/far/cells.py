"""The kernels that build a tree, on any device.

Bodies are sorted by key, and a cell is a run of them. It splits in two where the highest bit that differs
among its keys changes. A group is a largest cell whose bodies can share one walk.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from motes.backend.marks import Flat, Vector, helper, kernel
from motes.backend.vocabulary import at_least, at_most, atomic_add, sqrt
from motes.particles.far.keys import BLOCK_SHIFT, key_of
from motes.particles.far.pulls import FLOOR, OPENING_ANGLE, Moments, from_to, softened_square
from motes.particles.vectors import put_vector, vector_at

LEAF, GROUP = 16, 128  # the most bodies in each
# A cell is one cache line: float32 up to NEXT, and int32 from there. It begins with its centre of mass.
CELL = 16
OPENS_WITHIN_2, CELL_MASS, MOMENTS = 3, 4, 5
NEXT = 12  # where a walk goes on once it is done with this cell, or END
FIRST, COUNT = 13, 14  # of its bodies
CHILD = 15  # the first of two, or 0 in a leaf
END = -1
# A cell's bounds: the corners of its bodies' box, and a radius about its centre of mass that holds them.
BOUNDS, LOW, HIGH, RADIUS = 8, 0, 3, 6
# The places in `tally`.
CELLS, GROUPS = 0, 1
ROUNDING_MARGIN = 1.0001
_FEW = 2  # stars cost less than the cell that they make


class Forest(NamedTuple):
    """Trees whose roots follow each other by NEXT, from cell 0."""

    cells: Flat
    links: Flat  # the same memory as int32
    points: Flat


@kernel()
def find_key(body: int, points: Flat, inner: Flat, keys: Flat) -> None:
    keys[body] = key_of(vector_at(points, 4 * body), inner[0])


@kernel()
def put_in_order(place: int, points: Flat, order: Flat, tree: Forest, tally: Flat, count: Flat) -> None:
    """Also plants the root."""
    for part in range(4):
        tree.points[4 * place + part] = points[4 * order[place] + part]
    if place == 0:
        _link(tree.links, 0, 0, count[0], END)
        tally[CELLS], tally[GROUPS] = 1, 0


@helper
def _link(links: Flat, cell: int, first: int, end: int, following: int) -> None:
    at = CELL * cell
    links[at + NEXT], links[at + FIRST], links[at + COUNT], links[at + CHILD] = (
        following,
        first,
        end - first,
        0,
    )


@helper
def _is_compact(keys: Flat, first: int, end: int, most: int) -> bool:
    """A few bodies all round a shell are not: their box holds everything within."""
    return end - first <= most and (keys[first] ^ keys[end - 1]) >> BLOCK_SHIFT == 0


@helper
def _middle(keys: Flat, first: int, end: int) -> int:
    low, high, lowest, highest = first, end - 1, keys[first], keys[end - 1]
    if lowest == highest:
        return (first + end) >> 1
    while high - low > 1:
        probe = (low + high) >> 1
        # This holds while the highest bit that differs is as in the lowest key.
        if (lowest ^ keys[probe]) < (highest ^ keys[probe]):
            low = probe
        else:
            high = probe
    return high


@kernel(atomic=True)
def split(cell: int, links: Flat, keys: Flat, groups: Flat, tally: Flat, leaf: int) -> None:
    """A GPU numbers the new cells in no fixed order, on which no sum depends."""
    first = links[CELL * cell + FIRST]
    end = first + links[CELL * cell + COUNT]
    in_a_group = _is_compact(keys, first, end, GROUP)
    if cell == 0 and in_a_group:
        groups[atomic_add(tally, GROUPS, 1)] = cell
    if _is_compact(keys, first, end, leaf):
        return
    middle, child = _middle(keys, first, end), atomic_add(tally, CELLS, 2)
    links[CELL * cell + CHILD] = child
    _link(links, child, first, middle, child + 1)
    _link(links, child + 1, middle, end, links[CELL * cell + NEXT])
    if not in_a_group and _is_compact(keys, first, middle, GROUP):
        groups[atomic_add(tally, GROUPS, 1)] = child
    if not in_a_group and _is_compact(keys, middle, end, GROUP):
        groups[atomic_add(tally, GROUPS, 1)] = child + 1


@helper
def moments_of(cells: Flat, cell: int) -> Moments:
    at = CELL * cell + MOMENTS
    return cells[at], cells[at + 1], cells[at + 2], cells[at + 3], cells[at + 4], cells[at + 5], cells[at + 6]


@helper
def _lower(a: Vector, b: Vector) -> Vector:
    return at_most(a[0], b[0]), at_most(a[1], b[1]), at_most(a[2], b[2])


@helper
def _higher(a: Vector, b: Vector) -> Vector:
    return at_least(a[0], b[0]), at_least(a[1], b[1]), at_least(a[2], b[2])


@kernel(grain=4096)
def weigh(cell: int, tree: Forest, bounds: Flat, limits: Flat) -> None:
    """From its parts: the bodies of a leaf, or two children that have been weighed."""
    cells, at, child = tree.cells, CELL * cell, tree.links[CELL * cell + CHILD]
    count = tree.links[at + COUNT]
    first, parts = (child, 2) if child else (tree.links[at + FIRST], count)
    values, stride, mass_at = (cells, CELL, CELL_MASS) if child else (tree.points, 4, 3)
    corners, corner_stride, high_at = (bounds, BOUNDS, HIGH) if child else (tree.points, 4, 0)

    # Offsets from one part round far less than positions do.
    low = high = anchor = vector_at(values, stride * first)
    mass = x = y = z = 0.0
    for part in range(first, first + parts):
        d, weight = from_to(anchor, vector_at(values, stride * part)), values[stride * part + mass_at]
        mass, x, y, z = mass + weight, x + weight * d[0], y + weight * d[1], z + weight * d[2]
        low = _lower(vector_at(corners, corner_stride * part), low)
        high = _higher(vector_at(corners, corner_stride * part + high_at), high)
    centre = (anchor[0] + x / mass, anchor[1] + y / mass, anchor[2] + z / mass) if mass > 0.0 else anchor

    xx = xy = xz = yy = yz = zz = radius = 0.0
    for part in range(first, first + parts):
        x, y, z = d = from_to(centre, vector_at(values, stride * part))
        weight, reach = 0.75 * values[stride * part + mass_at], sqrt(softened_square(d, 0.0))
        xx, xy, xz = xx + weight * x * x, xy + weight * x * y, xz + weight * x * z
        yy, yz, zz = yy + weight * y * y, yz + weight * y * z, zz + weight * z * z
        if child:
            own, reach = moments_of(cells, part), reach + bounds[BOUNDS * part + RADIUS]
            xx, xy, xz, yy, yz, zz = (
                xx + own[0],
                xy + own[1],
                xz + own[2],
                yy + own[3],
                yz + own[4],
                zz + own[5],
            )
        radius = at_least(reach, radius)
    radius = at_most(sqrt(softened_square(_higher(from_to(low, centre), from_to(centre, high)), 0.0)), radius)
    opens_within = ROUNDING_MARGIN * at_least(radius / limits[OPENING_ANGLE], radius + limits[FLOOR])

    put_vector(cells, at, centre)
    cells[at + OPENS_WITHIN_2] = opens_within * opens_within if count > _FEW else np.float32(np.inf)
    cells[at + CELL_MASS], cells[at + MOMENTS + 6] = mass, (xx + yy + zz) / 6.0
    put_vector(cells, at + MOMENTS, (xx, xy, xz))
    put_vector(cells, at + MOMENTS + 3, (yy, yz, zz))
    put_vector(bounds, BOUNDS * cell + LOW, low)
    put_vector(bounds, BOUNDS * cell + HIGH, high)
    bounds[BOUNDS * cell + RADIUS] = radius
