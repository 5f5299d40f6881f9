"""An electrostatic run on some number of ranks, before anything is allocated."""

from __future__ import annotations

import numpy as np

from motes.deck.electrostatic import ElectrostaticDeck
from motes.solver.electrostatic.circuit import Supplies
from motes.solver.electrostatic.model import Electrostatic
from motes.solver.plasma.plan import PlasmaPlan

_SAMPLED_STEPS = 1 << 16


class ElectrostaticPlan(PlasmaPlan):
    model = Electrostatic

    def __init__(self, deck: ElectrostaticDeck, rank_count: int) -> None:
        super().__init__(deck, rank_count)
        steps = (
            np.linspace(0, deck.last_step, min(deck.last_step + 1, _SAMPLED_STEPS)).round().astype(np.int64)
        )
        if fault := Supplies(deck).fault(steps):
            raise deck.error("grid.boundaries", fault)

    @property
    def _solves_poisson(self) -> bool:
        return True

    def _describe_step(self) -> str:
        dt = self._deck.dt
        return f"{dt:.4g} s, in which {min(self._grid.spacing) / dt:.3g} m/s crosses a cell"


def plan(deck: ElectrostaticDeck, rank_count: int) -> ElectrostaticPlan:
    return ElectrostaticPlan(deck, rank_count)
