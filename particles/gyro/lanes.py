"""Deposit and push on the CPU, in lanes across markers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from motes.backend.lanes import Lanes, Memory
from motes.backend.marks import Number, driver
from motes.backend.tables import element
from motes.backend.trace import Trace
from motes.backend.vocabulary import at_least, at_most, where
from motes.particles.gyro import ring, stage
from motes.particles.gyro.magnetic import Magnet, blend
from motes.particles.gyro.markers import WEIGHT
from motes.particles.gyro.motion import Background
from motes.particles.gyro.ring import Plane, Spot
from motes.particles.gyro.stage import Centre, Rows, Scheme, Update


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
        self._memory, self._width = memory, width

    def __getitem__(self, at: Number) -> Lanes:
        value = self._memory.load(at, self._width)
        return value if value.is_float else value.to(np.int64)

    def __setitem__(self, at: Number, value: Lanes) -> None:
        self._memory[at] = value.spread(self._width)


def _widened(trace: Trace, record: Any) -> Any:
    return type(record)(*(_Wide(each, trace.width) if isinstance(each, Memory) else each for each in record))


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


def _slots(trace: Trace, item: Lanes, shares: Shares) -> Iterator[Lanes]:
    first = item * shares.length
    return trace.range(first, at_most(first + shares.length, shares.slots), trace.width)


def _locate(trace: Trace, plane: Plane, r: Lanes, z: Lanes) -> Spot:
    """Lanes that have found their triangle try it again while the others go on."""
    candidate, tried = _Scratch(trace, 1, dtype=np.int64), []
    candidate[0] = [ring.first_candidate(plane, r, z)]

    def some_miss() -> Lanes:
        (at,) = candidate[0]
        tried.append(ring.spot_in(plane, element(plane.candidates, at), r, z))
        missed = ring.misses(tried[0])
        candidate[0] = [where(missed, at + 1, at)]
        return missed.as_bits() > 0  # type: ignore[no-any-return]

    for _ in trace.repeat(some_miss):
        pass
    return tried[0]


@driver
def deposit(
    trace: Trace,
    settings: Settings,
    rows: Rows,
    magnet: Magnet,
    plane: Plane,
    charge: Memory,
    big: Memory,
    shares: Shares,
) -> None:
    """Each item has a copy of the charge to itself. `big` sets each mode's rounding."""
    order, rows, amounts = (
        settings.scheme.order,
        _widened(trace, rows),
        _Scratch(trace, 2, settings.most_modes),
    )
    for item in trace.items():
        for at in _slots(trace, item, shares):
            centre = stage.centre_of(at, rows, magnet)
            for mode in trace.range(0, plane.modes):
                weight = stage.weight_of(at, settings.scheme, rows, mode)
                amounts[mode] = ring.point_charge(plane, mode, centre.phi, weight)
            for point in trace.range(0, plane.points):
                spot = _locate(trace, plane, *ring.ring_point(plane, point, centre.r, centre.z, centre.arm))
                rows.triangles[point * rows.stride + at] = spot.triangle
                for mode in trace.range(0, plane.modes):
                    start = ring.mode_start(order, plane, item * plane.modes + mode)
                    ring.deposit_at(order, charge, start, spot, amounts[mode], big[mode])


def _gather(
    trace: Trace, settings: Settings, at: Lanes, rows: Rows, plane: Plane, potential: Memory, centre: Centre
) -> tuple[_Scratch, Lanes]:
    """Each mode's sum around the ring, and whether the ring leaves the mesh."""
    order, sums = settings.scheme.order, _Scratch(trace, 6, settings.most_modes)
    highest = _Scratch(trace, 1, dtype=np.int64)
    highest.clear()
    for mode in trace.range(0, plane.modes):
        sums.clear(mode)
    for point in trace.range(0, plane.points):
        triangle = rows.triangles[point * rows.stride + at]
        highest[0] = [at_least(triangle, highest[0][0])]
        spot = ring.spot_in(plane, triangle, *ring.ring_point(plane, point, centre.r, centre.z, centre.arm))
        for mode in trace.range(0, plane.modes):
            sums[mode] = ring.gather(order, potential, ring.mode_start(order, plane, mode), spot, sums[mode])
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
        for at in _slots(trace, item, shares):
            centre = stage.centre_of(at, rows, magnet)
            motion = stage.motion_of(at, rows, background, centre.field)
            sums, leaves_mesh = _gather(trace, settings, at, rows, plane, potential, centre)
            lost = leaves_mesh & (centre.field.label > update.reach)
            carried.clear()
            felt.clear()
            for mode in trace.range(0, plane.modes):
                mean, *parts = ring.ring_mean(plane, mode, sums[mode], centre.r, centre.phi)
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
            stage.take_notes(at, rows.stride, update.notes, centre.field, motion[1].share, noted, lost)
