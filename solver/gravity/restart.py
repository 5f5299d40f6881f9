"""The bodies as the datasets of a checkpoint, and back, on any number of ranks."""

from __future__ import annotations

import numpy as np

from motes.comm.communicator import Communicator
from motes.comm.rows import even_share
from motes.deck.errors import InputError
from motes.particles.bodies import ID, WIDTH, Bodies
from motes.solver.gravity.domains import redraw
from motes.solver.gravity.moving import resize
from motes.solver.model import SimulationError
from motes.storage.checkpoint import Checkpoint
from motes.storage.parts import Part, RowsPart

_TABLES, _COUNTS = ("bodies/stars", "bodies/tracers"), "bodies/per_rank"
_CHUNK = 1 << 15  # rows at a time, so that no table is copied whole


def _chunks(count: int) -> list[slice]:
    return [slice(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK)]


def _not_finite(bodies: Bodies) -> str | None:
    for chunk in _chunks(len(bodies)):
        rows = bodies.rows[chunk]
        if len(bad := rows[~np.isfinite(rows).all(axis=1)]):
            return f"the state of body {bad[0, ID]:.0f} is not finite"
    return None


def _part(bodies: Bodies) -> RowsPart:
    if fault := _not_finite(bodies):
        raise SimulationError(f"{fault}, so no checkpoint is written")
    chunks = _chunks(len(bodies))
    return RowsPart(np.float64, len(bodies), lambda: (bodies.rows[chunk] for chunk in chunks), (WIDTH,))


def parts(stars: Bodies, tracers: Bodies) -> dict[str, Part]:
    own = np.array([[len(stars), len(tracers)]], np.int64)
    tables = dict(zip(_TABLES, map(_part, (stars, tracers)), strict=True))
    return {**tables, _COUNTS: RowsPart(np.int64, 1, lambda: [own], (2,))}


def counts(checkpoint: Checkpoint) -> list[int]:
    """Of stars and of massless bodies."""
    return [checkpoint.shape(name)[0] if name in checkpoint else 0 for name in _TABLES]


def restore(checkpoint: Checkpoint, ranks: Communicator, stars: Bodies, tracers: Bodies) -> None:
    """On as many ranks as wrote it, each row regains its place. On others, the domains are drawn anew."""
    with ranks.together():
        if _COUNTS not in checkpoint or any(checkpoint.shape(name)[1:] != (WIDTH,) for name in _TABLES):
            raise InputError(
                f"{checkpoint.path} does not hold bodies as this motes stores them. "
                "Resume with the motes that wrote it."
            )
        per_rank = checkpoint.read_rows(_COUNTS, 0, checkpoint.shape(_COUNTS)[0])
        for name, bodies, held in zip(_TABLES, (stars, tracers), per_rank.T, strict=True):
            if len(held) == ranks.size:
                start, stop = (int(held[:rank].sum()) for rank in (ranks.rank, ranks.rank + 1))
            else:
                share = even_share(int(held.sum()), ranks.rank, ranks.size)
                start, stop = share.start, share.stop
            resize(bodies, stop - start)
            for chunk in _chunks(stop - start):
                bodies.rows[chunk] = checkpoint.read_rows(name, start + chunk.start, start + chunk.stop)
            if fault := _not_finite(bodies):
                raise InputError(f"{checkpoint.path} cannot be resumed: {fault}")
    if len(per_rank) != ranks.size:
        redraw(ranks, stars, tracers)
