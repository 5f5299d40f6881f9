"""The magnetic field as markers feel it. All of it comes from one spline of the flux, so that div B is 0."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from motes.backend.marks import Flat, Number, Vector, formula
from motes.backend.tables import Four, four, whole
from motes.backend.vocabulary import at_least, at_most, floor, sqrt, where
from motes.particles.vectors import cross, dot

if TYPE_CHECKING:
    from motes.mesh.tokamak.equilibrium import Equilibrium

_ON_AXIS = 1e-14  # the least normalised flux, since the label's gradient divides by its root


class Axis(NamedTuple):
    """Equal intervals."""

    lower: float
    per_length: float
    last: float  # the number of the last

    @classmethod
    def between(cls, lower: float, upper: float, count: int) -> Axis:
        return cls(float(lower), count / float(upper - lower), count - 1.0)


class Magnet(NamedTuple):
    """An equilibrium, as compiled code takes it."""

    flux: Flat
    row: int
    major: Axis
    vertical: Axis
    psi_axis: float
    per_psi: float
    current: Flat
    surfaces: Axis
    cuts: tuple[Vector, Vector]
    curl: float  # 1 if the drifts have curl B, and else 0

    @classmethod
    def of(cls, equilibrium: Equilibrium, curl_b_drift: bool, upload: Callable[[Any], Flat]) -> Magnet:
        flux, current = equilibrium.flux_coefficients, equilibrium.current
        spans = zip(equilibrium.lower, equilibrium.step, flux.shape, strict=True)
        major, vertical = (Axis(float(lower), 1 / float(step), size - 4.0) for lower, step, size in spans)
        first, second = map(tuple, equilibrium.cuts.astype(float).tolist())
        return cls(
            upload(flux.ravel()),
            flux.shape[1],
            major,
            vertical,
            float(equilibrium.psi_axis),
            1 / float(equilibrium.psi_edge - equilibrium.psi_axis),
            upload(current.ravel()),
            Axis.between(0, 1, len(current)),
            (first, second),
            float(curl_b_drift),
        )


class Field(NamedTuple):
    """At one point. Vectors have components along R, phi and Z."""

    strength: Number
    direction: Vector
    gradient: Vector  # of the strength
    curl: Vector  # of the direction
    label: Number  # of the flux surface: 0 on the axis, and above 1 wherever field lines are open
    label_gradient: Vector


@formula
def blend(x: Number, a: Vector, y: Number, b: Vector) -> Vector:
    return x * a[0] + y * b[0], x * a[1] + y * b[1], x * a[2] + y * b[2]


@formula
def interval(axis: Axis, x: Number) -> tuple[Number, Number]:
    """The nearest interval, even to NaN, and the place in it, which is beyond 0 to 1 outside the axis."""
    place = (x - axis.lower) * axis.per_length
    number = floor(at_least(at_most(place, axis.last), 0.0))
    return whole(number), place - number


@formula
def _cubic(c: Four, t: Number) -> Vector:
    """A polynomial with its first two derivatives."""
    return (
        c[0] + t * (c[1] + t * (c[2] + t * c[3])),
        c[1] + t * (2.0 * c[2] + 3.0 * t * c[3]),
        2.0 * c[2] + 6.0 * t * c[3],
    )


@formula
def _b_spline(c: Four, t: Number) -> Vector:
    """Six times a uniform cubic B-spline, with its first two derivatives."""
    powers = c[0] + 4.0 * c[1] + c[2], 3.0 * (c[2] - c[0]), 3.0 * (c[0] + c[2]) - 6.0 * c[1]
    return _cubic((powers[0], powers[1], powers[2], c[3] - c[0] + 3.0 * (c[1] - c[2])), t)


@formula
def flux_at(magnet: Magnet, r: Number, z: Number) -> tuple[Number, ...]:
    """Psi, and its derivatives by R, Z, RR, RZ and ZZ."""
    (i, along_r), (j, along_z) = interval(magnet.major, r), interval(magnet.vertical, z)
    at = i * magnet.row + j
    a = _b_spline(four(magnet.flux, at, 0), along_z)
    b = _b_spline(four(magnet.flux, at, magnet.row), along_z)
    c = _b_spline(four(magnet.flux, at, 2 * magnet.row), along_z)
    d = _b_spline(four(magnet.flux, at, 3 * magnet.row), along_z)
    value = _b_spline((a[0], b[0], c[0], d[0]), along_r)
    by_z = _b_spline((a[1], b[1], c[1], d[1]), along_r)
    by_zz = _b_spline((a[2], b[2], c[2], d[2]), along_r)
    scale, per_r, per_z = 1.0 / 36.0, magnet.major.per_length, magnet.vertical.per_length
    return (
        value[0] * scale,
        value[1] * (scale * per_r),
        by_z[0] * (scale * per_z),
        value[2] * (scale * per_r * per_r),
        by_z[1] * (scale * per_r * per_z),
        by_zz[0] * (scale * per_z * per_z),
    )


@formula
def field_at(magnet: Magnet, r: Number, z: Number) -> Field:
    psi, psi_r, psi_z, psi_rr, psi_rz, psi_zz = flux_at(magnet, r, z)
    normalised = (psi - magnet.psi_axis) * magnet.per_psi
    side = at_most(dot(magnet.cuts[0], (r, z, 1.0)), dot(magnet.cuts[1], (r, z, 1.0)))
    # Below an X-point the flux has core values again. Mirrored, it counts as open.
    private = (side < 0.0) & (normalised < 1.0)
    mirrored = where(private, 2.0 - normalised, normalised)
    label = sqrt(at_least(mirrored, _ON_AXIS))
    label_per_psi = where(private, -magnet.per_psi, magnet.per_psi) * 0.5 / label

    number, within = interval(magnet.surfaces, at_most(mirrored, 1.0))
    current, rise, _ = _cubic(four(magnet.current, 4 * number, 0), within)
    current_per_psi = where(mirrored < 1.0, rise * (magnet.surfaces.per_length * magnet.per_psi), 0.0)

    r_times_b = sqrt(current * current + psi_r * psi_r + psi_z * psi_z)
    both = 1.0 / (r * r_times_b)
    per_r, per_rb = both * r_times_b, both * r
    strength = r_times_b * per_r
    direction = -psi_z * per_rb, current * per_rb, psi_r * per_rb
    twist = current * current_per_psi
    gradient = (
        (psi_r * (psi_rr + twist) + psi_z * psi_rz) * both - strength * per_r,
        0.0 * r,
        (psi_z * (psi_zz + twist) + psi_r * psi_rz) * both,
    )
    r_curl_b = -current_per_psi * psi_z, psi_r * per_r - psi_rr - psi_zz, current_per_psi * psi_r
    curl = blend(magnet.curl * per_rb, r_curl_b, r * per_rb, cross(direction, gradient))
    outward = label_per_psi * psi_r, 0.0 * r, label_per_psi * psi_z
    return Field(strength, direction, gradient, curl, label, outward)
