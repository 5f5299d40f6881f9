"""Gather, push and deposit fused, tile by tile, in vector lanes.

Particles go through in batches that stay in the first-level cache. The push runs in lanes across particles;
the gather and the deposit take one particle at a time, in lanes across components and nodes.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from motes.backend.cpu import Cpu
from motes.backend.lanes import Lanes
from motes.backend.marks import Driver, Flat, Vector, driver
from motes.backend.trace import Trace
from motes.backend.vocabulary import where
from motes.comm.boxes import Index
from motes.mesh.domain import Array
from motes.particles.columns import OFFSET, Columns
from motes.particles.plain import Advance, PlainKernels
from motes.particles.pushers import is_in_reach, kinetic_energy, lorentz_factor, moved, push, rebased
from motes.particles.shapes import cross_section, first_nodes, locate, path, spline
from motes.particles.sorting import set_aside_in_lanes
from motes.particles.species import LARGEST_GAMMA, Charges, Motion, Scheme, Species
from motes.particles.tile_batches import Batch, Group, TiledMesh, batches, occupied_tiles, own_tiles
from motes.particles.tile_deposit import Rows, TileSum
from motes.particles.tile_gather import TileGather, batch_size
from motes.particles.tiles import Tiling, cell_step
from motes.particles.vectors import plus, times

_SLOTS_PER_THREAD = 8192  # less work than this does not repay waking a thread


@dataclass(frozen=True)
class _Settings:
    scheme: Scheme
    tile: Index
    magnetised: bool = True


class _Current:
    """Esirkepov's deposit for a tile."""

    def __init__(self, trace: Trace, settings: _Settings) -> None:
        order, axes = settings.scheme.order, range(len(settings.tile))
        lowest, highest = first_nodes(order)
        self._across = [tuple(axis for axis in axes if axis != component) for component in range(3)]
        self.sums = [
            TileSum(trace, settings.tile, across, (lowest - 1, highest), order + 2, order + 1)
            for across in self._across
        ]
        self._means = [Rows(trace, order + 2) for _ in axes]
        self._spreads = [Rows(trace, order + 2) for _ in axes]
        self._order = order

    def put(self, group: Group, ends: Sequence[Lanes], velocity: Vector, charge: Lanes) -> None:
        paths = [path(self._order, start, end) for start, end in zip(group.offsets, ends, strict=True)]
        firsts = [cell + each.first.to(np.int32) for cell, each in zip(group.cells, paths, strict=True)]
        for each, means, spreads in zip(paths, self._means, self._spreads, strict=True):
            means.put(group.member, each.mean)
            spreads.put(group.member, each.spread)
        for axis, total in enumerate(self.sums):
            fluxes = paths[axis].flux if axis < len(paths) else [velocity[axis]]
            total.put(group.member, firsts, [charge * flux for flux in fluxes])

    def _plane(self, member: Lanes, across: Index) -> Sequence[Lanes | float]:
        if len(across) < 2:
            return [self._means[across[0]].row(member) if across else 1.0]
        a, b = across
        down = (rows[a].down_patches(member) for rows in (self._means, self._spreads))
        mean, spread = (rows[b].across_patch(member) for rows in (self._means, self._spreads))
        return [cross_section(each[0], each[1], mean, spread) for each in zip(*down, strict=True)]

    def add(self, member: Lanes) -> None:
        planes = [self._plane(member, across) for across in self._across]
        for total, plane in zip(self.sums, planes, strict=True):
            total.add(member, plane)


def _move(columns: Columns, group: Group, velocity: Vector, motion: Motion) -> list[Lanes]:
    """Store the new positions, and return them as measured from the old cells."""
    ends, packed = [], columns.cell.load(group.slot, group.live.width).to(np.int32)
    for axis, start in enumerate(group.offsets):
        ends.append(moved(start, velocity[axis] * motion.courant[axis], motion.longest))
        crossed, columns.reals[OFFSET + axis][group.slot] = rebased(ends[-1], motion.last_offset)
        packed += cell_step(crossed.to(np.int32), axis, len(group.offsets))
    columns.cell[group.slot] = packed
    return ends


def _pushed(settings: _Settings, u: Vector, felt: Sequence[Lanes]) -> Vector:
    ex, ey, ez, *turn = felt
    if not settings.magnetised:
        return plus(u, times(2.0, (ex, ey, ez)))
    return push(settings.scheme.pusher, u, (ex, ey, ez), (turn[0], turn[1], turn[2]))


def _accelerate(
    trace: Trace, settings: _Settings, charges: Charges, batch: Batch, gather: TileGather
) -> None:
    fields = [trace.local(batch_size(trace), trace.real) for _ in range(gather.components)]
    batch.gather(gather)
    for group in batch.groups():
        for memory, field in zip(fields, gather.felt(group.member), strict=True):
            memory[group.member] = charges.half_kick * field
    for group in batch.groups():
        felt = [memory.load(group.member, trace.width) for memory in fields]
        u = _pushed(settings, batch.momentum(group), felt)
        for column, component in zip(charges.columns.reals, u, strict=False):
            column[group.slot] = where(group.live, component, 0.0)


def _advance_species(
    trace: Trace,
    settings: _Settings,
    charges: Charges,
    tile: Lanes,
    motion: Motion,
    gather: TileGather,
    current: _Current | None,
) -> None:
    """Roots and quotients have short loops of their own, in which the processor overlaps their waits."""
    gammas, inverses = trace.local_zeros(trace.width, trace.real), trace.local(batch_size(trace), trace.real)
    for batch in batches(trace, charges.columns, tile):
        _accelerate(trace, settings, charges, batch, gather)
        for group in batch.groups():
            gamma = lorentz_factor(batch.momentum(group))
            inverses[group.member] = 1.0 / gamma
            gammas.add(0, gamma)
        for group in batch.groups():
            velocity = times(inverses.load(group.member, trace.width), batch.momentum(group))
            ends = _move(charges.columns, group, velocity, motion)
            if current:
                current.put(group, ends, velocity, charges.charge * batch.weight(group))
            else:
                in_reach = is_in_reach(velocity, motion.courant, motion.longest)
                gammas[0] = where(in_reach, gammas.load(0, trace.width), LARGEST_GAMMA)
        if current:
            for member in batch.members():
                current.add(member)
    with trace.when(~(gammas.load(0, trace.width).total() < LARGEST_GAMMA)):
        charges.broken[0], charges.broken[1] = trace.constant(1, np.int64), tile


@driver
def _advance(
    trace: Trace, settings: _Settings, mesh: TiledMesh, every_species: Any, motion: Motion, target: Flat
) -> None:
    gather = TileGather(trace, mesh.layout, settings.tile, settings.scheme.order, 6)
    current = _Current(trace, settings)
    for tile, corner, extent in occupied_tiles(trace, mesh, every_species):
        gather.fill(mesh.fields + corner, extent)
        for charges, leaving in every_species():
            _advance_species(trace, settings, charges, tile, motion, gather, current)
            set_aside_in_lanes(trace, tile, charges.columns, mesh.tiles, leaving)
        for axis, total in enumerate(current.sums):
            component = target + (corner + axis * mesh.layout.component)
            total.flush(component, mesh.layout, extent, motion.current_scale[axis])


@driver
def _leap(trace: Trace, settings: _Settings, mesh: TiledMesh, every_species: Any, motion: Motion) -> None:
    gather = TileGather(
        trace, mesh.layout, settings.tile, settings.scheme.order, 6 if settings.magnetised else 3
    )
    for tile, corner, extent in occupied_tiles(trace, mesh, every_species):
        gather.fill(mesh.fields + corner, extent)
        for charges, leaving in every_species():
            _advance_species(trace, settings, charges, tile, motion, gather, None)
            set_aside_in_lanes(trace, tile, charges.columns, mesh.tiles, leaving)


class _Density:
    """The charge deposit for a tile."""

    def __init__(self, trace: Trace, settings: _Settings) -> None:
        self._order, across = settings.scheme.order, tuple(range(len(settings.tile)))[-2:]
        nodes = self._order + 1
        self.sum = TileSum(trace, settings.tile, across, first_nodes(self._order), nodes, nodes)
        self._rows = [Rows(trace, nodes) for _ in across]

    def put(self, group: Group, weight: Lanes) -> None:
        located = [locate(self._order, offset) for offset in group.offsets]
        firsts = [cell + first.to(np.int32) for cell, (first, _) in zip(group.cells, located, strict=True)]
        shapes = [spline(self._order, fraction) for _, fraction in located]
        for rows, shape in zip(self._rows, shapes[-2:], strict=True):
            rows.put(group.member, shape)
        self.sum.put(
            group.member, firsts, [weight * share for share in (shapes[0] if len(shapes) == 3 else [1.0])]
        )

    def add(self, member: Lanes) -> None:
        first, last = self._rows[0], self._rows[-1]
        if first is last:
            self.sum.add(member, [last.row(member)])
        else:
            self.sum.add(member, [down * last.across_patch(member) for down in first.down_patches(member)])


@driver
def _deposit(trace: Trace, settings: _Settings, mesh: TiledMesh, every_species: Any, target: Flat) -> None:
    density = _Density(trace, settings)
    for tile, corner, extent in occupied_tiles(trace, mesh, every_species):
        for charges, _ in every_species():
            for batch in batches(trace, charges.columns, tile):
                for group in batch.groups():
                    density.put(group, charges.charge * batch.weight(group))
                for member in batch.members():
                    density.add(member)
        density.sum.flush(target + corner, mesh.layout, extent, 1.0)


@driver
def _measure(
    trace: Trace, settings: _Settings, mesh: TiledMesh, charges: Charges, target: Flat, energy: Flat
) -> None:
    gather = TileGather(trace, mesh.layout, settings.tile, settings.scheme.order, 3)
    density = _Density(trace, settings)
    for tile, corner, extent in own_tiles(trace, mesh):
        with trace.when(charges.columns.filled[tile] > 0):
            gather.fill(mesh.fields + corner, extent)
            energies = trace.local_zeros(trace.width, np.float64)
            for batch in batches(trace, charges.columns, tile):
                batch.gather(gather)
                for group in batch.groups():
                    ex, ey, ez = gather.felt(group.member)
                    u = plus(batch.momentum(group), times(charges.half_kick, (ex, ey, ez)))
                    weight = batch.weight(group)
                    energies.add(
                        0, where(group.live, weight.to(np.float64) * kinetic_energy(u).to(np.float64), 0.0)
                    )
                    density.put(group, weight)
                for member in batch.members():
                    density.add(member)
            energy.add(tile, energies.load(0, trace.width).total())
            density.sum.flush(target + corner, mesh.layout, extent, charges.charge)


class CpuKernels(PlainKernels):
    """The plain kernels' work, for those that run in every step."""

    description = "tuned: vector lanes, tile by tile"

    def __init__(self, tiling: Tiling, scheme: Scheme, motion: Motion, fields: Array) -> None:
        super().__init__(tiling, scheme, motion, fields)
        assert isinstance(self._device, Cpu)
        self._bind = self._device.bind_driver
        order, item_start, self._waves = tiling.coloured()
        self._tiled_mesh = TiledMesh(fields, tiling.domain.layout, tiling.tiles, order, item_start)

    def _for_all(
        self,
        work: Driver,
        settings: _Settings,
        species: Sequence[Species],
        waves: Sequence[int],
        *arguments: Any,
    ) -> Callable[[], None]:
        if not species:
            return lambda: None
        every_species = [(each.charges, each.particles.leaving) for each in species]
        launch = self._bind(work, settings, self._tiled_mesh, every_species, *arguments, waves=waves)
        return lambda: launch(sum(each.particles.slots for each in species) // _SLOTS_PER_THREAD)

    def advancer(self, species: Sequence[Species], current: Array) -> Advance:
        settings = _Settings(self._scheme, self._tiling.shape)
        return Advance(self._for_all(_advance, settings, species, self._waves, self._motion, current))

    def leaper(self, species: Sequence[Species], magnetised: bool) -> Callable[[], None]:
        settings = _Settings(self._scheme if magnetised else self._shape_only, self._tiling.shape, magnetised)
        # It writes nothing to the mesh, so all colours may run at once.
        return self._for_all(_leap, settings, species, [sum(self._waves)], self._motion)

    def depositor(self, species: Sequence[Species], density: Array) -> Callable[[], None]:
        return self._for_all(
            _deposit, _Settings(self._shape_only, self._tiling.shape), species, self._waves, density
        )

    def measurer(self, species: Species, density: Array, energy: Flat) -> Callable[[], None]:
        settings = _Settings(self._shape_only, self._tiling.shape)
        launch = self._bind(
            _measure, settings, self._tiled_mesh, species.charges, density, energy, waves=self._waves
        )
        return lambda: launch(species.particles.slots // _SLOTS_PER_THREAD)
