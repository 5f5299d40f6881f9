"""A halo exchange with a known answer: it compiles kernels, runs them on the device, and sends messages."""

from __future__ import annotations

import numpy as np

from motes.comm.boxes import Box, Boxes
from motes.comm.transfer import Side, Transfer
from motes.comm.transports import Transports

_SIDE = 24


def halos_are_right(transports: Transports) -> bool:
    """Each rank has a cube of a periodic ring, and adds its guards to their owners. Collective."""
    ranks, device = transports.ranks, transports.device
    period = (_SIDE, _SIDE, _SIDE * ranks.size)
    boxes = Boxes.of([Box.of_shape(period).cut(2, _SIDE * n, _SIDE * (n + 1)) for n in range(ranks.size)])
    own = boxes[ranks.rank]
    held = own.grown(1)

    # A guard holds the number of the cell that it stands for, so a cell ends with a multiple of its own.
    axes = [np.arange(low, high) for low, high in zip(held.lower, held.upper, strict=True)]
    numbers = 1.0 + np.ravel_multi_index(np.ix_(*axes), period, mode="wrap")
    copies = np.ones(_SIDE)
    copies[[0, -1]] = 2
    expected = numbers[own.slices_in(held)] * np.einsum("i,j,k", copies, copies, copies)

    source, target = device.upload(numbers[None]), device.shaped_zeros((1, *own.shape), np.float64)
    Transfer(transports, Side(source, held, boxes.grown(1)), Side(target, own, boxes), period, add=True)()
    return bool(np.array_equal(device.download(target)[0], expected))
