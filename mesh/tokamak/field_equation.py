"""The matrices of quasi-neutrality with adiabatic electrons, on the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from motes.mesh.tokamak.equilibrium import Equilibrium
from motes.mesh.tokamak.profiles import Profiles
from motes.mesh.tokamak.radial import RadialSplines
from motes.mesh.tokamak.space import Array, Matrix, Space

# Basis functions that coincide at the nodes would make the matrix singular. No charge drives their
# difference, and it adds nothing to the potential, so any small share of the diagonal settles it.
_NUDGE = 1e-13
_SHELLS = 32  # to an interval of the splines


class Average(NamedTuple):
    """The flux-surface average is Z z, with Z the splines at the nodes, and `gram` z = `coupling`^H Phi."""

    coupling: Matrix  # Me Z, over the closed triangles
    gram: Matrix  # Z^T Me Z
    splines: RadialSplines
    radii: Array  # of thin shells
    volumes: Array


class Terms(NamedTuple):
    """Integrals over the volume, in any basis."""

    electrons: Matrix  # of (n / T_e) N_i N_j
    ions: Matrix | float | None  # of (n / T_i) N_i N_j, or its ratio to `electrons`; None without Pade's form
    polarisation: Matrix  # of (n / B^2) grad N_i . grad N_j

    def mapped(self, change: Callable[[Matrix], Matrix]) -> Terms:
        return Terms(*(change(each) if sparse.issparse(each) else each for each in self))

    def matrix(self, average: Average | None) -> Matrix:
        """Its unknowns are the potential, then Pade's auxiliary field, then the average's coefficients."""
        if self.ions is None:
            blocks = [[self.electrons + self.polarisation]]
        else:
            ions = self.ions if sparse.issparse(self.ions) else self.ions * self.electrons
            blocks = [[self.electrons + ions, -ions], [-ions, ions + self.polarisation]]
        if average:
            rest = [None] * (len(blocks) - 1)
            blocks = [[*row, last] for row, last in zip(blocks, [-average.coupling, *rest], strict=True)]
            blocks.append([-average.coupling.conj().T, *rest, average.gram])
        whole = sparse.block_array(blocks, format="csr")
        diagonal = whole.diagonal().real
        return whole + sparse.diags_array(np.where(diagonal > 0, _NUDGE * diagonal, 1.0))


class Plasma:
    """The background at the quadrature points, and the splines over its closed surfaces if there are any."""

    def __init__(self, space: Space, equilibrium: Equilibrium, profiles: Profiles, spacing: float) -> None:
        self._space, self._equilibrium, self._profiles = space, equilibrium, profiles
        radius = equilibrium.radius(*space.nodes.T)
        # The square is smooth on the axis.
        self._radius = np.sqrt(np.maximum(space.at_points(radius**2), 0))
        self._circumference = 2 * np.pi * space.at_points(space.nodes[:, 0])
        self._density = profiles.density(self._radius) * self._circumference
        self.volume = float(space.measure(self._circumference).sum())
        # Whole triangles are closed or open. Nodes on a separatrix, or on its legs, could go either way.
        self.closed = equilibrium.label(*space.triangles.centres.T) < equilibrium.reach
        self.splines = None
        if self.closed.any():
            self.splines = RadialSplines(space, self.closed, radius, spacing / equilibrium.minor_radius)

    def terms(self, *, pade: bool) -> Terms:
        space, profiles, density = self._space, self._profiles, self._density
        electron, ion = profiles.electron_temperature(self._radius), profiles.ion_temperature(self._radius)
        ions: Matrix | float | None = None
        if pade:
            ratio = electron / ion
            ions = float(ratio.max()) if np.ptp(ratio) < 1e-14 * ratio.max() else space.mass(density / ion)
        field = space.at_points(self._equilibrium.field_strength(*space.nodes.T))
        return Terms(space.mass(density / electron), ions, space.stiffness(density / field**2))

    def average(self) -> Average | None:
        if self.splines is None:
            return None
        weight = self.closed[:, None] * self._density / self._profiles.electron_temperature(self._radius)
        nodal, breaks = self.splines.nodal(), self.splines.breaks
        coupling = self._space.mass(weight) @ nodal
        volumes = self._space.measure(self.closed[:, None] * self._circumference)
        span = breaks[0], breaks[-1]
        shells, edges = np.histogram(self._radius, _SHELLS * len(breaks), span, weights=volumes)
        return Average(coupling, nodal.T @ coupling, self.splines, (edges[1:] + edges[:-1]) / 2, shells)
