"""Which members of a group are regularised together, as a clump."""

from __future__ import annotations

from motes.backend.marks import helper, routine
from motes.particles.close.changeover import CLOSE
from motes.particles.close.group import (
    CLUMPING,
    COUNT,
    DT,
    FIRST_SIZE,
    FLOOR,
    HAS_MATES,
    INNER_V,
    IS_TIE,
    LABEL,
    MOST_IN_A_CLUMP,
    NEXT,
    NODE,
    NODE_RADIUS,
    NODE_V,
    NODE_X,
    NONE,
    OFFSET,
    REGULAR_STEP,
    ROW,
    SIZE,
    SLOWED_V,
    Group,
    V,
    X,
    is_node,
    pair_radius,
    softened,
)
from motes.particles.close.inner import is_resolved, may_idle, measure
from motes.particles.close.nodes import join, relative_orbit, scatter
from motes.particles.close.ties import STEPS_IN_A_FAST_ORBIT, tie_up
from motes.particles.close.vectors import difference, square
from motes.particles.vectors import plus, put_vector, vector_at

_CROWD, _LEAST_CLUMPING = 10, 1e-7
_CAUTION = 1 / 0.6  # nodes ask to be joined only well within the distance at which they then are


@helper
def can_join(group: Group, a: int, b: int, squared: float) -> bool:
    """A stable multiple stays a point while it can, since in a clump all of its orbits are followed."""
    for node, other in ((a, b), (b, a)):
        if may_idle(group, node) and not is_resolved(group, node, other, squared):
            return False
    return group.links[a + COUNT] + group.links[b + COUNT] <= MOST_IN_A_CLUMP  # type: ignore[no-any-return]


@helper
def _members_are_close(group: Group, a: int, b: int, squared: float) -> bool:
    return squared < (group.notes[CLUMPING] * pair_radius(group, a, b)) ** 2  # type: ignore[no-any-return]


@helper
def _clumps_are_close(group: Group, a: int, b: int, squared: float) -> bool:
    """Each perturbs the other as a point, which fails if both are large."""
    return squared < 100.0 * group.reals[a + SIZE] * group.reals[b + SIZE]  # type: ignore[no-any-return]


@helper
def should_join(group: Group, one: int, other: int, members_squared: float, nodes_squared: float) -> bool:
    """For two members of different nodes."""
    a, b = group.links[one + NODE], group.links[other + NODE]
    return (
        _members_are_close(group, one, other, members_squared * _CAUTION)
        or _clumps_are_close(group, a, b, nodes_squared * _CAUTION)
    ) and can_join(group, a, b, nodes_squared * _CAUTION)


@helper
def has_spread(group: Group, node: int) -> bool:
    return group.links[node + IS_TIE] == 0 and group.reals[node + SIZE] > 2.0 * group.reals[node + FIRST_SIZE]  # type: ignore[no-any-return]


@routine
def _fold(group: Group, node: int) -> None:
    reals, member = group.reals, node
    while member != NONE:
        put_vector(reals, member + OFFSET, difference(reals, member + X, node + NODE_X))
        for at in (INNER_V, SLOWED_V):
            put_vector(reals, member + at, difference(reals, member + V, node + NODE_V))
        if reals[member + LABEL] != reals[node + LABEL]:
            group.links[node + IS_TIE] = 0
        member = group.links[member + NEXT]
    measure(group, node, 1.0)
    reals[node + FIRST_SIZE] = max(reals[node + SIZE], group.notes[CLUMPING] * reals[node + NODE_RADIUS])
    reals[node + REGULAR_STEP] = 0.0


@routine
def _clump_together(group: Group) -> int:
    """Gives the members of the largest clump that is no tie. Fast ties come first, so no limit parts them."""
    reals, links, largest = group.reals, group.links, 0
    scatter(group)
    if group.end > 2 * ROW:
        tie_up(group, STEPS_IN_A_FAST_ORBIT * group.settings[DT], 0.0)
        for a in range(0, group.end, ROW):
            if is_node(group, a) and links[a + COUNT] > 2:
                _fold(group, a)
    for one in range(0, group.end, ROW):
        for other in range(one + ROW, group.end, ROW):
            a, b = links[one + NODE], links[other + NODE]
            squared = softened(group, square(difference(reals, other + X, one + X)))
            if a != b and _members_are_close(group, one, other, squared) and can_join(group, a, b, squared):
                node = join(group, a, b)
                if reals[one + LABEL] != reals[other + LABEL]:
                    largest = max(largest, links[node + COUNT])
    for a in range(0, group.end, ROW):
        if is_node(group, a):
            _fold(group, a)
    for a in range(0, group.end, ROW):
        for b in range(a + ROW, group.end if links[a + COUNT] > 1 else 0, ROW):
            if not (is_node(group, a) and is_node(group, b)):
                continue
            squared = square(relative_orbit(group, a, b)[1])
            if _clumps_are_close(group, a, b, squared) and can_join(group, a, b, squared):
                _fold(group, join(group, a, b))
                largest = max(largest, links[a + COUNT])
    return largest


@routine
def regroup(group: Group) -> None:
    """In a crowd only the closer members join, since large clumps would perturb each other badly."""
    group.notes[CLUMPING] = CLOSE
    most = _CROWD if group.settings[FLOOR] > 0.0 else MOST_IN_A_CLUMP
    while _clump_together(group) > most and group.notes[CLUMPING] > _LEAST_CLUMPING:
        group.notes[CLUMPING] *= 0.25
    reals, links = group.reals, group.links
    for one in range(0, group.end, ROW):
        links[one + HAS_MATES] = 0
    for one in range(0, group.end, ROW):
        for other in range(one + ROW, group.end, ROW):
            if reals[one + LABEL] == reals[other + LABEL] and links[one + NODE] != links[other + NODE]:
                links[links[one + NODE] + HAS_MATES] = links[links[other + NODE] + HAS_MATES] = 1


@helper
def unfold(group: Group) -> None:
    reals = group.reals
    for member in range(0, group.end, ROW):
        node = group.links[member + NODE]
        put_vector(
            reals, member + X, plus(vector_at(reals, node + NODE_X), vector_at(reals, member + OFFSET))
        )
        put_vector(
            reals, member + V, plus(vector_at(reals, node + NODE_V), vector_at(reals, member + INNER_V))
        )
