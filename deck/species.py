"""An entry of the `species` section."""

import math
import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import PrivateAttr
from scipy import constants as si

from motes.deck.dimensions import CHARGE, CURRENT, LENGTH, MASS, NUMBER, NUMBER_DENSITY, VELOCITY
from motes.deck.document import Tree
from motes.deck.errors import Problem
from motes.deck.expression import Expression
from motes.deck.kinds import Choice, Profile, Quantity, Temperature, Whole
from motes.deck.lists import Components, PerAxis
from motes.deck.scope import Scope
from motes.deck.section import OneOf, Section, key
from motes.deck.walls import WALL_NAMES

Vector = tuple[Expression, Expression, Expression]

MAX_PER_CELL = 2**31 - 1
_PER_STEP = 1e-4, 1e6

# Charge and mass.
PARTICLES: dict[str, tuple[float, float]] = {
    "electron": (-si.e, si.m_e),
    "positron": (si.e, si.m_e),
    "proton": (si.e, si.m_p),
    "antiproton": (-si.e, si.m_p),
    "deuteron": (si.e, si.value("deuteron mass")),
    "triton": (si.e, si.value("triton mass")),
    "alpha": (2 * si.e, si.value("alpha particle mass")),
}


class Injection(Section):
    wall: Annotated[str, Choice(WALL_NAMES)] = key("The wall that they come through.", required=True)
    current_density: Annotated[Expression, Profile(CURRENT / LENGTH**2, "not negative", in_time=True)] = key(
        "The magnitude of the current that enters, per area of the wall.", required=True
    )
    temperature: Annotated[Vector | None, Components(Temperature(in_time=True), single="repeated")] = key(
        "That of the plasma behind the wall. By default, the species' own."
    )
    drift: Annotated[Vector | None, Components(Profile(VELOCITY, in_time=True))] = key(
        "The velocity of that plasma, which must not point out of the box. By default, the species' own."
    )
    per_step: Annotated[float, Quantity(NUMBER, "positive")] = key(
        "Macroparticles in each step through each cell of the wall. It may be a fraction.", required=True
    )

    def check(self, scope: Scope) -> None:
        if not _PER_STEP[0] <= self.per_step <= _PER_STEP[1]:
            raise Problem(
                f"must be from {_PER_STEP[0]:g} to {_PER_STEP[1]:g}, not {self.per_step:g}", "per_step"
            )


class Species(Section):
    alternatives = (OneOf("particle", ("charge", "mass"), required=True),)

    particle: Annotated[str | None, Choice(tuple(PARTICLES))] = key("Sets the charge and the mass.")
    given_charge: Annotated[float | None, Quantity(CHARGE)] = key(
        "The charge of one physical particle, such as `2 * q_e`. A bare number is in coulombs.", name="charge"
    )
    given_mass: Annotated[float | None, Quantity(MASS, "positive")] = key(
        "The mass of one physical particle, such as `100 * m_e`. A bare number is in kilograms.", name="mass"
    )
    density: Annotated[Expression, Profile(NUMBER_DENSITY, "not negative")] = key(
        "Physical particles per volume, in the lab frame. With `inject` it is optional, as is `per_cell`.",
        required=True,
    )
    temperature: Annotated[Vector, Components(Temperature(), single="repeated")] = key(
        "The temperature in the frame that moves with the drift.", "0"
    )
    drift: Annotated[Vector, Components(Profile(VELOCITY))] = key(
        "The velocity by which the distribution is boosted, below the speed of light.", ["0", "0", "0"]
    )
    per_cell: Annotated[int | tuple[int, ...], PerAxis(Whole(0, MAX_PER_CELL), single="kept")] = key(
        "Macroparticles in each cell: their number, or a count per axis. 0 gives an empty species.",
        required=True,
    )
    loading: Annotated[str, Choice(("random", "quiet", "regular"))] = key(
        "How particles are placed: at random, by a low-discrepancy sequence, or on a lattice.", "random"
    )
    inject: Injection | None = key("Particles that [enter through a wall](walls.md#injection).")
    _dimensions: int = PrivateAttr()

    @classmethod
    def fill(cls, written: dict[str, Tree]) -> dict[str, Tree]:
        if written.get("inject") is not None and written.get("density") is written.get("per_cell") is None:
            written = written | {"density": "0", "per_cell": "0"}
        return super().fill(written)

    @property
    def charge(self) -> float:
        return PARTICLES[str(self.particle)][0] if self.given_charge is None else self.given_charge

    @property
    def mass(self) -> float:
        return PARTICLES[str(self.particle)][1] if self.given_mass is None else self.given_mass

    @property
    def rest_energy(self) -> float:
        return float(self.mass * si.c**2)

    @property
    def per_cell_count(self) -> int:
        return self.per_cell if isinstance(self.per_cell, int) else math.prod(self.per_cell)

    @property
    def lattice(self) -> tuple[int, ...] | None:
        """Particles per cell along each axis, if the loading is regular."""
        if self.loading != "regular":
            return None
        if isinstance(self.per_cell, int):
            return (round(self.per_cell ** (1 / self._dimensions)),) * self._dimensions
        return self.per_cell

    def check(self, scope: Scope) -> None:
        self._dimensions = len(scope.axes)
        speed = math.hypot(*(component.constant or 0.0 for component in self.drift))
        if speed >= si.c:
            raise Problem(f"must be below the speed of light, but is {speed / si.c:.6g} c", "drift")
        if self.inject and not self.charge:
            raise Problem("a species without charge has no current density to be injected at", "inject")
        if self.per_cell_count > MAX_PER_CELL:
            raise Problem(f"must be at most {MAX_PER_CELL} in all, but is {self.per_cell_count}", "per_cell")
        if self.lattice and math.prod(self.lattice) != self.per_cell_count:
            side = int(self.per_cell_count ** (1 / self._dimensions))
            counts = f"{side**self._dimensions} or {(side + 1) ** self._dimensions}"
            raise Problem(
                f"{self.per_cell_count} particles fit no regular lattice in {self._dimensions}D; "
                f"give {counts}, or a count per axis",
                "per_cell",
            )


def check_names(names: Iterable[str], heading: str, noun: str) -> None:
    """Names become HDF5 groups, CSV columns and files, perhaps on a file system that ignores case."""
    seen: dict[str, str] = {}
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            rule = f"the name of {noun} is up to 64 ASCII letters, digits, underscores and hyphens"
            raise Problem(rule, heading, name)
        if seen.setdefault(name.lower(), name) != name:
            raise Problem(f"differs from '{seen[name.lower()]}' only in letter case", heading, name)
