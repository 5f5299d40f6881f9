"""What openPMD 1.1 asks of the records of any model."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from motes.comm.communicator import Communicator
from motes.storage.parts import RowsPart, own_rows

if TYPE_CHECKING:
    import h5py

AXES = "xyz"

# Powers of length, mass, time and current.
_DIMENSIONS = {
    "E": (1, 1, -3, -1),
    "B": (0, 1, -2, -1),
    "J": (-2, 0, 0, 1),
    "rho": (-3, 0, 1, 1),
    "phi": (2, 1, -3, -1),
    "position": (1, 0, 0, 0),
    "positionOffset": (1, 0, 0, 0),
    "momentum": (1, 1, -1, 0),
    "velocity": (1, 0, -1, 0),
    "charge": (0, 0, 1, 1),
    "mass": (0, 1, 0, 0),
    "weighting": (0, 0, 0, 0),
    "id": (0, 0, 0, 0),
    "numParticles": (0, 0, 0, 0),
    "numParticlesOffset": (0, 0, 0, 0),
    "offset": (1, 0, 0, 0),
    "extent": (1, 0, 0, 0),
}


def set_attributes(node: h5py.HLObject, **attributes: Any) -> None:
    for name, value in attributes.items():
        # openPMD's readers fail on strings of variable length.
        node.attrs[name] = np.bytes_(value.encode()) if isinstance(value, str) else value


def dimension(record: str) -> Any:
    return np.array([*_DIMENSIONS[record], 0, 0, 0], np.float64)


def patch_bounds(coordinate: RowsPart) -> tuple[float, float]:
    """A patch excludes its upper edge, which so lies beyond the last body by more than rounding."""
    values = own_rows(coordinate)
    if not len(values):
        return 0.0, 0.0
    lowest, highest = float(values.min()), float(values.max())
    return lowest, highest + 8 * float(np.spacing(max(-lowest, highest)))


def species_parts(
    ranks: Communicator,
    name: str,
    records: Mapping[str, RowsPart],
    own_lower: Sequence[float],
    own_upper: Sequence[float],
    axes: str = AXES,
) -> Iterator[tuple[str, RowsPart]]:
    """The records and this rank's patch, by their paths in the iteration. Collective."""

    def row(value: float, dtype: DTypeLike) -> RowsPart:
        return RowsPart(dtype, 1, lambda: [np.array([value], dtype)])

    count = records["id"].count
    if any(part.count != count for part in records.values()):
        raise ValueError(f"the columns of {name} differ in length")
    patch = {
        "numParticles": row(count, np.uint64),
        "numParticlesOffset": row(ranks.sum_before(count), np.uint64),
    }
    for axis, lower, upper in zip(axes, own_lower, own_upper, strict=False):
        patch[f"offset/{axis}"] = row(lower, np.float64)
        patch[f"extent/{axis}"] = row(upper - lower, np.float64)
    yield from ((f"particles/{name}/{path}", part) for path, part in records.items())
    yield from ((f"particles/{name}/particlePatches/{path}", part) for path, part in patch.items())


def describe_species(
    group: h5py.Group,
    constants: Mapping[str, float],
    si_units: Mapping[str, float],
    pure_numbers: Collection[str] = (),
) -> None:
    """`si_units` has the size of the unit of each record not in SI. `pure_numbers` have no dimension."""
    offsets = {f"positionOffset/{axis}": 0.0 for axis in group["position"]}
    shape = np.array(group["id"].shape, np.uint64)
    for name, value in {**constants, **offsets}.items():
        set_attributes(group.create_group(name), value=float(value), shape=shape)
    for name, record in group["particlePatches"].items():
        _describe_units(record, dimension(name), si_units.get(name, 1.0))
    for name, record in group.items():
        if name != "particlePatches":
            powers = np.zeros(7) if name in pure_numbers else dimension(name)
            _describe_units(record, powers, si_units.get(name, 1.0))
            set_attributes(record, timeOffset=0.0)


def _describe_units(record: h5py.HLObject, powers: Any, si_unit: float) -> None:
    set_attributes(record, unitDimension=powers)
    is_vector = "value" not in record.attrs and isinstance(record, Mapping)
    for component in record.values() if is_vector else [record]:
        set_attributes(component, unitSI=float(si_unit))
