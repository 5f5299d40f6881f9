"""One rank's fields and particles, with the kernels bound to them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from motes.comm.transfer import Transfer
from motes.deck.schema import Deck
from motes.mesh.domain import Array, Domain
from motes.mesh.grid import Grid
from motes.mesh.images import ON_NODES, folder
from motes.mesh.layers import Layer
from motes.mesh.poisson import node_volumes
from motes.mesh.smoothing import binomial_filter
from motes.mesh.yee import STAGGERED, YeeFields
from motes.particles.census import Census
from motes.particles.kernels import choose_kernels
from motes.particles.migration import Migration
from motes.particles.pushers import PUSHERS
from motes.particles.species import Motion, Scheme, Species
from motes.particles.tiles import Tiling
from motes.solver.ledger import Ledger
from motes.solver.plasma.external import FeltFields
from motes.solver.plasma.units import Units
from motes.solver.plasma.walls import ParticleWalls


class Moments(NamedTuple):
    """Of this rank's share, in the model's units."""

    kinetic: list[float]  # the weighted gamma - 1 of each species
    largest_density: float  # of any one species' charge


class Plasma:
    potential: Array  # in the electrostatic model only; always in double precision

    def __init__(self, deck: Deck, domain: Domain, units: Units) -> None:
        self.deck, self.domain, self.units = deck, domain, units
        self.ledger = Ledger(domain.ranks)
        self.fields = YeeFields(domain, units.courant)
        self.layers: list[Layer] = []
        self.felt = FeltFields(deck, self.fields, units)
        self.background = domain.zeros(1)  # not filtered
        self.charge = domain.zeros(1)
        self._scratch = domain.zeros(1)

        self.tiling = Tiling(domain, self.reach_on(domain.grid))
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
        motion = Motion.of(units.courant, domain.real, self.tiling.reach)
        self.kernels = choose_kernels(numerics.kernel, self.tiling, scheme, motion, self.felt.values)

        self.walls = ParticleWalls(self, scheme, motion, conducts=deck.model == "electromagnetic")

        self.fold_current = folder(domain, self.fields.current, STAGGERED[:3])
        self.sum_current = domain.halo_add(self.fields.current)
        self.filter_current = binomial_filter(
            domain, self.fields.current, self._scratch, numerics.filter_passes, STAGGERED[:3]
        )
        self._tile_energy = domain.device.zeros(self.tiling.total, np.float64)
        self._fold_scratch = folder(domain, self._scratch, ON_NODES)
        self._sum_scratch = domain.halo_add(self._scratch)
        self.filter_charge = binomial_filter(domain, self.charge, self._scratch, numerics.filter_passes)
        self.subtract_divergence = self.fields.divergence_taker(self.fields.electric, self.charge)

    @staticmethod
    def reach_on(grid: Grid) -> int:
        """In a step, a particle moves less than so many cells."""
        return 1

    @cached_property
    def _add_charge_halo(self) -> Transfer:
        return self.domain.halo_add(self.charge)

    @cached_property
    def _fold_charge(self) -> Callable[[], None]:
        return folder(self.domain, self.charge, ON_NODES)

    @property
    def halos(self) -> tuple[Transfer, ...]:
        """Those of a step."""
        return self.sum_current, self.fields.share_electric

    @property
    def lasting_meshes(self) -> tuple[Array, ...]:
        """Those that are state, and not scratch."""
        return self.fields.values, self.fields.current, self.background

    def bind_particles(self) -> None:
        """Once they are there, since the fastest way through them depends on how many they are."""
        species = list(self.species.values())
        self._bind_step(species)
        self._measures = [self.kernels.measurer(each, self._scratch, self._tile_energy) for each in species]

    def _bind_step(self, species: Sequence[Species]) -> None:
        self.advance_particles = self.kernels.advancer(species, self.fields.current)

    def sum_charge(self) -> None:
        """Bring what was deposited in `charge` to the nodes' owners."""
        self._fold_charge()
        self._add_charge_halo()

    def total_charge(self) -> float:
        """Of `charge` over all cells. Collective."""
        volumes = self.domain.device.upload(node_volumes(self.domain))
        return float(self.domain.ranks.sum(float((volumes * self.charge).sum())))

    def complete_charge(self) -> None:
        """From the particles' charge to the one that Gauss's law sees."""
        self.charge += self.background
        self.filter_charge()

    def electric_energy(self) -> float:
        """This rank's share, in SI."""
        return self.domain.sum_of_squares(self.fields.electric, STAGGERED[:3]) * self.units.field_energy

    def magnetic_energy(self) -> float:
        return self.domain.sum_of_squares(self.fields.magnetic, STAGGERED[3:]) * self.units.field_energy

    def measure(self, step: int) -> Moments:
        """Also leaves in `charge` the density that Gauss's law sees: filtered, and with the background."""
        moments = self.measure_particles(step)
        self.complete_charge()
        return moments

    def measure_particles(self, step: int) -> Moments:
        """Leaves in `charge` their own density."""
        self.felt.update(step)
        self.charge.fill(0)
        kinetic, largest = [], 0.0
        for measure in self._measures:
            self._scratch.fill(0)
            self._tile_energy.fill(0)
            measure()
            self._fold_scratch()
            self._sum_scratch()
            kinetic.append(float(self._tile_energy.sum()))
            largest = max(largest, self.domain.largest(self._scratch))
            self.charge += self._scratch
        return Moments(kinetic, largest)
