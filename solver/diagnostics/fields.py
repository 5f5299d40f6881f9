"""Probes and slices. A probe is a slice that fixes every axis."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.comm.boxes import Box
from motes.deck.diagnostic_checks import ON_WALL
from motes.deck.diagnostics import COMPONENTS, FieldDiagnostic, Slice
from motes.mesh.grid import AXES, Grid
from motes.solver.diagnostics.recorder import REAL, record_start, record_type
from motes.solver.end import Moment
from motes.solver.plasma.plasma import Plasma
from motes.solver.plasma.snapshot import Stored, stored
from motes.storage.layout import BLOCK_BYTES

Stencil = list[tuple[int, float]]  # indices along one axis, with their weights


def _stencil(grid: Grid, points: Box, axis: int, stagger: float, position: float) -> Stencil:
    """Empty outside the box. Between a wall and the nearest point, it extrapolates."""
    cells = (position - float(grid.coordinate(axis, 0))) / grid.spacing[axis]
    if not math.isfinite(cells):
        return []
    below = math.floor(cells - stagger)
    if not grid.periodic[axis]:
        if not grid.interior.lower[axis] - ON_WALL <= cells <= grid.interior.upper[axis] + ON_WALL:
            return []
        if points.shape[axis] == 1:
            return [(points.lower[axis], 1.0)]
        below = min(max(below, points.lower[axis]), points.upper[axis] - 2)
    beyond = cells - stagger - below
    return [(below % grid.cells[axis], 1 - beyond), ((below + 1) % grid.cells[axis], beyond)]


class FieldRecorder:
    """Each rank weighs the points that it owns, and the ranks sum their shares a block at a time."""

    def __init__(self, wanted: FieldDiagnostic, plasma: Plasma) -> None:
        grid, self._cuts = plasma.domain.grid, wanted.cuts
        self._stride = wanted.stride if isinstance(wanted, Slice) else 1
        self._spanned = [axis for axis in range(grid.dimensions) if axis not in self._cuts]
        fields = {name: stored(plasma, *COMPONENTS[name]) for name in wanted.fields}
        self._points = {name: grid.inside(field.stagger, on_walls=True) for name, field in fields.items()}
        self.dtype = record_type(
            *((axis, REAL) for axis in AXES[: grid.dimensions]),
            *((name, REAL, self._shape(points)) for name, points in self._points.items()),
        )
        self.description: dict[str, Any] = {
            "spans": [AXES[axis] for axis in self._spanned],
            "spacing": [self._stride * grid.spacing[axis] for axis in self._spanned],
            "periodic": [
                grid.periodic[axis] and not grid.cells[axis] % self._stride for axis in self._spanned
            ],
            "fields": {
                name: {
                    "offset": [field.stagger[axis] * grid.spacing[axis] for axis in self._spanned],
                    "time_offset": field.time_offset,
                }
                for name, field in fields.items()
            },
        }

    def _shape(self, points: Box) -> tuple[int, ...]:
        return tuple(-(-points.shape[axis] // self._stride) for axis in self._spanned)

    def record(self, plasma: Plasma, now: Moment) -> Iterator[NDArray[Any]]:
        grid = plasma.domain.grid
        place = [float(each) for each in grid.at(grid.interior.lower).values()]
        for axis, formula in self._cuts.items():
            place[axis] = float(formula.evaluate_on({"t": np.array(now.time)}))
        yield record_start(now)
        yield np.array(place)
        for name, points in self._points.items():
            field = stored(plasma, *COMPONENTS[name])
            stencils = {
                axis: _stencil(grid, points, axis, field.stagger[axis], place[axis]) for axis in self._cuts
            }
            length, *row = self._shape(points) or (1,)
            rows = max(1, BLOCK_BYTES // (8 * math.prod(row)))
            for first in range(0, length, rows):
                block = np.zeros((min(rows, length - first), *row))
                if all(stencils.values()):
                    self._add_own(block, first, plasma, field, points, stencils)
                    yield plasma.domain.ranks.sum(block)
                else:
                    yield block + np.nan

    def _add_own(
        self,
        block: NDArray[np.float64],
        first_row: int,
        plasma: Plasma,
        field: Stored,
        points: Box,
        stencils: dict[int, Stencil],
    ) -> None:
        domain, stride = plasma.domain, self._stride
        own, padded = domain.box, domain.padded.lower
        source, target = [slice(0)] * len(padded), []
        for axis, skipped, length in zip(self._spanned, (first_row, 0), block.shape, strict=False):
            origin = points.lower[axis] + skipped * stride
            start, stop = (
                min(max(-((origin - end[axis]) // stride), 0), length) for end in (own.lower, own.upper)
            )
            if start == stop:
                return
            target.append(slice(start, stop))
            origin -= padded[axis]
            source[axis] = slice(origin + start * stride, origin + (stop - 1) * stride + 1, stride)
        shared = block[tuple(target)]
        owned = (
            [at for at in each if own.lower[axis] <= at[0] < own.upper[axis]]
            for axis, each in stencils.items()
        )
        for corner in product(*owned):
            for axis, (index, _) in zip(stencils, corner, strict=True):
                source[axis] = slice(index - padded[axis], index - padded[axis] + 1)
            factor = field.unit * math.prod(weight for _, weight in corner)
            values = np.multiply(field.array[tuple(source)], factor, dtype=np.float64)
            shared += domain.device.download(values).reshape(shared.shape)
