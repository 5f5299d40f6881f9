"""Three-vectors as tuples."""

from motes.backend.marks import Flat, Number, Vector, formula, helper


@formula
def dot(a: Vector, b: Vector) -> Number:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@formula
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@formula
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@formula
def times(factor: Number, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@helper
def vector_at(values: Flat, at: int) -> Vector:
    return values[at], values[at + 1], values[at + 2]


@helper
def put_vector(values: Flat, at: int, vector: Vector) -> None:
    values[at], values[at + 1], values[at + 2] = vector
