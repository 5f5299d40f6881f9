"""A kernel index for each particle, straight on the mesh: the reference for the tuned drivers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from motes.backend.marks import Flat, Kernel, helper, kernel
from motes.backend.search import interval_of
from motes.backend.vocabulary import atomic_add
from motes.mesh.domain import Array, Layout
from motes.particles.columns import Columns, momentum_of
from motes.particles.pushers import lorentz_factor
from motes.particles.single import (
    View,
    accelerate,
    advance,
    deposit_charge,
    deposit_current,
    leap,
    measure,
    particle_in,
)
from motes.particles.species import Charges, Motion, Scheme, Species
from motes.particles.tiles import Tiles, Tiling, tile_corner
from motes.particles.vectors import times


class Mesh(NamedTuple):
    fields: Flat  # the six components that the particles feel
    layout: Layout
    tiles: Tiles


class Advance(NamedTuple):
    """A step of all species, in two calls. After the first, the current in the guards is complete.

    After the second, the particles that left their tiles have been set aside for migration.
    """

    border: Callable[[], None]
    interior: Callable[[], None] = lambda: None


@helper
def _tile_of(slot: int, columns: Columns, mesh: Mesh) -> int:
    """-1 for a spare slot."""
    tile = interval_of(slot, columns.start, mesh.tiles.total)
    return tile if slot < columns.start[tile] + columns.filled[tile] else -1


@helper
def view_of(values: Flat, tile: int, mesh: Mesh) -> View:
    return View(values, tile_corner(tile, mesh.tiles, mesh.layout), mesh.layout)


@kernel(atomic=True, specialised=True)
def advance_each(
    slot: int, scheme: Scheme, charges: Charges, mesh: Mesh, motion: Motion, current: Flat
) -> None:
    tile = _tile_of(slot, charges.columns, mesh)
    if tile >= 0:
        advance(
            scheme,
            charges,
            tile,
            slot,
            motion,
            view_of(mesh.fields, tile, mesh),
            view_of(current, tile, mesh),
        )


@kernel(atomic=True, specialised=True)
def _leap_each(slot: int, scheme: Scheme, charges: Charges, mesh: Mesh, motion: Motion) -> None:
    tile = _tile_of(slot, charges.columns, mesh)
    if tile >= 0:
        leap(scheme, charges, tile, slot, motion, view_of(mesh.fields, tile, mesh))


@kernel(atomic=True, specialised=True)
def _deposit_each(slot: int, scheme: Scheme, charges: Charges, mesh: Mesh, density: Flat) -> None:
    tile = _tile_of(slot, charges.columns, mesh)
    if tile >= 0:
        deposit_charge(scheme.order, charges, slot, view_of(density, tile, mesh))


@kernel(atomic=True, specialised=True)
def _measure_each(
    slot: int, scheme: Scheme, charges: Charges, mesh: Mesh, density: Flat, energy: Flat
) -> None:
    tile = _tile_of(slot, charges.columns, mesh)
    if tile >= 0:
        fields = view_of(mesh.fields, tile, mesh)
        atomic_add(energy, tile, measure(scheme.order, charges, slot, fields, view_of(density, tile, mesh)))


@kernel(grain=2048, specialised=True)
def _kick(slot: int, scheme: Scheme, charges: Charges, mesh: Mesh) -> None:
    tile = _tile_of(slot, charges.columns, mesh)
    if tile >= 0:
        accelerate(scheme, charges, particle_in(charges.columns, slot), view_of(mesh.fields, tile, mesh))


@kernel(atomic=True, specialised=True)
def _deposit_arrival(
    slot: int, scheme: Scheme, charges: Charges, mesh: Mesh, motion: Motion, current: Flat
) -> None:
    tile = _tile_of(slot, charges.columns, mesh)
    if tile >= 0:
        u, particle = momentum_of(charges.columns, slot), particle_in(charges.columns, slot)
        velocity = times(1.0 / lorentz_factor(u), u)
        deposit_current(scheme.order, charges, particle, velocity, motion, view_of(current, tile, mesh), -1)


class PlainKernels:
    description = "plain"

    def __init__(self, tiling: Tiling, scheme: Scheme, motion: Motion, fields: Array) -> None:
        self._tiling, self._scheme, self._motion = tiling, scheme, motion
        self._mesh, self._device = Mesh(fields, tiling.domain.layout, tiling.tiles), tiling.domain.device

    def advancer(self, species: Sequence[Species], current: Array) -> Advance:
        """To be asked for once the particles are there."""
        return self._each_advancer(species, current)

    def _each_advancer(self, species: Sequence[Species], current: Array, **options: Any) -> Advance:
        arguments = self._mesh, self._motion, current
        return Advance(
            self._then_set_aside(
                species, self._for_slots(advance_each, self._scheme, species, *arguments, **options)
            )
        )

    def _for_slots(
        self, work: Kernel, scheme: Scheme, species: Sequence[Species], *arguments: Any, **options: Any
    ) -> Callable[[], None]:
        launches = [self._device.bind(work, scheme, each.charges, *arguments, **options) for each in species]

        def everywhere() -> None:
            for each, launch in zip(species, launches, strict=True):
                launch(each.particles.slots)

        return everywhere

    def _then_set_aside(self, species: Sequence[Species], move: Callable[[], None]) -> Callable[[], None]:
        def both() -> None:
            move()
            for each in species:
                each.particles.set_aside()

        return both

    def leaper(self, species: Sequence[Species], magnetised: bool) -> Callable[[], None]:
        """A step of all species without a current. Those that leave their tiles are set aside."""
        return self._then_set_aside(
            species, self._for_slots(_leap_each, self._scheme, species, self._mesh, self._motion)
        )

    def depositor(self, species: Sequence[Species], density: Array) -> Callable[[], None]:
        """Adds up the charge density of all species."""
        return self._for_slots(_deposit_each, self._shape_only, species, self._mesh, density)

    def measurer(self, species: Species, density: Array, energy: Flat) -> Callable[[], None]:
        """Adds up the charge density, and for each tile the weighted gamma - 1, both at step n."""
        launch = self._device.bind(
            _measure_each, self._shape_only, species.charges, self._mesh, density, energy
        )
        return lambda: launch(species.particles.slots)

    @property
    def _shape_only(self) -> Scheme:
        """Where no pusher takes part, all share one compiled form."""
        return Scheme(self._scheme.order, 0)

    def kick_back(self, species: Species) -> None:
        """Take the momenta half a step back, as leapfrog needs them at the start."""
        backwards = species.charges._replace(half_kick=-species.charges.half_kick / 2)
        self._device.bind(_kick, self._scheme, backwards, self._mesh)(species.particles.slots)

    def deposit_arrival(self, species: Species, current: Array) -> None:
        """Add the current of the step that would have brought the particles to where they start."""
        arguments = self._shape_only, species.charges, self._mesh, self._motion, current
        self._device.bind(_deposit_arrival, *arguments)(species.particles.slots)
