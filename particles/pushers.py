"""The relativistic equations of motion. Momentum is u = gamma v / c.

A pusher takes u over one step. Its fields come multiplied by q dt / 2mc, with cB in place of B, so that
`kick` is half a step's change of u.
"""

from motes.backend.marks import Number, Vector, formula
from motes.backend.vocabulary import at_least, at_most, floor, sqrt, where
from motes.particles.vectors import cross, dot, plus, times

PUSHERS = ("boris", "vay", "higuera_cary")


@formula
def lorentz_factor(u: Vector) -> Number:
    return sqrt(1.0 + dot(u, u))


@formula
def kinetic_energy(u: Vector) -> Number:
    """gamma - 1, without the cancellation."""
    return dot(u, u) / (1.0 + lorentz_factor(u))


@formula
def _rotated(u: Vector, turn: Vector, gamma: Number) -> Vector:
    t = times(1.0 / gamma, turn)
    return plus(u, times(2.0 / (1.0 + dot(t, t)), cross(plus(u, cross(u, t)), t)))


@formula
def _implicit_gamma(u: Vector, turn: Vector) -> Number:
    """The Lorentz factor of the w that solves w = u + w × turn / gamma(w)."""
    half_sigma, along = 0.5 * (1.0 + dot(u, u) - dot(turn, turn)), dot(u, turn)
    rest = dot(turn, turn) + along * along
    larger = at_least(half_sigma, -half_sigma) + sqrt(half_sigma * half_sigma + rest)
    # In a strong field sigma is negative, and the usual form of the root would cancel.
    return sqrt(where(half_sigma < 0.0, rest / larger, larger))


@formula
def boris(u: Vector, kick: Vector, turn: Vector) -> Vector:
    before = plus(u, kick)
    return plus(_rotated(before, turn, lorentz_factor(before)), kick)


@formula
def vay(u: Vector, kick: Vector, turn: Vector) -> Vector:
    known = plus(plus(u, times(2.0, kick)), times(1.0 / lorentz_factor(u), cross(u, turn)))
    # The solution of the implicit half lies midway between a vector and its Boris rotation.
    return times(0.5, plus(known, _rotated(known, turn, _implicit_gamma(known, turn))))


@formula
def higuera_cary(u: Vector, kick: Vector, turn: Vector) -> Vector:
    before = plus(u, kick)
    return plus(_rotated(before, turn, _implicit_gamma(before, turn)), kick)


@formula
def push(pusher: int, u: Vector, kick: Vector, turn: Vector) -> Vector:
    """`pusher` is an index into PUSHERS."""
    if pusher == 0:
        return boris(u, kick, turn)
    if pusher == 1:
        return vay(u, kick, turn)
    return higuera_cary(u, kick, turn)


@formula
def moved(offset: Number, distance: Number, longest: Number) -> Number:
    """Neither rounding at the Courant limit nor a NaN may carry a particle beyond the guard cells."""
    return offset + at_least(at_most(distance, longest), -longest)


@formula
def is_in_reach(velocity: Vector, courant: Vector, longest: Number) -> Number:
    x, y, z = velocity[0] * courant[0], velocity[1] * courant[1], velocity[2] * courant[2]
    return at_least(at_least(x * x, y * y), z * z) < longest * longest


@formula
def rebased(position: Number, last_offset: Number) -> tuple[Number, Number]:
    """The cells crossed, and the offset in the new cell."""
    crossed = floor(position)
    return crossed, at_most(position - crossed, last_offset)
