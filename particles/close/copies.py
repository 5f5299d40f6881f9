"""Bodies into a group's working copy, and back."""

from __future__ import annotations

import numpy as np

from motes.backend.marks import Flat, Vector, helper, routine
from motes.particles.bodies import (
    FAR,
    FINE,
    ID,
    MASS,
    NEAR,
    POSITION,
    TIE,
    VELOCITY,
    WIDTH,
    own_radius,
    two_sum,
)
from motes.particles.close.group import (
    CHANGEOVER,
    FAR_ORIGIN,
    FRAME_V,
    LABEL,
    MEAN_MASS,
    ORIGIN,
    RADIUS,
    ROUNDED,
    ROW,
    SOURCE,
    WORK,
    Group,
    M,
    Memory,
    V,
    X,
    group_in,
)
from motes.particles.close.vectors import ZERO, add_to, along, minus
from motes.particles.vectors import plus, put_vector, times, vector_at


@helper
def radius_of(settings: Flat, mass: float) -> float:
    return own_radius(mass, settings[CHANGEOVER], settings[MEAN_MASS])


@helper
def row_of(group: Group, member: int) -> int:
    """Where the member's body begins in its table."""
    return group.links[member + SOURCE] * WIDTH  # type: ignore[no-any-return]


@helper
def soft_acceleration(table: Flat, row: int) -> Vector:
    return plus(vector_at(table, row + FAR), vector_at(table, row + NEAR))


@helper
def in_frame(group: Group, table: Flat, row: int) -> tuple[Vector, Vector]:
    place = minus(vector_at(table, row + POSITION), vector_at(group.notes, ORIGIN))
    velocity = minus(vector_at(table, row + VELOCITY), vector_at(group.notes, FRAME_V))
    return plus(place, vector_at(table, row + FINE)), velocity


@helper
def _share_radius(group: Group, a: int) -> None:
    """Within its tie, or a passing star would pull the members apart by the split alone."""
    reals = group.reals
    for _ in range(2):  # the first pass finds the largest
        for b in range(0, group.end, ROW):
            if reals[b + LABEL] == reals[a + LABEL]:
                reals[a + RADIUS] = reals[b + RADIUS] = max(reals[a + RADIUS], reals[b + RADIUS])


@routine
def load(memory: Memory, end: int, stars: Flat, last_table: Flat) -> Group:
    """The members' sources are in place. The last may be from another table than the stars'."""
    group, reals = group_in(memory, end), memory.reals
    mass, momentum = 0.0, ZERO
    for a in range(0, end, ROW):
        table, row = last_table if a + ROW == end else stars, row_of(group, a)
        reals[a + M], reals[a + LABEL] = table[row + MASS], table[row + TIE]
        reals[a + RADIUS] = radius_of(group.settings, reals[a + M])
        mass, momentum = mass + reals[a + M], along(momentum, vector_at(table, row + VELOCITY), reals[a + M])
    put_vector(group.notes, ORIGIN, vector_at(stars, row_of(group, 0) + POSITION))
    put_vector(group.notes, FRAME_V, times(1.0 / mass, momentum))
    for a in range(0, end, ROW):
        table, row = last_table if a + ROW == end else stars, row_of(group, a)
        place, velocity = in_frame(group, table, row)
        put_vector(reals, a + X, place)
        put_vector(reals, a + V, velocity)
        for axis in range(3):
            far_place = table[row + POSITION + axis] - group.settings[FAR_ORIGIN + axis]
            reals[a + ROUNDED + axis] = np.float32(far_place)
        if table[row + TIE] != table[row + ID]:
            _share_radius(group, a)
    group.notes[WORK] += (end // ROW) ** 2
    return group


@helper
def move_frame(group: Group, time: float) -> None:
    add_to(group.notes, ORIGIN, vector_at(group.notes, FRAME_V), time)


@routine
def store(group: Group, member: int, table: Flat) -> None:
    row = row_of(group, member)
    for axis in range(3):
        origin, offset = group.notes[ORIGIN + axis], group.reals[member + X + axis]
        table[row + POSITION + axis], table[row + FINE + axis] = two_sum(origin, offset)
        table[row + VELOCITY + axis] = group.notes[FRAME_V + axis] + group.reals[member + V + axis]
