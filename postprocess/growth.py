"""The growth rate and frequency of a mode, from its energy and phase against time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_WINDOW = 0.4  # the share of the run, at its end
_FEWEST_FOR_ERRORS = 8
_SETTLED = 0.05
# A mode that neither grows nor decays is judged against this share of its frequency.
_MARGINAL = 0.1


@dataclass(frozen=True)
class ModeFit:
    """What too few samples cannot tell is NaN."""

    growth_rate: float  # of the amplitude
    frequency: float  # the slope of the phase, with its sign
    growth_rate_error: float
    frequency_error: float
    window: tuple[float, float]
    settled: bool


def in_window(times: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray(times >= times[-1] - _WINDOW * (times[-1] - times[0]) * (1 + 1e-12))


def fit_mode(times: ArrayLike, energy: ArrayLike, phase: ArrayLike) -> ModeFit:
    """`times` rise, and `phase` is unwrapped."""
    times, energy, phase = (np.asarray(values, np.float64) for values in (times, energy, phase))
    late = in_window(times)
    times, energy, phase = times[late], energy[late], phase[late]
    window = float(times[0]), float(times[-1])
    if len(times) < 2 or not (np.isfinite(energy) & (energy > 0)).all():
        return ModeFit(math.nan, math.nan, math.nan, math.nan, window, settled=False)
    growth_rate, growth_rate_error = _slope_and_error(times, np.log(energy) / 2)
    frequency, frequency_error = _slope_and_error(times, phase)
    size = math.hypot(growth_rate, frequency)
    settled = (
        # Over less than a radian or an e-folding, any smooth curve looks straight.
        size * (window[1] - window[0]) >= 1
        and growth_rate_error <= _SETTLED * max(abs(growth_rate), _MARGINAL * size)
        and frequency_error <= _SETTLED * size
    )
    return ModeFit(growth_rate, frequency, growth_rate_error, frequency_error, window, settled)


def _slope_and_error(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[float, float]:
    """Residuals are smooth, so a standard error would be far too small. Parts of the window are compared.

    The halves differ by as much as a steadily drifting slope ends away from its mean. The quarters show
    the beat of two modes, to which the halves may be blind.
    """
    if len(x) < _FEWEST_FOR_ERRORS:
        return _slope(x, y), math.nan
    halves, quarters = (list(map(_slope, np.array_split(x, n), np.array_split(y, n))) for n in (2, 4))
    return _slope(x, y), max(abs(halves[1] - halves[0]), float(np.std(quarters, ddof=1)))


def _slope(x: NDArray[np.float64], y: NDArray[np.float64]) -> float:
    offsets = x - x.mean()
    return float((offsets * (y - y.mean())).sum() / (offsets * offsets).sum())


def summary_fit(mode: Mapping[str, Any]) -> ModeFit:
    names = ("growth_rate", "frequency", "growth_rate_error", "frequency_error")
    rate, frequency, rate_error, frequency_error = (math.nan if mode[n] is None else mode[n] for n in names)
    signed = -frequency if mode["direction"] == "electron" else frequency
    return ModeFit(rate, signed, rate_error, frequency_error, tuple(mode["window"]), mode["settled"])


def fit_text(fit: ModeFit) -> str:
    if math.isnan(fit.growth_rate):
        return "nothing to fit"
    rates = (
        with_error(fit.growth_rate, fit.growth_rate_error),
        with_error(abs(fit.frequency), fit.frequency_error),
    )
    return (
        f"growth rate {rates[0]}, frequency {rates[1]} in the {'ion' if fit.frequency >= 0 else 'electron'} "
        f"direction, over t = {fit.window[0]:.4g} to {fit.window[1]:.4g}"
    ) + ("" if fit.settled else "; not settled")


def with_error(value: float, error: float) -> str:
    """An error is rounded up, so that it never reads as 0."""
    text = f"{value:.3f}".replace("-", "−")
    return f"{text} ± {max(math.ceil(1000 * error), 1) / 1000:.3f}" if math.isfinite(error) else text
