"""The step that the fastest stars allow."""

from __future__ import annotations

from math import sqrt
from typing import TYPE_CHECKING

import numpy as np

from motes.backend.marks import Flat, kernel
from motes.particles.bodies import ORBIT, POSITION, VELOCITY, WIDTH, Bodies, Rows
from motes.particles.close.vectors import difference, minus, square
from motes.particles.vectors import vector_at

if TYPE_CHECKING:
    from motes.backend.cpu import Cpu

_STEPS_TO_THE_CENTRE = 16.0
_CENTRE, _VELOCITY, _RADIUS, _STARS, _RATE = 0, 3, 6, 7, 8


@kernel(cpu_only=True)
def _find_rate(_: int, stars: Flat, values: Flat) -> None:
    rate = 0.0
    for row in range(0, int(values[_STARS]) * WIDTH, WIDTH):
        speed = square(minus(difference(stars, row + VELOCITY, row + ORBIT), vector_at(values, _VELOCITY)))
        far = square(minus(vector_at(stars, row + POSITION), vector_at(values, _CENTRE)))
        rate = max(rate, speed / max(far / _STEPS_TO_THE_CENTRE**2, values[_RADIUS] ** 2))
    values[_RATE] = sqrt(rate)


class Runaways:
    def __init__(self, cpu: Cpu, stars: Bodies) -> None:
        self._stars, self._values = stars, np.zeros(_RATE + 1)
        self._find = cpu.bind(_find_rate, stars.table, self._values)

    def rate(self, centre: Rows, velocity: Rows, radius: float) -> float:
        """The steps per time in which no star jumps `radius` or, far out, much of its way to the centre."""
        self._values[:_RATE] = *centre, *velocity, radius, len(self._stars)
        self._find(1)
        return float(self._values[_RATE])
