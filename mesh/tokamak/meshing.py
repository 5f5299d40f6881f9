"""Meshes whose vertices lie on closed flux surfaces, and the order of any mesh."""

from __future__ import annotations

import numpy as np

from motes.deck.errors import Problem
from motes.deck.expression import Array
from motes.mesh.tokamak.delaunay import triangulate
from motes.mesh.tokamak.equilibrium import ROUNDING, Equilibrium
from motes.mesh.tokamak.surfaces import TURN
from motes.mesh.tokamak.triangles import Indices, Triangles

_FEWEST_ON_A_RING = 6
_MOST_TRIANGLES = 1e7  # Every rank holds them all.


def closed_mesh(equilibrium: Equilibrium, inner: float, outer: float, spacing: float) -> Triangles:
    """Between two values of r. Vertices are `spacing` apart on a surface, and surfaces are on average."""
    low, high = equilibrium.label_of([inner, outer])
    labels = ring_labels(equilibrium, low, high, spacing)
    if len(labels) < 3:
        raise Problem("this leaves no vertex between the mesh's inner and outer surfaces", "spacing")
    first, *middle, last = rings(equilibrium, labels, spacing)
    # The axis, if it is in the hole, spares the triangulation a polygon of points on one circle.
    interior = np.concatenate([[equilibrium.axis], *middle])
    return ordered(triangulate([last, *hole(first)], interior), equilibrium, labels)


def hole(ring: Array) -> list[Array]:
    """The outline of what a mesh that starts at this ring leaves out."""
    return [ring[::-1]] if len(ring) > 1 else []


def ring_labels(equilibrium: Equilibrium, inner: float, outer: float, spacing: float) -> Array:
    surfaces = equilibrium.surfaces
    low, high = np.interp([inner, outer], surfaces.labels, surfaces.depths)
    if (count := TURN * (high**2 - low**2) / spacing**2) > _MOST_TRIANGLES:
        raise Problem(
            f"this makes about {count:.2g} triangles, and the limit is {_MOST_TRIANGLES:.0e}", "spacing"
        )
    depths = np.linspace(low, high, max(round((high - low) / spacing), 1) + 1)
    return np.array([inner, *np.interp(depths[1:-1], surfaces.depths, surfaces.labels), outer])


def rings(equilibrium: Equilibrium, labels: Array, spacing: float) -> list[Array]:
    """Anticlockwise points at equal distances on each surface. The axis has one."""
    return [_ring(equilibrium, label, spacing) if label else np.array([equilibrium.axis]) for label in labels]


def _ring(equilibrium: Equilibrium, label: float, spacing: float) -> Array:
    surfaces = equilibrium.surfaces
    corners = equilibrium.corners if label > surfaces.labels[-1] else equilibrium.corners[:0]
    starts = np.sort(equilibrium.geometric_angle(*corners.T)) if len(corners) else np.zeros(1)
    arcs = []
    for start, end in zip(starts, [*starts[1:], starts[0] + TURN], strict=True):
        thetas = np.linspace(start, end, len(surfaces.thetas))
        lengths = distances_along(np.column_stack(surfaces.points(label, thetas)))
        count = max(round(lengths[-1] / spacing), _FEWEST_ON_A_RING)
        arcs.append(np.interp(lengths[-1] * np.arange(count) / count, lengths, thetas))
    return np.column_stack(surfaces.points(label, np.concatenate(arcs)))


def distances_along(line: Array) -> Array:
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(line, axis=0).T))])


def ordered(triangles: Triangles, equilibrium: Equilibrium, labels: Array | None = None) -> Triangles:
    """Outward through the bands between `labels`, then by angle, to keep neighbours close in memory."""
    label = equilibrium.label(*triangles.vertices.T)
    if labels is None:
        labels = np.sort(label)[:: round(2 * np.sqrt(len(label)))]

    def order(label: Array, points: Array) -> Indices:
        return np.lexsort((equilibrium.geometric_angle(*points.T), np.searchsorted(labels, label - ROUNDING)))

    vertices = order(label, triangles.vertices)
    corners = triangles.corners
    corners = corners[order(label[corners].mean(axis=1), triangles.centres)]
    return Triangles(triangles.vertices[vertices], np.argsort(vertices)[corners])
