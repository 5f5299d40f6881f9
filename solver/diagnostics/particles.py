"""Histograms and tracks."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.deck.diagnostics import Bins, Histogram, Tracks
from motes.mesh.grid import AXES, Grid
from motes.solver.diagnostics.recorder import REAL, record_start, record_type
from motes.solver.diagnostics.selection import Selector, Variables
from motes.solver.end import Moment
from motes.solver.plasma.batches import Batch
from motes.solver.plasma.plasma import Plasma

# Bounds on a lot, each about a fifth above the last.
_LOT_BOUNDS = 2 ** np.linspace(-54, 0, 217)


def _range(bins: Bins, grid: Grid) -> tuple[float, float]:
    if bins.range is not None:
        return bins.range
    axis, box = bins.grid_axis, grid.interior
    assert axis is not None
    return float(grid.coordinate(axis, box.lower[axis])), float(grid.coordinate(axis, box.upper[axis]))


def _bin_of(values: NDArray[np.float64], bins: Bins, lower: float, upper: float) -> NDArray[np.intp]:
    """For values within the range. The last bin includes its upper edge."""
    if bins.scale == "log":
        values, lower, upper = np.log(values), math.log(lower), math.log(upper)
    numbers: NDArray[np.intp] = ((values - lower) / (upper - lower) * bins.bins).astype(np.intp)
    return numbers.clip(0, bins.bins - 1)


class HistogramRecorder:
    def __init__(self, wanted: Histogram, selector: Selector, plasma: Plasma) -> None:
        self._wanted, self._selector = wanted, selector
        self._shape = tuple(bins.bins for bins in wanted.axes.values())
        self.dtype = record_type(
            ("range", REAL, (len(self._shape), 2)), ("values", REAL, self._shape), ("outside", REAL)
        )
        self.description: dict[str, Any] = {
            "species": wanted.species,
            "amount": wanted.to_tree()["amount"],
            "unit": wanted.amount.dimension.unit,
            "dimensions": plasma.domain.grid.dimensions,
            "axes": [
                {"name": name, "unit": bins.value.dimension.unit, "scale": bins.scale}
                for name, bins in wanted.axes.items()
            ],
        }

    def record(self, plasma: Plasma, now: Moment) -> Iterator[NDArray[Any]]:
        axes, defined = list(self._wanted.axes.values()), self._selector.defined
        ranges = [_range(bins, plasma.domain.grid) for bins in axes]
        totals = np.zeros(math.prod(self._shape) + 1)  # the last is for what lies outside
        for batch in self._selector.chosen(plasma, now.time):
            variables = Variables(batch, now.time)
            amount = variables["weight"] * variables.of(self._wanted.amount.formula)
            counted, inside, place = (
                defined(amount),
                np.ones(batch.count, bool),
                np.zeros(batch.count, np.intp),
            )
            for bins, (lower, upper) in zip(axes, ranges, strict=True):
                values = variables.of(bins.value.formula)
                counted &= defined(values)
                inside &= (lower <= values) & (values <= upper)
                place = place * bins.bins + _bin_of(np.where(inside, values, lower), bins, lower, upper)
            np.add.at(totals, np.where(inside, place, totals.size - 1), np.where(counted, amount, 0))
        yield from (record_start(now), np.array(ranges), plasma.domain.ranks.sum(totals))


class TrackRecorder:
    def __init__(self, wanted: Tracks, selector: Selector, plasma: Plasma) -> None:
        self._count, self._selector, grid = wanted.count, selector, plasma.domain.grid
        reals = (*AXES[: grid.dimensions], "px", "py", "pz", "weight")
        self._columns = ("id", *reals)
        self.dtype = record_type(("id", "<u8"), *((name, REAL) for name in reals))
        self.description: dict[str, Any] = {
            "species": wanted.species,
            "mass": plasma.deck.species[wanted.species].mass,
            "momentum_time_offset": -plasma.units.dt / 2,
            "periods": {
                AXES[axis]: cells * grid.spacing[axis] for axis, cells in enumerate(grid.period) if cells
            },
        }

    def record(self, plasma: Plasma, now: Moment) -> Iterator[NDArray[Any]]:
        chosen = self._selector.chosen(plasma, now.time)
        if self._count is not None:
            chosen = self._with_low_lots(plasma, chosen, self._count)
        own = [self._rows(batch, now) for batch in chosen]
        shared = [rows for some in plasma.domain.ranks.allgather(own) for rows in some]
        rows = np.concatenate([np.zeros(0, self.dtype), *shared])
        rows = rows[np.lexsort((rows["id"], self._selector.lots(rows["id"])))[: self._count]]
        yield rows[rows["id"].argsort()]

    def _with_low_lots(self, plasma: Plasma, chosen: Iterator[Batch], count: int) -> Iterator[Batch]:
        """Over all ranks, these hold the `count` lowest and few others."""
        lowest, candidates = np.ones(count), []
        for batch in chosen:
            lots = self._selector.lots(batch.column("id"))
            if (low := lots[lots <= lowest[-1]]).size:
                lowest = np.sort(np.append(lowest, low))[:count]
                kept = lots <= lowest[-1]
                candidates.append((batch.narrowed(kept), lots[kept]))
        below = plasma.domain.ranks.sum(np.searchsorted(lowest, _LOT_BOUNDS[:-1], "right"))
        bound = min(_LOT_BOUNDS[np.searchsorted(below, count)], lowest[-1])
        return (batch.narrowed(lots <= bound) for batch, lots in candidates if lots.min() <= bound)

    def _rows(self, batch: Batch, now: Moment) -> NDArray[Any]:
        rows = np.empty(batch.count, self.dtype)
        rows["step"], rows["time"] = now
        for name in self._columns:
            rows[name] = batch.column(name)
        return rows
