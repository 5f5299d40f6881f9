"""How the square of a field is shared among frequencies, and among frequencies and wavenumbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.postprocess.diagnostics import FieldSlice, Reals, in_box

FEWEST_TIMES = 16
_MOST_VALUES = 1 << 22  # in one transform
_MOST_POINTS = 4096
_LONGEST_UNEVEN = 1024
_MOST_STRETCHES = 16


def _hann(places: Reals) -> Reals:
    """Scaled so that the mean of its square is one."""
    share = (places - places[0]) / (places[-1] - places[0])
    window = np.sin(np.pi * (0.5 + share * (len(places) - 1)) / len(places)) ** 2
    return np.asarray(window / np.sqrt(np.average(window**2, weights=np.gradient(places))))


def frequency_power(
    times: Reals, read: Callable[[slice], NDArray[Any]], width: int = 1
) -> tuple[Reals, Reals]:
    """Frequencies in rad/s, and the mean square at each, indexed [frequency, column].

    `read` gives some rows of a signal that goes as exp(-i omega t). Its mean is taken out. A long one is cut
    into stretches, whose powers are averaged.
    """
    gaps = np.diff(times)
    count = len(times) - int(gaps[-1] < 0.9 * gaps[:-1].min())  # a run's last step is recorded out of turn
    even = np.allclose(gaps[: count - 1], gaps[0], rtol=1e-6, atol=0)
    length = min(count, _MOST_VALUES // width, count if even else _LONGEST_UNEVEN)
    pace = gaps[0] if even else np.quantile(gaps, 0.9)  # the schedule may have changed at a resume
    frequencies = 2 * np.pi * np.fft.rfftfreq(length, pace)
    starts = np.linspace(0, count - length, min(math.ceil(count / length), _MOST_STRETCHES)).astype(int)
    power = np.zeros((len(frequencies), width))
    for start in starts:
        rows = slice(start, start + length)
        values, when = read(rows).reshape(length, width), times[rows] - times[start]
        shares = np.gradient(when) / np.gradient(when).sum()
        values = (values - shares @ values) * (shares * _hann(when))[:, None]
        if even:
            power += np.abs(np.fft.ifft(values, axis=0, norm="forward")[: len(frequencies)]) ** 2
        else:
            overlap = pace / np.gradient(when).mean()  # the frequencies are closer than can be told apart
            power += np.abs(np.exp(1j * np.outer(frequencies, when)) @ values) ** 2 / overlap
    power[1:] *= 2  # for the negative frequencies
    return frequencies, power / len(starts)


def frequency_wavenumber_power(line: FieldSlice, *, periodic: bool) -> tuple[Reals, Reals, Reals]:
    """Frequencies, wavenumbers, and the mean square of the waves exp(i k x - i omega t) in the lab frame."""
    [x], kept = line.coordinates, np.flatnonzero(in_box(line))
    first = max(0, (len(x) - _MOST_POINTS) // 2)
    part = slice(first, first + _MOST_POINTS)
    window = 1.0 if periodic and len(x) <= _MOST_POINTS else _hann(x[part])
    wavenumbers = 2 * np.pi * np.fft.fftfreq(len(x[part]), x[1] - x[0])

    def modes(rows: slice) -> NDArray[Any]:
        found = np.fft.fft(line.values[kept[rows], part] * window, norm="forward")
        return np.asarray(found * np.exp(-1j * line.shifts[kept[rows]] * wavenumbers))

    frequencies, power = frequency_power(line.times[kept], modes, len(wavenumbers))
    return frequencies, np.fft.fftshift(wavenumbers), np.fft.fftshift(power, axes=1)
