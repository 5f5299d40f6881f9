"""Stars and massless bodies under their own gravity, tides and formulas."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from motes.comm.communicator import mark_shared
from motes.deck.errors import InputError
from motes.particles.close.neighbours import StuckError
from motes.solver.gravity import initial, restart, survey
from motes.solver.gravity.choice import FEW_STARS, build_integrator, integrator_name
from motes.solver.gravity.core import Core, bulk_velocity, find_core
from motes.solver.gravity.energy import Budget, Energies, energies
from motes.solver.gravity.escapers import Escapers
from motes.solver.gravity.evolution import Evolution
from motes.solver.gravity.pace import Pace
from motes.solver.gravity.snapshot import snapshot
from motes.solver.model import SimulationError, State

if TYPE_CHECKING:
    from motes.solver.gravity.integrator import Integrator, Setting
    from motes.storage.checkpoint import Checkpoint
    from motes.storage.records import BodySnapshot

_COARSE_ANGLE = 0.1
_SLACK = 1e-9  # rounding must not add a step


class Gravity:
    """Most steps only move the bodies. Some end in a survey, which does all that changes slowly."""

    _integrator: Integrator  # these from `start` or `restore` on
    _surveyed_core: Core
    _drift: NDArray[np.float64]

    def __init__(self, setting: Setting) -> None:
        self._setting, self._deck, self._ranks = setting, setting.deck, setting.ranks
        self._stars, self._tracers, self._outside = setting.stars, setting.tracers, setting.outside
        self._evolution, self._escapers = Evolution(self._deck), Escapers(self._deck, self._outside)
        self._budget, self._pace = Budget(), Pace()
        self._mass_bins: list[float] = []
        self._loading_facts: list[tuple[str, str]] = []
        self._escaped: list[NDArray[Any]] = []
        self.time = self.last_dt = 0.0
        self.warnings = setting.warnings

    def advance(self, step: int, until: float) -> None:
        try:
            dt, time, steps_left = self._choose_step(until)
            power = self._outside.power(self._stars)
            self._integrator.at_survey = False
            while not self._integrator.is_ready_for(dt):
                self._integrator.refresh(self.time)
                self._revise_step()
                dt, time, steps_left = self._choose_step(until)
            self._integrator.at_survey = self._pace.survey_is_due(time) or time == until
            self._integrator.step(self.time, dt, self._pace.lean(steps_left))
        except StuckError as error:
            raise SimulationError(str(error)) from None
        self.time, self.last_dt = time, dt
        if self._outside.has_formulas:
            self._budget.added += dt / 2 * float(self._ranks.sum(power + self._outside.power(self._stars)))
        if self._integrator.at_survey:
            self._survey(step + 1)

    def _choose_step(self, until: float) -> tuple[float, float, float]:
        """Its length, the time at its end, and how many such steps end on `until`."""
        wanted, steps = self._wanted_step(), math.inf
        if until < math.inf:
            steps = max(math.ceil((until - self.time) / wanted * (1 - _SLACK)), 1)
            wanted = (until - self.time) / steps
            if steps == 1:
                return wanted, until, steps
        if wanted == math.inf:
            raise mark_shared(
                InputError("fewer than two stars set no step. Give time.dt, or use advance_to.")
            )
        if not self.time < self.time + wanted:
            raise mark_shared(
                SimulationError(f"no step can be taken from t = {self.time!r}: it would last {wanted:.3g}.")
            )
        return wanted, self.time + wanted, steps

    def _core(self) -> Core:
        core = self._surveyed_core
        return core._replace(centre=core.centre + (self.time - self._pace.surveyed_at) * self._drift)

    def _find_core(self) -> Core:
        """Between surveys it moves with the whole cluster, since its own velocity is mostly noise."""
        self._surveyed_core, self._drift = (
            find_core(self._ranks, self._stars),
            bulk_velocity(self._ranks, self._stars),
        )
        return self._surveyed_core

    def _survey(self, step: int) -> None:
        ranks, stars, tracers = self._ranks, self._stars, self._tracers
        with self._setting.stage("survey"):
            before = self._checked_energies(at_survey=True)
            self._integrator.share_out()
            core = self._find_core()
            self._escaped.append(self._escapers.find(ranks, stars, tracers, core, step, self.time))
            count = len(stars)
            removed = self._escapers.remove(stars, tracers)
            changed, removed = ranks.sum(
                [count - len(stars) + self._evolution.apply(stars, self.time), removed]
            )
            is_revised = self._integrator.revise(core)
        if changed or is_revised:
            self._integrator.refresh(self.time)
        elif removed:
            self._integrator.share_out()
        with self._setting.stage("survey"):
            if changed:
                self._budget.added += energies(self._setting).total - before.total
            self._pace.note_survey(self.time, self._evolution.next_death(ranks, stars))
            self._revise_step()

    def _revise_step(self) -> None:
        """Massless bodies have a say only where there are no stars."""
        ranks, outside, usual = self._ranks, self._outside, self._integrator.usual_step()
        if self._deck.time.dt is None:
            if outside.omega:
                now = energies(self._setting)
                usual = min(usual, outside.tidal_step(now.kinetic + abs(now.tidal), self._budget.scale))
            deciding = self._stars if ranks.sum(len(self._stars)) else self._tracers
            usual = outside.longest_step(ranks, deciding, self.time, usual)
        self._pace.set_step(usual)
        if outside.has_formulas:
            self._check_formulas(self._wanted_step())

    def _check_formulas(self, dt: float) -> None:
        ranks, outside, stars = self._ranks, self._outside, self._integrator.stars
        if outside.angle(ranks, self._tracers, self.time, dt) > _COARSE_ANGLE:
            self._setting.warn_once(
                "the step is too long for the external acceleration on some massless bodies. Lower time.dt."
            )
        span = self._deck.time.end or self.time
        if any(outside.outruns_kicks(ranks, bodies, stars, dt, span) for bodies in (stars, self._tracers)):
            self._setting.warn_once(
                "the external acceleration acts on the orbit of a binary or planet that takes only a few "
                "steps, so its effect there is rough. Lower time.dt."
            )

    def _wanted_step(self) -> float:
        return self._deck.time.dt or self._integrator.next_step(
            self._pace.longest_step(self.time), self._core()
        )

    def _checked_energies(self, at_survey: bool) -> Energies:
        now = energies(self._setting)
        error, tolerance = self._budget.error(now), self._deck.gravity.energy_tolerance
        if not math.isfinite(error):
            raise mark_shared(SimulationError(f"the energy is not finite at t = {self.time:.6g}."))
        is_news = abs(error) > tolerance and not self._budget.is_broken
        if is_news and (at_survey or not self._integrator.has_rough_energy_between_surveys()):
            self._budget.is_broken = True
            self._setting.warn_once(
                f"the energy error is {error:.2g} at t = {self.time:.6g}, beyond gravity.energy_tolerance "
                f"({tolerance:g}). Do not trust what follows. "
                "Run anew with a lower time.dt, gravity.eta or gravity.opening_angle."
            )
        return now

    def start(self) -> None:
        ranks, loaded = self._ranks, initial.load(self._deck, self._ranks)
        self._stars.adopt(loaded.stars)
        self._tracers.adopt(loaded.tracers)
        self._loading_facts = loaded.facts
        self.warnings += loaded.warnings
        del loaded
        self._integrator = build_integrator(
            integrator_name(self._deck, int(ranks.sum(len(self._stars)))), self._setting
        )
        self._integrator.share_out()
        self._mass_bins = survey.mass_bins(self._deck, ranks, self._stars)
        # Only a refresh finds the binaries, which until then pass for a hot core, and the neighbours' speeds.
        for is_first in (True, False):
            if self._integrator.revise(self._find_core()) or is_first:
                self._integrator.refresh(0.0)
        self._budget = Budget.starting_from(
            energies(self._setting), self._integrator.foreign_energy(self._drift)
        )
        self._pace.note_survey(0.0, self._evolution.next_death(ranks, self._stars))
        self._revise_step()

    def state(self) -> State:
        core = {name: np.asarray(value).tolist() for name, value in self._surveyed_core._asdict().items()}
        metadata = {
            "time": self.time,
            "last_dt": self.last_dt,
            "integrator": self._integrator.name,
            "method": self._integrator.saved(),
            "core": core,
            "drift": self._drift.tolist(),
            "pace": asdict(self._pace),
            "budget": asdict(self._budget),
            "escaped": self._escapers.counts,
            "mass_bins": self._mass_bins,
        }
        return State(metadata, restart.parts(self._stars, self._tracers))

    def restore(self, checkpoint: Checkpoint) -> None:
        saved = checkpoint.metadata["model"]
        restart.restore(checkpoint, self._ranks, self._stars, self._tracers)
        self.time, self.last_dt, self._mass_bins = saved["time"], saved["last_dt"], saved["mass_bins"]
        self._pace, self._budget = Pace(**saved["pace"]), Budget(**saved["budget"])
        self._escapers.counts = saved["escaped"]
        vectors = {name: np.array(saved["core"][name]) for name in ("centre", "velocity")}
        self._surveyed_core, self._drift = Core(**saved["core"] | vectors), np.array(saved["drift"])
        self._integrator = build_integrator(saved["integrator"], self._setting)
        self._integrator.resume(saved["method"])

    def events(self) -> Mapping[str, NDArray[Any]]:
        found, self._escaped = self._escaped, []
        return {"escapers": np.concatenate(found)} if found else {}

    def history(self, step: int) -> dict[str, float]:
        deck, ranks, stars = self._deck, self._ranks, self._stars
        core = find_core(ranks, stars) if ranks.sum(len(stars)) <= FEW_STARS else self._core()
        largest_group, binaries = self._integrator.census()
        return {
            **self._budget.columns(self._checked_energies(at_survey=False), deck.unit_system),
            **survey.columns(deck, ranks, stars, self._tracers, core, self._mass_bins, self._escapers.counts),
            "time_step": self.last_dt,
            "changeover_radius": self._integrator.changeover_radius,
            "largest_group": largest_group,
            "binaries": binaries,
        }

    def snapshot(self, step: int, fields: Sequence[str], species: Sequence[str]) -> BodySnapshot:
        return snapshot(self._deck, self._ranks, self._stars, self._tracers, species)

    def facts(self) -> list[tuple[str, str]]:
        dt, unit = self._deck.time.dt, self._deck.unit_system.labels["time"]
        usual = self._wanted_step()
        step = f"{usual:.3g} {unit}".rstrip() + ("" if dt else ", revised as the run goes")
        return [
            *self._loading_facts,
            *self._integrator.facts(),
            ("time step", step if usual < math.inf else "from output to output"),
        ]

    def results(self) -> dict[str, Any]:
        return {
            "energy_error": self._budget.error(energies(self._setting)),
            "energy_tolerance_exceeded": self._budget.is_broken,
            "escapers": dict(zip(self._deck.bodies, self._escapers.counts, strict=True)),
            "mass_bins": self._mass_bins,
        }

    def particle_count(self) -> int:
        return int(self._ranks.sum(len(self._stars) + len(self._tracers)))
