"""Solving narrow Hermitian positive definite systems on the CPU, with banded factors that are made once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky_banded

from motes.backend.cpu import Cpu
from motes.backend.lanes import Lanes
from motes.backend.marks import Flat, driver
from motes.backend.trace import Trace
from motes.comm.runs import starts_of
from motes.mesh.tokamak.dissection import System
from motes.mesh.tokamak.space import Array

_RUN = 8  # rows: the widest lanes
_AHEAD = 512  # entries
_ENTRIES_PER_THREAD = 1 << 17


class _Factors(NamedTuple):
    """Each matrix is L D L^H, with ones on the diagonal of L. The columns of all are in one sequence.

    A column of L keeps the whole runs of rows that it needs. So every load of the vector meets an earlier
    store exactly, and need not wait for it to reach the cache.
    """

    entries: Flat  # [run][re, im][row in the run]
    first_entry: Flat  # by column
    per_pivot: Flat
    places: Flat  # of each column's unknown, in the vector
    first_column: Flat  # by system: the start of a run
    size: Flat


def _below(trace: Trace, factors: _Factors, column: Lanes, ahead: int) -> Iterator[tuple[Lanes, ...]]:
    """Lanes of a column of L: their first row, and their real and imaginary parts."""
    first, top = factors.first_entry[column], (column + 1) & -_RUN
    for at in trace.range(first, factors.first_entry[column + 1], 2 * _RUN):
        for part in (0, _RUN):
            factors.entries.prefetch(at + (ahead + part))
        for lane in range(0, _RUN, trace.width):
            real, imaginary = (factors.entries.load(at + (part + lane), trace.width) for part in (0, _RUN))
            yield top + ((at - first) >> 1) + lane, real, imaginary


@driver
def _substitute(
    trace: Trace, _: None, x: Flat, ix: Flat, sides: Flat, solution: Flat, factors: _Factors
) -> None:
    """An item is a system. `x` and `ix` are the real and imaginary parts by column, and 0 in idle ones."""
    width = trace.width
    sums = [trace.local(width, np.float64) for _ in range(2)]
    for system in trace.items():
        first = factors.first_column[system]
        end = first + factors.size[system]
        for column in trace.range(first, end):
            x[column], ix[column] = (sides[2 * factors.places[column] + part] for part in range(2))
        for column in trace.range(first, end):
            known, known_i = x[column], ix[column]
            for row, real, imaginary in _below(trace, factors, column, _AHEAD):
                x[row] = x.load(row, width) - real * known + imaginary * known_i
                ix[row] = ix.load(row, width) - real * known_i - imaginary * known
        for done in trace.range(1, end - first + 1):
            column = end - done
            for total in sums:
                total[0] = trace.constant([0.0] * width, np.float64)
            for row, real, imaginary in _below(trace, factors, column, -_AHEAD):
                known, known_i = x.load(row, width), ix.load(row, width)
                sums[0].add(0, real * known + imaginary * known_i)
                sums[1].add(0, real * known_i - imaginary * known)
            for part, (own, total) in enumerate(zip((x, ix), sums, strict=True)):
                own[column] = own[column] * factors.per_pivot[column] - total.load(0, width).total()
                solution[2 * factors.places[column] + part] = own[column]


def _factorised(system: System) -> tuple[Array, Array, Array, Array]:
    """The entries, and by column their number, 1 / D and the place. Idle columns fill the last run."""
    order = np.argsort(system.labels, kind="stable")
    lower = sparse.tril(system.matrix[order][:, order], format="coo")
    bands = np.zeros((np.max(lower.row - lower.col) + 1, len(order)), complex, order="F")
    bands[lower.row - lower.col, lower.col] = lower.data
    factor = cholesky_banded(bands, overwrite_ab=True, lower=True)
    roots = factor[0].real
    step, column = np.nonzero(factor[1:])
    run = (column + 1 + step) // _RUN - (column + 1) // _RUN
    counts = np.zeros(len(order), np.int64)
    np.maximum.at(counts, column, run + 1)
    entries = np.zeros((counts.sum(), 2, _RUN))
    values = factor[1 + step, column] / roots[column]
    entries[starts_of(counts)[column] + run, :, (column + 1 + step) % _RUN] = values.view(float).reshape(
        -1, 2
    )
    counts, per_pivot, places = (
        np.pad(each, (0, -len(order) % _RUN)) for each in (2 * _RUN * counts, roots**-2, system.places[order])
    )
    return entries.ravel(), counts, per_pivot, places


def by_bands(cpu: Cpu, systems: Sequence[System], sides: Array, solution: Array) -> Callable[[], None]:
    """For complex systems that are narrow in the order of their labels. Threads take one each."""
    entries, counts, per_pivot, places = zip(*map(_factorised, systems), strict=True)
    factors = _Factors(
        np.concatenate(entries, out=cpu.zeros(sum(map(len, entries)), np.float64)),
        starts_of(np.concatenate(counts)),
        np.concatenate(per_pivot),
        np.concatenate(places),
        starts_of(np.array([len(each) for each in places])),
        np.array([len(system.places) for system in systems]),
    )
    x, ix = (cpu.zeros(len(factors.places), np.float64) for _ in range(2))
    launch = cpu.bind_driver(_substitute, None, x, ix, sides, solution, factors, waves=[len(systems)])
    return partial(launch, factors.entries.size // _ENTRIES_PER_THREAD)
