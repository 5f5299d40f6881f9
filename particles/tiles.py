"""A rank's box cut into tiles, whose fields and currents fit in cache."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.backend.marks import Flat, Number, formula, helper
from motes.comm.boxes import Box, Index
from motes.comm.strided import c_strides
from motes.mesh.domain import Domain, Layout

# Powers of two. Larger tiles miss the cache; smaller ones lose more particles in each step.
TILE_SHAPES: dict[int, Index] = {1: (32,), 2: (16, 16), 3: (4, 8, 8)}
_BLOCKS_PER_COLOUR = 32  # enough for the threads of a rank to share

# A particle's cell within its tile is packed into one integer, with a field for each axis. A field holds the
# cell plus a margin, so it can lie outside, and keeps its top bit clear, so all can be compared at once.
CELL_TYPE = np.int16
_CELL_BITS = 15


@formula
def longest_reach(dimensions: int) -> int:
    """That margin: the most cells along an axis that a particle can move in a step."""
    return 4 << 2 * (3 - dimensions)


@formula
def cell_along(packed: Number, axis: int, dimensions: int) -> Number:
    bits = _CELL_BITS // dimensions
    return ((packed >> (axis * bits)) & ((1 << bits) - 1)) - longest_reach(dimensions)


@formula
def cell_step(cells: Number, axis: int, dimensions: int) -> Number:
    """What a move by some cells along an axis adds to a packed cell."""
    return cells * (1 << (axis * (_CELL_BITS // dimensions)))


@formula
def packed_cell(cells: Number, axis: int, dimensions: int) -> Number:
    """One axis's part of a packed cell that lies some cells from the tile's first."""
    return cell_step(cells + longest_reach(dimensions), axis, dimensions)


@helper
def is_within(packed: Number, first: Number, last: Number, dimensions: int) -> Number:
    """Whether a packed cell lies between two others, along every axis."""
    tops = 0
    for axis in range(dimensions):
        tops += cell_step(1 << (_CELL_BITS // dimensions - 1), axis, dimensions)
    return (((packed | tops) - first) & ((last | tops) - packed) & tops) >= tops


class Tiles(NamedTuple):
    """Tuples have a member for each axis, and arrays an element for each tile."""

    total: int
    origin: tuple[Flat, ...]  # the first cell, counted in the rank's box
    extent: tuple[Flat, ...]
    first_cell: Flat  # packed, of those that lie between the walls
    last_cell: Flat
    log_shape: Index
    strides: Index  # of the tiles' numbers
    lower: Index  # of the rank's box
    upper: Index
    period: Index  # 0 between walls


@formula
def tile_corner(tile: Number, tiles: Tiles, layout: Layout) -> Number:
    """The index of a tile's first cell in the mesh arrays."""
    at = layout.first
    for axis in range(len(tiles.origin)):
        at = at + tiles.origin[axis][tile] * layout.strides[axis]
    return at


@helper
def cell_index(packed: int, corner: int, layout: Layout, dimensions: int) -> int:
    """In mesh arrays, from the index of the tile's first cell."""
    at = corner
    for axis in range(dimensions):
        at += cell_along(packed, axis, dimensions) * layout.strides[axis]
    return at


@helper
def cell_in_grid(packed: int, tile: int, axis: int, tiles: Tiles) -> int:
    return int(tiles.lower[axis] + tiles.origin[axis][tile] + cell_along(packed, axis, len(tiles.origin)))


def tile_count(box: Box) -> int:
    return math.prod(_counts(box))


def _counts(box: Box) -> Index:
    return tuple(
        -(-cells // size) for cells, size in zip(box.shape, TILE_SHAPES[len(box.shape)], strict=True)
    )


class Tiling:
    def __init__(self, domain: Domain, reach: int = 1) -> None:
        """In a step, a particle moves less than `reach` cells along each axis."""
        self.domain, self.dimensions, self.reach = domain, domain.grid.dimensions, reach
        self.shape = TILE_SHAPES[self.dimensions]
        self.lanes = 64 if domain.device.is_gpu else 1  # kernel indices that share a tile's particles
        box, counts = domain.box, _counts(domain.box)
        self.total = math.prod(counts)
        size = np.array(self.shape)[:, None]
        # Indexed [axis, tile].
        self.origin = np.indices(counts).reshape(self.dimensions, -1) * size
        self.extent = np.minimum(size, np.array(box.shape)[:, None] - self.origin)
        upload, (first, stop) = domain.device.upload, self._parts_in(domain.grid.interior)
        self.tiles = Tiles(
            self.total,
            tuple(map(upload, self.origin.astype(np.int32))),
            tuple(map(upload, self.extent.astype(np.int32))),
            upload(self._packed(first)),
            upload(self._packed(stop - 1)),
            tuple(size.bit_length() - 1 for size in self.shape),
            tuple(c_strides(1, counts)),
            box.lower,
            box.upper,
            domain.grid.period,
        )

    def bounds(self, tiles: slice) -> Box:
        """The least box that holds some tiles."""
        lower, upper = self.origin[:, tiles].min(axis=1), (self.origin + self.extent)[:, tiles].max(axis=1)
        return Box(tuple(lower.tolist()), tuple(upper.tolist())).shifted(self.domain.box.lower)

    def _packed(self, cells: NDArray[np.int64]) -> Number:
        return sum(packed_cell(cell, axis, self.dimensions) for axis, cell in enumerate(cells))

    def _parts_in(self, box: Box) -> list[NDArray[np.int64]]:
        """The corners of each tile's part of a box, counted in the tile."""
        first = self.origin + np.array(self.domain.box.lower)[:, None]
        return [(np.array(corner)[:, None] - first).clip(0, self.extent) for corner in (box.lower, box.upper)]

    def cells_in(self, box: Box) -> NDArray[np.int64]:
        """How many cells each tile has in a box."""
        first, stop = self._parts_in(box)
        return np.array((stop - first).clip(0).prod(axis=0))

    def place_of(self, cells: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The tiles and the packed cells of some of the rank's cells, which are indexed [axis, cell]."""
        index, within = np.divmod(cells.T - self.domain.box.lower, self.shape)
        return np.dot(index, self.tiles.strides), self._packed(within.T)

    def sum_by_tile(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each cell of the box."""
        for axis, size in enumerate(self.shape):
            values = np.add.reduceat(values, np.arange(0, values.shape[axis], size), axis=axis)
        return values.ravel()

    def on_border(self) -> NDArray[np.bool_]:
        """Which tiles may deposit in the guards."""
        beyond = np.array(self.domain.box.shape)[:, None] - self.origin - self.extent
        near: NDArray[np.bool_] = np.minimum(self.origin, beyond).min(axis=0) < self.domain.guards
        return near

    def _block_shape(self) -> list[int]:
        """Long along the last axis, if there are blocks to spare: a tile then finds its rows in the cache."""
        reach, cells = 2 * self.domain.guards - 1, self.domain.box.shape
        *across, length = (-(-reach // size) * size for size in self.shape)
        lines = math.prod(-(-count // size) for count, size in zip(cells, across, strict=False))
        pieces = -(-(_BLOCKS_PER_COLOUR << self.dimensions) // lines)
        return [*across, length * max(1, -(-cells[-1] // length) // pieces)]

    def coloured(self) -> tuple[NDArray[Any], NDArray[Any], list[int]]:
        """The tiles in the order of work, where each item of work starts in it, and the items per colour.

        An item is a block of tiles. Blocks of one colour have another between them, wider than the guards
        that both write, so threads never add to one node at once and sums keep their order.
        """
        block = self.origin // np.array(self._block_shape())[:, None]
        colour = np.ravel_multi_index(tuple(block % 2), (2,) * self.dimensions)
        item = np.ravel_multi_index(tuple(block), tuple(block.max(axis=1) + 1))
        order = np.lexsort((item, colour))
        starts = np.flatnonzero(np.diff(item[order], prepend=-1))
        waves = np.unique(colour[order][starts], return_counts=True)[1]
        return order, np.append(starts, self.total), waves.tolist()
