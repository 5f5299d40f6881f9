"""The soft kick within a group."""

from __future__ import annotations

from math import sqrt

from motes.backend.marks import Flat, routine
from motes.particles.bodies import NEAR
from motes.particles.close.changeover import hard_weight
from motes.particles.close.copies import row_of
from motes.particles.close.group import (
    DT,
    FLOOR,
    KICK,
    ROUNDED,
    ROW,
    SOFT_TIME,
    Group,
    M,
    V,
    X,
    pair_radius,
    softened,
)
from motes.particles.close.nodes import scatter
from motes.particles.close.ties import STEPS_IN_A_FAST_ORBIT, tie_up
from motes.particles.close.vectors import ZERO, add_to, along, difference, square
from motes.particles.vectors import put_vector, vector_at


@routine
def correct_far_forces(group: Group, a: int, table: Flat) -> None:
    """NEAR replaces each close neighbour's far force by the soft one, and its potential by the true one."""
    reals, floor = group.reals, group.settings[FLOOR]
    acceleration, potential = ZERO, 0.0
    for b in range(0, group.end, ROW):
        place, mass = difference(reals, b + X, a + X), reals[b + M]
        squared, radius = softened(group, square(place)), pair_radius(group, a, b)
        if b == a or mass == 0.0 or squared >= radius * radius:
            continue
        distance = sqrt(squared)
        acceleration = along(
            acceleration, place, mass * (1.0 - hard_weight(distance, radius)[0]) / distance**3
        )
        potential -= mass / distance
        if floor > 0.0:
            place = difference(reals, b + ROUNDED, a + ROUNDED)
            distance = max(sqrt(softened(group, square(place))), floor)
            acceleration = along(acceleration, place, -mass / distance**3)
            potential += mass / distance
    row = row_of(group, a)
    put_vector(table, row + NEAR, acceleration)
    table[row + NEAR + 3] = potential


@routine
def kick(group: Group) -> None:
    """With the accelerations in KICK."""
    time = group.settings[SOFT_TIME]
    scatter(group)
    for a in range(0, group.end, ROW):
        add_to(group.reals, a + V, vector_at(group.reals, a + KICK), time)
    tie_up(group, STEPS_IN_A_FAST_ORBIT * group.settings[DT], time)
