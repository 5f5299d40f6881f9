"""The pairs of bodies that come close during a step, on this rank and across ranks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.backend.cpu import Cpu
from motes.backend.memory import GrowingArray
from motes.comm.communicator import Communicator
from motes.comm.rows import trade_rows
from motes.particles.bodies import ID, Bodies, Rows
from motes.particles.far import sweeps
from motes.particles.far.boxes import BoxIndex

Indices = NDArray[np.int64]

_REUSES = 7  # of a sort. In as many steps a body moves about as far as its nearest neighbour is.


class Pairs(NamedTuple):
    """Global rows, indexed [pair, end] and sorted. A pair is on the rank of one of its stars."""

    stars: Indices  # the lower row first
    tracers: Indices  # a tracer, and a star


def _sorted(pairs: Indices) -> Indices:
    """As one key each, which is several times as fast as `lexsort`. Rows number fewer than 2³¹."""
    return pairs.take((pairs[:, 0] << 32 | pairs[:, 1]).argsort(), axis=0) if len(pairs) > 1 else pairs


class _Swept:
    """A table of bodies, and an index of the boxes that they sweep."""

    def __init__(self, cpu: Cpu, bodies: Bodies, stars: Bodies, step: Rows, found: GrowingArray) -> None:
        self.bodies, self.index, self._keys = bodies, BoxIndex(cpu, found), cpu.growing(np.int64)
        self.scratch = [self._keys, *self.index.scratch]
        self._draw = cpu.bind(sweeps.draw_box, bodies.table, step, self.index.boxes)
        self._find_keys = cpu.bind(sweeps.find_box_key, step, self.index.boxes, self._keys)
        self._in_order = self._reuses_left = 0
        self._sift = cpu.bind(sweeps.keep_if_close, bodies.table, stars.table, step, found)

    def draw(self, keeps_order: bool = False) -> None:
        count = len(self.bodies)
        self.index.boxes.reserve(6 * count)
        self._draw(count)
        if keeps_order and self._reuses_left and count == self._in_order:
            self._reuses_left -= 1
            self.index.refill()
            return
        self._in_order, self._reuses_left = count, _REUSES if keeps_order else 0
        self._keys.reserve(count)
        self._find_keys(count)
        self.index.build(self._keys.values[:count].argsort())

    def close_to(self, stars: _Swept) -> Indices:
        """Rows here, and rows of the stars."""
        if not len(self.bodies):
            return np.zeros((0, 2), np.int64)
        pairs = stars.index.search(self.index)
        self._sift(len(pairs))
        return pairs.compress(pairs[:, 0] >= 0, axis=0)


class NeighbourSearch:
    def __init__(self, ranks: Communicator, cpu: Cpu, stars: Bodies, tracers: Bodies) -> None:
        self._ranks, self._step, found = ranks, np.zeros(sweeps.STEP_SIZE), cpu.growing(np.int64)
        self._stars, self._tracers, self._guests = (
            _Swept(cpu, each, stars, self._step, found) for each in (stars, tracers, Bodies())
        )
        self._abroad = BoxIndex(cpu, found)
        self.scratch = [found, *self._stars.scratch, *self._tracers.scratch]
        self._find_frame = cpu.bind(sweeps.find_frame, stars.table, self._step, np.zeros(sweeps.SAMPLES))

    def pairs(self, dt: float, radius: float, mean_mass: float) -> Pairs:
        keeps_order = self._ranks.size == 1  # among ranks, bodies change rows
        count = len(self._stars.bodies)
        self._step[: sweeps.CENTRE], self._step[sweeps.SIZE] = (dt, radius, mean_mass), 1
        if count:
            self._find_frame(1, count)
        shares = self._ranks.allgather((count, len(self._tracers.bodies), self._step))
        self._step[:] = max(shares, key=lambda share: share[0])[2]
        self._stars.draw(keeps_order)
        if len(self._tracers.bodies) or self._ranks.size > 1:
            self._tracers.draw(keeps_order)
        stars, tracers = self._stars.close_to(self._stars), self._tracers.close_to(self._stars)
        if self._ranks.size > 1:
            before = shares[: self._ranks.rank]
            first_star, first_tracer = sum(each[0] for each in before), sum(each[1] for each in before)
            owners = self._index_other_ranks()
            foreign_stars = self._visit(self._stars, first_star, owners)
            foreign_tracers = self._visit(self._tracers, first_tracer, owners)
            stars[:, 0] += first_star
            tracers[:, 0] += first_tracer
            stars, tracers = np.vstack([stars, foreign_stars]), np.vstack([tracers, foreign_tracers])
            stars[:, 1] += first_star
            tracers[:, 1] += first_star
        one, other = stars.T
        stars[:, 0], stars[:, 1] = np.minimum(one, other), np.maximum(one, other)
        return Pairs(_sorted(stars), _sorted(tracers))

    def _index_other_ranks(self) -> Indices:
        """Returns the rank that each box of that index belongs to."""
        outlines = self._ranks.allgather(self._stars.index.outline())
        outlines[self._ranks.rank] = outlines[self._ranks.rank][:0]
        self._abroad.boxes.replace(np.concatenate(outlines).reshape(-1))
        owners = np.repeat(np.arange(self._ranks.size), [len(each) for each in outlines])
        self._abroad.build(np.arange(owners.size))
        return owners

    def _visit(self, swept: _Swept, first_row: int, owners: Indices) -> Indices:
        """Send bodies to the ranks whose stars they may meet. Pairs guests' global rows with rows here."""
        ranks, count = self._ranks, len(swept.bodies)
        rows, boxes = self._abroad.search(swept.index).T
        hosts, rows = np.divmod(np.unique(owners[boxes] * count + rows), max(count, 1))
        if swept is self._stars:
            # Of two ranks only one is the host, and each is so for about half of the others.
            invited = (hosts > ranks.rank) == ((hosts + ranks.rank) % 2 == 1)
            hosts, rows = hosts[invited], rows[invited]
        leaving = swept.bodies.rows[rows]
        leaving[:, ID] = first_row + rows
        parcels = np.split(leaving, np.searchsorted(hosts, np.arange(1, ranks.size)))
        self._guests.bodies.replace(trade_rows(ranks, parcels))
        self._guests.draw()
        pairs = self._guests.close_to(self._stars)
        pairs[:, 0] = self._guests.bodies.rows[pairs[:, 0], ID]
        return pairs
