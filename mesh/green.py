"""The inverse of the grid's Laplacian, as a factor for each wave.

With open space, it is the spectrum of the infinite grid's own Green's function, so Gauss's law holds to
rounding. That function is the integral over time of the grid's heat kernel, which is a product of one factor
for each axis: exp(-eigenvalue t) for a wave, and a scaled Bessel function of the distance in open space.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from motes.mesh.transforms import Line

Values = NDArray[np.float64]

_LOG_STEP = 0.27  # the trapezoid rule in log t errs by exp(-pi² / step)
_SHORTEST, _LONGEST = 1e-16, 1e30  # of the times to diffuse over a cell, and over the box
_ASYMPTOTIC = 1e5
_TABLE_SIZE = 1 << 21


def _eigenvalues(line: Line, strength: float, frequencies: NDArray[np.int64]) -> Values:
    eigenvalues: Values = strength * (2 * np.sin(np.pi * frequencies / line.period)) ** 2
    return eigenvalues


def response(
    lines: Sequence[Line], strengths: Sequence[float], frequencies: Sequence[NDArray[np.int64]]
) -> Values:
    """For the sum over the axes of strength × second difference. A closed box's mean gets 0."""
    if any(line.is_open for line in lines):
        return _open_response(lines, strengths, frequencies)
    total = reduce(np.add.outer, map(_eigenvalues, lines, strengths, frequencies))
    return 1 / np.where(total > 0, total, np.inf)


def _decline(distance: Values, spread: Values) -> Values:
    """I_n(z) / I_0(z) - 1, indexed [z, n], without the cancellation at large z."""
    from scipy import special

    late = spread > _ASYMPTOTIC
    result, z = np.empty((spread.size, distance.size)), spread[late, None]
    ratio = distance / z  # Debye's expansion
    result[late] = np.expm1(
        distance * (ratio / (1 + np.hypot(1, ratio)) - np.arcsinh(ratio)) - np.log1p(ratio**2) / 4
    )
    z = spread[~late, None]
    near = distance < 10 * math.sqrt(z.max(initial=0)) + 40
    result[~late] = -1
    result[np.ix_(~late, near)] += special.ive(distance[near], z) / special.ive(0, z)
    return result


def _open_response(
    lines: Sequence[Line], strengths: Sequence[float], frequencies: Sequence[NDArray[np.int64]]
) -> Values:
    from scipy import special

    slowest = max(line.period**2 / strength for line, strength in zip(lines, strengths, strict=True))
    times = np.exp(np.arange(math.log(_SHORTEST / max(strengths)), math.log(_LONGEST * slowest), _LOG_STEP))
    total = np.zeros([each.size for each in frequencies])
    is_mean = np.ix_(*(each == 0 for each in frequencies))
    # A line or a sheet of charge has no finite potential against infinity: take the box's diagonal instead.
    is_gauged = sum(line.is_open for line in lines) < 3
    at_once = max(
        1, _TABLE_SIZE // max(total.size // max(total.shape[-1], 1), *(line.period for line in lines))
    )
    for t in np.split(times, range(at_once, times.size, at_once)):
        factors, level, mean, corner = [], _LOG_STEP * t, np.zeros(t.size), np.zeros(t.size)
        for line, strength, wanted in zip(lines, strengths, frequencies, strict=True):
            if not line.is_open:
                factors.append(np.exp(-np.outer(t, _eigenvalues(line, strength, wanted))))
                continue
            peak = special.i0e(2 * strength * t)
            decline = _decline(np.arange(len(line.frequencies), dtype=float), 2 * strength * t)
            spectrum = np.fft.irfft(decline, line.period)  # of an even sequence, over its period
            # The mean is kept apart from the flat level, which at late times would drown all else.
            level = level * line.period * peak
            mean += (1 + mean) * spectrum[:, 0]
            corner += (1 + corner) * decline[:, line.sources[-1]]
            spectrum[:, 0] += 1
            factors.append(spectrum[:, wanted])
        before = total[is_mean]
        rows = reduce(
            lambda a, b: (a[:, :, None] * b[:, None]).reshape(t.size, -1), factors[:-1], level[:, None]
        )
        # Not by BLAS, whose bits may depend on its threads.
        total += np.einsum("tr,tc->rc", rows, factors[-1]).reshape(total.shape)
        if is_gauged:
            total[is_mean] = before + (level * (mean - corner)).sum()
    return total
