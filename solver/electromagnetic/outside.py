"""What lies beyond the absorbing walls: layers and lasers, and the accounts of what passes the walls."""

from __future__ import annotations

from functools import partial

import numpy as np

from motes.deck.schema import ElectromagneticDeck
from motes.mesh.antenna import Antenna
from motes.mesh.layers import Layer, absorbing_walls
from motes.mesh.poynting import Flux
from motes.mesh.yee import YeeFields
from motes.solver.electromagnetic.waves import Wave, waves_of
from motes.solver.ledger import GAIN, LOSS, Ledger
from motes.solver.plasma.units import Units


class Outside:
    """Layers and antennas act on a rank's own cells alone, so with them B must be exchanged once a step.

    They give B a whole step's change in its first half. That leaves it wrong at whole steps only where no
    particle feels it.
    """

    def __init__(self, deck: ElectromagneticDeck, fields: YeeFields, units: Units, ledger: Ledger) -> None:
        domain, self._fields, self._units = fields.domain, fields, units
        walls = list(absorbing_walls(domain.grid))
        self.layers = [Layer(fields, *wall, deck.grid.absorbing_cells) for wall in walls]
        self._share_magnetic = domain.halo_copy(fields.magnetic) if walls else None
        self._waves = list(waves_of(deck).values())
        self._antennas: dict[Wave, Antenna] = {}
        self._fluxes: list[tuple[Flux, list[Wave]]] = []
        if walls:
            leaving = ledger.open_on(domain.device, "radiated_energy", LOSS)
            entering = ledger.open_on(domain.device, "laser_energy", GAIN) if self._waves else leaving
        for axis, side in walls:
            node = domain.grid.wall(axis, side)
            nodes = domain.box & domain.grid.inside((0, 0, 0), on_walls=True).cut(axis, node, node + 1)
            waves = [each for each in self._waves if (each.laser.axis, each.laser.side) == (axis, side)]
            if nodes.size:
                heading = waves[0].laser.heading if waves else np.eye(3)[axis]
                flux = Flux(fields, nodes, axis, side, heading, units.field_energy, (leaving, entering))
                self._fluxes.append((flux, waves))

    @property
    def onset_energy(self) -> float:
        return sum(wave.onset_energy for wave in self._waves)

    def follow_window(self) -> None:
        """Antennas take the new coordinates when they next shine."""
        self._antennas.clear()

    def _antenna(self, wave: Wave) -> Antenna:
        if wave not in self._antennas:
            signal, laser = partial(wave.signal, self._fields.domain.device), wave.laser
            self._antennas[wave] = Antenna(self._fields, laser.axis, laser.side, signal, self._units.electric)
        return self._antennas[wave]

    def act_on_magnetic(self, step: int) -> None:
        time = step * self._units.dt
        for layer in self.layers:
            layer.absorb(magnetic=True)
        for wave in self._waves:
            if wave.shines_at(time):
                self._antenna(wave).emit(time)
        if self._share_magnetic:
            self._share_magnetic.begin()

    def finish_magnetic(self) -> None:
        if self._share_magnetic:
            self._share_magnetic.finish()

    def act_on_electric(self) -> None:
        for layer in self.layers:
            layer.absorb(magnetic=False)

    def sample(self, moment: int) -> None:
        for flux, _ in self._fluxes:
            flux.sample(moment)

    def book(self, step: int) -> None:
        for flux, waves in self._fluxes:
            flux.tally(lit=any(wave.shines_at(step * self._units.dt) for wave in waves))
