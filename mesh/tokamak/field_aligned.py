"""The field-aligned basis: radial splines times the poloidal harmonics near n q, sampled at the nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from motes.deck.errors import Problem
from motes.mesh.tokamak.places import NOBODY
from motes.mesh.tokamak.radial import SPAN, RadialSplines
from motes.mesh.tokamak.space import Array, Matrix, Space
from motes.mesh.tokamak.surfaces import wrapped

# A harmonic with fewer nodes to its wavelength would stand for others, which are not aligned with the field.
_NODES_PER_WAVE = 4
_CORE = 0.25  # of the outer radius. No mesh resolves a mode all the way to the axis.


class Harmonics(NamedTuple):
    """The basis of one toroidal mode. Its unknowns are numbered by spline, and then by harmonic."""

    lowest: Array  # each spline's first harmonic
    unknowns: Array  # [spline, harmonic from its lowest], or NOBODY
    unresolved: Array  # the radii of the splines outside the core that have lost their resonant harmonic

    @property
    def splines(self) -> Array:
        """That of each unknown."""
        return np.nonzero(self.unknowns != NOBODY)[0]

    def within(self, interval: int) -> tuple[int, Array]:
        """An interval's first harmonic, and its unknowns by [harmonic from that, spline]."""
        lowest, unknowns = self.lowest[interval : interval + SPAN], self.unknowns[interval : interval + SPAN]
        spline, step = np.nonzero(unknowns != NOBODY)
        if not spline.size:
            return 0, np.full((0, SPAN), NOBODY)
        harmonic = lowest[spline] + step
        table = np.full((np.ptp(harmonic) + 1, SPAN), NOBODY)
        table[harmonic - harmonic.min(), spline] = unknowns[spline, step]
        return int(harmonic.min()), table


def shortfalls(modes: Sequence[int], bases: Sequence[Harmonics]) -> Iterator[str]:
    """Warnings of modes that the mesh resolves only in part. One that it cannot hold at all is a fault."""
    for mode, basis in zip(modes, bases, strict=True):
        coarse = f"the mesh has fewer than {_NODES_PER_WAVE} nodes to a poloidal wavelength of n = {mode}"
        if not basis.splines.size:
            raise Problem(f"{coarse} at every radius; make it finer", "mesh")
        if basis.unresolved.size:
            where = f"between r = {basis.unresolved[0]:.2f} and {basis.unresolved[-1]:.2f}"
            yield f"{coarse} {where}, so the filter drops the mode there"


class Shells:
    """The nodes off the boundary, sorted by the interval of the splines that they lie in."""

    def __init__(self, space: Space, splines: RadialSplines, angle: Array) -> None:
        free = np.flatnonzero(~space.boundary)
        interval, values = splines.at(splines.radius[free])
        # Nodes with equally many triangles stay together, so the CPU foresees the length of their sums.
        order = np.lexsort((angle[free], np.bincount(space.cells.ravel())[free], interval))
        self.nodes, self.values, self.angle = free[order], values[order], angle[free[order]]
        cuts = np.searchsorted(interval[order], np.arange(len(splines.breaks)))
        self.intervals = [slice(*ends) for ends in pairwise(cuts.tolist())]
        self.centres = splines.centres
        corners = angle[space.triangles.corners]
        sides = np.abs(wrapped(corners - np.roll(corners, 1, axis=1)))
        # A corner on the wall may lie a hair beyond the last closed surface, where there is no angle.
        step = splines.typical(np.nan_to_num(np.fmax.reduce(sides, axis=1)) / space.order, splines.centres)
        self._highest = 2 * np.pi / (_NODES_PER_WAVE * step)
        under = (interval[:, None] + np.arange(SPAN)).ravel()
        self._highest[np.bincount(under, values.ravel() ** 2, splines.count) == 0] = -1
        # The end splines are alone in not vanishing at a wall, or on the axis, where only m = 0 may remain.
        self._highest[-1] = -1
        self._highest[0] = -1 if space.boundary[np.argmin(splines.radius)] else 0

    def harmonics(self, mode: int, width: int, safety_factor: Callable[[Array], Array]) -> Harmonics:
        resonant = np.rint(mode * safety_factor(self.centres)).astype(int)
        width = min(width, int(np.abs(resonant).max() + self._highest.max()) + 1)
        kept = np.abs(resonant[:, None] + np.arange(-width, width + 1)) <= self._highest[:, None]
        unknowns = np.where(kept, np.cumsum(kept).reshape(kept.shape) - 1, NOBODY)
        lost = ~kept[:, width] & (self._highest > 0) & (self.centres > _CORE * self.centres[-1])
        return Harmonics(resonant - width, unknowns, self.centres[lost])

    def blocks(self, harmonics: Harmonics) -> Iterator[tuple[slice, Array, Array]]:
        """For each interval: its nodes, its unknowns, and their basis functions by [node, unknown]."""
        for interval, nodes in enumerate(self.intervals):
            lowest, table = harmonics.within(interval)
            step, spline = np.nonzero(table != NOBODY)
            waves = np.vander(np.exp(-1j * self.angle[nodes]), len(table), increasing=True)
            waves *= np.exp(-1j * lowest * self.angle[nodes])[:, None]
            yield nodes, table[step, spline], waves.take(step, 1) * self.values[nodes].take(spline, 1)


class Reduction:
    """Matrices over the nodes of `Shells`, in the basis S of one mode. S is dense within an interval."""

    def __init__(self, shells: Shells, harmonics: Harmonics) -> None:
        self._blocks, self._size = list(shells.blocks(harmonics)), len(harmonics.splines)

    def both_sides(self, matrix: Matrix) -> Matrix:
        """S^H A S, for a real symmetric A."""
        parts = []
        for at, (nodes, unknowns, basis) in enumerate(self._blocks):
            rows = matrix[nodes]
            for others, other_unknowns, other_basis in self._blocks[at:]:
                if others.start > rows.indices.max(initial=-1):
                    break
                block = rows[:, others]
                coupled = np.flatnonzero(np.diff(block.indptr))
                product = (block[coupled] @ other_basis.view(float)).view(complex)
                entries = basis[coupled].conj().T @ product
                parts.append((unknowns, other_unknowns, entries / 2 if others is nodes else entries))
        half = _summed(parts, (self._size, self._size))
        return half + half.conj().T

    def left_side(self, matrix: Matrix) -> Matrix:
        """S^H A, for a real A of few columns."""
        parts = []
        for nodes, unknowns, basis in self._blocks:
            rows = matrix[nodes]
            columns = np.unique(rows.indices)
            parts.append((unknowns, columns, basis.conj().T @ rows[:, columns].toarray()))
        return _summed(parts, (self._size, matrix.shape[1]))


def _summed(parts: list[tuple[Array, Array, Array]], shape: tuple[int, int]) -> Matrix:
    """From dense blocks, each with its rows and columns."""
    rows = np.concatenate([np.repeat(own, len(others)) for own, others, _ in parts])
    columns = np.concatenate([np.tile(others, len(own)) for own, others, _ in parts])
    return sparse.csr_array((np.concatenate([block.ravel() for *_, block in parts]), (rows, columns)), shape)
