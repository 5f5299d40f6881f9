"""Cubic B-splines in the minor radius, for the filter and the flux-surface average."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from motes.mesh.tokamak.space import Array, Matrix, Space

SPAN = 4  # the splines that overlap in one interval
# With fewer layers of nodes to a spline, some combinations would be patterns within the triangles.
_LAYERS = 1.5
_SAMPLES = 4096  # of the mesh's fineness along the radius


class RadialSplines:
    """Over the closed triangles of a mesh, given the radius of every node.

    The knots are `spacing` apart, or further where the mesh could not tell such splines apart.
    """

    def __init__(self, space: Space, closed: Array, radius: Array, spacing: float) -> None:
        self.radius, self._nodes = radius, np.unique(space.cells[closed])
        within = radius[space.cells[closed]]
        self._least, self._most = within.min(axis=1), within.max(axis=1)
        edges = np.linspace(within.min(), within.max(), _SAMPLES + 1)
        layer = self.typical((self._most - self._least) / space.order, edges[1:])
        passed = np.cumsum([0, *np.diff(edges) / np.maximum(spacing, _LAYERS * layer)])
        layers = np.sum(np.diff(edges) / layer)
        intervals = max(1, min(round(passed[-1]), int(layers) + 2 - SPAN))
        self.breaks = np.interp(np.linspace(0, passed[-1], intervals + 1), passed, edges)
        self._knots = np.pad(self.breaks, SPAN - 1, "edge")
        self.count = intervals + SPAN - 1
        self.centres = np.convolve(self._knots[1:-1], np.ones(SPAN - 1) / (SPAN - 1), "valid")

    def typical(self, values: Array, radii: Array) -> Array:
        """At each radius, the mean of a value over the closed triangles that reach it, or else nearby."""
        begin = np.searchsorted(radii, self._least)
        end = np.searchsorted(radii, self._most, "right")

        def across(weights: Array) -> Array:
            rise, fall = (np.bincount(at, weights, len(radii) + 1) for at in (begin, end))
            return np.cumsum(rise - fall)[:-1]

        total, count = across(values), across(np.ones(len(values)))
        means: Array = np.interp(radii, radii[count > 0], total[count > 0] / count[count > 0])
        return means

    def at(self, radii: Array) -> tuple[Array, Array]:
        """The first spline that each radius lies under, and the values of that and the next three."""
        found = BSpline.design_matrix(radii, self._knots, SPAN - 1, extrapolate=True)
        return found.indices[::SPAN], found.data.reshape(-1, SPAN)

    def nodal(self) -> Matrix:
        """[node, spline]"""
        first, values = self.at(self.radius[self._nodes])
        places = np.repeat(self._nodes, SPAN), (first[:, None] + np.arange(SPAN)).ravel()
        return sparse.csr_array((values.ravel(), places), (len(self.radius), self.count))

    def curve(self, coefficients: Array) -> BSpline:
        return BSpline(self._knots, coefficients, SPAN - 1)
