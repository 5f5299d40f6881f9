"""An entry of the `bodies` section."""

import math
from pathlib import Path
from typing import Annotated, ClassVar

from motes.deck.dimensions import LENGTH, MASS, NUMBER, VELOCITY
from motes.deck.document import Tree
from motes.deck.errors import Problem, either
from motes.deck.gravity_kinds import LARGEST, SMALLEST, BodyTable, Measure, SolarMasses, Span
from motes.deck.kinds import Choice, FilePath, Quantity, Text, Whole
from motes.deck.lists import Components, Selection
from motes.deck.scope import Scope
from motes.deck.section import OneOf, Section, key

Range = tuple[float, float]
Triple = tuple[float, float, float]

MAX_COUNT = 10**12
_LENGTH, _MASS = Measure(LENGTH, "positive"), Measure(MASS, "positive")
_SHAPE = Span(Quantity(NUMBER, "not negative"), "thermal")

# What each source of bodies takes, besides `mass`, with the defaults.
_OFFSETS: dict[str, Tree] = {"position": ["0", "0", "0"], "velocity": ["0", "0", "0"]}
_DRAWN: dict[str, Tree] = dict.fromkeys(("count", "masses", "total_mass", "binaries"))
_MODEL: dict[str, Tree] = {"w0": None, "half_mass_radius": None, "virial_radius": None, "virial_ratio": "0.5"}
_KEYS_OF: dict[str, dict[str, Tree]] = {
    "distribution": _DRAWN | _MODEL | _OFFSETS,
    "like": _DRAWN,
    "table": {"virial_ratio": None, **_OFFSETS},
    "file": {"units": None, "format": None, "species": None, "virial_ratio": None, **_OFFSETS},
    "around": {"count": None, "semi_major_axis": None, "eccentricity": "0", "inclination": "isotropic"},
}


def _require_ellipses(eccentricity: Range | str | None) -> None:
    if isinstance(eccentricity, tuple) and eccentricity[1] >= 1:
        raise Problem(f"must be below 1, but is {eccentricity[1]:.6g}", "eccentricity")


class Masses(Section):
    shorthand: ClassVar[str] = "function"

    function: Annotated[str, Choice(("kroupa", "salpeter"))] = key(
        "Kroupa's slopes are 0.3, 1.3 and 2.3, with breaks at 0.08 and 0.5 Msun. Salpeter's is 2.35.",
        required=True,
    )
    min: Annotated[float, SolarMasses(MASS, "positive")] = key(
        "The lowest mass. A bare number is in Msun, in any deck.", "0.08"
    )
    max: Annotated[float, SolarMasses(MASS, "positive")] = key("The highest mass.", "100")

    def check(self, scope: Scope) -> None:
        if self.min >= self.max:
            raise Problem(f"must be above 'min', which is {self.min:.6g}, but is {self.max:.6g}", "max")


class Binaries(Section):
    alternatives = (OneOf("semi_major_axis", "hardness", required=True),)

    fraction: Annotated[float, Quantity(NUMBER, "not negative")] = key(
        "The share of the group's stars that are in binaries.", required=True
    )
    semi_major_axis: Annotated[Range | None, Span(_LENGTH)] = key("A range is uniform in the logarithm.")
    hardness: Annotated[Range | None, Span(Quantity(NUMBER, "positive"))] = key(
        "The binding energy in kT, which is 2/3 of the mean kinetic energy of singles and binaries in "
        "equilibrium. A range is uniform in the logarithm."
    )
    eccentricity: Annotated[Range | str, _SHAPE] = key("A range is uniform.", "thermal")

    def check(self, scope: Scope) -> None:
        if self.fraction > 1:
            raise Problem(f"must be at most 1, but is {self.fraction:.6g}", "fraction")
        if self.hardness and not SMALLEST <= self.hardness[0] <= self.hardness[1] <= LARGEST:
            raise Problem(f"must be from {SMALLEST:g} to {LARGEST:g}", "hardness")
        _require_ellipses(self.eccentricity)


class FileUnits(Section):
    shorthand: ClassVar[str] = "system"
    alternatives = (OneOf("system", ("length", "mass"), required=True),)

    system: Annotated[str | None, Choice(("henon", "astro"))] = key(
        "The file is in the deck's own units, which these must name."
    )
    length: Annotated[float | None, _LENGTH] = key("The file's unit of length.")
    mass: Annotated[float | None, _MASS] = key("The file's unit of mass.")
    speed: Annotated[float | None, Measure(VELOCITY, "positive")] = key(
        "The file's unit of velocity. Without it, the file has G = 1."
    )

    def check(self, scope: Scope) -> None:
        if self.system and self.speed:
            raise Problem("goes with 'length' and 'mass', not with 'system'", "speed")
        if self.system == "astro" and not scope.units.physical:
            raise Problem(
                "the file is in astro units, but the deck is not; set 'units: astro' at its top too"
            )
        if self.system == "henon" and scope.units.physical:
            example = "{length: 1 pc, mass: 1000 Msun}"
            raise Problem(
                f"the deck is in astro units, so give the size of the file's Henon units: {example}"
            )


class Group(Section):
    alternatives = (
        OneOf(*_KEYS_OF, required=True),
        OneOf("half_mass_radius", "virial_radius"),
        OneOf("mass", "masses"),
        OneOf("mass", "total_mass"),
    )

    distribution: Annotated[str | None, Choice(("plummer", "king", "hernquist"))] = key(
        "An isotropic sphere to draw the bodies from."
    )
    like: Annotated[str | None, Text("the name of a group")] = key("Draws from that group's distribution.")
    table: Annotated[tuple[tuple[float, ...], ...] | None, BodyTable()] = key("The bodies, one by one.")
    file: Annotated[Path | None, FilePath()] = key("A file of bodies. A relative path starts at the deck.")
    around: Annotated[str | None, Text("the name of a group")] = key(
        "Puts planets around that group's stars."
    )
    count: Annotated[int | None, Whole(0, MAX_COUNT)] = key(
        "The number of bodies. With `around` the default is one for each star."
    )
    mass: Annotated[float | None, Measure(MASS, "not negative")] = key(
        "The mass of each body, in place of a table's or a file's too. 0 makes them massless, "
        "as planets are by default."
    )
    masses: Masses | None = key("A mass function. Its name alone will do.")
    total_mass: Annotated[float | None, _MASS] = key(
        "The masses are scaled to this sum. In Henon units it is 1 for a `distribution` without `mass`."
    )
    w0: Annotated[float | None, Quantity(NUMBER, "positive")] = key(
        "The central potential of a King model, from 0.1 to 16."
    )
    half_mass_radius: Annotated[float | None, _LENGTH] = key("That of the smooth model.")
    virial_radius: Annotated[float | None, _LENGTH] = key(
        "`G M^2 / (2 abs(W))` of the bodies as drawn. In Henon units the default is 1."
    )
    virial_ratio: Annotated[float | None, Quantity(NUMBER, "not negative")] = key(
        "Velocities are scaled to this `T / abs(W)`. For a `distribution` the default is 0.5, or equilibrium."
    )
    binaries: Binaries | None = key("Primordial binaries among the drawn stars.")
    units: FileUnits | None = key("The units of the `file`: `henon`, `astro`, or their sizes.")
    format: Annotated[str | None, Choice(("table", "gadget", "tipsy", "snapshot"))] = key(
        "The format of the `file`. By default its content tells."
    )
    species: Annotated[tuple[str, ...] | None, Selection(Text("a name"))] = key(
        "The parts of the `file` to read, such as `PartType1`, `dark` or a snapshot's group."
    )
    semi_major_axis: Annotated[Range | None, Span(_LENGTH)] = key(
        "Of planets. A range is uniform in the logarithm."
    )
    eccentricity: Annotated[Range | str | None, _SHAPE] = key("Of planets, 0 by default. A range is uniform.")
    inclination: Annotated[Range | str | None, Span(Quantity(NUMBER, "not negative"), "isotropic")] = key(
        "Of planets to the xy plane, isotropic by default. A range is uniform."
    )
    position: Annotated[Triple | None, Components(Measure(LENGTH))] = key("Added to every position.")
    velocity: Annotated[Triple | None, Components(Measure(VELOCITY))] = key("Added to every velocity.")

    @classmethod
    def fill(cls, written: dict[str, Tree]) -> dict[str, Tree]:
        filled = super().fill(written)
        source = next(name for name in _KEYS_OF if filled[name] is not None)
        for name in written:
            if filled[name] is not None and name not in (source, "mass", *_KEYS_OF[source]):
                takers = either(f"'{other}'" for other in _KEYS_OF if name in _KEYS_OF[other])
                raise Problem(f"goes with {takers}, not with '{source}'", name)
        return filled | {name: default for name, default in _KEYS_OF[source].items() if filled[name] is None}

    def check(self, scope: Scope) -> None:
        if self.virial_ratio and self.virial_ratio > LARGEST:
            raise Problem(f"must be at most {LARGEST:g}", "virial_ratio")
        if self.distribution or self.like:
            self._check_drawn(scope)
        if self.distribution:
            self._check_model(scope)
        if self.around:
            self._check_orbits()

    def _check_drawn(self, scope: Scope) -> None:
        if self.count is None:
            raise Problem("this key is required", "count")
        implied = self.distribution and not scope.units.physical
        if self.mass is None and self.masses is None and self.total_mass is None and not implied:
            raise Problem("give 'mass' (0 for massless bodies), 'masses' or 'total_mass'")
        if self.like and self.masses and self.total_mass is None and not scope.units.physical:
            raise Problem("in Henon units a mass function needs 'total_mass' here", "masses")
        if self.binaries and self.mass == 0:
            raise Problem("massless bodies cannot form binaries", "binaries")

    def _check_model(self, scope: Scope) -> None:
        if self.distribution == "king" and self.w0 is None:
            raise Problem("a King model needs its central potential, such as 6", "w0")
        if self.distribution != "king" and self.w0 is not None:
            raise Problem("goes only with 'distribution: king'", "w0")
        if self.w0 is not None and not 0.1 <= self.w0 <= 16:
            raise Problem(f"must be from 0.1 to 16, but is {self.w0:.6g}", "w0")
        if scope.units.physical and self.half_mass_radius is None and self.virial_radius is None:
            raise Problem("give 'half_mass_radius' or 'virial_radius'")

    def _check_orbits(self) -> None:
        if self.semi_major_axis is None:
            raise Problem("this key is required", "semi_major_axis")
        _require_ellipses(self.eccentricity)
        if isinstance(self.inclination, tuple) and self.inclination[1] > math.pi * (1 + 1e-15):
            raise Problem("must be at most pi; for degrees, write a value such as 65 deg", "inclination")
