"""The leapfrog of the logarithmic Hamiltonian (Mikkola and Tanikawa 1999; Preto and Tremaine 1999).

A drift lasts ds / (T + B) and a kick ds / U, with kinetic energy T, potential energy -U and B = U - T.
Two bodies then keep to their conic exactly, through any pericentre. B is integrated and never recomputed, so
whatever U leaves out, or a massless body's weight adds to it, changes B.
"""

from __future__ import annotations

from math import sqrt

from motes.backend.marks import helper, routine
from motes.particles.close.changeover import hard_pull, hard_weight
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
    ORDER,
    PARENT,
    PARTNER,
    PERTURBERS,
    PLACE,
    POWER,
    PULL,
    RATE,
    SLOWNESS,
    WEIGHT,
    Clump,
    add_to_edges,
    centre,
    edge,
    is_slowed,
    member,
    separation,
    share_out,
)
from motes.particles.close.group import (
    NEXT,
    NONE,
    M,
    pair_radius,
    predict,
    softened,
)
from motes.particles.close.vectors import ZERO, add_to, difference, minus, square
from motes.particles.vectors import dot, plus, put_vector, times, vector_at


@routine
def kinetic_energy(clump: Clump) -> float:
    """With that of each slowed binary divided by its kappa. Sets the members' rates."""
    reals = clump.reals
    centre(clump, EDGE_V, RATE)
    twice = 0.0
    for i in range(1, clump.members):
        if is_slowed(clump, i):
            own, parents = member(i), member(clump.links[PARENT + i])
            slowness, velocity = reals[own + SLOWNESS], vector_at(reals, edge(i) + EDGE_V)
            share_out(clump, i, LAG, times(slowness - 1.0, velocity))
            reduced = reals[own + MASS] * reals[parents + MASS] / (reals[own + MASS] + reals[parents + MASS])
            twice += reduced * square(velocity) * slowness * (1.0 - slowness)
    for i in range(clump.members):
        add_to(reals, member(i) + RATE, vector_at(reals, member(i) + LAG), 1.0)
        twice += reals[member(i) + MASS] * square(vector_at(reals, member(i) + RATE))
    return 0.5 * twice


@helper
def _perturb(clump: Clump) -> None:
    group, reals, links = clump.group, clump.reals, clump.links
    time = reals[CLOCK] + reals[ELAPSED]
    centre(clump, EDGE_X, PLACE)
    own_place = predict(group, clump.node, time)[0]
    for listed in range(clump.perturbers):
        other = links[PERTURBERS + listed]
        place = minus(predict(group, other, time)[0], own_place)
        for i in range(clump.members):
            apart = minus(place, vector_at(reals, member(i) + PLACE))
            squared, pull, source = softened(group, square(apart)), 0.0, other
            while source != NONE:
                pull += group.reals[source + M] * hard_pull(
                    squared, pair_radius(group, links[GROUP_ROW + i], source)
                )
                source = group.links[source + NEXT]
            add_to(reals, member(i) + PULL, apart, pull)
            add_to(reals, member(i) + POWER, apart, -pull * reals[member(i) + MASS])


@routine
def potential_depth(clump: Clump) -> float:
    """U. Sets the members' pulls and powers."""
    reals, links, depth = clump.reals, clump.links, 0.0
    for later in range(clump.members):
        i = links[ORDER + later]
        own = member(i)
        put_vector(reals, own + PULL, ZERO)
        put_vector(reals, own + POWER, ZERO)
        for earlier in range(later):
            j = links[ORDER + earlier]
            other, apart = member(j), separation(clump, i, j, EDGE_X)
            distance = sqrt(softened(clump.group, square(apart)))
            inverse = 1.0 / distance
            slowed = inverse * reals[own + SLOWNESS] if links[PARTNER + i] == j else inverse
            hard = hard_weight(
                distance, pair_radius(clump.group, links[GROUP_ROW + i], links[GROUP_ROW + j])
            )[0]
            weight, pull = reals[own + WEIGHT] * reals[other + WEIGHT], slowed * inverse * inverse
            depth += weight * slowed
            add_to(reals, own + PULL, apart, -hard * pull * reals[other + MASS])
            add_to(reals, other + PULL, apart, hard * pull * reals[own + MASS])
            unfelt = weight - hard * (reals[own + MASS] * reals[other + MASS])
            if unfelt != 0.0:
                add_to(reals, own + POWER, apart, -unfelt * pull)
                add_to(reals, other + POWER, apart, unfelt * pull)
    if clump.perturbers > 0:
        _perturb(clump)
    return depth


@helper
def _drift(clump: Clump, time: float) -> None:
    reals = clump.reals
    reals[ELAPSED] += time
    for i in range(1, clump.members):
        velocity = vector_at(reals, edge(i) + EDGE_V)
        if is_slowed(clump, i):
            velocity = times(reals[member(i) + SLOWNESS], velocity)
        else:
            velocity = plus(
                velocity, difference(reals, member(i) + LAG, member(clump.links[PARENT + i]) + LAG)
            )
        add_to(reals, edge(i) + EDGE_X, velocity, time)


@helper
def _power(clump: Clump) -> float:
    total = 0.0
    for i in range(clump.members):
        total += dot(vector_at(clump.reals, member(i) + POWER), vector_at(clump.reals, member(i) + RATE))
    return total


@routine
def leapfrog(clump: Clump, step: float, substeps: int, is_time: bool) -> None:
    """`step` is in s, or else in plain time."""
    reals, length = clump.reals, step / substeps
    kinetic = kinetic_energy(clump)
    for substep in range(substeps + 1):
        part = 0.5 * length if substep == 0 or substep == substeps else length
        _drift(clump, part if is_time else part / (kinetic + reals[BINDING] + reals[CUSHION]))
        if substep < substeps:
            depth = potential_depth(clump)
            time, power = length if is_time else length / (depth + reals[CUSHION]), _power(clump)
            add_to_edges(clump, EDGE_V, PULL, time)
            kinetic = kinetic_energy(clump)
            reals[BINDING] += 0.5 * time * (power + _power(clump))
