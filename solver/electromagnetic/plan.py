"""An electromagnetic run on some number of ranks, before anything is allocated."""

from __future__ import annotations

from motes.deck.schema import ElectromagneticDeck
from motes.solver.electromagnetic.model import Electromagnetic
from motes.solver.plasma.plan import PlasmaPlan


class ElectromagneticPlan(PlasmaPlan):
    model = Electromagnetic


def plan(deck: ElectromagneticDeck, rank_count: int) -> ElectromagneticPlan:
    return ElectromagneticPlan(deck, rank_count)
