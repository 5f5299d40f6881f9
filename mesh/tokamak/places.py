"""Complex numbers that each stand in several places, as a node does in its triangles."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from motes.backend.device import Device
from motes.backend.marks import Flat, kernel
from motes.backend.memory import DeviceArray
from motes.mesh.tokamak.space import Array

NOBODY = -1


@kernel()
def _collect(
    owner: int, shares: Flat, sums: Flat, first: Flat, places: Flat, owners: int, copies: int, copy_size: int
) -> None:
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
    device: Device, owners: Array, shares: DeviceArray, sums: DeviceArray, copies: int = 1
) -> Callable[[], None]:
    """Sets each sum to the total of the places that it owns, and clears all places."""
    count, unowned = sums.size // 2, owners == NOBODY
    rows = owners.copy()
    rows[unowned] = count + np.arange(unowned.sum())
    sizes = np.bincount(rows, minlength=count)
    first = np.cumsum(sizes + 1) - sizes - 1
    places = np.insert(np.argsort(rows, kind="stable"), np.cumsum(sizes), NOBODY)
    tables = (device.upload(each.astype(np.int32)) for each in (first, places))
    return partial(device.bind(_collect, shares, sums, *tables, count, copies, 2 * rows.size), len(first))


def spreader(device: Device, owners: Array, values: DeviceArray, places: DeviceArray) -> Callable[[], None]:
    """Copies each value to the places that it owns."""
    return partial(device.bind(_spread, values, places, device.upload(owners.astype(np.int32))), owners.size)
