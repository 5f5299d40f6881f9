"""A species on the host, in SI, a batch at a time and only the columns that are asked for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import constants as si

from motes.mesh.grid import AXES
from motes.particles.columns import OFFSET, WEIGHT
from motes.particles.container import Block
from motes.solver.plasma.plasma import Plasma


@dataclass(frozen=True)
class Batch:
    plasma: Plasma
    mass: float
    block: Block
    rows: NDArray[np.intp] | None = None  # those of the block that are kept, if not all
    share: NDArray[np.float64] | float = 1.0  # the chance that each had of being kept

    @property
    def count(self) -> int:
        return self.block.count if self.rows is None else self.rows.size

    def narrowed(self, kept: NDArray[np.bool_], share: NDArray[np.float64] | float = 1.0) -> Batch:
        rows, share = np.flatnonzero(kept), self.share * share
        share = share[rows] if isinstance(share, np.ndarray) else share
        return replace(self, rows=rows if self.rows is None else self.rows[rows], share=share)

    def column(self, name: str) -> NDArray[Any]:
        """A position, a momentum such as "px" or, over mc, "ux", the "weight" or the "id"."""
        if name == "id":
            return self._kept(self.block.id())
        if name == "weight":
            return self._real(WEIGHT) * (self.plasma.units.particles / self.share)
        axis = AXES.index(name[-1])
        if name[0] in "pu":
            return self._real(axis) * (self.mass * si.c if name[0] == "p" else 1.0)
        grid = self.plasma.domain.grid
        cells = self._kept(self.block.cell(axis)) + self._real(OFFSET + axis)
        # Rounding must not put a particle on the upper wall, which belongs to the other side.
        wall = grid.coordinate(axis, grid.interior.upper[axis])
        return np.minimum(grid.coordinate(axis, cells), np.nextafter(wall, -np.inf))

    def _real(self, number: int) -> NDArray[np.float64]:
        return self._kept(self.block.real(number)).astype(np.float64, copy=False)

    def _kept(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.rows is None else values[self.rows]


def batches(plasma: Plasma, species: str) -> list[Batch]:
    mass = plasma.deck.species[species].mass
    return [Batch(plasma, mass, block) for block in plasma.species[species].particles.blocks()]
