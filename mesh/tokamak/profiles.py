"""Density and temperatures against r, in units of the ions' values at `centre`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from motes.deck.expression import Array

Profile = Callable[[ArrayLike], Array]


@dataclass(frozen=True)
class Profiles:
    centre: float
    density: Profile
    ion_temperature: Profile
    electron_temperature: Profile
    density_slope: Profile  # d ln n / dr
    temperature_slope: Profile  # d ln T_i / dr

    @classmethod
    def local(cls, centre: float, density_slope: float, temperature_slope: float, ratio: float) -> Profiles:
        """The local limit: the values are uniform, and yet they have slopes. `ratio` is T_e / T_i."""
        return cls(centre, *map(_uniform, (1.0, 1.0, ratio, density_slope, temperature_slope)))

    @classmethod
    def tanh(
        cls, centre: float, width: float, density_slope: float, temperature_slope: float, ratio: float
    ) -> Profiles:
        """The slopes are those at `centre`, and fall off as sech^2."""

        def step(radius: ArrayLike) -> Array:
            return np.asarray(np.tanh(np.subtract(radius, centre) / width))

        def value(peak: float, scale: float = 1.0) -> Profile:
            return lambda radius: scale * np.exp(peak * width * step(radius))

        def slope(peak: float) -> Profile:
            return lambda radius: peak * (1 - step(radius) ** 2)

        values = value(density_slope), value(temperature_slope), value(temperature_slope, ratio)
        return cls(centre, *values, slope(density_slope), slope(temperature_slope))

    @classmethod
    def tabulated(cls, centre: float, table: Array) -> Profiles:
        """From rows of r, n, T_i and T_e. Beyond the table's ends the values are constant."""
        from scipy.interpolate import PchipInterpolator

        radii = table[0]
        # A monotone cubic cannot overshoot at a pedestal, and so invent a gradient.
        density, ions, electrons = (PchipInterpolator(radii, np.log(row)) for row in table[1:])

        def within(radius: ArrayLike) -> Array:
            return np.asarray(np.clip(radius, radii[0], radii[-1]))

        def value(logarithm: Profile, unit: Profile) -> Profile:
            return lambda radius: np.exp(logarithm(within(radius)) - unit(centre))

        def slope(derivative: Profile) -> Profile:
            return lambda radius: np.where(within(radius) == radius, derivative(within(radius)), 0.0)

        values = value(density, density), value(ions, ions), value(electrons, ions)
        return cls(centre, *values, slope(density.derivative()), slope(ions.derivative()))


def _uniform(value: float) -> Profile:
    return lambda radius: np.full(np.shape(radius), float(value))
