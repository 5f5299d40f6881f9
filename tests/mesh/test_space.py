"""Lagrange elements against scikit-fem, and against exact integrals."""

import math

import numpy as np
import pytest
import skfem
from scipy.spatial import Delaunay, KDTree
from skfem.helpers import dot, grad

from motes.mesh.tokamak import lagrange
from motes.mesh.tokamak.space import Space, quadrature
from motes.mesh.tokamak.triangles import Triangles

ELEMENTS = {1: skfem.ElementTriP1, 2: skfem.ElementTriP2, 3: skfem.ElementTriP3}


def scattered():
    """Uneven triangles, numbered at random, round a hole."""
    points = np.random.default_rng(0).uniform(1, 3, (80, 2))
    corners = Delaunay(points).simplices.astype(np.int64)
    kept = np.hypot(*(points[corners].mean(axis=1) - 2).T) > 0.4
    return Triangles(points, corners[kept])


@pytest.mark.parametrize("degree", [4, 6, 8])
def test_the_quadrature_is_exact_to_its_degree(degree):
    b, c, shares = quadrature(degree)
    for i in range(degree + 1):
        exact = 2 * math.factorial(i) * math.factorial(degree - i) / math.factorial(degree + 2)
        assert shares @ (b**i * c ** (degree - i)) == pytest.approx(exact, rel=1e-13)


@pytest.mark.parametrize("order", ELEMENTS)
def test_matrices_and_boundary_are_those_of_scikit_fem(order):
    triangles = scattered().without_spare_vertices()
    space = Space(triangles, order)
    mesh = skfem.MeshTri(triangles.vertices.T.copy(), triangles.corners.T.copy())
    basis = skfem.Basis(mesh, ELEMENTS[order](), intorder=10)
    distances, theirs = KDTree(basis.doflocs.T).query(space.nodes)
    assert distances.max() < 1e-12 and len(set(theirs)) == basis.N == len(space.nodes)
    assert set(theirs[space.boundary]) == set(basis.get_dofs().flatten())
    weight = space.at_points(space.nodes[:, 0]) * space.at_points(space.nodes[:, 1])
    for ours, form in (
        (space.mass(weight), lambda u, v, at: at.x[0] * at.x[1] * u * v),
        (space.stiffness(weight), lambda u, v, at: at.x[0] * at.x[1] * dot(grad(u), grad(v))),
    ):
        expected = skfem.BilinearForm(form).assemble(basis).toarray()[np.ix_(theirs, theirs)]
        np.testing.assert_allclose(ours.toarray(), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("order", ELEMENTS)
def test_each_triangle_lists_its_nodes_in_the_order_that_markers_use(order):
    triangles = scattered()
    space = Space(triangles, order)
    b, c = np.transpose(lagrange.node_weights(order))
    expected = np.array([1 - b - c, b, c]).T @ triangles.vertices[triangles.corners]
    np.testing.assert_allclose(space.nodes[space.cells], expected, rtol=1e-14)
    spare = np.setdiff1d(np.arange(len(triangles.vertices)), triangles.corners)
    assert spare.size and space.boundary[spare].all()
