"""Probes, slices, histograms and tracks, read from their files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.postprocess.field import component_unit
from motes.storage.series import Series

Reals = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class FieldSlice:
    """One component along a line or over a plane, at many times, in SI."""

    name: str
    values: Reals  # indexed [time, ...] by the axes spanned; mapped from the disk, and read-only
    axes: tuple[str, ...]  # those spanned
    coordinates: tuple[Reals, ...]  # along each, at the first time
    shifts: Reals  # [time, axis]: how far a moving window has carried them since
    at: dict[str, Reals]  # the position along each of the other axes, at each time
    steps: NDArray[np.int64]
    times: Reals  # of the values, which may be offset from the steps'
    unit: str


@dataclass(frozen=True, eq=False)
class Histogram:
    """A species summed into bins at many times, in SI. Sums are per m in 2D, and per m² in 1D."""

    values: Reals  # indexed [time, ...] by the axes; mapped from the disk, and read-only
    outside: Reals  # at each time, the sum over the particles that fell in no bin
    axes: tuple[str, ...]
    edges: tuple[Reals, ...]  # along each, at the first time
    shifts: Reals  # [time, axis]: how far a moving window has carried them since
    steps: NDArray[np.int64]
    times: Reals


class StoredDiagnostic:
    """A series as it was when it was opened."""

    def __init__(self, name: str, series: Series) -> None:
        self.name, self.records = name, series.records()
        self.description: dict[str, Any] = series.description() or {}
        self.steps, self.times = np.array(self.records["step"]), np.array(self.records["time"])
        self.grid_axes = [axis for axis in "xyz" if axis in (self.records.dtype.names or ())]

    def columns(self) -> dict[str, NDArray[Any]]:
        return {name: np.array(self.records[name]) for name in self.records.dtype.names or ()}

    def field(self, name: str) -> FieldSlice:
        axes, about, values = self.description["spans"], self.description["fields"][name], self.records[name]
        corners = np.column_stack([self.records[axis] for axis in axes])
        along = zip(
            _first(corners), about["offset"], self.description["spacing"], values.shape[1:], strict=True
        )
        return FieldSlice(
            name,
            values,
            tuple(axes),
            tuple(corner + offset + step * np.arange(count) for corner, offset, step, count in along),
            corners - corners[:1],
            {axis: np.array(self.records[axis]) for axis in self.grid_axes if axis not in axes},
            self.steps,
            self.times + about["time_offset"],
            component_unit(name),
        )

    def histogram(self) -> Histogram:
        axes, ranges, values = self.description["axes"], self.records["range"], self.records["values"]
        edges = (
            (np.geomspace if axis["scale"] == "log" else np.linspace)(lower, upper, bins + 1)
            for axis, (lower, upper), bins in zip(axes, _first(ranges), values.shape[1:], strict=True)
        )
        names, shifts = tuple(axis["name"] for axis in axes), (ranges - ranges[:1])[:, :, 0]
        outside = np.array(self.records["outside"])
        return Histogram(values, outside, names, tuple(edges), shifts, self.steps, self.times)


def _first(rows: Reals) -> Reals:
    first: Reals = rows[0] if len(rows) else np.full(rows.shape[1:], np.nan)
    return first


class _SliceFrame:
    """One time of a slice, as a field on a grid that is one cell thick."""

    def __init__(self, stored: StoredDiagnostic, field: FieldSlice, index: int) -> None:
        places = {axis: at[index : index + 1] for axis, at in field.at.items()}
        places |= zip(field.axes, map(np.add, field.coordinates, field.shifts[index]), strict=True)
        spacing = dict(zip(field.axes, stored.description["spacing"], strict=True))
        self.coordinates: tuple[Reals, ...] = tuple(places[axis] for axis in stored.grid_axes)
        self.spacing: tuple[float, ...] = tuple(spacing.get(axis, 0.0) for axis in stored.grid_axes)
        self.shape: tuple[int, ...] = tuple(map(len, self.coordinates))
        self.time, self._values = float(field.times[index]), field.values[index].reshape(self.shape)

    def read(self, box: Sequence[slice] = ()) -> Reals:
        return np.array(self._values[tuple(box)])


class SliceFrames:
    """A slice that can be drawn as snapshots are. The times at which it lay outside the box are left out."""

    def __init__(self, stored: StoredDiagnostic) -> None:
        self._stored, self._fields = (
            stored,
            {name: stored.field(name) for name in stored.description["fields"]},
        )
        self.field_steps: dict[str, list[int]] = {
            name: stored.steps[in_box(field)].tolist() for name, field in self._fields.items()
        }

    def field_at(self, name: str, steps: Sequence[int]) -> Iterator[_SliceFrame]:
        for index in np.searchsorted(self._stored.steps, steps):
            yield _SliceFrame(self._stored, self._fields[name], int(index))


def in_box(field: FieldSlice) -> NDArray[np.bool_]:
    corner: Any = (slice(None), *[0] * len(field.axes))
    inside: NDArray[np.bool_] = ~np.isnan(field.values[corner])
    return inside
