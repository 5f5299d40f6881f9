"""All the species of a rank, with their counts by tile side by side."""

from __future__ import annotations

import numpy as np

from motes.backend.marks import Flat, kernel
from motes.mesh.domain import Layout
from motes.particles.columns import Columns
from motes.particles.container import Particles, TileCounts
from motes.particles.tiles import Tiles, Tiling, cell_index, tile_corner


@kernel(grain=64)
def _count_in_cells(tile: int, columns: Columns, tiles: Tiles, layout: Layout, counts: Flat) -> None:
    corner, start = tile_corner(tile, tiles, layout), columns.start[tile]
    for slot in range(start, start + columns.filled[tile]):
        counts[cell_index(columns.cell[slot], corner, layout, len(tiles.origin))] += 1


class Census:
    def __init__(self, tiling: Tiling, species_count: int) -> None:
        self.tiling, self.size = tiling, species_count * tiling.total
        self.counts = TileCounts(
            *(tiling.domain.device.zeros(self.size, np.int64) for _ in TileCounts._fields)
        )
        self.spans = [slice(first, first + tiling.total) for first in range(0, self.size, tiling.total)]
        self.species = [
            Particles(tiling, TileCounts(*(row[span] for row in self.counts))) for span in self.spans
        ]

    @property
    def total(self) -> int:
        return int(self.counts.filled.sum())

    def in_cells(self) -> Flat:
        """The number of particles, as a mesh array with a component for each species."""
        domain, tiles = self.tiling.domain, self.tiling.tiles
        counts = domain.device.shaped_zeros((len(self.species), *domain.padded.shape), np.int64)
        for each, own in zip(self.species, counts, strict=True):
            domain.device.bind(_count_in_cells, each.columns, tiles, domain.layout, own)(tiles.total)
        return counts
