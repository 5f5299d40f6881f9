"""Units that bring numbers to a readable size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_PREFIXES = dict(zip(range(-18, 19, 3), [*"afpnµm", "", *"kMGTPE"], strict=True))
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Scale:
    """A multiple of a unit, such as µm. Calling it converts values to that multiple."""

    factor: float
    unit: str

    def __call__(self, values: ArrayLike) -> NDArray[Any]:
        return np.asarray(values, dtype=np.float64) / self.factor

    def label(self, quantity: str) -> str:
        return f"{quantity} ({self.unit})" if self.unit else quantity

    def text(self, value: float, digits: int = 3) -> str:
        number = np.format_float_positional(value / self.factor, digits, fractional=False, trim="-")
        return f"{number.replace('-', '−')} {self.unit}".rstrip()


def peak(*arrays: ArrayLike) -> float:
    """The largest finite magnitude, or zero."""
    magnitudes = (np.abs(np.asarray(array, dtype=np.float64)) for array in arrays)
    return max((float(np.max(each, where=np.isfinite(each), initial=0)) for each in magnitudes), default=0.0)


def bulk_peak(values: ArrayLike) -> float:
    """A colour bar's end. A few extreme pixels may saturate, by at most twice, and so not pale the rest."""
    sizes = np.abs(np.asarray(values))
    sizes = sizes[np.isfinite(sizes)]
    return max(float(np.percentile(sizes, 99.5)), peak(sizes) / 2) if sizes.size else 0.0


def _exponent(magnitude: float) -> int:
    """The multiple of three that brings a magnitude between 1 and 1000."""
    return max(3 * math.floor(math.log10(magnitude) / 3), -306) if magnitude > 0 else 0


def power_scale(unit: str, *arrays: ArrayLike) -> Scale:
    """A power of ten of a unit that takes no prefix, or of a pure number, to suit the values."""
    magnitude = peak(*arrays)
    if magnitude == 0 or 0.01 <= magnitude < 1000:
        return Scale(1.0, unit)
    exponent = _exponent(magnitude)
    return Scale(10.0**exponent, f"10{str(exponent).translate(_SUPERSCRIPTS)} {unit}".rstrip())


def prefixed_scale(unit: str, *arrays: ArrayLike) -> Scale:
    """The SI multiple of a unit that suits the values. The prefix goes to the unit's first symbol."""
    exponent = _exponent(peak(*arrays))
    if exponent not in _PREFIXES:
        return power_scale(unit, *arrays)
    return Scale(10.0**exponent, _PREFIXES[exponent] + unit)


def time_labels(times: Sequence[float], scale: Scale | None = None) -> list[str]:
    """Times in one unit, by default a multiple of the second, with digits enough to tell them apart."""
    scale = scale or prefixed_scale("s", times)
    for digits in range(3, 17):
        labels = [f"t = {scale.text(time, digits)}" for time in times]
        if len(set(labels)) == len(set(times)):
            break
    return labels


def per_absent_length(unit: str, dimension: int) -> str:
    """A total over the box is per metre of each axis that the grid lacks."""
    return unit + {1: "/m²", 2: "/m", 3: ""}[dimension]


def per_absent_words(dimension: int) -> str:
    """The same, to follow a noun."""
    return per_absent_length("", dimension).replace("/", " per ")
