"""How the square of a field is shared among wavenumbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.postprocess.openpmd import StoredField
from motes.postprocess.reduction import long_axes

_MAX_CELLS = 1 << 24
_MAX_SHELLS = 160


@dataclass(frozen=True)
class Spectrum:
    """`uniform + sum(density * diff(edges))` is the integral of the field's square over `cells`."""

    edges: NDArray[np.float64]  # of shells in |k|, rad/m
    density: NDArray[np.float64]
    uniform: float  # the share of k = 0
    cells: tuple[int, ...]  # the central block that was transformed: the whole grid unless that is huge


def field_spectrum(field: StoredField) -> Spectrum:
    cells = _affordable(field.shape)
    starts = [(whole - part) // 2 for whole, part in zip(field.shape, cells, strict=True)]
    values = field.read([slice(start, start + part) for start, part in zip(starts, cells, strict=True)])
    volume = values.size * math.prod(field.spacing)
    # Between walls the modes are cosines, or the jump from one wall to the other would fill the spectrum.
    walled = [axis for axis, wraps in enumerate(field.periodic) if not wraps]
    wavenumbers = [
        np.pi * np.arange(n) / (n * dx) if axis in walled else 2 * np.pi * np.fft.fftfreq(n, dx)
        for axis, (n, dx) in enumerate(zip(cells, field.spacing, strict=True))
    ]
    edges = _shell_edges(wavenumbers)
    with np.errstate(invalid="ignore", over="ignore"):  # a failed run's fields give NaN, not warnings
        mean = values.mean()
        values -= mean
        variance = np.mean(values**2)
        for axis in range(values.ndim):
            if cells[axis] < field.shape[axis]:
                _taper(values, axis)
        power = _shell_power(_mode_power(values, walled), wavenumbers, edges)
        # This normalises the transform, and puts back what a taper took.
        shares = power / power.sum() if power.any() else power
        return Spectrum(edges, shares * variance * volume / np.diff(edges), float(mean**2 * volume), cells)


def _affordable(shape: Sequence[int]) -> tuple[int, ...]:
    cells = list(shape)
    while math.prod(cells) > _MAX_CELLS:
        longest = cells.index(max(cells))
        cells[longest] = 1 << ((cells[longest] - 1).bit_length() - 1)  # the next power of two below
    return tuple(cells)


def _taper(values: NDArray[np.float64], axis: int) -> None:
    """A block cut from the box is not periodic: without Hann's window its ends would fill the spectrum."""
    along = np.moveaxis(values, axis, -1)
    along *= np.sin(np.pi * (np.arange(along.shape[-1]) + 0.5) / along.shape[-1]) ** 2


def _shell_edges(wavenumbers: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
    """Shells centred on multiples of the longest wave's k: one multiple each at first, then wider."""
    varying = [np.abs(wavenumbers[axis]) for axis in long_axes([len(k) for k in wavenumbers])]
    if not varying:
        return np.zeros(1)
    least = min(k[1] for k in varying)
    most = math.hypot(*(k.max() for k in varying))
    multiples = np.unique(np.round(np.geomspace(1, math.floor(most / least + 0.501) + 1, _MAX_SHELLS + 1)))
    return np.asarray((multiples - 0.5) * least)


def _mode_power(values: NDArray[np.float64], walled: list[int]) -> NDArray[np.float64]:
    from scipy.fft import dctn, rfftn

    periodic = [axis for axis in range(values.ndim) if axis not in walled]
    values = dctn(values, axes=walled, norm="ortho") if walled else values
    if not periodic:
        return values**2
    power: NDArray[np.float64] = np.abs(rfftn(values, axes=periodic)) ** 2
    # The real transform omits the mirror image of every mode but the uniform one and Nyquist's.
    np.moveaxis(power, periodic[-1], 0)[1 : (values.shape[periodic[-1]] + 1) // 2] *= 2
    return power


def _shell_power(
    power: NDArray[np.float64], wavenumbers: Sequence[NDArray[Any]], edges: NDArray[np.float64]
) -> NDArray[np.float64]:
    squares = np.ix_(*(k[:count] ** 2 for k, count in zip(wavenumbers, power.shape, strict=True)))
    shells = np.searchsorted(edges**2, np.ravel(sum(squares)))
    return np.asarray(np.bincount(shells, power.ravel(), len(edges))[1:], dtype=np.float64)
