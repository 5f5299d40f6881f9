"""One rank's share of a dataset that all ranks write together.

Values are made on demand, one dataset at a time, so writing needs little memory beyond the state.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


@dataclass(frozen=True)
class BoxPart:
    """A box of a mesh array of global `shape`, from index `start`. The ranks' boxes tile the array."""

    dtype: DTypeLike
    shape: tuple[int, ...]
    start: tuple[int, ...]
    values: Callable[[], NDArray[Any]]  # may be strided, and may be a collective call


@dataclass(frozen=True)
class RowsPart:
    """`count` consecutive rows of a list; the ranks' rows follow each other in rank order."""

    dtype: DTypeLike
    count: int
    chunks: Callable[[], Iterable[NDArray[Any]]]  # never collective; ranks yield any number of chunks
    row_shape: tuple[int, ...] = ()


Part = BoxPart | RowsPart


def held_by_root(rank: int, values: NDArray[Any]) -> RowsPart:
    """An array that rank 0 writes for all."""
    own = values if rank == 0 else values[:0]
    return RowsPart(own.dtype, len(own), lambda: [own], own.shape[1:])


def own_rows(part: RowsPart) -> NDArray[Any]:
    """A copy of this rank's rows. A chunk may be void once the next is made."""
    rows = np.empty((part.count, *part.row_shape), part.dtype)
    filled = 0
    for chunk in part.chunks():
        rows[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
    assert filled == part.count
    return rows
