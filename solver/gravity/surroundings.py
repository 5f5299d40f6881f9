"""Forces from outside: the galaxy's tide in the frame that turns with the orbit, and the deck's formulas."""

from __future__ import annotations

import math

import numpy as np

from motes.deck.gravity import GravityDeck
from motes.particles.bodies import FAR, MASS, OUTSIDE, POSITION, VELOCITY, Bodies, Rows
from motes.solver.model import SimulationError


class Surroundings:
    """No call is collective. The Coriolis force only turns velocities, and `Outside` does that."""

    def __init__(self, deck: GravityDeck) -> None:
        self._deck, tide = deck, deck.tide
        self._formulas = deck.external.acceleration or ()
        self.active = tide is not None or bool(self._formulas)
        self.omega = tide.omega if tide else 0.0
        # The acceleration along each axis per unit of that coordinate.
        self._stretch = np.array([4 * tide.omega**2 - tide.kappa**2, 0, -(tide.nu**2)] if tide else [0.0] * 3)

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


def _weighted_product(stars: Bodies, one: Rows, other: Rows) -> float:
    return float((stars.column(MASS) * np.einsum("ij,ij->i", one, other)).sum())
