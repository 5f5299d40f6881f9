"""Complex numbers that each stand in several places, as a node does in its triangles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from motes.backend.device import Device
from motes.backend.lanes import Lanes
from motes.backend.marks import Flat, Number, kernel
from motes.backend.memory import DeviceArray
from motes.backend.trace import Trace
from motes.comm.runs import starts_of
from motes.mesh.tokamak.space import Array

NOBODY = -1
_AHEAD = 192  # places


class Lists(NamedTuple):
    """Each owner's places. After the owners, each place that has none has a list to itself."""

    first: Flat
    places: Flat
    owners: int
    copies: Number  # of the shares
    copy_size: int

    @classmethod
    def of(cls, device: Device, owners: Array, count: int, copies: int = 1) -> Lists:
        rows, unowned = owners.flatten(), owners.ravel() == NOBODY
        rows[unowned] = count + np.arange(unowned.sum())
        sizes = np.bincount(rows, minlength=count)
        first = starts_of(sizes + 1)[:-1]
        places = np.insert(np.argsort(rows, kind="stable"), np.cumsum(sizes), NOBODY)
        padded = np.append(places, np.full(_AHEAD, NOBODY))
        first, padded = (device.upload(each.astype(np.int32)) for each in (first, padded))
        return cls(first, padded, count, copies, 2 * rows.size)


@kernel()
def _collect(owner: int, shares: Flat, sums: Flat, lists: Lists) -> None:
    first, places, owners, copies, copy_size = lists
    real = imaginary = 0.0
    at = first[owner]
    # A mark ends the list. Given a count, the compiler would unroll a loop that mostly runs twice.
    while places[at] != NOBODY:
        place, at = 2 * places[at], at + 1
        share_real, share_imaginary = shares[place], shares[place + 1]
        shares[place] = shares[place + 1] = 0.0
        # A place's copies come first: their sum is exact, so it does not depend on how many there are.
        end = place + copies * copy_size
        place += copy_size
        while place < end:
            share_real += shares[place]
            share_imaginary += shares[place + 1]
            shares[place] = shares[place + 1] = 0.0
            place += copy_size
        real += share_real
        imaginary += share_imaginary
    if owner < owners:
        sums[2 * owner], sums[2 * owner + 1] = real, imaginary


@kernel(grain=65536)
def _spread(place: int, values: Flat, places: Flat, owners: Flat) -> None:
    owner = owners[place]
    if owner != NOBODY:
        places[2 * place], places[2 * place + 1] = values[2 * owner], values[2 * owner + 1]


def collector(
    device: Device, lists: Lists, shares: DeviceArray, sums: DeviceArray, first: int = 0
) -> Callable[[], None]:
    """Sets each sum to the total of the places that it owns, and clears them, from the list `first` on."""
    return partial(device.bind(_collect, shares, sums, lists), len(lists.first) - first, first)


def spreader(device: Device, owners: Array, values: DeviceArray, places: DeviceArray) -> Callable[[], None]:
    """Copies each value to the places that it owns."""
    return partial(device.bind(_spread, values, places, device.upload(owners.astype(np.int32))), owners.size)


def _places_of(trace: Trace, lists: Lists, owner: Lanes) -> Iterator[tuple[Lanes, Lanes]]:
    """Where each of an owner's numbers starts, and one that is worth fetching ahead."""
    at = trace.local(1, np.int64)
    at[0] = lists.first[owner]
    for _ in trace.repeat(lambda: lists.places[at[0]] > NOBODY):
        yield 2 * lists.places[at[0]], 2 * lists.places[at[0] + _AHEAD]
        at[0] += 1


def collected(trace: Trace, lists: Lists, shares: Flat, owner: Lanes) -> Lanes:
    """For a driver: what `collector` does for one owner, as two lanes."""
    zero = trace.constant([0.0, 0.0], np.float64)
    total, share = (trace.local(2, np.float64) for _ in range(2))

    def taken(copy: Flat, place: Lanes, coming: Lanes) -> Lanes:
        copy.prefetch(coming)
        value: Lanes = copy.load(place, 2)
        copy[place] = zero
        return value

    total[0] = zero
    for place, coming in _places_of(trace, lists, owner):
        share[0] = taken(shares, place, coming)
        for copy in trace.range(1, lists.copies):
            share.add(0, taken(shares + copy * lists.copy_size, place, coming))
        total.add(0, share.load(0, 2))
    return total.load(0, 2)


def spread(trace: Trace, lists: Lists, places: Flat, owner: Lanes, value: Lanes) -> None:
    """For a driver: copies two lanes to the places of one owner."""
    for place, coming in _places_of(trace, lists, owner):
        places.prefetch(coming)
        places[place] = value
