"""Damping of the weights: buffers at the walls, and a Krook term that spares density and zonal flow.

It acts between steps, with what the last push noted of each marker.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.backend.marks import Flat, helper, kernel
from motes.backend.vocabulary import at_least, at_most, atomic_add, sqrt
from motes.particles.gyro.magnetic import Axis, interval
from motes.particles.gyro.markers import (
    LABEL,
    MOMENT,
    POTENTIAL,
    POWER,
    SHARE,
    SPEED,
    STRENGTH,
    WEIGHT,
    Markers,
)
from motes.particles.sampling import between

if TYPE_CHECKING:
    from motes.comm.communicator import Communicator
    from motes.mesh.tokamak.equilibrium import Equilibrium

_PITCHES, _ANGLES, _BUFFER_INTERVALS = 64, 128, 1024
_SUMS = 5  # in each shell, of p, p u and p u², and of w and w u
_LEAST_SPREAD = 1e-6  # a shell whose markers differ by less in u has only its density restored


class Damping(NamedTuple):
    """Rates times the step."""

    radii: tuple[float, float]
    buffer_width: float
    buffer: float
    krook: float
    shell_width: float  # in gyroradii
    zonal_weight: int  # which of a marker's weights holds n = 0, or -1


class _Rows(NamedTuple):
    state: Flat
    fixed: Flat
    notes: Flat
    stride: int
    weights: int


class _Shells(NamedTuple):
    labels: Axis
    outermost: float
    strongest: Flat  # the field on each
    transit: Flat  # the orbit average of v∥ / (v B), against the pitch where the field is strongest
    sums: Flat
    weight: int


@helper
def _flow(at: int, rows: _Rows, shells: _Shells, shell: int) -> float:
    """u: v∥ / B less its orbit average, which goes as the distance from the orbit's mean surface."""
    speed, moment = rows.state[SPEED * rows.stride + at], rows.fixed[MOMENT * rows.stride + at]
    strength = rows.notes[STRENGTH * rows.stride + at]
    energy = 0.5 * speed * speed + moment * strength
    pitch = sqrt(at_least(1.0 - moment * shells.strongest[shell] / energy, 0.0)) * _PITCHES
    below = int(at_most(pitch, _PITCHES - 1.0))
    mean = sqrt(2.0 * energy) * between(shells.transit, shell * (_PITCHES + 1) + below, pitch - below)
    return speed / strength - (mean if speed > 0.0 else -mean)  # type: ignore[no-any-return]


@kernel(atomic=True)
def _sum_shells(at: int, rows: _Rows, shells: _Shells) -> None:
    label = rows.notes[LABEL * rows.stride + at]
    if label < shells.outermost:
        shell = interval(shells.labels, label)[0]
        share, flow = rows.notes[SHARE * rows.stride + at], _flow(at, rows, shells, shell)
        weight = rows.state[(WEIGHT + shells.weight) * rows.stride + at]
        atomic_add(shells.sums, _SUMS * shell, share)
        atomic_add(shells.sums, _SUMS * shell + 1, share * flow)
        atomic_add(shells.sums, _SUMS * shell + 2, share * flow * flow)
        atomic_add(shells.sums, _SUMS * shell + 3, weight)
        atomic_add(shells.sums, _SUMS * shell + 4, weight * flow)


@helper
def _spared(at: int, rows: _Rows, shells: _Shells, label: float) -> float:
    """The part of the weight that carries its shell's density and flow."""
    shell = interval(shells.labels, label)[0]
    first = _SUMS * shell
    mean_flow = shells.sums[first + 1] / shells.sums[first]
    spread = shells.sums[first + 2] - mean_flow * shells.sums[first + 1]
    part = shells.sums[first + 3] / shells.sums[first]
    if spread > _LEAST_SPREAD * shells.sums[first + 2]:
        carried = shells.sums[first + 4] - mean_flow * shells.sums[first + 3]
        part += (_flow(at, rows, shells, shell) - mean_flow) * carried / spread
    return rows.notes[SHARE * rows.stride + at] * part  # type: ignore[no-any-return]


@kernel(grain=2048)
def _damp(at: int, rows: _Rows, shells: _Shells, krook: float, buffer: Flat, labels: Axis) -> None:
    """Notes as the marker's power the work that this does on the field."""
    label = rows.notes[LABEL * rows.stride + at]
    number, within = interval(labels, label)
    kept = between(buffer, number, at_least(at_most(within, 1.0), 0.0))
    for weight in range(rows.weights):
        place = (WEIGHT + weight) * rows.stride + at
        before = rows.state[place]
        damped = before
        if weight == shells.weight and label < shells.outermost:
            damped = before - _spared(at, rows, shells, label)
        rows.state[place] = kept * (before - krook * damped)
        rows.notes[POWER * rows.stride + at] = (rows.state[place] - before) * rows.notes[
            POTENTIAL * rows.stride + at
        ]


def _transit_table(equilibrium: Equilibrium, radius: float) -> tuple[float, NDArray[np.float64]]:
    """Along a field line dl / B goes as R² dθ*. The average is 0 for trapped markers, at pitch 0."""
    r, z = equilibrium.surface(radius, _ANGLES)
    strength = equilibrium.field_strength(r, z)
    pitches = np.linspace(0, 1, _PITCHES + 1)[1:, None]
    along = np.sqrt(1 - (1 - pitches**2) * strength / strength.max())
    return strength.max(), np.append(0, np.sum(r**2) / np.sum(r**2 * strength / along, axis=1))


def _kept_by_buffers(equilibrium: Equilibrium, damping: Damping, labels: NDArray[np.float64]) -> Flat:
    inner, outer = damping.radii
    radius = equilibrium.radius_of(labels)
    if not damping.buffer_width:
        return np.ones_like(radius)
    to_wall = np.minimum(radius - inner if inner else np.inf, outer - radius)
    depth = np.clip(1 - to_wall / (damping.buffer_width * (outer - inner)), 0, 1)
    return np.exp(-damping.buffer * depth**2)


class Sinks:
    def __init__(
        self, ranks: Communicator, markers: Markers, equilibrium: Equilibrium, damping: Damping
    ) -> None:
        self._ranks, self._markers, device = ranks, markers, markers.device
        rows = _Rows(markers.state, markers.fixed, markers.notes, markers.stride, len(markers.state) - WEIGHT)
        self._shells = shells = self._shells_of(equilibrium, damping)
        self._sum = device.bind(_sum_shells, rows, shells) if shells.weight >= 0 else None
        inner, outer = (float(equilibrium.label_of(radius)) for radius in damping.radii)
        buffer = _kept_by_buffers(equilibrium, damping, np.linspace(inner, outer, _BUFFER_INTERVALS + 1))
        labels = Axis.between(inner, outer, _BUFFER_INTERVALS)
        self._damp = device.bind(
            _damp, rows, shells, -math.expm1(-damping.krook), device.upload(buffer), labels
        )

    def _shells_of(self, equilibrium: Equilibrium, damping: Damping) -> _Shells:
        """They cover the mesh's closed surfaces."""
        device, inner = self._markers.device, damping.radii[0]
        outer = min(damping.radii[1], equilibrium.closed_radius)
        if not damping.krook or damping.zonal_weight < 0 or outer <= inner:
            nothing = device.zeros(1, np.float64)
            return _Shells(Axis.between(0, 1, 1), 0.0, nothing, nothing, nothing, -1)
        count = math.ceil((outer - inner) * equilibrium.minor_radius / damping.shell_width)
        edges = np.linspace(equilibrium.label_of(inner), equilibrium.label_of(outer), count + 1)
        radii = equilibrium.radius_of(0.5 * (edges[1:] + edges[:-1]))
        strongest, transit = zip(*(_transit_table(equilibrium, radius) for radius in radii), strict=True)
        return _Shells(
            Axis.between(edges[0], edges[-1], count),
            float(equilibrium.reach),
            device.upload(np.array(strongest)),
            device.upload(np.concatenate(transit)),
            device.zeros(_SUMS * count, np.float64),
            damping.zonal_weight,
        )

    def apply(self) -> float:
        """Collective. Gives this rank's work on the field, in a nonlinear run."""
        markers, sums = self._markers, self._shells.sums
        if self._sum:
            sums.fill(0)
            self._sum(markers.count)
            if self._ranks.size > 1:
                sums[...] = markers.device.upload(self._ranks.sum(markers.device.download(sums)))
        self._damp(markers.count)
        return float(markers.note(POWER).sum())
