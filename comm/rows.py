"""Rows of host arrays, shared out among the ranks and sent between them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.comm.communicator import Bytes, Communicator


def even_share(count: int, rank: int, ranks: int) -> range:
    return range(count * rank // ranks, count * (rank + 1) // ranks)


def as_bytes(values: NDArray[Any]) -> Bytes:
    return values.reshape(-1).view(np.uint8)


def fresh_bytes(sizes: Mapping[int, int]) -> dict[int, Bytes]:
    return {rank: np.empty(size, np.uint8) for rank, size in sizes.items()}


def trade_rows(ranks: Communicator, parcels: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Send every other rank its parcel, even an empty one. Returns the rows that they sent here."""
    own = parcels[ranks.rank]
    sends = {rank: as_bytes(parcel) for rank, parcel in enumerate(parcels) if rank != ranks.rank}
    arrived = np.concatenate(list(ranks.trade(sends, fresh_bytes).values()))
    return arrived.view(own.dtype).reshape(-1, *own.shape[1:])
