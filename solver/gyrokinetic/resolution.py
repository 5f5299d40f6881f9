"""Whether the mesh resolves the highest toroidal mode, on the surface halfway through its closed part."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from motes.deck.expression import Array
from motes.deck.gyrokinetic import GyrokineticDeck
from motes.mesh.tokamak.box_index import BoxIndex
from motes.mesh.tokamak.equilibrium import Equilibrium
from motes.mesh.tokamak.triangles import Triangles

_FEWEST, _ADVISED = 6, 10  # nodes per poloidal wavelength
_BETWEEN_RATIONALS = 2  # nodes
_SLACK = 1.02  # A ring holds a whole number of vertices.
_SAMPLES = 256


@dataclass(frozen=True)
class Resolution:
    deck: GyrokineticDeck
    radius: float
    safety_factor: float
    wavenumber: float  # k_theta rho
    usual: float  # nodes per poloidal wavelength, on average
    least: float  # and where they are fewest
    crowding: float  # rational surfaces per node

    @classmethod
    def of(
        cls,
        deck: GyrokineticDeck,
        equilibrium: Equilibrium,
        triangles: Triangles,
        index: BoxIndex,
        radii: tuple[float, float],
    ) -> Resolution | None:
        """None if there is no wave, or no such surface."""
        mode, order = max(deck.fields.toroidal_modes), deck.mesh.order
        width = min(radii[1], equilibrium.closed_radius) - radii[0]
        if mode == 0 or width <= 0:
            return None
        pair = radii[0] + width * np.array([0.5, 0.501])
        points, further = (np.column_stack(equilibrium.surface(radius, _SAMPLES)) for radius in pair)
        found = index.locate(*points.T)[0]
        meshed = found < len(triangles.corners)
        if not meshed.any():
            return None
        corners = triangles.vertices[triangles.corners[found[meshed]]]
        steps = (np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0))[meshed] / 2
        lengths = np.hypot(*steps.T)
        along = steps / lengths[:, None]
        across = along[:, ::-1] * [1, -1]
        factor, next_factor = np.abs(equilibrium.safety_factor(pair))
        # Equal steps of theta* hold equal numbers of waves.
        wavelengths = lengths * _SAMPLES / (mode * factor)
        nodes = order * wavelengths / _extent(corners, along)
        gaps = np.sum((further - points)[meshed] * across, axis=1)
        crowding = mode * abs(next_factor - factor) * np.mean(_extent(corners, across) / gaps) / order
        least = float(np.quantile(nodes, 0.05))
        return cls(deck, pair[0], factor, 2 * np.pi / wavelengths.mean(), nodes.mean(), least, crowding)

    def check(self) -> None:
        if self.usual * _SLACK < _FEWEST:
            fault = f"the mesh is too coarse for the mode {self._mode}: it has {self._nodes}"
            need = f"{_FEWEST} are needed and {_ADVISED} advised, so {self._remedy(self._shortfall)}"
            raise self.deck.error("mesh.file" if self.deck.mesh.file else "mesh.spacing", f"{fault}; {need}")

    @property
    def fact(self) -> tuple[str, str]:
        scales = f"|q| = {self.safety_factor:.3g}, local k_theta rho = {self.wavenumber:.3g}"
        return f"mode {self._mode}", f"{scales} and {self._nodes}"

    @property
    def warnings(self) -> list[str]:
        rational = (
            f"{1 / max(self.crowding, 1e-9):.2g} nodes between rational surfaces at r = {self.radius:.3g}"
        )
        faults = (self._nodes, self._shortfall), (rational, self.crowding * _BETWEEN_RATIONALS)
        return [
            f"The mode {self._mode} has only {words}, so it may grow too slowly: {self._remedy(shortfall)}."
            for words, shortfall in faults
            if shortfall > _SLACK
        ]

    @property
    def _mode(self) -> str:
        return f"n = {max(self.deck.fields.toroidal_modes)}"

    @property
    def _nodes(self) -> str:
        shortest = f"{self.least:.3g} where it is shortest"
        return f"{self.usual:.3g} nodes per poloidal wavelength at r = {self.radius:.3g} ({shortest})"

    @property
    def _shortfall(self) -> float:
        return max(_ADVISED / self.usual, _FEWEST / self.least)

    def _remedy(self, shortfall: float) -> str:
        mesh = self.deck.mesh
        finer = f"refine the mesh {shortfall:.2g} times"
        if mesh.spacing:
            finer = f"set mesh.spacing to {mesh.spacing / (shortfall * _SLACK):.3g} or less"
        return finer + ", or raise mesh.order" * (mesh.order < 3)


def _extent(corners: Array, directions: Array) -> Array:
    return np.asarray(np.ptp(np.sum(corners * directions[:, None], axis=2), axis=1))
