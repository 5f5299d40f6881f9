"""Relativistic electromagnetic particle-in-cell on a Yee grid."""

from __future__ import annotations

from dataclasses import replace

from motes.mesh.poynting import END, MIDDLE, START
from motes.solver.electromagnetic.initial import start_fields
from motes.solver.electromagnetic.plasma import ElectromagneticPlasma
from motes.solver.plasma.health import check_particles
from motes.solver.plasma.model import PlasmaModel
from motes.solver.plasma.path import cells_travelled
from motes.storage.checkpoint import Checkpoint


class Electromagnetic(PlasmaModel):
    plasma: ElectromagneticPlasma
    plasma_type = ElectromagneticPlasma

    def _leapfrog(self, step: int) -> None:
        """Each exchange is begun early and finished late, so that a GPU works while messages travel."""
        plasma, fields, migration, stage = self.plasma, self.plasma.fields, self.plasma.migration, self._stage
        outside = plasma.outside
        if plasma.window:
            with stage("window"):
                plasma.window.advance(plasma, step)
        with stage("particles"):  # u to n + 1/2, x to n + 1, and J at n + 1/2
            plasma.felt.update(step)
            fields.current.fill(0)
            plasma.advance_particles.border()
            if plasma.walls:  # they add to the current in the guards, once all particles have moved
                plasma.advance_particles.interior()
                plasma.walls.inject(step)
                plasma.walls.meet(step)
                plasma.fold_current()
                plasma.sum_current.begin()
            else:
                plasma.sum_current.begin()
                plasma.advance_particles.interior()
        with stage("fields"):
            outside.sample(START)
            fields.advance_magnetic_half()  # to n + 1/2
            outside.act_on_magnetic(step)
        with stage("halos"):
            plasma.sum_current.finish()
            outside.finish_magnetic()
        with stage("migration"):
            migration.prepare()
        with stage("fields"):
            plasma.filter_current()
            fields.advance_electric()  # to n + 1
            outside.act_on_electric()
        with stage("migration"):
            check_particles(plasma, migration.trade())
            fields.share_electric.begin()
            migration.settle()
            plasma.walls.settle()
        with stage("halos"):
            fields.share_electric.finish()
        with stage("fields"):
            fields.mirror_electric()
            outside.sample(MIDDLE)
            fields.advance_magnetic_half()  # to n + 1
            fields.mirror_magnetic()
            outside.sample(END)
            outside.book(step)

    def start(self) -> None:
        super().start()
        self._energy.supplied = self.plasma.outside.onset_energy

    def restore(self, checkpoint: Checkpoint) -> None:
        domain = self._even_domain
        domain.grid = replace(domain.grid, travelled=cells_travelled(self._deck, checkpoint.step))
        super().restore(checkpoint)

    def _start_fields(self) -> list[str]:
        return start_fields(self.plasma)
