"""Generated meshes fill their regions, and the box index finds what Matplotlib's search does."""

import numpy as np
import pytest
from matplotlib.path import Path
from matplotlib.tri import Triangulation

from motes.deck.errors import Problem
from motes.mesh.tokamak.analytic import circular
from motes.mesh.tokamak.box_index import BoxIndex
from motes.mesh.tokamak.delaunay import triangulate
from motes.mesh.tokamak.measured import measured
from motes.mesh.tokamak.meshing import closed_mesh
from motes.mesh.tokamak.open_meshing import wall_mesh
from motes.mesh.tokamak.soundness import sound
from motes.storage.foreign.geqdsk import read_geqdsk

import tokamak_samples as samples


@pytest.fixture(scope="module")
def diverted(tmp_path_factory):
    path = samples.write_diverted_geqdsk(tmp_path_factory.mktemp("diverted") / "g")
    return measured(read_geqdsk(path)[0], 1 / 60, clockwise=False)


@pytest.fixture(scope="module")
def to_the_wall(diverted):
    return wall_mesh(diverted, 0.6, 4)


def area(R, Z):
    return abs(np.sum(R * np.roll(Z, -1) - Z * np.roll(R, -1))) / 2


def angles(triangles):
    points = triangles.vertices[triangles.corners] @ [1, 1j]
    return np.degrees(np.angle((np.roll(points, 1, 1) - points) / (np.roll(points, -1, 1) - points)))


@pytest.mark.parametrize("inner", [0, 0.3])
def test_circular_meshes_lie_on_evenly_spaced_circles_in_order(inner):
    equilibrium = circular(1 / 120, 0.36, samples.cyclone_q)
    mesh = closed_mesh(equilibrium, inner, 0.7, 4)
    rings = np.hypot(*(mesh.vertices - equilibrium.axis).T) / 4
    assert rings == pytest.approx(np.round(rings), abs=2e-3)
    assert rings[[0, -1]] == pytest.approx([30 * inner, 21], abs=1e-5)
    assert (np.diff(np.round(rings)) >= 0).all()
    assert (np.diff(np.floor(rings[mesh.corners].mean(axis=1))) >= 0).all()
    assert mesh.areas.sum() == pytest.approx(np.pi * 120**2 * (0.7**2 - inner**2), rel=1e-3)
    assert mesh.spacing == pytest.approx(4, rel=0.01)
    assert angles(mesh).min() > 40


def test_a_mesh_to_the_wall_fills_it_and_follows_the_separatrix(diverted, to_the_wall):
    mesh, wall = to_the_wall, samples.DIVERTED_WALL * diverted.file_unit
    assert mesh.areas.sum() == pytest.approx(area(*wall.T) - area(*diverted.surface(0.6, 500)), rel=1e-3)
    assert Path(wall).contains_points(mesh.vertices[mesh.corners].mean(axis=1)).all()
    assert len(sound(mesh).vertices) == len(mesh.vertices)
    assert angles(mesh).min() > 15 and angles(mesh).max() < 135
    assert np.hypot(*(mesh.vertices - diverted.corners).T).min() < 0.01
    assert np.sum(np.abs(diverted.label(*mesh.vertices.T) - 1) < 1e-6) > 110  # The separatrix is 480 long.


def test_a_mesh_may_end_on_the_separatrix_or_start_beside_it(diverted):
    mesh = sound(closed_mesh(diverted, 0, 1, 4))
    assert diverted.label(*mesh.vertices.T).max() == pytest.approx(1, abs=1e-7)
    # Twice the integral of sqrt(1 - 3 y^2 - 2 y^3) from -1 to 1/2 is 1.2 sqrt(3).
    assert mesh.areas.sum() / diverted.file_unit**2 == pytest.approx(0.6 * 1.3 * 1.2 * np.sqrt(3), rel=2e-3)
    edge = sound(wall_mesh(diverted, 0.97, 4))
    assert diverted.label(*edge.vertices.T).min() == pytest.approx(0.97)


def test_a_narrow_slot_in_the_outline_is_kept():
    slot = [(0, 0), (10, 0), (10, 10), (5.1, 10), (5.1, 1), (4.9, 3), (4.9, 10), (0, 10)]
    outline = np.array(slot, dtype=float)
    mesh = triangulate([outline], np.array([[4.0, 6.0], [5.6, 5.0], [20.0, 5.0]]))
    assert mesh.areas.sum() == pytest.approx(area(*outline.T), rel=1e-12)
    assert mesh.areas.min() > 0 and mesh.vertices.max() == 10 and len(mesh.vertices) > 10


def test_an_outline_that_crosses_itself_is_refused():
    with pytest.raises(Problem, match="crosses"):
        triangulate([np.array([(0, 0), (3, 2.2), (3, 0), (0, 1.0)])], np.empty((0, 2)))


def test_neighbours_are_matplotlibs(to_the_wall):
    expected = Triangulation(*to_the_wall.vertices.T, to_the_wall.corners).neighbors
    itself = np.arange(len(expected))[:, None]
    np.testing.assert_array_equal(to_the_wall.neighbours(), np.where(expected < 0, itself, expected))


def test_the_box_index_finds_what_matplotlib_finds(to_the_wall):
    mesh, index = to_the_wall, BoxIndex.of(to_the_wall)
    count = len(mesh.corners)
    low, high = mesh.vertices.min(axis=0) - 20, mesh.vertices.max(axis=0) + 20
    points = np.random.default_rng(0).uniform(low, high, (50_000, 2))
    found, b, c = index.locate(*points.T)
    expected = Triangulation(*mesh.vertices.T, mesh.corners).get_trifinder()(*points.T)
    assert (found == expected % (count + 1)).all()
    inside = found < count
    weights = np.column_stack([1 - b - c, b, c])[inside, :, None]
    rebuilt = np.sum(weights * mesh.vertices[mesh.corners[found[inside]]], axis=1)
    assert np.abs(rebuilt - points[inside]).max() < 1e-9
    i, j = ((points[inside] - index.lower) / index.pitch).astype(int).T
    assert np.mean(index.candidates[index.first[i * index.shape[1] + j]] == found[inside]) > 0.75


def test_vertices_and_edges_are_inside_and_the_rim_is_empty(to_the_wall):
    mesh, index = to_the_wall, BoxIndex.of(to_the_wall)
    count = len(mesh.corners)
    start, end = mesh.edges()
    points = np.concatenate([mesh.vertices, (mesh.vertices[start] + mesh.vertices[end]) / 2])
    assert (index.locate(*points.T)[0] < count).all()
    heads = index.candidates[index.first].reshape(index.shape)
    assert (heads[[0, -1]] == count).all() and (heads[:, [0, -1]] == count).all()
    assert (index.locate([1e12, -1e12, np.nan], 0.0)[0] == count).all()
