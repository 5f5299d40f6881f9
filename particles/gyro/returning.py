"""A lost marker comes in again where its own orbit enters the mesh, so that markers keep their density."""

from motes.backend.marks import Flat, helper, kernel
from motes.mesh.tokamak.complex_pairs import Complex
from motes.particles.gyro.magnetic import Magnet, blend, field_at
from motes.particles.gyro.markers import LOST, MOMENT, RING_ANGLE, SPEED, R, Z
from motes.particles.gyro.motion import orbit_in
from motes.particles.gyro.plain import locate
from motes.particles.gyro.ring import Plane, arm_to, first_arm
from motes.particles.gyro.stage import Rows


@helper
def _leaves_mesh(plane: Plane, r: float, z: float, first: Complex) -> bool:
    for point in range(plane.points):
        arm = arm_to(plane, point, first)
        if locate(plane, r + arm[0], z + arm[1]).triangle == plane.outside:
            return True
    return False


@kernel(grain=256)
def retrace(
    at: int, rows: Rows, notes: Flat, magnet: Magnet, plane: Plane, dt: float, reach: float, most_steps: int
) -> None:
    """Runge-Kutta steps back in time, without the potential, up to the last that does not lose the marker."""
    if notes[LOST * rows.stride + at] == 0.0:
        return
    state, stride = rows.state, rows.stride
    moment, angle = rows.fixed[MOMENT * stride + at], rows.fixed[RING_ANGLE * stride + at]
    for _ in range(most_steps):
        start = state[R * stride + at], state[Z * stride + at], state[SPEED * stride + at]
        here, end = start, start
        for stage in range(4):
            field = field_at(magnet, here[0], here[1])
            if stage == 3 and not field.label <= reach:  # nor is NaN
                arm = first_arm(moment, field.strength, angle)
                if _leaves_mesh(plane, here[0], here[1], arm):
                    return
            orbit = orbit_in(field, here[2], moment)
            rate = orbit.velocity[0], orbit.velocity[2], orbit.acceleration
            here = blend(1.0, start, -dt if stage == 2 else -0.5 * dt, rate)
            end = blend(1.0, end, -dt / 3.0 if 0 < stage < 3 else -dt / 6.0, rate)
        state[R * stride + at], state[Z * stride + at], state[SPEED * stride + at] = end
