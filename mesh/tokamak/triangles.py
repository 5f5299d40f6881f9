"""A mesh of triangles in the (R, Z) plane."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from motes.deck.expression import Array

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Triangles:
    vertices: Array  # [V, 2]
    corners: Indices  # [T, 3], anticlockwise

    @cached_property
    def areas(self) -> Array:
        """Negative where the corners run clockwise."""
        (a_r, b_r, c_r), (a_z, b_z, c_z) = self.vertices[self.corners].T
        return np.asarray(((b_r - a_r) * (c_z - a_z) - (c_r - a_r) * (b_z - a_z)) / 2)

    @property
    def centres(self) -> Array:
        return np.asarray(self.vertices[self.corners].mean(axis=1))

    @property
    def spacing(self) -> float:
        """The side of a square that two triangles of the mean area fill."""
        return float(np.sqrt(2 * self.areas.mean()))

    def edges(self) -> tuple[Indices, Indices]:
        """The start and end of each triangle's edges 0-1, 1-2 and 2-0, with the triangle on their left."""
        return self.corners.ravel(), np.roll(self.corners, -1, axis=1).ravel()

    def edge_keys(self, start: Indices, end: Indices) -> Indices:
        """One number for each directed edge."""
        return start * len(self.vertices) + end

    def neighbours(self) -> Indices:
        """[T, 3]: the triangle across each of those edges, or at a wall the triangle itself."""
        start, end = self.edges()
        keys, opposite = self.edge_keys(start, end), self.edge_keys(end, start)
        order = np.argsort(keys)
        twin = order[np.searchsorted(keys[order], opposite) % len(keys)]
        return np.where(keys[twin] == opposite, twin, np.arange(len(keys))).reshape(-1, 3) // 3

    def without_spare_vertices(self) -> Triangles:
        used, corners = np.unique(self.corners, return_inverse=True)
        return Triangles(self.vertices[used], corners.reshape(-1, 3))
