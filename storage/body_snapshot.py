"""A snapshot of bodies in openPMD: a species for each group, in the deck's units."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from motes.comm.communicator import Communicator
from motes.storage.openpmd import describe_species, patch_bounds, set_attributes, species_parts
from motes.storage.parts import Part
from motes.storage.records import BodySnapshot

if TYPE_CHECKING:
    import h5py

UNITS_ATTRIBUTE = "unitSystem"  # of the file: the deck's `units`. Hénon units have no size in SI.
# Where each column of a group lies in its species.
RECORDS = {
    **{axis: f"position/{axis}" for axis in "xyz"},
    **{f"v{axis}": f"velocity/{axis}" for axis in "xyz"},
    "mass": "mass",
    "id": "id",
}


def parts(ranks: Communicator, snapshot: BodySnapshot) -> Iterator[tuple[str, Part]]:
    for name, group in snapshot.species.items():
        records = {RECORDS[column]: part for column, part in group.columns().items()}
        lower, upper = zip(*map(patch_bounds, group.position.values()), strict=True)
        yield from species_parts(ranks, name, records, lower, upper)


def describe(snapshot: BodySnapshot, iteration: h5py.Group) -> None:
    units = snapshot.unit_system
    set_attributes(iteration.file, openPMDextension=np.uint32(0), **{UNITS_ATTRIBUTE: snapshot.units})
    set_attributes(iteration, timeUnitSI=float(units.si_time))
    lengths = dict.fromkeys(("position", "positionOffset", "offset", "extent"), units.si_length)
    for name in snapshot.species:
        describe_species(
            iteration["particles"][name], {}, lengths | {"velocity": units.si_speed, "mass": units.si_mass}
        )
