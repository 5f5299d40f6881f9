"""From the triangles' nodes to the field-aligned basis and back, on a device.

The nodes of an interval are cut into patches. A patch has a row for each harmonic, which holds a complex
number for each of the interval's splines. Patches are summed in a fixed order, so threads change no bit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from operator import add, mul
from typing import Any, NamedTuple

import numpy as np

from motes.backend.device import Device
from motes.backend.lanes import Lanes, deinterleave, interleave, totals
from motes.backend.marks import Driver, Flat, Kernel, Number, driver, helper, kernel
from motes.backend.memory import DeviceArray
from motes.backend.tables import aligned_four
from motes.backend.trace import Trace
from motes.backend.vocabulary import at_most
from motes.comm.runs import members_of, starts_of
from motes.mesh.tokamak.complex_pairs import Complex, rotated
from motes.mesh.tokamak.field_aligned import Harmonics, Shells
from motes.mesh.tokamak.places import NOBODY, Lists, collected, collector, spread, spreader
from motes.mesh.tokamak.radial import SPAN
from motes.mesh.tokamak.space import Array

_ROW = 2 * SPAN
_BLOCK = 16  # nodes, to which patches are padded: two of the widest vectors
# Nodes: what outweighs the sums over lanes, what fits the fastest cache, and what keeps a card busy.
_LANES_PATCH, _PLAIN_PATCH, _GPU_PATCH = 1024, 256, 64
_ROWS_PER_VARIANT = 64
_AHEAD = 64  # nodes
_NODES_PER_THREAD = 16384

Step = Callable[[], None]


class Charge(NamedTuple):
    """Each thread has a copy, by [mode][triangle][local node][re, im]."""

    values: Flat
    spans: Flat  # by copy: the lowest and the highest triangle that may have charge, apart from the outside


class _Tables(NamedTuple):
    """A place is a node within one mode. Places and patches of all modes are numbered in one sequence."""

    splines: tuple[Flat, ...]  # by node
    cos: Flat  # of theta*
    sin: Flat
    start: Flat  # by place: exp(i m theta*) of the patch's first harmonic
    first_place: Flat  # by patch
    first_row: Flat
    nodes: int


@helper
def _turned(real: float, imaginary: float, cos: float, sin: float, turns: int) -> tuple[float, float]:
    while turns:
        if turns & 1:
            real, imaginary = rotated((real, imaginary), (cos, sin))
        cos, sin = rotated((cos, sin), (cos, sin))
        turns >>= 1
    return real, imaginary


@kernel(grain=512)
def _project_row(row: int, nodal: Flat, rows: Flat, tables: _Tables, patches: Flat) -> None:
    patch, splines = patches[row], tables.splines
    begin = tables.first_place[patch]
    node, turns = begin % tables.nodes, row - tables.first_row[patch]
    a = b = c = d = ia = ib = ic = id_ = 0.0
    for at in range(2 * begin, 2 * tables.first_place[patch + 1], 2):
        z, iz = rotated((nodal[at], nodal[at + 1]), (tables.start[at], tables.start[at + 1]))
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
        z, iz = rotated((z, iz), (tables.cos[node], -tables.sin[node]))
        (a, ia, b, ib), (c, ic, d, id_) = aligned_four(rows, _ROW * row, 0), aligned_four(rows, _ROW * row, 4)
        z += splines[0][node] * a + splines[1][node] * b + splines[2][node] * c + splines[3][node] * d
        iz += splines[0][node] * ia + splines[1][node] * ib + splines[2][node] * ic + splines[3][node] * id_
    at = 2 * place
    nodal[at], nodal[at + 1] = rotated((z, iz), (tables.start[at], -tables.start[at + 1]))


def _patches(trace: Trace, tables: _Tables, cuts: Flat) -> Iterator[tuple[Lanes, ...]]:
    """This thread's, with its first place, first node, number of nodes, first row and number of rows."""
    for item in trace.items():
        for patch in trace.range(cuts[item], cuts[item + 1]):
            place, row = tables.first_place[patch], tables.first_row[patch]
            node = place - place.quotient(tables.nodes) * tables.nodes
            count, height = tables.first_place[patch + 1] - place, tables.first_row[patch + 1] - row
            yield patch, place, node, count, row, height


def _copies_near(trace: Trace, charge: Charge, copies: Number, span: Flat) -> tuple[Lanes, Lanes]:
    """The first and the last that may have charge in a span of triangles. The others need not be read."""
    first, last = (trace.local(1, np.int64) for _ in range(2))
    first[0], last[0] = copies - 1, trace.constant(0, np.int64)
    for copy in trace.range(0, copies):
        with trace.when((charge.spans[2 * copy] <= span[1]) & (charge.spans[2 * copy + 1] >= span[0])):
            first[0], last[0] = at_most(first[0], copy), copy
    return first[0], last[0]


def _complex(array: Flat, place: Lanes, width: int) -> Complex:
    real, imaginary = deinterleave([array.load(2 * place + skip, width) for skip in (0, width)])
    return real, imaginary


def _columns(tables: _Tables, node: Lanes, width: int) -> tuple[list[Lanes], Lanes, Lanes]:
    *splines, cos, sin = (each.load(node, width) for each in (*tables.splines, tables.cos, tables.sin))
    return splines, cos, sin


def _fetch_ahead(tables: _Tables, place: Lanes, node: Lanes) -> None:
    for line in range(_AHEAD, _AHEAD + _BLOCK, 8):
        for each in (*tables.splines, tables.cos, tables.sin):
            each.prefetch(node + line)
        tables.start.prefetch(2 * (place + line))
        tables.start.prefetch(2 * (place + line) + 8)


@driver
def _project(
    trace: Trace,
    most_rows: int,
    charge: Charge,
    spans: Flat,
    lists: Lists,
    rows: Flat,
    tables: _Tables,
    cuts: Flat,
) -> None:
    """Two vectors of nodes go through the rows together, which halves the stores to the sums."""
    width, zero = trace.width, trace.constant([0.0] * trace.width, np.float64)
    nodal, sums = trace.local(2 * _BLOCK, np.float64), trace.local(most_rows * _ROW * width, np.float64)
    waves = [trace.local(2 * width, np.float64) for _ in range(2)]
    for patch, place, node, count, first_row, height in _patches(trace, tables, cuts):
        first, last = _copies_near(trace, charge, lists.copies, spans + 2 * patch)
        shares, near = charge.values + first * lists.copy_size, lists._replace(copies=last + 1 - first)
        for at in trace.range(0, height * (_ROW * width), width):
            sums[at] = zero
        for block in trace.range(0, count, _BLOCK):
            _fetch_ahead(tables, place + block, node + block)
            for at in trace.range(0, _BLOCK):
                nodal[2 * at] = collected(trace, near, shares, place + block + at)
            for at in trace.range(0, _BLOCK, 2 * width):
                columns = []
                for wave, own in zip(waves, (at, at + width), strict=True):
                    start = _complex(tables.start, place + block + own, width)
                    wave[0], wave[width] = rotated(_complex(nodal, own, width), start)
                    columns.append(_columns(tables, node + block + own, width))
                for row in trace.range(0, height):
                    own_sums = sums + row * (_ROW * width)
                    parts = [own_sums.load(part * width, width) for part in range(_ROW)]
                    for wave, (splines, cos, sin) in zip(waves, columns, strict=True):
                        z = wave.load(0, width), wave.load(width, width)
                        parts = [old + splines[part // 2] * z[part % 2] for part, old in enumerate(parts)]
                        wave[0], wave[width] = rotated(z, (cos, sin))
                    for part, new in enumerate(parts):
                        own_sums[part * width] = new
        for row in trace.range(0, height):
            parts = [sums.load((row * _ROW + part) * width, width) for part in range(_ROW)]
            for part, total in enumerate(totals(parts)):
                rows[_ROW * (first_row + row) + part * width] = total


@driver
def _expand(
    trace: Trace, _: int, potential: Flat, lists: Lists, rows: Flat, tables: _Tables, cuts: Flat
) -> None:
    """Horner's rule, on two vectors of nodes at once so that neither waits for its last product."""
    width, zero = trace.width, trace.constant([0.0] * trace.width, np.float64)
    nodal, waves = trace.local(2 * _BLOCK, np.float64), [trace.local(2 * width, np.float64) for _ in range(2)]
    for _patch, place, node, count, first_row, height in _patches(trace, tables, cuts):
        for block in trace.range(0, count, _BLOCK):
            _fetch_ahead(tables, place + block, node + block)
            for at in trace.range(0, _BLOCK, 2 * width):
                columns = [_columns(tables, node + block + own, width) for own in (at, at + width)]
                for wave in waves:
                    wave[0] = wave[width] = zero
                for done in trace.range(1, height + 1):
                    row = [rows[_ROW * (first_row + height - done) + part] for part in range(_ROW)]
                    for wave, (splines, cos, sin) in zip(waves, columns, strict=True):
                        z, iz = (reduce(add, map(mul, splines, row[part::2])) for part in range(2))
                        old, old_i = wave.load(0, width), wave.load(width, width)
                        wave[0], wave[width] = z + old * cos + old_i * sin, iz + old_i * cos - old * sin
                for wave, own in zip(waves, (at, at + width), strict=True):
                    cos, sin = _complex(tables.start, place + block + own, width)
                    halves = interleave(rotated((wave.load(0, width), wave.load(width, width)), (cos, -sin)))
                    nodal[2 * own], nodal[2 * own + width] = halves
            for at in trace.range(0, _BLOCK):
                spread(trace, lists, potential, place + block + at, nodal.load(2 * at, 2))


def _aligned(device: Device, values: Array) -> DeviceArray:
    """Unlike an upload to the CPU, this starts on a cache line, so that no load of lanes straddles two."""
    array = device.zeros(values.size, values.dtype)
    array[:] = device.upload(values.ravel())
    return array


class Filter:
    """Its places are [mode][node], with the nodes of `Shells` at `positions` and idle ones between them."""

    def __init__(
        self, device: Device, shells: Shells, bases: Sequence[Harmonics], unknowns: int, *, in_lanes: bool
    ) -> None:
        """`unknowns` is the room for each mode in the load and the solution."""
        counts = np.array([nodes.stop - nodes.start for nodes in shells.intervals])
        padded = -(-counts // _BLOCK) * _BLOCK
        self.positions = np.arange(counts.sum()) + np.repeat(starts_of(padded - counts)[:-1], counts)
        nodes = int(padded.sum())
        most = _LANES_PATCH if in_lanes else _GPU_PATCH if device.is_gpu else _PLAIN_PATCH
        columns = np.zeros((SPAN + 1, nodes))
        columns[:, self.positions] = *shells.values.T, shells.angle
        *splines, angle = columns
        sizes, heights, lowest, owners = [], [], [], []
        for mode, basis in enumerate(bases):
            for interval, count in enumerate(padded):
                first, table = basis.within(interval)
                lowest.append(first)
                own = np.where(table == NOBODY, NOBODY, table + mode * unknowns)
                for done in range(0, count, most):
                    sizes.append(min(most, count - done))
                    heights.append(len(table))
                    owners.append(own.ravel())
        start = np.exp(1j * np.repeat(np.reshape(lowest, (len(bases), -1)), padded, axis=1) * angle)
        self._tables = _Tables(
            tuple(_aligned(device, each) for each in splines),
            _aligned(device, np.cos(angle)),
            _aligned(device, np.sin(angle)),
            _aligned(device, start.view(float)),
            device.upload(starts_of(np.array(sizes))),
            device.upload(starts_of(np.array(heights))),
            nodes,
        )
        self._device, self._in_lanes, self.nodes = device, in_lanes, nodes
        self._sizes, self._heights, self._unknowns = sizes, heights, np.concatenate(owners)

    def steps(
        self, owners: Array, charge: Charge, load: Flat, solution: Flat, potential: Flat
    ) -> tuple[list[Step], list[Step]]:
        """Those that move S^H charge into the load, and those that set the potential to S solution.

        `owners` has the filter's place for each [mode, triangle, local node].
        """
        device, places = self._device, sum(self._sizes)
        lists = Lists.of(device, owners, places, len(charge.spans))
        sums, coefficients = (device.zeros(_ROW * sum(self._heights), np.float64) for _ in range(2))
        if self._in_lanes:
            clear_unowned = collector(device, lists, charge.values, load, first=places)
            project = [self._bind_driver(_project, charge, self._spans(owners), lists, sums), clear_unowned]
            expand = [self._bind_driver(_expand, potential, lists, coefficients)]
        else:
            nodal = device.zeros(2 * places, np.float64)
            project = [
                collector(device, lists, charge.values, nodal),
                self._bind(_project_row, nodal, sums, self._heights),
            ]
            expand = [
                self._bind(_expand_place, nodal, coefficients, self._sizes),
                spreader(device, owners, nodal, potential),
            ]
        project.append(collector(device, Lists.of(device, self._unknowns, load.size // 2), sums, load))
        return project, [spreader(device, self._unknowns, solution, coefficients), *expand]

    def _spans(self, owners: Array) -> Array:
        """The lowest and the highest triangle of each patch."""
        owned = owners != NOBODY
        patch, triangle = members_of(np.array(self._sizes))[0][owners[owned]], np.nonzero(owned)[1]
        spans = np.tile([owners.shape[1], 0], (len(self._sizes), 1))
        np.minimum.at(spans[:, 0], patch, triangle)
        np.maximum.at(spans[:, 1], patch, triangle)
        return spans

    def _bind_driver(self, code: Driver, *arguments: Any) -> Step:
        rows = -(-max(self._heights) // _ROWS_PER_VARIANT) * _ROWS_PER_VARIANT
        cpu, starts = self._device.host, starts_of(np.array(self._sizes))
        threads = max(1, min(cpu.threads, starts[-1] // _NODES_PER_THREAD))
        # Of a single mode each thread then takes a range of radii, as it does of the markers.
        cuts = np.searchsorted(starts, starts[-1] * np.arange(threads + 1) // threads)
        return partial(cpu.bind_driver(code, rows, *arguments, self._tables, cuts, waves=[threads]), threads)

    def _bind(self, code: Kernel, nodal: Flat, rows: Flat, indices: list[int]) -> Step:
        """`indices` counts those of each patch."""
        patches = self._device.upload(members_of(np.array(indices))[0].astype(np.int32))
        return partial(self._device.bind(code, nodal, rows, self._tables, patches), patches.size)
