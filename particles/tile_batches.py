"""How the CPU's drivers go through tiles, and through a tile's particles in batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from motes.backend.lanes import Lanes
from motes.backend.marks import Flat, Vector
from motes.backend.trace import Trace
from motes.backend.vocabulary import at_most
from motes.mesh.domain import Layout
from motes.particles.columns import OFFSET, WEIGHT, Columns
from motes.particles.tile_gather import TileGather, batch_size
from motes.particles.tiles import Tiles, cell_along, tile_corner


class TiledMesh(NamedTuple):
    fields: Flat
    layout: Layout
    tiles: Tiles
    tile_order: Flat
    item_start: Flat


class Group(NamedTuple):
    """As many particles as there are lanes."""

    member: Lanes  # the first one's number in its batch
    slot: Lanes
    live: Lanes  # false in the lanes past the end of the tile, which work on spare slots
    cells: list[Lanes]
    offsets: list[Lanes]


class Batch:
    def __init__(self, trace: Trace, columns: Columns, first_slot: Lanes, size: Lanes) -> None:
        self._trace, self._columns, self._first_slot, self._size = trace, columns, first_slot, size

    def members(self) -> Iterator[Lanes]:
        return self._trace.range(0, self._size)

    def groups(self) -> Iterator[Group]:
        trace, columns, width = self._trace, self._columns, self._trace.width
        dimensions = len(columns.reals) - OFFSET
        for member in trace.range(0, self._size, width):
            slot = self._first_slot + member
            live = trace.first_lanes(self._size - member)
            packed = columns.cell.load(slot, width).to(np.int32)
            cells = [cell_along(packed, axis, dimensions) for axis in range(dimensions)]
            yield Group(
                member, slot, live, cells, [column.load(slot, width) for column in columns.reals[OFFSET:]]
            )

    def momentum(self, group: Group) -> Vector:
        x, y, z = (column.load(group.slot, self._trace.width) for column in self._columns.reals[:3])
        return x, y, z

    def weight(self, group: Group) -> Lanes:
        weight: Lanes = self._columns.reals[WEIGHT].load(group.slot, self._trace.width)
        return weight

    def gather(self, gather: TileGather) -> None:
        for group in self.groups():
            gather.place(group.member, group.cells, group.offsets)
            for column in (*self._columns.reals, self._columns.cell, self._columns.id):
                column.prefetch(group.slot + 2 * batch_size(self._trace))
        for member in self.members():
            gather.interpolate(member)


def batches(trace: Trace, columns: Columns, tile: Lanes) -> Iterator[Batch]:
    size, end = batch_size(trace), columns.start[tile] + columns.filled[tile]
    for slot in trace.range(columns.start[tile], end, size):
        yield Batch(trace, columns, slot, at_most(end - slot, size))


def own_tiles(trace: Trace, mesh: TiledMesh) -> Iterator[tuple[Lanes, Lanes, list[Lanes]]]:
    """This thread's tiles, each with the index of its first cell and its extent."""
    for item in trace.items():
        for place in trace.range(mesh.item_start[item], mesh.item_start[item + 1]):
            tile = mesh.tile_order[place]
            yield tile, tile_corner(tile, mesh.tiles, mesh.layout), [axis[tile] for axis in mesh.tiles.extent]


def occupied_tiles(
    trace: Trace, mesh: TiledMesh, every_species: Any
) -> Iterator[tuple[Lanes, Lanes, list[Lanes]]]:
    for tile, corner, extent in own_tiles(trace, mesh):
        occupants = trace.local_zeros(1, np.int64)
        for charges, _ in every_species():
            occupants.add(0, charges.columns.filled[tile])
        with trace.when(occupants[0] > 0):
            yield tile, corner, extent
