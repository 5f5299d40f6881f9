"""The deposits and pushes of a Runge-Kutta step, bound to one rank's markers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from motes.backend.memory import DeviceArray
from motes.particles.gyro import lanes, plain, returning
from motes.particles.gyro.magnetic import Magnet
from motes.particles.gyro.markers import WEIGHT, Markers
from motes.particles.gyro.motion import Background
from motes.particles.gyro.ring import Plane
from motes.particles.gyro.stage import Rows, Scheme, Update

_SLOTS_PER_ITEM = 512
_MODES_PER_VARIANT = 32

Work = Callable[[], None]


class Scene(NamedTuple):
    scheme: Scheme
    magnet: Magnet
    plane: Plane
    background: Background
    charge: DeviceArray
    potential: DeviceArray


class Kernels:
    """The plain kernels, on any device."""

    description = "plain"

    def __init__(self, markers: Markers, scene: Scene) -> None:
        self._markers, self._scene = markers, scene

    def _rows(self, state: DeviceArray) -> Rows:
        return Rows(state, self._markers.fixed, self._markers.triangles, self._markers.stride)

    def deposit(self, state: DeviceArray) -> Work:
        scheme, magnet, plane, _, charge, _ = self._scene
        launch = self._markers.device.bind(plain.deposit, scheme, self._rows(state), magnet, plane, charge)
        return partial(launch, self._markers.count)

    def push(self, state: DeviceArray, update: Update) -> Work:
        scheme, magnet, plane, background, _, potential = self._scene
        arguments = scheme, self._rows(state), magnet, plane, background, potential, update
        return partial(self._markers.device.bind(plain.push, *arguments), self._markers.count)

    def return_lost(self, dt: float, reach: float, most_steps: int) -> Work:
        markers, scene = self._markers, self._scene
        arguments = self._rows(markers.state), markers.notes, scene.magnet, scene.plane, dt, reach, most_steps
        return partial(markers.device.bind(returning.retrace, *arguments), markers.count)

    def runge_kutta(self, dt: float, reach: float) -> list[Work]:
        """The four pushes of the classical method. The last leaves the next step's state."""
        markers = self._markers
        state, stage, total = markers.state, markers.stage, markers.total
        within = (markers.notes, 0, math.inf, 0.0)
        return [
            self.push(
                state, Update(state, stage, dt / 2, state, total, dt / 6, markers.notes, 1, math.inf, 0.0)
            ),
            self.push(stage, Update(state, stage, dt / 2, total, total, dt / 3, *within)),
            self.push(stage, Update(state, stage, dt, total, total, dt / 3, *within)),
            self.push(stage, Update(state, stage, 0.0, total, state, dt / 6, markers.notes, 1, reach, 1.0)),
        ]


class LaneKernels(Kernels):
    """Each thread deposits in a copy of its own. Exact sums make the result independent of their number."""

    description = "vector lanes"

    def __init__(self, markers: Markers, scene: Scene, largest_share: float) -> None:
        """`largest_share` is the part of the mesh's area that its largest triangle has."""
        super().__init__(markers, scene)
        self._cpu = markers.device.host
        modes = -(-scene.plane.modes // _MODES_PER_VARIANT) * _MODES_PER_VARIANT
        self._settings = lanes.Settings(scene.scheme, modes)
        # Well above any triangle's charge, in units of the largest weight.
        self._headroom = 8 * (16 + markers.count * largest_share)

    def deposit(self, state: DeviceArray) -> Work:
        _, magnet, plane, _, charge, _ = self._scene
        slots, copies = self._markers.slots, self._cpu.threads
        big, shares = np.zeros(plane.modes), lanes.Shares(_SLOTS_PER_ITEM * _items(slots / copies), slots)
        arguments = self._rows(state), magnet, plane, charge, big, shares
        launch = self._cpu.bind_driver(lanes.deposit, self._settings, *arguments, waves=[copies])
        weights = state[WEIGHT:].reshape(plane.modes if self._scene.scheme.linear else 1, -1)

        def deposit() -> None:
            big[:] = self._headroom * np.maximum(weights.max(axis=1), -weights.min(axis=1))
            launch(_items(slots))

        return deposit

    def push(self, state: DeviceArray, update: Update) -> Work:
        _, magnet, plane, background, _, potential = self._scene
        shares, items = lanes.Shares(_SLOTS_PER_ITEM, self._markers.slots), _items(self._markers.slots)
        arguments = self._rows(state), magnet, plane, background, potential, update, shares
        return partial(self._cpu.bind_driver(lanes.push, self._settings, *arguments, waves=[items]), items)


def _items(slots: float) -> int:
    return max(1, math.ceil(slots / _SLOTS_PER_ITEM))
