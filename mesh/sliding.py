"""The mesh's side of a moving window: everything on it falls back by one cell along x."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from motes.backend.device import Lattice, lattice_index
from motes.backend.marks import Flat, kernel
from motes.backend.vocabulary import atomic_add
from motes.comm.boxes import Boxes
from motes.comm.transfer import Side, Transfer
from motes.mesh.domain import Array, Domain
from motes.mesh.layers import Layer
from motes.mesh.yee import STAGGERED, YeeFields


def slider(domain: Domain, side: Side, scratch: Array) -> Callable[[], None]:
    """Collective. The array has a guard ahead of its own cells. All its guards are left stale.

    `scratch` is as large as a component, since a GPU cannot copy between arrays that overlap.
    """
    ahead = Boxes(side.boxes.lower, side.boxes.upper.copy())
    ahead.upper[:, 0] += (ahead.shapes > 0).all(axis=1)
    fetch = Transfer(domain.transports, side, side._replace(boxes=ahead), domain.grid.period, add=False)
    layer = math.prod(side.array.shape[2:])
    flat = [component.reshape(-1) for component in side.array if component[1:].size]
    moves = [(each[layer:], each[:-layer]) for each in flat]
    if domain.device.is_gpu:
        spare = scratch.reshape(-1)[: flat[0].size - layer] if flat else scratch
        moves = [half for source, target in moves for half in ((source, spare), (spare, target))]

    def slide() -> None:
        fetch()
        for source, target in moves:
            target[...] = source

    return slide


@kernel(atomic=True)
def _add_energy(point: int, weights: Flat, values: Flat, cells: Lattice, component: int, total: Flat) -> None:
    at, energy = lattice_index(point, cells), 0.0
    for number in range(6):
        energy += weights[6 * point + number] * np.float64(values[at + number * component]) ** 2
    if energy:
        atomic_add(total, 0, energy)


def _energy_meter(fields: YeeFields, side: int, unit: float, total: Flat) -> Callable[[], None]:
    """Of the fields in the cells that a wall is about to pass."""
    domain, grid = fields.domain, fields.domain.grid
    box = domain.box & grid.box.cut(0, grid.wall(0, side), grid.wall(0, side) + 2)
    if not box.size:
        return lambda: None
    later = box.shifted([-1] + [0] * (grid.dimensions - 1))
    shares = np.stack([grid.volumes(box, each) - grid.volumes(later, each) for each in STAGGERED], axis=-1)
    arguments = domain.device.upload(unit * np.abs(shares)), fields.values, domain.lattice(box)
    launch = domain.device.bind(_add_energy, *arguments, domain.layout.component, total)
    return lambda: launch(box.size)


class SlidingFields:
    """The energies of the fields that leave and that enter the box go to the two totals."""

    def __init__(
        self, fields: YeeFields, layers: Sequence[Layer], scratch: Array, unit: float, totals: Sequence[Flat]
    ) -> None:
        domain = fields.domain
        (front,) = (layer.whole.lower[0] for layer in layers if (layer.axis, layer.side) == (0, 1))
        self._work = [
            *(_energy_meter(fields, side, unit, total) for side, total in enumerate(totals)),
            # A layer holds charge, as a conductor's face does. That must stay with it, and not enter the box.
            *fields.divergence_pushers(front),
            slider(domain, domain.own_side(fields.values), scratch),
            *(slider(domain, layer.memory, scratch) for layer in layers),
        ]

    def __call__(self) -> None:
        """Collective. The guards are left stale."""
        for work in self._work:
            work()
