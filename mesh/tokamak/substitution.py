"""Solving Hermitian positive definite systems on a device, with factors that the host makes once.

The vectors are complex, and hold the unknowns of many systems.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import zpbtrs

from motes.backend.device import Device
from motes.backend.marks import Flat, kernel
from motes.backend.memory import DeviceArray
from motes.backend.vocabulary import atomic_add
from motes.mesh.tokamak.dissection import eliminate
from motes.mesh.tokamak.space import Array, Matrix

_GPU_PIECE = 128  # terms for one thread, or the few long rows of the last fronts would leave a card idle
Step = Callable[[], None]


class System(NamedTuple):
    matrix: Matrix
    places: Array  # of its unknowns in the vector
    labels: Array  # the order of elimination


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


@kernel(grain=256)
def _add_products(index: int, vector: Flat, sweep: _Sweep, pieces: _Pieces, first_piece: Flat) -> None:
    """An item's pieces have one target. On the CPU no other item of its level has the same."""
    item = index // sweep.sides
    shift = sweep.shifts[index - item * sweep.sides]
    real = imaginary = 0.0
    for piece in range(first_piece[item], first_piece[item + 1]):
        entry, stride, listed = pieces.entry[piece], pieces.stride[piece], pieces.listed[piece]
        for term in range(pieces.length[piece]):
            at, factor = 2 * (sweep.places[listed + term] + shift), sweep.factors[entry + term * stride]
            if sweep.sign:
                twist = sweep.sign * sweep.factors[entry + term * stride + 1]
                real += factor * vector[at] - twist * vector[at + 1]
                imaginary += factor * vector[at + 1] + twist * vector[at]
            else:
                real += factor * vector[at]
                imaginary += factor * vector[at + 1]
    target = 2 * (pieces.target[first_piece[item]] + shift)
    atomic_add(vector, target, real)
    atomic_add(vector, target + 1, imaginary)


def _runs(counts: Array) -> tuple[Array, Array]:
    """Of runs laid end to end: each element's run, and its place in that."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - (np.cumsum(counts) - counts)[run]


def _levels(
    device: Device, vector: DeviceArray, sweep: _Sweep, pieces: _Pieces, level: Array
) -> Iterator[Step]:
    """A launch for each level, in rising order."""
    if device.is_gpu:
        whole, part = _runs(-(-pieces.length // _GPU_PIECE))
        target, entry, stride, listed, length = (column[whole] for column in pieces)
        skipped, level = part * _GPU_PIECE, level[whole]
        length = np.minimum(length - skipped, _GPU_PIECE)
        pieces = _Pieces(target, entry + skipped * stride, stride, listed + skipped, length)
        order = np.lexsort((part, level))
        begins = np.arange(len(order))
    else:
        order = np.lexsort((pieces.target, level))
        begins = np.flatnonzero(np.diff([pieces.target[order], level[order]], prepend=-1).any(axis=0))
    ordered = _Pieces(*(device.upload(column[order]) for column in pieces))
    launch = device.bind(_add_products, vector, sweep, ordered, device.upload(np.append(begins, len(order))))
    _, firsts, counts = np.unique(level[order][begins], return_index=True, return_counts=True)
    for first, count in zip(firsts.tolist(), counts.tolist(), strict=True):
        yield partial(launch, count * sweep.sides, first * sweep.sides)


def by_fronts(
    device: Device, systems: Sequence[System], shifts: Sequence[int], vector: DeviceArray
) -> list[Step]:
    """Two launches for each level of the dissection, which serve all systems, each at all of the shifts.

    The vector has three parts: the right-hand sides, which are spoilt; zeros for 1 / L times those; and
    zeros for the solution.
    """
    fronts = [
        front._replace(unknowns=system.places[front.unknowns])
        for system in systems
        for front in eliminate(system.matrix, system.labels)
    ]
    part, words = vector.size // 6, fronts[0].factor.itemsize // 8
    height, width = np.transpose([front.factor.shape for front in fronts])
    level = np.array([front.level for front in fronts])
    unknowns = np.concatenate([front.unknowns for front in fronts])
    factors = device.upload(np.concatenate([front.factor.ravel() for front in fronts]).view(float))
    corner, listed = words * (np.cumsum(height * width) - height * width), np.cumsum(height) - height

    def sweep(places: Array, sign: int) -> _Sweep:
        tables = (device.upload(np.asarray(each, np.int32)) for each in (places, shifts))
        return _Sweep(factors, *tables, len(shifts), sign * (words - 1))

    front, row = _runs(height)
    own, wide = row < width[front], words * width[front]
    steps = np.full(len(row), words)
    lengths = np.minimum(row + 1, width[front])
    rows = _Pieces(unknowns + part * own, corner[front] + row * wide, steps, listed[front], lengths)
    columns = _Pieces(
        unknowns + 2 * part,
        corner[front] + row * (wide + words),
        wide,
        listed[front] + row,
        height[front] - row,
    )
    back = sweep(unknowns + np.where(own, part, 2 * part), -1)
    return [
        *_levels(device, vector, sweep(unknowns, 1), rows, level[front]),
        *_levels(device, vector, back, _Pieces(*(each[own] for each in columns)), -level[front[own]]),
    ]


def by_bands(system: System, vector: Array) -> Step:
    """The same on the host, for a complex system that is narrow in the order of its labels."""
    order = np.argsort(system.labels, kind="stable")
    lower = sparse.tril(system.matrix[order][:, order], format="coo")
    bands = np.zeros((np.max(lower.row - lower.col) + 1, len(order)), complex, order="F")
    bands[lower.row - lower.col, lower.col] = lower.data
    factor, places = cholesky_banded(bands, overwrite_ab=True, lower=True), system.places[order]
    sides, _, solution = vector.view(complex).reshape(3, -1)

    def solve() -> None:
        solution[places] = zpbtrs(factor, sides[places], lower=True)[0]

    return solve
