"""One component of a mesh field, and the names that select it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from motes.deck.diagnostics import COMPONENTS
from motes.deck.errors import InputError

_UNITS = {"E": "V/m", "B": "T", "J": "A/m²", "rho": "C/m³", "phi": "V"}


# Arrays have no single truth value, so fields compare by identity.
@dataclass(frozen=True, eq=False)
class Field:
    """One component of a field at one time, in SI."""

    name: str
    values: NDArray[np.float64]  # indexed [x, y, z], without the absent axes
    coordinates: tuple[NDArray[np.float64], ...]  # per axis, where the values lie, stagger included
    time: float  # of the values, which may be offset from the step's
    unit: str


class FieldFrame(Protocol):
    """The same on the disk, to be read in parts."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    coordinates: tuple[NDArray[np.float64], ...]
    time: float

    def read(self, box: Sequence[slice] = ()) -> NDArray[np.float64]: ...


class FieldSource(Protocol):
    """Snapshots, or a slice."""

    field_steps: dict[str, list[int]]

    def field_at(self, name: str, steps: Sequence[int]) -> Iterator[FieldFrame]: ...


def field_unit(record_name: str) -> str:
    """The SI unit of a record such as "E" or "rho"."""
    if record_name not in _UNITS:
        raise InputError(f"There is no field {record_name!r}. Choose from {', '.join(_UNITS)}.")
    return _UNITS[record_name]


def split_field_name(name: str) -> tuple[str, str]:
    """The record and component that a name selects: "Bx" gives ("B", "x"), and "rho" gives ("rho", "")."""
    if name not in COMPONENTS:
        raise InputError(f"There is no field {name!r}. Choose from {', '.join(COMPONENTS)}.")
    return COMPONENTS[name]


def component_unit(name: str) -> str:
    return field_unit(split_field_name(name)[0])


def field_symbol(name: str) -> str:
    record, component = split_field_name(name)
    return f"${record}_{component}$" if component else rf"$\{record}$"
