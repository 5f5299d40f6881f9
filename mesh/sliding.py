"""Moving mesh arrays back by one cell along x, as a window moves on."""

from __future__ import annotations

from collections.abc import Callable

from motes.comm.boxes import Boxes
from motes.comm.transfer import Side, Transfer
from motes.mesh.domain import Array, Domain


def slider(domain: Domain, side: Side, scratch: Array) -> Callable[[], None]:
    """Collective. The array has a guard ahead of its own cells. Its other guards are left stale.

    `scratch` is as large as a component. A GPU cannot copy between arrays that overlap.
    """
    ahead = Boxes(side.boxes.lower, side.boxes.upper.copy())
    ahead.upper[:, 0] += (ahead.shapes > 0).all(axis=1)
    fetch = Transfer(domain.transports, side, side._replace(boxes=ahead), domain.grid.period, add=False)
    moves = [(component[1:], component[:-1]) for component in side.array if component[1:].size]
    spare = scratch.reshape(-1)[: moves[0][0].size].reshape(moves[0][0].shape) if moves else scratch

    def slide() -> None:
        fetch()
        for source, target in moves:
            spare[...] = source
            target[...] = spare

    return slide
