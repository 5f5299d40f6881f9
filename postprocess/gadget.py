"""`motes export --to gadget`: a run's snapshots of bodies as Gadget HDF5 files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.constants import G, Julian_year, centi, giga, gram, kilo, parsec

from motes.comm.communicator import Communicator
from motes.deck.errors import InputError
from motes.postprocess.export import export_snapshots
from motes.postprocess.openpmd import SnapshotFile, StoredGroup
from motes.storage.body_snapshot import UNITS_ATTRIBUTE
from motes.storage.directory import RunDirectory
from motes.storage.layout import agree_on_layouts
from motes.storage.openpmd import set_attributes
from motes.storage.parts import RowsPart
from motes.storage.writer import new_file

if TYPE_CHECKING:
    import h5py

_MASSLESS, _STARS, _TYPES = 1, 4, 6  # Gadget's particle types
_BLOCKS = {
    "Coordinates": ("x", "y", "z"),
    "Velocities": ("vx", "vy", "vz"),
    "Masses": ("mass",),
    "ParticleIDs": ("id",),
}
# Readers need units. These keep G = 1, so Hénon numbers stay as they are.
_HENON_IN_SI = {"x": parsec, "vx": kilo, "mass": kilo**2 * parsec / G, "time": parsec / kilo}


def export_run(directory: str | os.PathLike[str]) -> Iterator[Path]:
    place = RunDirectory(Path(directory))

    def convert(snapshot: SnapshotFile, step: int) -> Iterator[Path]:
        _require_bodies(snapshot, place.snapshot_file(step))
        _export(snapshot, place.gadget_file(step))
        yield place.gadget_file(step)

    return export_snapshots(place, place.gadget, convert)


def _require_bodies(snapshot: SnapshotFile, source: Path) -> None:
    if snapshot.body_units is None:
        raise InputError(f"{source} holds a plasma. Only runs of the gravity model export to Gadget.")
    if not snapshot.species_names:
        raise InputError(f"{source} holds no bodies: the deck's output.snapshots.species lists none.")


def _export(snapshot: SnapshotFile, path: Path) -> None:
    groups = [snapshot.group(name) for name in snapshot.species_names]
    groups.sort(key=lambda group: group.read("id", slice(1)).tolist())
    counts = np.zeros(_TYPES, np.uint64)
    parts: dict[str, RowsPart] = {}
    for kind in (_MASSLESS, _STARS):
        counts[kind] = count = sum(map(len, _rows(groups, kind, ("mass",))))
        if count:
            parts |= {f"PartType{kind}/{name}": _block(groups, kind, count, name) for name in _BLOCKS}
    si_units = _HENON_IN_SI if snapshot.body_units == "henon" else groups[0].si_units

    def annotate(file: h5py.File) -> None:
        _describe(file, counts, snapshot.time, si_units)
        set_attributes(file, software="motes", **{UNITS_ATTRIBUTE: snapshot.body_units})

    alone = Communicator()
    with new_file(alone, path, agree_on_layouts(alone, parts), annotate) as writer:
        for name, part in parts.items():
            writer.write(name, part)


def _block(groups: Sequence[StoredGroup], kind: int, count: int, name: str) -> RowsPart:
    columns = _BLOCKS[name]
    dtype = np.uint64 if columns == ("id",) else np.float64
    return RowsPart(dtype, count, lambda: _rows(groups, kind, columns), (3,) if len(columns) == 3 else ())


def _rows(groups: Sequence[StoredGroup], kind: int, columns: Sequence[str]) -> Iterator[NDArray[Any]]:
    for group in groups:
        for chunk in group.chunks(list({*columns, "mass"})):
            chosen = (chunk["mass"] > 0) == (kind == _STARS)
            values = [chunk[name][chosen] for name in columns]
            yield np.stack(values, axis=1) if len(values) > 1 else values[0]


def _describe(
    file: h5py.File, counts: NDArray[np.uint64], time: float, si_units: Mapping[str, float]
) -> None:
    # Gadget's unit of time is that of length over that of speed, which for pc and km/s is not quite a Myr.
    time_unit = si_units["x"] / si_units["vx"]
    length, speed, mass = si_units["x"] / centi, si_units["vx"] / centi, si_units["mass"] / gram
    units = {"UnitLength_in_cm": length, "UnitVelocity_in_cm_per_s": speed, "UnitMass_in_g": mass}
    set_attributes(
        file.create_group("Header"),
        NumPart_ThisFile=counts,
        NumPart_Total=counts,
        NumPart_Total_HighWord=np.zeros(_TYPES, np.uint32),
        MassTable=np.zeros(_TYPES),
        Time=time * (si_units["time"] / time_unit),
        Redshift=0.0,
        BoxSize=0.0,
        NumFilesPerSnapshot=np.int32(1),
        **units,
    )
    set_attributes(
        file.create_group("Parameters"),
        ComovingIntegrationOn=np.int32(0),
        Time_GYR=time * si_units["time"] / (giga * Julian_year),  # or pynbody takes the age of the universe
        **units,
    )
    # In the order of the blocks. pynbody warns of any block that does not name its unit in this way.
    named_units = (("U_L [cm]", length), ("U_V [cm/s]", speed), ("U_M [g]", mass), ("A number", 1.0))
    comoving = {"aexp-scale-exponent": 0.0, "h-scale-exponent": 0.0}
    for kind in np.flatnonzero(counts):
        for name, (text, size) in zip(_BLOCKS, named_units, strict=True):
            block = file[f"PartType{kind}/{name}"]
            set_attributes(block, VarDescription=text, CGSConversionFactor=size, **comoving)
