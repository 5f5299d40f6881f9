"""Whole rows on their way between ranks."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.comm.communicator import Communicator
from motes.comm.rows import as_bytes
from motes.particles.bodies import WIDTH, Bodies
from motes.solver.gravity.ties import Indices


def deliver(ranks: Communicator, rows: NDArray[Any], targets: Indices) -> NDArray[Any]:
    """Send each row to another rank. Returns those that came here, in the order of their senders."""
    leaving = np.bincount(targets, minlength=ranks.size)
    # Only the counts above 0, since a rank has few partners however many ranks there are.
    announced = ranks.allgather({int(rank): int(leaving[rank]) for rank in np.flatnonzero(leaving)})
    coming = {sender: counts[ranks.rank] for sender, counts in enumerate(announced) if ranks.rank in counts}
    arrivals = np.empty((sum(coming.values()), *rows.shape[1:]), rows.dtype)
    places = np.split(arrivals, np.cumsum(list(coming.values()), dtype=np.int64))
    ranks.exchange(
        {rank: as_bytes(rows[targets == rank]) for rank in announced[ranks.rank]},
        {sender: as_bytes(place) for sender, place in zip(coming, places, strict=False)},
    )
    return arrivals


def move(ranks: Communicator, bodies: Bodies, leavers: Indices, targets: Indices) -> Indices:
    """Send some rows, in rising order, to other ranks. Returns the global row that each row here had.

    Arrivals and the last rows fill the gaps, so the cost is that of the rows that move.
    """
    before = len(bodies)
    origins = np.arange(before) + ranks.sum_before(before)
    arrivals = deliver(ranks, np.column_stack([bodies.rows[leavers], origins[leavers]]), targets)
    after = before - len(leavers) + len(arrivals)
    last = np.setdiff1d(np.arange(after, before), leavers, assume_unique=True)
    gaps = np.concatenate([leavers[leavers < after], np.arange(before, after)])
    filling = np.concatenate([arrivals[:, :WIDTH], bodies.rows[last]])
    earlier = np.concatenate([arrivals[:, WIDTH].astype(np.int64), origins[last]])
    resize(bodies, after)
    origins = np.resize(origins, after)
    bodies.rows[gaps], origins[gaps] = filling, earlier
    return origins


def resize(bodies: Bodies, count: int) -> None:
    """Keeps the first rows in place. New ones hold anything."""
    bodies.table.reserve(count * WIDTH, keep=bodies.rows.size)
    bodies.replace(bodies.table.values[: count * WIDTH].reshape(count, WIDTH))
