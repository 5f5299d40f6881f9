"""Closed flux surfaces, traced along rays from the magnetic axis.

A surface's label is s = sqrt(psi_N). `theta` is the geometric angle, and theta* the straight-field-line one.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from motes.deck.errors import Problem
from motes.deck.expression import Array
from motes.mesh.tokamak.flux import Flux, Point

TURN = 2 * np.pi

_INNERMOST = 1e-4  # stands for the axis, where the integrals are 0 / 0
_OVERLAP = 8  # rays repeated at each end of a table, so that its spline is periodic to rounding


class Surfaces:
    """Those up to the label `last`. Beyond it, its values hold."""

    def __init__(self, flux: Flux, axis: Point, psi_edge: float, last: float, rays: int) -> None:
        from scipy.interpolate import CubicSpline

        self._flux, self._axis = flux, axis
        self._psi_axis = float(flux(*axis))
        self._span = psi_edge - self._psi_axis
        self.labels = _crowded_labels(last)
        self.thetas = np.linspace(0, TURN, rays + 1)
        labels, thetas = self.labels[:, None], self.thetas[:-1]
        distances = self._refined(labels, thetas, self._bracketed(thetas))
        R, Z = self._along(distances, thetas)
        rises = self._rise(R, Z, thetas)
        if not (rises > 0).all():
            raise _not_nested(self.labels[np.argmin((rises > 0).all(axis=1))])
        # d phi / d theta along a field line, for F = 1
        pitch = distances / (R * rises * self._span)
        turned = CubicSpline(self.thetas, _closed(pitch), axis=1, bc_type="periodic").antiderivative()
        whole = turned(TURN)[:, None]
        self._winding = CubicSpline(self.labels, whole[:, 0] / TURN)
        self._lead = self._table(TURN * turned(thetas) / whole - thetas)
        self._distance = self._table(distances)
        areas = np.pi * np.mean(distances**2, axis=1)
        perimeters = np.hypot(np.diff(_closed(R)), np.diff(_closed(Z))).sum(axis=1)
        gaps = np.diff(areas, prepend=0) / np.convolve(perimeters, [0.5, 0.5])[:-1]
        self.depths: Array = np.cumsum(gaps)  # The mean distance between two surfaces is the difference.

    def winding(self, label: ArrayLike) -> Array:
        """q / F."""
        return np.asarray(self._winding(self._tabulated(label)))

    def straight_angle(self, label: ArrayLike, theta: Array) -> Array:
        return np.asarray(theta + self._lead.ev(self._tabulated(label), theta % TURN))

    def points(self, label: ArrayLike, theta: Array) -> tuple[Array, Array]:
        """R and Z."""
        inside = self._tabulated(label)
        guess = self._distance.ev(inside, theta % TURN) * label / inside
        return self._along(self._refined(np.asarray(label), theta, guess), theta)

    def _tabulated(self, label: ArrayLike) -> Array:
        return np.asarray(np.clip(label, self.labels[0], self.labels[-1]))

    def _along(self, distance: Array, theta: Array) -> tuple[Array, Array]:
        return self._axis[0] + distance * np.cos(theta), self._axis[1] + distance * np.sin(theta)

    def _normalised(self, R: Array, Z: Array) -> Array:
        return (self._flux(R, Z) - self._psi_axis) / self._span

    def _rise(self, R: Array, Z: Array, theta: Array) -> Array:
        """The derivative of psi_N along the ray."""
        return (self._flux(R, Z, 1, 0) * np.cos(theta) + self._flux(R, Z, 0, 1) * np.sin(theta)) / self._span

    def _bracketed(self, thetas: Array) -> Array:
        """A first estimate of each surface's distance on each ray."""
        with np.errstate(divide="ignore"):
            ways = np.array([np.cos(thetas), np.sin(thetas)]).T
            sides = np.where(ways < 0, self._flux.lower, self._flux.upper) - self._axis
            steps = np.abs(sides / ways).min(axis=1)[:, None] * np.linspace(0, 1, len(thetas) // 2)
        found = np.sqrt(np.maximum(self._normalised(*self._along(steps, thetas[:, None])), 0))
        columns = []
        for distances, labels in zip(steps, found, strict=True):
            falling = np.flatnonzero(np.diff(labels) <= 0)
            end = falling[0] + 1 if len(falling) else len(labels)
            # A ray through an X-point may have no sample quite at the top.
            if labels[end - 1] < self.labels[-1] * (1 - 1e-3):
                raise _not_nested(labels[end - 1])
            columns.append(np.interp(self.labels, labels[:end], distances[:end]))
        # From within, Newton's method cannot pass over the top.
        return np.asarray(np.transpose(columns) - steps[:, 1] * (self.labels > 0.99)[:, None])

    def _refined(self, label: Array, theta: Array, guess: Array) -> Array:
        label, theta, distance = (np.array(each) for each in np.broadcast_arrays(label, theta, guess))
        open_ = distance > 0
        for _ in range(40):
            R, Z = self._along(distance[open_], theta[open_])
            excess = self._normalised(R, Z) - label[open_] ** 2
            most = 0.1 * distance[open_]
            move = np.clip(excess / np.maximum(self._rise(R, Z, theta[open_]), 1e-30), -most, most)
            distance[open_] -= move
            open_[open_] = np.abs(move) > 1e-5 * most
            if not open_.any():
                break
        return distance

    def _table(self, values: Array) -> Any:
        from scipy.interpolate import RectBivariateSpline

        thetas = self.thetas[1] * np.arange(-_OVERLAP, values.shape[1] + _OVERLAP)
        return RectBivariateSpline(self.labels, thetas, np.pad(values, ((0, 0), (_OVERLAP,) * 2), "wrap"))


def wrapped(angle: Array) -> Array:
    """From -pi to pi."""
    return (angle + np.pi) % TURN - np.pi


def _crowded_labels(last: float) -> Array:
    """Closer together towards the edge, where an X-point makes q rise steeply."""
    outer = last - np.geomspace(0.3, 1e-3, 48) + 1e-3
    return np.concatenate([np.linspace(_INNERMOST, outer[0], 32, endpoint=False), outer])


def _closed(values: Array) -> Array:
    return np.concatenate([values, values[:, :1]], axis=1)


def _not_nested(label: float) -> Problem:
    return Problem(
        f"the flux surfaces beyond psi_N = {label**2:.3g} do not close around the axis "
        "within the table of psi, or are so indented that a ray from the axis crosses one twice"
    )
