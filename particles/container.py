"""The particles of one species on one rank: all their columns, sorted by tile."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motes.backend.marks import Flat, Number
from motes.backend.memory import DeviceArray
from motes.particles.columns import ALIGNMENT, OFFSET, Columns
from motes.particles.sorting import bind_set_aside, respace
from motes.particles.tiles import CELL_TYPE, Tiling, cell_along

CHUNK = 1 << 15  # particles handled at once outside the time step, to bound the memory that it takes


class TileCounts(NamedTuple):
    """Each has an element for every tile."""

    filled: DeviceArray
    room: DeviceArray
    leaving: DeviceArray


def bytes_per_slot(dimensions: int, real: DTypeLike) -> int:
    return (OFFSET + dimensions) * np.dtype(real).itemsize + np.dtype(CELL_TYPE).itemsize + 8


def room_for(counts: DeviceArray) -> DeviceArray:
    """Slots for some particles, with enough spare for their random comings and goings."""
    room: DeviceArray = ((counts + 4 * np.sqrt(counts)).astype(np.int64) // ALIGNMENT + 1) * ALIGNMENT
    return room


class Particles:
    def __init__(self, tiling: Tiling, counts: TileCounts) -> None:
        self.tiling, self._room = tiling, counts.room
        self.device, real = tiling.domain.device, tiling.domain.real
        self.slots, self.leaving = 0, counts.leaving
        self._spare: DeviceArray | int = 0
        self.columns = Columns(
            tuple(self.device.growing(real) for _ in range(OFFSET + tiling.dimensions)),
            self.device.growing(CELL_TYPE),
            self.device.growing(np.uint64),
            self.device.zeros(tiling.total + 1, np.int64),
            counts.filled,
        )
        self.set_aside = bind_set_aside(self.device, self.columns, tiling.tiles, counts.leaving)

    @property
    def count(self) -> int:
        return int(self.columns.filled.sum())

    def make_room(self, counts: DeviceArray) -> None:
        """Let each tile hold so many. Particles keep their order, so results never depend on the room."""
        if (counts > self._room).any():
            self._room[...] = room_for(counts)
            self._respace()

    def keep_spare(self, counts: DeviceArray) -> None:
        """Let each tile have so many slots beyond its room, for particles that are made in a step."""
        self._spare = (counts + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
        self._respace()

    def _respace(self) -> None:
        new_start = self.device.zeros(self.tiling.total + 1, np.int64)
        np.cumsum(self._room + self._spare, out=new_start[1:])
        old_slots, self.slots = self.slots, int(new_start[-1])
        respace(self.device, self.columns, new_start, old_slots, self.slots)

    def give_up(self, tiles: int) -> None:
        """Let the system have the memory of the first tiles, which will not be used again."""
        slots = int(self.columns.start[tiles])
        for column in self.columns.per_particle:
            self.device.discard(column.values[:slots])
            if tiles == self.tiling.total:
                column.replace(self.device.zeros(0, column.dtype))

    def blocks(self) -> Iterator[Block]:
        """All the particles in order, a few whole tiles at a time."""
        start, filled = map(self.device.download, (self.columns.start, self.columns.filled))
        number = (np.cumsum(filled) - filled) // CHUNK
        for first, stop in pairwise([*np.flatnonzero(np.diff(number, prepend=-1)), filled.size]):
            if filled[first:stop].any():
                yield Block(self, slice(first, stop), start[first:stop], filled[first:stop])


class Block:
    """A copy on the host, on request, of any column for a run of tiles."""

    def __init__(self, particles: Particles, tiles: slice, start: NDArray[Any], filled: NDArray[Any]) -> None:
        self._particles, self.tiles, self._start, self._filled = particles, tiles, start, filled
        self.count = int(filled.sum())

    def _take(self, column: Flat) -> NDArray[Any]:
        edges = np.column_stack([self._start, self._start + self._filled]).ravel()
        stretch = self._particles.device.download(column.values[int(edges[0]) : int(edges[-1])])
        # With a mask NumPy copies whole runs, which is several times as fast as with indices.
        taken: NDArray[Any] = stretch[np.repeat(np.arange(edges.size - 1) % 2 == 0, np.diff(edges))]
        return taken

    def real(self, number: int) -> NDArray[Any]:
        return self._take(self._particles.columns.reals[number])

    def id(self) -> NDArray[np.uint64]:
        return self._take(self._particles.columns.id)

    def cell(self, axis: int) -> Number:
        """Counted in the whole grid."""
        tiling = self._particles.tiling
        origin = (tiling.origin[axis, self.tiles] + tiling.tiles.lower[axis]).astype(np.int32)
        within = cell_along(self._take(self._particles.columns.cell), axis, tiling.dimensions)
        return np.repeat(origin, self._filled) + within
