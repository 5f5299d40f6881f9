"""All of a particle-in-cell model but its step and its first fields."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from motes.comm.boxes import Boxes
from motes.deck.schema import Deck
from motes.mesh.domain import Domain
from motes.solver.model import State
from motes.solver.plasma import balance, initial, restart
from motes.solver.plasma.health import check_fields
from motes.solver.plasma.history import EnergyWatch, history
from motes.solver.plasma.plasma import Plasma
from motes.solver.plasma.snapshot import snapshot
from motes.solver.plasma.units import Units
from motes.solver.stages import Stages
from motes.storage.checkpoint import Checkpoint
from motes.storage.records import Snapshot


class PlasmaModel(ABC):
    """Between steps, positions and fields are at step n, and momenta and J at n - 1/2."""

    plasma: Plasma  # from `start` or `restore` on
    plasma_type: ClassVar[type[Plasma]] = Plasma

    def __init__(self, deck: Deck, domain: Domain, units: Units, stages: Stages) -> None:
        """`domain` has boxes of equal size."""
        self._deck, self._even_domain, self._units, self._stage = deck, domain, units, stages
        self._rebalances, self._energy = 0, EnergyWatch(deck)
        self.warnings: list[str] = []
        self.time, self.last_dt = 0.0, deck.dt

    def advance(self, step: int, until: float) -> None:
        if balance.is_due(self._deck, self._even_domain, step):
            self._rebalance()
        self._leapfrog(step)
        self.time = (step + 1) * self.last_dt

    def _rebalance(self) -> None:
        with self._stage("balance"):
            before, self.plasma = self.plasma, balance.rebalanced(self.plasma)
            self._rebalances += self.plasma is not before

    @abstractmethod
    def _start_fields(self) -> list[str]:
        """Once the particles and the background are there. Returns warnings."""

    @abstractmethod
    def _leapfrog(self, step: int) -> None: ...

    def start(self) -> None:
        self.plasma = self.plasma_type(
            self._deck, balance.for_loading(self._deck, self._even_domain), self._units
        )
        self.warnings = initial.start(self.plasma, self._start_fields)

    def restore(self, checkpoint: Checkpoint) -> None:
        """On the same ranks, in the boxes that the run had, so that it goes on exactly as it would have."""
        saved, domain = checkpoint.metadata["model"], self._even_domain
        boxes = Boxes(*map(np.array, saved["boxes"]))
        same_ranks = len(boxes) == domain.ranks.size
        domain = (
            domain.with_boxes(boxes) if same_ranks else balance.for_restoring(self._deck, domain, checkpoint)
        )
        self.plasma, self._rebalances = self.plasma_type(self._deck, domain, self._units), saved["rebalances"]
        self._energy.first, self.time = saved["first_energy"], checkpoint.step * self.last_dt
        self._energy.supplied = saved.get("supplied_energy", 0.0)
        self.plasma.ledger.restore(saved.get("ledger", {}))
        restart.restore(self.plasma, checkpoint)
        if not same_ranks and balance.is_due(self._deck, domain, 0):
            self._rebalance()

    def facts(self) -> list[tuple[str, str]]:
        plasma = self.plasma
        facts = [("particle kernel", plasma.kernels.description)]
        if plasma.domain.ranks.size > 1:
            halos = plasma.halos
            transports = plasma.domain.transports.describe(
                halos=[each for halo in halos for each in halo.sends(overlapped=True)],
                particles=plasma.migration.mail.sends,
            )
            facts.append(("transport", transports))
            facts.append(
                ("load", f"the busiest rank has {balance.imbalance_of(self.plasma):.3f} times the mean")
            )
        return facts

    def events(self) -> dict[str, Any]:
        return {}

    def results(self) -> dict[str, float]:
        return {"imbalance": balance.imbalance_of(self.plasma), "rebalances": self._rebalances}

    def history(self, step: int) -> dict[str, float]:
        row = history(self.plasma, step)
        self.warnings += self._energy.review(step, row, self.plasma.ledger.signs)
        return row

    def snapshot(self, step: int, fields: Sequence[str], species: Sequence[str]) -> Snapshot:
        check_fields(self.plasma)
        return snapshot(self.plasma, step, fields, species)

    def state(self) -> State:
        check_fields(self.plasma)
        boxes = self.plasma.domain.boxes
        metadata = {"boxes": [boxes.lower.tolist(), boxes.upper.tolist()], "rebalances": self._rebalances}
        energies = {"first_energy": self._energy.first, "supplied_energy": self._energy.supplied}
        return State(metadata | energies | {"ledger": self.plasma.ledger.state()}, restart.parts(self.plasma))

    def particle_count(self) -> int:
        return int(self.plasma.domain.ranks.sum(self.plasma.census.total))
