"""A plasma whose field is that of its charge and its walls."""

from __future__ import annotations

from collections.abc import Sequence

from motes.comm.transfer import Transfer
from motes.deck.schema import Deck
from motes.mesh.domain import Domain
from motes.mesh.grid import Grid
from motes.mesh.poisson import Poisson, ends_of, field_of, node_volumes
from motes.particles.species import Species
from motes.particles.tiles import longest_reach
from motes.solver.electrostatic.circuit import Circuit
from motes.solver.plasma.plasma import Plasma
from motes.solver.plasma.profiles import field_formulas
from motes.solver.plasma.units import Units


class ElectrostaticPlasma(Plasma):
    """E lies on the edges of the Yee grid, so that particles feel the exact gradient of their energy."""

    def __init__(self, deck: Deck, domain: Domain, units: Units) -> None:
        super().__init__(deck, domain, units)
        strengths = [courant**2 for courant in units.courant[: domain.grid.dimensions]]
        self._poisson = Poisson(domain, self.charge, strengths)
        self.potential = self._poisson.potential
        self.circuit = Circuit(self, self.potential, strengths)
        self._set_electric = field_of(domain, self.potential, self.fields.electric, units.courant)
        is_open = any("open" in pair for pair in ends_of(domain.grid))
        self._volumes = domain.device.upload(node_volumes(domain)) if is_open else None

    @staticmethod
    def reach_on(grid: Grid) -> int:
        """A particle that one wall reflects must not pass the other."""
        gaps = (cells for cells, wraps in zip(grid.interior.shape, grid.periodic, strict=True) if not wraps)
        return min([longest_reach(grid.dimensions), *gaps])

    @property
    def halos(self) -> tuple[Transfer, ...]:
        return (self._add_charge_halo,)

    def _bind_step(self, species: Sequence[Species]) -> None:
        magnetised = any(number >= 3 for number, _, _ in field_formulas(self.deck.fields.external, ""))
        self.push = self.kernels.leaper(species, magnetised)
        self._deposit = self.kernels.depositor(species, self.charge)

    def deposit(self) -> None:
        self.charge.fill(0)
        self._deposit()

    def solve(self, step: int, landed: Sequence[float] | None) -> None:
        """From the summed charge to the potential and E, guards included."""
        self.complete_charge()
        self._poisson()
        self.circuit.apply(step, landed)
        self._set_electric()

    def find_field(self, step: int) -> None:
        """Outside a step."""
        self.deposit()
        self.sum_charge()
        self.solve(step, None)

    def magnetic_energy(self) -> float:
        return 0.0

    def electric_energy(self) -> float:
        """With open walls it is that of all space, not only of the box."""
        if self._volumes is None:
            return super().electric_energy()
        joules = self.units.potential_energy
        return self.circuit.own_energy(joules * float((self._volumes * self.charge * self.potential).sum()))
