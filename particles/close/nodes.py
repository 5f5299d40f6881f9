"""Gathering a group's members into nodes."""

from __future__ import annotations

from motes.backend.marks import Vector, helper, routine
from motes.particles.close.group import (
    ACCELERATION,
    COUNT,
    INNER_SPEED,
    IS_TIE,
    KICK,
    LABEL,
    NEXT,
    NODE,
    NODE_M,
    NODE_RADIUS,
    NODE_V,
    NODE_X,
    NONE,
    RADIUS,
    ROW,
    SIZE,
    Group,
    M,
    V,
    X,
    is_node,
)
from motes.particles.close.vectors import add_to, difference
from motes.particles.vectors import put_vector, vector_at


@routine
def scatter(group: Group) -> None:
    """Every member becomes a node of its own."""
    reals, links = group.reals, group.links
    for a in range(0, group.end, ROW):
        links[a + NODE], links[a + NEXT], links[a + COUNT], links[a + IS_TIE] = a, NONE, 1, 1
        reals[a + NODE_M], reals[a + NODE_RADIUS] = reals[a + M], reals[a + RADIUS]
        reals[a + SIZE] = reals[a + INNER_SPEED] = 0.0
        put_vector(reals, a + NODE_X, vector_at(reals, a + X))
        put_vector(reals, a + NODE_V, vector_at(reals, a + V))
        put_vector(reals, a + ACCELERATION, vector_at(reals, a + KICK))


@routine
def join(group: Group, one: int, other: int) -> int:
    """Makes one node of two, and gives it."""
    reals, links = group.reals, group.links
    a, b = min(one, other), max(one, other)
    reals[a + NODE_M] += reals[b + NODE_M]
    for at in (NODE_X, NODE_V, ACCELERATION):
        add_to(reals, a + at, difference(reals, b + at, a + at), reals[b + NODE_M] / reals[a + NODE_M])
    for at in (NODE_RADIUS, SIZE, INNER_SPEED):
        reals[a + at] = max(reals[a + at], reals[b + at])
    links[a + COUNT] += links[b + COUNT]
    member = a
    while links[member + NEXT] != NONE:
        member = links[member + NEXT]
    links[member + NEXT] = member = b
    while member != NONE:
        links[member + NODE] = a
        member = links[member + NEXT]
    return a


@routine
def join_ties(group: Group) -> None:
    """Every tie becomes a node, and so does every other member."""
    scatter(group)
    for one in range(0, group.end, ROW):
        for other in range(one + ROW, group.end if is_node(group, one) else 0, ROW):
            if group.reals[one + LABEL] == group.reals[other + LABEL]:
                join(group, one, other)


@helper
def relative_orbit(group: Group, a: int, b: int) -> tuple[float, Vector, Vector]:
    """The nodes' mass together, and the place and velocity of the second from the first."""
    reals = group.reals
    mass = reals[a + NODE_M] + reals[b + NODE_M]
    return mass, difference(reals, b + NODE_X, a + NODE_X), difference(reals, b + NODE_V, a + NODE_V)
