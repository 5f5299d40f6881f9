"""Lagrange polynomials of order 1 to 3 on a triangle.

A point is given by its barycentric weights on corners 1 and 2. The nodes are the three corners, then those
along the edges 0-1, 1-2 and 2-0 in that direction, then the centre. Every tuple has ten places.
"""

from motes.backend.marks import Number, formula

_THIRD = 1 / 3


def node_count(order: int) -> int:
    return (order + 1) * (order + 2) // 2


@formula
def pair_count(order: int) -> int:
    """Kernels take a triangle's complex values two at a time, so order 1 has an idle fourth place."""
    return 5 if order == 3 else order + 1


def node_weights(order: int) -> list[tuple[float, float]]:
    """Where the nodes lie."""
    steps = [step / order for step in range(1, order)]
    edges = [(t, 0.0) for t in steps] + [(1 - t, t) for t in steps] + [(0.0, 1 - t) for t in steps]
    return [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0), *edges, *[(1 / 3, 1 / 3)] * (order == 3)]


@formula
def values(order: int, b: Number, c: Number) -> tuple[Number, ...]:
    a, none = 1.0 - b - c, 0.0 * b
    if order == 1:
        return a, b, c, none, none, none, none, none, none, none
    if order == 2:
        corners = a * (2.0 * a - 1.0), b * (2.0 * b - 1.0), c * (2.0 * c - 1.0)
        return (
            corners[0],
            corners[1],
            corners[2],
            4.0 * a * b,
            4.0 * b * c,
            4.0 * c * a,
            none,
            none,
            none,
            none,
        )
    third_a, third_b, third_c = a * (13.5 * a - 4.5), b * (13.5 * b - 4.5), c * (13.5 * c - 4.5)
    return (
        third_a * (_THIRD * a - 2.0 / 9.0),
        third_b * (_THIRD * b - 2.0 / 9.0),
        third_c * (_THIRD * c - 2.0 / 9.0),
        third_a * b,
        third_b * a,
        third_b * c,
        third_c * b,
        third_c * a,
        third_a * c,
        27.0 * a * b * c,
    )


@formula
def slopes(order: int, b: Number, c: Number) -> tuple[tuple[Number, ...], tuple[Number, ...]]:
    """The derivatives of `values` by b, and by c."""
    a, none = 1.0 - b - c, 0.0 * b
    if order == 1:
        one = none + 1.0
        return (
            (-one, one, none, none, none, none, none, none, none, none),
            (-one, none, one, none, none, none, none, none, none, none),
        )
    if order == 2:
        a, b, c = 4.0 * a, 4.0 * b, 4.0 * c
        return (
            (1.0 - a, b - 1.0, none, a - b, c, -c, none, none, none, none),
            (1.0 - a, none, c - 1.0, -b, b, a - c, none, none, none, none),
        )
    third_a, third_b, third_c = a * (13.5 * a - 4.5), b * (13.5 * b - 4.5), c * (13.5 * c - 4.5)
    rise_a, rise_b, rise_c = 27.0 * a - 4.5, 27.0 * b - 4.5, 27.0 * c - 4.5
    corner_a, corner_b, corner_c = (
        third_a - 4.5 * a + 1.0,
        third_b - 4.5 * b + 1.0,
        third_c - 4.5 * c + 1.0,
    )
    return (
        (
            -corner_a,
            corner_b,
            none,
            third_a - rise_a * b,
            rise_b * a - third_b,
            rise_b * c,
            third_c,
            -third_c,
            -rise_a * c,
            27.0 * c * (a - b),
        ),
        (
            -corner_a,
            none,
            corner_c,
            -rise_a * b,
            -third_b,
            third_b,
            rise_c * b,
            rise_c * a - third_c,
            third_a - rise_a * c,
            27.0 * b * (a - c),
        ),
    )
