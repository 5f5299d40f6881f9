"""The potential of a charge between any walls, by fast transforms over all ranks.

A potential is in units of c dt times the field's, so E is minus the Courant number times its difference.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from motes.backend.marks import Flat, Vector, kernel
from motes.comm.boxes import Box, Boxes
from motes.comm.decomposition import THINNEST, pencils
from motes.comm.transfer import Side, Transfer
from motes.mesh import green
from motes.mesh.domain import Array, Domain, Layout
from motes.mesh.grid import Grid
from motes.mesh.transforms import End, Line

Ends = list[tuple[End, End]]

_BY_IMAGE: dict[int, End] = {-1: "conductor", 0: "open", 1: "insulating"}
_SLAB = 1 << 16  # values that the CPU transforms at once, so that they stay in its cache
_FEWEST_LINES = 8  # which its transforms take side by side


def ends_of(grid: Grid) -> Ends:
    """A wall that is no mirror opens on free space, at the end of its margin."""
    return [
        ("periodic", "periodic") if wraps else (_BY_IMAGE[lower], _BY_IMAGE[upper])
        for wraps, (lower, upper) in zip(grid.periodic, grid.images, strict=True)
    ]


def is_closed(grid: Grid) -> bool:
    """Whether no field line can leave, so that the box cannot hold a net charge."""
    return not any(end in ("conductor", "open") for pair in ends_of(grid) for end in pair)


def lines_of(grid: Grid, guards: int, ends: Ends | None = None) -> list[Line]:
    return [Line(axis, grid.cells[axis], pair, guards) for axis, pair in enumerate(ends or ends_of(grid))]


def poisson_bytes(grid: Grid, guards: int, ranks: int) -> int:
    """An estimate for the busiest rank. One that has whole lines cannot have less than one."""
    lines, total, scratch = lines_of(grid, guards), 0.0, 0.0
    lengths = [float(len(line.sources)) for line in lines]
    stages = [(line, line.coefficients) for line in lines[:-1]] + [
        (line, line.reached) for line in reversed(lines)
    ]
    for line, new_range in stages:
        count = math.prod(lengths) / lengths[line.axis]
        count /= max(1, min(ranks, count / THINNEST ** (len(lines) - 1)))
        # A transfer has a target, and a buffer at each end.
        total += count * (len(new_range) + 3 * lengths[line.axis] * (ranks > 1))
        total += count * len(line.frequencies) * (line is lines[-1])
        scratch, lengths[line.axis] = max(scratch, 3 * count * line.period), len(new_range)
    return round(8 * (total + scratch))


def _own_between(domain: Domain, walls: Box, halved: Sequence[Sequence[bool]]) -> Array:
    """1 for the own nodes from `walls.lower` to `walls.upper`, but a half on some of those two."""
    factors = []
    for axis, ends in enumerate(zip(walls.lower, walls.upper, strict=True)):
        nodes = np.arange(domain.padded.lower[axis], domain.padded.upper[axis])
        first, stop = max(domain.box.lower[axis], ends[0]), min(domain.box.upper[axis], ends[1] + 1)
        factors.append(
            ((first <= nodes) & (nodes < stop)) / (1 + np.isin(nodes, np.compress(halved[axis], ends)))
        )
    return np.asarray(np.prod(np.broadcast_arrays(*np.ix_(*factors)), axis=0)[None])


def node_volumes(domain: Domain) -> Array:
    """On the host, in cells, and 0 in the guards. A node on a mirror stands for half a cell."""
    grid = domain.grid
    return _own_between(
        domain, grid.box.grown(0, -1), [[bool(each) for each in pair] for pair in grid.images]
    )


def share_in_box(domain: Domain) -> Array:
    """The same for the share of a node's volume that lies between the walls."""
    grid = domain.grid
    return _own_between(domain, grid.interior, [[end == "open" for end in pair] for pair in ends_of(grid)])


def _box(ranges: Sequence[range]) -> Box:
    return Box(tuple(each.start for each in ranges), tuple(each.stop for each in ranges))


class Poisson:
    """Each call gives `potential`, guards included, from the own nodes of `charge`. Collective.

    Conductors are grounded. In a closed box the mean charge is left out. The potential is in double
    precision, since E is a small difference of it.
    """

    def __init__(
        self, domain: Domain, charge: Array, strengths: Sequence[float], ends: Ends | None = None
    ) -> None:
        """`strengths` multiply the second difference along each axis."""
        self._domain, self._steps = domain, list[Callable[[], None]]()
        *lines, last = every = lines_of(domain.grid, domain.guards, ends)
        ranges = [line.sources for line in every]
        side = (
            Side(domain.own(charge), domain.box, domain.boxes)
            if domain.ranks.size == 1
            else domain.own_side(charge)
        )
        for line in lines:
            side = self._along(line, side, ranges, line.coefficients, line.forward)
        response = self._response(every, strengths, self._pencils(ranges, last)[domain.ranks.rank])
        side = self._along(last, side, ranges, last.reached, last.convolve, response)
        for line in reversed(lines):
            side = self._along(line, side, ranges, line.reached, line.inverse)
        self.potential = self._shared_out(side, domain.boxes.grown(domain.guards)).array

    def __call__(self) -> None:
        for step in self._steps:
            step()

    def _pencils(self, ranges: Sequence[range], line: Line) -> Boxes:
        return pencils(_box(ranges), self._domain.ranks.size, line.axis)

    def _empty(self, boxes: Boxes, dtype: np.dtype[np.floating] | type) -> Side:
        held = boxes[self._domain.ranks.rank]
        return Side(self._domain.device.shaped_zeros((1, *held.shape), dtype), held, boxes)

    def _shared_out(self, source: Side, boxes: Boxes) -> Side:
        if self._domain.ranks.size == 1:
            return source
        target = self._empty(boxes, source.array.dtype)
        no_period = (0,) * self._domain.grid.dimensions
        self._steps.append(Transfer(self._domain.transports, source, target, no_period, add=False))
        return target

    def _along(
        self,
        line: Line,
        source: Side,
        ranges: list[range],
        new_range: range,
        transform: Callable[..., None],
        *more: Array,
    ) -> Side:
        """Give each rank whole lines, and transform them. `ranges` follows the extent of the whole."""
        source = self._shared_out(source, self._pencils(ranges, line))
        ranges[line.axis] = new_range
        target, device = self._empty(self._pencils(ranges, line), np.float64), self._domain.device
        arrays, shape = (source.array, target.array, *more), target.held.shape
        if len(shape) == 1 and target.held.size:
            self._steps.append(partial(transform, device, *arrays))
        elif target.held.size:
            across = int(line.axis == 0)

            def work(slab: slice) -> None:
                transform(device, *(each[(slice(None),) * (1 + across) + (slab,)] for each in arrays))

            layer = target.held.size // shape[across] // shape[line.axis] * line.period
            grain = max(_SLAB // layer, _FEWEST_LINES if len(shape) == 2 else 1)
            self._steps.append(partial(device.in_slabs, work, shape[across], grain))
        return target

    def _response(self, lines: Sequence[Line], strengths: Sequence[float], held: Box) -> Array:
        *others, last = lines
        response = np.zeros((1, *held.shape[:-1], len(last.frequencies)))
        if held.size:
            wanted = [
                line.frequencies_of(range(held.lower[line.axis], held.upper[line.axis])) for line in others
            ]
            factors = green.response(lines, strengths, [*wanted, np.array(last.frequencies[last.present])])
            response[0, ..., last.present] = factors * np.prod([line.images for line in lines])
        return self._domain.device.upload(response)


@kernel()
def _descend(at: int, potential: Flat, electric: Flat, layout: Layout, courant: Vector) -> None:
    for axis in range(3):
        drop = potential[at] - potential[at + layout.strides[axis]]
        electric[at + axis * layout.component] = courant[axis] * drop


def field_of(domain: Domain, potential: Array, electric: Array, courant: Vector) -> Callable[[], None]:
    """Sets E to minus the gradient, in all but the last layer of guards."""
    arguments = potential, electric, domain.layout, courant
    return domain.device.bind(_descend, *arguments, over=domain.lattice(domain.padded.grown(0, -1)))
