"""Perfectly matched layers, in their convolutional form.

A layer stretches the coordinate across it by 1 + sigma / (i omega). In time, that adds to each derivative
along that coordinate a fading memory of its own past, and leaves the rest of the Yee step as it is.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from motes.backend.device import Lattice, Launch, lattice_index
from motes.backend.marks import Flat, kernel
from motes.comm.boxes import Box
from motes.comm.transfer import Side
from motes.mesh.grid import Grid
from motes.mesh.yee import BACKWARD, FORWARD, YeeFields

_GAP = 3  # cells of vacuum between a wall and its layer, which particles touch and lasers start from
# Sigma rises as the cube of the depth. The grid's own echo grows with it, and that of the far end falls.
_GRADING, _DEEPEST_SIGMA = 3, 3.2  # in c / dx
MEMORIES = 4  # two components each of E and B


def across(axis: int) -> tuple[int, int]:
    """The other two axes, in right-handed order."""
    return (axis + 1) % 3, (axis + 2) % 3


def absorbing_walls(grid: Grid) -> Iterator[tuple[int, int]]:
    """The axis and the side of each."""
    for axis, edges in enumerate(grid.edges):
        yield from ((axis, side) for side, edge in enumerate(edges or ()) if edge.margin)


def margin_for(thickness: int, filter_passes: int) -> int:
    """The cells beyond a wall. No charge or current reaches the layer, even when it is filtered."""
    return _GAP + filter_passes + thickness


def layer_box(grid: Grid, axis: int, side: int, thickness: int) -> Box:
    first = side * (grid.cells[axis] - 1 - thickness)
    return grid.evolving_in(grid.box.cut(axis, first, first + thickness))


class _Sweep(NamedTuple):
    cells: Lattice
    run: int  # points that one index takes, along a row
    deeper: int  # 1 if the rows run into the layer
    inner: int  # points from one depth to the next
    depths: int
    ahead: int  # the steps to the two ends of a difference
    behind: int
    targets: tuple[int, int]  # where the components begin
    sources: tuple[int, int]
    memories: tuple[int, int]
    factors: tuple[float, float]


@kernel(grain=512)
def _absorb(index: int, values: Flat, memory: Flat, fading: Flat, sweep: _Sweep) -> None:
    point = index * sweep.run
    at, depth = lattice_index(point, sweep.cells), point // sweep.inner % sweep.depths
    for each in range(2):
        source, target = at + sweep.sources[each], at + sweep.targets[each]
        ahead, behind, place = source + sweep.ahead, source - sweep.behind, point + sweep.memories[each]
        for along in range(sweep.run):
            slope = sweep.factors[each] * (values[ahead + along] - values[behind + along])
            kept = fading[depth + sweep.deeper * along]
            memory[place + along] = kept * (memory[place + along] + slope) - slope
            values[target + along] += memory[place + along]


class Layer:
    """This rank's part of the layer beyond one wall, which may be none of it."""

    def __init__(self, fields: YeeFields, axis: int, side: int, thickness: int) -> None:
        domain = fields.domain
        self._fields, self.axis, self.side, self._thickness = fields, axis, side, thickness
        self.whole = layer_box(domain.grid, axis, side, thickness)
        boxes = domain.boxes.within(self.whole)
        self.box = box = boxes[domain.ranks.rank]
        held = box.cut(0, box.lower[0], box.upper[0] + 1)  # with a guard, for a window to slide in
        self.memory = Side(domain.device.shaped_zeros((MEMORIES, *held.shape), domain.real), held, boxes)
        self.own = self.memory.array[:, :-1]
        # Finding a point takes four divisions, which the CPU spreads over a row.
        self._run = 1 if domain.device.is_gpu else max(box.shape[-1], 1)
        self._indices = box.size // self._run
        self._launches = [self._bind(magnetic) for magnetic in (BACKWARD, FORWARD)] if box.size else []

    def _bind(self, magnetic: int) -> Launch:
        """B takes differences forward, and lies half a cell up."""
        domain, axis, box = self._fields.domain, self.axis, self.box
        courant, stride = self._fields.courant[axis], domain.layout.strides[axis]
        place = np.arange(box.lower[axis], box.upper[axis]) + magnetic / 2
        depth = place - self.whole.lower[axis] if self.side else self.whole.upper[axis] - place
        fading = np.exp(-_DEEPEST_SIGMA * courant * (depth / self._thickness) ** _GRADING).astype(domain.real)
        (first, second), size, sign = across(axis), domain.layout.component, 2 * magnetic - 1
        target, source, memory = 3 * magnetic, 3 - 3 * magnetic, self.memory.held.size
        sweep = _Sweep(
            domain.lattice(box),
            self._run,
            int(axis == domain.grid.dimensions - 1),
            math.prod(box.shape[axis + 1 :]),
            box.shape[axis],
            magnetic * stride,
            (1 - magnetic) * stride,
            ((target + first) * size, (target + second) * size),
            ((source + second) * size, (source + first) * size),
            (2 * magnetic * memory, (2 * magnetic + 1) * memory),
            (sign * courant, -sign * courant),
        )
        arrays = self._fields.values, self.memory.array, domain.device.upload(fading)
        return domain.device.bind(_absorb, *arrays, sweep)

    def absorb(self, *, magnetic: bool) -> None:
        """A whole step's worth, after the field's own advance."""
        if self._launches:
            self._launches[magnetic](self._indices)
