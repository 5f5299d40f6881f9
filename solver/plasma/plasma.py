"""One rank's fields and particles, with the kernels bound to them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from motes.deck.schema import Deck
from motes.mesh.domain import Array, Domain
from motes.mesh.layers import Layer
from motes.mesh.smoothing import binomial_filter
from motes.mesh.yee import YeeFields
from motes.particles.census import Census
from motes.particles.kernels import choose_kernels
from motes.particles.migration import Migration
from motes.particles.pushers import PUSHERS
from motes.particles.species import Motion, Scheme, Species
from motes.particles.tiles import Tiling
from motes.solver.ledger import Ledger
from motes.solver.plasma.external import FeltFields
from motes.solver.plasma.units import Units


class Moments(NamedTuple):
    """Of this rank's share, in the model's units."""

    kinetic: list[float]  # the weighted gamma - 1 of each species
    largest_density: float  # of any one species' charge


class Plasma:
    def __init__(self, deck: Deck, domain: Domain, units: Units) -> None:
        self.deck, self.domain, self.units = deck, domain, units
        self.ledger = Ledger(domain.ranks)
        self.fields = YeeFields(domain, units.courant)
        self.layers: list[Layer] = []
        self.felt = FeltFields(deck, self.fields, units)
        self.background = domain.zeros(1)  # filtered, as the rest of the charge is
        self.charge = domain.zeros(1)
        self._scratch = domain.zeros(1)

        self.tiling = Tiling(domain)
        self.census = Census(self.tiling, len(deck.species))
        self.migration = Migration(self.census)
        self.species = {
            name: Species(
                self.migration, number, units.charge(each.charge), units.half_kick(each.charge, each.mass)
            )
            for number, (name, each) in enumerate(deck.species.items())
        }
        numerics = deck.numerics
        scheme = Scheme(numerics.shape, PUSHERS.index(numerics.pusher))
        motion = Motion.of(units.courant, domain.real)
        self.kernels = choose_kernels(numerics.kernel, self.tiling, scheme, motion, self.felt.values)

        self.sum_current = domain.halo_add(self.fields.current)
        self.filter_current = binomial_filter(
            domain, self.fields.current, self._scratch, numerics.filter_passes
        )
        self._tile_energy = domain.device.zeros(self.tiling.total, np.float64)
        self._sum_scratch = domain.halo_add(self._scratch)
        self._filter_charge = binomial_filter(domain, self.charge, self._scratch, numerics.filter_passes)

    @property
    def lasting_meshes(self) -> tuple[Array, ...]:
        """Those that are state, and not scratch."""
        return self.fields.values, self.fields.current, self.background

    def bind_particles(self) -> None:
        """Once they are there, since the fastest way through them depends on how many they are."""
        species = list(self.species.values())
        self.advance_particles = self.kernels.advancer(species, self.fields.current)
        self._measures = [self.kernels.measurer(each, self._scratch, self._tile_energy) for each in species]

    def measure(self, step: int) -> Moments:
        """Also leaves in `charge` the density that Gauss's law sees: filtered, and with the background."""
        self.felt.update(step)
        self.charge.fill(0)
        kinetic, largest = [], 0.0
        for measure in self._measures:
            self._scratch.fill(0)
            self._tile_energy.fill(0)
            measure()
            self._sum_scratch()
            kinetic.append(float(self._tile_energy.sum()))
            largest = max(largest, self.domain.largest(self._scratch))
            self.charge += self._scratch
        self._filter_charge()
        self.charge += self.background
        return Moments(kinetic, largest)
