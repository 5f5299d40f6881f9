"""Global delta-f gyrokinetics: ions as markers, and adiabatic electrons."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from motes.comm.communicator import mark_shared
from motes.particles.gyro.markers import HEAT, LOST, POTENTIAL, POWER, SHARE, WEIGHT
from motes.particles.gyro.ring import multiplicity
from motes.solver.gyrokinetic import files, initial
from motes.solver.gyrokinetic.ions import Ions
from motes.solver.gyrokinetic.modes import ModeRecord, doubts
from motes.solver.model import SimulationError, State

if TYPE_CHECKING:
    from motes.backend.device import Device
    from motes.comm.communicator import Communicator
    from motes.deck.gyrokinetic import GyrokineticDeck
    from motes.solver.gyrokinetic.geometry import Geometry
    from motes.solver.stages import Stages
    from motes.storage.checkpoint import Checkpoint
    from motes.storage.records import TokamakSnapshot

_STEPS_BETWEEN_SORTS = 2
_MOST_NOISE, _MOST_LEFT_OVER = 0.2, 0.05


@dataclass
class _Accounts:
    """Since step 0, over all ranks."""

    marker_work: float = 0.0
    noise_work: float = 0.0
    sink_work: float = 0.0
    lost_markers: int = 0


class Gyrokinetic:
    """Between steps the field is solved, and the next step's first push is made, which measures the state."""

    def __init__(
        self, deck: GyrokineticDeck, geometry: Geometry, ranks: Communicator, device: Device, stages: Stages
    ) -> None:
        self._deck, self._geometry, self._ranks, self._stage = deck, geometry, ranks, stages
        self.ions = Ions(deck, geometry, ranks, device)
        self._record, self._accounts = ModeRecord(deck.fields.toroidal_modes, deck.dt), _Accounts()
        self.warnings = list(self.ions.field.warnings)
        self.time, self.last_dt = 0.0, deck.dt

    def advance(self, step: int, until: float) -> None:
        ions, stage = self.ions, self._stage
        for push in ions.pushes[1:]:
            self._solve(ions.deposit_stage)
            with stage("push"):
                push()
        with stage("sinks"):
            lost = float(ions.markers.note(LOST).sum())
            if lost:
                ions.return_lost()
            damped = ions.sinks.apply() if ions.sinks else 0.0
        if step % _STEPS_BETWEEN_SORTS == 0:
            with stage("sort"):
                ions.sorter.sort()
        power_before, noise_before = self._power, self._noise
        lost, damped = self._begin_step(lost, damped)
        self._accounts.marker_work += 0.5 * (power_before + self._power) * self.last_dt
        self._accounts.noise_work += 0.5 * (noise_before + self._noise) * self.last_dt
        self._accounts.sink_work += damped
        self._accounts.lost_markers += round(lost)
        self._note_modes()
        self.time = (step + 1) * self.last_dt
        if step + 1 == self._deck.last_step:
            self.warnings += doubts(self._fits()) if self._deck.linear else self._balance_doubts()

    def _balance_doubts(self) -> Iterator[str]:
        works, rows = self._accounts, self._record.rows
        exchanged = abs(works.marker_work) + abs(works.sink_work)
        change = float(rows[-1][0].sum() - rows[0][0].sum())
        left_over = change - works.marker_work - works.noise_work - works.sink_work
        for amount, most, name, remedy in (
            (works.noise_work, _MOST_NOISE, "the work of noise", "more markers"),
            (left_over, _MOST_LEFT_OVER, "what the power balance leaves over", "a shorter step"),
        ):
            if abs(amount) > most * exchanged > 0:
                yield (
                    f"{name} is {abs(amount) / exchanged:.0%} of the work of the markers and the sinks, so "
                    f"the heat flux is in doubt. Use {remedy}, and see whether it changes."
                )

    def _solve(self, deposit: Any) -> None:
        with self._stage("deposit"):
            deposit()
        with self._stage("field"):
            self.ions.field.solve()

    def _begin_step(self, *shares: float) -> list[float]:
        """Also sums this rank's `shares` over all ranks, in the message that has to be sent anyway."""
        ions = self.ions
        self._solve(ions.deposit_state)
        with self._stage("push"):
            ions.pushes[0]()
        with self._stage("measures"):
            own = [float(ions.markers.note(POWER).sum()), self._own_noise(), *shares]
            power, noise, *totals = map(float, self._ranks.sum(own))
        self._power: float = power * self._geometry.equilibrium.major_radius
        self._noise: float = noise
        return totals

    def _own_noise(self) -> float:
        """The power that the field gets from the change of the weights. Endless markers would give none."""
        if self._deck.linear:
            return 0.0
        markers = self.ions.markers
        in_half_step = (markers.stage[WEIGHT] - markers.state[WEIGHT])[: markers.count]
        return float((in_half_step * markers.note(POTENTIAL)).sum()) / (0.5 * self.last_dt)

    def _note_modes(self) -> None:
        equilibrium, field = self._geometry.equilibrium, self.ions.field
        with self._stage("measures"):
            energies = 0.5 * field.energies() * list(map(multiplicity, self._deck.fields.toroidal_modes))
            # The sign makes the frequency positive in the direction of the ions' diamagnetic drift.
            self._record.add(energies, field.turns() * np.sign(equilibrium.psi_edge - equilibrium.psi_axis))
        if not np.isfinite(energies.sum() + self._power):
            remedy = "Use a shorter step, more markers, or the filter"
            raise mark_shared(SimulationError(f"the potential has grown beyond floating point. {remedy}."))

    def start(self) -> None:
        initial.load(self._deck, self._geometry, self.ions.markers, self.ions.rows)
        self._begin_step()
        self._note_modes()

    def restore(self, checkpoint: Checkpoint) -> None:
        with self._ranks.together():
            files.restore_markers(self.ions.markers, self.ions.rows, checkpoint)
            self._record.rows = list(checkpoint.read("modes"))
        saved = checkpoint.metadata["model"]
        self._accounts, self.time = _Accounts(**saved["accounts"]), checkpoint.step * self.last_dt
        self._begin_step()
        self.ions.field.turns()

    def state(self) -> State:
        parts = files.checkpoint_parts(self._ranks.rank, self._geometry, self.ions.markers, self._record.rows)
        return State({"accounts": asdict(self._accounts)}, parts)

    def snapshot(self, step: int, fields: Sequence[str], species: Sequence[str]) -> TokamakSnapshot:
        return files.snapshot(self._deck, self._geometry, self.ions, bool(fields), species)

    def history(self, step: int) -> dict[str, float]:
        row = {"field_energy": float(self._record.rows[-1][0].sum()), **self._record.columns()}
        row |= self._transport() | {"power": self._power}
        if 0 in self._deck.fields.toroidal_modes:
            row["zonal_flow"] = self.ions.field.zonal_flow()
        if self._deck.linear:
            return row | {"lost_markers": self._accounts.lost_markers}
        markers = self.ions.markers
        weight, share = markers.state[WEIGHT, : markers.count], markers.note(SHARE)
        # Not a mean of ratios: the share of a hot marker all but vanishes where the plasma is cold.
        squares, shares = self._ranks.sum([float((each * each).sum()) for each in (weight, share)])
        return row | asdict(self._accounts) | {"weight_variance": float(squares / shares)}

    def _transport(self) -> dict[str, float]:
        """In gyro-Bohm units: n T v_t ρ*² for the flux, and ρ² v_t / a for the diffusivity."""
        heat = float(self._ranks.sum(float(self.ions.markers.note(HEAT).sum())))
        flux = heat / self.ions.field.volume * self._geometry.equilibrium.minor_radius**2
        gradient = self._mean_gradient
        return {"heat_flux": flux} | ({"heat_diffusivity": flux / gradient} if gradient else {})

    @cached_property
    def _mean_gradient(self) -> float:
        """Of -n dT/dr over the mesh's volume, per minor radius."""
        triangles, profiles = self._geometry.triangles, self._geometry.profiles
        r, z = triangles.centres.T
        radius = self._geometry.equilibrium.radius(r, z)
        pressure = profiles.density(radius) * profiles.ion_temperature(radius)
        return float(np.average(-pressure * profiles.temperature_slope(radius), weights=r * triangles.areas))

    def _fits(self) -> list[dict[str, Any]]:
        if not self._deck.linear:
            return []
        equilibrium, (r, z) = self._geometry.equilibrium, self.ions.space.nodes.T
        offsets = r + 1j * z - complex(*equilibrium.axis)
        return self._record.fits(offsets, equilibrium.radius(r, z), self.ions.field.nodal())

    def results(self) -> dict[str, Any]:
        return {"modes": self._fits()} if self._deck.linear else {}

    def facts(self) -> list[tuple[str, str]]:
        return [("marker kernel", self.ions.kernels.description)]

    def events(self) -> dict[str, Any]:
        return {}

    def particle_count(self) -> int:
        return self._deck.markers.count
