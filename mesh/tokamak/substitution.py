"""Solving Hermitian positive definite systems on the CPU, with factors that are made once.

The right-hand sides and the solutions are flat arrays of [re, im], which many systems share.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from motes.backend.cpu import Cpu
from motes.backend.lanes import Lanes
from motes.backend.marks import Flat, driver
from motes.backend.trace import Trace
from motes.backend.vocabulary import at_most
from motes.comm.runs import starts_of
from motes.mesh.tokamak.dissection import System, eliminate
from motes.mesh.tokamak.space import Array

_LANES = 4  # the factors come from memory, so more would gain nothing
_ENTRIES_PER_THREAD = 1 << 18


class _Fronts(NamedTuple):
    """In rising level. Each has a slot of scratch for each of its unknowns, and is padded to whole lanes."""

    total: int
    factors: Flat
    first_entry: Flat  # by front
    first_slot: Flat
    height: Flat
    width: Flat
    places: Flat  # by slot: the unknown's in the vector
    first_term: Flat
    terms: Flat  # for a front's own unknown: its slots in the borders of earlier fronts
    slots: int


class _Sweep:
    """Through one front, for one right-hand side."""

    def __init__(self, trace: Trace, fronts: _Fronts, front: Lanes, scratch: Flat) -> None:
        self._trace, self._fronts, self._first = trace, fronts, fronts.first_slot[front]
        self._height, self._width = fronts.height[front], fronts.width[front]
        self._factor, self._stride = fronts.factors + fronts.first_entry[front], _padded(self._width)
        self._planes = scratch, scratch + fronts.slots  # real and imaginary
        self._places, self._own = fronts.places + self._first, [each + self._first for each in self._planes]

    def _along(self, row: Lanes) -> Iterator[tuple[Lanes, Lanes]]:
        entries = self._factor + row * self._stride
        for column in self._trace.range(0, at_most(row + 1, self._width), _LANES):
            yield column, entries.load(column, _LANES)

    def up(self, sides: Flat) -> None:
        """The slots become the factor times the front's own part of what is left of the right-hand side."""
        trace, first_term = self._trace, self._fronts.first_term + self._first
        for row in trace.range(0, self._width):
            for part, own in enumerate(self._own):
                own[row] = sides[2 * self._places[row] + part]
            for term in trace.range(first_term[row], first_term[row + 1]):
                for own, plane in zip(self._own, self._planes, strict=True):
                    own.add(row, plane[self._fronts.terms[term]])
        sums = [trace.local(_LANES, np.float64) for _ in self._own]
        # From the last row, since no row reads the slots of later ones.
        for done in trace.range(1, self._height + 1):
            for total in sums:
                total[0] = trace.constant([0.0] * _LANES, np.float64)
            for column, entries in self._along(self._height - done):
                for total, own in zip(sums, self._own, strict=True):
                    total.add(0, entries * own.load(column, _LANES))
            for total, own in zip(sums, self._own, strict=True):
                own[self._height - done] = total.load(0, _LANES).total()

    def down(self, solution: Flat) -> None:
        """The transposed factor, times its own slots and the solution on its border."""
        trace = self._trace
        for row in trace.range(self._width, self._height):
            for part, own in enumerate(self._own):
                own[row] = solution[2 * self._places[row] + part]
        for row in trace.range(0, self._height):
            values = [own[row] for own in self._own]
            for own in self._own:
                own[row] = trace.constant(0, np.float64)
            for column, entries in self._along(row):
                for own, value in zip(self._own, values, strict=True):
                    own.add(column, entries * value)
        for row in trace.range(0, self._width):
            for part, own in enumerate(self._own):
                solution[2 * self._places[row] + part] = own[row]


@driver
def _substitute(
    trace: Trace,
    _: None,
    scratch: Flat,
    sides: Flat,
    solution: Flat,
    shifts: Flat,
    count: Lanes,
    fronts: _Fronts,
) -> None:
    """The items go up through the fronts and down again. Each takes all sides while it is in cache."""
    for item in trace.items():
        front = at_most(item, 2 * fronts.total - 1 - item)
        for side in trace.range(0, count):
            sweep = _Sweep(trace, fronts, front, scratch + 2 * side * fronts.slots)
            for rising in trace.either(item < fronts.total):
                if rising:
                    sweep.up(sides + 2 * shifts[side])
                else:
                    sweep.down(solution + 2 * shifts[side])


def _padded(count: Flat) -> Flat:
    return (count + (_LANES - 1)) & -_LANES


def by_fronts(cpu: Cpu, system: System, shifts: Array, sides: Array, solution: Array) -> Callable[[], None]:
    """For a real system, which is solved at each of the shifts of its places."""
    fronts = sorted(eliminate(system), key=lambda front: front.level)
    height, width = np.array([front.factor.shape for front in fronts]).T.copy()
    first_entry, first_slot = (starts_of(each) for each in (height * _padded(width), _padded(height)))
    factors, slots = cpu.zeros(first_entry[-1], np.float64), first_slot[-1]
    places, owning = np.zeros(slots, np.int32), np.zeros(system.places.max() + 1, np.int64)
    borders, levels = [], np.bincount([front.level for front in fronts]).tolist()
    while fronts:
        front, at = fronts.pop(), len(fronts)
        factors[first_entry[at] : first_entry[at + 1]].reshape(height[at], -1)[:, : width[at]] = front.factor
        own = first_slot[at] + np.arange(height[at])
        places[own], owning[front.places[: width[at]]] = front.places, own[: width[at]]
        borders.append(own[width[at] :])
    terms = np.concatenate(borders)
    owners = sparse.csr_array((np.ones(len(terms), bool), (owning[places[terms]], terms)), (slots, slots))
    tables = (factors, first_entry, first_slot, height, width, places, owners.indptr, owners.indices)
    arguments = (sides, solution, shifts, len(shifts), _Fronts(len(height), *tables, slots))
    scratch = cpu.zeros(2 * slots * len(shifts), np.float64)
    launch = cpu.bind_driver(_substitute, None, scratch, *arguments, waves=levels + levels[::-1])
    return partial(launch, factors.size * len(shifts) // _ENTRIES_PER_THREAD)
