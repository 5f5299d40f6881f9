"""Words by which a formula reads a table, or adds to one, at a place that differs from lane to lane.

These are their forms for lanes and NumPy, and `FOR_SCALARS` has those that the compilers substitute.
`offset` is the same in all lanes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from motes.backend.lanes import INDEX, Lanes, deinterleave, interleave
from motes.backend.marks import Flat, Number, helper
from motes.backend.vocabulary import atomic_add

Four = tuple[Number, Number, Number, Number]


def _each(at: Lanes) -> list[Lanes]:
    return [Lanes(at.builder, at.builder.extract_element(at.value, INDEX(lane))) for lane in range(at.width)]


def whole(x: Number) -> Number:
    """An index from a float that is neither negative nor above 2³¹, rounded down."""
    return x.to(np.int32).to(np.int64) if isinstance(x, Lanes) else np.asarray(x).astype(np.int64)


def element(table: Flat, at: Number) -> Number:
    if not isinstance(at, Lanes):
        return table[at]
    found = [table[place] for place in _each(at)]
    joined = found[0].spread(at.width).value
    for lane, value in enumerate(found[1:], 1):
        joined = at.builder.insert_element(joined, value.value, INDEX(lane))
    return Lanes(at.builder, joined)


def four(table: Flat, at: Number, offset: Number) -> Four:
    """Consecutive elements. Lanes read them as short vectors and transpose those, which beats a gather."""
    if not isinstance(at, Lanes):
        return _four(table, at, offset)
    rows = [(table + offset).load(place, 4) for place in _each(at)]
    while len(rows) > 4:
        rows = [a.pick(range(2 * a.width), b) for a, b in zip(rows[::2], rows[1::2], strict=True)]
    first, second, third, fourth = deinterleave(rows)
    return first, second, third, fourth


def add_four(table: Flat, at: Number, offset: Number, amounts: Four) -> None:
    """Lanes add in turn, so they may share a place; but no other thread may. Scalars add atomically."""
    pieces = [row.pick(range(k, k + 4)) for row in interleave(amounts) for k in range(0, at.width, 4)]
    for place, piece in zip(_each(at), pieces, strict=True):
        (table + offset).add(place, piece)


@helper
def _whole(x: float) -> int:
    return int(x)


@helper
def _element(table: Flat, at: int) -> Number:
    return table[at]


@helper
def _four(table: Flat, at: int, offset: int) -> Four:
    at = at + offset
    return table[at], table[at + 1], table[at + 2], table[at + 3]


@helper
def _add_four(table: Flat, at: int, offset: int, amounts: Four) -> None:
    atomic_add(table, at + offset, amounts[0])
    atomic_add(table, at + offset + 1, amounts[1])
    atomic_add(table, at + offset + 2, amounts[2])
    atomic_add(table, at + offset + 3, amounts[3])


FOR_SCALARS: dict[Callable[..., Any], Callable[..., Any]] = {
    whole: _whole,
    element: _element,
    four: _four,
    add_four: _add_four,
}
