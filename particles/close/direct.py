"""Plain Hermite integration of all bodies by direct summation, with block steps and no regularisation."""

from __future__ import annotations

from math import inf, sqrt
from typing import TYPE_CHECKING

import numpy as np

from motes.backend.marks import Flat, helper, kernel, routine
from motes.particles.bodies import ID, MASS, NEAR, POSITION, VELOCITY, Bodies
from motes.particles.close.hermite import (
    SHORTEST_STEP,
    block_step,
    corrected,
    pull_and_jerk,
    squared_rate,
    taylor,
)
from motes.particles.close.neighbours import StuckError
from motes.particles.close.vectors import ZERO, along, difference, square
from motes.particles.vectors import put_vector, vector_at

if TYPE_CHECKING:
    from motes.backend.cpu import Cpu

# A body's row. Times and steps are fractions of the span. Stars come before massless bodies.
_X, _V, _ACCELERATION, _JERK, _PREDICTED_X, _PREDICTED_V = range(0, 18, 3)
_M, _TIME, _STEP, _POTENTIAL = range(18, 22)
_ROW = 22
_SPAN, _ETA, _SOFTENING, _STARS, _BODIES, _FAILED = range(6)


@routine
def _advance(rows: Flat, settings: Flat, a: int, now: float) -> None:
    acceleration, jerk, potential, rate = ZERO, ZERO, 0.0, 0.0
    for b in range(0, int(settings[_STARS]) * _ROW, _ROW):
        if b != a:
            place = difference(rows, b + _PREDICTED_X, a + _PREDICTED_X)
            velocity = difference(rows, b + _PREDICTED_V, a + _PREDICTED_V)
            squared, mass = square(place) + settings[_SOFTENING] ** 2, rows[b + _M]
            pull, change = pull_and_jerk(place, velocity, squared, 1.0, 0.0)
            acceleration, jerk = along(acceleration, pull, mass), along(jerk, change, mass)
            potential -= mass / sqrt(squared)
            rate = max(rate, squared_rate(mass + rows[a + _M], squared, square(velocity)))
    time = (now - rows[a + _TIME]) * settings[_SPAN]
    x, v, old = vector_at(rows, a + _X), vector_at(rows, a + _V), vector_at(rows, a + _ACCELERATION)
    x, v = corrected(x, v, old, vector_at(rows, a + _JERK), acceleration, jerk, time)
    put_vector(rows, a + _X, x)
    put_vector(rows, a + _V, v)
    put_vector(rows, a + _ACCELERATION, acceleration)
    put_vector(rows, a + _JERK, jerk)
    rows[a + _TIME], rows[a + _POTENTIAL] = now, potential
    rows[a + _STEP] = block_step(rows[a + _STEP], now, settings[_ETA] / (sqrt(rate) * settings[_SPAN]))
    if rows[a + _STEP] < SHORTEST_STEP:
        settings[_FAILED] = a // _ROW + 1


@helper
def _is_due(rows: Flat, a: int, now: float) -> bool:
    return now == 0.0 or rows[a + _TIME] + rows[a + _STEP] == now


@kernel(cpu_only=True)
def _cross_span(_: int, rows: Flat, settings: Flat) -> None:
    sources, end, now = int(settings[_STARS]) * _ROW, int(settings[_BODIES]) * _ROW, 0.0
    while now <= 1.0 and settings[_FAILED] == 0.0:
        for a in range(0, end, _ROW):
            if a < sources or _is_due(rows, a, now):
                x, v, time = (
                    vector_at(rows, a + _X),
                    vector_at(rows, a + _V),
                    (now - rows[a + _TIME]) * settings[_SPAN],
                )
                x, v = taylor(x, v, vector_at(rows, a + _ACCELERATION), vector_at(rows, a + _JERK), time)
                put_vector(rows, a + _PREDICTED_X, x)
                put_vector(rows, a + _PREDICTED_V, v)
        following = inf
        for a in range(0, end, _ROW):
            if _is_due(rows, a, now):
                _advance(rows, settings, a, now)
            following = min(following, rows[a + _TIME] + rows[a + _STEP])
        now = following if settings[_SPAN] > 0.0 else inf


class DirectHermite:
    def __init__(self, cpu: Cpu, stars: Bodies, tracers: Bodies, eta: float, softening: float) -> None:
        self._stars, self._tracers, self._eta, self._softening = stars, tracers, eta, softening
        self._rows, self._settings = cpu.growing(np.float64), np.zeros(6)
        self._cross = cpu.bind(_cross_span, self._rows, self._settings)

    def drift(self, time: float) -> None:
        """Leaves the potential in NEAR, which is all that a time of 0 does."""
        bodies = np.concatenate([self._stars.rows, self._tracers.rows])
        self._rows.reserve(len(bodies) * _ROW)
        rows = self._rows.values[: len(bodies) * _ROW].reshape(-1, _ROW)
        rows[:] = 0.0
        rows[:, _X : _X + 3], rows[:, _V : _V + 3] = (
            bodies[:, POSITION : POSITION + 3],
            bodies[:, VELOCITY : VELOCITY + 3],
        )
        rows[:, _M], rows[:, _STEP] = bodies[:, MASS], 1.0
        self._settings[:] = time, self._eta, self._softening, len(self._stars), len(bodies), 0.0
        self._cross(1)
        if self._settings[_FAILED]:
            raise StuckError(int(bodies[int(self._settings[_FAILED]) - 1, ID]))
        for table, part in zip((self._stars, self._tracers), np.split(rows, [len(self._stars)]), strict=True):
            table.vectors(POSITION)[:], table.vectors(VELOCITY)[:] = (
                part[:, _X : _X + 3],
                part[:, _V : _V + 3],
            )
            table.column(NEAR + 3)[:] = part[:, _POTENTIAL]
