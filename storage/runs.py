"""Turning a rank's part of a dataset into a few long runs of values that are contiguous in the file.

A run is its flat index in the dataset and its values, which are valid until the next run is asked for.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.comm.communicator import Communicator
from motes.comm.rows import as_bytes
from motes.storage.layout import BLOCK_BYTES, Layout, slices
from motes.storage.parts import BoxPart, RowsPart

Run = tuple[int, NDArray[Any]]
Corners = NDArray[np.int64]


def row_runs(name: str, layout: Layout, part: RowsPart, first_row: int) -> Iterator[Run]:
    """Join short chunks and cut long ones. Not collective."""
    row_shape = layout.shape[1:]
    row_size = math.prod(row_shape)
    capacity = max(1, min(part.count, BLOCK_BYTES // max(1, row_size * layout.dtype.itemsize)))
    buffer = np.empty((capacity, *row_shape), layout.dtype)
    seen = held = 0
    for chunk in part.chunks():
        _check_type(name, layout, chunk)
        if chunk.shape[1:] != row_shape:
            raise ValueError(f"{name}: rows of shape {chunk.shape[1:]} were given for {row_shape}")
        seen += len(chunk)
        if seen > part.count:
            raise ValueError(f"{name}: more rows were given than the {part.count} announced")
        while len(chunk):
            taken = min(len(chunk), capacity - held)
            buffer[held : held + taken] = chunk[:taken]
            chunk, held = chunk[taken:], held + taken
            if held == capacity:
                yield first_row * row_size, buffer
                first_row, held = first_row + capacity, 0
        del chunk  # so that it is freed before the next is made
    if seen != part.count:
        raise ValueError(f"{name}: {seen} rows were given of the {part.count} announced")
    yield first_row * row_size, buffer[:held]


class KnownBoxes:
    """The boxes of all ranks. Most datasets of a file have the same, so only a change is gathered."""

    def __init__(self, ranks: Communicator) -> None:
        self.ranks, self._own, self._all = ranks, list[int](), np.zeros(0, np.int64)

    def of(self, start: Sequence[int], shape: Sequence[int]) -> Corners:
        """Indexed [rank, start or shape, axis]. Collective."""
        own = [*start, *shape]
        if self.ranks.max(int(own != self._own)):
            self._own, self._all = own, np.array(self.ranks.allgather((start, shape)), np.int64)
        return self._all


def box_runs(known: KnownBoxes, name: str, layout: Layout, part: BoxPart) -> Iterator[Run]:
    """Trade pieces of boxes so that each rank gets whole blocks. Collective: all must run it to its end.

    A box lies in the file as many short lines, which a parallel file system writes very slowly.
    """
    ranks, values = known.ranks, part.values()
    _check_type(name, layout, values)
    if not values.ndim == len(part.start) == len(layout.shape):
        raise ValueError(f"{name}: a box of shape {values.shape} at {part.start} does not fit {layout.shape}")
    boxes = known.of(part.start, values.shape)
    box_lower, box_upper = boxes[:, 0], boxes[:, 0] + boxes[:, 1]
    if boxes[:, 1].prod(axis=1).sum() != math.prod(layout.shape):
        raise _not_tiled(name, layout)
    own_lower, own_upper = box_lower[ranks.rank], box_upper[ranks.rank]

    block_lower, block_upper = layout.blocks()
    rounds = -(-len(block_lower) // ranks.size)
    for turn in range(rounds):
        # Each rank takes consecutive blocks, one in a round; the last ranks may run out.
        lower, upper = block_lower[turn::rounds], block_upper[turn::rounds]
        sends = {
            rank: values[slices(low - own_lower, high - own_lower)]
            for rank, low, high in _overlaps(own_lower, own_upper, lower, upper)
        }
        has_block = ranks.rank < len(lower)
        sources = _overlaps(lower[ranks.rank], upper[ranks.rank], box_lower, box_upper) if has_block else []
        pieces = _trade(ranks, layout, sends, sources)
        if has_block:
            block = _assemble(name, layout, lower[ranks.rank], upper[ranks.rank], sources, pieces)
            yield layout.flat_index(lower[ranks.rank]), block


def _overlaps(
    lower: Corners, upper: Corners, others_lower: Corners, others_upper: Corners
) -> list[tuple[int, Corners, Corners]]:
    """The other boxes that a box meets, by index, with the corners of what they share."""
    low, high = np.maximum(lower, others_lower), np.minimum(upper, others_upper)
    return [(index, low[index], high[index]) for index in np.flatnonzero((low < high).all(axis=1)).tolist()]


def _trade(
    ranks: Communicator,
    layout: Layout,
    sends: dict[int, NDArray[Any]],
    sources: list[tuple[int, Corners, Corners]],
) -> dict[int, NDArray[Any]]:
    kept = {ranks.rank: sends.pop(ranks.rank)} if ranks.rank in sends else {}
    received = {rank: np.empty(high - low, layout.dtype) for rank, low, high in sources if rank != ranks.rank}
    ranks.exchange(
        {rank: as_bytes(np.ascontiguousarray(piece, layout.dtype)) for rank, piece in sends.items()},
        {rank: as_bytes(piece) for rank, piece in received.items()},
    )
    return kept | received


def _assemble(
    name: str,
    layout: Layout,
    lower: Corners,
    upper: Corners,
    sources: list[tuple[int, Corners, Corners]],
    pieces: dict[int, NDArray[Any]],
) -> NDArray[Any]:
    block = np.empty(upper - lower, layout.dtype)
    covered = np.zeros(block.shape, bool)
    for rank, low, high in sources:
        place = slices(low - lower, high - lower)
        block[place] = pieces[rank]
        covered[place] = True
    if not covered.all():
        raise _not_tiled(name, layout)
    return block


def _check_type(name: str, layout: Layout, values: NDArray[Any]) -> None:
    if values.size and not np.can_cast(values.dtype, layout.dtype):
        raise TypeError(f"{name}: values of type {values.dtype} may not fit the announced {layout.dtype}")


def _not_tiled(name: str, layout: Layout) -> ValueError:
    return ValueError(f"{name}: the ranks' boxes do not tile an array of shape {layout.shape}")
