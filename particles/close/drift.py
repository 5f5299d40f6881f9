"""The hard drift of a group: its nodes take Hermite steps, each of its own length."""

from __future__ import annotations

from math import inf, sqrt

from motes.backend.marks import helper, routine
from motes.particles.close.changeover import hard_weight
from motes.particles.close.copies import move_frame
from motes.particles.close.coriolis import turn_group
from motes.particles.close.group import (
    ACCELERATION,
    COUNT,
    DT,
    ETA,
    FAILED,
    INNER_SPEED,
    INNER_TIME,
    JERK,
    NEW_ACCELERATION,
    NEW_JERK,
    NEXT,
    NODE_M,
    NODE_V,
    NODE_X,
    NONE,
    OFFSET,
    PREDICTED_V,
    PREDICTED_X,
    ROW,
    SIZE,
    SLOWED_V,
    SPAN,
    STEP,
    TIME,
    TIME_SCALE,
    WORK,
    Group,
    M,
    fail,
    is_node,
    is_out_of_reach,
    pair_radius,
    predict,
    softened,
)
from motes.particles.close.hermite import SHORTEST_STEP, block_step, corrected, pull_and_jerk, squared_rate
from motes.particles.close.inner import advance_inner, is_resolved
from motes.particles.close.regroup import has_spread, regroup, should_join, unfold
from motes.particles.close.vectors import ZERO, along, difference, square
from motes.particles.vectors import put_vector, vector_at


@helper
def _resolution(group: Group, node: int, other: int, squared: float, now: float) -> float:
    """1 if the node's members count one by one, and then they are brought up to date. Otherwise 0."""
    if not is_resolved(group, node, other, squared):
        return 0.0
    if group.reals[node + INNER_TIME] < now:
        advance_inner(group, node, now)
    return 1.0


@helper
def _squared_ripple(group: Group, node: int, squared: float) -> float:
    """The rate of the ripple that a clump's inner motion adds to a force, discounted for its distance."""
    reals = group.reals
    return 0.25 * reals[node + INNER_SPEED] ** 2 / (reals[node + SIZE] * sqrt(squared))  # type: ignore[no-any-return]


@routine
def _pull(group: Group, a: int, now: float) -> bool:
    """The node's new acceleration, jerk and time scale. Says if it has come too close to another."""
    reals, links = group.reals, group.links
    acceleration, jerk, rate, is_crowded = ZERO, ZERO, 0.0, False
    for b in range(0, group.end, ROW):
        if b == a or not is_node(group, b):
            continue
        apart = difference(reals, b + PREDICTED_X, a + PREDICTED_X)
        moving, between = difference(reals, b + PREDICTED_V, a + PREDICTED_V), square(apart)
        if is_out_of_reach(group, a, b, between):
            rate = max(rate, square(moving) / between)
            continue
        own_detail, other_detail = (
            _resolution(group, a, b, between, now),
            _resolution(group, b, a, between, now),
        )
        nearest, one = inf, a
        while one != NONE:
            share, other = reals[one + M] / reals[a + NODE_M] if links[a + COUNT] > 1 else 1.0, b
            own_place = along(apart, vector_at(reals, one + OFFSET), -own_detail)
            own_velocity = along(moving, vector_at(reals, one + SLOWED_V), -own_detail)
            while other != NONE:
                place = along(own_place, vector_at(reals, other + OFFSET), other_detail)
                squared, radius = softened(group, square(place)), pair_radius(group, one, other)
                nearest = min(nearest, squared)
                if squared < radius * radius:
                    velocity = along(own_velocity, vector_at(reals, other + SLOWED_V), other_detail)
                    weight, slope = hard_weight(sqrt(squared), radius)
                    pull, change = pull_and_jerk(place, velocity, squared, weight, slope)
                    acceleration = along(acceleration, pull, share * reals[other + M])
                    jerk = along(jerk, change, share * reals[other + M])
                    is_crowded = is_crowded or should_join(group, one, other, squared, between)
                other = links[other + NEXT]
            one = links[one + NEXT]
        rate = max(rate, squared_rate(reals[a + NODE_M] + reals[b + NODE_M], nearest, square(moving)))
        if own_detail > 0.0:
            rate = max(rate, _squared_ripple(group, a, nearest))
        if other_detail > 0.0:
            rate = max(rate, _squared_ripple(group, b, nearest))
    put_vector(reals, a + NEW_ACCELERATION, acceleration)
    put_vector(reals, a + NEW_JERK, jerk)
    reals[a + TIME_SCALE] = 1.0 / sqrt(rate)
    group.notes[WORK] += group.end // ROW
    return is_crowded


@helper
def _correct(group: Group, a: int, now: float) -> None:
    reals, span = group.reals, group.notes[SPAN]
    x, v = vector_at(reals, a + NODE_X), vector_at(reals, a + NODE_V)
    old, new = vector_at(reals, a + ACCELERATION), vector_at(reals, a + NEW_ACCELERATION)
    jerk, time = vector_at(reals, a + NEW_JERK), (now - reals[a + TIME]) * span
    x, v = corrected(x, v, old, vector_at(reals, a + JERK), new, jerk, time)
    put_vector(reals, a + NODE_X, x)
    put_vector(reals, a + NODE_V, v)
    put_vector(reals, a + ACCELERATION, new)
    put_vector(reals, a + JERK, jerk)
    reals[a + TIME] = now
    reals[a + STEP] = block_step(reals[a + STEP], now, group.settings[ETA] * reals[a + TIME_SCALE] / span)
    if reals[a + STEP] < SHORTEST_STEP:
        fail(group, a)


@helper
def _is_due(group: Group, a: int, now: float, is_for_all: bool) -> bool:
    return is_node(group, a) and (is_for_all or group.reals[a + TIME] + group.reals[a + STEP] == now)


@routine
def _step_nodes(group: Group, now: float, is_for_all: bool) -> bool:
    """Says if the clumps should be chosen anew."""
    reals, is_outdated = group.reals, False
    for a in range(0, group.end, ROW):
        if is_node(group, a):
            place, velocity = predict(group, a, now * group.notes[SPAN])
            put_vector(reals, a + PREDICTED_X, place)
            put_vector(reals, a + PREDICTED_V, velocity)
    for a in range(0, group.end, ROW):
        if _is_due(group, a, now, is_for_all):
            if group.links[a + COUNT] > 1 and reals[a + INNER_TIME] < now:
                advance_inner(group, a, now)
            is_outdated = _pull(group, a, now) or has_spread(group, a) or is_outdated
    for a in range(0, group.end, ROW):
        if _is_due(group, a, now, is_for_all):
            _correct(group, a, now)
    return is_outdated


@helper
def _begin(group: Group, span: float) -> None:
    reals = group.reals
    regroup(group)
    group.notes[SPAN] = span
    for a in range(0, group.end, ROW):
        reals[a + TIME], reals[a + INNER_TIME], reals[a + STEP], reals[a + TIME_SCALE] = 0.0, 0.0, 1.0, inf
        put_vector(reals, a + ACCELERATION, ZERO)
        put_vector(reals, a + JERK, ZERO)
    for a in range(0, group.end, ROW):
        if is_node(group, a) and 1 < group.links[a + COUNT] < group.end // ROW:
            advance_inner(group, a, 0.0)  # the first jerks need the slow-downs
    _step_nodes(group, 0.0, True)


@routine
def drift(group: Group) -> None:
    """By a whole step."""
    reals, left = group.reals, group.settings[DT]
    turn_group(group, True)
    while left > 0.0 and group.notes[FAILED] == 0.0:
        _begin(group, left)
        now = 0.0
        while now < 1.0 and group.notes[FAILED] == 0.0:
            now = 1.0
            for a in range(0, group.end, ROW):
                if is_node(group, a):
                    now = min(now, reals[a + TIME] + reals[a + STEP])
            if _step_nodes(group, now, False) and now < 1.0:
                _step_nodes(group, now, True)
                break
        unfold(group)
        left *= 1.0 - now
    turn_group(group, False)
    move_frame(group, group.settings[DT])
