"""One component of a mesh field, and the names that select it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motes.deck.errors import InputError

_UNITS = {"E": "V/m", "B": "T", "J": "A/m²", "rho": "C/m³", "phi": "V"}
_PARTS = {record + axis: (record, axis) for record in "EBJ" for axis in "xyz"} | {
    record: (record, "") for record in ("rho", "phi")
}


# Arrays have no single truth value, so fields compare by identity.
@dataclass(frozen=True, eq=False)
class Field:
    """One component of a field at one time, in SI."""

    name: str
    values: NDArray[np.float64]  # indexed [x, y, z], without the absent axes
    coordinates: tuple[NDArray[np.float64], ...]  # per axis, where the values lie, stagger included
    time: float  # of the values, which may be offset from the step's
    unit: str


def field_unit(record_name: str) -> str:
    """The SI unit of a record such as "E" or "rho"."""
    if record_name not in _UNITS:
        raise InputError(f"There is no field {record_name!r}. Choose from {', '.join(_UNITS)}.")
    return _UNITS[record_name]


def split_field_name(name: str) -> tuple[str, str]:
    """The record and component that a name selects: "Bx" gives ("B", "x"), and "rho" gives ("rho", "")."""
    if name not in _PARTS:
        raise InputError(f"There is no field {name!r}. Choose from {', '.join(_PARTS)}.")
    return _PARTS[name]
