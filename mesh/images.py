"""Conducting and insulating walls as mirrors: what lies beyond one is the image of what lies within.

A quantity on the nodes (rho, phi, tangential E and J, normal B) has the sign of the wall's image charge, and
one between them has the other. An odd one on the nodes is odd about its value on the wall.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from motes.backend.device import Lattice
from motes.backend.marks import Flat, Kernel, helper, kernel
from motes.mesh.domain import Array, Domain

Staggers = Sequence[Sequence[float]]  # by component and axis, not zero between the nodes
ON_NODES: Staggers = ((0, 0, 0),)


class Plane(NamedTuple):
    """The nodes of a mirror, in one rank's padded arrays."""

    axis: int
    side: int
    image: int
    nodes: Lattice
    outward: int  # the step to the next node beyond
    beyond: int  # layers of nodes


class _Mirror(NamedTuple):
    components: int
    component: int  # the step from one to the next
    staggered: int  # a bit for each
    image: int
    side: int
    outward: int
    beyond: int


def planes(domain: Domain, *, ends: bool = False) -> Iterator[Plane]:
    """With `ends`, also the last nodes of the margins, whose image is 0."""
    grid, padded = domain.grid, domain.padded
    for axis, images in enumerate(grid.images):
        for side, node in enumerate(() if grid.periodic[axis] else (0, grid.cells[axis] - 1)):
            layers = node - padded.lower[axis], padded.upper[axis] - 1 - node
            if (images[side] or ends) and min(layers) >= 0:
                nodes = domain.lattice(padded.cut(axis, node, node + 1))
                outward = (2 * side - 1) * domain.layout.strides[axis]
                yield Plane(axis, side, images[side], nodes, outward, layers[side])


@helper
def _pair(wall: int, layer: int, half: int, mirror: _Mirror) -> tuple[int, int]:
    """A point beyond the wall and its image. One between two nodes has the index of the lower."""
    beyond = layer + 1 - half * mirror.side
    return wall + beyond * mirror.outward, wall - (2 * layer + 2 - half - beyond) * mirror.outward


@kernel()
def _reflect(at: int, values: Flat, mirror: _Mirror) -> None:
    for component in range(mirror.components):
        wall, half = at + component * mirror.component, (mirror.staggered >> component) & 1
        odd = (mirror.image < 0) != (half == 1)
        about = 2.0 * values[wall] if odd and not half else 0.0
        for layer in range(mirror.beyond + half * mirror.side):
            outer, inner = _pair(wall, layer, half, mirror)
            values[outer] = about - values[inner] if odd else values[inner]


@kernel()
def _fold(at: int, values: Flat, mirror: _Mirror) -> None:
    for component in range(mirror.components):
        wall, half = at + component * mirror.component, (mirror.staggered >> component) & 1
        odd = (mirror.image < 0) != (half == 1)
        for layer in range(mirror.beyond + half * mirror.side):
            outer, inner = _pair(wall, layer, half, mirror)
            values[inner] += -values[outer] if odd else values[outer]
            if odd and not half:
                values[wall] += 2.0 * values[outer]
            values[outer] = 0.0
        if not half:
            values[wall] *= 2.0


def _at_each_mirror(work: Kernel, domain: Domain, array: Array, staggers: Staggers) -> Callable[[], None]:
    launches = []
    for plane in planes(domain):
        bits = sum(bool(each[plane.axis]) << number for number, each in enumerate(staggers))
        mirror = _Mirror(
            len(staggers), domain.layout.component, bits, plane.image, plane.side, plane.outward, plane.beyond
        )
        launches.append(domain.device.bind(work, array, mirror, over=plane.nodes))

    def run() -> None:
        for launch in launches:
            launch()

    return run


def reflector(domain: Domain, array: Array, staggers: Staggers) -> Callable[[], None]:
    """Fills what lies beyond the mirrors. To be called after the guards within the box are filled."""
    return _at_each_mirror(_reflect, domain, array, staggers)


def folder(domain: Domain, array: Array, staggers: Staggers) -> Callable[[], None]:
    """Brings back what was deposited beyond the mirrors. To be called once, before the guards are summed.

    A node on a mirror stands for half a cell, and is left with the density in that half. On a conductor
    that is the part of a particle which its image has cancelled, so the trapezoid rule gives all the charge.
    """
    return _at_each_mirror(_fold, domain, array, staggers)
