"""The state in SI, for a snapshot. Values are made when they are written, a piece at a time."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.deck.diagnostics import COMPONENTS
from motes.deck.schema import Deck
from motes.mesh.domain import Array, Domain
from motes.mesh.grid import AXES
from motes.mesh.yee import stagger
from motes.solver.plasma.batches import Batch, batches
from motes.solver.plasma.plasma import Plasma
from motes.storage.parts import BoxPart, RowsPart
from motes.storage.records import MeshComponent, MeshRecord, Methods, Snapshot, SpeciesRecord, WallRecord


class Stored(NamedTuple):
    """One component as the model holds it."""

    array: Array
    unit: float
    stagger: tuple[float, ...]
    time_offset: float = 0.0


def stored(plasma: Plasma, record: str, axis: str) -> Stored:
    fields, units, dimensions = plasma.fields, plasma.units, plasma.domain.grid.dimensions
    if record == "rho":
        return Stored(plasma.charge[0], units.charge_density, (0.0,) * dimensions)
    if record == "phi":
        return Stored(plasma.potential[0], units.potential, (0.0,) * dimensions)
    array, unit, first, time_offset = {
        "E": (fields.electric, units.electric, 0, 0.0),
        "B": (fields.magnetic, units.magnetic, 3, 0.0),
        "J": (fields.current, units.current, 0, -units.dt / 2),
    }[record]
    number = AXES.index(axis)
    return Stored(array[number], unit, stagger(first + number, dimensions), time_offset)


def refresh(plasma: Plasma, step: int, records: Collection[str]) -> None:
    """Work out those records that the step does not leave behind. Collective."""
    if "rho" in records:
        plasma.measure(step)
    if "J" in records and step == 0:
        plasma.fields.current.fill(0)
        for each in plasma.species.values():
            plasma.kernels.deposit_arrival(each, plasma.fields.current)
        plasma.fold_current()
        plasma.sum_current()
        plasma.filter_current()


def _component(domain: Domain, field: Stored) -> MeshComponent:
    interior = domain.grid.interior
    # In SI, the current of a dense plasma or the field of a thin one may not fit in single precision.
    dtype = domain.real if 1e-15 < field.unit < 1e30 else np.dtype(np.float64)

    def values() -> NDArray[Any]:
        return domain.device.download(
            np.multiply(domain.part(field.array, interior), field.unit, dtype=dtype)
        )

    shared = domain.box & interior
    start = np.subtract(shared.lower, interior.lower) * bool(shared.size)
    return MeshComponent(BoxPart(dtype, interior.shape, tuple(start.tolist()), values), field.stagger)


def _mesh(plasma: Plasma, name: str) -> MeshRecord:
    fields = {axis: stored(plasma, record, axis) for record, axis in COMPONENTS.values() if record == name}
    [time_offset] = {field.time_offset for field in fields.values()}
    return MeshRecord({axis: _component(plasma.domain, field) for axis, field in fields.items()}, time_offset)


def species_record(plasma: Plasma, name: str, particles: Sequence[Batch]) -> SpeciesRecord:
    given, count = plasma.deck.species[name], sum(batch.count for batch in particles)

    def column(name: str, dtype: type = np.float64) -> RowsPart:
        return RowsPart(dtype, count, lambda: map(methodcaller("column", name), particles))

    return SpeciesRecord(
        given.charge,
        given.mass,
        position={axis: column(axis) for axis in AXES[: plasma.domain.grid.dimensions]},
        momentum={axis: column(f"p{axis}") for axis in AXES},
        momentum_time_offset=-plasma.units.dt / 2,
        weighting=column("weight"),
        id=column("id", np.uint64),
    )


def _methods(deck: Deck) -> Methods:
    numerics, walls = deck.numerics, (wall for pair in deck.grid.walls for wall in pair)
    records = tuple(
        WallRecord(wall.kind, {name: wall.particles[name] for name in deck.species}) for wall in walls
    )
    return Methods(
        numerics.shape, numerics.pusher, numerics.filter_passes, deck.model == "electrostatic", records
    )


def snapshot(plasma: Plasma, step: int, fields: Sequence[str], species: Sequence[str]) -> Snapshot:
    refresh(plasma, step, fields)
    grid, box = plasma.domain.grid, plasma.domain.box
    lower, upper = (tuple(map(float, grid.at(corner).values())) for corner in (box.lower, box.upper))
    return Snapshot(
        tuple(map(float, grid.at(grid.interior.lower).values())),
        grid.spacing,
        lower,
        upper,
        _methods(plasma.deck),
        {name: _mesh(plasma, name) for name in fields},
        {name: species_record(plasma, name, batches(plasma, name)) for name in species},
    )
