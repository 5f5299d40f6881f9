"""Continuous Lagrange elements on triangles: the nodes, and the mass and stiffness matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import roots_jacobi

from motes.mesh.tokamak import lagrange
from motes.mesh.tokamak.triangles import Triangles

Array = NDArray[Any]
Matrix = Any  # sparse


def quadrature(degree: int) -> tuple[Array, Array, Array]:
    """Weights on corners 1 and 2, and shares of the area: Gauss's rule on a square with one side shrunk."""
    count = degree // 2 + 1
    (across, narrowing), (along, even) = roots_jacobi(count, 1, 0), roots_jacobi(count, 0, 0)
    b, c = np.repeat(1 + across, count) / 2, np.outer(1 - across, 1 + along).ravel() / 4
    return b, c, np.outer(narrowing, even).ravel() / 4


class Space:
    """The nodes are the vertices, then those on edges, then the centres. `cells` lists each triangle's.

    A weight is a number, or values at the quadrature points, by [triangle, point]. Integrals are by dR dZ.
    """

    def __init__(self, triangles: Triangles, order: int) -> None:
        self.triangles, self.order = triangles, order
        self._number_nodes()
        corners = triangles.vertices[triangles.corners]
        self._sides = corners[:, 1:] - corners[:, :1]
        within = np.array(lagrange.node_weights(order)[3:]).reshape(-1, 2)
        self.nodes = np.zeros((len(self.boundary), 2))
        self.nodes[: len(triangles.vertices)] = triangles.vertices
        self.nodes[self.cells[:, 3:]] = corners[:, :1] + within @ self._sides
        b, c, self._shares = quadrature(2 * order + 2)
        count = lagrange.node_count(order)
        self._values = np.array(lagrange.values(order, b, c)[:count])
        self._slopes: Array = np.array(lagrange.slopes(order, b, c))[:, :count]

    def _number_nodes(self) -> None:
        start, vertices = self.triangles.corners.astype(np.int64), len(self.triangles.vertices)
        end, per_edge = np.roll(start, -1, axis=1), self.order - 1
        keys = np.minimum(start, end) * vertices + np.maximum(start, end)
        _, edge, uses = np.unique(keys.ravel(), return_inverse=True, return_counts=True)
        edge, steps = edge.reshape(-1, 3), np.arange(per_edge)
        # An edge's nodes count from its lower vertex, so that both of its triangles agree.
        on_edges = (
            vertices + per_edge * edge[..., None] + np.where((start < end)[..., None], steps, steps[::-1])
        )
        centres = vertices + per_edge * len(uses) + np.arange(len(start) * (self.order == 3))
        self.cells = np.hstack([start, on_edges.reshape(len(start), -1), centres.reshape(len(start), -1)])
        # A vertex of no triangle has no equation, so it is held at zero too.
        self.boundary = np.ones(vertices + per_edge * len(uses) + len(centres), bool)
        self.boundary[self.cells] = False
        for nodes in (start, end, on_edges):
            self.boundary[nodes[uses[edge] == 1]] = True

    def at_points(self, nodal: Array) -> Array:
        """The function with these values at the nodes, as a weight."""
        values: Array = np.einsum("tn,np->tp", nodal[self.cells], self._values)
        return values

    def measure(self, weight: Array | float) -> Array:
        """What each quadrature point adds to the integral of the weight."""
        parts: Array = self.triangles.areas[:, None] * self._shares * weight
        return parts

    def mass(self, weight: Array | float) -> Matrix:
        """The integrals of weight N_i N_j."""
        return self._assembled(self.measure(weight) @ _products(self._values, self._values))

    def stiffness(self, weight: Array | float) -> Matrix:
        """The integrals of weight grad N_i . grad N_j."""
        (to_b, to_c), (by_b, by_c) = self._sides.swapaxes(0, 1), self._slopes
        measure = self.measure(weight) / (2 * self.triangles.areas[:, None]) ** 2
        # The gradient of a corner's weight is the opposite side, turned and divided by twice the area.
        terms = (
            (to_c * to_c, _products(by_b, by_b)),
            (to_b * to_b, _products(by_c, by_c)),
            (-to_b * to_c, _products(by_b, by_c) + _products(by_c, by_b)),
        )
        weights = np.hstack([measure * metric.sum(axis=1, keepdims=True) for metric, _ in terms])
        return self._assembled(weights @ np.vstack([products for _, products in terms]))

    def _assembled(self, local: Array) -> Matrix:
        cells, size = self.cells.astype(np.int32), len(self.nodes)
        rows, columns = np.repeat(cells, cells.shape[1]), np.tile(cells, cells.shape[1]).ravel()
        return sparse.csr_array((local.ravel(), (rows, columns)), (size, size))


def _products(left: Array, right: Array) -> Array:
    """[point, pair of nodes]"""
    return (left.T[:, :, None] * right.T[:, None]).reshape(left.shape[1], -1)
