"""Finite-element fields between their nodes: at any points, and along flux surfaces."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.mesh.tokamak import lagrange
from motes.mesh.tokamak.box_index import BoxIndex
from motes.mesh.tokamak.triangles import Triangles

Array = NDArray[np.float64]

_MOST_SURFACES, _MOST_ANGLES = 200, 4096


class Elements:
    """Lagrange triangles in any plane."""

    def __init__(self, x: Array, y: Array, cells: NDArray[Any], order: int) -> None:
        nodes = np.column_stack([x, y])
        # Not those with a node that has no place in this plane, nor those that it turns over.
        self.cells = cells[(Triangles(nodes, cells[:, :3]).areas > 0) & np.isfinite(x[cells]).all(axis=1)]
        self.order = order
        self.triangles = Triangles(nodes, self.cells[:, :3]).without_spare_vertices()
        self.index = BoxIndex.of(self.triangles) if len(self.cells) else None


class Sampler:
    """Takes nodal values to fixed points. Those outside the elements get NaN."""

    def __init__(self, elements: Elements, x: Array, y: Array) -> None:
        assert elements.index is not None
        triangle, b, c = elements.index.locate(x, y)
        self.inside = triangle < len(elements.cells)
        self._nodes = elements.cells[triangle[self.inside]].T
        self._weights = lagrange.values(elements.order, b[self.inside], c[self.inside])

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        found = np.full(self.inside.shape, np.nan, values.dtype)
        found[self.inside] = sum(w * values[at] for w, at in zip(self._weights, self._nodes, strict=False))
        return found


class Surfaces:
    """Points at equal steps of the straight-field-line angle, on closed surfaces that the mesh holds whole.

    They are found in the plane whose polar coordinates are r and that angle, so no equilibrium is needed.
    """

    def __init__(
        self, radius: Array, angle: Array, cells: NDArray[Any], order: int, most_angles: int = _MOST_ANGLES
    ) -> None:
        places = np.where(radius > 0, radius * np.exp(1j * angle), 0)
        elements = Elements(places.real, places.imag, cells, order)
        self.radii: Array = np.empty(0)
        if elements.index is None:
            return
        reached, spacing = radius[elements.cells], elements.triangles.spacing / order
        low, high = reached.min(), reached.max()
        radii = np.linspace(low, high, min(math.ceil(2 * (high - low) / spacing), _MOST_SURFACES) + 2)[1:-1]
        count = min(2 ** math.ceil(math.log2(2 * math.pi * high / spacing)), most_angles)
        wanted = np.outer(radii, np.exp(2j * math.pi * np.arange(count) / count))
        # Elements are curved in this plane, but are searched as if straight: aim again, less the miss.
        aimed = 2 * wanted - Sampler(elements, wanted.real, wanted.imag)(places)
        self._sample = Sampler(elements, aimed.real, aimed.imag)
        self._whole = self._sample.inside.all(axis=1)
        self.radii = radii[self._whole]

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        """Indexed [surface, angle]."""
        return self._sample(values)[self._whole] if len(self.radii) else np.empty((0, 1), values.dtype)

    def harmonics(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.complex128]]:
        """The numbers m, and the factors of exp(-i m theta*), indexed [surface, m]."""
        factors = np.fft.fftshift(np.fft.ifft(self(values), axis=1), axes=1)
        return np.arange(factors.shape[1]) - factors.shape[1] // 2, factors

    def average(self, values: Array, major: Array) -> Array:
        """Over volume, which between two surfaces goes as R² d theta*. `major` is R at the nodes."""
        weights = self(major) ** 2
        return np.asarray((weights * self(values)).sum(axis=1) / weights.sum(axis=1))
