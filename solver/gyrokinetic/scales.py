"""Warnings of a step, a ring or a number of markers that would give a wrong growth rate."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from motes.deck.gyrokinetic import GyrokineticDeck
    from motes.solver.gyrokinetic.geometry import Geometry

_MARKERS_PER_UNKNOWN = {"filtered": 50, "unfiltered": 25}
_UNFILTERED_STEP = 0.05
_WAVENUMBER_PER_RING_POINT = 0.1
_MOST_TILT = 0.05
# In the Cyclone case, where r / (q R0)² is this over R0, steps up to 2 sqrt(ρ*) leave the growth rate alone.
_CYCLONE_BENDING, _CYCLONE_ASPECT = 0.18 / 1.4**2, 0.36
_ANGLES = 64


class _Scales:
    """At the middle of the part of the mesh that is on closed surfaces."""

    def __init__(self, deck: GyrokineticDeck, geometry: Geometry) -> None:
        equilibrium, (inner, outer) = geometry.equilibrium, geometry.radii
        self.radius = (min(inner, 0.9) + min(outer, 1.0)) / 2
        self.safety_factor = abs(float(equilibrium.safety_factor(self.radius)))
        r, z = equilibrium.surface(self.radius, _ANGLES)
        self.half_width = float(np.ptp(r)) / 2  # in gyroradii
        across = equilibrium.field(r, z)[1] / equilibrium.field_strength(r, z)
        self.tilt = float(1 - np.abs(across).min())
        self.thermal_speed = math.sqrt(geometry.profiles.ion_temperature(np.array(self.radius)))
        turns = max(deck.fields.toroidal_modes) * self.safety_factor
        self.wavenumber = turns / self.half_width * self.thermal_speed


def radial_extent(geometry: Geometry) -> float:
    """In gyroradii."""
    return (geometry.radii[1] - geometry.radii[0]) * geometry.equilibrium.minor_radius


def unknowns(deck: GyrokineticDeck, geometry: Geometry) -> int:
    """About how many a mode has."""
    if (width := deck.fields.filter_width) is None:
        return len(geometry.triangles.corners) * deck.mesh.order**2 // 2
    return math.ceil(radial_extent(geometry) / deck.fields.radial_spacing + 1) * (2 * width + 1)


def warnings_of(deck: GyrokineticDeck, geometry: Geometry) -> Iterator[str]:
    scales = _Scales(deck, geometry)
    # A stage along the tangent lands r (v dt / 2 q R0)² / 2 outside the surface, which must stay below ρ.
    bending = scales.thermal_speed * scales.half_width / scales.safety_factor**2
    longest = 2 * math.sqrt(_CYCLONE_BENDING / _CYCLONE_ASPECT / bending)
    if deck.dt > 1.05 * longest and any(deck.fields.toroidal_modes):
        yield (
            f"{deck.place('time.dt')}: with a step above {longest:.2g}, the stages of a step leave the flux "
            "surface far enough to damp the mode. Halve it, and see whether the result changes."
        )
    kind = "unfiltered" if deck.fields.filter_width is None else "filtered"
    if kind == "unfiltered" and deck.dt > _UNFILTERED_STEP * (1 + 1e-9):
        yield f"{deck.place('time.dt')}: without the filter, a step above {_UNFILTERED_STEP} may be unstable."
    count = unknowns(deck, geometry) * (1 if deck.linear else len(deck.fields.toroidal_modes))
    if deck.markers.count < (needed := _MARKERS_PER_UNKNOWN[kind] * count):
        yield (
            f"{deck.place('markers.count')}: {deck.markers.count / count:.3g} markers for each unknown of "
            f"the {kind} field leave much noise, which may grow by itself. Use {needed:,} or more."
        )
    wavenumber = scales.wavenumber
    if wavenumber > _WAVENUMBER_PER_RING_POINT * deck.markers.ring_points:
        yield (
            f"{deck.place('markers.ring_points')}: too few to average a mode with k_theta rho = "
            f"{wavenumber:.2g}. Use {4 * math.ceil(wavenumber / _WAVENUMBER_PER_RING_POINT / 4)}."
        )
    if scales.tilt > _MOST_TILT:
        yield (
            "the gyro-rings and the polarisation lie in the poloidal plane, and the field is so tilted "
            f"at r = {scales.radius:.2g} that the perpendicular wavenumber is up to {scales.tilt:.0%} too "
            "small."
        )
