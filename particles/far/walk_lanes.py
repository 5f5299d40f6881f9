"""The walk on the CPU: a group lists what it needs of a forest, and takes the lists in vector lanes.

Most of its cells are so distant that their field is smooth across the group. Those are summed at a few nodes
and interpolated, so the part of the cost that grows with the number of stars is small.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from motes.backend.lanes import Lanes
from motes.backend.marks import Flat, driver
from motes.backend.trace import Trace
from motes.backend.vocabulary import at_least, at_most, where
from motes.particles.far.cells import (
    BOUNDS,
    CELL,
    CELL_MASS,
    CHILD,
    COUNT,
    END,
    FIRST,
    GROUP,
    HIGH,
    LEAF,
    LOW,
    NEXT,
    OPENS_WITHIN_2,
    Forest,
    moments_of,
)
from motes.particles.far.cubic import NODES, Cubic
from motes.particles.far.direct_lanes import AHEAD, Running, columns_at, looking_ahead, pull_of_stars
from motes.particles.far.pulls import (
    FLOOR_2,
    OPENING_ANGLE,
    SOFTENING_2,
    cell_nearness,
    from_to,
    gap_squared,
    with_cell,
)
from motes.particles.vectors import vector_at

# The cost of one pair of the direct sum, and of a star and a cell in a walk, from their instructions.
WORK_PER_PAIR, STAR_WORK, CELL_WORK = 2, 3, 10

_BATCH = 32  # cells are tested this many at a time, without a branch
_DEEPEST = 96  # a level for each bit of a key, and for each halving of equal keys
_CELLS, _LEAVES = 192, 32  # lists this long are taken, while they are still in the first-level cache
_RUN = 8  # groups that one thread takes in a row, since neighbours use the same cells
_DISTANT = 1.5  # a distant cell's gap from a group, in the group's longest side over the opening angle
# Of a forest's mass. The pull of a sun or a nucleus is otherwise all but exact, and the cubic would spoil it.
_HEAVY_SHARE = 1 / 64


class Targets(NamedTuple):
    tree: Forest
    bounds: Flat
    groups: Flat
    order: Flat
    sums: Flat
    work: Flat  # of each group


class _Distant(NamedTuple):
    """Which of the cells that a group takes whole are interpolated."""

    gap: Lanes  # the least
    mass: Lanes  # the most


class _List:
    def __init__(self, trace: Trace, room: int) -> None:
        self._trace, self.items, self._length = trace, trace.local(room, np.int32), trace.local(1, np.int64)
        self.cut(trace.constant(0, np.int64))

    @property
    def length(self) -> Lanes:
        return self._length[0]

    def cut(self, length: Lanes) -> None:
        self._length[0] = length

    def add(self, wanted: Lanes, *values: Lanes) -> None:
        for place, value in enumerate(values):
            self.items[self.length + place] = value
        self.cut(where(wanted, self.length + len(values), self.length))

    def __iter__(self) -> Iterator[Lanes]:
        return (self.items[place] for place in self._trace.range(0, self.length))


class _Lists:
    """What a group takes from a forest. The cell `skipped` is left out with all below it."""

    def __init__(self, trace: Trace, forest: Forest, box: Any, skipped: Lanes, distant: _Distant) -> None:
        self._trace, self._forest, self._box, self._skipped = trace, forest, box, skipped
        self._distant_2, self._heavy = distant.gap * distant.gap, distant.mass
        self.distant = _List(trace, _CELLS + _BATCH + AHEAD)
        self._root, self._waiting = trace.local_zeros(1, np.int64), _List(trace, 2 * _BATCH * (_DEEPEST + 1))
        self.cells, self._leaves = _List(trace, _CELLS + _BATCH + AHEAD), _List(trace, _LEAVES + _BATCH)
        self.stars = trace.local(4 * (LEAF * (_LEAVES + _BATCH) + AHEAD), np.float32)
        self.star_count = trace.local(1, np.int64)

    def unfinished(self) -> Lanes:
        return ~((self._waiting.length < 1) & (self._root[0] <= END))

    def has_room_near(self) -> Lanes:
        return self.unfinished() & (self.cells.length < _CELLS) & (self._leaves.length < _LEAVES)

    def has_room_distant(self) -> Lanes:
        return self.unfinished() & (self.distant.length < _CELLS)

    def _test(self, cell: Lanes) -> None:
        line, child = self._forest.cells + CELL * cell, self._forest.links[CELL * cell + CHILD]
        gap_2 = gap_squared(vector_at(line, 0), *self._box)
        far = gap_2 > line[OPENS_WITHIN_2]
        distant = (gap_2 > self._distant_2) & (line[CELL_MASS] < self._heavy)
        opened = ~far & ~((cell <= self._skipped) & (cell >= self._skipped))
        self.cells.add(far & ~distant, cell)
        self.distant.add(far & distant, cell)
        self._waiting.add(opened & (child > 0), child, child + 1)
        self._leaves.add(opened & (child < 1), cell)

    def refill(self) -> None:
        trace, waiting, links = self._trace, self._waiting, self._forest.links
        batch, zero = trace.local(_BATCH, np.int32), trace.constant(0, np.int64)
        for _ in trace.repeat(lambda: self.has_room_near() & self.has_room_distant()):
            with trace.when(waiting.length < 1):
                waiting.add(zero < 1, self._root[0])
                self._root[0] = links[CELL * self._root[0] + NEXT]
            count = at_most(waiting.length, _BATCH)
            waiting.cut(waiting.length - count)
            batch[0] = waiting.items.load(waiting.length, _BATCH)
            for place in trace.range(0, count):
                self._test(batch[place])
        for listed in (self.cells, self.distant):
            listed.items[listed.length] = zero.spread(AHEAD)

    def open_leaves(self) -> None:
        """Into `stars`."""
        links, zero = self._forest.links, self._trace.constant(0, np.int64)
        self.star_count[0] = zero
        for leaf in self._leaves:
            # A whole leaf's worth each time, since a loop of varying length costs more than the copy.
            first = links[CELL * leaf + FIRST]
            self.stars[4 * self.star_count[0]] = self._forest.points.load(4 * first, 4 * LEAF)
            self.star_count.add(0, links[CELL * leaf + COUNT])
        self.stars[4 * self.star_count[0]] = zero.spread(4 * AHEAD)
        self._leaves.cut(zero)


def _pull_of_cells(trace: Trace, target: Any, cells: Flat, listed: _List, softening_2: Lanes) -> Any:
    def towards(place: Lanes) -> Any:
        return from_to(target, vector_at(cells + CELL * listed.items[place], 0))

    sums = Running(trace)
    for place, near in looking_ahead(
        trace, listed.length, lambda at: cell_nearness(towards(at), softening_2)
    ):
        line = cells + CELL * listed.items[place]
        sums.put(with_cell(sums.get(), towards(place), line[CELL_MASS], moments_of(line, 0), near))
    return sums.get()


def _distant_gap(box: Any, size: Lanes, angle: Lanes) -> Any:
    """Nothing is distant from a group that has no more members than the cubic has nodes."""
    x, y, z = from_to(*box)
    return where(size > NODES, _DISTANT * at_least(at_least(x, y), z) / angle, np.inf)


def _mass_of(trace: Trace, forest: Forest) -> Lanes:
    root, mass = trace.local_zeros(1, np.int64), trace.local_zeros(1, np.float32)
    for _ in trace.repeat(lambda: root[0] > END):
        mass.add(0, forest.cells[CELL * root[0] + CELL_MASS])
        root[0] = forest.links[CELL * root[0] + NEXT]
    return mass[0]


def _walk_group(trace: Trace, targets: Targets, group: Lanes, forest: Forest, own: Lanes, limits: Any) -> Any:
    """Gives the work as a GPU counts it, so that a run's steps do not depend on the device."""
    first, size = (targets.tree.links[CELL * group + at] for at in (FIRST, COUNT))
    box = [vector_at(targets.bounds + BOUNDS * group, corner) for corner in (LOW, HIGH)]
    points, totals = targets.tree.points + 4 * first, trace.local(4 * GROUP, np.float64)
    *limits, angle, heavy = limits
    skipped = where(own > 0, group, END)
    lists = _Lists(trace, forest, box, skipped, _Distant(_distant_gap(box, size, angle), heavy))
    cubic, work, zero = Cubic(trace, *box), trace.local(1, np.int64), trace.constant(0, np.int64)
    distant = trace.local_zeros(1, np.int64)  # cells so far

    own_stars = where(own > 0, size, 0)
    work[0] = STAR_WORK * own_stars
    for member in trace.range(0, size, trace.width):
        sums = pull_of_stars(trace, columns_at(trace, points, member), points, own_stars, limits, member)
        for part, value in enumerate(sums):
            totals[GROUP * part + member] = value
    for _ in trace.repeat(lists.unfinished):
        lists.refill()
        with trace.when(~lists.has_room_near()):
            lists.open_leaves()
            work.add(0, STAR_WORK * lists.star_count[0] + CELL_WORK * lists.cells.length)
            for member in trace.range(0, size, trace.width):
                target = columns_at(trace, points, member)
                of_stars = pull_of_stars(trace, target, lists.stars, lists.star_count[0], limits)
                of_cells = _pull_of_cells(trace, target, forest.cells, lists.cells, limits[0])
                for part in range(4):
                    totals.add(GROUP * part + member, (of_stars[part] + of_cells[part]).to(np.float64))
            lists.cells.cut(zero)
        with trace.when(~lists.has_room_distant() & (lists.distant.length > 0)):
            distant.add(0, lists.distant.length)
            for node in trace.range(0, NODES, trace.width):
                cubic.add(
                    node, _pull_of_cells(trace, cubic.nodes(node), forest.cells, lists.distant, limits[0])
                )
            lists.distant.cut(zero)
    with trace.when(distant[0] > 0):
        cubic.fit()
        for member in trace.range(0, size, trace.width):
            for part, value in enumerate(cubic.at(columns_at(trace, points, member))):
                totals.add(GROUP * part + member, value.to(np.float64))
    for member in trace.range(0, size):
        row = targets.order[first + member]
        for part in range(4):
            targets.sums.add(4 * row + part, totals[GROUP * part + member])
    return (work[0] + CELL_WORK * distant[0]) * size


@driver
def walk_in_lanes(
    trace: Trace, items: int, targets: Targets, forest: Forest, own: Lanes, limits: Flat, groups: Flat
) -> None:
    """`own` is 1 if the forest is the targets' own tree. `groups` holds their number."""
    limits = (
        limits[SOFTENING_2],
        limits[FLOOR_2],
        limits[OPENING_ANGLE],
        _HEAVY_SHARE * _mass_of(trace, forest),
    )
    for item in trace.items():
        for run in trace.range(item * _RUN, groups[0], items * _RUN):
            for number in trace.range(run, at_most(run + _RUN, groups[0])):
                targets.work[number] = _walk_group(
                    trace, targets, targets.groups[number], forest, own, limits
                )
