"""What one Runge-Kutta stage reads and writes of a marker.

Nothing here branches on data, so the same functions serve one marker and lanes of them.
"""

import math
from typing import NamedTuple

from motes.backend.marks import Flat, Number, Vector, helper
from motes.backend.vocabulary import floor, where
from motes.mesh.tokamak.complex_pairs import Complex
from motes.particles.gyro.magnetic import Field, Magnet, field_at
from motes.particles.gyro.markers import (
    HEAT,
    LABEL,
    LOST,
    MOMENT,
    PHI,
    POTENTIAL,
    POWER,
    RING_ANGLE,
    SHARE,
    SPEED,
    STRENGTH,
    VOLUME,
    WEIGHT,
    R,
    Z,
)
from motes.particles.gyro.motion import Background, Orbit, Response, orbit_in, rates, response_of
from motes.particles.gyro.ring import first_arm
from motes.particles.vectors import dot

_TURN = 2 * math.pi


class Scheme(NamedTuple):
    order: int
    linear: int


class Rows(NamedTuple):
    state: Flat  # where the markers are at this stage
    fixed: Flat
    triangles: Flat
    stride: int


class Update(NamedTuple):
    """With the rates k: stage = origin + to_stage k, and total = base + to_total k."""

    origin: Flat
    stage: Flat
    to_stage: float
    base: Flat
    total: Flat
    to_total: float
    notes: Flat
    noting: int
    reach: float  # a marker beyond this label is lost if its ring leaves the mesh
    turns: float  # 1 if the stage ends the step, so that phi may be wrapped; and else 0


class Centre(NamedTuple):
    r: Number
    phi: Number
    z: Number
    field: Field
    arm: Complex


@helper
def centre_of(at: Number, rows: Rows, magnet: Magnet) -> Centre:
    r, z = rows.state[R * rows.stride + at], rows.state[Z * rows.stride + at]
    field = field_at(magnet, r, z)
    moment, angle = rows.fixed[MOMENT * rows.stride + at], rows.fixed[RING_ANGLE * rows.stride + at]
    return Centre(r, rows.state[PHI * rows.stride + at], z, field, first_arm(moment, field.strength, angle))


@helper
def weight_of(at: Number, scheme: Scheme, rows: Rows, mode: Number) -> Complex:
    if scheme.linear:
        first = (WEIGHT + 2 * mode) * rows.stride + at
        return rows.state[first], rows.state[first + rows.stride]
    weight = rows.state[WEIGHT * rows.stride + at]
    return weight, 0.0 * weight


@helper
def motion_of(at: Number, rows: Rows, background: Background, field: Field) -> tuple[Orbit, Response]:
    orbit = orbit_in(field, rows.state[SPEED * rows.stride + at], rows.fixed[MOMENT * rows.stride + at])
    return orbit, response_of(background, field, orbit, rows.fixed[VOLUME * rows.stride + at])


@helper
def _advanced(update: Update, place: Number, rate: Number) -> tuple[Number, Number]:
    """Sets the next stage, and gives the step's first value and the new total."""
    origin = update.origin[place]
    update.stage[place] = origin + update.to_stage * rate
    return origin, update.base[place] + update.to_total * rate


@helper
def advance_weight(
    place: Number, rows: Rows, update: Update, motion: tuple[Orbit, Response], gradient: Vector, lost: Number
) -> tuple[Number, Number]:
    """Gives the power that the field takes from this weight, and the heat that it carries."""
    weight = rows.state[place]
    total = _advanced(update, place, dot(motion[1].weight, gradient))[1]
    update.total[place] = where(lost, 0.0 * weight, total)
    return weight * dot(motion[0].velocity, gradient), weight * dot(motion[1].heat, gradient)


@helper
def advance_centre(
    at: Number, stride: int, update: Update, orbit: Orbit, r: Number, gradient: Vector, lost: Number
) -> None:
    """A lost marker goes back to where the step began, and `returning` takes it from there."""
    rate = rates(orbit, r, gradient)
    origin, total = _advanced(update, R * stride + at, rate[0])
    update.total[R * stride + at] = where(lost, origin, total)
    total = _advanced(update, PHI * stride + at, rate[1])[1]
    update.total[PHI * stride + at] = total - (update.turns * _TURN) * floor(total * (1.0 / _TURN))
    origin, total = _advanced(update, Z * stride + at, rate[2])
    update.total[Z * stride + at] = where(lost, origin, total)
    origin, total = _advanced(update, SPEED * stride + at, rate[3])
    update.total[SPEED * stride + at] = where(lost, origin, total)


@helper
def take_notes(
    at: Number, stride: int, notes: Flat, field: Field, share: Number, sums: Vector, lost: Number
) -> None:
    """`sums` are the power, the heat and the potential."""
    notes[POWER * stride + at] = sums[0]
    notes[HEAT * stride + at] = sums[1]
    notes[POTENTIAL * stride + at] = sums[2]
    notes[LABEL * stride + at] = field.label
    notes[SHARE * stride + at] = share
    notes[STRENGTH * stride + at] = field.strength
    notes[LOST * stride + at] = where(lost, 0.0 * field.label + 1.0, 0.0)
