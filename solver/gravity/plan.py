"""A gravity run on some number of ranks, before anything is allocated."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, cast

from motes.particles.bodies import WIDTH, Bodies
from motes.particles.far.field import Field, Method, describe
from motes.solver.gravity import initial, restart
from motes.solver.gravity.choice import integrator_name
from motes.solver.gravity.integrator import Setting
from motes.solver.gravity.model import Gravity
from motes.solver.gravity.surroundings import Surroundings

if TYPE_CHECKING:
    from motes.backend.device import Device
    from motes.comm.communicator import Communicator
    from motes.deck.gravity import GravityDeck
    from motes.solver.stages import Stages
    from motes.storage.checkpoint import Checkpoint

_ROW_BYTES = 8 * WIDTH
_SNAPSHOT_BYTES, _LINK_BYTES = 64, 12
_BUFFER_BYTES = 16 << 20
_COPIES_IN_TRANSIT = 3  # of a row: packed, sent and received
_MANY_FOR_HERMITE = 20_000


class GravityPlan:
    def __init__(self, deck: GravityDeck, rank_count: int, stars: int, tracers: int) -> None:
        self._deck, self._rank_count, self._stars, self._tracers = deck, rank_count, stars, tracers
        self._integrator = integrator_name(deck, self._stars)
        self._is_split = self._integrator in ("hybrid", "leapfrog")
        if self._stars < 2 and deck.time.steps and deck.time.dt is None:
            raise deck.error("time.steps", "fewer than two stars set no time scale; give time.dt or time.end")
        self.warnings = []
        if rank_count > 1 and not self._is_split and not self._tracers:
            self.warnings.append(f"the {self._integrator} integrator gains nothing from more than one rank.")
        if self._integrator == "hermite" and self._stars > _MANY_FOR_HERMITE:
            self.warnings.append(
                f"the hermite integrator is very slow for {self._stars:,} stars. Use hybrid."
            )

    @property
    def facts(self) -> list[tuple[str, str]]:
        gravity, length = self._deck.gravity, self._deck.unit_system.labels["length"]
        softening = (
            f"softening {gravity.softening:.4g} {length}".rstrip() if gravity.softening else "no softening"
        )
        facts = [
            ("bodies", f"{self._stars:,} with mass and {self._tracers:,} massless"),
            ("method", f"{gravity.integrator}, {softening}"),
        ]
        if self._is_split:
            asked = cast("Method", gravity.forces)
            facts.append(("far forces", describe(asked, self._stars, gravity.opening_angle)))
        if tide := self._deck.tide:
            unit = self._deck.unit_system.labels["time"]
            facts.append(("tide", f"one orbit takes {2 * math.pi / tide.omega:.4g} {unit}".rstrip()))
        if self._rank_count > 1:
            kind = "domains by bisection, of" if self._is_split else "ranks with all stars, and in all"
            facts.append(
                ("decomposition", f"{self._rank_count} {kind} about {self._own_bodies():,} bodies each")
            )
        return facts

    @property
    def snapshot_bytes(self) -> int:
        return _SNAPSHOT_BYTES * (self._stars + self._tracers) if self._deck.output.snapshots else 0

    @property
    def checkpoint_bytes(self) -> int:
        return _ROW_BYTES * (self._stars + self._tracers)

    @property
    def size_key(self) -> str:
        groups = self._deck.bodies
        name = max(groups, key=lambda each: groups[each].count or 0)
        return f"bodies.{name}.count" if groups[name].count else "bodies"

    def _own_bodies(self) -> int:
        stars = self._stars / self._rank_count if self._is_split else self._stars
        return math.ceil(stars + self._tracers / self._rank_count)

    def memory_bytes(self, rank: int) -> int:
        """Massless bodies need a copy of the stars. When the domains are first drawn, most rows move."""
        moving = 1 - 1 / self._rank_count if self._is_split else 0
        copied = self._stars / (self._stars + self._tracers) if self._tracers else 0
        rows = 1 + max(copied, _COPIES_IN_TRANSIT * moving)
        each = rows * _ROW_BYTES + Field.bytes_per_body + _LINK_BYTES
        return _BUFFER_BYTES + round(self._own_bodies() * each)

    def gpu_memory_bytes(self, rank: int) -> int:
        return _BUFFER_BYTES + self._is_split * self._own_bodies() * Field.bytes_per_body

    def build(self, ranks: Communicator, device: Device, stages: Stages) -> Gravity:
        return Gravity(
            Setting(self._deck, ranks, device, stages, Surroundings(self._deck), Bodies(), Bodies(), [])
        )


def plan(deck: GravityDeck, rank_count: int) -> GravityPlan:
    return GravityPlan(deck, rank_count, *initial.counts(deck))


def resumed_plan(deck: GravityDeck, rank_count: int, checkpoint: Checkpoint) -> GravityPlan:
    return GravityPlan(deck, rank_count, *restart.counts(checkpoint))
