"""Meshes that run on past the last closed surface, to the wall."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from motes.deck.errors import Problem
from motes.deck.expression import Array
from motes.mesh.tokamak.delaunay import triangulate
from motes.mesh.tokamak.equilibrium import Equilibrium
from motes.mesh.tokamak.meshing import distances_along, hole, ordered, ring_labels, rings
from motes.mesh.tokamak.triangles import Indices, Triangles

# All in units of the spacing.
_WALL_DETAIL = 0.15  # Smaller features of the wall are smoothed away.
_WALL_CLEARANCE = 0.55
_CLEARANCE = 0.72


def wall_mesh(equilibrium: Equilibrium, inner: float, spacing: float) -> Triangles:
    from scipy.spatial import KDTree

    wall = _outline(equilibrium, spacing)
    labels = ring_labels(equilibrium, float(equilibrium.label_of(inner)), 1.0, spacing)
    first, *closed = rings(equilibrium, labels, spacing)
    dense_wall = KDTree(_divided(wall, spacing / 8))
    if not _encloses(wall, first[0]) or dense_wall.query(first)[0].min() < _WALL_CLEARANCE * spacing:
        raise Problem("the file's limiter does not enclose the inner surface of the mesh", "radii")

    def clear(points: Array) -> Array:
        reach = _WALL_CLEARANCE * spacing
        return np.asarray(points[dense_wall.query(points, distance_upper_bound=reach)[0] > reach])

    fixed = clear(np.concatenate([[equilibrium.axis], *closed]))
    offered = clear(np.concatenate(list(_open_points(equilibrium, wall, labels, spacing))))
    offered = offered[KDTree(np.concatenate([first, fixed])).query(offered)[0] > _CLEARANCE * spacing]
    interior = np.concatenate([fixed, offered[_apart(offered, _CLEARANCE * spacing)]])
    triangles = triangulate([wall, *hole(first)], interior)
    beyond = 1 + (1 - labels[-2]) * np.arange(1, np.ptp(wall, axis=0).max() / spacing)
    return ordered(triangles, equilibrium, np.concatenate([labels, beyond]))


def _open_points(equilibrium: Equilibrium, wall: Array, labels: Array, spacing: float) -> Iterator[Array]:
    """In order of preference: along open surfaces from the separatrix out, then in the gaps that remain."""
    from contourpy import contour_generator

    low, high = wall.min(axis=0), wall.max(axis=0)
    R, Z = np.meshgrid(*(np.arange(*ends, spacing / 2) for ends in zip(low, high + spacing, strict=True)))
    label, flux = equilibrium.label(R, Z), equilibrium.normalised_flux(R, Z)
    contours = contour_generator(R, Z, flux, line_type="Separate")
    # These surfaces are a spacing apart where the edge's field is strongest, and further apart elsewhere.
    edge = equilibrium.surfaces.points(1.0, equilibrium.surfaces.thetas)
    steepest = np.hypot(equilibrium.flux(*edge, 1, 0), equilibrium.flux(*edge, 0, 1)).max()
    step = 0.8 * spacing * steepest / abs(equilibrium.psi_edge - equilibrium.psi_axis)
    # Next to a coil psi is far out of range, and no surface there is worth following.
    lowest, highest = np.clip([flux[label > 1].min(initial=1), flux.max()], 0, 3)
    numbers = np.arange(int((lowest - 1) / step), (highest - 1) / step)
    for shift in (0, 0.5, 0.25, 0.75):
        for number in numbers[np.argsort(np.abs(numbers))]:
            for line in map(np.asarray, contours.lines(1 + (number + shift) * step)):
                lengths = distances_along(line)
                places = np.arange(spacing / 2, lengths[-1], spacing)
                points = np.column_stack([np.interp(places, lengths, part) for part in line.T])
                yield points[equilibrium.label(*points.T) > (1 + labels[-2]) / 2]
    yield np.column_stack([R.ravel(), Z.ravel()])[label.ravel() > labels[-2]]


def _apart(points: Array, distance: float) -> Indices:
    """Each point that is not within the distance of one chosen before it."""
    from scipy.spatial import KDTree

    tree = KDTree(points)
    free = np.ones(len(points), dtype=bool)
    chosen = []
    for at in range(len(points)):
        if free[at]:
            chosen.append(at)
            free[tree.query_ball_point(points[at], distance)] = False
    return np.array(chosen, dtype=np.int64)


def _outline(equilibrium: Equilibrium, spacing: float) -> Array:
    """The wall, anticlockwise, with sides no longer than about the spacing."""
    wall, flux = equilibrium.wall, equilibrium.flux
    if len(wall) < 3:
        raise Problem("the file has no limiter to serve as the wall; give a radius, or a mesh.file", "radii")
    within = np.clip(wall, flux.lower, flux.upper)
    if (np.abs(within - wall) > flux.step).any():
        raise Problem(
            "the file's limiter lies partly beyond its table of psi; give a radius, or a mesh.file", "radii"
        )
    around = np.roll(within, -np.argmax(within[:, 0]), axis=0)
    corners = np.array(_simplified(np.concatenate([around, around[:1]]), _WALL_DETAIL * spacing))
    R, Z = corners.T
    anticlockwise = np.sum(R * np.roll(Z, -1) - Z * np.roll(R, -1)) > 0
    return _divided(corners if anticlockwise else corners[::-1], spacing)


def _simplified(line: Array, tolerance: float) -> list[Array]:
    """The corners, but for the last, that keep a line within the tolerance (Douglas and Peucker)."""
    chord, offsets = line[-1] - line[0], line - line[0]
    along = np.clip(offsets @ chord / max(chord @ chord, 1e-300), 0, 1)
    distances = np.hypot(*(offsets - along[:, None] * chord).T)
    worst = np.argmax(distances)
    if distances[worst] <= tolerance:
        return [line[0]]
    return _simplified(line[: worst + 1], tolerance) + _simplified(line[worst:], tolerance)


def _divided(polygon: Array, spacing: float) -> Array:
    sides = zip(polygon, np.roll(polygon, -1, axis=0), strict=True)
    return np.concatenate(
        [np.linspace(a, b, int(np.hypot(*(b - a)) / spacing + 0.75) or 1, endpoint=False) for a, b in sides]
    )


def _encloses(polygon: Array, point: Array) -> bool:
    around = (polygon - point) @ [1, 1j]
    return bool(np.angle(np.roll(around, -1) * around.conj()).sum() > np.pi)
