"""Particle-in-cell with the field of Poisson's equation."""

from __future__ import annotations

from motes.solver.electrostatic.plasma import ElectrostaticPlasma
from motes.solver.model import State
from motes.solver.plasma.health import check_particles
from motes.solver.plasma.model import PlasmaModel
from motes.storage.checkpoint import Checkpoint


class Electrostatic(PlasmaModel):
    """The potential is no part of the state: it is found again wherever the particles are put in place."""

    plasma: ElectrostaticPlasma
    plasma_type = ElectrostaticPlasma

    def _leapfrog(self, step: int) -> None:
        plasma, migration, walls, stage = self.plasma, self.plasma.migration, self.plasma.walls, self._stage
        with stage("particles"):  # u to n + 1/2, and x to n + 1
            plasma.felt.update(step)
            plasma.push()
        with stage("migration"):
            walls.inject(step)
            walls.meet(step)
            migration.prepare()
            check_particles(plasma, migration.trade())
            migration.settle()
            walls.settle()
            walls.remains.book_escape(plasma.potential, last=False)
        with stage("particles"):
            plasma.deposit()
        with stage("fields"):
            plasma.sum_charge()
            plasma.solve(step + 1, walls.landed)
            walls.remains.book_escape(plasma.potential, last=True)

    def _start_fields(self) -> list[str]:
        self.plasma.find_field(0)
        return []

    def _rebalance(self) -> None:
        before = self.plasma
        before.circuit.settle()
        super()._rebalance()
        if self.plasma is not before:
            self.plasma.find_field(round(self.time / self.last_dt))

    def restore(self, checkpoint: Checkpoint) -> None:
        super().restore(checkpoint)
        self.plasma.find_field(checkpoint.step)

    def history(self, step: int) -> dict[str, float]:
        self.plasma.circuit.settle()
        return super().history(step)

    def state(self) -> State:
        self.plasma.circuit.settle()
        return super().state()
