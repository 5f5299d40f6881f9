"""A gyrokinetic snapshot: markers as an openPMD species, and the triangles in a group of our own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from motes.comm.communicator import Communicator
from motes.storage.openpmd import describe_species, patch_bounds, set_attributes, species_parts
from motes.storage.parts import Part, held_by_root
from motes.storage.records import TokamakSnapshot

if TYPE_CHECKING:
    import h5py

GROUP = "triangles"
POSITIONS = {"R": "position/r", "Z": "position/z"}  # Other columns are records of their own name.
_ARRAYS = ("vertices", "corners", "nodes", "cells", "radius", "angle")


def parts(ranks: Communicator, snapshot: TokamakSnapshot) -> Iterator[tuple[str, Part]]:
    arrays = {name: getattr(snapshot, name) for name in _ARRAYS}
    arrays["modes"] = np.array(snapshot.modes, np.int64)
    arrays["safety_factor"] = np.stack(snapshot.safety_factor, axis=1)
    if snapshot.potential is not None:
        arrays["potential"] = snapshot.potential
    for name, values in arrays.items():
        yield f"{GROUP}/{name}", held_by_root(ranks.rank, values)
    for name, markers in snapshot.species.items():
        records = {POSITIONS.get(column, column): part for column, part in markers.columns().items()}
        lower, upper = zip(*(patch_bounds(records[path]) for path in POSITIONS.values()), strict=True)
        yield from species_parts(ranks, name, records, lower, upper, axes="rz")


def describe(snapshot: TokamakSnapshot, iteration: h5py.Group) -> None:
    set_attributes(iteration.file, openPMDextension=np.uint32(0))
    set_attributes(iteration, timeUnitSI=1.0)
    set_attributes(
        iteration[GROUP],
        order=np.uint32(snapshot.order),
        linear=np.uint32(snapshot.linear),
        major_radius=float(snapshot.major_radius),
        minor_radius=float(snapshot.minor_radius),
        axis=np.array(snapshot.axis, np.float64),
    )
    for name, markers in snapshot.species.items():
        describe_species(iteration["particles"][name], {}, {}, pure_numbers=markers.columns())


def read(group: h5py.Group) -> TokamakSnapshot:
    """All but the markers."""
    return TokamakSnapshot(
        **{name: group[name][...] for name in _ARRAYS},
        order=int(group.attrs["order"]),
        modes=tuple(group["modes"][...].tolist()),
        potential=group["potential"][...] if "potential" in group else None,
        safety_factor=tuple(group["safety_factor"][...].T),
        major_radius=float(group.attrs["major_radius"]),
        minor_radius=float(group.attrs["minor_radius"]),
        axis=tuple(group.attrs["axis"].tolist()),
        linear=bool(group.attrs["linear"]),
        species={},
    )
