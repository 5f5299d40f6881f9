"""Forces from outside: the galaxy's tide in the frame that turns with the orbit, and the deck's formulas."""

from __future__ import annotations

import math

import numpy as np

from motes.comm.communicator import Communicator
from motes.deck.gravity import GravityDeck
from motes.particles.bodies import FAR, MASS, OUTSIDE, POSITION, VELOCITY, Bodies, Rows
from motes.particles.close.coriolis import half_turn, turned_orbit, turned_velocity
from motes.solver.gravity.ties import led
from motes.solver.model import SimulationError

# Radians of an oscillation in the outside forces, per step. A formula's steps vary, so its errors add up.
_TIDAL_ANGLE, _ANGLE = 0.01, 0.004
_TIDAL_ERROR = 3e-5  # of the energy: a leapfrog errs by up to an eighth of the squared angle
_ORBIT_ANGLE, _NOTICEABLE = 0.5, 1e-2
_FEWEST_STEPS = 1024  # of a run with formulas, which may do anything between two looks
_SHORTEST = 2.0**-24  # of the step that would do without formulas


class Surroundings:
    """The forces, their work and the step that they allow. Calls that take `ranks` are collective."""

    def __init__(self, deck: GravityDeck) -> None:
        self._deck, tide = deck, deck.tide
        self._formulas = deck.external.acceleration or ()
        self.has_formulas = bool(self._formulas)
        self.active = tide is not None or self.has_formulas
        self.omega = tide.omega if tide else 0.0
        # The acceleration along each axis per unit of that coordinate.
        self._stretch = np.array([4 * tide.omega**2 - tide.kappa**2, 0, -(tide.nu**2)] if tide else [0.0] * 3)
        self._frequency = max(2 * tide.omega, tide.kappa, tide.nu) if tide else 0.0
        self._longest = deck.time.end / _FEWEST_STEPS if self.has_formulas and deck.time.end else math.inf

    def accelerate(self, bodies: Bodies, time: float, kick_time: float = 0.0) -> None:
        """With the velocities that the coming kick will give, so that friction too is of second order."""
        if self.active:
            velocities = bodies.vectors(VELOCITY)
            if self._formulas:
                velocities = velocities + kick_time * (bodies.vectors(FAR) + bodies.vectors(OUTSIDE))
            bodies.vectors(OUTSIDE)[:] = self.acceleration(bodies.vectors(POSITION), velocities, time)

    def acceleration(self, positions: Rows, velocities: Rows, time: float) -> Rows:
        """All indexed [body, axis]."""
        total = self._tide(positions)
        if not self._formulas:
            return total
        speed = self._deck.unit_system.speed
        values = dict(
            zip(("x", "y", "z", "vx", "vy", "vz"), (*positions.T, *velocities.T / speed), strict=True)
        )
        values["t"] = np.broadcast_to(float(time), len(positions))
        for axis, formula in enumerate(self._formulas):
            total[:, axis] += formula.evaluate_on(values) * speed
        if not np.isfinite(total).all():
            body, axis = np.argwhere(~np.isfinite(total))[0].tolist()
            place = ", ".join(f"{name} = {value[body]:.6g}" for name, value in values.items())
            if not all(math.isfinite(value[body]) for value in values.values()):
                raise SimulationError(f"the state of a body is not finite: {place}")
            error = self._deck.error(f"external.acceleration.{axis}", f"is not finite at {place}")
            raise SimulationError(str(error)) if time else error
        return total

    def _tide(self, positions: Rows) -> Rows:
        return np.asarray(positions * self._stretch)

    def potential(self, stars: Bodies) -> float:
        """This rank's sum of MASS times the tide's potential."""
        positions = stars.vectors(POSITION)
        return -_weighted_product(stars, positions, self._tide(positions)) / 2 if self.omega else 0.0

    def power(self, stars: Bodies) -> float:
        """This rank's sum of MASS v·a of the formulas. The stars must be where `accelerate` last saw them."""
        if not self._formulas:
            return 0.0
        pushes = stars.vectors(OUTSIDE) - self._tide(stars.vectors(POSITION))
        return _weighted_product(stars, stars.vectors(VELOCITY), pushes)

    def jacobi_radius(self, total_gm: float) -> float:
        """Where the tide cancels the pull of that G m. Infinite without a tide."""
        return math.cbrt(total_gm / self._stretch[0]) if self.omega else math.inf

    def tidal_step(self, energy: float, scale: float) -> float:
        """Kicked remnants may swing through the tide with far more energy than the cluster's scale."""
        if not self._frequency:
            return math.inf
        return (
            min(_TIDAL_ANGLE, math.sqrt(8 * _TIDAL_ERROR * scale / energy) if scale and energy else 1)
            / self._frequency
        )

    def turn(self, bodies: Bodies, dt: float) -> None:
        """What the Coriolis force does in half a step."""
        if self.omega:
            velocities = bodies.vectors(VELOCITY).T
            velocities[:] = np.array(turned_velocity(half_turn(self.omega, dt), tuple(velocities)))

    def turn_about(self, centre: Rows, bodies: Bodies, dt: float, is_before: bool) -> None:
        """The same, for bodies in tight orbits. `centre` is a row with their centre of mass."""
        turn, middle, common = (
            half_turn(self.omega, dt),
            centre[POSITION : POSITION + 3],
            centre[VELOCITY : VELOCITY + 3],
        )
        places, velocities = bodies.vectors(POSITION), bodies.vectors(VELOCITY)
        apart, moving = turned_orbit(
            turn, tuple((places - middle).T), tuple((velocities - common).T), is_before
        )
        places[:] = middle + np.transpose(apart)
        velocities[:] = turned_velocity(turn, tuple(common)) + np.transpose(moving)

    def longest_step(self, ranks: Communicator, bodies: Bodies, time: float, limit: float) -> float:
        """At most `limit`. It is sought from below, so that it cannot span a period of a formula."""
        limit = min(limit, self._longest)
        if not self.has_formulas or limit == math.inf:
            return limit
        step = limit * _SHORTEST
        while step < limit and (angle := self.angle(ranks, bodies, time, step)) < _ANGLE:
            step *= min(max(_ANGLE / angle if angle else math.inf, 1.5), 16.0) ** 0.9
        return min(step, limit)

    def outruns_kicks(
        self, ranks: Communicator, bodies: Bodies, stars: Bodies, step: float, span: float
    ) -> bool:
        """Whether the formulas could change some tight orbit within `span`, but meet it only now and then."""
        rows, leaders = led(bodies, stars)
        apart = bodies.rows[rows] - stars.rows[leaders]
        places = apart[:, POSITION : POSITION + 3]
        pushes = np.linalg.norm(apart[:, OUTSIDE : OUTSIDE + 3] - self._tide(places), axis=1)
        radii = np.linalg.norm(places, axis=1)
        speeds = np.sqrt((bodies.rows[rows, MASS] + stars.rows[leaders, MASS]) / radii)
        is_coarse = (step * speeds > _ORBIT_ANGLE * radii) & (pushes * span > _NOTICEABLE * speeds)
        return bool(ranks.max(int(is_coarse.any())))

    def angle(self, ranks: Communicator, bodies: Bodies, time: float, step: float) -> float:
        """The largest for any body: the step times the frequency at which its acceleration changes."""
        x, v, a = bodies.vectors(POSITION), bodies.vectors(VELOCITY), bodies.vectors(OUTSIDE)
        later = self.acceleration(x + step * (v + step / 2 * a), v + step * a, time + step)
        change = step * np.linalg.norm(later - self.acceleration(x, v, time), axis=1)
        speeds = np.linalg.norm(v, axis=1) + step * np.linalg.norm(later, axis=1)
        total, count = ranks.sum([speeds.sum(), len(speeds)])
        # A body at a turning point is measured against the others.
        ratios = change / np.maximum(speeds, total / count) if total else np.zeros(0)
        return math.sqrt(ranks.max(ratios.max(initial=0.0)))


def _weighted_product(stars: Bodies, one: Rows, other: Rows) -> float:
    return float((stars.column(MASS) * np.einsum("ij,ij->i", one, other)).sum())
