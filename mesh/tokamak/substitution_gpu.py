"""Solving Hermitian positive definite systems on a GPU, with factors that the host makes once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from motes.backend.device import Device
from motes.backend.marks import Flat, kernel
from motes.backend.memory import DeviceArray
from motes.backend.vocabulary import atomic_add
from motes.comm.runs import members_of, starts_of
from motes.mesh.tokamak.dissection import System, eliminate
from motes.mesh.tokamak.space import Array

_PIECE = 128  # terms for one thread, or the few long rows of the last fronts would leave a card idle


class _Pieces(NamedTuple):
    """Parts of dot products: `length` entries of the factors, times the vector at as many listed places."""

    target: Flat
    entry: Flat
    stride: Flat
    listed: Flat
    length: Flat


class _Sweep(NamedTuple):
    factors: Flat
    places: Flat
    shifts: Flat  # from one right-hand side to the next
    sides: int
    sign: int  # of the factors' imaginary parts, or 0 if they have none


@kernel(atomic=True)
def _add_piece(index: int, vector: Flat, sweep: _Sweep, pieces: _Pieces) -> None:
    piece = index // sweep.sides
    shift = sweep.shifts[index - piece * sweep.sides]
    entry, stride, listed = pieces.entry[piece], pieces.stride[piece], pieces.listed[piece]
    real = imaginary = 0.0
    for term in range(pieces.length[piece]):
        at, factor = 2 * (sweep.places[listed + term] + shift), sweep.factors[entry + term * stride]
        real += factor * vector[at]
        imaginary += factor * vector[at + 1]
        if sweep.sign:
            twist = sweep.sign * sweep.factors[entry + term * stride + 1]
            real -= twist * vector[at + 1]
            imaginary += twist * vector[at]
    target = 2 * (pieces.target[piece] + shift)
    atomic_add(vector, target, real)
    atomic_add(vector, target + 1, imaginary)


def _levels(
    gpu: Device, vector: DeviceArray, sweep: _Sweep, products: _Pieces, level: Array
) -> Iterator[Callable[[], None]]:
    """A launch for each level, in rising order."""
    product, part = members_of(-(-products.length // _PIECE))
    order = np.lexsort((part, level[product]))
    target, entry, stride, listed, length = (column[product[order]] for column in products)
    done = part[order] * _PIECE
    pieces = target, entry + done * stride, stride, listed + done, np.minimum(length - done, _PIECE)
    launch = gpu.bind(_add_piece, vector, sweep, _Pieces(*map(gpu.upload, pieces)))
    _, firsts, counts = np.unique(level[product[order]], return_index=True, return_counts=True)
    for first, count in zip(firsts.tolist(), counts.tolist(), strict=True):
        yield partial(launch, count * sweep.sides, first * sweep.sides)


def by_levels(
    gpu: Device, systems: Sequence[System], shifts: Array, vector: DeviceArray
) -> list[Callable[[], None]]:
    """Two launches for each level of the dissection serve all systems, each at all shifts of its places.

    The complex vector has three parts: the right-hand sides, which are spoilt; zeros for 1 / L times those;
    and zeros for the solution.
    """
    fronts = [front for system in systems for front in eliminate(system)]
    part, words = vector.size // 6, fronts[0].factor.itemsize // 8
    height, width = np.transpose([front.factor.shape for front in fronts])
    level = np.array([front.level for front in fronts])
    places = np.concatenate([front.places for front in fronts])
    factors = gpu.upload(np.concatenate([front.factor.ravel() for front in fronts]).view(float))
    corner, listed = words * starts_of(height * width), starts_of(height)

    def sweep(read: Array, sign: int) -> _Sweep:
        return _Sweep(
            factors, gpu.upload(read.astype(np.int32)), gpu.upload(shifts), len(shifts), sign * (words - 1)
        )

    front, row = members_of(height)
    own, wide = row < width[front], words * width[front]
    begin, lengths = corner[front] + row * wide, np.minimum(row + 1, width[front])
    rows = _Pieces(places + part * own, begin, np.full(len(row), words), listed[front], lengths)
    columns = places + 2 * part, begin + row * words, wide, listed[front] + row, height[front] - row
    back = sweep(places + np.where(own, part, 2 * part), -1)
    return [
        *_levels(gpu, vector, sweep(places, 1), rows, level[front]),
        *_levels(gpu, vector, back, _Pieces(*(each[own] for each in columns)), -level[front[own]]),
    ]
