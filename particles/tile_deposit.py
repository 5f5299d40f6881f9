"""The tuned deposit. Lanes run across the nodes that one particle touches.

A particle's share is a plane of nodes across up to two axes, times a few numbers along a third. A plane is
cut into patches of a few rows. Every node has a patch of its own for the sums that start there, so that they
are always whole aligned vectors, and the patches are folded into the mesh once per tile.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from motes.backend.lanes import Lanes, Memory, interleave
from motes.backend.marks import Number
from motes.backend.trace import Trace
from motes.comm.boxes import Index
from motes.comm.strided import c_strides
from motes.mesh.domain import Layout
from motes.particles.tile_gather import batch_size, lanes_for, weighted_sum


class _Patch(NamedTuple):
    rows: int
    length: int

    @property
    def width(self) -> int:
        return lanes_for(self.rows * self.length)

    @classmethod
    def of_square(cls, nodes: int, vector: int) -> _Patch:
        """The smallest of those that cover a square plane with the fewest vectors."""
        patches = [cls(rows, nodes) for rows in range(1, nodes + 1)]
        return min(patches, key=lambda each: math.ceil(nodes / each.rows) * math.ceil(each.width / vector))


class Rows:
    """Weights on a few nodes, regrouped from lanes across particles to a row for each particle."""

    def __init__(self, trace: Trace, nodes: int) -> None:
        self._nodes, self._length = nodes, lanes_for(nodes)
        self._patch = _Patch.of_square(nodes, trace.width)
        self._rows = trace.local(batch_size(trace) * self._length, trace.real)

    def put(self, member: Lanes, weights: Sequence[Lanes]) -> None:
        padding = [weights[0].like(0.0).spread(weights[0].width)] * (self._length - self._nodes)
        for number, vector in enumerate(interleave([*weights[: self._nodes], *padding])):
            self._rows[member * self._length + number * vector.width] = vector

    def row(self, member: Lanes) -> Lanes:
        return self._rows.load(member * self._length, self._length)

    def down_patches(self, member: Lanes) -> list[Lanes]:
        """One particle's weights, laid out for the first axis of each patch of a plane."""
        row, (rows, length) = self.row(member), self._patch
        down = [lane // length % rows for lane in range(self._patch.width)]
        return [row.pick(first + step for step in down) for first in range(0, self._nodes, rows)]

    def across_patch(self, member: Lanes) -> Lanes:
        return self.row(member).pick(lane % self._nodes for lane in range(self._patch.width))


class TileSum:
    """One component of what a tile deposits.

    A particle's first node lies from `firsts[0]` to `firsts[1]` beyond its cell. From there it touches
    `nodes` along each axis in `across`, and `steps` along the grid's other axis, if it has one.
    """

    def __init__(
        self,
        trace: Trace,
        tile: Index,
        across: Index,
        firsts: tuple[int, int],
        nodes: int,
        steps: int,
    ) -> None:
        self._trace, self._lowest = trace, firsts[0]
        along = tuple(axis for axis in range(len(tile)) if axis not in across)
        # A patch's rows run along the last of these axes, and follow each other down the one before.
        self._axes = along + across
        self._patch = (
            _Patch.of_square(nodes, trace.width) if len(across) == 2 else _Patch(1, nodes if across else 1)
        )
        self._margins = [
            firsts[1] - firsts[0] + (steps if axis in along else nodes) - 1 for axis in self._axes
        ]
        counts = self._node_counts(tile)
        counts[-1] -= self._patch.length - 1
        self._line, self._strides = counts[-1], c_strides(self._patch.width, counts)
        self._patches = trace.local_zeros(math.prod(counts) * self._patch.width, trace.real)
        self._first = trace.local(batch_size(trace), np.int32)
        self._factors = [trace.local(batch_size(trace), trace.real) for _ in range(steps if along else 1)]

    def _node_counts(self, cells: Sequence[Number]) -> list[Number]:
        return [cells[axis] + margin for axis, margin in zip(self._axes, self._margins, strict=True)]

    def put(self, member: Lanes, first_nodes: Sequence[Lanes], factors: Sequence[Lanes]) -> None:
        """Note, for a lane's worth of the batch, where its planes go and what multiplies them."""
        self._first[member] = weighted_sum(
            [first_nodes[axis] - self._lowest for axis in self._axes], self._strides
        )
        for memory, factor in zip(self._factors, factors, strict=False):
            memory[member] = factor

    def add(self, member: Lanes, plane: Sequence[Lanes | float]) -> None:
        """For one particle, whose plane is given patch by patch."""
        first, next_patch = (
            self._patches + self._first[member],
            self._patch.rows * self._line * self._patch.width,
        )
        for step, factors in enumerate(self._factors):
            factor = factors[member]
            for number, patch in enumerate(plane):
                first.add(step * self._strides[0] + number * next_patch, factor * patch)

    def flush(self, mesh: Memory, layout: Layout, extent: Sequence[Lanes], scale: Number) -> None:
        """Add the sums to the mesh, which starts at the tile's first cell, and clear them."""
        trace, strides = self._trace, [layout.strides[axis] for axis in self._axes]
        *counts, length = self._node_counts(extent)
        carried = trace.local(self._line * self._patch.width, trace.real)
        for at in range(self._line):
            carried[at * self._patch.width] = self._empty()
        first_node = mesh + self._lowest * sum(strides)
        for index in trace.box(counts):
            patches = self._take_line(self._patches + weighted_sum((*index, 0), self._strides), carried)
            line = [scale * vector for vector in self._first_rows_summed(patches)]
            target = first_node + weighted_sum((*index, 0), strides)
            if self._axes[-1] == len(extent) - 1:
                target.prefetch(length + extent[-1] - 1)  # for the tile that mostly comes next
                for number, vector in enumerate(line):
                    target.add_where(
                        trace.first_lanes(length - number * trace.width), number * trace.width, vector
                    )
            else:
                sums = trace.local(len(line) * trace.width, trace.real)
                for number, vector in enumerate(line):
                    sums[number * trace.width] = vector
                for node in trace.range(0, length):
                    target.prefetch(node * strides[-1] + extent[-1])
                    target.add(node * strides[-1], sums[node])

    def _empty(self) -> Lanes:
        return self._trace.constant([0] * self._patch.width, self._trace.real)

    def _take_line(self, line: Memory, carried: Memory) -> list[Lanes]:
        """Clear a line of patches, and give them with what earlier lines carried down to their rows."""
        (rows, length), width, patches = self._patch, self._patch.width, []
        moved_up = [lane + length if lane < (rows - 1) * length else width for lane in range(width)]
        for at in range(0, self._line * width, width):
            patch = line.load(at, width)
            line[at] = self._empty()
            if rows > 1:
                patch += carried.load(at, width)
                carried[at] = patch.pick(moved_up, self._empty())
            patches.append(patch)
        return patches

    def _first_rows_summed(self, patches: Sequence[Lanes]) -> list[Lanes]:
        """Each starts one node after the last. Gives the whole line of nodes, in vectors."""
        length, width, line = self._patch.length, self._trace.width, []
        for start in range(0, len(patches) + length - 1, width):
            nodes = range(start, start + width)
            shifted = [
                patch.pick(
                    (node - at if 0 <= node - at < length else patch.width for node in nodes), self._empty()
                )
                for at, patch in enumerate(patches)
                if start - length < at < nodes.stop
            ]
            line.append(reduce(operator.add, shifted))
        return line
