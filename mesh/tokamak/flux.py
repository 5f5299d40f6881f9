"""The poloidal flux as a uniform bicubic B-spline."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from motes.deck.expression import Array

Point = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Flux:
    coefficients: Array  # Cell (i, j) uses [i:i+4, j:j+4].
    lower: Point
    step: Point

    @classmethod
    def through(cls, values: Array, lower: Point, upper: Point) -> Flux:
        """The spline through a table indexed [R, Z], whose first and last points are `lower` and `upper`."""
        step = np.subtract(upper, lower) / np.subtract(values.shape, 1)
        coefficients = np.ascontiguousarray(_interpolating(_interpolating(values).T).T)
        return cls(coefficients, point(lower), point(step))

    @property
    def upper(self) -> Point:
        return point(np.add(self.lower, np.subtract(self.coefficients.shape, 3) * self.step))

    def __call__(self, R: ArrayLike, Z: ArrayLike, by_r: int = 0, by_z: int = 0) -> Array:
        """psi, or a derivative. Beyond the table it is that of the nearest edge."""
        points = np.clip(np.stack(np.broadcast_arrays(R, Z), axis=-1), self.lower, self.upper)
        return np.asarray(self._spline(points, nu=(by_r, by_z)))

    def covers(self, R: Array, Z: Array) -> Any:
        return (self.lower[0] <= R) & (self.upper[0] >= R) & (self.lower[1] <= Z) & (self.upper[1] >= Z)

    def hessian(self, at: Point) -> Array:
        mixed = self(*at, 1, 1)
        return np.array([[self(*at, 2, 0), mixed], [mixed, self(*at, 0, 2)]])

    def stationary_points(self, R: Array, Z: Array) -> Array:
        """The nulls of the poloidal field to which Newton's method leads from these points, as rows."""
        cell = max(self.step)
        with np.errstate(all="ignore"):
            for _ in range(30):
                by_r, by_z = self(R, Z, 1, 0), self(R, Z, 0, 1)
                rr, rz, zz = self(R, Z, 2, 0), self(R, Z, 1, 1), self(R, Z, 0, 2)
                move = np.array([zz * by_r - rz * by_z, rr * by_z - rz * by_r]) / (rr * zz - rz**2)
                move = np.clip(np.nan_to_num(move, nan=cell), -cell, cell)
                R, Z = R - move[0], Z - move[1]
        found = (np.hypot(*move) < 1e-8 * cell) & self.covers(R, Z)
        return np.column_stack([R[found], Z[found]])

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import NdBSpline

        axes = zip(self.lower, self.step, self.coefficients.shape, strict=True)
        knots = tuple(lower + step * np.arange(-3, count + 1) for lower, step, count in axes)
        return NdBSpline(knots, self.coefficients, 3)


def point(pair: Any) -> Point:
    return float(pair[0]), float(pair[1])


def _interpolating(values: Array) -> Array:
    """Coefficients along the first axis, with one cubic over the first two cells and the last two."""
    from scipy.linalg import solve_banded

    count = len(values) + 2
    bands = np.zeros((9, count))
    bands[5, :-2], bands[4, 1:-1], bands[3, 2:] = 1 / 6, 4 / 6, 1 / 6
    for at, weight in enumerate((1, -4, 6, -4, 1)):
        bands[4 - at, at] = bands[4 + at, -1 - at] = weight
    return np.asarray(solve_banded((4, 4), bands, np.pad(values, ((1, 1), (0, 0)))))
