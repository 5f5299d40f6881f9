"""The state in SI, for a snapshot. Values are made when they are written, a piece at a time."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import constants as si

from motes.mesh.domain import Array
from motes.mesh.grid import AXES, Grid
from motes.mesh.yee import stagger
from motes.particles.columns import OFFSET, WEIGHT
from motes.particles.container import Block
from motes.solver.plasma.plasma import Plasma
from motes.solver.plasma.restart import column_part
from motes.storage.parts import BoxPart
from motes.storage.records import MeshComponent, MeshRecord, Methods, Snapshot, SpeciesRecord


def _component(plasma: Plasma, array: Array, unit: float, place: tuple[float, ...]) -> MeshComponent:
    domain, interior = plasma.domain, plasma.domain.grid.interior
    # In SI, the current of a dense plasma or the field of a thin one may not fit in single precision.
    dtype = domain.real if 1e-15 < unit < 1e30 else np.dtype(np.float64)

    def values() -> NDArray[Any]:
        return domain.device.download(np.multiply(domain.part(array, interior), unit, dtype=dtype))

    shared = domain.box & interior
    start = np.subtract(shared.lower, interior.lower) * bool(shared.size)
    return MeshComponent(BoxPart(dtype, interior.shape, tuple(start.tolist()), values), place)


def _mesh(plasma: Plasma, name: str) -> MeshRecord:
    fields, units, dimensions = plasma.fields, plasma.units, plasma.domain.grid.dimensions
    if name == "rho":
        return MeshRecord(
            {"": _component(plasma, plasma.charge[0], units.charge_density, (0.0,) * dimensions)}, 0.0
        )
    if name == "phi":
        return MeshRecord(
            {"": _component(plasma, plasma.potential[0], units.potential, (0.0,) * dimensions)}, 0.0
        )
    array, unit, first, time_offset = {
        "E": (fields.electric, units.electric, 0, 0.0),
        "B": (fields.magnetic, units.magnetic, 3, 0.0),
        "J": (fields.current, units.current, 0, -units.dt / 2),
    }[name]
    components = {
        AXES[axis]: _component(plasma, array[axis], unit, stagger(first + axis, dimensions))
        for axis in range(3)
    }
    return MeshRecord(components, time_offset)


def _position(grid: Grid, axis: int, block: Block) -> NDArray[np.float64]:
    cells = block.cell(axis) + block.real(OFFSET + axis).astype(np.float64)
    # Rounding must not put a particle on the upper wall, which belongs to the other side.
    wall = grid.coordinate(axis, grid.interior.upper[axis])
    return np.minimum(grid.coordinate(axis, cells), np.nextafter(wall, -np.inf))


def _scaled(number: int, unit: float, block: Block) -> NDArray[np.float64]:
    return block.real(number).astype(np.float64) * unit


def _species(plasma: Plasma, name: str) -> SpeciesRecord:
    given, grid = plasma.deck.species[name], plasma.domain.grid
    blocks = list(plasma.species[name].particles.blocks())
    column = partial(column_part, blocks, np.float64)
    return SpeciesRecord(
        given.charge,
        given.mass,
        position={AXES[axis]: column(partial(_position, grid, axis)) for axis in range(grid.dimensions)},
        momentum={AXES[axis]: column(partial(_scaled, axis, given.mass * si.c)) for axis in range(3)},
        momentum_time_offset=-plasma.units.dt / 2,
        weighting=column(partial(_scaled, WEIGHT, plasma.units.particles)),
        id=column_part(blocks, np.uint64, Block.id),
    )


def snapshot(plasma: Plasma, step: int, fields: Sequence[str], species: Sequence[str]) -> Snapshot:
    if "rho" in fields:
        plasma.measure(step)
    if "J" in fields and step == 0:
        plasma.fields.current.fill(0)
        for each in plasma.species.values():
            plasma.kernels.deposit_arrival(each, plasma.fields.current)
        plasma.fold_current()
        plasma.sum_current()
        plasma.filter_current()
    grid, box, numerics = plasma.domain.grid, plasma.domain.box, plasma.deck.numerics
    lower, upper = (tuple(map(float, grid.at(corner).values())) for corner in (box.lower, box.upper))
    return Snapshot(
        tuple(map(float, grid.at(grid.interior.lower).values())),
        grid.spacing,
        lower,
        upper,
        Methods(numerics.shape, numerics.pusher, numerics.filter_passes),
        {name: _mesh(plasma, name) for name in fields},
        {name: _species(plasma, name) for name in species},
    )
