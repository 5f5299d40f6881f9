"""The two moves that keep columns sorted by tile, each in the CPU's way and in the GPU's.

Setting aside swaps the particles that have left a tile to its end, and stops counting them. Respacing gives
the tiles new starts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from motes.backend.device import Device
from motes.backend.gpu import Gpu
from motes.backend.lanes import Lanes, Memory
from motes.backend.marks import BARRIER, BlockKernel, Flat, Number, Team, driver, helper, kernel
from motes.backend.trace import Trace
from motes.backend.vocabulary import at_most, atomic_add
from motes.particles.columns import ALIGNMENT, Columns, swap_particles
from motes.particles.tiles import CELL_TYPE, Tiles, is_within

_SCANNED = 64  # slots that the CPU tests at once, since every such test costs a branch that it cannot foresee
_TILES_PER_THREAD = 64
_THREADS = 128
_LEAVERS, _CLAIMED = 0, 1  # counters in shared memory


@helper
def _stays(slot: Number, tile: Number, columns: Columns, tiles: Tiles) -> Number:
    return is_within(columns.cell[slot], tiles.first_cell[tile], tiles.last_cell[tile], len(tiles.origin))


def _leavers_from(
    first: Lanes, end: Lanes, cells: Memory, corners: Sequence[Lanes], dimensions: int
) -> Lanes:
    """A bit for each of some slots. Those from the tile's end on mean nothing."""
    bits, (lowest, highest) = first.like(0), (each.to(CELL_TYPE) for each in corners)
    for group in range(0, _SCANNED, ALIGNMENT):
        packed = cells.load(at_most(first + group, (end - 1) & -ALIGNMENT), ALIGNMENT)
        bits |= (~is_within(packed, lowest, highest, dimensions)).as_bits() << group
    return bits


def _swap_with_last(
    trace: Trace, low: Lanes, high: Memory, tile: Lanes, columns: Columns, tiles: Tiles
) -> None:
    """With the last before `high` that stays, to which that then points."""
    high[0] -= 1
    for _ in trace.repeat(lambda: (low < high[0]) & ~_stays(high[0], tile, columns, tiles)):
        high[0] -= 1
    swap_particles(columns, low, high[0])


def set_aside_in_lanes(trace: Trace, tile: Lanes, columns: Columns, tiles: Tiles, leaving: Flat) -> None:
    """Each leaver, from the first on, changes places with the last particle that stays."""
    corners, dimensions = (tiles.first_cell[tile], tiles.last_cell[tile]), len(tiles.origin)
    start, end = columns.start[tile], columns.start[tile] + columns.filled[tile]
    high, bits = trace.local(1, np.int64), trace.local(1, np.int64)
    high[0] = end
    for first in trace.range(start, end, _SCANNED):
        bits[0] = _leavers_from(first, end, columns.cell, corners, dimensions)
        for _ in trace.repeat(lambda: (bits[0] < 0) | (bits[0] > 0)):
            low = first + bits[0].lowest_bit()
            bits[0] &= bits[0] - 1
            with trace.when(low < high[0]):
                _swap_with_last(trace, low, high, tile, columns, tiles)
    leaving[tile] = end - high[0]
    columns.filled[tile] = high[0] - start


@driver
def _set_aside(trace: Trace, _: None, columns: Columns, tiles: Tiles, leaving: Flat) -> None:
    for tile in trace.items():
        set_aside_in_lanes(trace, tile, columns, tiles, leaving)


@helper
def _clear_counters(index: int, team: Team, columns: Columns, tiles: Tiles, leaving: Flat) -> None:
    if index % team.threads == 0:
        team.shared[_LEAVERS] = team.shared[_CLAIMED] = 0


@helper
def _count_leavers(index: int, team: Team, columns: Columns, tiles: Tiles, leaving: Flat) -> None:
    tile, found = index // team.threads, 0
    start = columns.start[tile]
    for slot in range(start + index % team.threads, start + columns.filled[tile], team.threads):
        found += 0 if _stays(slot, tile, columns, tiles) else 1
    if found:
        atomic_add(team.shared, _LEAVERS, found)


@helper
def _fill_holes(index: int, team: Team, columns: Columns, tiles: Tiles, leaving: Flat) -> None:
    """As many stay beyond the new end as leave before it. Each slot beyond it is claimed by one thread."""
    tile = index // team.threads
    new_end = columns.start[tile] + columns.filled[tile] - team.shared[_LEAVERS]
    for slot in range(columns.start[tile] + index % team.threads, new_end, team.threads):
        if not _stays(slot, tile, columns, tiles):
            other = new_end + atomic_add(team.shared, _CLAIMED, 1)
            while not _stays(other, tile, columns, tiles):
                other = new_end + atomic_add(team.shared, _CLAIMED, 1)
            swap_particles(columns, slot, other)


@helper
def _record_counts(index: int, team: Team, columns: Columns, tiles: Tiles, leaving: Flat) -> None:
    if index % team.threads == 0:
        leaving[index // team.threads] = team.shared[_LEAVERS]
        columns.filled[index // team.threads] -= team.shared[_LEAVERS]


SET_ASIDE = BlockKernel(
    "set_aside", (_clear_counters, BARRIER, _count_leavers, BARRIER, _fill_holes, BARRIER, _record_counts)
)


def bind_set_aside(device: Device, columns: Columns, tiles: Tiles, leaving: Flat) -> Callable[[], None]:
    """For all tiles."""
    if isinstance(device, Gpu):
        launch = device.bind_blocks(
            SET_ASIDE, columns, tiles, leaving, threads=_THREADS, shared=(2, np.int32)
        )
        return partial(launch, tiles.total)
    in_threads = device.host.bind_driver(_set_aside, None, columns, tiles, leaving, waves=[tiles.total])
    return partial(in_threads, tiles.total // _TILES_PER_THREAD)


@helper
def _slide(column: Flat, columns: Columns, new_start: Flat, tiles: int) -> None:
    """Tiles that move down go first to last, and those that move up last to first, so none is overrun."""
    for tile in range(tiles):
        old, new = columns.start[tile], new_start[tile]
        for member in range(columns.filled[tile] if new < old else 0):
            column[new + member] = column[old + member]
    for tile in range(tiles - 1, -1, -1):
        old, new = columns.start[tile], new_start[tile]
        for member in range(columns.filled[tile] - 1 if new > old else -1, -1, -1):
            column[new + member] = column[old + member]


@kernel(grain=4, cpu_only=True)
def _slide_column(number: int, columns: Columns, new_start: Flat, tiles: int) -> None:
    if number < len(columns.reals):
        _slide(columns.reals[number], columns, new_start, tiles)
    elif number == len(columns.reals):
        _slide(columns.cell, columns, new_start, tiles)
    else:
        _slide(columns.id, columns, new_start, tiles)


@helper
def _copy_tile(
    index: int, team: Team, new: Flat, old: Flat, new_start: Flat, start: Flat, filled: Flat
) -> None:
    tile = index // team.threads
    for member in range(index % team.threads, filled[tile], team.threads):
        new[new_start[tile] + member] = old[start[tile] + member]


COPY_TILES = BlockKernel("copy_tiles", (_copy_tile,))


def respace(device: Device, columns: Columns, new_start: Flat, old_slots: int, new_slots: int) -> None:
    """Particles keep their order. At most one column is held twice at a time, and on the CPU seldom."""
    tiles = new_start.size - 1
    if isinstance(device, Gpu):
        for column in columns.per_particle:
            new = device.zeros(new_slots, column.dtype)
            arguments = new, column.values, new_start, columns.start, columns.filled
            device.bind_blocks(COPY_TILES, *arguments, threads=_THREADS)(tiles)
            column.replace(new)
    else:
        for column in columns.per_particle:
            column.reserve(new_slots, keep=old_slots)
        device.bind(_slide_column, columns, new_start, tiles)(len(columns.per_particle))
    columns.start[...] = new_start
