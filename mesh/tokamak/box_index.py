"""Finding the triangle that holds a point, through a uniform grid of boxes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motes.backend import memory
from motes.comm.runs import members_of, starts_of
from motes.deck.expression import Array
from motes.mesh.tokamak.flux import Point, point
from motes.mesh.tokamak.triangles import Indices, Triangles

TOLERANCE = 1e-10  # of a barycentric weight, so that a point on an edge is in some triangle

_BOXES_PER_SPACING = 3
_MOST_BOXES_PER_TRIANGLE = 64  # A thin annulus leaves most boxes empty.
_BATCH = 2048  # triangles whose boxes are tried at once


@dataclass(frozen=True, eq=False)
class BoxIndex:
    """Triangle T, one past the last, is "outside". It holds every point, and ends every box's list."""

    lower: Point
    pitch: float
    shape: tuple[int, int]  # with a rim of empty boxes
    first: NDArray[np.int32]  # where the list of box i * shape[1] + j starts
    candidates: NDArray[np.int32]  # the triangles that overlap each box, those that fill most of it first
    maps: Array  # [T + 1, 8]: the weights on corners 1 and 2, each as (constant, by R, by Z, 0)

    @classmethod
    def of(cls, triangles: Triangles) -> BoxIndex:
        count = len(triangles.corners)
        extent = np.ptp(triangles.vertices, axis=0)
        coarsest = np.sqrt(extent.prod() / (_MOST_BOXES_PER_TRIANGLE * count))
        pitch = float(max(triangles.spacing / _BOXES_PER_SPACING, coarsest))
        lower = triangles.vertices.min(axis=0) - 1.25 * pitch
        rows, columns = (int(cells + 1.25) + 2 for cells in extent / pitch)
        maps = _maps(triangles)
        places = (triangles.vertices[triangles.corners] - lower) / pitch
        found = []
        for start in range(0, count, _BATCH):
            batch = slice(start, min(start + _BATCH, count))
            triangle, i, j, share = _overlaps(places[batch], maps[batch], lower, pitch)
            found.append((start + triangle, i * columns + j, share))
        triangle, box, share = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(box - share / 2, kind="stable")
        lengths = np.bincount(box, minlength=rows * columns) + 1
        candidates = np.full(lengths.sum(), count, dtype=np.int32)
        candidates[np.arange(len(box)) + box[order]] = triangle[order]
        first = starts_of(lengths)[:-1].astype(np.int32)
        return cls(point(lower), pitch, (rows, columns), first, candidates, maps)

    def locate(self, R: ArrayLike, Z: ArrayLike) -> tuple[Indices, Array, Array]:
        """The triangle of each point, and the point's weights on its corners 1 and 2."""
        points = np.stack(np.broadcast_arrays(R, Z), axis=-1)
        flat = np.nan_to_num(points.reshape(-1, 2), nan=self.lower[0])
        i, j = np.clip((flat - self.lower) / self.pitch, 0, np.subtract(self.shape, 1)).astype(int).T
        at = self.first[i * self.shape[1] + j].astype(np.int64)
        weights = np.empty((2, len(at)))
        sought = np.arange(len(at))
        while len(sought):
            b, c = weights[:, sought] = _weights(self.maps[self.candidates[at[sought]]], *flat[sought].T)
            sought = sought[np.minimum(np.minimum(b, c), 1 - b - c) < -TOLERANCE]
            at[sought] += 1
        shape = points.shape[:-1]
        return (
            self.candidates[at].astype(np.int64).reshape(shape),
            weights[0].reshape(shape),
            weights[1].reshape(shape),
        )


def _weights(maps: Array, R: Array, Z: Array) -> tuple[Array, Array]:
    return maps[:, 0] + maps[:, 1] * R + maps[:, 2] * Z, maps[:, 4] + maps[:, 5] * R + maps[:, 6] * Z


def _maps(triangles: Triangles) -> Array:
    (a_r, b_r, c_r), (a_z, b_z, c_z) = triangles.vertices[triangles.corners].T
    maps = memory.zeros(8 * (len(a_r) + 1), np.float64).reshape(-1, 8)  # each on a cache line of its own
    for at, slopes in ((0, (c_z - a_z, a_r - c_r)), (4, (a_z - b_z, b_r - a_r))):
        by_r, by_z = np.array(slopes) / (2 * triangles.areas)
        maps[:-1, at : at + 3] = np.column_stack([-by_r * a_r - by_z * a_z, by_r, by_z])
        maps[-1, at] = 1 / 3
    return maps


def _overlaps(
    places: Array, maps: Array, lower: Array, pitch: float
) -> tuple[Indices, Indices, Indices, Array]:
    """Each triangle and box that overlap, and roughly what share of the box the triangle fills."""
    low = (places.min(axis=1) - 1e-6).astype(np.int64)
    spans = (places.max(axis=1) + 1e-6).astype(np.int64) - low + 1
    triangle, place = members_of(spans.prod(axis=1))
    i, j = np.divmod(place, spans[triangle, 1])
    i, j = i + low[triangle, 0], j + low[triangle, 1]
    b, c = _weights(maps[triangle], lower[0] + pitch * (i + 0.5), lower[1] + pitch * (j + 0.5))
    share = np.ones(len(triangle))
    for weight, slopes in ((b, maps[:, 1:3]), (c, maps[:, 5:7]), (1 - b - c, maps[:, 1:3] + maps[:, 5:7])):
        variation = pitch * np.abs(slopes).sum(axis=1)
        share *= np.clip(0.5 + (weight + 2 * TOLERANCE) / variation[triangle], 0, 1)
    meet = share > 0
    return triangle[meet], i[meet], j[meet], share[meet]
