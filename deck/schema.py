"""The decks of the plasma models. All values are in SI units."""

import math
from pathlib import Path
from typing import Annotated, ClassVar

from scipy import constants as si

from motes.deck.base import BaseDeck
from motes.deck.diagnostic_checks import check_diagnostics
from motes.deck.dimensions import ELECTRIC_FIELD, MAGNETIC_FIELD, NUMBER, TIME
from motes.deck.document import Tree
from motes.deck.errors import Problem
from motes.deck.grid import Grid
from motes.deck.kinds import MAX_EXACT, Choice, Profile, Quantity, Whole
from motes.deck.laser import Laser, check_lasers
from motes.deck.lists import Components
from motes.deck.output import (
    FIELDS,
    Checkpoints,
    Output,
    Snapshots,
    check_snapshot_species,
    with_snapshot_species,
)
from motes.deck.parallel import Parallel
from motes.deck.plausibility import implausible_values
from motes.deck.schedule import Schedule, last_step_of
from motes.deck.scope import AXES, Scope
from motes.deck.section import OneOf, Section, as_mapping, key
from motes.deck.species import Species, Vector, check_names
from motes.deck.walls import check_walls

__all__ = [
    "Checkpoints",
    "Deck",
    "ElectromagneticDeck",
    "ExternalFields",
    "Fields",
    "Grid",
    "InitialFields",
    "Numerics",
    "Output",
    "Schedule",
    "Snapshots",
    "Species",
    "Time",
]

# A step written as `dx / c` may exceed the limit, as it is worked out here, by rounding.
_COURANT_ROUNDING = 1e-14
_ZERO_VECTOR: Tree = ["0", "0", "0"]


class Time(Section):
    alternatives = (OneOf("steps", "end", required=True), OneOf("dt", "cfl"))

    steps: Annotated[int | None, Whole(0)] = key("The number of the last step.")
    end: Annotated[float | None, Quantity(TIME, "not negative")] = key(
        "The run ends at the first step at or after this time."
    )
    dt: Annotated[float | None, Quantity(TIME, "positive")] = key("The time step, at most the Courant limit.")
    cfl: Annotated[float | None, Quantity(NUMBER, "positive")] = key(
        "The time step as a fraction, at most 1, of the Courant limit `1 / (c sqrt(sum 1/dx^2))`.", "0.95"
    )


class Numerics(Section):
    shape: Annotated[int, Whole(1, 3)] = key("The order of the particle shape.", "2")
    pusher: Annotated[str, Choice(("boris", "vay", "higuera_cary"))] = key("The particle pusher.", "boris")
    precision: Annotated[str, Choice(("double", "single"))] = key("Of fields and particles.", "double")
    filter_passes: Annotated[int, Whole(0, 32)] = key("Passes of the binomial filter over the current.", "0")
    kernel: Annotated[str, Choice(("tuned", "plain"))] = key(
        "The fast particle kernel, or the simple one that is its reference.", "tuned"
    )


class InitialFields(Section):
    E: Annotated[Vector, Components(Profile(ELECTRIC_FIELD))] = key("The electric field.", _ZERO_VECTOR)
    B: Annotated[Vector, Components(Profile(MAGNETIC_FIELD))] = key("The magnetic field.", _ZERO_VECTOR)


class ExternalFields(Section):
    E: Annotated[Vector, Components(Profile(ELECTRIC_FIELD, in_time=True))] = key(
        "The electric field.", _ZERO_VECTOR
    )
    B: Annotated[Vector, Components(Profile(MAGNETIC_FIELD, in_time=True))] = key(
        "The magnetic field.", _ZERO_VECTOR
    )


class Fields(Section):
    initial: InitialFields = key("Fields on the grid at time 0, which then follow Maxwell's equations.", {})
    external: ExternalFields = key("Prescribed fields that act on particles and do not evolve.", {})


class Deck(BaseDeck):
    """What both plasma models have."""

    meshes: ClassVar[tuple[str, ...]] = FIELDS  # the records that the model has

    grid: Grid = key("The box and its cells.", required=True)
    time: Time = key("The length of the run and of its steps.", required=True)
    numerics: Numerics = key("The numerical method.", {})
    species: dict[str, Species] = key(
        "Kinds of particle, by names made of letters, digits, underscores and hyphens.", {}
    )
    background: Annotated[str, Choice(("none", "uniform", "matching"))] = key(
        "Immobile charge: none, enough to cancel the mean, or cancelling the loaded charge point by point.",
        "none",
    )
    fields: Fields = key("Fields given as formulas.", {})
    parallel: Parallel = key("How ranks share the work. A resumed run may change it.", {})
    output: Output = key("What the run writes.", {})

    @property
    def courant_limit(self) -> float:
        return float(1 / (si.c * math.hypot(*(1 / spacing for spacing in self.grid.spacing))))

    @property
    def dt(self) -> float:
        if self.time.dt is not None:
            return self.time.dt
        assert self.time.cfl is not None
        return self.time.cfl * self.courant_limit

    @property
    def last_step(self) -> int:
        return last_step_of(self.time.steps, self.time.end, self.dt)

    @property
    def warnings(self) -> list[str]:
        """Of values that are valid, but probably not what was meant."""
        return list(implausible_values(self, self._dimensionless))

    @classmethod
    def scope_of(cls, written: dict[str, Tree], folder: Path) -> Scope:
        grid = written.get("grid")
        cells = grid.get("cells") if isinstance(grid, dict) else None
        axes = AXES[: len(cells)] if isinstance(cells, list) and cells else AXES
        return Scope(cls.constants_of(written), axes)

    @classmethod
    def fill(cls, written: dict[str, Tree]) -> dict[str, Tree]:
        filled = super().fill(written)
        names = list(as_mapping(filled["species"]))
        check_names(names, "species", "a species")
        return filled | {"output": with_snapshot_species(filled["output"], names)}

    def check(self, scope: Scope) -> None:
        self._check_times()
        fed = {name: each.inject.wall if each.inject else None for name, each in self.species.items()}
        check_walls(self.grid.walls, self.model, fed)
        if self.output.snapshots:
            check_snapshot_species(self.output.snapshots.species, self.species, "species")
        check_diagnostics(self)

    def _check_times(self) -> None:
        times = {f"{key}.interval": schedule.interval for key, schedule in self.output.schedules().items()}
        for name, time in {"time.end": self.time.end, **times}.items():
            if time is not None and time / self.dt > MAX_EXACT:
                message = f"{time:.6g} s is more steps of {self.dt:.6g} s than can be counted"
                raise Problem(message, *name.split("."))


class ElectromagneticDeck(Deck):
    lasers: dict[str, Laser] = key("Pulses that enter through absorbing walls, by name.", {})

    def check(self, scope: Scope) -> None:
        self._check_step()
        super().check(scope)
        check_names(self.lasers, "lasers", "a laser")
        check_lasers(self.lasers, self.grid)

    def _check_step(self) -> None:
        name = "cfl" if self.time.dt is None else "dt"
        ratio = self.dt / self.courant_limit
        if ratio > 1 + _COURANT_ROUNDING:
            excess = f"{ratio:.6g} times" if ratio > 1.0001 else f"by a fraction {ratio - 1:.1e}"
            limit = f"the Courant limit of {self.courant_limit!r} s"
            raise Problem(f"the step of {self.dt:.6g} s is above {limit} ({excess})", "time", name)
        if self.dt == 0:
            raise Problem("the step is too small for floating point", "time", name)
