"""A GPU block for each tile. Its threads deposit into shared memory, which is added to the mesh once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from motes.backend.marks import BARRIER, BlockKernel, Flat, Team, helper
from motes.backend.vocabulary import atomic_add
from motes.comm.boxes import Index
from motes.mesh.domain import Layout
from motes.particles.plain import Mesh, view_of
from motes.particles.single import View, advance, deposit_charge, leap, measure
from motes.particles.species import Charges, Motion, Scheme


class Patch(NamedTuple):
    """The nodes around a tile, as a stretch of shared memory holds them."""

    start: int
    components: int
    lowest: int  # node, counted from the tile's first cell
    margin: int  # nodes more than cells, along each axis
    layout: Layout

    @classmethod
    def around(cls, tile: Index, start: int, components: int, lowest: int, highest: int) -> Patch:
        """For particles that touch nodes from `lowest` to `highest` beyond their cells."""
        layout = Layout.of([cells + highest - lowest for cells in tile], -lowest, start)
        return cls(start, components, lowest, highest - lowest, layout)

    @property
    def stop(self) -> int:
        return self.start + self.components * self.layout.component


class Settings(NamedTuple):
    scheme: Scheme
    sums: Patch
    fields: Patch  # with no components where the fields are read from the mesh


class Work(NamedTuple):
    charges: Charges
    mesh: Mesh
    motion: Motion
    target: Flat  # the current or the density
    energy: Flat
    tile_order: Flat
    shares: int  # blocks per tile: more than one where tiles are too few to fill the card


@helper
def _assignment(index: int, team: Team, work: Work) -> tuple[int, int, bool]:
    """A thread's tile, its first particle in it, and whether its block has any."""
    block = index // team.threads
    tile, skipped = work.tile_order[block // work.shares], block % work.shares * team.threads
    return tile, skipped + index % team.threads, skipped < work.charges.columns.filled[tile]


@helper
def _mesh_index(node: int, patch: Patch, tile: int, mesh: Mesh) -> int:
    """Of a patch's element, or -1 where the patch overhangs a tile that the box cuts short."""
    component = node // patch.layout.component
    rest, within = node - component * patch.layout.component, True
    at = view_of(mesh.fields, tile, mesh).corner + component * mesh.layout.component
    for axis in range(len(mesh.tiles.extent)):
        along = rest // patch.layout.strides[axis]
        rest -= along * patch.layout.strides[axis]
        within &= along < mesh.tiles.extent[axis][tile] + patch.margin
        at += (along + patch.lowest) * mesh.layout.strides[axis]
    return at if within else -1


@helper
def _shared_view(team: Team, patch: Patch) -> View:
    return View(team.shared, patch.layout.first, patch.layout)


@helper
def _prepare(index: int, team: Team, settings: Settings, work: Work) -> None:
    tile, _, busy = _assignment(index, team, work)
    if busy:
        sums, fields, thread = settings.sums, settings.fields, index % team.threads
        for node in range(thread, sums.components * sums.layout.component, team.threads):
            team.shared[sums.start + node] = 0.0
        for node in range(thread, fields.components * fields.layout.component, team.threads):
            at = _mesh_index(node, fields, tile, work.mesh)
            if at >= 0:
                team.shared[fields.start + node] = work.mesh.fields[at]


@helper
def _advance_share(index: int, team: Team, settings: Settings, work: Work, fields: View) -> None:
    tile, member, _ = _assignment(index, team, work)
    start, current = work.charges.columns.start[tile], _shared_view(team, settings.sums)
    for slot in range(start + member, start + work.charges.columns.filled[tile], team.threads * work.shares):
        advance(settings.scheme, work.charges, tile, slot, work.motion, fields, current)


@helper
def _advance_on_mesh(index: int, team: Team, settings: Settings, work: Work) -> None:
    fields = view_of(work.mesh.fields, _assignment(index, team, work)[0], work.mesh)
    _advance_share(index, team, settings, work, fields)


@helper
def _advance_on_copy(index: int, team: Team, settings: Settings, work: Work) -> None:
    _advance_share(index, team, settings, work, _shared_view(team, settings.fields))


@helper
def _leap_share(index: int, team: Team, settings: Settings, work: Work) -> None:
    tile, member, _ = _assignment(index, team, work)
    start, fields = work.charges.columns.start[tile], view_of(work.mesh.fields, tile, work.mesh)
    for slot in range(start + member, start + work.charges.columns.filled[tile], team.threads * work.shares):
        leap(settings.scheme, work.charges, tile, slot, work.motion, fields)


@helper
def _deposit_share(index: int, team: Team, settings: Settings, work: Work) -> None:
    tile, member, _ = _assignment(index, team, work)
    start, density = work.charges.columns.start[tile], _shared_view(team, settings.sums)
    for slot in range(start + member, start + work.charges.columns.filled[tile], team.threads * work.shares):
        deposit_charge(settings.scheme.order, work.charges, slot, density)


@helper
def _measure_share(index: int, team: Team, settings: Settings, work: Work) -> None:
    tile, member, _ = _assignment(index, team, work)
    fields, density = view_of(work.mesh.fields, tile, work.mesh), _shared_view(team, settings.sums)
    start, energy = work.charges.columns.start[tile], np.float64(0)
    for slot in range(start + member, start + work.charges.columns.filled[tile], team.threads * work.shares):
        energy += measure(settings.scheme.order, work.charges, slot, fields, density)
    if energy != 0:
        atomic_add(work.energy, tile, energy)


@helper
def _flush(index: int, team: Team, settings: Settings, work: Work) -> None:
    tile, _, busy = _assignment(index, team, work)
    if busy:
        sums = settings.sums
        for node in range(index % team.threads, sums.components * sums.layout.component, team.threads):
            amount = team.shared[sums.start + node]
            if amount != 0.0:
                atomic_add(work.target, _mesh_index(node, sums, tile, work.mesh), amount)


ADVANCE = BlockKernel("advance", (_prepare, BARRIER, _advance_on_mesh, BARRIER, _flush), specialised=True)
ADVANCE_ON_COPY = BlockKernel(
    "advance_on_copy", (_prepare, BARRIER, _advance_on_copy, BARRIER, _flush), specialised=True
)
LEAP = BlockKernel("leap", (_leap_share,), specialised=True)
DEPOSIT = BlockKernel("deposit", (_prepare, BARRIER, _deposit_share, BARRIER, _flush), specialised=True)
MEASURE = BlockKernel("measure", (_prepare, BARRIER, _measure_share, BARRIER, _flush), specialised=True)
