"""Cubic B-splines in the minor radius, for the filter and the flux-surface average."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from motes.mesh.tokamak.space import Array, Matrix, Space

SPAN = 4  # the splines that overlap in one interval
# With fewer layers of nodes to a spline, some combinations would be patterns within the triangles.
_LAYERS = 1.5
_BINS = 32  # to an interval


class RadialSplines:
    """Over the closed surfaces of a mesh. Radii are in minor radii, and NaN on open field lines.

    The knots are `spacing` apart, or further where the mesh could not tell such splines apart.
    """

    def __init__(self, space: Space, radius: Array, spacing: float) -> None:
        self.radius = radius
        inner, outer = np.nanmin(radius), np.nanmax(radius)
        edges = np.linspace(inner, outer, int(_BINS * (outer - inner) / spacing) + 2)
        corners = radius[space.triangles.corners]
        layer = self.typical(space, np.ptp(corners, axis=1) / space.order, edges[1:])
        passed = np.cumsum([0, *np.diff(edges) / np.maximum(spacing, _LAYERS * layer)])
        layers = np.sum(np.diff(edges) / layer)
        intervals = max(1, min(round(passed[-1]), int(layers) + 2 - SPAN))
        self.breaks = np.interp(np.linspace(0, passed[-1], intervals + 1), passed, edges)
        self._knots = np.pad(self.breaks, SPAN - 1, "edge")
        self.count = intervals + SPAN - 1
        self.centres = np.convolve(self._knots[1:-1], np.ones(SPAN - 1) / (SPAN - 1), "valid")

    def typical(self, space: Space, values: Array, radii: Array) -> Array:
        """At each radius, the mean of a value over the triangles that reach across it, or else nearby."""
        corners = self.radius[space.triangles.corners]
        known = np.isfinite(values + corners.sum(axis=1))
        if not known.any():
            return np.full(len(radii), np.inf)
        begin = np.searchsorted(radii, corners[known].min(axis=1))
        end = np.searchsorted(radii, corners[known].max(axis=1), "right")

        def across(weights: Array) -> Array:
            rise, fall = (np.bincount(at, weights, len(radii) + 1) for at in (begin, end))
            return np.cumsum(rise - fall)[:-1]

        total, count = across(values[known]), across(np.ones(known.sum()))
        if not count.any():
            return np.full(len(radii), values[known].mean())
        means: Array = np.interp(radii, radii[count > 0], total[count > 0] / count[count > 0])
        return means

    def at(self, radii: Array) -> tuple[Array, Array]:
        """The first spline that each radius lies under, and the values of that and the next three."""
        found = BSpline.design_matrix(radii, self._knots, SPAN - 1, extrapolate=True)
        return found.indices[::SPAN], found.data.reshape(-1, SPAN)

    def nodal(self) -> Matrix:
        """[node, spline]"""
        closed = np.flatnonzero(np.isfinite(self.radius))
        first, values = self.at(self.radius[closed])
        places = np.repeat(closed, SPAN), (first[:, None] + np.arange(SPAN)).ravel()
        return sparse.csr_array((values.ravel(), places), (len(self.radius), self.count))

    def curve(self, coefficients: Array) -> BSpline:
        return BSpline(self._knots, coefficients, SPAN - 1)

    def shells(self, radii: Array, volumes: Array) -> tuple[Array, Array]:
        """The middles of thin shells, and their shares of the volumes that lie at these radii."""
        found, edges = np.histogram(
            radii, _BINS * len(self.breaks), (self.breaks[0], self.breaks[-1]), weights=volumes
        )
        return (edges[1:] + edges[:-1]) / 2, found / found.sum()
