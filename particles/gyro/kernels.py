"""The deposits and pushes of a Runge-Kutta step, bound to one rank's markers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from motes.backend.marks import Driver
from motes.backend.memory import DeviceArray
from motes.mesh.tokamak.triangles import Triangles
from motes.particles.gyro import lanes, plain, returning
from motes.particles.gyro.locating import Hints
from motes.particles.gyro.magnetic import Magnet
from motes.particles.gyro.markers import WEIGHT, Markers
from motes.particles.gyro.motion import Background
from motes.particles.gyro.ring import Plane
from motes.particles.gyro.stage import Rows, Scheme, Update

_SLOTS_PER_THREAD = 512  # at the least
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

    def __init__(self, markers: Markers, scene: Scene, triangles: Triangles, spans: DeviceArray) -> None:
        """A deposit notes in `spans` the lowest and the highest triangle that each copy has reached."""
        super().__init__(markers, scene)
        self._cpu, self._hints = markers.device.host, Hints.of(scene.plane, triangles)
        modes = -(-scene.plane.modes // _MODES_PER_VARIANT) * _MODES_PER_VARIANT
        self._settings = lanes.Settings(scene.scheme, modes)
        # A thread keeps to its share in every kernel, and so to one part of the mesh.
        length = _SLOTS_PER_THREAD * max(
            1, math.ceil(markers.slots / (self._cpu.threads * _SLOTS_PER_THREAD))
        )
        self._shares, self._threads = lanes.Shares(length, markers.slots), max(1, -(-markers.slots // length))
        self._spans = spans
        spans[self._threads :] = scene.plane.outside, 0
        # Well above any triangle's charge, in units of the largest weight.
        self._headroom = 8 * (16 + markers.count * triangles.areas.max() / triangles.areas.sum())

    def deposit(self, state: DeviceArray) -> Work:
        _, magnet, plane, _, charge, _ = self._scene
        big = np.zeros(plane.modes)
        launch = self._bind(
            lanes.deposit, self._rows(state), magnet, plane, self._hints, charge, self._spans, big
        )
        weights = state[WEIGHT:].reshape(plane.modes if self._scene.scheme.linear else 1, -1)

        def deposit() -> None:
            big[:] = self._headroom * np.maximum(weights.max(axis=1), -weights.min(axis=1))
            launch()

        return deposit

    def push(self, state: DeviceArray, update: Update) -> Work:
        _, magnet, plane, background, _, potential = self._scene
        return self._bind(lanes.push, self._rows(state), magnet, plane, background, potential, update)

    def _bind(self, driver: Driver, *arguments: Any) -> Work:
        launch = self._cpu.bind_driver(
            driver, self._settings, *arguments, self._shares, waves=[self._threads]
        )
        return partial(launch, self._threads)
