"""Meshes of triangles, read through meshio."""

from __future__ import annotations

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from motes.deck.errors import Problem, shorten
from motes.mesh.tokamak.triangles import Triangles
from motes.storage.foreign.text import require_file


def read_mesh(path: Path) -> Triangles:
    """Unchecked. Of a curved triangle only the corners count, and lines and points are skipped."""
    mesh = _parsed(path)
    kinds = {block.type for block in mesh.cells if block.dim > 1}
    if others := sorted(kind for kind in kinds if not kind.startswith("triangle")):
        raise Problem(f"the mesh must be all triangles, but has cells of the type {' and '.join(others)}")
    blocks = [block.data[:, :3] for block in mesh.cells if block.type in kinds]
    if not sum(map(len, blocks)):
        raise Problem("the file holds no triangles")
    corners, points = np.concatenate(blocks).astype(np.int64), np.asarray(mesh.points, dtype=float)
    if corners.min() < 0 or corners.max() >= len(points):
        raise Problem(f"a triangle names a vertex that is not among the file's {len(points):,}")
    if points.shape[1] == 3:
        # The plane is z = 0 or y = 0.
        extent = np.ptp(points[corners.ravel()], axis=0)
        idle = 1 if extent[1] < extent[2] else 2
        if extent[idle] > 1e-6 * extent.max():
            raise Problem("the mesh is not flat; R must be its x, and Z its y or its z")
        points = np.delete(points, idle, axis=1)
    return Triangles(points, corners)


def _parsed(path: Path) -> Any:
    import meshio

    require_file(path)
    # meshio prints of each format that does not fit, exits if none does, and passes on any parser's error.
    said = io.StringIO()
    try:
        with redirect_stdout(said), redirect_stderr(said):
            return meshio.read(path)
    except (Exception, SystemExit) as error:
        if "deduce file format" in str(error):
            raise Problem(
                "meshio knows no format with this file's ending; .msh and .vtu are two that it reads"
            ) from None
        detail = "" if isinstance(error, SystemExit) else f" ({shorten(str(error))})"
        raise Problem(
            f"meshio cannot read it: it is truncated, damaged or in another format{detail}"
        ) from None
