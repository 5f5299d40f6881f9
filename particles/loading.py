"""Filling a species. A particle depends on the seed and its id alone, whatever the number of ranks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.backend.marks import Flat, Number, helper, kernel
from motes.backend.vocabulary import at_most, floor
from motes.comm.boxes import Box, Index
from motes.mesh.grid import Points
from motes.particles.columns import OFFSET, WEIGHT, last_offset
from motes.particles.container import CHUNK
from motes.particles.juttner import boosted, stretch_table, thermal_momentum
from motes.particles.migration import Migration
from motes.particles.parcel import NOWHERE, Records, cell_at, real_at, species_at
from motes.particles.sampling import normal_quantile, normal_table, radical_inverse, stream_key, uniform

LOADINGS = ("random", "quiet", "regular")
_RANDOM, _QUIET = 0, 1
_HALTON_BASES = (2, 3, 5, 7)
# Steps of a lattice in the unit square that spreads evenly for any count. Steps near a multiple of 1/3, 1/4
# or 1/5 would keep time with the Halton sequence, and tie momentum to position.
_KRONECKER = (0.0, 3**0.5 % 1, 19**0.5 % 1)
GOLDEN_STEP = 0.6180339887498949

# The rows of a chunk's table: three normal numbers and a uniform one, and then the profiles.
_CHANCE, _WEIGHT, _THETA, _BETA, _ROWS = 3, 4, 5, 8, 11
_PITCH = CHUNK + 72  # rows a power of two apart would compete for one set of the cache

# Values that hold everywhere, or a function that gives them with a last index for the points.
Profile = NDArray[np.float64] | Callable[[Points], NDArray[np.float64]]


@dataclass(frozen=True)
class Population:
    name: str
    seed: int
    loading: str
    per_cell: int
    lattice: Index | None  # for regular loading
    weight: Profile
    theta: Profile  # T / mc², along three axes
    beta: Profile  # the drift over c

    @property
    def is_empty(self) -> bool:
        return not (self.per_cell and (callable(self.weight) or self.weight > 0))


class _Draw(NamedTuple):
    species: int
    loading: int
    per_cell: int
    per_line: int  # of cells along the last axis
    lattice: Index
    lower: Index  # of the cells to fill
    shape: Index
    first_cell: Index  # ids count the cells of the deck's box
    cells: Index
    first_id: Flat  # one element: the ids that a window has passed
    position_keys: Index
    momentum_keys: Index
    quiet_key: int
    last_offset: float


@helper
def _offset(axis: int, member: int, identity: int, draw: _Draw) -> Number:
    if draw.loading == _RANDOM:
        return uniform(draw.position_keys[axis], identity)
    if draw.loading == _QUIET:
        if axis == 0:
            return (member + 0.5) / draw.per_cell
        step = GOLDEN_STEP if len(draw.lattice) == 2 else _KRONECKER[axis]
        turns = 0.5 + (member - 0.5 * (draw.per_cell - 1)) * step
        return turns - floor(turns)
    for later in range(axis + 1, len(draw.lattice)):
        member //= draw.lattice[later]
    return (member % draw.lattice[axis] + 0.5) / draw.lattice[axis]


@kernel(grain=4096)
def _scatter(number: int, _: Flat, records: Records, draw: _Draw) -> None:
    """`number` counts the particles of this rank's cells. The unused array asks for double precision."""
    index, rest = number % CHUNK, number // draw.per_cell
    member = number - rest * draw.per_cell
    identity, stride = draw.first_id[0] + member, draw.per_cell
    for axis in range(len(draw.lower) - 1, -1, -1):
        cells = draw.shape[axis]
        outer = rest // cells if axis else 0
        cell, rest = draw.lower[axis] + rest - outer * cells, outer
        records.integers[cell_at(records, index) + axis] = cell
        identity, stride = identity + (cell - draw.first_cell[axis]) * stride, stride * draw.cells[axis]
    records.words[index * records.size] = identity
    records.integers[species_at(records, index)] = draw.species
    for axis in range(len(draw.lower)):
        offset = at_most(_offset(axis, member, identity, draw), draw.last_offset)
        records.reals[real_at(records, index) + OFFSET + axis] = offset


@helper
def _chance(number: int, identity: int, draw: _Draw) -> Number:
    """One of the four numbers between 0 and 1 that make a momentum."""
    if draw.loading != _QUIET:
        return uniform(draw.momentum_keys[number], identity)
    # Each line of cells enters the sequence at its own place, or its periods would add up to plane waves.
    first = 1 + int(uniform(draw.quiet_key, identity // draw.per_line) * (1 << 30))
    return radical_inverse(first + identity, _HALTON_BASES[number])


@helper
def _three_rows(table: Flat, row: int, index: int) -> tuple[Number, Number, Number]:
    return table[row * _PITCH + index], table[(row + 1) * _PITCH + index], table[(row + 2) * _PITCH + index]


@kernel(grain=4096)
def _draw_chances(index: int, table: Flat, records: Records, draw: _Draw, normal: Flat) -> None:
    identity: Number = np.int64(records.words[index * records.size])
    for row in range(_CHANCE):
        table[row * _PITCH + index] = normal_quantile(_chance(row, identity, draw), normal)
    table[_CHANCE * _PITCH + index] = _chance(_CHANCE, identity, draw)


@kernel(grain=4096)
def _set_in_motion(index: int, table: Flat, records: Records, stretch: Flat) -> None:
    thermal = thermal_momentum(_three_rows(table, 0, index), _three_rows(table, _THETA, index), stretch)
    u = boosted(thermal, _three_rows(table, _BETA, index), table[_CHANCE * _PITCH + index])
    for axis in range(3):
        records.reals[real_at(records, index) + axis] = u[axis]
    records.reals[real_at(records, index) + WEIGHT] = table[_WEIGHT * _PITCH + index]


class Loader:
    """Fills a box of this rank's cells."""

    def __init__(self, migration: Migration, species: int, population: Population, box: Box) -> None:
        self._migration, self._species, self._population = migration, species, population
        self._domain = domain = migration.tiling.domain
        seed, name, dimensions = population.seed, population.name, domain.grid.dimensions
        interior = domain.grid.interior
        self._box, self._first_id = box, domain.device.zeros(1, np.int64)
        draw = _Draw(
            species,
            LOADINGS.index(population.loading),
            population.per_cell,
            population.per_cell * interior.shape[-1],
            population.lattice or (1,) * dimensions,
            self._box.lower,
            self._box.shape,
            interior.lower,
            interior.shape,
            self._first_id,
            tuple(stream_key(seed, name, "position", axis) for axis in range(dimensions)),
            tuple(stream_key(seed, name, "momentum", row) for row in range(4)),
            stream_key(seed, name, "quiet"),
            last_offset(domain.real),
        )
        device, records = domain.device, migration.inbox.records
        self._table = device.shaped_zeros((_ROWS, _PITCH), np.float64)
        self._weights = self._table[_WEIGHT]
        self._motion = [(self._table[_THETA:_BETA], population.theta), (self._table[_BETA:], population.beta)]
        for rows, profile in [(self._weights, population.weight), *self._motion]:
            if not callable(profile):
                rows[...] = device.upload(np.asarray(profile)[..., None])
        self._scatter = device.bind(_scatter, self._table, records, draw)
        self._draw_chances = device.bind(
            _draw_chances, self._table, records, draw, device.upload(normal_table())
        )
        self._set_in_motion = device.bind(
            _set_in_motion, self._table, records, device.upload(stretch_table())
        )

    def _points(self, rows: NDArray[Any]) -> Points:
        offsets = rows["reals"][:, OFFSET:].astype(np.float64)
        return self._domain.grid.at(list((rows["cell"] + offsets).T))

    def _chunks(self) -> Iterator[int]:
        """Fill the inbox with positions and the table with weights. Records of no weight are marked."""
        total, weight = self._box.size * self._population.per_cell, self._population.weight
        grid = self._domain.grid
        self._first_id.fill(grid.travelled * grid.interior.cut(0, 0, 1).size * self._population.per_cell)
        self._migration.reserve_inbox(min(CHUNK, total))
        for first in range(0, total, CHUNK):
            self._scatter(count := min(CHUNK, total - first), first)
            if callable(weight):
                rows = self._migration.inbox.read(count)
                weights = weight(self._points(rows))
                if (absent := weights.astype(self._domain.real) == 0).any():
                    rows["cell"][absent, 0] = NOWHERE
                    self._migration.inbox.write(rows)
                self._weights[:count] = self._domain.device.upload(weights)
            yield count

    def make_room(self) -> None:
        if callable(self._population.weight):
            self._migration.make_room(self._species, self._chunks())
        else:
            counts = self._migration.tiling.cells_in(self._box) * self._population.per_cell
            self._migration.species[self._species].make_room(self._domain.device.upload(counts))

    def _vary(
        self, table: NDArray[Any], profile: Callable[[Points], NDArray[np.float64]], count: int
    ) -> None:
        """Temperature and drift need make sense only where there are particles."""
        rows, values = self._migration.inbox.read(count), np.zeros((3, count))
        kept = rows["cell"][:, 0] != NOWHERE
        values[:, kept] = profile(self._points(rows[kept]))
        table[:, :count] = self._domain.device.upload(values)

    def fill(self) -> None:
        for count in self._chunks():
            for table, profile in self._motion:
                if callable(profile):
                    self._vary(table, profile, count)
            self._draw_chances(count)
            self._set_in_motion(count)
            self._migration.admit(count)


def load(migration: Migration, species: int, population: Population) -> None:
    """Every cell gets the same number of particles, weighted by the density. Where that is zero, none."""
    if not population.is_empty:
        domain = migration.tiling.domain
        loader = Loader(migration, species, population, domain.box & domain.grid.interior)
        loader.make_room()
        loader.fill()
