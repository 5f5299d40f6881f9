"""One rank's box of the grid, with guard cells around it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motes.backend.device import Lattice
from motes.comm.boxes import Box, Boxes
from motes.comm.strided import c_strides
from motes.comm.transfer import Side, Transfer
from motes.comm.transports import Transports
from motes.mesh.grid import Grid

Array = NDArray[Any]  # indexed [component, x, y, z] without the absent axes, guards included


class Layout(NamedTuple):
    """How kernels index a domain's arrays."""

    first: int  # of the rank's own cells
    strides: tuple[int, int, int]  # zero along an absent axis, so differences along it vanish
    component: int

    @classmethod
    def of(cls, shape: Sequence[int], guards: int, start: int = 0) -> Layout:
        """Of arrays that begin at `start`, and have so many layers before their first cell."""
        x, y, z = (*c_strides(1, shape), 0, 0)[:3]
        return cls(start + guards * (x + y + z), (x, y, z), math.prod(shape))


class _Trapezoid(NamedTuple):
    box: Box
    on_walls: list[tuple[slice, ...]]  # within the box


class Domain:
    def __init__(
        self, transports: Transports, grid: Grid, boxes: Boxes, guards: int, real: DTypeLike
    ) -> None:
        self.transports, self.ranks, self.device = transports, transports.ranks, transports.device
        self.grid, self.boxes = grid, boxes
        self.guards = guards
        self.real: np.dtype[Any] = np.dtype(real)
        self.box = boxes[self.ranks.rank]
        self.padded = self.box.grown(guards)
        self._own: tuple[EllipsisType | slice, ...] = (..., *self.box.slices_in(self.padded))
        # On a small grid, working these out again would be most of the cost of a row of the history.
        self._parts: dict[Box, tuple[EllipsisType | slice, ...]] = {}
        self._trapezoids: dict[tuple[float, ...], _Trapezoid] = {}
        self.layout = Layout.of(self.padded.shape, guards)

    def with_boxes(self, boxes: Boxes) -> Domain:
        return Domain(self.transports, self.grid, boxes, self.guards, self.real)

    def zeros(self, components: int) -> Array:
        return self.device.shaped_zeros((components, *self.padded.shape), self.real)

    def own(self, array: Array) -> Array:
        """A view without the guards."""
        return array[self._own]

    def part(self, array: Array, box: Box) -> Array:
        """A view of those own cells that lie in a box. It may be empty."""
        if box not in self._parts:
            shared = self.box & box
            where = shared.slices_in(self.padded) if shared.size else (slice(0),) * self.grid.dimensions
            self._parts[box] = (..., *where)
        return array[self._parts[box]]

    def lattice(self, box: Box) -> Lattice:
        """The cells of a box, as indices into the first component."""
        strides = self.layout.strides[: self.grid.dimensions]
        start = sum(
            part.start * stride for part, stride in zip(box.slices_in(self.padded), strides, strict=True)
        )
        planes, rows, length = (1, 1, *box.shape)[-3:]
        plane_stride, row_stride, _ = (0, 0, *strides)[-3:]
        return Lattice(start, planes, rows, length, plane_stride, row_stride)

    def own_side(self, array: Array) -> Side:
        return Side(array, self.padded, self.boxes)

    def _padded_side(self, array: Array) -> Side:
        return Side(array, self.padded, self.boxes.grown(self.guards))

    def halo_copy(self, array: Array) -> Transfer:
        """Fills the guards from the cells' owners."""
        sides = self.own_side(array), self._padded_side(array)
        return Transfer(self.transports, *sides, self.grid.period, add=False)

    def halo_add(self, array: Array) -> Transfer:
        """Adds what was deposited in the guards to the cells' owners."""
        sides = self._padded_side(array), self.own_side(array)
        return Transfer(self.transports, *sides, self.grid.period, add=True)

    def transfer(self, array: Array, other: Domain, target: Array) -> Transfer:
        """Copies the own cells to an array of another decomposition."""
        sides = self.own_side(array), other.own_side(target)
        return Transfer(self.transports, *sides, self.grid.period, add=False)

    def largest(self, array: Array, box: Box | None = None) -> float:
        """The largest magnitude in the own cells, or in those of a box; infinite if any is not a number."""
        values = self.part(array, box or self.box)
        # A component at a time, for memory's sake; and CuPy reduces fast only what is contiguous.
        found = [float(np.abs(each).max()) for each in values] if values.size else [0.0]
        return math.inf if math.isnan(sum(found)) else max(found)

    def _trapezoid(self, stagger: tuple[float, ...]) -> _Trapezoid:
        if stagger not in self._trapezoids:
            box, walls = self.box & self.grid.inside(stagger, on_walls=True), self.grid.interior
            on_walls = [
                box.cut(axis, node, node + 1).slices_in(box)
                for axis, wraps in enumerate(self.grid.periodic)
                for node in (() if wraps or stagger[axis] else (walls.lower[axis], walls.upper[axis]))
                if box.lower[axis] <= node < box.upper[axis]
            ]
            self._trapezoids[stagger] = _Trapezoid(box, on_walls)
        return self._trapezoids[stagger]

    def integral(self, component: Array, stagger: Sequence[float], *, squared: bool = False) -> float:
        """This rank's share of the sum between the walls, in which a point on a wall counts half."""
        box, on_walls = self._trapezoid(tuple(stagger))
        part = self.part(component, box)
        if not part.size:
            return 0.0
        with np.errstate(over="ignore"):
            values = np.square(part, dtype=np.float64) if squared else part.astype(np.float64)
            for layer in on_walls:
                values[layer] *= 0.5
            return float(values.sum())

    def sum_of_squares(self, array: Array, staggers: Sequence[Sequence[float]]) -> float:
        pairs = zip(array, staggers, strict=True)
        return sum(self.integral(component, stagger, squared=True) for component, stagger in pairs)
