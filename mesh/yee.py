"""Maxwell's equations on the Yee grid.

E and cB share one unit, J is multiplied by dt / eps0, and rho by c dt / eps0. What is left in the equations
is the Courant number c dt / dx of each axis.
"""

from __future__ import annotations

from functools import cached_property

from motes.backend.device import Launch
from motes.backend.marks import Flat, Number, Vector, helper, kernel
from motes.comm.transfer import Transfer
from motes.mesh.domain import Array, Domain, Layout
from motes.mesh.images import planes, reflector

COMPONENTS = ("Ex", "Ey", "Ez", "Bx", "By", "Bz")
# Whether each component lies half a cell along each axis. J lies with E, and rho on the nodes.
STAGGERED = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0))
FORWARD, BACKWARD = 1, 0


def stagger(component: int, dimensions: int) -> tuple[float, ...]:
    return tuple(half / 2 for half in STAGGERED[component][:dimensions])


@helper
def _slope(field: Flat, at: int, axis: int, layout: Layout, courant: Vector, forward: int) -> Number:
    upper = at + forward * layout.strides[axis]
    return courant[axis] * (field[upper] - field[upper - layout.strides[axis]])


@helper
def _curl(field: Flat, at: int, layout: Layout, courant: Vector, forward: int) -> Vector:
    x, y, z = at, at + layout.component, at + 2 * layout.component
    return (
        _slope(field, z, 1, layout, courant, forward) - _slope(field, y, 2, layout, courant, forward),
        _slope(field, x, 2, layout, courant, forward) - _slope(field, z, 0, layout, courant, forward),
        _slope(field, y, 0, layout, courant, forward) - _slope(field, x, 1, layout, courant, forward),
    )


@kernel()
def _faraday_half(at: int, magnetic: Flat, electric: Flat, layout: Layout, courant: Vector) -> None:
    curl = _curl(electric, at, layout, courant, FORWARD)
    for axis in range(3):
        magnetic[at + axis * layout.component] -= 0.5 * curl[axis]


@kernel()
def _ampere(at: int, electric: Flat, magnetic: Flat, current: Flat, layout: Layout, courant: Vector) -> None:
    curl = _curl(magnetic, at, layout, courant, BACKWARD)
    for axis in range(3):
        electric[at + axis * layout.component] += curl[axis] - current[at + axis * layout.component]


@helper
def _divergence(field: Flat, at: int, layout: Layout, courant: Vector, forward: int) -> Number:
    total = 0.0
    for axis in range(3):
        total += _slope(field, at + axis * layout.component, axis, layout, courant, forward)
    return total


@kernel()
def _less_divergence(
    at: int, result: Flat, field: Flat, layout: Layout, courant: Vector, forward: int
) -> None:
    result[at] -= _divergence(field, at, layout, courant, forward)


@kernel()
def _push_divergence(at: int, field: Flat, layout: Layout, courant: Vector, forward: int) -> None:
    """The index is that of the component along x which lies just ahead of the point."""
    field[at] -= _divergence(field, at - forward * layout.strides[0], layout, courant, forward) / courant[0]


@kernel()
def _short_circuit(at: int, electric: Flat, normal: int, component: int) -> None:
    for axis in range(3):
        if axis != normal:
            electric[at + axis * component] = 0.0


class YeeFields:
    """E and B at whole steps, with their guards filled, and J half a step earlier.

    B is advanced in the guards as well, all but the last, which saves exchanging it.
    """

    def __init__(self, domain: Domain, courant: Vector) -> None:
        self.domain, self.courant = domain, courant
        self.values = domain.zeros(6)
        self.electric, self.magnetic = self.values[:3], self.values[3:]
        self.current = domain.zeros(3)
        bind, stencil = domain.device.bind, (domain.layout, courant)
        guarded = domain.lattice(domain.grid.evolving_in(domain.padded.grown(0, -1)))
        own = domain.lattice(domain.grid.evolving_in(domain.box))
        self.advance_magnetic_half = bind(_faraday_half, self.magnetic, self.electric, *stencil, over=guarded)
        self.advance_electric = bind(_ampere, self.electric, self.magnetic, self.current, *stencil, over=own)
        self.share_electric = domain.halo_copy(self.electric)
        self._short_circuits = [
            bind(_short_circuit, self.electric, plane.axis, domain.layout.component, over=plane.nodes)
            for plane in planes(domain)
            if plane.image < 0
        ]
        self._reflect_electric = reflector(domain, self.electric, STAGGERED[:3])
        self.mirror_magnetic = reflector(domain, self.magnetic, STAGGERED[3:])

    def mirror_electric(self) -> None:
        """After the guards are filled: no E along a conductor, and the image of E beyond each mirror."""
        for short_circuit in self._short_circuits:
            short_circuit()
        self._reflect_electric()

    @cached_property
    def _share_values(self) -> Transfer:
        return self.domain.halo_copy(self.values)

    def share_all(self) -> None:
        """Fill the guards, after the own cells were set."""
        self._share_values()
        self.mirror_electric()
        self.mirror_magnetic()

    def divergence_pushers(self, cell: int) -> list[Launch]:
        """They move the divergence of E and of B from one layer of cells across x to the next."""
        domain, launches = self.domain, []
        for field, forward in ((self.electric, BACKWARD), (self.magnetic, FORWARD)):
            between_walls = domain.grid.inside((forward,) * 3, on_walls=False)
            box = domain.box & between_walls.cut(0, cell + forward, cell + forward + 1)
            if box.size:
                arguments = field, domain.layout, self.courant, forward
                launches.append(domain.device.bind(_push_divergence, *arguments, over=domain.lattice(box)))
        return launches

    def subtract_divergence(self, field: Array, result: Array) -> None:
        """Of E, which falls on the nodes, or of B, which falls on the centres of the cells."""
        domain, forward = self.domain, FORWARD if field is self.magnetic else BACKWARD
        arguments = result, field, domain.layout, self.courant, forward
        domain.device.bind(_less_divergence, *arguments, over=domain.lattice(domain.box))()
