"""Ties: binaries and multiples that are bound, small and little disturbed."""

from __future__ import annotations

from math import acos, inf, pi, sqrt

from motes.backend.marks import Flat, Vector, helper, routine
from motes.backend.vocabulary import floor
from motes.particles.bodies import ORBIT, STRAY
from motes.particles.close.changeover import CLOSE
from motes.particles.close.copies import radius_of, row_of
from motes.particles.close.group import (
    ACCELERATION,
    AXIS,
    CHANGEOVER,
    COUNT,
    DT,
    INNER_SPEED,
    MEAN_MASS,
    NEXT,
    NODE,
    NODE_M,
    NODE_RADIUS,
    NODE_V,
    NODE_X,
    NONE,
    PASSING_RATE,
    PASSING_WEIGHT,
    ROW,
    SIZE,
    SOFTENING,
    SPIN,
    STABLE_COUNT,
    Group,
    M,
    V,
    X,
    is_node,
)
from motes.particles.close.kepler import axis_and_apocentre, inverse_axis, period
from motes.particles.close.nodes import join, relative_orbit
from motes.particles.close.vectors import add_to, along, closest_approach, difference, minus, square
from motes.particles.vectors import cross, dot, put_vector, times, vector_at

STEPS_IN_A_FAST_ORBIT = 5.0
_MOST_IN_A_TIE = 16
_HEAVIEST_PASSING = 10.0
_MOST_DISTURBANCE = 0.25  # the tide at the apocentre, over the pair's own pull


@helper
def _most_attractive(group: Group, a: int) -> int:
    best, strongest = NONE, 0.0
    for b in range(0, group.end, ROW):
        if b != a and is_node(group, b) and group.reals[b + NODE_M] > 0.0:
            mass, place, _ = relative_orbit(group, a, b)
            strength = mass * mass / square(place) ** 3
            if strength > strongest:
                best, strongest = b, strength
    return best


@helper
def _any_bound(group: Group, longest_period: float) -> bool:
    """Whether some pair might be a tie. Mostly none is, and this test is far quicker than the search."""
    reals, fastest = group.reals, (2.0 * pi / longest_period) ** 2
    for a in range(0, group.end, ROW):
        for b in range(a + ROW, group.end, ROW):
            mass, place, velocity = relative_orbit(group, a, b)
            squared, radius = square(place), max(reals[a + NODE_RADIUS], reals[b + NODE_RADIUS])
            is_bound = squared * square(velocity) ** 2 <= 4.0 * mass * mass
            # No orbit reaches beyond twice its axis.
            if is_bound & (squared <= radius * radius) & (squared**3 * fastest**2 <= 64.0 * mass * mass):
                return True
    return False


@helper
def _is_isolated(group: Group, a: int, b: int, apocentre: float) -> bool:
    reals = group.reals
    mass, place, _ = relative_orbit(group, a, b)
    centre = along(vector_at(reals, a + NODE_X), place, reals[b + NODE_M] / mass)
    tide = 0.0
    for other in range(0, group.end, ROW):
        if other != a and other != b and is_node(group, other):
            tide += (
                2.0
                * reals[other + NODE_M]
                / sqrt(square(minus(vector_at(reals, other + NODE_X), centre))) ** 3
            )
    return tide * apocentre**3 < _MOST_DISTURBANCE * mass


@helper
def _shift(group: Group, node: int, place: Vector, velocity: Vector, factor: float) -> None:
    member = node
    while member != NONE:
        add_to(group.reals, member + X, place, factor)
        add_to(group.reals, member + V, velocity, factor)
        member = group.links[member + NEXT]


@helper
def _keep_axis(group: Group, a: int, b: int, kick_time: float) -> None:
    """Kicks that are rarer than an orbit would make its energy wander, though a slow tide leaves it be.

    So the kicked orbit is scaled to its former size. Its new shape and plane stay.
    """
    reals = group.reals
    mass, place, velocity = relative_orbit(group, a, b)
    kick = times(kick_time, difference(reals, b + ACCELERATION, a + ACCELERATION))
    gain = dot(along(kick, velocity, 2.0), kick) / (mass * inverse_axis(mass, place, velocity))
    if abs(gain) < 0.5:
        place, velocity = times(-gain, place), times(1.0 / sqrt(1.0 - gain) - 1.0, along(velocity, kick, 1.0))
        _shift(group, a, place, velocity, -reals[b + NODE_M] / mass)
        _shift(group, b, place, velocity, reals[a + NODE_M] / mass)


@helper
def _is_stable(
    group: Group, inner: int, mass: float, pericentre: float, eccentricity: float, spin: Vector
) -> bool:
    """Within that outer orbit, by the criterion of Mardling and Aarseth (2001)."""
    reals, links = group.reals, group.links
    if links[inner + COUNT] == 1:
        return reals[inner + M] > 0.0  # type: ignore[no-any-return]
    own = vector_at(reals, inner + SPIN)
    tilt = acos(max(min(dot(own, spin) / sqrt(square(own) * square(spin)), 1.0), -1.0))
    crowding = mass / reals[inner + NODE_M] * (1.0 + eccentricity) / sqrt(1.0 - eccentricity)
    least = 2.8 * crowding**0.4 * (1.0 - 0.3 * tilt / pi) * reals[inner + AXIS]
    return links[inner + STABLE_COUNT] > 0 and pericentre > least  # type: ignore[no-any-return]


@helper
def _tie(group: Group, a: int, b: int, axis: float, apocentre: float) -> None:
    reals, links = group.reals, group.links
    mass, place, velocity = relative_orbit(group, a, b)
    spin, is_stable = cross(place, velocity), True
    for inner in (a, b):
        is_stable = is_stable and _is_stable(
            group, inner, mass, 2.0 * axis - apocentre, apocentre / axis - 1.0, spin
        )
        links[inner + STABLE_COUNT] = 0
    node = join(group, a, b)
    links[node + STABLE_COUNT] = links[node + COUNT] if is_stable else 0
    reals[node + SIZE] += apocentre
    reals[node + INNER_SPEED] = max(reals[node + INNER_SPEED], sqrt(mass / axis))
    reals[node + AXIS] = axis
    put_vector(reals, node + SPIN, spin)


@routine
def tie_up(group: Group, longest_period: float, kick_time: float) -> None:
    """Joins the nodes pair by pair, from the inside out. Those that were kicked keep their orbits' sizes."""
    reals, links = group.reals, group.links
    for a in range(0, group.end, ROW):
        links[a + STABLE_COUNT] = 0
    if group.settings[SOFTENING] > 0.0 or not _any_bound(group, longest_period):
        return
    # From the last, so that a planet joins its star before the star joins another.
    a = group.end
    while a > 0:
        a -= ROW
        b = _most_attractive(group, a) if is_node(group, a) else NONE
        if b == NONE or links[a + COUNT] + links[b + COUNT] > _MOST_IN_A_TIE:
            continue
        mass, place, velocity = relative_orbit(group, a, b)
        axis, apocentre = axis_and_apocentre(mass, place, velocity)
        is_small = apocentre < max(reals[a + NODE_RADIUS], reals[b + NODE_RADIUS])
        if is_small and period(mass, axis) < longest_period and _is_isolated(group, a, b, apocentre):
            if kick_time > 0.0:
                _keep_axis(group, a, b, kick_time)
            _tie(group, a, b, axis, apocentre)
            a = group.end


@helper
def _note_passing(group: Group, a: int, b: int, squared_speed: float) -> None:
    """In whole numbers, which add up alike for any number of threads. A runaway counts as less than it is."""
    settings = group.settings
    weight = min(
        group.reals[a + NODE_M] * group.reals[b + NODE_M] / settings[MEAN_MASS] ** 2, _HEAVIEST_PASSING
    )
    share = min(squared_speed * (settings[DT] / settings[CHANGEOVER]) ** 2, 1.0)
    group.notes[PASSING_WEIGHT] += floor(1e6 * weight)
    group.notes[PASSING_RATE] += floor(1e6 * weight * share)


@helper
def _deflection(group: Group, a: int) -> float:
    """How much the hard forces of the next step may change the node's velocity. Notes what passes it."""
    reals, dt = group.reals, group.settings[DT]
    # A multiple may break up, and a binary may throw off what comes too close.
    change = 0.5 * reals[a + INNER_SPEED] if group.links[a + COUNT] > 2 else 0.0
    for b in range(0, group.end, ROW):
        if b != a and is_node(group, b):
            mass, place, velocity = relative_orbit(group, a, b)
            least = closest_approach(place, velocity, dt)
            reach = max(reals[a + NODE_RADIUS], reals[b + NODE_RADIUS]) ** 2
            if least < reach:
                if square(place) > CLOSE * CLOSE * reach:
                    _note_passing(group, a, b, square(velocity) * group.settings[CHANGEOVER] ** 2 / reach)
                turned = 2.0 * sqrt(square(velocity) + mass / sqrt(square(place))) / mass
                change += reals[b + NODE_M] * min(turned, 0.5 * dt / least if least > 0.0 else inf)
                if least < 9.0 * (reals[a + SIZE] + reals[b + SIZE]) ** 2:
                    change += reals[a + INNER_SPEED] + reals[b + INNER_SPEED]
    return change


@routine
def foresee(group: Group, member: int, table: Flat) -> None:
    """Tells the next search for neighbours how far from a straight line to look."""
    reals, dt = group.reals, group.settings[DT]
    node, row = group.links[member + NODE], row_of(group, member)
    orbit, radius = difference(reals, member + V, node + NODE_V), reals[node + NODE_RADIUS]
    circling = min(reals[node + SIZE], 2.0 * (sqrt(square(orbit)) + reals[node + INNER_SPEED]) * dt)
    deflected = min(_deflection(group, node) * dt, 2.0 * radius)
    put_vector(table, row + ORBIT, orbit)
    table[row + STRAY] = circling + deflected + (radius - radius_of(group.settings, reals[member + M]))
