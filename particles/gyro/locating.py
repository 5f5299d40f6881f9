"""Finding the triangles of a batch of points on the CPU.

Each pass is a short loop of turns that do not depend on each other, so their waits for memory overlap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from motes.backend.lanes import Lanes, Memory
from motes.backend.marks import Flat
from motes.backend.trace import Trace
from motes.backend.vocabulary import at_most
from motes.mesh.tokamak.triangles import Triangles
from motes.particles.gyro import ring
from motes.particles.gyro.ring import Plane

_WORD = 48  # points whose misses are the bits of one integer
BATCH = 5 * _WORD
_STEPS = 3  # A point that these do not find is mostly beyond a wall.


class Hints(NamedTuple):
    """Shorter ways to a point's triangle than its box's list, which is too large to stay in the cache."""

    likeliest: Flat  # by box
    onward: Flat  # [triangle, (b < 0) + 2 (c < 0)]: the neighbour towards a point that it misses

    @classmethod
    def of(cls, plane: Plane, triangles: Triangles) -> Hints:
        onward = triangles.neighbours()[:, [1, 2, 0, 0]]
        return cls(plane.candidates[plane.first], onward.astype(np.int32).ravel())


class Points:
    """After `locate`, each point has its triangle, and its weights `b` and `c` there."""

    def __init__(self, trace: Trace, plane: Plane, hints: Hints) -> None:
        self._trace, self._plane, self._hints = trace, plane, hints
        self._r, self._z, self.b, self.c = (trace.local(BATCH, np.float64) for _ in range(4))
        self._boxes, self._candidate = trace.local(BATCH, np.int32), trace.local(1, np.int64)
        self._missed = trace.local(BATCH // _WORD, np.int64)

    def put(self, at: Lanes, r: Lanes, z: Lanes) -> None:
        self._r[at], self._z[at], self._boxes[at] = r, z, ring.box_of(self._plane, r, z)

    def locate(self, count: Lanes, triangles: Memory, foresee: Callable[[Lanes], None]) -> None:
        """`foresee` is told each point's likeliest triangle."""
        trace, width = self._trace, self._trace.width
        for at in trace.range(0, count):
            triangles[at] = guess = self._hints.likeliest[self._boxes[at]]
            self._plane.maps.prefetch(8 * guess)
        for first, missed in self._words(count):
            for at in trace.range(first, at_most(first + _WORD, count), width):
                missed[0] |= self._misses(at, triangles.load(at, width).to(np.int64)).as_bits() << at - first
                for lane in range(width):
                    foresee(triangles[at + lane])
        for _ in trace.range(0, _STEPS):
            for first, missed in self._words(count):
                for at in self._sought(first):
                    way = (self.b[at] < 0.0).as_bits() + 2 * (self.c[at] < 0.0).as_bits()
                    triangles[at] = neighbour = self._hints.onward[4 * triangles[at] + way]
                    missed[0] |= self._misses(at, neighbour).as_bits() << at - first
        for first in trace.range(0, count, _WORD):
            for at in self._sought(first):
                self._search_box(at, triangles)

    def _misses(self, at: Lanes, triangle: Lanes) -> Lanes:
        r, z = (each.load(at, triangle.width) for each in (self._r, self._z))
        spot = ring.spot_in(self._plane, triangle, r, z)
        self.b[at], self.c[at] = spot.b, spot.c
        missed: Lanes = ring.misses(spot)
        return missed

    def _words(self, count: Lanes) -> Iterator[tuple[Lanes, Memory]]:
        """The first point of each, and where a pass marks its misses for the next."""
        missed = self._trace.local(1, np.int64)
        for first in self._trace.range(0, count, _WORD):
            missed[0] = self._trace.constant(0, np.int64)
            yield first, missed
            self._missed[first.quotient(_WORD)] = missed[0]

    def _sought(self, first: Lanes) -> Iterator[Lanes]:
        """The points of one word that the last pass missed."""
        for bit in self._trace.set_bits(self._missed[first.quotient(_WORD)]):
            yield first + bit

    def _search_box(self, at: Lanes, triangles: Memory) -> None:
        def next_misses() -> Lanes:
            self._candidate[0] += 1
            triangles[at] = triangle = self._plane.candidates[self._candidate[0]]
            return self._misses(at, triangle)

        self._candidate[0] = self._plane.first[self._boxes[at]]
        for _ in self._trace.repeat(next_misses):
            pass
