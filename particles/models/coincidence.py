"""Finding two bodies at one point, wherever they are among the ranks."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from motes.comm.communicator import Communicator
from motes.comm.rows import trade_rows
from motes.particles.models.pieces import POSITION, Piece
from motes.particles.models.spheres import Array

_PLACE, _IS_STAR, _ID, _WIDTH = slice(0, 6), 6, 7, 8
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def first_coincidence(ranks: Communicator, pieces: Iterable[tuple[int, Piece]]) -> tuple[int, int] | None:
    """The ids, lower first, of a star and another body at its place. Each piece has its group's first id."""
    records = np.concatenate([np.zeros((0, _WIDTH)), *(_records(first, piece) for first, piece in pieces)])
    if ranks.size > 1:
        records = _brought_together(ranks, records)
    _, kinds, counts = np.unique(_hashes(records), return_inverse=True, return_counts=True)
    suspects = records[counts[kinds] > 1]
    # At each place the stars come first, so only a pair of massless bodies begins with a massless one.
    suspects = suspects[np.lexsort((suspects[:, _ID], -suspects[:, _IS_STAR], *suspects[:, _PLACE].T))]
    same = (suspects[1:, _PLACE] == suspects[:-1, _PLACE]).all(axis=1) & (suspects[:-1, _IS_STAR] > 0)
    pairs = np.sort([suspects[:-1, _ID][same], suspects[1:, _ID][same]], axis=0)
    own = min(((int(later), int(earlier)) for earlier, later in pairs.T), default=None)
    found = min(filter(None, ranks.allgather(own)), default=None)
    return found and (found[1], found[0])


def _records(first_id: int, piece: Piece) -> Array:
    columns = piece.table[:, POSITION], piece.fine, piece.masses > 0, first_id + piece.numbers
    return np.array(np.column_stack(columns), np.float64) + 0.0  # which makes -0 and 0 the same bits


def _hashes(records: Array) -> NDArray[np.uint64]:
    hashes = np.zeros(len(records), np.uint64)
    for bits in records.view(np.uint64).T[_PLACE]:
        hashes = (hashes ^ bits) * _MIXER
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _brought_together(ranks: Communicator, records: Array) -> Array:
    owners = _hashes(records) % np.uint64(ranks.size)
    ends = np.cumsum(np.bincount(owners.astype(np.int64), minlength=ranks.size))
    shares = np.split(records[np.argsort(owners)], ends[:-1])
    return np.concatenate([shares[ranks.rank], trade_rows(ranks, shares)])
