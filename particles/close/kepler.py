"""Two bodies on their own. `mass` is G times the sum of theirs; place and velocity are relative."""

from math import inf, pi, sqrt

import numpy as np

from motes.backend.marks import Vector, helper, routine
from motes.particles.close.vectors import along, minus, square
from motes.particles.vectors import cross, dot, times


@helper
def inverse_axis(mass: float, place: Vector, velocity: Vector) -> float:
    """One over the semi-major axis: positive for a bound pair."""
    return 2.0 / sqrt(square(place)) - square(velocity) / mass


@helper
def period(mass: float, axis: float) -> float:
    return 2.0 * pi * axis * sqrt(axis / mass)


@helper
def eccentricity_vector(mass: float, place: Vector, velocity: Vector) -> Vector:
    spin = cross(place, velocity)
    return minus(times(1.0 / mass, cross(velocity, spin)), times(1.0 / sqrt(square(place)), place))


@routine
def axis_and_apocentre(mass: float, place: Vector, velocity: Vector) -> tuple[float, float]:
    """Both are infinite unless the pair is bound."""
    inverse = inverse_axis(mass, place, velocity)
    if not inverse > 0.0:
        return inf, inf
    return 1.0 / inverse, (1.0 + sqrt(square(eccentricity_vector(mass, place, velocity)))) / inverse


@routine
def _universal_functions(beta: float, s: float) -> tuple[float, float, float]:
    """s, s² and s³ times Stumpff's c1, c2 and c3 of beta s², from series and the formulas for doubling."""
    z, doublings = beta * s * s, 0
    while abs(z) > 0.25 and doublings < 600:
        z, doublings = 0.25 * z, doublings + 1
    c2 = c3 = 1.0
    for term in range(8, 1, -1):
        c2 = 1.0 - z * c2 * (1.0 / ((2 * term - 1) * 2 * term))
        c3 = 1.0 - z * c3 * (1.0 / (2 * term * (2 * term + 1)))
    c2, c3 = 0.5 * c2, c3 / 6.0
    for _ in range(doublings):
        c0, c1 = 1.0 - z * c2, 1.0 - z * c3
        c2, c3, z = 0.5 * c1 * c1, 0.25 * (c2 + c0 * c3), 4.0 * z
    return s * (1.0 - z * c3), s * s * c2, s * s * s * c3


@routine
def kepler_drift(mass: float, place: Vector, velocity: Vector, time: float) -> tuple[Vector, Vector]:
    """Any conic, through any number of orbits, by the universal variable s with dt = r ds."""
    start, radial = sqrt(square(place)), dot(place, velocity)
    beta = mass * inverse_axis(mass, place, velocity)
    low, high = 0.0, inf
    if beta > 0.0:
        orbit = period(mass, mass / beta)
        time, high = time - orbit * np.floor(time / orbit), 2.0 * pi / sqrt(beta)
    s = min(time / start, 0.5 * high if beta >= 0.0 else 2.0 / sqrt(-beta))
    g1 = g2 = 0.0
    distance = start
    for _ in range(200):
        g1, g2, g3 = _universal_functions(beta, s)
        distance = start + radial * g1 + (mass - beta * start) * g2
        excess = start * g1 + radial * g2 + mass * g3 - time
        low, high = (s, high) if excess < 0.0 else (low, s)
        newton = s - excess / distance
        if abs(newton - s) <= 1e-15 * s or high - low <= 1e-15 * s:
            break
        s = newton if low < newton < min(high, 2.0 * s) else min(0.5 * (low + high), 2.0 * s)
    moved = along(along(place, place, -mass * g2 / start), velocity, start * g1 + radial * g2)
    turned = along(along(velocity, place, -mass * g1 / (start * distance)), velocity, -mass * g2 / distance)
    if distance * abs(beta) < mass:
        # Near the pericentre the energy is a small difference, which rounding in the place would swamp.
        # A square root so close to 1 would round with a bias.
        lack = 2.0 * mass / sqrt(square(moved)) - square(turned) - beta
        turned = along(turned, turned, 0.5 * lack / square(turned))
    return moved, turned
