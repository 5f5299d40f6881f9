"""The energy that the fields carry through a wall, summed on the device."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.backend.device import Lattice, lattice_index
from motes.backend.marks import Flat, kernel
from motes.backend.vocabulary import atomic_add
from motes.comm.boxes import Box
from motes.mesh.layers import across
from motes.mesh.yee import STAGGERED, YeeFields

# The shares of E and of B at the start, the middle and the end of a step. The mean of E at both ends is low
# by (omega dt)² / 8; B is raised by as much, or a pulse would bring 1% less energy than it holds in the box.
_SHARES = ((0.5, -0.25), (0.0, 1.5), (0.5, -0.25))
START, MIDDLE, END = range(3)


class _Face(NamedTuple):
    nodes: Lattice
    points: int
    stride: int
    electric: tuple[int, int]  # where the components of the two polarisations begin
    magnetic: tuple[int, int]
    outward: tuple[float, float]  # the sign of their product in the flux


@kernel(grain=8192)
def _sample(point: int, values: Flat, samples: Flat, face: _Face, shares: tuple[float, float]) -> None:
    at = lattice_index(point, face.nodes)
    for each in range(2):
        place, magnetic = 2 * (point + each * face.points), at + face.magnetic[each]
        samples[place] += shares[0] * values[at + face.electric[each]]
        mean = 0.5 * (values[magnetic] + values[magnetic - face.stride])
        samples[place + 1] += shares[1] * face.outward[each] * mean


@kernel(atomic=True)
def _tally(index: int, weights: Flat, samples: Flat, impedances: Flat, leaving: Flat, entering: Flat) -> None:
    """An impedance of 0 says that no wave enters."""
    electric, magnetic = np.float64(samples[2 * index]), np.float64(samples[2 * index + 1])
    samples[2 * index] = samples[2 * index + 1] = 0
    impedance, flux = impedances[index], weights[index] * electric * magnetic
    if impedance > 0:
        inward = weights[index] * (electric - impedance * magnetic) ** 2 / (4 * impedance)
        flux = weights[index] * (electric + impedance * magnetic) ** 2 / (4 * impedance)
        atomic_add(entering, 0, inward)
    if flux != 0:
        atomic_add(leaving, 0, flux)


class Flux:
    """Through this rank's part of one wall. It adds to two totals, in which a field of one in one cell
    counts as `unit`. While a laser shines, they get the waves that leave and that enter; else the first gets
    the net flux.
    """

    def __init__(
        self,
        fields: YeeFields,
        nodes: Box,
        axis: int,
        side: int,
        heading: NDArray[np.float64],
        unit: float,
        totals: tuple[Flat, Flat],
    ) -> None:
        """`heading` is that of the waves to be told apart."""
        domain, device, pair = fields.domain, fields.domain.device, across(axis)
        size, outward, self._points = domain.layout.component, 2.0 * side - 1, nodes.size
        face = _Face(
            domain.lattice(nodes),
            nodes.size,
            domain.layout.strides[axis],
            (pair[0] * size, pair[1] * size),
            ((3 + pair[1]) * size, (3 + pair[0]) * size),
            (outward, -outward),
        )
        samples = device.zeros(4 * nodes.size, domain.real)
        self._samples = [device.bind(_sample, fields.values, samples, face, shares) for shares in _SHARES]
        # A node on the wall has half a cell, so these are half the areas.
        volumes = np.array([domain.grid.volumes(nodes, STAGGERED[each]) for each in pair])
        weights = device.upload(4 * unit * fields.courant[axis] * volumes)
        impedances = np.repeat((1 - heading[list(pair)] ** 2) / abs(heading[axis]), nodes.size)
        self._tallies = [
            device.bind(_tally, weights, samples, device.upload(lit * impedances), *totals) for lit in (0, 1)
        ]

    def sample(self, moment: int) -> None:
        self._samples[moment](self._points)

    def tally(self, *, lit: bool) -> None:
        self._tallies[lit](2 * self._points)
