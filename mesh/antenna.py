"""A sheet of magnetic current that launches a wave through an absorbing wall.

On either side such a sheet sets the tangential E, whatever the wave's angle, and other waves pass through it.
It moves no electric charge. Shared between the two planes of B beside a plane of nodes, it gives exactly the
stated field on the Yee grid too. The half that it sends outward dies in the layer.
"""

from __future__ import annotations

from collections.abc import Callable

from motes.mesh.domain import Array
from motes.mesh.grid import AXES, Points
from motes.mesh.layers import across
from motes.mesh.yee import YeeFields, stagger

STANDOFF = 2  # cells beyond the wall, where no particle feels the sheet itself

Signal = Callable[[float], Array]  # of time: values that broadcast to the points, on the device
Wave = Callable[[int, Points], Signal]  # a component of E at some points


class Antenna:
    def __init__(self, fields: YeeFields, axis: int, side: int, wave: Wave, unit: float) -> None:
        """`unit` is the mesh's unit of E, in the wave's."""
        domain, grid, outward = fields.domain, fields.domain.grid, 2 * side - 1
        node = grid.wall(axis, side) + outward * STANDOFF
        box = grid.evolving_in(domain.box) & grid.box.cut(axis, node - 1, node + 1)
        self._drives: list[tuple[Array, float, Signal]] = []
        pair = across(axis)
        for electric, magnetic, sign in ((*pair, -outward), (*pair[::-1], outward)) if box.size else ():
            points = grid.points(box, stagger(electric, grid.dimensions))
            points[AXES[axis]] = grid.coordinate(axis, node)
            factor = sign * fields.courant[axis] / unit
            self._drives.append((domain.part(fields.magnetic[magnetic], box), factor, wave(electric, points)))

    def emit(self, time: float) -> None:
        """Into the advance of B that is centred on this time."""
        for magnetic, factor, signal in self._drives:
            magnetic += factor * signal(time)
