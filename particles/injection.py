"""Feeding a species through a wall. A particle depends on the seed and its id alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.backend.marks import Flat, kernel
from motes.backend.vocabulary import at_most, real
from motes.comm.boxes import Box
from motes.mesh.grid import Grid
from motes.particles.columns import OFFSET, WEIGHT, set_momentum
from motes.particles.emission import emitted
from motes.particles.sampling import branch, uniform
from motes.particles.single import View, particle_in, spread
from motes.particles.species import Charges, Scheme, Species
from motes.particles.tiles import Tiling, tile_corner
from motes.particles.vectors import vector_at
from motes.particles.walls import INJECTED, Enclosure, book, put_on_wall, travel

_WEIGHT, _THETA, _BETA, _COLUMNS = 0, 1, 4, 7  # of a face's row in the table
_RATE_BITS = 20


class _Feed(NamedTuple):
    """Arrays have an element for each of this rank's faces: the cells that touch the wall."""

    wall: int
    rate: int  # particles per face and step, in fixed point
    most: int  # the same, rounded up
    faces: int
    all_faces: int
    first_id: int
    key: int
    number: Flat  # among the faces of all ranks
    tile: Flat
    place: Flat  # among the faces of its tile
    cell: Flat  # packed
    table: Flat
    leaving: Flat


def faces_of(grid: Grid, wall: int) -> Box:
    axis, side = divmod(wall, 2)
    cell = grid.interior.upper[axis] - 1 if side else grid.interior.lower[axis]
    return grid.interior.cut(axis, cell, cell + 1)


def fixed_rate(per_step: float) -> float:
    """The nearest that can be counted exactly."""
    return round(per_step * (1 << _RATE_BITS)) / (1 << _RATE_BITS)


@kernel(atomic=True, specialised=True)
def _inject(index: int, scheme: Scheme, charges: Charges, box: Enclosure, feed: _Feed, tally: Flat) -> None:
    """The index counts steps, faces and members. The new particles join those that were set aside."""
    columns, member = charges.columns, index % feed.most
    step, face = index // feed.most // feed.faces, index // feed.most % feed.faces
    tile, row, below_one = feed.tile[face], face * _COLUMNS, (1 << _RATE_BITS) - 1
    slot = (
        columns.start[tile]
        + columns.filled[tile]
        + feed.leaving[tile]
        + feed.place[face] * feed.most
        + member
    )
    # What earlier steps have left over of a particle is carried on.
    count = (((step & below_one) * (feed.rate & below_one) & below_one) + feed.rate) >> _RATE_BITS
    weight = feed.table[row + _WEIGHT] if member < count else 0.0
    columns.cell[slot], columns.reals[WEIGHT][slot] = feed.cell[face], weight
    if weight == 0.0:
        return
    identity = feed.first_id + (step * feed.all_faces + feed.number[face]) * feed.most + member
    columns.id[slot], key = identity, branch(feed.key, identity)
    for axis in range(len(box.lower)):
        columns.reals[OFFSET + axis][slot] = at_most(real(uniform(key, 1 + axis)), box.motion.last_offset)
    put_on_wall(columns, tile, slot, feed.wall, box)
    theta, beta = vector_at(feed.table, row + _THETA), vector_at(feed.table, row + _BETA)
    set_momentum(columns, slot, emitted(branch(key, 0), feed.wall, theta, beta, box.tables))
    book(tally, feed.wall, INJECTED, columns, slot)
    if box.mesh_of[feed.wall] >= 0:
        corner = tile_corner(tile, box.tiles, box.layout) + box.mesh_of[feed.wall] * box.layout.component
        remains = View(box.remains, corner, box.layout)
        spread(scheme.order, -charges.charge * weight, particle_in(columns, slot), remains)
    travel(scheme, charges, tile, slot, real((member + uniform(key, 4)) / count), box)


class Injector:
    """For a rank that has some of the wall's faces. It must be made before the species has particles."""

    def __init__(
        self,
        tiling: Tiling,
        species: Species,
        scheme: Scheme,
        enclosure: Enclosure,
        tally: Flat,
        *,
        wall: int,
        per_step: float,
        first_id: int,
        key: int,
    ) -> None:
        domain, self._device = tiling.domain, tiling.domain.device
        everywhere, most = faces_of(domain.grid, wall), int(np.ceil(per_step))
        own = everywhere & domain.box
        self.faces = cells = np.indices(own.shape).reshape(tiling.dimensions, -1) + np.c_[list(own.lower)]
        number = np.ravel_multi_index(tuple(cells - np.c_[list(everywhere.lower)]), everywhere.shape)
        tile, packed = tiling.place_of(cells)
        order = np.argsort(tile, kind="stable")
        place = np.empty_like(tile)
        place[order] = np.arange(tile.size) - np.searchsorted(tile[order], tile[order])

        self._added = self._device.upload(np.bincount(tile, minlength=tiling.total) * most)
        species.particles.keep_spare(self._added)
        self._table, self._mirror = (
            self._device.zeros(tile.size * _COLUMNS, domain.real),
            self._device.mirror(),
        )
        self._leaving, self._count = species.particles.leaving, tile.size * most
        counts = wall, round(per_step * 2**_RATE_BITS), most, tile.size, everywhere.size, first_id, key
        arrays = map(self._device.upload, (number, tile, place, packed))
        feed = _Feed._make((*counts, *arrays, self._table, self._leaving))
        self._launch = self._device.bind(_inject, scheme, species.charges, enclosure, feed, tally)

    def describe(
        self, weight: NDArray[np.float64], theta: NDArray[np.float64], beta: NDArray[np.float64]
    ) -> None:
        """What comes through each face from now on. `theta` and `beta` are indexed [axis, face]."""
        self._mirror.space_for(self._table)[...] = np.vstack([weight, theta, beta]).T.ravel()
        self._mirror.send()

    def __call__(self, step: int) -> None:
        self._launch(self._count, step * self._count)
        self._leaving += self._added
