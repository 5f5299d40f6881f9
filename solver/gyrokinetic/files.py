"""The model's state as a checkpoint and back, on any number of ranks, and as a snapshot."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from motes.particles.gyro.loading import CHUNK
from motes.solver.gyrokinetic.geometry import Geometry
from motes.storage.parts import Part, RowsPart, held_by_root
from motes.storage.records import MarkerRecord, TokamakSnapshot

if TYPE_CHECKING:
    from motes.backend.memory import DeviceArray
    from motes.deck.gyrokinetic import GyrokineticDeck
    from motes.particles.gyro.markers import Markers
    from motes.solver.gyrokinetic.ions import Ions
    from motes.storage.checkpoint import Checkpoint

_SURFACES_IN_SNAPSHOT = 129


def _marker_parts(markers: Markers) -> dict[str, RowsPart]:
    def chunks(column: DeviceArray, dtype: type) -> Iterator[NDArray[Any]]:
        for first in range(0, markers.count, CHUNK):
            yield markers.device.download(column[first : first + CHUNK]).astype(dtype)

    types = dict.fromkeys(markers.columns(), np.float64) | {"id": np.uint64}
    return {
        name: RowsPart(types[name], markers.count, partial(chunks, column, types[name]))
        for name, column in markers.columns().items()
    }


def checkpoint_parts(
    rank: int, geometry: Geometry, markers: Markers, series: Sequence[NDArray[np.float64]]
) -> dict[str, Part]:
    """With the equilibrium, the profiles and the mesh, so that a resumed run needs no input file."""
    shared = {f"geometry/{name}": values for name, values in geometry.arrays().items()}
    shared["modes"] = np.array(series)
    parts: dict[str, Part] = {name: held_by_root(rank, values) for name, values in shared.items()}
    return parts | {f"ions/{name}": part for name, part in _marker_parts(markers).items()}


def saved_geometry(deck: GyrokineticDeck, checkpoint: Checkpoint) -> Geometry:
    names = [name for name in checkpoint if name.startswith("geometry/")]
    return Geometry.from_arrays(deck, {name.partition("/")[2]: checkpoint.read(name) for name in names})


def restore_markers(markers: Markers, rows: range, checkpoint: Checkpoint) -> None:
    for first in range(0, len(rows), CHUNK):
        part = rows[first : first + CHUNK]
        names = markers.columns()
        markers.put(
            first, {name: checkpoint.read_rows(f"ions/{name}", part.start, part.stop) for name in names}
        )


def snapshot(
    deck: GyrokineticDeck, geometry: Geometry, ions: Ions, potential: bool, species: Sequence[str]
) -> TokamakSnapshot:
    equilibrium, triangles, space = geometry.equilibrium, geometry.triangles, ions.space
    inner, outer = np.minimum(geometry.radii, equilibrium.closed_radius)
    radii = np.linspace(inner, outer, _SURFACES_IN_SNAPSHOT)
    parts = _marker_parts(ions.markers)
    del parts["ring_angle"]
    return TokamakSnapshot(
        vertices=triangles.vertices,
        corners=triangles.corners,
        order=deck.mesh.order,
        nodes=space.nodes,
        cells=space.cells,
        radius=equilibrium.radius(*space.nodes.T),
        angle=equilibrium.angle(*space.nodes.T),
        modes=deck.fields.toroidal_modes,
        potential=ions.field.nodal() if potential else None,
        safety_factor=(radii, equilibrium.safety_factor(radii)),
        major_radius=equilibrium.major_radius,
        minor_radius=equilibrium.minor_radius,
        axis=equilibrium.axis,
        linear=deck.linear,
        species={name: MarkerRecord(parts) for name in species},
    )
