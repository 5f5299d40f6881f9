"""The motion within a node of several members: along an ellipse, or regularised."""

from __future__ import annotations

from math import copysign, inf, sqrt

from motes.backend.marks import helper, routine
from motes.particles.close.clump import (
    BINDING,
    CLOCK,
    CUSHION,
    EDGE_V,
    EDGE_X,
    ELAPSED,
    GROUP_ROW,
    LAG,
    MASS,
    PARENT,
    PARTNER,
    PERTURBERS,
    PLACE,
    PULL,
    RATE,
    SLOWNESS,
    WEIGHT,
    Clump,
    centre,
    edge,
    grow_tree,
    is_slowed,
    member,
    pair,
    separate_all,
)
from motes.particles.close.extrapolation import extrapolate
from motes.particles.close.group import (
    COUNT,
    DT,
    FLOOR,
    INNER_SPEED,
    INNER_TIME,
    INNER_V,
    IS_TIE,
    KEPLER,
    NEXT,
    NODE_M,
    NODE_RADIUS,
    NONE,
    OFFSET,
    REGULAR_STEP,
    ROW,
    SIZE,
    SLOW_DOWN,
    SLOWED_V,
    SPAN,
    STABLE_COUNT,
    Group,
    M,
    fail,
    is_node,
    is_out_of_reach,
    predict,
    softened,
)
from motes.particles.close.hermite import squared_rate
from motes.particles.close.kepler import axis_and_apocentre, kepler_drift
from motes.particles.close.regular import kinetic_energy, potential_depth
from motes.particles.close.slow_down import release, slow
from motes.particles.close.vectors import ZERO, add_to, closest_approach, difference, minus, square
from motes.particles.vectors import put_vector, times, vector_at

_REACH = 200.0  # in sizes of a tie. An equal mass beyond it perturbs by less than 3e-7.
# A stable multiple beyond that reach of all others takes so many steps in a global one, and skips the rest.
_STABLE_REACH, _STABLE_STEPS = 10.0, 24.0
_MOST_REFUSALS, _MOST_IDLE_STEPS = 60, 10_000  # in a row. An idle step is too short to change the time.


@helper
def may_idle(group: Group, node: int) -> bool:
    """Whether it is a fast, stable multiple in a cluster, which could go round for ever."""
    is_allowed = group.settings[SLOW_DOWN] > 0.0 and group.settings[FLOOR] > 0.0
    is_allowed = is_allowed and group.links[node + IS_TIE] == 1
    count: int = group.links[node + COUNT]
    return is_allowed and count > 2 and count == group.links[node + STABLE_COUNT]


@helper
def is_resolved(group: Group, node: int, other: int, squared: float) -> bool:
    """Whether the node's members feel the other node one by one, and it feels them, at this distance."""
    reals, links = group.reals, group.links
    if links[node + COUNT] == 1 or links[node + IS_TIE] == 0:
        return links[node + COUNT] > 1  # type: ignore[no-any-return]
    heavier = max(reals[other + NODE_M] / reals[node + NODE_M], 1.0)
    reach = (_STABLE_REACH if may_idle(group, node) else _REACH) * reals[node + SIZE]
    return (squared / reach**2) ** 3 < heavier * heavier  # type: ignore[no-any-return]


@routine
def measure(group: Group, node: int, slowness: float) -> None:
    """The node's size and inner speed. A binary's are those of its whole orbit."""
    reals, links = group.reals, group.links
    size = speed = 0.0
    row = node
    while row != NONE:
        size = max(size, 2.0 * sqrt(square(vector_at(reals, row + OFFSET))))
        speed = max(speed, 2.0 * sqrt(square(vector_at(reals, row + SLOWED_V))))
        row = links[row + NEXT]
    if may_idle(group, node):
        size = max(size, reals[node + SIZE])
    elif links[node + COUNT] == 2 and links[node + IS_TIE] == 1:
        other, mass = links[node + NEXT], reals[node + NODE_M]
        place, velocity = (
            difference(reals, other + OFFSET, node + OFFSET),
            difference(reals, other + INNER_V, node + INNER_V),
        )
        axis, apocentre = axis_and_apocentre(mass, place, velocity)
        if apocentre < 2.0 * reals[node + NODE_RADIUS]:
            size, speed = apocentre, slowness * apocentre * sqrt(mass / axis**3)
    reals[node + SIZE], reals[node + INNER_SPEED] = size, speed


@helper
def _list_perturbers(group: Group, node: int, start: float, end: float) -> int:
    count = 0
    own_place, own_velocity = predict(group, node, end)
    for other in range(0, group.end, ROW):
        if other != node and is_node(group, other):
            place, velocity = predict(group, other, end)
            least = closest_approach(minus(place, own_place), minus(own_velocity, velocity), end - start)
            if not is_out_of_reach(group, node, other, least) and is_resolved(group, node, other, least):
                group.clump_links[PERTURBERS + count] = other
                count += 1
    return count


@helper
def _follow_ellipse(group: Group, node: int, time: float) -> None:
    reals, other, mass = group.reals, group.links[node + NEXT], group.reals[node + NODE_M]
    place, velocity = (
        difference(reals, other + OFFSET, node + OFFSET),
        difference(reals, other + INNER_V, node + INNER_V),
    )
    place, velocity = kepler_drift(mass, place, velocity, time)
    for row, share in ((node, -reals[other + M] / mass), (other, reals[node + M] / mass)):
        put_vector(reals, row + OFFSET, times(share, place))
        put_vector(reals, row + INNER_V, times(share, velocity))
        put_vector(reals, row + SLOWED_V, times(share, velocity))


@routine
def _take_up(clump: Clump) -> bool:
    """Says if a member is massless."""
    rows, reals, links = clump.group.reals, clump.reals, clump.links
    row, has_massless = clump.node, False
    for i in range(clump.members):
        links[GROUP_ROW + i], links[PARTNER + i] = row, NONE
        mass = reals[member(i) + MASS] = rows[row + M]
        reals[member(i) + WEIGHT] = mass if mass > 0.0 else rows[clump.node + NODE_M] / (clump.members - 1)
        reals[member(i) + SLOWNESS] = 1.0
        put_vector(reals, member(i) + LAG, ZERO)
        row, has_massless = clump.group.links[row + NEXT], has_massless or mass == 0.0
    for i in range(clump.members):
        for j in range(clump.members):
            own, other = links[GROUP_ROW + i], links[GROUP_ROW + j]
            put_vector(reals, pair(clump, i, j) + EDGE_X, difference(rows, own + OFFSET, other + OFFSET))
            put_vector(reals, pair(clump, i, j) + EDGE_V, difference(rows, own + INNER_V, other + INNER_V))
    for at in range(edge(1)):
        reals[at] = 0.0
    grow_tree(clump)
    return has_massless


@routine
def _put_down(clump: Clump) -> None:
    kinetic_energy(clump)
    centre(clump, EDGE_X, PLACE)
    centre(clump, EDGE_V, PULL)
    for i in range(clump.members):
        for source, target in ((PLACE, OFFSET), (PULL, INNER_V), (RATE, SLOWED_V)):
            put_vector(
                clump.group.reals,
                clump.links[GROUP_ROW + i] + target,
                vector_at(clump.reals, member(i) + source),
            )


@helper
def _shortest_time_scale(clump: Clump) -> float:
    reals, rate = clump.reals, 0.0
    for i in range(1, clump.members):
        own, parents = member(i), member(clump.links[PARENT + i])
        squared = softened(clump.group, square(vector_at(reals, edge(i) + EDGE_X)))
        mass = (reals[own + MASS] + reals[parents + MASS]) * (
            reals[own + SLOWNESS] ** 2 if is_slowed(clump, i) else 1.0
        )
        rate = max(rate, squared_rate(mass, squared, square(difference(reals, own + RATE, parents + RATE))))
    return 1.0 / sqrt(rate)


@helper
def _restore_energy(clump: Clump) -> None:
    """Near a pericentre B knows the energy far better than the state does, but only the state is kept."""
    reals, kinetic = clump.reals, kinetic_energy(clump)
    if kinetic > 2.0 * abs(reals[BINDING]):
        excess = 0.5 * (potential_depth(clump) - kinetic - reals[BINDING]) / kinetic
        for i in range(1, clump.members):
            add_to(reals, edge(i) + EDGE_V, vector_at(reals, edge(i) + EDGE_V), excess)


@routine
def _integrate(clump: Clump, start: float, end: float) -> None:
    """Regularised steps come near the end, from either side, and one in plain time lands on it."""
    reals, regular_at = clump.reals, clump.node + REGULAR_STEP
    has_massless = _take_up(clump)
    left, longest, is_new = end - start, inf, True
    refusals = idle = 0
    allowed = inf
    if clump.perturbers == 0 and may_idle(clump.group, clump.node):
        allowed = _STABLE_STEPS * left / clump.group.settings[DT]
    while True:
        reals[CLOCK], reals[ELAPSED] = end - left, 0.0
        is_new = release(clump) or is_new
        if clump.members > 2:
            separate_all(clump)
            grow_tree(clump)
        is_new = slow(clump) or is_new
        if left == 0.0:
            if not is_new:
                _restore_energy(clump)
            break
        kinetic, depth = kinetic_energy(clump), potential_depth(clump)
        if is_new:
            reals[BINDING], is_new = depth - kinetic, has_massless
        # Without it, T + B would lose its digits once the members fly apart.
        reals[CUSHION] = 0.1 * max(kinetic - depth, 0.0)
        pace, time_scale = depth + reals[CUSHION], _shortest_time_scale(clump)
        if refusals == 0 and abs(left) <= 0.3 * time_scale:
            growth = extrapolate(clump, left, True)
            left = 0.0 if growth > 0.0 else left
        else:
            regular = (
                clump.group.reals[regular_at]
                if clump.group.reals[regular_at] > 0.0
                else 0.5 * pace * time_scale
            )
            step = min(regular, abs(left) * pace, longest)
            growth = extrapolate(clump, copysign(step, left), False)
            if growth == 0.0 or step == regular:
                clump.group.reals[regular_at] = step * (growth if growth > 0.0 else 0.4)
            if abs(reals[ELAPSED]) > abs(left):
                longest = 0.5 * step
            idle = idle + 1 if left - reals[ELAPSED] == left else 0
            left -= reals[ELAPSED]
        allowed -= 1.0
        left = left if allowed > -1.0 else 0.0
        refusals = 0 if growth > 0.0 else refusals + 1
        if refusals > _MOST_REFUSALS or idle > _MOST_IDLE_STEPS:
            fail(clump.group, clump.node)
            break
    _put_down(clump)


@routine
def advance_inner(group: Group, node: int, now: float) -> None:
    """To a fraction of the span. The other nodes go by their predictions."""
    reals, links = group.reals, group.links
    start, end = reals[node + INNER_TIME] * group.notes[SPAN], now * group.notes[SPAN]
    members, perturbers = links[node + COUNT], _list_perturbers(group, node, start, end)
    slowness = 1.0
    if members == 2 and links[node + IS_TIE] == 1 and perturbers == 0 and group.settings[KEPLER] == 1.0:
        if end > start:
            _follow_ellipse(group, node, end - start)
    else:
        _integrate(Clump(group, group.clump, group.clump_links, node, members, perturbers), start, end)
        slowness = group.clump[member(0) + SLOWNESS]
    reals[node + INNER_TIME] = now
    measure(group, node, slowness)
