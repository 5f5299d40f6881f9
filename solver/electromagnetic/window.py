"""A window that follows the run along x, a cell at a time."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from motes.mesh.sliding import SlidingFields, slider
from motes.particles.window import Conveyor, Passenger
from motes.solver.electromagnetic.initial import set_fields
from motes.solver.ledger import GAIN, LOSS
from motes.solver.plasma.path import cells_travelled
from motes.solver.plasma.profiles import SpeciesProfiles, while_running

if TYPE_CHECKING:
    from motes.solver.electromagnetic.plasma import ElectromagneticPlasma


class MovingWindow:
    """It moves before a step, to where it should be after it, so the current never has to move.

    The background takes up the charge of the particles that are dropped and cancels that of the new ones.
    So the charge on every node is what it was, and Gauss's law goes on holding.
    """

    def __init__(self, plasma: ElectromagneticPlasma) -> None:
        """It keeps no reference to the plasma, which would then outlive a rebalance."""
        deck, domain, units = plasma.deck, plasma.domain, plasma.units
        totals = (
            plasma.ledger.open_on(domain.device, "window_lost_energy", LOSS),
            plasma.ledger.open_on(domain.device, "window_gained_energy", GAIN),
        )
        scratch = plasma.charge  # which lasts no longer than a diagnostic
        self._slide_fields = SlidingFields(plasma.fields, plasma.layers, scratch, units.field_energy, totals)
        self._slide_background = slider(domain, domain.own_side(plasma.background), scratch)
        passengers = [
            Passenger(
                species,
                SpeciesProfiles(deck, name).population(units),
                units.rest_energy(deck.species[name].mass),
            )
            for name, species in plasma.species.items()
        ]
        self._conveyor = Conveyor(
            plasma.migration, passengers, deck.numerics.shape, plasma.felt.values, plasma.charge, totals
        )

    def advance(self, plasma: ElectromagneticPlasma, step: int) -> None:
        """Collective."""
        with while_running():
            for _ in range(plasma.domain.grid.travelled, cells_travelled(plasma.deck, step + 1)):
                self._move_fields(plasma, step)
                if plasma.species:
                    self._move_particles(plasma, step)

    def _move_fields(self, plasma: ElectromagneticPlasma, step: int) -> None:
        domain = plasma.domain
        self._slide_fields()
        domain.grid = grid = replace(domain.grid, travelled=domain.grid.travelled + 1)
        set_fields(plasma, grid.box.cut(0, grid.cells[0] - 1, grid.cells[0]))
        plasma.fields.share_all()
        plasma.felt.follow_window(step)
        plasma.outside.follow_window()

    def _move_particles(self, plasma: ElectromagneticPlasma, step: int) -> None:
        self._slide_background()
        plasma.felt.update(step)
        plasma.charge.fill(0)
        self._conveyor.move()
        plasma.sum_charge()
        plasma.background += plasma.charge
