"""One rank's plasma, with what lies beyond its absorbing walls and the window that moves it."""

from __future__ import annotations

from motes.deck.schema import Deck, ElectromagneticDeck
from motes.mesh.domain import Domain
from motes.solver.electromagnetic.outside import Outside
from motes.solver.electromagnetic.window import MovingWindow
from motes.solver.plasma.plasma import Plasma
from motes.solver.plasma.units import Units


class ElectromagneticPlasma(Plasma):
    def __init__(self, deck: Deck, domain: Domain, units: Units) -> None:
        assert isinstance(deck, ElectromagneticDeck)
        super().__init__(deck, domain, units)
        self.outside = Outside(deck, self.fields, units, self.ledger)
        self.layers = self.outside.layers
        self.window = MovingWindow(self) if deck.grid.window else None
