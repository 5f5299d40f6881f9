"""Checks of a mesh that was made elsewhere. Messages count triangles from 1."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from motes.deck.errors import Problem
from motes.deck.expression import Array
from motes.mesh.tokamak.box_index import BoxIndex
from motes.mesh.tokamak.equilibrium import ROUNDING, Equilibrium
from motes.mesh.tokamak.triangles import Triangles

_FLATTEST = 1e-9  # area over the square of the longest side
_PROBE = 1e-4  # of an edge's length


def sound(triangles: Triangles) -> Triangles:
    """The same mesh, anticlockwise and without unused vertices."""
    points = triangles.vertices[triangles.corners]
    longest = np.square(points - np.roll(points, 1, axis=1)).sum(axis=2).max(axis=1)

    def fault(at: np.integer, words: str) -> Problem:
        return Problem(
            f"triangle {at + 1:,} of {len(points):,}, at {_place(points[at].mean(axis=0))}, {words}"
        )

    if (broken := ~np.isfinite(longest)).any():
        raise fault(np.argmax(broken), "has a corner that is not finite")
    if (flat := np.abs(triangles.areas) <= _FLATTEST * longest).any():
        raise fault(np.argmax(flat), "has no area")
    if np.mean(triangles.areas < 0) > 0.5:
        triangles = replace(triangles, corners=triangles.corners[:, ::-1])
    if (inverted := triangles.areas < 0).any():
        others = f" ({inverted.sum():,} triangles are so)" * int(inverted.sum() > 1)
        raise fault(
            np.argmax(inverted), f"is inverted: its corners run the other way round from most{others}"
        )
    start, end = triangles.edges()
    keys = triangles.edge_keys(start, end)
    repeated = np.ones(len(keys), dtype=bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    if repeated.any():
        raise fault(np.argmax(repeated) // 3, "repeats or overlaps another")
    # An edge with one triangle holds the potential at 0, so a seam would be a wall that nobody sees.
    alone = np.flatnonzero(triangles.neighbours() == np.arange(len(points))[:, None])
    first, sides = (
        triangles.vertices[start[alone]],
        triangles.vertices[end[alone]] - triangles.vertices[start[alone]],
    )
    outside = first + 0.43 * sides + _PROBE * sides[:, ::-1] * [1, -1]
    triangles = triangles.without_spare_vertices()
    if (seam := BoxIndex.of(triangles).locate(*outside.T)[0] < len(points)).any():
        words = "touches or overlaps another without sharing an edge; look for doubled or hanging vertices"
        raise fault(alone[np.argmax(seam)] // 3, words)
    return triangles


def check_within(triangles: Triangles, equilibrium: Equilibrium, in_metres: bool) -> None:
    """Only an equilibrium from a file, whose meshes are in metres, is defined beyond its closed surfaces."""
    vertices, flux, unit = triangles.vertices, equilibrium.flux, equilibrium.file_unit
    label = equilibrium.label(*vertices.T)
    beyond = ~flux.covers(*vertices.T) | (vertices[:, 0] <= 0)
    if not in_metres:
        beyond |= label > equilibrium.reach + ROUNDING
    if beyond.any():
        extent = f"ends at r = {equilibrium.closed_radius:.3g}"
        if in_metres:
            extent = (
                f"runs from {_place(np.divide(flux.lower, unit))} to {_place(np.divide(flux.upper, unit))}"
            )
        vertex, axis = _place(vertices[np.argmax(beyond)] / unit), _place(np.divide(equilibrium.axis, unit))
        remedy = f"R and Z must be in {'metres' if in_metres else 'minor radii'}, with the axis at {axis}"
        raise Problem(f"the vertex at {vertex} is outside the equilibrium, which {extent}; {remedy}")


def check_labels(triangles: Triangles, equilibrium: Equilibrium) -> None:
    """Outside the plasma, psi_N may fall below 1 again where no X-point's cut marks it."""
    vertices = triangles.vertices[equilibrium.label(*triangles.vertices.T) < 1 - 1e-3]
    edge = np.column_stack(equilibrium.surfaces.points(1.0, equilibrium.geometric_angle(*vertices.T)))
    stray = np.hypot(*(vertices - equilibrium.axis).T) > np.hypot(*(edge - equilibrium.axis).T)
    if stray.any():
        vertex = _place(vertices[np.argmax(stray)] / equilibrium.file_unit)
        fault = f"at {vertex}, outside the plasma and behind no X-point, psi_N is below 1 as it is inside"
        raise Problem(f"{fault}; give a mesh.file that leaves this region out")


def _place(point: Array) -> str:
    return f"({point[0]:.5g}, {point[1]:.5g})"
