"""Where markers start: evenly over the mesh, and Maxwellian in velocity."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from motes.particles.gyro.magnetic import Magnet, field_at
from motes.particles.gyro.motion import maxwellian_height
from motes.particles.gyro.sorting import in_bands
from motes.particles.sampling import stream_key
from motes.particles.vectors import dot

if TYPE_CHECKING:
    from motes.mesh.tokamak.equilibrium import Equilibrium
    from motes.mesh.tokamak.profiles import Profiles
    from motes.mesh.tokamak.triangles import Triangles

Array = NDArray[np.float64]

CHUNK = 1 << 16
_BITS = 48
_DIMENSIONS = 6


def sobol_points(seed: int, ids: range) -> Iterator[tuple[range, Array]]:
    """Indexed [dimension, marker], a chunk at a time. A marker's point depends on its id alone."""
    from scipy.stats import qmc

    random = np.random.default_rng(stream_key(seed, "markers"))
    sequence = qmc.Sobol(_DIMENSIONS, bits=_BITS, rng=random)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of counts that are no power of two
        sequence.random(1)
        # SciPy's fast_forward fails with more than 32 bits.
        for first in range(0, ids.start, CHUNK):
            sequence.random(min(CHUNK, ids.start - first))
        for first in range(0, len(ids), CHUNK):
            chunk = ids[first : first + CHUNK]
            yield chunk, sequence.random(len(chunk)).T + 2.0 ** -(_BITS + 1)


class Area:
    """Maps the unit square evenly onto a mesh, outward and around, so that even points stay even."""

    def __init__(self, triangles: Triangles, equilibrium: Equilibrium) -> None:
        order, starts = in_bands(triangles, equilibrium, math.ceil(math.sqrt(len(triangles.corners)) / 3))
        self._corners, self.size = triangles.vertices[triangles.corners[order]], float(triangles.areas.sum())
        self._edges = np.concatenate([[0], np.cumsum(triangles.areas[order])]) / self.size
        self._band_edges = self._edges[starts]

    def points(self, outward: Array, around: Array) -> tuple[Array, Array]:
        band, across = _cell_of(self._band_edges, outward)
        low, high = self._band_edges[band], self._band_edges[band + 1]
        triangle, along = _cell_of(self._edges, low + around * (high - low))
        first, second, third = self._corners[triangle].transpose(1, 2, 0)
        r, z = first + np.sqrt(across) * (second - first + along * (third - second))
        return r, z


def _cell_of(edges: Array, x: Array) -> tuple[NDArray[np.int64], Array]:
    cell = np.searchsorted(edges[1:-1], x, side="right")
    return cell, np.clip((x - edges[cell]) / (edges[cell + 1] - edges[cell]), 0, 1)


class Loader:
    def __init__(
        self,
        area: Area,
        equilibrium: Equilibrium,
        profiles: Profiles,
        magnet: Magnet,
        count: int,
        warmth: float,
    ) -> None:
        """`magnet` is on the host, and `warmth` is the markers' temperature over that of the ions."""
        self._area, self._equilibrium, self._profiles, self._magnet = area, equilibrium, profiles, magnet
        self._count, self._warmth = count, warmth

    def columns(self, points: Array) -> tuple[dict[str, Array], Array]:
        """Markers without weights, and the particles of the Maxwellian that each stands for."""
        r, z = self._area.points(points[0], points[1])
        field = field_at(self._magnet, r, z)
        radius = self._equilibrium.radius_of(field.label)
        temperature = self._profiles.ion_temperature(radius)
        loaded = self._warmth * temperature
        speed, across = np.sqrt(loaded) * ndtri(points[2]), -loaded * np.log1p(-points[3])
        energy = 0.5 * speed**2 + across
        jacobian = 2 * np.pi * r * (1 + speed * dot(field.direction, field.curl) / field.strength)
        volume = (
            self._area.size / self._count * jacobian * np.exp(energy / loaded) / maxwellian_height(loaded)
        )
        maxwellian = self._profiles.density(radius) * maxwellian_height(temperature)
        columns = {
            "R": r,
            "phi": 2 * np.pi * points[4],
            "Z": z,
            "v_parallel": speed,
            "mu": across / field.strength,
            "volume": volume,
            "ring_angle": 2 * np.pi * points[5],
        }
        return columns, volume * maxwellian * np.exp(-energy / temperature)
