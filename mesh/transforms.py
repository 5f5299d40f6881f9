"""Fourier, sine and cosine transforms along one axis, all made of the real FFT that every device has.

Mirrored in its walls, a line of nodes is periodic. Its spectrum is then imaginary if it is odd about a
conductor, and real if it is even about an insulator, and is that part of the spectrum of the line padded
with zeros. Towards open space a line is padded until its periodic images are out of reach.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from motes.backend.device import Device
from motes.backend.memory import DeviceArray

End = Literal["periodic", "conductor", "insulating", "open"]
_PART = {"conductor": "imag", "insulating": "real"}


@cache
def _host_fft() -> ModuleType:
    return import_module("scipy.fft")


def _smooth_length(least: int) -> int:
    return int(_host_fft().next_fast_len(least, real=True))


def _fft_for(array: DeviceArray) -> ModuleType:
    """NumPy's functions hand an array on a card to CuPy's."""
    return _host_fft() if isinstance(array, np.ndarray) else np.fft


class Line:
    """The nodes along one axis. Arrays hold them along `axis`, after an index for the component."""

    def __init__(self, axis: int, nodes: int, ends: tuple[End, End], guards: int) -> None:
        """The first and the last node lie on the walls. The inverse also gives `guards` nodes beyond each."""
        self.axis, self.sources, self.reached = axis, range(nodes), range(-guards, nodes + guards)
        cells = nodes - (ends[0] != "periodic")
        self.is_open = "open" in ends
        mirrors = [(node, end) for node, end in zip((0, cells), ends, strict=True) if end in _PART]
        self._origin = mirrors[0][0] if mirrors else 0
        self._parts = [_PART[mirrors[0][1]]] if mirrors else ["real", "imag"]
        is_mixed = len({end for _, end in mirrors}) == 2
        self.images = 4 if is_mixed else 2 if mirrors else 1
        self.period = self.images * (2 * _smooth_length(nodes + guards) if self.is_open else cells)
        self.frequencies = range(self.period // 2 + 1)
        self.present = slice(1, None, 2) if is_mixed else slice(None)  # a quarter wave has odd harmonics only
        self._count = len(self.frequencies[self.present])
        self.coefficients = range(self._count * len(self._parts))
        # A node on a mirror is its own image.
        self._halved = [self._along(self._place(node)) for node, end in mirrors if end == "insulating"]
        self._source_pieces, self._reached_pieces = self._pieces(self.sources), self._pieces(self.reached)

    def frequencies_of(self, coefficients: range) -> NDArray[np.int64]:
        return np.tile(np.arange(len(self.frequencies))[self.present], len(self._parts))[coefficients]

    def _place(self, node: int) -> int:
        return (node - self._origin) % self.period

    def _along(self, index: int | slice) -> tuple[Any, ...]:
        return *[slice(None)] * (1 + self.axis), index

    def _pieces(self, nodes: range) -> list[tuple[Any, Any]]:
        """Stretches of an array of the nodes, each with its place in the period."""
        pieces, done = [], 0
        while done < len(nodes):
            start = self._place(nodes[done])
            length = min(len(nodes) - done, self.period - start)
            pieces.append(
                (self._along(slice(done, done + length)), self._along(slice(start, start + length)))
            )
            done += length
        return pieces

    def _zeros(self, device: Device, like: DeviceArray, length: int, dtype: type) -> DeviceArray:
        shape = list(like.shape)
        shape[1 + self.axis] = length
        return device.zeros(math.prod(shape), dtype).reshape(shape)

    def _spectrum(self, device: Device, values: DeviceArray) -> DeviceArray:
        rfft: Callable[..., DeviceArray] = _fft_for(values).rfft
        if not (self._origin or self._halved) and values.dtype == np.float64:
            return rfft(values, self.period, axis=1 + self.axis)
        padded = self._zeros(device, values, self.period, np.float64)
        for piece, place in self._source_pieces:
            padded[place] = values[piece]
        for place in self._halved:
            padded[place] *= 0.5
        return rfft(padded, axis=1 + self.axis)

    def _restore(self, spectrum: DeviceArray, values: DeviceArray) -> None:
        periodic = _fft_for(spectrum).irfft(spectrum, self.period, axis=1 + self.axis)
        for piece, place in self._reached_pieces:
            values[piece] = periodic[place]

    def _parts_of(self, spectrum: DeviceArray, coefficients: DeviceArray) -> list[tuple[Any, Any]]:
        return [
            (
                getattr(spectrum, part)[self._along(self.present)],
                coefficients[self._along(slice(number * self._count, (number + 1) * self._count))],
            )
            for number, part in enumerate(self._parts)
        ]

    def forward(self, device: Device, values: DeviceArray, coefficients: DeviceArray) -> None:
        """To real coefficients, which are those of the mirrored line over the number of its `images`."""
        for part, kept in self._parts_of(self._spectrum(device, values), coefficients):
            kept[...] = part

    def inverse(self, device: Device, coefficients: DeviceArray, values: DeviceArray) -> None:
        spectrum = self._zeros(device, coefficients, len(self.frequencies), np.complex128)
        for part, kept in self._parts_of(spectrum, coefficients):
            part[...] = kept
        self._restore(spectrum, values)

    def convolve(
        self, device: Device, values: DeviceArray, result: DeviceArray, response: DeviceArray
    ) -> None:
        """There and back. `response` has a factor for all the `frequencies`, and 0 where none is present."""
        spectrum = self._spectrum(device, values)
        spectrum *= response
        if len(self._parts) == 1:
            (spectrum.real if self._parts == ["imag"] else spectrum.imag).fill(0)
        self._restore(spectrum, result)
