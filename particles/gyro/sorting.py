"""Putting markers in the order of the mesh, so that neighbours in memory use the same triangles."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from motes.backend.marks import Flat, kernel
from motes.particles.gyro.markers import LABEL, Markers

if TYPE_CHECKING:
    from motes.mesh.tokamak.equilibrium import Equilibrium
    from motes.mesh.tokamak.triangles import Triangles

_ROWS_IN_BAND = 4  # of triangles
_KEYS = 1 << 16  # NumPy sorts so few in linear time


def in_bands(
    triangles: Triangles, equilibrium: Equilibrium, bands: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The triangles outward by bands, and around the axis in each; and where each band starts."""
    r, z = triangles.centres.T
    band = np.empty(len(r), np.int64)
    band[np.argsort(equilibrium.label(r, z), kind="stable")] = np.arange(len(r)) * bands // len(r)
    order = np.lexsort((equilibrium.geometric_angle(r, z), band))
    return order, np.searchsorted(band[order], np.arange(bands + 1))


@kernel()
def _look_up(at: int, keys: Flat, table: Flat, triangles: Flat, labels: Flat, middle: float) -> None:
    """Markers beyond the inner wall go first, so that each share of the slots keeps to a range of radii."""
    key = table[triangles[at]]
    keys[at] = 0 if key == _KEYS - 1 and labels[at] < middle else key


@kernel()
def _take(at: int, target: Flat, source: Flat, order: Flat, rows: int, stride: int) -> None:
    for row in range(rows):
        target[row * stride + at] = source[row * stride + order[at]]


class Sorter:
    """Goes by the triangles of the last deposit, and uses the states within a step as its scratch."""

    def __init__(
        self, markers: Markers, triangles: Triangles, equilibrium: Equilibrium, extent: float
    ) -> None:
        """`extent` is the mesh's radial one."""
        device, count = markers.device, len(triangles.corners)
        order, _ = in_bands(
            triangles, equilibrium, min(count, math.ceil(extent / (_ROWS_IN_BAND * triangles.spacing)))
        )
        table = np.full(count + 1, _KEYS - 1, np.uint16)
        table[order] = np.arange(count) * (_KEYS - 1) // count
        self._count = markers.count
        self._keys, self._order = (
            device.zeros(markers.count, np.uint16),
            device.zeros(markers.count, np.int64),
        )
        labels, middle = markers.notes[LABEL], float(np.median(equilibrium.label(*triangles.vertices.T)))
        self._look_up = device.bind(
            _look_up, self._keys, device.upload(table), markers.triangles, labels, middle
        )
        self._moves = [
            (rows, scratch, device.bind(_take, scratch, rows, self._order, len(rows), markers.stride))
            for rows, scratch in ((markers.state, markers.stage), (markers.fixed, markers.total))
        ]

    def sort(self) -> None:
        self._look_up(self._count)
        self._order[...] = np.argsort(self._keys, kind="stable")
        for rows, scratch, take in self._moves:
            take(self._count)
            rows[:, : self._count] = scratch[: len(rows), : self._count]
