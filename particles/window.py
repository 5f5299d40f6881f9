"""The particles' side of a moving window: all fall back a cell, the last are dropped, and new ones come."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from motes.backend.device import Launch
from motes.backend.marks import Flat, kernel
from motes.backend.vocabulary import atomic_add
from motes.mesh.domain import Array
from motes.particles.columns import WEIGHT
from motes.particles.loading import Loader, Population
from motes.particles.migration import Migration
from motes.particles.plain import Mesh, view_of
from motes.particles.single import measure
from motes.particles.species import Charges, Scheme, Species
from motes.particles.tiles import cell_along, cell_step


class _End(NamedTuple):
    """The layer of cells across x whose particles come or go."""

    first_tile: int  # of those that it cuts, which are numbered in a row
    cell: int  # within them
    lanes: int
    drops: int
    energy: Flat  # one element


@kernel(atomic=True, specialised=True)
def _measure_end(
    index: int, scheme: Scheme, charges: Charges, mesh: Mesh, end: _End, density: Flat, unit: Flat
) -> None:
    columns, tile, total = charges.columns, end.first_tile + index // end.lanes, np.float64(0)
    start, fields = columns.start[tile], view_of(mesh.fields, tile, mesh)
    for slot in range(start + index % end.lanes, start + columns.filled[tile], end.lanes):
        if cell_along(columns.cell[slot], 0, len(mesh.tiles.origin)) == end.cell:
            total += measure(scheme.order, charges, slot, fields, view_of(density, tile, mesh))
            if end.drops:
                columns.reals[WEIGHT][slot] = 0.0
    if total:
        atomic_add(end.energy, 0, total * unit[0])


class Passenger(NamedTuple):
    species: Species
    population: Population
    energy_unit: float  # of a weighted gamma - 1


class Conveyor:
    """Adds to `charge` what keeps the total as it was: that of the dropped, and the opposite of the new.

    Their kinetic energies go to the two totals, `lost` and `gained`.
    """

    def __init__(
        self,
        migration: Migration,
        passengers: Sequence[Passenger],
        order: int,
        felt: Array,
        charge: Array,
        totals: tuple[Flat, Flat],
    ) -> None:
        tiling = migration.tiling
        domain, interior = tiling.domain, tiling.domain.grid.interior
        self._migration, self._tiles = migration, tiling.total
        mesh, lanes = Mesh(felt, domain.layout, tiling.tiles), tiling.lanes
        self._indices = tiling.tiles.strides[0] * lanes

        def measurers(cell: int, drops: int) -> list[Launch]:
            """The dropped are measured once they have fallen back from the cell."""
            if not domain.box.lower[0] <= cell < domain.box.upper[0]:
                return []
            row, within = divmod(cell - domain.box.lower[0], tiling.shape[0])
            end = _End(row * tiling.tiles.strides[0], within - drops, lanes, drops, totals[1 - drops])
            return [
                domain.device.bind(
                    _measure_end,
                    Scheme(order, 0),
                    species.charges._replace(charge=(1 if drops else -1) * species.charges.charge),
                    mesh,
                    end,
                    charge,
                    domain.device.upload(np.array([unit])),
                )
                for species, _, unit in passengers
            ]

        self._drops, self._welcomes = measurers(interior.lower[0], 1), measurers(interior.upper[0] - 1, 0)
        front = domain.box & interior.cut(0, interior.upper[0] - 1, interior.upper[0])
        self._loaders = [
            Loader(migration, species.number, population, front)
            for species, population, _ in passengers
            if front.size and not population.is_empty
        ]

    def _make_room_ahead(self) -> None:
        """For what the next tile holds, or those at the plasma's rear edge would overflow at each move."""
        row = self._migration.tiling.tiles.strides[0]
        for particles in self._migration.species if row < self._tiles else ():
            filled = particles.columns.filled
            expected = filled.copy()
            expected[:-row] = np.maximum(filled[:-row], filled[row:])
            particles.make_room(expected)

    def move(self) -> None:
        """Collective. The grid and the fields have moved already."""
        migration = self._migration
        if migration.tiling.domain.grid.travelled % migration.tiling.shape[0] == 0:
            self._make_room_ahead()
        for particles in migration.species:
            cells = particles.columns.cell.values[: particles.slots]
            cells -= cell_step(1, 0, migration.tiling.dimensions)
        for drop in self._drops:
            drop(self._indices)
        for particles in migration.species:
            particles.set_aside()
        migration.prepare()
        migration.trade()
        migration.settle()
        for loader in self._loaders:
            loader.fill()
        for welcome in self._welcomes:
            welcome(self._indices)
