"""The matrices of quasi-neutrality with adiabatic electrons, on the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from motes.mesh.tokamak.equilibrium import Equilibrium
from motes.mesh.tokamak.profiles import Profiles
from motes.mesh.tokamak.space import Array, Matrix, Space

# Basis functions that coincide at the nodes would make the matrix singular. No charge drives their
# difference, and it adds nothing to the potential, so any small share of the diagonal settles it.
_NUDGE = 1e-13


class Average(NamedTuple):
    """The flux-surface average is Z z, with Z the splines at the nodes, and `gram` z = `coupling`^H Phi."""

    coupling: Matrix  # Me Z
    gram: Matrix  # Z^T Me Z


class Terms(NamedTuple):
    """Integrals over the volume, in any basis."""

    electrons: Matrix  # of (n / T_e) N_i N_j
    ions: Matrix | float | None  # of (n / T_i) N_i N_j, or its ratio to `electrons`; None without Pade's form
    polarisation: Matrix  # of (n / B^2) grad N_i . grad N_j

    @classmethod
    def of(
        cls, space: Space, equilibrium: Equilibrium, profiles: Profiles, radius: Array, *, pade: bool
    ) -> Terms:
        """`radius` is that of the quadrature points."""
        density = profiles.density(radius) * circumference(space)
        electron, ion = profiles.electron_temperature(radius), profiles.ion_temperature(radius)
        ions: Matrix | float | None = None
        if pade:
            ratio = electron / ion
            ions = float(ratio.max()) if np.ptp(ratio) < 1e-14 * ratio.max() else space.mass(density / ion)
        field = space.at_points(equilibrium.field_strength(*space.nodes.T))
        return cls(space.mass(density / electron), ions, space.stiffness(density / field**2))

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


def circumference(space: Space) -> Array:
    """The weight that makes an integral one over the volume."""
    return 2 * np.pi * space.at_points(space.nodes[:, 0])
