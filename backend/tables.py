"""Words by which a formula reads a table, or adds to one, at a place that differs from lane to lane.

These are their forms for lanes and NumPy, and `FOR_SCALARS` has those that the compilers substitute.
`offset` is the same in all lanes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from motes.backend.lanes import INDEX, Lanes
from motes.backend.marks import Flat, Number, helper
from motes.backend.vocabulary import atomic_add

Four = tuple[Number, Number, Number, Number]


def _is_wide(at: Number) -> bool:
    return isinstance(at, Lanes) and at.width > 1


def _each(at: Lanes) -> list[Lanes]:
    return [Lanes(at.builder, at.builder.extract_element(at.value, INDEX(lane))) for lane in range(at.width)]


def whole(x: Number) -> Number:
    """An index from a float that is neither negative nor above 2³¹, rounded down."""
    return x.to(np.int32).to(np.int64) if isinstance(x, Lanes) else np.asarray(x).astype(np.int64)


def element(table: Flat, at: Number) -> Number:
    if not _is_wide(at):
        return table[at]
    found = [table[place] for place in _each(at)]
    joined = found[0].spread(at.width).value
    for lane, value in enumerate(found[1:], 1):
        joined = at.builder.insert_element(joined, value.value, INDEX(lane))
    return Lanes(at.builder, joined)


def _two(table: Flat, places: list[Lanes]) -> list[Lanes]:
    """Loads into the halves of vectors, which then need only the cheapest shuffles."""
    halves = []
    for every_other in (places[::2], places[1::2]):
        rows = [table.load(place, 2) for place in every_other]
        while len(rows) > 1:
            rows = [a.pick(range(2 * a.width), b) for a, b in zip(rows[::2], rows[1::2], strict=True)]
        halves += rows
    return _unpacked(*halves)


def _unpacked(a: Lanes, b: Lanes) -> list[Lanes]:
    """Transposes every block of two lanes of the two."""
    return [a.pick([k - k % 2 + side + a.width * (k % 2) for k in range(a.width)], b) for side in (0, 1)]


def four(table: Flat, at: Number, offset: Number) -> Four:
    """Consecutive elements. Lanes read them as short vectors and transpose those, which beats a gather."""
    if not _is_wide(at):
        return _four(table, at, offset)
    (first, second), (third, fourth) = (_two(table + offset + half, _each(at)) for half in (0, 2))
    return first, second, third, fourth


def aligned_four(table: Flat, at: Number, offset: Number) -> Four:
    """From a multiple of four, in a table that is no slice. A GPU reads 16 bytes of those at a time."""
    return four(table, at, offset)


def add_four(table: Flat, at: Number, offset: Number, amounts: Four) -> None:
    """Lanes add in turn, so they may share a place; but no other thread may. Scalars add atomically."""
    low, high = _unpacked(*amounts[:2]), _unpacked(*amounts[2:])
    for lane, place in enumerate(_each(at)):
        first, side = lane - lane % 2, lane % 2
        lanes = [first, first + 1, at.width + first, at.width + first + 1]
        (table + offset).add(place, low[side].pick(lanes, high[side]))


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
    aligned_four: _four,
    add_four: _add_four,
}
