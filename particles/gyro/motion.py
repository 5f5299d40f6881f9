"""The guiding-centre and weight equations, for ions of unit mass and charge."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from motes.backend.elementary import exp
from motes.backend.marks import Flat, Number, Vector, formula
from motes.backend.tables import aligned_four, element
from motes.backend.vocabulary import at_most
from motes.particles.gyro.magnetic import Axis, Field, blend, interval
from motes.particles.vectors import cross, dot

if TYPE_CHECKING:
    from motes.mesh.tokamak.equilibrium import Equilibrium
    from motes.mesh.tokamak.profiles import Profiles

_INTERVALS = 2048


class Background(NamedTuple):
    """The local Maxwellian, against the label of the flux surface."""

    table: Flat  # at each point: its height at rest, 1 / T, and the slopes of ln n and ln T
    radius_slope: Flat  # in gyroradii, for each interval
    labels: Axis

    @classmethod
    def of(
        cls, equilibrium: Equilibrium, profiles: Profiles, outermost: float, upload: Callable[[Any], Flat]
    ) -> Background:
        labels = np.linspace(0, outermost, _INTERVALS + 1)
        radius, slope = equilibrium.radius_of(labels), equilibrium.radius_slope(labels)
        temperature = profiles.ion_temperature(radius)
        columns = (
            profiles.density(radius) * maxwellian_height(temperature),
            1 / temperature,
            profiles.density_slope(radius) * slope,
            profiles.temperature_slope(radius) * slope,
        )
        return cls(
            upload(np.column_stack(columns).ravel()),
            upload(equilibrium.minor_radius * np.diff(radius) / np.diff(labels)),
            Axis.between(0, outermost, _INTERVALS),
        )


def maxwellian_height(temperature: Number) -> Number:
    return (2 * np.pi * temperature) ** -1.5


class Orbit(NamedTuple):
    """A marker's motion without the potential, and what the potential's gradient is multiplied by."""

    velocity: Vector
    acceleration: Number
    energy: Number
    across: Vector  # b / B*, whose cross product with the gradient is the E × B drift
    along: Vector  # the vector B* over its parallel part


class Response(NamedTuple):
    """Each vector gives a rate by its product with the gradient of the ring-averaged potential."""

    share: Number  # the particles of the Maxwellian that the marker stands for
    weight: Vector
    heat: Vector  # the energy times the outward E × B drift


@formula
def orbit_in(field: Field, speed: Number, moment: Number) -> Orbit:
    """`speed` is along the field, and `moment` is the magnetic moment."""
    effective = blend(field.strength, field.direction, speed, field.curl)
    per_b = 1.0 / dot(effective, field.direction)
    along = effective[0] * per_b, effective[1] * per_b, effective[2] * per_b
    across = field.direction[0] * per_b, field.direction[1] * per_b, field.direction[2] * per_b
    return Orbit(
        blend(speed, along, moment, cross(across, field.gradient)),
        -moment * dot(along, field.gradient),
        0.5 * speed * speed + moment * field.strength,
        across,
        along,
    )


@formula
def response_of(background: Background, field: Field, orbit: Orbit, volume: Number) -> Response:
    """The drift across the Maxwellian without a potential is left out: it would drive a field from none."""
    number, beyond = interval(background.labels, field.label)
    t, low, high = (
        at_most(beyond, 1.0),
        aligned_four(background.table, 4 * number, 0),
        aligned_four(background.table, 4 * number, 4),
    )
    height, coldness = low[0] + t * (high[0] - low[0]), low[1] + t * (high[1] - low[1])
    density_slope, temperature_slope = low[2] + t * (high[2] - low[2]), low[3] + t * (high[3] - low[3])
    share = volume * height * exp(-orbit.energy * coldness)
    drive = density_slope + (orbit.energy * coldness - 1.5) * temperature_slope
    outward = cross(field.label_gradient, orbit.across)
    heat = orbit.energy * element(background.radius_slope, number)
    return Response(
        share,
        blend(-share * drive, outward, -share * coldness, orbit.velocity),
        (heat * outward[0], heat * outward[1], heat * outward[2]),
    )


@formula
def rates(orbit: Orbit, r: Number, gradient: Vector) -> tuple[Number, Number, Number, Number]:
    """Of R, phi, Z and the parallel speed, in a potential with this gradient."""
    velocity = blend(1.0, orbit.velocity, 1.0, cross(orbit.across, gradient))
    return velocity[0], velocity[1] / r, velocity[2], orbit.acceleration - dot(orbit.along, gradient)
