"""What happens to particles that the push has carried through a wall.

Such a particle has been set aside, and has deposited the current of its whole step. It is taken back along
its path to the wall, and from there goes on for the rest of the step, or ends. Every leg deposits its own
current, so charge is conserved.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from motes.backend.marks import Flat, Number, helper, kernel, routine
from motes.backend.vocabulary import at_least, at_most, atomic_add, real
from motes.comm.boxes import Index
from motes.mesh.domain import Layout
from motes.particles.columns import OFFSET, WEIGHT, Columns, momentum_of, set_momentum
from motes.particles.emission import Tables, emitted, inward
from motes.particles.parcel import cell_at, real_at
from motes.particles.pushers import is_in_reach, kinetic_energy, lorentz_factor
from motes.particles.routing import LANDED, Routed
from motes.particles.sampling import branch
from motes.particles.single import Particle, View, deposit_current, move, note_broken, particle_in, spread
from motes.particles.species import LARGEST_GAMMA, Charges, Motion, Scheme
from motes.particles.tiles import Tiles, cell_in_grid, cell_step, packed_cell, tile_corner
from motes.particles.vectors import times

ABSORB, REFLECT, THERMAL = 0, 1, 2
LOST, INJECTED = 0, 1
TALLY_SHAPE = (6, 2, 3)  # by wall; lost or injected; the count, the weight, and the weighted gamma - 1
_MOST_HITS = 256  # in one step: far more than the longest move in the narrowest box makes


class Enclosure(NamedTuple):
    """What all species share."""

    tiles: Tiles
    layout: Layout
    motion: Motion
    lower: Index  # the first cell between the walls and the one after the last; far off if there are none
    upper: Index
    conducts: int  # whether moves deposit a current
    current: Flat
    remains: Flat  # meshes for the charge that particles leave at the walls
    mesh_of: Flat  # by wall, which of them; negative for none
    tables: Tables


class Rules(NamedTuple):
    """For one species, by wall."""

    fate: Flat
    theta: Flat
    key: int


class Sweep(NamedTuple):
    """The kernel's index counts steps, within them the tiles near a wall, and within those the lanes."""

    near: Flat
    tiles: int
    lanes: int
    leaving: Flat


@helper
def book(tally: Flat, wall: int, way: int, columns: Columns, slot: int) -> None:
    at, weight = 3 * (2 * wall + way), np.float64(columns.reals[WEIGHT][slot])
    atomic_add(tally, at, np.float64(1))
    atomic_add(tally, at + 1, weight)
    atomic_add(tally, at + 2, weight * kinetic_energy(momentum_of(columns, slot)))


@routine
def travel(scheme: Scheme, charges: Charges, tile: int, slot: int, steps: Number, box: Enclosure) -> None:
    """For a part of a step, which may be negative."""
    u, particle = momentum_of(charges.columns, slot), particle_in(charges.columns, slot)
    velocity = times(steps / lorentz_factor(u), u)
    if box.conducts:
        current = View(box.current, tile_corner(tile, box.tiles, box.layout), box.layout)
        deposit_current(scheme.order, charges, particle, velocity, box.motion, current, 1)
    elif not is_in_reach(times(1.0 / lorentz_factor(u), u), box.motion.courant, box.motion.longest):
        note_broken(charges, tile)
    move(charges.columns, particle, velocity, box.motion)


@helper
def _first_crossed(columns: Columns, tile: int, slot: int, box: Enclosure) -> tuple[int, Number]:
    """The wall, or -1, and the part of a step that has passed since."""
    u, wall, longest = momentum_of(columns, slot), -1, -1.0
    for axis in range(len(box.lower)):
        cell = cell_in_grid(columns.cell[slot], tile, axis, box.tiles)
        if cell < box.lower[axis] or cell >= box.upper[axis]:
            side = int(cell >= box.upper[axis])
            beyond = real(cell - (box.upper[axis] if side else box.lower[axis]))
            beyond += columns.reals[OFFSET + axis][slot]
            pace = u[axis] / lorentz_factor(u) * box.motion.courant[axis]
            since = at_least(at_most(beyond / pace, 1.0), 0.0) if pace != 0.0 else 0.0
            if since > longest:
                wall, longest = 2 * axis + side, since
    return wall, longest


@helper
def put_on_wall(columns: Columns, tile: int, slot: int, wall: int, box: Enclosure) -> None:
    """On its inner side, and in a corner within the others too, whatever the rounding."""
    for axis in range(len(box.lower)):
        cell = cell_in_grid(columns.cell[slot], tile, axis, box.tiles)
        side = wall & 1 if axis == wall >> 1 else int(cell >= box.upper[axis])
        if axis == wall >> 1 or not box.lower[axis] <= cell < box.upper[axis]:
            cells = (box.upper[axis] - 1 if side else box.lower[axis]) - cell
            columns.cell[slot] += cell_step(cells, axis, len(box.lower))
            columns.reals[OFFSET + axis][slot] = box.motion.last_offset if side else 0.0


@helper
def _reflect(columns: Columns, slot: int, wall: int) -> None:
    for axis in range(3):
        if axis == wall >> 1:
            columns.reals[axis][slot] = inward(wall) * abs(columns.reals[axis][slot])


@helper
def _absorb(charges: Charges, slot: int, mesh: int) -> None:
    """Migration drops a particle without weight. One of negative weight it takes to `land`."""
    reals = charges.columns.reals
    reals[0][slot], reals[1][slot] = real(mesh), charges.charge * reals[WEIGHT][slot]
    reals[WEIGHT][slot] = 0.0 if mesh < 0 else -1.0


@helper
def _follow(
    scheme: Scheme,
    charges: Charges,
    tile: int,
    slot: int,
    box: Enclosure,
    rules: Rules,
    key: int,
    tally: Flat,
) -> None:
    columns = charges.columns
    for hit in range(_MOST_HITS):
        wall, since = _first_crossed(columns, tile, slot, box)
        if wall < 0:
            return
        travel(scheme, charges, tile, slot, -since, box)
        put_on_wall(columns, tile, slot, wall, box)
        if rules.fate[wall] == REFLECT:
            _reflect(columns, slot, wall)
        else:
            book(tally, wall, LOST, columns, slot)
            if rules.fate[wall] == ABSORB:
                _absorb(charges, slot, box.mesh_of[wall])
                return
            theta, own = rules.theta[wall], branch(branch(key, columns.id[slot]), hit)
            set_momentum(
                columns, slot, emitted(own, wall, (theta, theta, theta), (0.0, 0.0, 0.0), box.tables)
            )
            book(tally, wall, INJECTED, columns, slot)
        travel(scheme, charges, tile, slot, since, box)
    note_broken(charges, tile)


@kernel(atomic=True, specialised=True)
def meet_walls(
    index: int, scheme: Scheme, charges: Charges, box: Enclosure, rules: Rules, sweep: Sweep, tally: Flat
) -> None:
    columns, item = charges.columns, index // sweep.lanes
    tile, key = sweep.near[item % sweep.tiles], branch(rules.key, item // sweep.tiles)
    first = columns.start[tile] + columns.filled[tile]
    for slot in range(first + index % sweep.lanes, first + sweep.leaving[tile], sweep.lanes):
        if columns.reals[WEIGHT][slot] > 0.0 and lorentz_factor(momentum_of(columns, slot)) < LARGEST_GAMMA:
            _follow(scheme, charges, tile, slot, box, rules, key, tally)


@helper
def _offset(routed: Routed, index: int, axis: int, dimensions: int) -> Number:
    return routed.records.reals[real_at(routed.records, index) + OFFSET + axis] if axis < dimensions else 0.0


@kernel(atomic=True, specialised=True)
def land(index: int, scheme: Scheme, routed: Routed, box: Enclosure) -> None:
    """Adds the charge of the absorbed to the remains, on the rank that owns the place where they hit."""
    if routed.bin[index] != LANDED:
        return
    records, dimensions, at = routed.records, len(box.lower), real_at(routed.records, index)
    corner, packed = box.layout.first + int(records.reals[at]) * box.layout.component, 0
    for axis in range(dimensions):
        cell = records.integers[cell_at(records, index) + axis] - box.tiles.lower[axis]
        corner, packed = corner + cell * box.layout.strides[axis], packed + packed_cell(0, axis, dimensions)
    offsets = (
        _offset(routed, index, 0, dimensions),
        _offset(routed, index, 1, dimensions),
        _offset(routed, index, 2, dimensions),
    )
    place = Particle(0, dimensions, packed, offsets)
    spread(scheme.order, records.reals[at + 1], place, View(box.remains, corner, box.layout))
