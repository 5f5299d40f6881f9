"""Deposit and push, a marker at a time: the reference for the lanes, and the kernels of a GPU."""

from motes.backend.marks import Flat, helper, kernel
from motes.particles.gyro.magnetic import Magnet, blend
from motes.particles.gyro.markers import WEIGHT
from motes.particles.gyro.motion import Background
from motes.particles.gyro.ring import (
    Plane,
    Sample,
    Spot,
    arm_to,
    box_of,
    deposit_at,
    gather,
    misses,
    mode_start,
    point_charge,
    ring_mean,
    spot_in,
)
from motes.particles.gyro.stage import (
    Centre,
    Rows,
    Scheme,
    Update,
    advance_centre,
    advance_weight,
    centre_of,
    motion_of,
    take_notes,
    weight_of,
)


@helper
def locate(plane: Plane, r: float, z: float) -> Spot:
    candidate = plane.first[box_of(plane, r, z)]
    spot = spot_in(plane, plane.candidates[candidate], r, z)
    while misses(spot):
        candidate += 1
        spot = spot_in(plane, plane.candidates[candidate], r, z)
    return spot


@kernel(atomic=True, specialised=True)
def deposit(at: int, scheme: Scheme, rows: Rows, magnet: Magnet, plane: Plane, charge: Flat) -> None:
    centre = centre_of(at, rows, magnet)
    for mode in range(plane.modes):
        amount = point_charge(plane, mode, centre.phi, weight_of(at, scheme, rows, mode))
        for point in range(plane.points):
            arm = arm_to(plane, point, centre.arm)
            r, z = centre.r + arm[0], centre.z + arm[1]
            if mode == 0:
                rows.triangles[point * rows.stride + at] = locate(plane, r, z).triangle
            spot = spot_in(plane, rows.triangles[point * rows.stride + at], r, z)
            if spot.triangle < plane.outside:
                deposit_at(
                    scheme.order,
                    charge,
                    mode_start(scheme.order, plane, mode),
                    (spot.triangle, spot.b, spot.c),
                    amount,
                    0.0,
                )


@helper
def _around(
    at: int, order: int, rows: Rows, plane: Plane, potential: Flat, centre: Centre, mode: int
) -> Sample:
    total = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for point in range(plane.points):
        arm = arm_to(plane, point, centre.arm)
        spot = spot_in(plane, rows.triangles[point * rows.stride + at], centre.r + arm[0], centre.z + arm[1])
        total = gather(order, potential, mode_start(order, plane, mode), spot, arm, total)
    return total


@kernel(grain=256, specialised=True)
def push(
    at: int,
    scheme: Scheme,
    rows: Rows,
    magnet: Magnet,
    plane: Plane,
    background: Background,
    potential: Flat,
    update: Update,
) -> None:
    centre = centre_of(at, rows, magnet)
    motion = motion_of(at, rows, background, centre.field)
    lost = False
    if centre.field.label > update.reach:
        for point in range(plane.points):
            lost |= rows.triangles[point * rows.stride + at] == plane.outside
    power, heat, value, gradient = 0.0, 0.0, 0.0, (0.0, 0.0, 0.0)
    for mode in range(plane.modes):
        total = _around(at, scheme.order, rows, plane, potential, centre, mode)
        mean, real, imaginary = ring_mean(plane, mode, total, centre.r, centre.phi, centre.field)
        times = plane.numbers[2 * mode + 1]
        if scheme.linear:
            first = (WEIGHT + 2 * mode) * rows.stride + at
            one = advance_weight(first, rows, update, motion, real, lost)
            other = advance_weight(first + rows.stride, rows, update, motion, imaginary, lost)
            power, heat = power + times * (one[0] + other[0]), heat + times * (one[1] + other[1])
        else:
            value, gradient = value + times * mean, blend(1.0, gradient, times, real)
    if not scheme.linear:
        power, heat = advance_weight(WEIGHT * rows.stride + at, rows, update, motion, gradient, lost)
    advance_centre(at, rows.stride, update, motion[0], centre.r, gradient, lost)
    if update.noting:
        take_notes(at, rows.stride, update.notes, centre.field, motion[1].share, (power, heat, value), lost)
