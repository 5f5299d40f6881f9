"""From the nodes to the field-aligned basis and back, on a device.

The nodes of an interval are cut into patches. A patch has a row for each harmonic, which holds a complex
number for each of the interval's splines. Patches are summed in a fixed order, so threads change no bit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from motes.backend.device import Device
from motes.backend.lanes import Lanes, deinterleave, interleave, totals
from motes.backend.marks import Flat, Number, driver, formula, helper, kernel
from motes.backend.memory import DeviceArray
from motes.backend.tables import four
from motes.backend.trace import Trace
from motes.mesh.tokamak.field_aligned import Harmonics, Shells
from motes.mesh.tokamak.places import NOBODY, collector, spreader
from motes.mesh.tokamak.radial import SPAN
from motes.mesh.tokamak.space import Array

_ROW = 2 * SPAN
_WIDEST = 8  # lanes, to which patches are padded
_CPU_PATCH, _GPU_PATCH = 256, 64  # nodes: what fits the fastest cache, and what keeps a card busy
_NODES_PER_THREAD = 16384


class _Tables(NamedTuple):
    """A place is a node within one mode. Places and patches of all modes are numbered in one sequence."""

    splines: tuple[Flat, ...]  # by node
    cos: Flat  # of theta*
    sin: Flat
    start: Flat  # by place: exp(i m theta*) of the patch's first harmonic
    first_place: Flat  # by patch
    first_row: Flat
    nodes: int


@formula
def _times(a: Number, ia: Number, b: Number, ib: Number) -> tuple[Number, Number]:
    return a * b - ia * ib, a * ib + ia * b


@helper
def _turned(real: float, imaginary: float, cos: float, sin: float, turns: int) -> tuple[float, float]:
    while turns:
        if turns & 1:
            real, imaginary = _times(real, imaginary, cos, sin)
        cos, sin = _times(cos, sin, cos, sin)
        turns >>= 1
    return real, imaginary


@kernel(grain=512)
def _project_row(row: int, nodal: Flat, rows: Flat, tables: _Tables, patches: Flat) -> None:
    patch, splines = patches[row], tables.splines
    begin = tables.first_place[patch]
    node, turns = begin % tables.nodes, row - tables.first_row[patch]
    a = b = c = d = ia = ib = ic = id_ = 0.0
    for at in range(2 * begin, 2 * tables.first_place[patch + 1], 2):
        z, iz = _times(nodal[at], nodal[at + 1], tables.start[at], tables.start[at + 1])
        z, iz = _turned(z, iz, tables.cos[node], tables.sin[node], turns)
        a, ia = a + splines[0][node] * z, ia + splines[0][node] * iz
        b, ib = b + splines[1][node] * z, ib + splines[1][node] * iz
        c, ic = c + splines[2][node] * z, ic + splines[2][node] * iz
        d, id_ = d + splines[3][node] * z, id_ + splines[3][node] * iz
        node += 1
    at = _ROW * row
    rows[at], rows[at + 1], rows[at + 2], rows[at + 3] = a, ia, b, ib
    rows[at + 4], rows[at + 5], rows[at + 6], rows[at + 7] = c, ic, d, id_


@kernel(grain=_NODES_PER_THREAD)
def _expand_place(place: int, nodal: Flat, rows: Flat, tables: _Tables, patches: Flat) -> None:
    patch, node, splines = patches[place], place % tables.nodes, tables.splines
    z = iz = 0.0
    for row in range(tables.first_row[patch + 1] - 1, tables.first_row[patch] - 1, -1):
        z, iz = _times(z, iz, tables.cos[node], -tables.sin[node])
        (a, ia, b, ib), (c, ic, d, id_) = four(rows, _ROW * row, 0), four(rows, _ROW * row, 4)
        z += splines[0][node] * a + splines[1][node] * b + splines[2][node] * c + splines[3][node] * d
        iz += splines[0][node] * ia + splines[1][node] * ib + splines[2][node] * ic + splines[3][node] * id_
    at = 2 * place
    nodal[at], nodal[at + 1] = _times(z, iz, tables.start[at], -tables.start[at + 1])


def _patches(trace: Trace, tables: _Tables) -> Iterator[tuple[Lanes, ...]]:
    """This thread's: the first place, the first node, the number of nodes, and the range of rows."""
    for patch in trace.items():
        place = tables.first_place[patch]
        node = place - place.quotient(tables.nodes) * tables.nodes
        count = tables.first_place[patch + 1] - place
        yield place, node, count, tables.first_row[patch], tables.first_row[patch + 1]


def _complex(array: Flat, place: Lanes, width: int) -> tuple[Lanes, Lanes]:
    real, imaginary = deinterleave([array.load(2 * place + skip, width) for skip in (0, width)])
    return real, imaginary


@driver
def _project(trace: Trace, _: None, nodal: Flat, rows: Flat, tables: _Tables) -> None:
    width, zero = trace.width, trace.constant([0.0] * trace.width, np.float64)
    z, iz, sums = (trace.local(size, np.float64) for size in (_CPU_PATCH, _CPU_PATCH, _ROW * width))
    for place, node, count, first_row, end_row in _patches(trace, tables):
        for at in trace.range(0, count, width):
            z[at], iz[at] = _times(
                *_complex(nodal, place + at, width), *_complex(tables.start, place + at, width)
            )
        for row in trace.range(first_row, end_row):
            for part in range(_ROW):
                sums[part * width] = zero
            for at in trace.range(0, count, width):
                wave = z.load(at, width), iz.load(at, width)
                *splines, cos, sin = (
                    each.load(node + at, width) for each in (*tables.splines, tables.cos, tables.sin)
                )
                for part in range(_ROW):
                    sums.add(part * width, splines[part // 2] * wave[part % 2])
                z[at], iz[at] = _times(*wave, cos, sin)
            for part, total in enumerate(totals([sums.load(part * width, width) for part in range(_ROW)])):
                rows[_ROW * row + part * width] = total


@driver
def _expand(trace: Trace, _: None, nodal: Flat, rows: Flat, tables: _Tables) -> None:
    width = trace.width
    z, iz = (trace.local(_CPU_PATCH, np.float64) for _ in range(2))
    for place, node, count, first_row, end_row in _patches(trace, tables):
        for at in trace.range(0, count, width):
            z[at] = iz[at] = trace.constant([0.0] * width, np.float64)
        for done in trace.range(1, end_row - first_row + 1):
            row = [rows[_ROW * (end_row - done) + part].spread(width) for part in range(_ROW)]
            for at in trace.range(0, count, width):
                *splines, cos, sin = (
                    each.load(node + at, width) for each in (*tables.splines, tables.cos, tables.sin)
                )
                wave = list(_times(z.load(at, width), iz.load(at, width), cos, -sin))
                for part in range(_ROW):
                    wave[part % 2] += splines[part // 2] * row[part]
                z[at], iz[at] = wave
        for at in trace.range(0, count, width):
            cos, sin = _complex(tables.start, place + at, width)
            halves = interleave(_times(z.load(at, width), iz.load(at, width), cos, -sin))
            nodal[2 * (place + at)], nodal[2 * (place + at) + width] = halves


def _aligned(device: Device, values: Array) -> DeviceArray:
    """Unlike an upload to the CPU, this starts on a cache line, so that no load of lanes straddles two."""
    array = device.zeros(values.size, values.dtype)
    array[:] = device.upload(values.ravel())
    return array


class Filter:
    """`nodal` holds [mode][node][re, im], with the nodes of `Shells` at `positions` and zeros between them.

    `project` sets the load to S^H nodal, and `expand` sets nodal to S solution. Both go by unknown.
    """

    def __init__(
        self,
        device: Device,
        shells: Shells,
        bases: Sequence[Harmonics],
        load: DeviceArray,
        solution: DeviceArray,
        *,
        tuned: bool,
    ) -> None:
        counts = np.array([nodes.stop - nodes.start for nodes in shells.intervals])
        padded = -(-counts // _WIDEST) * _WIDEST
        self.positions = np.arange(counts.sum()) + np.repeat(np.cumsum([0, *(padded - counts)[:-1]]), counts)
        nodes, most = int(padded.sum()), _GPU_PATCH if device.is_gpu else _CPU_PATCH
        columns = np.zeros((SPAN + 1, nodes))
        columns[:, self.positions] = *shells.values.T, shells.angle
        *splines, angle = columns
        sizes, heights, lowest, owners = [], [], [], []
        for mode, basis in enumerate(bases):
            for interval, count in enumerate(padded):
                first, table = basis.within(interval)
                lowest.append(first)
                own = np.where(table == NOBODY, NOBODY, table + mode * (load.size // (2 * len(bases))))
                for done in range(0, count, most):
                    sizes.append(min(most, count - done))
                    heights.append(len(table))
                    owners.append(own.ravel())
        start = np.exp(1j * np.repeat(np.reshape(lowest, (len(bases), -1)), padded, axis=1) * angle)
        tables = _Tables(
            tuple(_aligned(device, each) for each in splines),
            _aligned(device, np.cos(angle)),
            _aligned(device, np.sin(angle)),
            _aligned(device, start.view(float)),
            device.upload(np.cumsum([0, *sizes])),
            device.upload(np.cumsum([0, *heights])),
            nodes,
        )
        self.nodal = device.zeros(2 * start.size, np.float64)
        sums, coefficients = (device.zeros(_ROW * sum(heights), np.float64) for _ in range(2))

        def bind(in_lanes: Any, plain: Any, rows: DeviceArray, indices: list[int]) -> Callable[[], None]:
            if tuned and not device.is_gpu:
                launch = device.host.bind_driver(in_lanes, None, self.nodal, rows, tables, waves=[len(sizes)])
                return partial(launch, start.size // _NODES_PER_THREAD)
            patches = device.upload(np.repeat(np.arange(len(sizes), dtype=np.int32), indices))
            return partial(device.bind(plain, self.nodal, rows, tables, patches), patches.size)

        owner = np.concatenate(owners)
        self.project = [bind(_project, _project_row, sums, heights), collector(device, owner, sums, load)]
        self.expand = [
            spreader(device, owner, solution, coefficients),
            bind(_expand, _expand_place, coefficients, sizes),
        ]
