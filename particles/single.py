"""Gather, push and deposit for one particle, on the mesh or on a tile's copy of it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from motes.backend.marks import Flat, Number, Vector, helper
from motes.backend.vocabulary import atomic_add
from motes.mesh.domain import Layout
from motes.mesh.yee import STAGGERED
from motes.particles.columns import OFFSET, WEIGHT, Columns, momentum_of, set_momentum
from motes.particles.pushers import is_in_reach, kinetic_energy, lorentz_factor, moved, push, rebased
from motes.particles.shapes import Path, Weights, cross_section, gather_weights, locate, path
from motes.particles.species import LARGEST_GAMMA, Charges, Motion, Scheme
from motes.particles.tiles import cell_index, cell_step
from motes.particles.vectors import plus, times

_Paths = tuple[Path, Path, Path]
_MOST_UNROLLED = 27  # nodes of a gather. With more, their addresses would not fit in the registers.


class View(NamedTuple):
    """Mesh values as the particles of one tile see them."""

    values: Flat
    corner: int  # the index of the tile's first cell
    layout: Layout


class Particle(NamedTuple):
    """Where one is. Its cell and offsets are as they were before it moved."""

    slot: int
    dimensions: int
    cell: int
    offsets: Vector


@helper
def _next(weights: Any) -> Any:
    """Loops walk a tuple by its first member. To index it would cost a GPU a chain of branches."""
    return weights[1:] + weights[:1]


@helper
def _offset(columns: Columns, slot: int, axis: int) -> Number:
    return columns.reals[OFFSET + axis][slot] if OFFSET + axis < len(columns.reals) else 0.0


@helper
def particle_in(columns: Columns, slot: int) -> Particle:
    offsets = _offset(columns, slot, 0), _offset(columns, slot, 1), _offset(columns, slot, 2)
    return Particle(slot, len(columns.reals) - OFFSET, columns.cell[slot], offsets)


@helper
def _cell_index(particle: Particle, view: View) -> int:
    return cell_index(particle.cell, view.corner, view.layout, particle.dimensions)


@helper
def _shape(order: int, particle: Particle, axis: int, view: View, staggered: int) -> tuple[int, int, Weights]:
    """Along one axis: the step in the view to the first node, the number of nodes, and their weights."""
    if axis >= particle.dimensions:
        return 0, 1, (1.0, 0.0, 0.0, 0.0)
    first, fraction = locate(order, particle.offsets[axis])
    weights = gather_weights(order, fraction, staggered)
    return int(first) * view.layout.strides[axis], order + 1 - staggered, weights


@helper
def _gather(order: int, particle: Particle, fields: View, component: int) -> Number:
    x_step, x_nodes, x_weights = _shape(order, particle, 0, fields, STAGGERED[component][0])
    y_step, y_nodes, y_weights = _shape(order, particle, 1, fields, STAGGERED[component][1])
    z_step, z_nodes, z_weights = _shape(order, particle, 2, fields, STAGGERED[component][2])
    at = _cell_index(particle, fields) + component * fields.layout.component + x_step + y_step + z_step
    total, (x_stride, y_stride, z_stride) = 0.0, fields.layout.strides
    if x_nodes * y_nodes * z_nodes > _MOST_UNROLLED:
        x_nodes += x_stride >> 40  # 0, but a GPU's compiler cannot tell, and so keeps the loop
    for i in range(x_nodes):
        ys = y_weights
        for j in range(y_nodes):
            row, zs = 0.0, z_weights
            for k in range(z_nodes):
                row += zs[0] * fields.values[at + i * x_stride + j * y_stride + k * z_stride]
                zs = _next(zs)
            total, ys = total + x_weights[0] * ys[0] * row, _next(ys)
        x_weights = _next(x_weights)
    return total


@helper
def _felt(order: int, charges: Charges, particle: Particle, fields: View, first: int) -> Vector:
    """E or B from its first component, as a pusher takes it."""
    field = (
        _gather(order, particle, fields, first),
        _gather(order, particle, fields, first + 1),
        _gather(order, particle, fields, first + 2),
    )
    return times(charges.half_kick, field)


@helper
def accelerate(scheme: Scheme, charges: Charges, particle: Particle, fields: View) -> Vector:
    kick = _felt(scheme.order, charges, particle, fields, 0)
    turn = _felt(scheme.order, charges, particle, fields, 3)
    u = push(scheme.pusher, momentum_of(charges.columns, particle.slot), kick, turn)
    set_momentum(charges.columns, particle.slot, u)
    return u


@helper
def _path(order: int, particle: Particle, axis: int, velocity: Vector, motion: Motion, sense: int) -> Path:
    """The step from the particle's place, or with a sense of -1, the step to it."""
    if axis >= particle.dimensions:
        # All of the charge is on one node, and its flux is its velocity.
        none = (0.0, 0.0, 0.0, 0.0, 0.0)
        return Path(0.0, (1.0, 0.0, 0.0, 0.0, 0.0), none, (velocity[axis], 0.0, 0.0, 0.0))
    here, distance = particle.offsets[axis], velocity[axis] * motion.courant[axis]
    if sense < 0:
        return path(order, moved(here, -distance, motion.longest), here)
    return path(order, here, moved(here, distance, motion.longest))


@helper
def _deposit_row(
    order: int, along: Path, faces: int, share: Number, values: Flat, at: int, stride: int
) -> None:
    # Most moves leave the window's last node alone, and an atomic costs far more than a test.
    flux, last_node = along.flux, along.mean[order + 1]
    for face in range(faces):
        if face < order or last_node != 0.0:
            atomic_add(values, at + face * stride, flux[0] * share)
        flux = _next(flux)


@helper
def _deposit_component(
    order: int, dimensions: int, paths: _Paths, axis: int, charge: Number, into: View
) -> None:
    """Here the view's corner is the first node of the paths."""
    second, third, strides = (axis + 1) % 3, (axis + 2) % 3, into.layout.strides
    at, faces = into.corner + axis * into.layout.component, order + 1 if axis < dimensions else 1
    a_mean, a_spread = paths[second].mean, paths[second].spread
    for j in range(order + 2 if second < dimensions else 1):
        b_mean, b_spread = paths[third].mean, paths[third].spread
        for k in range(order + 2 if third < dimensions else 1):
            share = charge * cross_section(a_mean[0], a_spread[0], b_mean[0], b_spread[0])
            row = at + j * strides[second] + k * strides[third]
            if share != 0.0:
                _deposit_row(order, paths[axis], faces, share, into.values, row, strides[axis])
            b_mean, b_spread = _next(b_mean), _next(b_spread)
        a_mean, a_spread = _next(a_mean), _next(a_spread)


@helper
def deposit_current(
    order: int,
    charges: Charges,
    particle: Particle,
    velocity: Vector,
    motion: Motion,
    current: View,
    sense: int,
) -> None:
    paths = (
        _path(order, particle, 0, velocity, motion, sense),
        _path(order, particle, 1, velocity, motion, sense),
        _path(order, particle, 2, velocity, motion, sense),
    )
    at = _cell_index(particle, current)
    for axis in range(3):
        at += int(paths[axis].first) * current.layout.strides[axis]
    into, charge = (
        View(current.values, at, current.layout),
        charges.charge * charges.columns.reals[WEIGHT][particle.slot],
    )
    _deposit_component(order, particle.dimensions, paths, 0, charge * motion.current_scale[0], into)
    _deposit_component(order, particle.dimensions, paths, 1, charge * motion.current_scale[1], into)
    _deposit_component(order, particle.dimensions, paths, 2, charge * motion.current_scale[2], into)


@helper
def move(columns: Columns, particle: Particle, velocity: Vector, motion: Motion) -> None:
    cell = particle.cell
    for axis in range(particle.dimensions):
        end = moved(particle.offsets[axis], velocity[axis] * motion.courant[axis], motion.longest)
        crossed, columns.reals[OFFSET + axis][particle.slot] = rebased(end, motion.last_offset)
        cell += cell_step(int(crossed), axis, particle.dimensions)
    columns.cell[particle.slot] = cell


@helper
def note_broken(charges: Charges, tile: int) -> None:
    if atomic_add(charges.broken, 0, 1) == 0:
        charges.broken[1] = tile


@helper
def _push(
    scheme: Scheme, charges: Charges, tile: int, particle: Particle, motion: Motion, fields: View
) -> Vector:
    """Takes the momentum from n - 1/2 to n + 1/2 and the position from n to n + 1. Gives the velocity."""
    u = accelerate(scheme, charges, particle, fields)
    gamma = lorentz_factor(u)
    if not gamma < LARGEST_GAMMA:
        note_broken(charges, tile)
    velocity = times(1.0 / gamma, u)
    move(charges.columns, particle, velocity, motion)
    return velocity


@helper
def advance(
    scheme: Scheme, charges: Charges, tile: int, slot: int, motion: Motion, fields: View, current: View
) -> None:
    """A step that adds its current."""
    particle = particle_in(charges.columns, slot)
    velocity = _push(scheme, charges, tile, particle, motion, fields)
    deposit_current(scheme.order, charges, particle, velocity, motion, current, 1)


@helper
def leap(scheme: Scheme, charges: Charges, tile: int, slot: int, motion: Motion, fields: View) -> None:
    """A step without a current, whose length the speed of light does not bound."""
    velocity = _push(scheme, charges, tile, particle_in(charges.columns, slot), motion, fields)
    if not is_in_reach(velocity, motion.courant, motion.longest):
        note_broken(charges, tile)


@helper
def spread(order: int, charge: Number, particle: Particle, density: View) -> None:
    x_step, x_nodes, x_weights = _shape(order, particle, 0, density, 0)
    y_step, y_nodes, y_weights = _shape(order, particle, 1, density, 0)
    z_step, z_nodes, z_weights = _shape(order, particle, 2, density, 0)
    at, (x_stride, y_stride, z_stride) = (
        _cell_index(particle, density) + x_step + y_step + z_step,
        density.layout.strides,
    )
    for i in range(x_nodes):
        ys = y_weights
        for j in range(y_nodes):
            share, zs = charge * x_weights[0] * ys[0], z_weights
            for k in range(z_nodes):
                atomic_add(density.values, at + i * x_stride + j * y_stride + k * z_stride, share * zs[0])
                zs = _next(zs)
            ys = _next(ys)
        x_weights = _next(x_weights)


@helper
def deposit_charge(order: int, charges: Charges, slot: int, density: View) -> None:
    charge = charges.charge * charges.columns.reals[WEIGHT][slot]
    spread(order, charge, particle_in(charges.columns, slot), density)


@helper
def measure(order: int, charges: Charges, slot: int, fields: View, density: View) -> Number:
    """Adds the charge density, and returns the weighted gamma - 1 in double precision, both at step n."""
    particle, weight = particle_in(charges.columns, slot), charges.columns.reals[WEIGHT][slot]
    u = plus(momentum_of(charges.columns, slot), _felt(order, charges, particle, fields, 0))
    deposit_charge(order, charges, slot, density)
    return np.float64(weight) * kinetic_energy(u)
