"""One rank's markers. They never change rank, since every rank has the whole mesh."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.backend.device import Device
from motes.backend.memory import DeviceArray

# The rows of a state. Its weights follow: one, or in a linear run a real and an imaginary part for each mode.
R, PHI, Z, SPEED, WEIGHT = range(5)
# The rows that never change: the magnetic moment, the volume in phase space and the ring's first angle.
# The id follows.
MOMENT, VOLUME, RING_ANGLE = range(3)
# What each push notes of a marker, at the place where it finds the rates.
POWER, HEAT, POTENTIAL, LABEL, SHARE, STRENGTH, LOST = range(7)

_MOVING, _FIXED = ("R", "phi", "Z", "v_parallel"), ("mu", "volume", "ring_angle", "id")
_NOTES = LOST + 1
_STATES = 3
_WIDEST_LANES = 8
_LINES_IN_PAGE = 64


def weight_names(modes: Sequence[int], linear: bool) -> list[str]:
    return [f"weight_{part}_n{n}" for n in modes for part in ("re", "im")] if linear else ["weight"]


def saved_bytes(weights: int) -> int:
    return 8 * (WEIGHT + weights + len(_FIXED))


def working_bytes(weights: int, ring_points: int) -> int:
    return saved_bytes(weights) + 8 * ((_STATES - 1) * (WEIGHT + weights) + _NOTES) + 4 * ring_points


class Markers:
    """Arrays are indexed [row, slot]. The slots beyond `count` fill the last lanes, and have no volume."""

    def __init__(self, device: Device, count: int, weights: Sequence[str], ring_points: int) -> None:
        self.device, self.count = device, count
        self.slots = -(-count // _WIDEST_LANES) * _WIDEST_LANES
        # Rows that are a whole number of pages apart would all compete for one set of the cache.
        # There is always a spare line, into which the last lanes look ahead.
        self.stride = self.slots + _WIDEST_LANES * (1 + (2 - self.slots // _WIDEST_LANES) % _LINES_IN_PAGE)
        self._names = (*_MOVING, *weights)
        # At the start of the step, at a stage within it, and the sum that becomes the next step's.
        self.state, self.stage, self.total = (self._rows(len(self._names)) for _ in range(_STATES))
        self.fixed, self.notes = self._rows(len(_FIXED)), self._rows(_NOTES)
        self.triangles = self._rows(ring_points, np.int32)  # from a deposit, for the next gather

    def _rows(self, count: int, dtype: Any = np.float64) -> DeviceArray:
        return self.device.shaped_zeros((count, self.stride), dtype)

    def columns(self) -> dict[str, DeviceArray]:
        """All that lasts from step to step. Ids are doubles here, which holds them exactly."""
        named = zip((*self._names, *_FIXED), (*self.state, *self.fixed), strict=True)
        return {name: row[: self.count] for name, row in named}

    def note(self, row: int) -> DeviceArray:
        return self.notes[row, : self.count]

    def put(self, first: int, values: Mapping[str, NDArray[Any]]) -> None:
        part = slice(first, first + len(values["id"]))
        for name, column in self.columns().items():
            column[part] = self.device.upload(values[name].astype(np.float64))

    def fill_idle_slots(self, r: float, z: float) -> None:
        """At rest without a moment, they stay where they are put."""
        self.state[R, self.count :].fill(r)
        self.state[Z, self.count :].fill(z)
