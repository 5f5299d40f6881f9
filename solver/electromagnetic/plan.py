"""An electromagnetic run on some number of ranks, before anything is allocated."""

from __future__ import annotations

from motes.deck.schema import ElectromagneticDeck
from motes.mesh.layers import margin_for
from motes.solver.electromagnetic.model import Electromagnetic
from motes.solver.electromagnetic.waves import waves_of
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
        return [*super().facts, *((f"laser {name}", wave.describe()) for name, wave in self._waves.items())]


def plan(deck: ElectromagneticDeck, rank_count: int) -> ElectromagneticPlan:
    return ElectromagneticPlan(deck, rank_count)
