"""Which boxes overlap which, on the host.

A box is six float32: its lower corner, and its upper corner negated, so that the union of boxes is their
least value in every place. The index holds them 16 to a block, and the blocks' unions likewise, up to one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import accumulate
from operator import and_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.backend.cpu import Cpu
from motes.backend.lanes import Lanes, Memory
from motes.backend.marks import Flat, driver, kernel
from motes.backend.memory import GrowingArray
from motes.backend.trace import Trace
from motes.backend.vocabulary import at_least, at_most, where

_FAN_BITS, _FAN, _LEVELS = 4, 16, 10
_BLOCK = 6 * _FAN
_ITEMS, _RUN = 64, 16  # threads take items, and an item takes every 64th run of blocks
_QUERIES_PER_THREAD = 4096
# The places in an index's `sizes`. Each level's first block follows, from the boxes themselves upward.
_BOXES, _TOP, _STARTS = range(3)
_FOUND, _ROOM = range(2)  # in a search's `tally`


class _Index(NamedTuple):
    blocks: Flat
    order: Flat
    sizes: Flat


@kernel(cpu_only=True)
def _fill(_: int, boxes: Flat, order: Flat, sizes: Flat, blocks: Flat) -> None:
    for at in range(_BLOCK * sizes[_STARTS + sizes[_TOP] + 1]):
        blocks[at] = np.inf
    for place in range(sizes[_BOXES]):
        for side in range(6):
            value = boxes[6 * order[place] + side]
            blocks[_BLOCK * (place >> _FAN_BITS) + _FAN * side + place % _FAN] = value
    for level in range(sizes[_TOP]):
        start, above = sizes[_STARTS + level], sizes[_STARTS + level + 1]
        for block in range(above - start):
            for side in range(6):
                least = blocks[_BLOCK * (above + (block >> _FAN_BITS)) + _FAN * side + block % _FAN]
                for lane in range(_FAN):
                    value = blocks[_BLOCK * (start + block) + _FAN * side + lane]
                    least = value if value < least else least
                blocks[_BLOCK * (above + (block >> _FAN_BITS)) + _FAN * side + block % _FAN] = least


def _box(blocks: Memory, level_start: Lanes, member: Lanes) -> list[Lanes]:
    at = _BLOCK * (level_start + (member >> _FAN_BITS)) + (member & (_FAN - 1))
    return [blocks[at + _FAN * side] for side in range(6)]


def _overlapping(block: Memory, box: list[Lanes]) -> Lanes:
    """A bit for each of the block's boxes."""
    tests = [block.load(_FAN * side, _FAN) <= -box[(side + 3) % 6] for side in range(6)]
    every: Lanes = reduce(and_, tests)
    return every.as_bits()


def _meetings(trace: Trace, index: _Index, queries: _Index, asking: Lanes, first: Lanes) -> Iterator[Any]:
    """The index's places from `first` on, each with the bits of the asking block's boxes that overlap it."""
    union = _box(queries.blocks, queries.sizes[_STARTS + 1], asking)
    levels, blocks = (trace.local(_FAN * _LEVELS, np.int32) for _ in range(2))
    depth = trace.local(1, np.int64)
    depth[0], levels[0], blocks[0] = (
        trace.constant(1, np.int64),
        index.sizes[_TOP],
        trace.constant(0, np.int64),
    )
    for _ in trace.repeat(lambda: depth[0] > 0):
        depth[0] = depth[0] - 1
        level, block = levels[depth[0]], blocks[depth[0]]
        start, skipped = (
            index.sizes[_STARTS + level],
            at_least((first >> level * _FAN_BITS) - block * _FAN, 0),
        )
        near_any = _overlapping(index.blocks + _BLOCK * (start + block), union) >> skipped << skipped
        for lane in trace.set_bits(near_any):
            member = block * _FAN + lane
            askers = _overlapping(queries.blocks + _BLOCK * asking, _box(index.blocks, start, member))
            levels[depth[0]], blocks[depth[0]] = level - 1, member
            depth[0] = where((askers > 0) & (level > 0), depth[0] + 1, depth[0])
            yield member, where(level > 0, 0, askers)


@driver
def _search(
    trace: Trace, _: None, index: _Index, queries: _Index, own: Lanes, found: Flat, tally: Flat
) -> None:
    """If the queries are the index's `own` boxes, each looks only at those after it."""
    total, room = queries.sizes[_STARTS + 1], tally[_ROOM]
    for item in trace.items():
        for run in trace.range(item * _RUN, total, _ITEMS * _RUN):
            for asking in trace.range(run, at_most(run + _RUN, total)):
                for member, askers in _meetings(trace, index, queries, asking, own * asking * _FAN):
                    before = where(own > 0, at_most(member - asking * _FAN, _FAN), _FAN)
                    for lane in trace.set_bits(askers - (askers >> before << before)):
                        ticket = tally.take_ticket(_FOUND)
                        with trace.when(ticket < room):
                            found[2 * ticket] = queries.order[asking * _FAN + lane]
                            found[2 * ticket + 1] = index.order[member]


class BoxIndex:
    """Of the boxes in an array. They must be finite, or not a number, which overlaps nothing."""

    def __init__(self, cpu: Cpu, found: GrowingArray) -> None:
        self._cpu, self.boxes, self._found = cpu, cpu.growing(np.float32), found
        self._order, self._blocks = cpu.growing(np.int32), cpu.growing(np.float32)
        self._sizes, self._tally = np.zeros(_STARTS + _LEVELS + 1, np.int64), np.zeros(2, np.int64)
        self._arrays = _Index(self._blocks, self._order, self._sizes)
        self._fill = cpu.bind(_fill, self.boxes, self._order, self._sizes, self._blocks)
        self.scratch = [self.boxes, self._blocks]  # not the order, which `refill` needs
        self._searches = dict[BoxIndex, Callable[[int], None]]()

    def build(self, order: NDArray[np.int64]) -> None:
        """`order` lists the boxes so that neighbours in it are near in space."""
        blocks = [max(1, -(-order.size // _FAN))]
        while blocks[-1] > 1 or len(blocks) < 2:
            blocks.append(-(-blocks[-1] // _FAN))
        self._sizes[: _STARTS + 1 + len(blocks)] = order.size, len(blocks) - 1, 0, *accumulate(blocks)
        self._order.reserve(order.size)
        self._order.values[: order.size] = order
        self._blocks.reserve(_BLOCK * sum(blocks))
        self.refill()

    def refill(self) -> None:
        """With as many boxes as before, in the same order. Any order gives the same overlaps."""
        self._fill(1)

    def outline(self) -> NDArray[np.float32]:
        """At most 256 boxes that together hold all, indexed [box, side]."""
        level = self._sizes[_TOP] - 1
        start, end = _BLOCK * self._sizes[_STARTS + level : _STARTS + level + 2]
        boxes = self._blocks.values[start:end].reshape(-1, 6, _FAN).transpose(0, 2, 1).reshape(-1, 6)
        return boxes[boxes[:, 0] < np.inf]

    def search(self, queries: BoxIndex) -> NDArray[np.int64]:
        """Each query and box that overlap, in no fixed order, as a view of `found`.

        If the queries are this index, each pair of its boxes is there once.
        """
        if queries not in self._searches:
            arguments = self._arrays, queries._arrays, int(queries is self), self._found, self._tally
            self._searches[queries] = self._cpu.bind_driver(_search, None, *arguments, waves=[_ITEMS])
        while True:
            self._tally[:] = 0, (room := self._found.values.size // 2)
            self._searches[queries](int(queries._sizes[_BOXES]) // _QUERIES_PER_THREAD)
            if (pairs := int(self._tally[_FOUND])) <= room:
                return self._found.values[: 2 * pairs].reshape(-1, 2)
            self._found.reserve(2 * pairs)
