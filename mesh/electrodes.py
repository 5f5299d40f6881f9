"""The potential that conducting walls make in an empty box."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from motes.mesh.domain import Array, Domain
from motes.mesh.images import ON_NODES, reflector
from motes.mesh.poisson import Ends, Poisson, ends_of


def _conductors(domain: Domain) -> Iterator[tuple[int, int, Array, Array]]:
    """Each one's number and axis, and where in the padded box its nodes and their neighbours within lie."""
    grid = domain.grid
    nodes = np.ix_(*map(np.arange, domain.padded.lower, domain.padded.upper))
    for axis, ends in enumerate(ends_of(grid)):
        for side, end in enumerate(ends):
            if end == "conductor":
                depth = grid.cells[axis] - 1 - nodes[axis] if side else nodes[axis]
                yield 2 * axis + side, axis, depth == 0, depth == 1


def vacuum_potentials(
    domain: Domain, strengths: Sequence[float], cases: Sequence[Mapping[int, float]]
) -> Array:
    """A component for each case, which gives potentials by the walls' numbers; the rest are grounded.

    Towards open space the conductors go on for ever, so no field points that way. Collective.
    """
    device, shape = domain.device, (1, *domain.padded.shape)
    result = device.shaped_zeros((len(cases), *shape[1:]), np.float64)
    if not cases:
        return result
    ends: Ends = [
        ("insulating" if lower == "open" else lower, "insulating" if upper == "open" else upper)
        for lower, upper in ends_of(domain.grid)
    ]
    charge = device.shaped_zeros(shape, np.float64)
    solve = Poisson(domain, charge, strengths, ends)
    reflect = reflector(domain, solve.potential, ON_NODES)
    for case, potential in zip(cases, result, strict=True):
        source, on_walls, walls = np.zeros((3, *shape))
        for number, axis, on_wall, beside in _conductors(domain):
            # To the node beside it, a wall's potential is a charge.
            source += beside * strengths[axis] * case.get(number, 0.0)
            on_walls += on_wall * case.get(number, 0.0)
            walls += on_wall
        charge[...] = device.upload(source)
        solve()
        solve.potential += device.upload(on_walls / walls.clip(min=1))  # where two meet, their mean
        reflect()
        potential[...] = solve.potential[0]
    return result
