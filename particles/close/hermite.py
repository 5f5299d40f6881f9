"""The formulas of the fourth-order Hermite scheme with block steps."""

from math import sqrt

from motes.backend.marks import Vector, helper
from motes.particles.close.vectors import along, minus
from motes.particles.vectors import dot, plus, times

SHORTEST_STEP = 2.0**-50  # as a fraction of the span, so that times stay exact


@helper
def taylor(x: Vector, v: Vector, a: Vector, jerk: Vector, time: float) -> tuple[Vector, Vector]:
    place = along(x, along(v, along(a, jerk, time * (1.0 / 3.0)), 0.5 * time), time)
    return place, along(v, along(a, jerk, 0.5 * time), time)


@helper
def _integral(start: Vector, end: Vector, start_rate: Vector, end_rate: Vector, time: float) -> Vector:
    """Of the cubic that has these values and rates."""
    return times(0.5 * time, along(plus(start, end), minus(start_rate, end_rate), time * (1.0 / 6.0)))


@helper
def corrected(
    x: Vector, v: Vector, a: Vector, jerk: Vector, new_a: Vector, new_jerk: Vector, time: float
) -> tuple[Vector, Vector]:
    """The place and the velocity at the end of a step."""
    new_v = plus(v, _integral(a, new_a, jerk, new_jerk, time))
    return plus(x, _integral(v, new_v, a, new_a, time)), new_v


@helper
def pull_and_jerk(
    place: Vector, velocity: Vector, squared: float, weight: float, slope: float
) -> tuple[Vector, Vector]:
    """Per mass of the source. The force is weighted, and `slope` is the weight's derivative by distance."""
    distance = sqrt(squared)
    cubed = 1.0 / (squared * distance)
    change = (slope * distance - 3.0 * weight) * dot(place, velocity) * distance * cubed * cubed
    return times(weight * cubed, place), along(times(weight * cubed, velocity), place, change)


@helper
def squared_rate(mass: float, squared: float, squared_speed: float) -> float:
    """One over the square of a pair's time scale: that of its fly-by or of its free fall."""
    return max(squared_speed, mass / sqrt(squared)) / squared


@helper
def block_step(last: float, now: float, wanted: float) -> float:
    """The power of two, at most 1, that follows the last step. It must divide the time."""
    may_double = last < 1.0 and 2.0 * last <= wanted and int(now / last) & 1 == 0
    step = 2.0 * last if may_double else last
    while not step <= wanted and step >= SHORTEST_STEP:
        step *= 0.5
    return step
