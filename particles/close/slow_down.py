"""Slow-down (Mikkola and Aarseth 1996): one orbit of a weakly perturbed binary stands for kappa of them.

The slow changes of its shape and plane are kept, and its phase is lost.
"""

from __future__ import annotations

from math import sqrt

from motes.backend.marks import Vector, helper, routine
from motes.particles.close.clump import (
    CLOCK,
    EDGE_V,
    EDGE_X,
    LAG,
    MASS,
    ORBIT_ENERGY,
    PARENT,
    PARTNER,
    PERTURBERS,
    PLACE,
    POWER,
    PULL,
    RATE,
    SLOWNESS,
    Clump,
    add_to_edges,
    centre,
    edge,
    is_slowed,
    member,
    share_out,
)
from motes.particles.close.group import LONGEST_SLOWED, NODE_M, NONE, SLOW_DOWN, predict
from motes.particles.close.hermite import squared_rate
from motes.particles.close.kepler import axis_and_apocentre, inverse_axis, period
from motes.particles.close.regular import kinetic_energy
from motes.particles.close.vectors import ZERO, along, minus, square
from motes.particles.vectors import put_vector, times, vector_at

_LONGEST_ORBIT = 0.2  # once slowed, as a share of the time in which the perturbation changes


@helper
def _orbit(clump: Clump, i: int) -> tuple[float, Vector, Vector]:
    reals = clump.reals
    mass = reals[member(i) + MASS] + reals[member(clump.links[PARENT + i]) + MASS]
    return mass, vector_at(reals, edge(i) + EDGE_X), vector_at(reals, edge(i) + EDGE_V)


@helper
def _set(clump: Clump, i: int, slowness: float) -> None:
    j = clump.links[PARENT + i]
    clump.links[PARTNER + i], clump.links[PARTNER + j] = (j, i) if slowness < 1.0 else (NONE, NONE)
    for each in (i, j):
        clump.reals[member(each) + SLOWNESS] = slowness
        put_vector(clump.reals, member(each) + LAG, ZERO)


@routine
def release(clump: Clump) -> bool:
    """Ends all slow-downs, and says if there were any.

    A slowed binary has gained kappa times the energy that the others lost, so it is scaled to keep its due.
    """
    reals, any_slowed = clump.reals, False
    for i in range(clump.members):
        put_vector(reals, member(i) + PULL, ZERO)
        put_vector(reals, member(i) + POWER, ZERO)
    for i in range(1, clump.members):
        if is_slowed(clump, i):
            mass, place, velocity = _orbit(clump, i)
            before, now = reals[member(i) + ORBIT_ENERGY], inverse_axis(mass, place, velocity)
            scale = now / (before + (now - before) * reals[member(i) + SLOWNESS])
            share_out(clump, i, PULL, times(scale - 1.0, place))
            share_out(clump, i, POWER, times(1.0 / sqrt(scale) - 1.0, velocity))
            _set(clump, i, 1.0)
            any_slowed = True
    if any_slowed:
        add_to_edges(clump, EDGE_X, PULL, 1.0)
        add_to_edges(clump, EDGE_V, POWER, 1.0)
    return any_slowed


@routine
def _disturbance(clump: Clump, i: int) -> tuple[float, float]:
    """The tide on the member's edge per length cubed, over its own pull, and the rate at which that changes.

    A light neighbour counts as a heavy one, since its own path depends on the binary's phase.
    """
    group, reals, links = clump.group, clump.reals, clump.links
    mass, apart, _ = _orbit(clump, i)
    own_place, own_velocity = predict(group, clump.node, reals[CLOCK])
    middle = along(vector_at(reals, member(links[PARENT + i]) + PLACE), apart, reals[member(i) + MASS] / mass)
    tide = rate = 0.0
    for other in range(clump.members + clump.perturbers):
        if other == i or (other < clump.members and other == links[PARENT + i]):
            continue
        if other < clump.members:
            other_mass = reals[member(other) + MASS]
            place, velocity = vector_at(reals, member(other) + PLACE), vector_at(reals, member(other) + RATE)
        else:
            node = links[PERTURBERS + other - clump.members]
            other_mass, (place, velocity) = group.reals[node + NODE_M], predict(group, node, reals[CLOCK])
            place, velocity = minus(place, own_place), minus(velocity, own_velocity)
        squared, speed = (
            square(minus(place, middle)),
            square(minus(velocity, vector_at(reals, member(i) + RATE))),
        )
        tide += 2.0 * max(other_mass / mass, 1.0) / sqrt(squared) ** 3
        rate = max(rate, squared_rate(mass + other_mass, squared, speed))
    return tide, sqrt(rate)


@routine
def slow(clump: Clump) -> bool:
    """Slows down the binaries that can be, and says if there are any."""
    reals, limit = clump.reals, clump.group.settings[SLOW_DOWN]
    if limit == 0.0 or clump.members + clump.perturbers == 2:
        return False
    centre(clump, EDGE_X, PLACE)
    any_slowed = False
    # They are first held still, so that each sees the others move as their centres of mass do.
    for is_final in (False, True):
        kinetic_energy(clump)
        any_slowed = False
        for i in range(1, clump.members):
            if is_final and not is_slowed(clump, i):
                continue
            mass, place, velocity = _orbit(clump, i)
            axis, apocentre = axis_and_apocentre(mass, place, velocity)
            if period(mass, axis) < clump.group.settings[LONGEST_SLOWED]:
                tide, rate = _disturbance(clump, i)
                slowness = tide * apocentre**3 / limit
                if is_final:
                    _set(clump, i, min(max(slowness, period(mass, axis) * rate / _LONGEST_ORBIT), 1.0))
                elif slowness < 1.0:
                    _set(clump, i, 0.0)
                if is_slowed(clump, i):
                    reals[member(i) + ORBIT_ENERGY], any_slowed = 1.0 / axis, True
        if not any_slowed:
            break
    return any_slowed
