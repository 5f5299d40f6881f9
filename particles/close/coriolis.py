"""The Coriolis force of a frame that turns about z, for half a step before and after a drift.

On a lone body it only turns the velocity. Done to the members of a tight binary at random phases, that would
make its eccentricity wander. So within a tie the drift is at inertial velocities, and the whole orbit turns.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from motes.backend.marks import Flat, Vector, helper, routine
from motes.particles.close.group import DT, FRAME_V, NODE, NODE_V, NODE_X, OMEGA, ROW, TURN, Group, V, X
from motes.particles.close.nodes import join_ties
from motes.particles.close.vectors import along, difference, minus
from motes.particles.vectors import plus, put_vector, vector_at


class Turn(NamedTuple):
    omega: float
    time: float  # half a step
    cos: float  # of the frame's angle in that time
    sin: float


def half_turn(omega: float, dt: float) -> Turn:
    angle = omega * dt / 2
    return Turn(omega, dt / 2, math.cos(angle), math.sin(angle))


@helper
def turn_of(settings: Flat) -> Turn:
    return Turn(settings[OMEGA], 0.5 * settings[DT], settings[TURN], settings[TURN + 1])


@helper
def _rotated(turn: Turn, a: Vector) -> Vector:
    return turn.cos * a[0] + turn.sin * a[1], turn.cos * a[1] - turn.sin * a[0], a[2]


@helper
def turned_velocity(turn: Turn, velocity: Vector) -> Vector:
    return _rotated(turn, _rotated(turn, velocity))


@helper
def turned_orbit(turn: Turn, place: Vector, velocity: Vector, is_before: bool) -> tuple[Vector, Vector]:
    """About a centre of mass. This brings the centrifugal force with it, so that is taken out of the kick."""
    if not is_before:
        place, velocity = _rotated(turn, place), _rotated(turn, velocity)
    velocity = along(velocity, (-place[1], place[0], 0.0), turn.omega if is_before else -turn.omega)
    velocity = along(velocity, (place[0], place[1], 0.0), -turn.omega * turn.omega * turn.time)
    return (_rotated(turn, place), _rotated(turn, velocity)) if is_before else (place, velocity)


@routine
def turn_group(group: Group, is_before: bool) -> None:
    reals, turn, frame = group.reals, turn_of(group.settings), vector_at(group.notes, FRAME_V)
    if turn.omega == 0.0:
        return
    join_ties(group)
    for a in range(0, group.end, ROW):
        node = group.links[a + NODE]
        place, velocity = difference(reals, a + X, node + NODE_X), difference(reals, a + V, node + NODE_V)
        place, velocity = turned_orbit(turn, place, velocity, is_before)
        common = minus(turned_velocity(turn, plus(frame, vector_at(reals, node + NODE_V))), frame)
        put_vector(reals, a + X, plus(vector_at(reals, node + NODE_X), place))
        put_vector(reals, a + V, plus(common, velocity))
