"""Triangulating a region with holes and concave sides."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from motes.deck.errors import Problem
from motes.deck.expression import Array
from motes.mesh.tokamak.triangles import Indices, Triangles

_MOST_SPLITS = 8


def triangulate(outlines: Sequence[Array], interior: Array) -> Triangles:
    """The region on the left of the closed outlines. Points of `interior` that lie outside it are dropped.

    SciPy's triangulation takes no constraints, so a side that it misses is halved until it is found.
    """
    from scipy.spatial import Delaunay

    rim = np.concatenate(outlines)
    ends = np.cumsum([len(outline) for outline in outlines])
    start = np.arange(len(rim))
    end = np.concatenate([np.roll(numbers, -1) for numbers in np.split(start, ends[:-1])])
    centre = rim.mean(axis=0)
    # Within a frame, no straight wall is on the hull, where its points would make flat triangles.
    frame = centre + 2 * np.ptp(rim, axis=0) * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    points = np.concatenate([rim, interior, frame])
    for _ in range(_MOST_SPLITS):
        found = Delaunay(points - centre)
        whole = Triangles(points, found.simplices.astype(np.int64))
        edges, sides = whole.edge_keys(*whole.edges()), whole.edge_keys(start, end)
        missing = ~np.isin(sides, edges)
        if not missing.any():
            inside = _enclosed(np.isin(edges, sides), np.roll(found.neighbors, 1, axis=1).ravel())
            return Triangles(points, whole.corners[inside]).without_spare_vertices()
        middles = len(points) + np.arange(missing.sum())
        points = np.concatenate([points, (points[start[missing]] + points[end[missing]]) / 2])
        start = np.concatenate([start[~missing], start[missing], middles])
        end = np.concatenate([end[~missing], middles, end[missing]])
    raise Problem("the outline of the mesh crosses or touches itself")


def _enclosed(is_side: NDArray[np.bool_], beyond: Indices) -> Indices:
    """The triangles that are joined to the left of a side. Both arguments have three edges per triangle."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(beyond) // 3
    own = np.arange(len(beyond)) // 3
    passable = ~is_side & (beyond >= 0)
    links = coo_array((np.ones(passable.sum()), (own[passable], beyond[passable])), shape=(count, count))
    # A side is barred from its left only, so it parts the triangles that cannot reach each other both ways.
    _, part = connected_components(links, connection="strong")
    return np.flatnonzero(np.isin(part, part[own[is_side]]))
