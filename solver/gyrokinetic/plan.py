"""A gyrokinetic run on some number of ranks, before its markers and its field are allocated."""

from __future__ import annotations

from typing import TYPE_CHECKING

from motes.comm.rows import even_share
from motes.mesh.tokamak import quasineutrality
from motes.particles.gyro.markers import saved_bytes, weight_names, working_bytes
from motes.solver.gyrokinetic import files
from motes.solver.gyrokinetic.geometry import Geometry, blaming
from motes.solver.gyrokinetic.initial import check_seed
from motes.solver.gyrokinetic.ions import field_settings
from motes.solver.gyrokinetic.model import Gyrokinetic
from motes.solver.gyrokinetic.scales import radial_extent, unknowns, warnings_of

if TYPE_CHECKING:
    from motes.backend.device import Device
    from motes.comm.communicator import Communicator
    from motes.deck.gyrokinetic import GyrokineticDeck
    from motes.solver.stages import Stages
    from motes.storage.checkpoint import Checkpoint

_BUFFER_BYTES = 48 << 20  # mostly for loading
_SORTING_BYTES = 32  # per marker


class GyrokineticPlan:
    def __init__(self, deck: GyrokineticDeck, rank_count: int, geometry: Geometry) -> None:
        self._deck, self._rank_count, self._geometry = deck, rank_count, geometry
        self._weights = len(weight_names(deck.fields.toroidal_modes, deck.linear))
        self.warnings = [*geometry.warnings, *warnings_of(deck, geometry)]

    @property
    def facts(self) -> list[tuple[str, str]]:
        deck, fields = self._deck, self._deck.fields
        modes = ", ".join(map(str, fields.toroidal_modes))
        kept = (
            "no filter" if fields.filter_width is None else f"harmonics within {fields.filter_width} of n q"
        )
        method = f"{'linear' if deck.linear else 'nonlinear'}, {fields.polarisation} polarisation, {kept}"
        each = f", about {deck.markers.count // self._rank_count:,} on each rank" * (self._rank_count > 1)
        return [
            *self._geometry.facts,
            ("method", method),
            ("modes", f"n = {modes}, of about {unknowns(deck, self._geometry):,} unknowns each"),
            ("markers", f"{deck.markers.count:,} with rings of {deck.markers.ring_points} points{each}"),
            ("time step", f"{deck.dt:.4g} R0/v_t"),
        ]

    @property
    def _marker_bytes(self) -> int:
        return self._deck.markers.count * saved_bytes(self._weights)

    @property
    def snapshot_bytes(self) -> int:
        deck, wanted = self._deck, self._deck.output.snapshots
        if wanted is None:
            return 0
        triangles = len(self._geometry.triangles.corners)
        per_node = 32 + 16 * len(deck.fields.toroidal_modes) * len(wanted.fields)
        mesh = triangles * (deck.mesh.order**2 * per_node // 2 + 16 * deck.mesh.order + 24)
        return mesh + self._marker_bytes * len(wanted.species)

    @property
    def checkpoint_bytes(self) -> int:
        return self._marker_bytes + sum(each.nbytes for each in self._geometry.arrays().values())

    @property
    def size_key(self) -> str:
        if self._own_marker_bytes(0) > self._field_bytes:
            return "markers.count"
        return "mesh.file" if self._deck.mesh.file else "mesh.spacing"

    @property
    def _field_bytes(self) -> int:
        triangles, settings = len(self._geometry.triangles.corners), field_settings(self._deck)
        return quasineutrality.memory_bytes(
            triangles, self._deck.mesh.order, settings, radial_extent(self._geometry), copies=1
        )

    def _own_marker_bytes(self, rank: int) -> int:
        wanted = self._deck.markers
        return len(even_share(wanted.count, rank, self._rank_count)) * (
            working_bytes(self._weights, wanted.ring_points) + _SORTING_BYTES
        )

    def memory_bytes(self, rank: int) -> int:
        return _BUFFER_BYTES + self._field_bytes + self._own_marker_bytes(rank)

    def gpu_memory_bytes(self, rank: int) -> int:
        return self.memory_bytes(rank)

    def build(self, ranks: Communicator, device: Device, stages: Stages) -> Gyrokinetic:
        with ranks.together(), blaming(self._deck):
            return Gyrokinetic(self._deck, self._geometry, ranks, device, stages)


def plan(deck: GyrokineticDeck, rank_count: int) -> GyrokineticPlan:
    geometry = Geometry.of(deck)
    check_seed(deck, geometry)
    return GyrokineticPlan(deck, rank_count, geometry)


def resumed_plan(deck: GyrokineticDeck, rank_count: int, checkpoint: Checkpoint) -> GyrokineticPlan:
    return GyrokineticPlan(deck, rank_count, files.saved_geometry(deck, checkpoint))
