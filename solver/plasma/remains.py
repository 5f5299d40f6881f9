"""The charge of absorbed particles, where no conductor takes it away."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from motes.backend.marks import Flat, kernel
from motes.deck.walls import WALL_NAMES, Wall
from motes.mesh.domain import Array
from motes.mesh.images import ON_NODES, folder
from motes.mesh.poisson import node_volumes
from motes.solver.ledger import LOSS

if TYPE_CHECKING:
    from motes.solver.plasma.plasma import Plasma

_STAYS, _ESCAPES = 0, 1
_DESTINY = {"insulating": _STAYS, "absorbing": _STAYS, "open": _ESCAPES}


@kernel()
def _move(at: int, target: Flat, source: Flat) -> None:
    target[at] += source[at]
    source[at] = 0.0


class Remains:
    """On an insulating or absorbing wall it joins the background. Through an open one it leaves the field.

    An injected particle counts as one of the opposite charge that is absorbed.
    """

    def __init__(self, plasma: Plasma, walls: Mapping[int, Wall]) -> None:
        self._ledger, self._units = plasma.ledger, plasma.units
        domain, species = plasma.domain, plasma.deck.species
        fed = {each.inject.wall for each in species.values() if each.inject}
        destiny = {
            number: _DESTINY[wall.kind]
            for number, wall in walls.items()
            if wall.kind in _DESTINY
            and (WALL_NAMES[number] in fed or any(wall.particles[name] == "absorb" for name in species))
        }
        self.mesh_of = tuple(destiny.get(number, -1) for number in range(len(WALL_NAMES)))
        self.meshes = domain.zeros(max(self.mesh_of) + 1) if destiny else plasma.background
        self._escapes = _ESCAPES in self.mesh_of
        if self._escapes:
            self._ledger.open("lost_potential_energy", LOSS)
            self._volumes = domain.device.upload(node_volumes(domain))
        self._work: list[Callable[[], None]] = []
        if destiny:
            self._work = [
                folder(domain, self.meshes, [*ON_NODES] * len(self.meshes)),
                domain.halo_add(self.meshes),
            ]
        for number in (number for number, mesh in destiny.items() if mesh == _STAYS):
            axis, side = divmod(number, 2)
            node = domain.grid.wall(axis, side)
            slab = domain.padded & domain.padded.cut(axis, node - domain.guards, node + domain.guards + 1)
            if slab.size:
                over = domain.lattice(slab)
                self._work.append(domain.device.bind(_move, plasma.background, self.meshes, over=over))

    def __bool__(self) -> bool:
        return bool(self._work)

    def gather(self) -> None:
        """Collective."""
        for work in self._work:
            work()

    def book_escape(self, potential: Array, *, last: bool) -> None:
        """To be called with the potential before and after a step. Their mean counts a charge's own once."""
        if self._escapes:
            product = float((self._volumes * self.meshes[_ESCAPES] * potential).sum())
            self._ledger.add("lost_potential_energy", product * self._units.field_energy)
            if last:
                self.meshes[_ESCAPES].fill(0)
