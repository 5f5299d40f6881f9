"""`motes export --to vtu`: triangles, markers and bodies as VTK's unstructured grids, for ParaView."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import meshio
import numpy as np
from numpy.typing import NDArray

from motes.deck.errors import InputError
from motes.postprocess.export import export_snapshots
from motes.postprocess.openpmd import SnapshotFile, StoredGroup
from motes.postprocess.poloidal import PoloidalField
from motes.storage.atomic import commit_temporary, discard_temporary, temporary_for
from motes.storage.directory import RunDirectory

# VTK orders the nodes of these as we do.
_CELL_TYPES = {1: "triangle", 2: "triangle6", 3: "VTK_LAGRANGE_TRIANGLE"}


def export_run(directory: str | os.PathLike[str]) -> Iterator[Path]:
    """A file for each part of each snapshot, and a collection that gives ParaView their times."""
    place = RunDirectory(Path(directory))
    index = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(index, "Collection")
    numbers: dict[str, int] = {}

    def convert(snapshot: SnapshotFile, step: int) -> Iterator[Path]:
        if not snapshot.is_tokamak and snapshot.body_units is None:
            raise InputError(
                f"{place.snapshot_file(step)} holds a plasma on a staggered grid, which openPMD tools read "
                "as it is. Only runs of the gyrokinetic and gravity models export to VTU."
            )
        for name, grid in _grids(snapshot):
            path = place.vtu_file(step, name)
            _write(path, grid)
            part = str(numbers.setdefault(name, len(numbers)))
            ElementTree.SubElement(
                collection, "DataSet", timestep=repr(snapshot.time), part=part, name=name, file=path.name
            )
            yield path
        if numbers:
            place.write_text(place.vtu_index, ElementTree.tostring(index, "unicode") + "\n")

    yield from export_snapshots(place, place.vtu, convert)
    if not numbers:
        raise InputError(f"The snapshots of {place.path} hold no bodies.")
    yield place.vtu_index


def _grids(snapshot: SnapshotFile) -> Iterator[tuple[str, meshio.Mesh]]:
    if snapshot.is_tokamak:
        yield "mesh", _cross_section(snapshot)
    for name in snapshot.species_names:
        if (group := snapshot.group(name)).count:
            yield name, _cloud(group)


def _cross_section(snapshot: SnapshotFile) -> meshio.Mesh:
    """In the plane y = 0, where the toroidal angle is 0."""
    mesh = snapshot.tokamak()
    data: dict[str, NDArray[Any]] = {"radius": mesh.radius, "angle": mesh.angle}
    if mesh.potential is not None:
        field = PoloidalField.of(mesh, snapshot.time)
        data["phi"] = field.values
        for n, mode in field.modes.items():
            data |= {f"phi_re_n{n}": mode.real.copy(), f"phi_im_n{n}": mode.imag.copy()}
    points = np.insert(mesh.nodes, 1, 0.0, axis=1)
    return meshio.Mesh(points, [(_CELL_TYPES[mesh.order], mesh.cells.astype(np.int64))], data)


def _cloud(group: StoredGroup) -> meshio.Mesh:
    data = {column: group.read(column) for column in group.columns}
    if "R" in data:
        major, angle = data.pop("R"), data.pop("phi")
        points = np.column_stack([major * np.cos(angle), major * np.sin(angle), data.pop("Z")])
    else:
        points = np.column_stack([data.pop(axis) for axis in "xyz"])
        data["velocity"] = np.column_stack([data.pop(f"v{axis}") for axis in "xyz"])
    return meshio.Mesh(points, [("vertex", np.arange(group.count)[:, None])], data)


def _write(path: Path, grid: meshio.Mesh) -> None:
    path.parent.mkdir(exist_ok=True)
    try:
        # Doubles hardly shrink, and zlib would take most of the time.
        meshio.vtu.write(temporary_for(path), grid, compression=None, header_type="UInt64")
        commit_temporary(path)
    finally:
        discard_temporary(path)
