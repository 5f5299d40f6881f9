"""The tuned gather. Lanes run across the values that one particle feels, so particles need no order.

A particle's nodes are rows along the last axis. A row of every component, side by side, is a few whole
vectors. They are summed over the other axes one particle at a time, and along the last in lanes across
particles.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, cast

import numpy as np

from motes.backend.lanes import Lanes, Memory, deinterleave, interleave
from motes.backend.marks import Number
from motes.backend.trace import Trace
from motes.backend.vocabulary import where
from motes.comm.boxes import Index
from motes.comm.strided import c_strides
from motes.mesh.domain import Layout
from motes.mesh.yee import STAGGERED
from motes.particles.shapes import first_nodes, gather_weights, locate


def batch_size(trace: Trace) -> int:
    """Enough particles for several vectors' work to overlap, and few enough for the first-level cache."""
    return max(32, 4 * trace.width)


def lanes_for(count: int) -> int:
    """The narrowest vector that holds so many."""
    return max(2, 1 << (count - 1).bit_length())


def weighted_sum(values: Sequence[Number], weights: Sequence[Number]) -> Lanes:
    """Of as many terms as there are values."""
    total: Lanes = reduce(operator.add, map(operator.mul, values, weights))
    return total


class _Value(NamedTuple):
    component: int
    node: int  # along the last axis, from the particle's first


class _Strip:
    """One vector of a row's values, copied for every node of a tile at which a row can start."""

    def __init__(self, trace: Trace, values: Sequence[_Value], shape: Index) -> None:
        self.values, self.width = values, lanes_for(len(values))
        self.lanes = [*values, *[values[-1]] * (self.width - len(values))]
        # The last row's last store may reach beyond it.
        self.copy = trace.local(math.prod(shape) * self.width + trace.width, trace.real)
        self.felt = trace.local_zeros(batch_size(trace) * self.width, trace.real)

    def staggers(self, axis: int) -> list[int]:
        return [STAGGERED[value.component][axis] for value in self.lanes]


class TileGather:
    """A copy of one tile's fields, and the work of a batch on it."""

    def __init__(self, trace: Trace, layout: Layout, tile: Index, order: int, components: int) -> None:
        self._trace, self._order, self.components, self._last = trace, order, components, len(tile) - 1
        # The compiler cannot tell that this is 0. Of a mask that it knew, it would make slower shuffles.
        self._zero = (cast(Lanes, layout.component) >> 62).to(np.int32)
        self._layout = layout
        self._lowest, highest = first_nodes(order)
        self._margins = [highest - self._lowest + order * (axis < self._last) for axis in range(len(tile))]
        self._shape = tuple(map(operator.add, tile, self._margins))
        self._strides = c_strides(1, self._shape)
        # Components of like stagger go together, since a strip that is all staggered needs a node less.
        values = [
            _Value(component, node)
            for component in sorted(range(components), key=STAGGERED.__getitem__, reverse=True)
            for node in range(order + 1 - STAGGERED[component][self._last])
        ]
        self._strips = [
            _Strip(trace, values[first : first + trace.width], self._shape)
            for first in range(0, len(values), trace.width)
        ]
        self._first = trace.local(batch_size(trace), np.int32)
        # By axis, stagger and node.
        self._weights = [
            [[trace.local(batch_size(trace), trace.real) for _ in range(order + 1 - half)] for half in (0, 1)]
            for _ in tile
        ]

    def fill(self, fields: Memory, extent: Sequence[Lanes]) -> None:
        """`fields` starts at the tile's first cell."""
        trace, layout, longest = self._trace, self._layout, self._shape[-1]
        *counts, length = map(operator.add, extent, self._margins)
        ahead = length + extent[-1] + self._order - 1  # the last node of the tile that mostly comes next
        first_node = fields + self._lowest * sum(layout.strides)
        for row in trace.box(counts):
            source = first_node + weighted_sum((*row, 0), layout.strides)
            for component in range(self.components):
                source.prefetch(component * layout.component + ahead)
            for start in range(0, longest, trace.width):
                wanted = trace.first_lanes(length - start)
                for strip in self._strips:
                    places = [
                        value.component * layout.component + value.node + start for value in strip.lanes
                    ]
                    vectors = interleave([source.load_where(wanted, place) for place in places])
                    target = strip.copy + weighted_sum((*row, start), self._strides) * strip.width
                    stores = range(0, (longest - start) * strip.width, trace.width)
                    for at, vector in zip(stores, vectors, strict=False):
                        target[at] = vector

    def place(self, member: Lanes, cells: Sequence[Lanes], offsets: Sequence[Lanes]) -> None:
        """Note where a lane's worth of the batch lies, from its member number."""
        nodes = []
        for cell, offset, weights in zip(cells, offsets, self._weights, strict=True):
            first, fraction = locate(self._order, offset)
            for half, memories in enumerate(weights):
                for memory, weight in zip(
                    memories, gather_weights(self._order, fraction, half), strict=False
                ):
                    memory[member] = fraction.like(weight).spread(fraction.width)
            nodes.append(cell + first.to(np.int32) - self._lowest)
        self._first[member] = weighted_sum(nodes, self._strides)

    def _weights_of(self, member: Lanes, strip: _Strip, axis: int) -> list[Lanes]:
        nodal, between = ([memory[member] for memory in memories] for memories in self._weights[axis])
        halves = strip.staggers(axis)
        if len(set(halves)) == 1:
            return between if halves[0] else nodal
        staggered = self._trace.constant(halves, np.int32) > self._zero
        return [where(staggered, *pair) for pair in zip([*between, 0.0], nodal, strict=True)]

    def interpolate(self, member: Lanes) -> None:
        """For one particle, along all axes but the last."""

        def summed(rows: Memory, width: int, weights: Sequence[Sequence[Lanes]]) -> Lanes:
            if not weights:
                return rows.load(0, width)
            *inner, outer = weights
            stride = self._strides[len(inner)] * width
            return weighted_sum([summed(rows + at * stride, width, inner) for at in range(len(outer))], outer)

        first = self._first[member]
        sums = [
            summed(
                strip.copy + first * strip.width,
                strip.width,
                [self._weights_of(member, strip, axis) for axis in range(self._last)],
            )
            for strip in self._strips
        ]
        for strip, total in zip(self._strips, sums, strict=True):
            strip.felt[member * strip.width] = total

    def felt(self, member: Lanes) -> list[Lanes]:
        """Each component, with lanes across particles again."""
        width, rows = self._trace.width, [list[Lanes]() for _ in range(self.components)]
        for strip in self._strips:
            vectors = [strip.felt.load(member * strip.width + at * width, width) for at in range(strip.width)]
            for value, lanes in zip(strip.values, deinterleave(vectors), strict=False):
                rows[value.component].append(lanes)
        weights = [[memory.load(member, width) for memory in memories] for memories in self._weights[-1]]
        return [
            weighted_sum(row, weights[halves[self._last]])
            for row, halves in zip(rows, STAGGERED, strict=False)
        ]
