"""The whole Cartesian grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.comm.boxes import Box, Index

if TYPE_CHECKING:  # or the compiler cache would take every edit of the deck's code for one of the kernels
    from motes.deck.grid import Grid as StatedGrid

AXES = "xyz"
Points = dict[str, NDArray[np.float64]]  # coordinates by axis name, which broadcast together


class Edge(NamedTuple):
    """A wall, as the mesh sees it."""

    image: int  # the sign of a charge's image, or 0 if the wall is no mirror
    margin: int  # cells beyond it


_MIRRORS = {"conductor": Edge(-1, 0), "insulating": Edge(1, 0)}


@dataclass(frozen=True)
class Grid:
    """All the cells that are stored, with node i at the lower corner of cell i.

    Between walls there are more than the deck states: a margin beyond each wall that is no mirror, and one
    last cell, for the sake of its node. Ranks own these cells as they do any other.
    """

    cells: tuple[int, ...]
    lower: tuple[float, ...]  # of node 0, before a window has moved
    spacing: tuple[float, ...]
    edges: tuple[tuple[Edge, Edge] | None, ...] = (None, None, None)  # None along a periodic axis
    travelled: int = 0  # cells along x, in a moving window

    @classmethod
    def of(cls, stated: StatedGrid, margin: int) -> Grid:
        """`margin` is the number of cells beyond an absorbing or an open wall."""
        cells, lower, edges = list(stated.cells), list(stated.lower), list(cls.edges)
        for axis, walls in enumerate(stated.walls):
            if not stated.periodic[axis]:
                below, above = (_MIRRORS.get(wall.kind, Edge(0, margin)) for wall in walls)
                cells[axis] += below.margin + above.margin + 1
                lower[axis] -= below.margin * stated.spacing[axis]
                edges[axis] = below, above
        return cls(tuple(cells), tuple(lower), stated.spacing, tuple(edges))

    @property
    def periodic(self) -> tuple[bool, ...]:
        return tuple(pair is None for pair in self.edges[: self.dimensions])

    @property
    def period(self) -> Index:
        """As transfers take it: 0 between walls."""
        return tuple(cells * wraps for cells, wraps in zip(self.cells, self.periodic, strict=True))

    @property
    def images(self) -> list[tuple[int, int]]:
        """By axis and side."""
        return [(pair[0].image, pair[1].image) if pair else (0, 0) for pair in self.edges[: self.dimensions]]

    @cached_property
    def interior(self) -> Box:
        """The deck's cells, which hold the particles. The walls lie on the nodes `lower` and `upper`."""
        box = self.box
        for axis, pair in enumerate(self.edges):
            if pair:
                box = box.cut(axis, pair[0].margin, self.cells[axis] - 1 - pair[1].margin)
        return box

    def evolving_in(self, box: Box) -> Box:
        """Without the outermost cells of the margins, whose fields stay as they began and so reflect."""
        for axis, pair in enumerate(self.edges):
            if pair:
                first = max(box.lower[axis], 1) if pair[0].margin else box.lower[axis]
                stop = min(box.upper[axis], self.cells[axis] - 1) if pair[1].margin else box.upper[axis]
                box = box.cut(axis, first, stop)
        return box

    def wall(self, axis: int, side: int) -> int:
        """The node that it lies on."""
        return (self.interior.lower, self.interior.upper)[side][axis]

    def volumes(self, box: Box, stagger: Sequence[float]) -> NDArray[np.float64]:
        """For each point of a component in a box, the share of its cell that lies between the walls."""
        shares = np.ones(box.shape)
        for axis, nodes in enumerate(np.ix_(*map(np.arange, box.lower, box.upper))):
            if not self.periodic[axis]:
                place = nodes + 0.5 * bool(stagger[axis])
                shares *= (np.minimum(place - self.wall(axis, 0), self.wall(axis, 1) - place) + 0.5).clip(
                    0, 1
                )
        return shares

    def inside(self, stagger: Sequence[float], *, on_walls: bool) -> Box:
        """The points of a component that lie between the walls, with or without those that lie on one."""
        box = self.interior
        for axis, wraps in enumerate(self.periodic):
            if not wraps and not stagger[axis]:
                box = box.cut(axis, box.lower[axis] + (not on_walls), box.upper[axis] + on_walls)
        return box

    @property
    def dimensions(self) -> int:
        return len(self.cells)

    @property
    def box(self) -> Box:
        return Box.of_shape(self.cells)

    def coordinate(self, axis: int, position: NDArray[np.float64] | float) -> NDArray[np.float64]:
        """From a position that is measured in cells."""
        return np.asarray(
            self.lower[axis] + self.spacing[axis] * (position + (0 if axis else self.travelled))
        )

    def at(self, positions: Sequence[NDArray[np.float64] | float]) -> Points:
        return {AXES[axis]: self.coordinate(axis, position) for axis, position in enumerate(positions)}

    def points(self, box: Box, stagger: Sequence[float]) -> Points:
        """A point in each cell of the box, as arrays that broadcast to its shape."""
        axes = zip(box.lower, box.upper, stagger, strict=False)
        return self.at(np.ix_(*(np.arange(low, high) + float(shift) for low, high, shift in axes)))
