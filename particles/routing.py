"""Kernels that take particles from their tiles to records, and records to tiles or to messages.

The host does not know how many have left when it launches these, so they find that on the device.
"""

from __future__ import annotations

from typing import NamedTuple

from motes.backend.marks import Flat, helper, kernel
from motes.backend.search import interval_of
from motes.backend.vocabulary import atomic_add
from motes.particles.columns import WEIGHT, Columns
from motes.particles.parcel import NOWHERE, Records, cell_at, real_at, species_at
from motes.particles.tiles import Tiles, cell_in_grid, packed_cell

LANDED = -2  # the bin of a particle that a wall of this rank has absorbed, and whose charge is to stay


class Bins(NamedTuple):
    """Where a record may go: each species' tiles and, numbered after them, the neighbouring ranks."""

    tiles: int  # of all species
    sizes: Flat
    room: Flat
    crowded: Flat  # one element: the records for which their tile has no room
    neighbours: int
    message_sizes: Flat
    lower: tuple[Flat, ...]  # the neighbours' boxes
    upper: tuple[Flat, ...]


class Leavers(NamedTuple):
    """Those of one species, which are numbered tile by tile from `first_record`."""

    columns: Columns
    tiles: Tiles
    first_record: Flat
    species: int
    run: int  # of records for one index, which share the search for their tile


class Routed(NamedTuple):
    records: Records
    total: Flat  # one element: no record from this one on is in use
    bin: Flat
    place: Flat  # in its bin


@helper
def _record(
    index: int, slot: int, tile: int, columns: Columns, tiles: Tiles, species: int, records: Records
) -> None:
    """Walls mark particles by the weight: none for one to drop, and negative for one that is to land."""
    records.words[index * records.size] = columns.id[slot]
    records.integers[species_at(records, index)] = LANDED if columns.reals[WEIGHT][slot] < 0.0 else species
    for number in range(len(columns.reals)):
        records.reals[real_at(records, index) + number] = columns.reals[number][slot]
    for axis in range(len(tiles.origin)):
        cell, period = cell_in_grid(columns.cell[slot], tile, axis, tiles), tiles.period[axis]
        wrapped = cell if 0 <= cell < period or period == 0 else cell % period
        records.integers[cell_at(records, index) + axis] = wrapped
    if columns.reals[WEIGHT][slot] == 0.0:
        records.integers[cell_at(records, index)] = NOWHERE


@helper
def _bin_of(records: Records, index: int, tiles: Tiles, bins: Bins) -> int:
    cells, at = records.integers, cell_at(records, index)
    tile, inside = cells[species_at(records, index)] * tiles.total, True
    for axis in range(len(tiles.origin)):
        inside &= tiles.lower[axis] <= cells[at + axis] < tiles.upper[axis]
        tile += ((cells[at + axis] - tiles.lower[axis]) >> tiles.log_shape[axis]) * tiles.strides[axis]
    if inside:
        return LANDED if cells[species_at(records, index)] == LANDED else int(tile)
    for neighbour in range(bins.neighbours):
        inside = True
        for axis in range(len(tiles.origin)):
            inside &= bins.lower[axis][neighbour] <= cells[at + axis] < bins.upper[axis][neighbour]
        if inside:
            return bins.tiles + neighbour
    return NOWHERE


@kernel(grain=128)
def collect(index: int, leavers: Leavers, routed: Routed, tiles: Tiles, bins: Bins) -> None:
    """A run of the particles that were set aside become records, and learn their bins."""
    columns, first_record = leavers.columns, leavers.first_record
    first = max(index * leavers.run, first_record[0])
    stop = min((index + 1) * leavers.run, first_record[leavers.tiles.total])
    tile = interval_of(first, first_record, leavers.tiles.total) if first < stop else 0
    for record in range(first, stop):
        while first_record[tile + 1] <= record:
            tile += 1
        slot = columns.start[tile] + columns.filled[tile] + record - first_record[tile]
        _record(record, slot, tile, columns, leavers.tiles, leavers.species, routed.records)
        routed.bin[record] = _bin_of(routed.records, record, tiles, bins)


@kernel(atomic=True)
def route(index: int, routed: Routed, tiles: Tiles, bins: Bins, has_bins: int) -> None:
    """Give a record its place."""
    if index >= routed.total[0]:
        return
    if not has_bins:
        routed.bin[index] = _bin_of(routed.records, index, tiles, bins)
    found = routed.bin[index]
    if found >= bins.tiles:
        routed.place[index] = atomic_add(bins.message_sizes, found - bins.tiles, 1)
    elif found >= 0:
        routed.place[index] = place = atomic_add(bins.sizes, found, 1)
        if place >= bins.room[found]:
            atomic_add(bins.crowded, 0, 1)


@kernel()
def post(index: int, routed: Routed, bins: Bins, outbox: Records) -> None:
    """Lay the messages end to end."""
    if index < routed.total[0] and routed.bin[index] >= bins.tiles:
        target = routed.place[index]
        for earlier in range(routed.bin[index] - bins.tiles):
            target += bins.message_sizes[earlier]
        for word in range(outbox.size):
            outbox.words[target * outbox.size + word] = routed.records.words[index * outbox.size + word]


@kernel(grain=8192)
def insert(index: int, routed: Routed, tiles: Tiles, species: int, columns: Columns) -> None:
    records, tile = routed.records, routed.bin[index] - species * tiles.total
    if not 0 <= tile < tiles.total:
        return
    slot, packed = columns.start[tile] + routed.place[index], 0
    columns.id[slot] = records.words[index * records.size]
    for number in range(len(columns.reals)):
        columns.reals[number][slot] = records.reals[real_at(records, index) + number]
    for axis in range(len(tiles.origin)):
        cell = records.integers[cell_at(records, index) + axis] - tiles.lower[axis] - tiles.origin[axis][tile]
        packed += packed_cell(cell, axis, len(tiles.origin))
    columns.cell[slot] = packed
