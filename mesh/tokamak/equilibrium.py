"""An axisymmetric magnetic field, B = F grad phi + grad psi x grad phi, with (R, phi, Z) right-handed.

Lengths are in gyroradii, B is in B0 and psi in B0 rho^2. `r` is in minor radii.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motes.deck.expression import Array
from motes.mesh.tokamak.flux import Flux, Point, point
from motes.mesh.tokamak.surfaces import TURN, Surfaces, wrapped

ROUNDING = 1e-7  # of a label: a vertex that was put on a surface is on it to this
ON_SEPARATRIX = 2e-3  # of psi_N: an X-point this near the edge bounds the plasma

_BELOW_SEPARATRIX = 5e-4  # On the separatrix itself q is infinite.
_TABLES = ("current", "x_points", "cuts", "wall", "radius_table")
_NUMBERS = ("psi_edge", "minor_radius", "reach", "file_unit", "rays")


@dataclass(frozen=True, eq=False)
class Equilibrium:
    flux: Flux
    axis: Point
    psi_edge: float
    minor_radius: float
    file_unit: float  # the unit of a mesh file's lengths
    current: Array  # [K, 4]: F as cubics, constant term first, on K equal intervals of psi_N in 0..1
    reach: float  # the label beyond which lines are open or psi is undefined
    x_points: Array = dataclass_field(default_factory=lambda: np.empty((0, 2)))
    # A point with a R + b Z + c < 0 for either row is behind an X-point.
    cuts: Array = dataclass_field(default_factory=lambda: np.array([[0.0, 0.0, 1.0]] * 2))
    wall: Array = dataclass_field(default_factory=lambda: np.empty((0, 2)))
    # Rows of labels and of their r.
    radius_table: Array = dataclass_field(default_factory=lambda: np.array([[0.0, 1.0]] * 2))
    rays: float = 512  # along which the surfaces are traced
    facts: list[tuple[str, str]] = dataclass_field(default_factory=list)

    @property
    def flux_coefficients(self) -> Array:
        return self.flux.coefficients

    @property
    def lower(self) -> Point:
        return self.flux.lower

    @property
    def step(self) -> Point:
        return self.flux.step

    @property
    def major_radius(self) -> float:
        return self.axis[0]

    @cached_property
    def psi_axis(self) -> float:
        return float(self.flux(*self.axis))

    @cached_property
    def corners(self) -> Array:
        """The X-points that lie on the last closed surface."""
        return self.x_points[self.normalised_flux(*self.x_points.T) < 1 + ON_SEPARATRIX]

    @cached_property
    def surfaces(self) -> Surfaces:
        last = 1 - _BELOW_SEPARATRIX if len(self.corners) else self.reach
        return Surfaces(self.flux, self.axis, self.psi_edge, last, int(self.rays))

    @property
    def closed_radius(self) -> float:
        """The r at which closed surfaces end."""
        return float(self.radius_of(self.reach))

    @property
    def traced_radius(self) -> float:
        """The r of the last of `surfaces`, which stops short of a separatrix."""
        return float(self.radius_of(self.surfaces.labels[-1]))

    def normalised_flux(self, R: ArrayLike, Z: ArrayLike) -> Array:
        return (self.flux(R, Z) - self.psi_axis) / (self.psi_edge - self.psi_axis)

    def label(self, R: ArrayLike, Z: ArrayLike) -> Array:
        """s = sqrt(psi_N). In a private flux region psi_N is mirrored about 1, so that s > 1 there too."""
        R, Z = np.asarray(R), np.asarray(Z)
        flux = self.normalised_flux(R, Z)
        behind = np.minimum(*(a * R + b * Z + c for a, b, c in self.cuts)) < 0
        return np.sqrt(np.maximum(np.where(behind & (flux < 1), 2 - flux, flux), 0))

    def radius_of(self, label: ArrayLike) -> Array:
        return _continued(self._radius, label)

    def radius_slope(self, label: ArrayLike) -> Array:
        return np.asarray(self._radius(np.minimum(label, self._radius.x[-1]), 1))

    def label_of(self, radius: ArrayLike) -> Array:
        return _continued(self._label, radius)

    def radius(self, R: ArrayLike, Z: ArrayLike) -> Array:
        return self.radius_of(self.label(R, Z))

    def safety_factor(self, radius: ArrayLike) -> Array:
        """d phi / d theta* along a field line, with its sign. Beyond closed surfaces the last value holds."""
        label = self.label_of(radius)
        return self.current_at(label) * self.surfaces.winding(label)

    def angle(self, R: ArrayLike, Z: ArrayLike) -> Array:
        """theta*, from -pi to pi and upward from the outboard midplane. NaN off closed surfaces."""
        label = self.label(R, Z)
        straight = self.surfaces.straight_angle(label, self.geometric_angle(R, Z))
        return np.where(label <= self.reach + ROUNDING, wrapped(straight), np.nan)

    def geometric_angle(self, R: ArrayLike, Z: ArrayLike) -> Array:
        return np.asarray(np.arctan2(np.subtract(Z, self.axis[1]), np.subtract(R, self.axis[0])))

    def surface(self, radius: float, count: int) -> tuple[Array, Array]:
        """R and Z at equal steps of theta*, from 0."""
        from scipy.interpolate import CubicSpline

        label, thetas = self.label_of(radius), self.surfaces.thetas
        inverse = CubicSpline(self.surfaces.straight_angle(label, thetas), thetas)
        return self.surfaces.points(label, inverse(TURN * np.arange(count) / count))

    def current_at(self, label: ArrayLike) -> Array:
        """F = R B_phi."""
        place = np.minimum(np.square(label), 1) * len(self.current)
        interval = np.minimum(place.astype(int), len(self.current) - 1)
        terms = np.moveaxis(self.current[interval], -1, 0)
        return np.asarray(np.polynomial.polynomial.polyval(place - interval, terms, tensor=False))

    def field(self, R: ArrayLike, Z: ArrayLike) -> tuple[Array, Array, Array]:
        """B_R, B_phi and B_Z."""
        R = np.asarray(R)
        return -self.flux(R, Z, 0, 1) / R, self.current_at(self.label(R, Z)) / R, self.flux(R, Z, 1, 0) / R

    def field_strength(self, R: ArrayLike, Z: ArrayLike) -> Array:
        return np.asarray(np.sqrt(sum(part**2 for part in self.field(R, Z))))

    def arrays(self) -> dict[str, Array]:
        """All but the facts."""
        numbers = [*self.lower, *self.step, *self.axis, *(getattr(self, name) for name in _NUMBERS)]
        tables = {name: getattr(self, name) for name in _TABLES}
        return {"flux": self.flux_coefficients, "numbers": np.array(numbers), **tables}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], facts: list[tuple[str, str]]) -> Equilibrium:
        lower, step, axis = map(point, arrays["numbers"][:6].reshape(3, 2))
        parts: dict[str, Any] = dict(zip(_NUMBERS, arrays["numbers"][6:].tolist(), strict=True))
        parts |= {name: arrays[name] for name in _TABLES}
        return cls(Flux(arrays["flux"], lower, step), axis, facts=facts, **parts)

    @cached_property
    def _radius(self) -> Any:
        from scipy.interpolate import CubicSpline

        return CubicSpline(*self.radius_table)

    @cached_property
    def _label(self) -> Any:
        from scipy.interpolate import CubicSpline

        return CubicSpline(*self.radius_table[::-1])


def _continued(spline: Any, at: ArrayLike) -> Array:
    """A spline, and beyond its end its tangent."""
    end = spline.x[-1]
    within = np.minimum(at, end)
    return np.asarray(spline(within) + spline(end, 1) * (at - within))
