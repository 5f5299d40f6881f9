"""An electromagnetic run on some number of ranks, before anything is allocated."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from motes.deck.schema import ElectromagneticDeck
from motes.mesh.layers import MEMORIES, absorbing_walls, layer_box, margin_for
from motes.solver.electromagnetic.model import Electromagnetic
from motes.solver.electromagnetic.waves import waves_of
from motes.solver.plasma.path import cells_travelled
from motes.solver.plasma.plan import PlasmaPlan


class ElectromagneticPlan(PlasmaPlan):
    model = Electromagnetic

    def __init__(self, deck: ElectromagneticDeck, rank_count: int) -> None:
        super().__init__(deck, rank_count)
        self._waves = waves_of(deck)
        self.warnings += [warning for wave in self._waves.values() for warning in wave.warnings()]

    @property
    def _margin(self) -> int:
        return margin_for(self._deck.grid.absorbing_cells, self._deck.numerics.filter_passes)

    @property
    def facts(self) -> list[tuple[str, str]]:
        facts = [(f"laser {name}", wave.describe()) for name, wave in self._waves.items()]
        if window := self._deck.grid.window:
            way = cells_travelled(self._deck, self._deck.last_step) * self._grid.spacing[0]
            facts.append(("window", f"sets off at {window.start:.4g} s, and travels {way:.4g} m"))
        return super().facts + facts

    @cached_property
    def _layer_bytes(self) -> NDArray[np.float64]:
        """By rank."""
        grid, cells = self._grid, np.zeros(len(self._boxes))
        for wall in absorbing_walls(grid):
            parts = self._boxes.within(layer_box(grid, *wall, self._deck.grid.absorbing_cells))
            cells += parts.shapes.prod(axis=1, dtype=float)
        return cells * MEMORIES * self._real.itemsize

    @property
    def checkpoint_bytes(self) -> int:
        return super().checkpoint_bytes + round(float(self._layer_bytes.sum()))

    def memory_bytes(self, rank: int) -> int:
        return super().memory_bytes(rank) + round(float(self._layer_bytes[rank]))


def plan(deck: ElectromagneticDeck, rank_count: int) -> ElectromagneticPlan:
    return ElectromagneticPlan(deck, rank_count)
