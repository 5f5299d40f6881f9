"""A species' columns as kernels see them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from motes.backend.marks import Flat, Number, Vector, helper

# The real columns: three of momentum, the weight, and the offset in the cell along each axis. With a whole
# cell beside it, an offset is as accurate far from the origin as near it.
WEIGHT, OFFSET = 3, 4
ALIGNMENT = 16  # of a tile's first slot: the widest lanes never reach into the next tile


def last_offset(real: np.dtype[Any]) -> float:
    """The largest within a cell."""
    return 1 - float(np.finfo(real).epsneg)


class Columns(NamedTuple):
    """Tile i fills `filled[i]` slots from `start[i]`, and may grow up to `start[i + 1]`."""

    reals: tuple[Flat, ...]
    cell: Flat
    id: Flat
    start: Flat
    filled: Flat

    @property
    def per_particle(self) -> tuple[Flat, ...]:
        return *self.reals, self.cell, self.id


@helper
def momentum_of(columns: Columns, slot: int) -> Vector:
    return columns.reals[0][slot], columns.reals[1][slot], columns.reals[2][slot]


@helper
def set_momentum(columns: Columns, slot: int, u: Vector) -> None:
    for axis in range(3):
        columns.reals[axis][slot] = u[axis]


@helper
def _swap(column: Flat, a: int, b: int) -> None:
    column[a], column[b] = column[b], column[a]


@helper
def swap_particles(columns: Columns, a: Number, b: Number) -> None:
    for number in range(len(columns.reals)):
        _swap(columns.reals[number], a, b)
    _swap(columns.cell, a, b)
    _swap(columns.id, a, b)
