"""A node's members as the regularised integrator holds them: joined by a minimum spanning tree.

The variables are the tree's edges, so a close pair loses no digits however far it is from the others. Each
member but the first owns the edge from its parent. See Rantala et al. (2020), MNRAS 492, 4131.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from motes.backend.marks import Flat, Vector, helper, routine
from motes.particles.close.group import MOST_IN_A_CLUMP as MOST
from motes.particles.close.group import NONE, Group
from motes.particles.close.vectors import ZERO, add_to, along, square
from motes.particles.vectors import plus, put_vector, times, vector_at

# The state, which comes first among the reals. Its time counts from the start of a step.
ELAPSED, BINDING, EDGES = 0, 1, 2
EDGE_X, EDGE_V = 0, 3
STATE = EDGES + 6 * MOST
COLUMNS = 8
START, CHANGE, TABLE = STATE, 2 * STATE, 3 * STATE
CLOCK = TABLE + COLUMNS * STATE  # the time at the start of the step, within the nodes' span
CUSHION = CLOCK + 1
# The reals of a member.
_MEMBERS = CLOCK + 2
MASS, WEIGHT = 0, 1  # a massless body still has a weight in the time transformation
SLOWNESS, ORBIT_ENERGY = 2, 3  # of its binary: 1 / kappa, and 1 / a when kappa was chosen
PLACE, RATE = 4, 7  # from the centre of mass
LAG = 10  # its rate less its velocity
PULL, POWER = 13, 16  # its acceleration, and the change of BINDING per distance that it moves
_MEMBER = 19
# For each pair, the first's place and velocity from the second.
_PAIRS = _MEMBERS + _MEMBER * MOST
REALS = _PAIRS + 6 * MOST * MOST

# The links, each with an entry per member. The nodes that perturb the clump follow them.
GROUP_ROW, PARENT, PARTNER, ORDER, PERTURBERS = (MOST * each for each in range(5))


class Clump(NamedTuple):
    group: Group
    reals: Flat
    links: Flat
    node: int
    members: int
    perturbers: int


@helper
def edge(i: int) -> int:
    return EDGES + 6 * i


@helper
def member(i: int) -> int:
    return _MEMBERS + _MEMBER * i


@helper
def pair(clump: Clump, i: int, j: int) -> int:
    return _PAIRS + 6 * (i * clump.members + j)


@helper
def is_slowed(clump: Clump, i: int) -> bool:
    """Whether the member's edge is a slowed binary."""
    return clump.links[PARTNER + i] == clump.links[PARENT + i]  # type: ignore[no-any-return]


@helper
def separation(clump: Clump, i: int, j: int, part: int) -> Vector:
    """Summed along the tree. Pairs must be asked for in the tree's order, with j before i."""
    reals = clump.reals
    parent = clump.links[PARENT + i]
    apart = plus(vector_at(reals, edge(i) + part), vector_at(reals, pair(clump, parent, j) + part))
    put_vector(reals, pair(clump, i, j) + part, apart)
    put_vector(reals, pair(clump, j, i) + part, times(-1.0, apart))
    return apart


@routine
def separate_all(clump: Clump) -> None:
    for later in range(1, clump.members):
        for earlier in range(later):
            for part in (EDGE_X, EDGE_V):
                separation(clump, clump.links[ORDER + later], clump.links[ORDER + earlier], part)


@routine
def grow_tree(clump: Clump) -> None:
    """By Prim's method, from the separations of all pairs."""
    reals, links = clump.reals, clump.links
    for i in range(clump.members):
        links[ORDER + i], links[PARENT + i] = i, 0
    links[PARENT] = NONE - 1  # equal to no partner
    for place in range(1, clump.members):
        newest, best, least = links[ORDER + place - 1], place, inf
        for waiting in range(place, clump.members):
            i = links[ORDER + waiting]
            length = square(vector_at(reals, pair(clump, i, links[PARENT + i])))
            to_newest = square(vector_at(reals, pair(clump, i, newest)))
            if to_newest < length:
                length, links[PARENT + i] = to_newest, newest
            if length < least:
                best, least = waiting, length
        i = links[ORDER + best]
        links[ORDER + best] = links[ORDER + place]
        links[ORDER + place] = i
        for at in range(6):
            reals[edge(i) + at] = reals[pair(clump, i, links[PARENT + i]) + at]


@routine
def centre(clump: Clump, part: int, into: int) -> None:
    """The members' places or velocities from their centre of mass."""
    reals, links = clump.reals, clump.links
    put_vector(reals, member(0) + into, ZERO)
    mass, moment = reals[member(0) + MASS], ZERO
    for place in range(1, clump.members):
        i = links[ORDER + place]
        value = plus(vector_at(reals, member(links[PARENT + i]) + into), vector_at(reals, edge(i) + part))
        put_vector(reals, member(i) + into, value)
        mass, moment = mass + reals[member(i) + MASS], along(moment, value, reals[member(i) + MASS])
    for i in range(clump.members):
        add_to(reals, member(i) + into, moment, -1.0 / mass)


@helper
def add_to_edges(clump: Clump, part: int, values: int, factor: float) -> None:
    """What is given for each member."""
    reals = clump.reals
    for i in range(1, clump.members):
        own, parents = (
            vector_at(reals, member(i) + values),
            vector_at(reals, member(clump.links[PARENT + i]) + values),
        )
        add_to(reals, edge(i) + part, along(own, parents, -1.0), factor)


@helper
def share_out(clump: Clump, i: int, into: int, change: Vector) -> None:
    """A change of the member's edge, as changes of its two ends that keep their centre of mass."""
    reals, own, parents = clump.reals, member(i), member(clump.links[PARENT + i])
    mass = reals[own + MASS] + reals[parents + MASS]
    put_vector(reals, own + into, times(reals[parents + MASS] / mass, change))
    put_vector(reals, parents + into, times(-reals[own + MASS] / mass, change))
