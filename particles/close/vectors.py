"""What close encounters need of three-vectors, besides `particles/vectors.py`."""

from motes.backend.marks import Flat, Vector, helper
from motes.particles.vectors import dot, plus, put_vector, times, vector_at

ZERO = (0.0, 0.0, 0.0)


@helper
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def along(a: Vector, b: Vector, factor: float) -> Vector:
    return plus(a, times(factor, b))


@helper
def square(a: Vector) -> float:
    return dot(a, a)  # type: ignore[no-any-return]


@helper
def add_to(values: Flat, at: int, vector: Vector, factor: float) -> None:
    put_vector(values, at, along(vector_at(values, at), vector, factor))


@helper
def difference(values: Flat, at: int, origin: int) -> Vector:
    return minus(vector_at(values, at), vector_at(values, origin))


@helper
def closest_approach(place: Vector, velocity: Vector, time: float) -> float:
    """The least squared distance from the origin, on a straight line that is followed for `time`."""
    nearing, speed = -dot(place, velocity), square(velocity)
    if nearing <= 0.0:
        return square(place)
    return square(along(place, velocity, min(nearing / speed, time)))
