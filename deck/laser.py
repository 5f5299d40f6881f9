"""An entry of the `lasers` section."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from motes.deck.dimensions import ELECTRIC_FIELD, LENGTH, NUMBER, TIME
from motes.deck.document import Tree
from motes.deck.errors import Problem, either
from motes.deck.grid import Grid
from motes.deck.json_shapes import Json, any_of
from motes.deck.kinds import Choice, Kind, Profile, Quantity
from motes.deck.lists import Components, PerAxis
from motes.deck.scope import AXES, Scope
from motes.deck.section import OneOf, Section, key
from motes.deck.species import Vector
from motes.deck.walls import WALL_NAMES

_STEEPEST = 85  # degrees from the wall's normal
_GAUSSIAN_OPTIONS = ("waist", "focus", "angle", "direction", "polarisation", "ellipticity", "phase")


class _Polarisation(Kind):
    _axis, _vector = Choice(tuple(AXES)), Components(Quantity(NUMBER))

    def read(self, tree: Tree, scope: Scope) -> tuple[float, ...]:
        if isinstance(tree, list):
            return self._vector.read(tree, scope)
        chosen = self._axis.read(tree, scope)
        return tuple(float(axis == chosen) for axis in AXES)

    def describe(self) -> str:
        return f"{self._axis.describe()}, or a list of three numbers"

    def json_schema(self) -> Json:
        return any_of(self._axis.json_schema(), self._vector.json_schema())


def _unit(vector: NDArray[np.float64]) -> NDArray[np.float64]:
    return vector / (math.hypot(*vector) or 1.0)


class Laser(Section):
    alternatives = (
        OneOf(("wavelength", "a0", "intensity_fwhm", "peak_time"), "E", required=True),
        OneOf("angle", "direction"),
    )

    wall: Annotated[str, Choice(WALL_NAMES)] = key("The absorbing wall that it enters by.", required=True)
    wavelength: Annotated[float | None, Quantity(LENGTH, "positive")] = key("Of a Gaussian pulse, in vacuum.")
    a0: Annotated[float | None, Quantity(NUMBER, "positive")] = key(
        "The peak of `q_e E / (m_e c omega)` at the focus, in vacuum and along `polarisation`."
    )
    intensity_fwhm: Annotated[float | None, Quantity(TIME, "positive")] = key(
        "The duration: the full width at half maximum of the intensity."
    )
    peak_time: Annotated[float | None, Quantity(TIME)] = key(
        "When the peak of the pulse crosses the wall, on the beam's axis."
    )
    waist: Annotated[float | None, Quantity(LENGTH, "positive")] = key(
        "The radius at the focus at which the field falls to 1/e. Without it the pulse is a plane wave."
    )
    focus: Annotated[tuple[float, ...] | None, PerAxis(Quantity(LENGTH))] = key(
        "The place of the focus, which may lie outside the box. Without it, the centre of the wall."
    )
    angle: Annotated[float | None, Quantity(NUMBER)] = key(
        "Turns the beam from the wall's normal, as in `30 deg`: toward +y on an x wall, or else toward +x."
    )
    direction: Annotated[tuple[float, ...] | None, PerAxis(Quantity(NUMBER))] = key(
        "A vector of any length along the beam."
    )
    polarisation: Annotated[tuple[float, ...] | None, _Polarisation()] = key(
        "E lies along the part of this that is across the beam. Without it, z, or y on a z wall."
    )
    ellipticity: Annotated[float | None, Quantity(NUMBER)] = key(
        "The minor axis of E's ellipse over the major: 0 is linear, 1 circular and right-handed about the "
        "beam, -1 left-handed."
    )
    phase: Annotated[float | None, Quantity(NUMBER)] = key(
        "At the focus E goes as `cos(omega t - phase)`, with t counted from the peak."
    )
    E: Annotated[Vector | None, Components(Profile(ELECTRIC_FIELD, in_time=True))] = key(
        "In place of a Gaussian pulse, the entering wave's field on the wall. Its normal component is 0."
    )

    @property
    def axis(self) -> int:
        return WALL_NAMES.index(self.wall) // 2

    @property
    def side(self) -> int:
        return WALL_NAMES.index(self.wall) % 2

    @property
    def heading(self) -> NDArray[np.float64]:
        """The unit vector along the beam."""
        vector = np.zeros(3)
        if self.direction:
            vector[: len(self.direction)] = self.direction
        else:
            vector[self.axis] = (1 - 2 * self.side) * math.cos(self.angle or 0.0)
            vector[0 if self.axis else 1] = math.sin(self.angle or 0.0)
        return _unit(vector)

    @property
    def obliquity(self) -> float:
        """The cosine of the angle to the wall's inward normal."""
        return float((1 - 2 * self.side) * self.heading[self.axis])

    def _across_beam(self) -> NDArray[np.float64]:
        given = _unit(np.array(self.polarisation or np.eye(3)[1 if self.axis == 2 else 2]))
        return np.array(given - (given @ self.heading) * self.heading)

    @property
    def jones(self) -> NDArray[np.complex128]:
        """E at the focus is the real part of this times `exp(-i omega t)`, for a peak field of one."""
        major = _unit(self._across_beam())
        ellipse = major + 1j * (self.ellipticity or 0.0) * np.cross(self.heading, major)
        return np.array(ellipse * np.exp(1j * (self.phase or 0.0)))

    def check(self, scope: Scope) -> None:
        if self.axis >= len(scope.axes):
            walls = either(WALL_NAMES[: 2 * len(scope.axes)])
            raise Problem(f"the grid is {len(scope.axes)}D and has no such wall; expected {walls}", "wall")
        if self.E is None:
            self._check_pulse(len(scope.axes))
            return
        for name in _GAUSSIAN_OPTIONS:
            if getattr(self, name) is not None:
                raise Problem("belongs to a Gaussian pulse, and has no effect beside the formula E", name)
        if self.E[self.axis].constant != 0:
            rule = "the component normal to the wall must be 0: Maxwell's equations give it from the others"
            raise Problem(rule, "E", self.axis)

    def _check_pulse(self, dimensions: int) -> None:
        if dimensions == 1 and (self.waist or self.angle):
            raise Problem("a 1D grid holds only plane waves along x", "waist" if self.waist else "angle")
        if self.angle and abs(self.angle) > math.radians(_STEEPEST):
            rule = f"must be within {_STEEPEST} deg of the normal, but is {math.degrees(self.angle):.6g} deg"
            raise Problem(f"{rule}. A bare number is in radians", "angle")
        if self.direction and self.obliquity < math.cos(math.radians(_STEEPEST)):
            rule = f"must point into the box, within {_STEEPEST} deg of the normal of {self.wall}"
            raise Problem(rule, "direction")
        if math.hypot(*self._across_beam()) < 1e-6:
            raise Problem("has no part across the beam", "polarisation")
        if abs(self.ellipticity or 0.0) > 1:
            raise Problem(f"must be from -1 to 1, but is {self.ellipticity:.6g}", "ellipticity")


def check_lasers(lasers: dict[str, Laser], grid: Grid) -> None:
    for name, laser in lasers.items():
        if (kind := grid.walls[laser.axis][laser.side].kind) != "absorbing":
            rule = f"a laser enters by an absorbing wall, but grid.boundaries makes {laser.wall} {kind}"
            raise Problem(rule, "lasers", name, "wall")
