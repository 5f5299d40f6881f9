"""Deposit and push on the CPU, in lanes across markers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from motes.backend.lanes import Lanes, Memory
from motes.backend.marks import Number, driver
from motes.backend.trace import Trace
from motes.backend.vocabulary import at_least, at_most, where
from motes.particles.gyro import ring, stage
from motes.particles.gyro.locating import BATCH, Hints, Points
from motes.particles.gyro.magnetic import Magnet, blend
from motes.particles.gyro.markers import PHI, WEIGHT
from motes.particles.gyro.motion import Background
from motes.particles.gyro.ring import Plane
from motes.particles.gyro.stage import Centre, Rows, Scheme, Update

_LINE = 8  # doubles in a cache line
_AHEAD = 32  # slots


class Settings(NamedTuple):
    scheme: Scheme
    most_modes: int


class Shares(NamedTuple):
    """Each item takes so many consecutive slots."""

    length: int
    slots: int


class _Wide:
    """Memory that is read a vector at a time."""

    def __init__(self, memory: Memory, width: int) -> None:
        self.memory, self._width = memory, width

    def __getitem__(self, at: Number) -> Lanes:
        value = self.memory.load(at, self._width)
        return value if value.is_float else value.to(np.int64)

    def __setitem__(self, at: Number, value: Lanes) -> None:
        self.memory[at] = value.spread(self._width)


class _Stream(_Wide):
    """Rows of markers. They are more than the processor would follow and fetch ahead by itself."""

    def __getitem__(self, at: Number) -> Lanes:
        self.memory.prefetch(at + _AHEAD)
        return super().__getitem__(at)

    def __setitem__(self, at: Number, value: Lanes) -> None:
        self.memory.prefetch(at + _AHEAD)
        super().__setitem__(at, value)


def _widened(trace: Trace, record: Any) -> Any:
    return type(record)(
        *(_Stream(each, trace.width) if isinstance(each, Memory) else each for each in record)
    )


class _Scratch:
    """Records of a few vectors each, that last from one turn of a loop to the next."""

    def __init__(self, trace: Trace, size: int, records: int = 1, dtype: Any = np.float64) -> None:
        self._size, self._width, self._zero = size, trace.width, trace.constant(0, dtype)
        self._memory = _Wide(trace.local(size * records * trace.width, dtype), trace.width)

    def __getitem__(self, record: Number) -> Any:
        return tuple(self._memory[(record * self._size + k) * self._width] for k in range(self._size))

    def __setitem__(self, record: Number, values: Sequence[Lanes]) -> None:
        for k, value in enumerate(values):
            self._memory[(record * self._size + k) * self._width] = value

    def clear(self, record: Number = 0) -> None:
        self[record] = [self._zero] * self._size


def _slots(trace: Trace, item: Lanes, shares: Shares, step: int) -> Iterator[tuple[Lanes, Lanes]]:
    """The first slot of each turn, and how many are left."""
    first = item * shares.length
    stop = at_most(first + shares.length, shares.slots)
    return ((at, stop - at) for at in trace.range(first, stop, step))


def _prefetch_triangle(order: int, table: Memory, start: Number, triangle: Lanes) -> None:
    size = ring.triangle_size(order)
    for offset in range(0, size, _LINE):
        table.prefetch(start + triangle * size + offset)


class _Span:
    """The lowest and the highest of some triangles, apart from the outside."""

    def __init__(self, trace: Trace, outside: Number) -> None:
        self._width, self._outside = trace.width, outside
        self._low, self._high = (_Wide(trace.local(trace.width, np.int64), trace.width) for _ in range(2))
        self._low[0], self._high[0] = outside, trace.constant(0, np.int64)

    def include(self, triangles: Lanes) -> None:
        self._low[0] = at_most(triangles, self._low[0])
        self._high[0] = at_least(where(triangles < self._outside, triangles, 0), self._high[0])

    def ends(self) -> tuple[Lanes, Lanes]:
        low, high = ([each.memory[lane] for lane in range(self._width)] for each in (self._low, self._high))
        return reduce(at_most, low), reduce(at_least, high)


@driver
def deposit(
    trace: Trace,
    settings: Settings,
    narrow: Rows,
    magnet: Magnet,
    plane: Plane,
    hints: Hints,
    charge: Memory,
    spans: Memory,
    big: Memory,
    shares: Shares,
) -> None:
    """Each item has a copy of the charge to itself. `big` sets each mode's rounding."""
    order, rows, width = settings.scheme.order, _widened(trace, narrow), trace.width
    vectors, points = BATCH // width, Points(trace, plane, hints)
    centres, amounts = _Scratch(trace, 4, vectors), _Scratch(trace, 2, vectors * settings.most_modes)

    def batch(count: Lanes) -> Iterator[tuple[Lanes, Lanes]]:
        return ((at, at.quotient(width)) for at in trace.range(0, count, width))

    for item in trace.items():
        span = _Span(trace, plane.outside)
        for first, left in _slots(trace, item, shares, BATCH):
            count = at_most(left, BATCH)
            for at, vector in batch(count):
                centre = stage.centre_of(first + at, rows, magnet)
                centres[vector] = centre.r, centre.z, *centre.arm
            for mode in trace.range(0, plane.modes):
                for at, vector in batch(count):
                    weight = stage.weight_of(first + at, settings.scheme, rows, mode)
                    phi = rows.state[PHI * rows.stride + first + at]
                    amounts[mode * vectors + vector] = ring.point_charge(plane, mode, phi, weight)
            for point in trace.range(0, plane.points):
                for at, vector in batch(count):
                    r, z, *first_arm = centres[vector]
                    arm = ring.arm_to(plane, point, (first_arm[0], first_arm[1]))
                    points.put(at, r + arm[0], z + arm[1])
                triangles = narrow.triangles + (point * rows.stride + first)
                own = ring.mode_start(order, plane, item * plane.modes)
                points.locate(count, triangles, partial(_prefetch_triangle, order, charge, own))
                for at, vector in batch(count):
                    found = triangles.load(at, width).to(np.int64)
                    span.include(found)
                    spot = found, points.b.load(at, width), points.c.load(at, width)
                    for mode in trace.range(0, plane.modes):
                        start = ring.mode_start(order, plane, item * plane.modes + mode)
                        ring.deposit_at(
                            order, charge, start, spot, amounts[mode * vectors + vector], big[mode]
                        )
        spans[2 * item], spans[2 * item + 1] = span.ends()


def _gather(
    trace: Trace, settings: Settings, at: Lanes, rows: Rows, plane: Plane, potential: Memory, centre: Centre
) -> tuple[_Scratch, Lanes]:
    """Each mode's sum around the ring, and whether the ring leaves the mesh."""
    order, sums = settings.scheme.order, _Scratch(trace, 8, settings.most_modes)
    highest = _Scratch(trace, 1, dtype=np.int64)
    highest.clear()
    for mode in trace.range(0, plane.modes):
        sums.clear(mode)
    for point in trace.range(0, plane.points):
        triangle = rows.triangles[point * rows.stride + at]
        for lane in range(trace.width):
            coming = rows.triangles.memory[point * rows.stride + at + (trace.width + lane)]
            plane.maps.prefetch(8 * coming)
            _prefetch_triangle(order, potential, 0, coming)
        highest[0] = [at_least(triangle, highest[0][0])]
        arm = ring.arm_to(plane, point, centre.arm)
        spot = ring.spot_in(plane, triangle, centre.r + arm[0], centre.z + arm[1])
        for mode in trace.range(0, plane.modes):
            start = ring.mode_start(order, plane, mode)
            sums[mode] = ring.gather(order, potential, start, spot, arm, sums[mode])
    return sums, highest[0][0] >= plane.outside


@driver
def push(
    trace: Trace,
    settings: Settings,
    rows: Rows,
    magnet: Magnet,
    plane: Plane,
    background: Background,
    potential: Memory,
    update: Update,
    shares: Shares,
) -> None:
    rows, update, linear = _widened(trace, rows), _widened(trace, update), settings.scheme.linear
    carried, felt = _Scratch(trace, 2), _Scratch(trace, 4)  # power and heat; the potential and its gradient
    for item in trace.items():
        for at, _ in _slots(trace, item, shares, trace.width):
            centre = stage.centre_of(at, rows, magnet)
            motion = stage.motion_of(at, rows, background, centre.field)
            sums, leaves_mesh = _gather(trace, settings, at, rows, plane, potential, centre)
            lost = leaves_mesh & (centre.field.label > update.reach)
            carried.clear()
            felt.clear()
            for mode in trace.range(0, plane.modes):
                mean, *parts = ring.ring_mean(plane, mode, sums[mode], centre.r, centre.phi, centre.field)
                times = plane.numbers[2 * mode + 1]
                if linear:
                    for part, gradient in enumerate(parts):
                        place = (WEIGHT + 2 * mode + part) * rows.stride + at
                        more = stage.advance_weight(place, rows, update, motion, gradient, lost)
                        carried[0] = [old + times * new for old, new in zip(carried[0], more, strict=True)]
                else:
                    felt[0] = felt[0][0] + times * mean, *blend(1.0, felt[0][1:], times, parts[0])
            value, gradient = felt[0][0], felt[0][1:]
            if not linear:
                place = WEIGHT * rows.stride + at
                carried[0] = stage.advance_weight(place, rows, update, motion, gradient, lost)
            stage.advance_centre(at, rows.stride, update, motion[0], centre.r, gradient, lost)
            noted = (*carried[0], value)
            with trace.when(update.noting > 0):
                stage.take_notes(at, rows.stride, update.notes, centre.field, motion[1].share, noted, lost)
