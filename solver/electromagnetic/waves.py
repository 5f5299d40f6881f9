"""The fields of the deck's lasers, in SI, and what is to be said of them before a run."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import constants as si

from motes.deck.schema import ElectromagneticDeck
from motes.mesh.antenna import STANDOFF, Signal
from motes.mesh.grid import AXES, Points
from motes.solver.plasma.profiles import require_finite
from motes.solver.plasma.resolution import ROUGH_POINTS, is_rough

if TYPE_CHECKING:
    from motes.backend.device import Device

_NOTABLE_LOSS = 0.005  # of a pulse's energy
_FADED = 5  # durations or radii from the peak, where the field is 1e-11
_FEWEST_CELLS = 10  # to a wavelength
_ONSET = 50  # cells. The accounts of a wave that is switched on are off by the light in about one.
_SHORTEST = 0.6  # the intensity's FWHM in periods below which the phase changes the energy by 0.5%
_TIGHTEST = 1.5  # the waist in wavelengths below which the paraxial beam is off by some per cent


class Wave(ABC):
    """One laser."""

    _last_time = math.inf  # after which it is dark

    def __init__(self, deck: ElectromagneticDeck, name: str) -> None:
        self._deck, self._key, self.laser = deck, f"lasers.{name}", deck.lasers[name]
        grid, axis = deck.grid, self.laser.axis
        self._wall = (grid.lower, grid.upper)[self.laser.side][axis]
        self._along_wall = [other for other in range(len(grid.cells)) if other != axis]
        self._wall_area = math.prod(grid.upper[other] - grid.lower[other] for other in self._along_wall)
        # A window leaves its x walls behind, and the lasers on them.
        self._left_at = grid.window.start if grid.window and axis == 0 else math.inf

    def shines_at(self, time: float) -> bool:
        return time < min(self._last_time, self._left_at)

    @abstractmethod
    def signal(self, device: Device, component: int, points: Points) -> Signal: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def _lost_to_window(self) -> float:
        """The share of the energy that comes too late."""

    @abstractmethod
    def _energy_and_peak_power(self) -> tuple[float, float]: ...

    @property
    def onset_energy(self) -> float:
        """The least against which its accounts can be judged."""
        energy, power = self._energy_and_peak_power()
        return min(energy, power * _ONSET * self._deck.grid.spacing[self.laser.axis] / si.c)

    def warnings(self) -> Iterator[str]:
        if (lost := self._lost_to_window()) > _NOTABLE_LOSS:
            yield (
                f"{self._key} stops when the window leaves {self.laser.wall} behind, with {lost:.1%} of its "
                "energy still to come. Make grid.window.start later."
            )


class FormulaWave(Wave):
    def signal(self, device: Device, component: int, points: Points) -> Signal:
        assert self.laser.E
        formula, axis = self.laser.E[component], self.laser.axis
        lead = STANDOFF * self._deck.grid.spacing[axis] / si.c  # from the antenna to the wall
        on_wall = points | {AXES[axis]: np.array([self._wall])}
        held = {name: device.upload(values) for name, values in on_wall.items()}
        held["t"] = clock = device.zeros(1, np.float64)

        def at(time: float) -> np.ndarray:
            clock.fill(time + lead)
            return formula.evaluate_on(held)

        return at

    def describe(self) -> str:
        return f"a formula on {self.laser.wall}"

    def _sample(self) -> Points:
        """Of the wall and the run."""
        deck, grid = self._deck, self._deck.grid
        shares = np.random.default_rng(0).random((4, 1 << 14))
        points = {AXES[self.laser.axis]: np.array(self._wall), "t": shares[3] * deck.last_step * deck.dt}
        for axis in self._along_wall:
            points[AXES[axis]] = grid.lower[axis] + shares[axis] * (grid.upper[axis] - grid.lower[axis])
        return points

    def _intensity(self, points: Points) -> NDArray[np.float64]:
        """The formulas must be finite there."""
        assert self.laser.E
        deck = self._deck
        fields = [
            require_finite(deck, f"{self._key}.E", each.evaluate(**points), points) for each in self.laser.E
        ]
        return np.array(si.epsilon_0 * si.c * np.square(fields).sum(axis=0))

    def _energy_and_peak_power(self) -> tuple[float, float]:
        power = self._intensity(self._sample()) * self._wall_area
        return float(power.mean()) * self._deck.last_step * self._deck.dt, float(power.max())

    def _lost_to_window(self) -> float:
        power = self._intensity(points := self._sample())
        return float(power[points["t"] > self._left_at].sum() / (power.sum() or 1.0))

    def warnings(self) -> Iterator[str]:
        assert self.laser.E
        yield from super().warnings()
        points = self._sample()
        for axis, spacing in enumerate(self._deck.grid.spacing):
            # Into the box, a wavelength is c times the period.
            variable, cell = ("t", spacing / si.c) if axis == self.laser.axis else (AXES[axis], spacing)
            step = cell * _FEWEST_CELLS / ROUGH_POINTS
            if any(
                variable in each.variables and is_rough(each, points, variable, step) for each in self.laser.E
            ):
                yield (
                    f"the wavelength of {self._key} spans fewer than about {_FEWEST_CELLS} cells along "
                    f"{AXES[axis]}, so the wave will be slow and distorted. Raise grid.cells there."
                )


class GaussianWave(Wave):
    """A paraxial beam, with the first order of its longitudinal field, under an envelope that moves at c."""

    def __init__(self, deck: ElectromagneticDeck, name: str) -> None:
        super().__init__(deck, name)
        laser, grid = self.laser, deck.grid
        assert laser.wavelength and laser.a0 and laser.intensity_fwhm and laser.peak_time is not None
        self._wavelength, self._peak_time = laser.wavelength, laser.peak_time
        self._k = 2 * math.pi / laser.wavelength
        self.peak_field = laser.a0 * si.m_e * si.c**2 * self._k / si.e
        self._duration = laser.intensity_fwhm / math.sqrt(2 * math.log(2))  # in which the field falls to 1/e
        centre = np.add(grid.lower, grid.upper) / 2
        centre[laser.axis] = self._wall
        self._focus = np.array(laser.focus or centre)
        # Where the beam's axis crosses the wall, as a distance past the focus.
        self._entry = float((self._wall - self._focus[laser.axis]) / laser.heading[laser.axis])
        self._rayleigh = self._k * laser.waist**2 / 2 if laser.waist else math.inf
        self._radius = (laser.waist or math.inf) * math.hypot(1, self._entry / self._rayleigh)  # at the wall
        self._slant = math.sqrt(max(laser.obliquity**-2 - 1, 0))
        self._last_time = laser.peak_time + _FADED * self._duration + self._longest_detour() / si.c

    def _longest_detour(self) -> float:
        """By which a lit point of the wall lies behind the axis, for its slant and the front's curvature."""
        grid = self._deck.grid
        corners = np.abs(np.array([grid.lower, grid.upper]) - self._focus).max(axis=0)
        reach = min(math.hypot(*corners) + abs(self._entry), _FADED * self._radius)
        return reach * self._slant + reach**2 * abs(self._entry) / (self._entry**2 + self._rayleigh**2) / 2

    def signal(self, device: Device, component: int, points: Points) -> Signal:
        heading, jones = self.laser.heading, self.laser.jones
        offsets = [points[AXES[axis]] - focus for axis, focus in enumerate(self._focus)]
        path = along = sum(offset * heading[axis] for axis, offset in enumerate(offsets))
        shape = jones[component] * np.ones_like(along)
        if self.laser.waist:
            radial = [offset - along * heading[axis] for axis, offset in enumerate(offsets)]
            beam = along - 1j * self._rayleigh  # the complex beam parameter
            bulge = sum(each**2 for each in radial) / (2 * beam)
            shape -= heading[component] * sum(each * jones[axis] for axis, each in enumerate(radial)) / beam
            shape *= (-1j * self._rayleigh / beam) ** (len(self._along_wall) / 2) * np.exp(
                -self._k * bulge.imag
            )
            path = along + bulge.real
        arrival = self._peak_time + (path - self._entry) / si.c
        size, phase, arrival = (
            device.upload(np.atleast_1d(each))
            for each in (self.peak_field * abs(shape), np.angle(shape), arrival)
        )

        def at(time: float) -> np.ndarray:
            since = time - arrival
            envelope: np.ndarray = size * np.exp(-np.square(since / self._duration))
            return envelope * np.cos(self._k * si.c * since - phase)  # type: ignore[no-any-return]

        return at

    @property
    def intensity(self) -> float:
        """At the focus and the peak, averaged over a cycle."""
        return float(si.epsilon_0 * si.c / 2 * self.peak_field**2 * (1 + (self.laser.ellipticity or 0) ** 2))

    @property
    def energy(self) -> float:
        """Per m in 2D, and per m² in 1D. Of a plane wave, as much as the wall lets in."""
        waist, gaussian = self.laser.waist, math.sqrt(math.pi / 2)
        area = (
            (gaussian * waist) ** len(self._along_wall) if waist else self._wall_area * self.laser.obliquity
        )
        return self.intensity * gaussian * self._duration * area

    def _energy_and_peak_power(self) -> tuple[float, float]:
        return self.energy, self.energy / (math.sqrt(math.pi / 2) * self._duration)

    def describe(self) -> str:
        unit = ("J/m²", "J/m", "J")[len(self._along_wall)]
        beam = f"Rayleigh length {self._rayleigh:.4g} m" if self.laser.waist else "a plane wave"
        return (
            f"energy {self.energy:.4g} {unit}, peak intensity {self.intensity * 1e-4:.4g} W/cm², "
            f"peak field {self.peak_field:.4g} V/m, {beam}"
        )

    def _share_after(self, time: float) -> float:
        """Of the energy. A slanted beam takes longer to cross the wall."""
        grid = self._deck.grid
        widest = max((grid.upper[axis] - grid.lower[axis] for axis in self._along_wall), default=0.0)
        duration = math.hypot(self._duration, min(self._radius, widest / 2) * self._slant / si.c)
        return _tail((time - self._peak_time) / duration)

    def _lost_to_window(self) -> float:
        return self._share_after(self._left_at)

    def _clipped(self) -> float:
        """The share of a beam that misses the wall."""
        grid, heading, axis, passed = self._deck.grid, self.laser.heading, self.laser.axis, 1.0
        for other in self._along_wall:
            centre = self._focus[other] + self._entry * heading[other]
            spot = self._radius * math.hypot(1, heading[other] / heading[axis])
            passed *= _tail((grid.lower[other] - centre) / spot) - _tail((grid.upper[other] - centre) / spot)
        return 1 - passed

    def warnings(self) -> Iterator[str]:
        yield from super().warnings()
        key, laser = self._key, self.laser
        if (early := 1 - self._share_after(0.0)) > _NOTABLE_LOSS:
            yield f"{key} has {early:.1%} of its energy before time 0, which is cut off. Raise peak_time."
        if laser.waist and (clipped := self._clipped()) > _NOTABLE_LOSS:
            yield f"{clipped:.1%} of {key} passes beside {laser.wall}. Widen the box, or move the focus."
        if laser.waist and laser.waist < _TIGHTEST * self._wavelength:
            yield (
                f"{key}.waist is {laser.waist / self._wavelength:.3g} wavelengths, too tight for a paraxial "
                "beam: the focus will be wider and weaker than stated. Give the field as a formula E."
            )
        assert laser.intensity_fwhm
        if (periods := laser.intensity_fwhm * si.c / self._wavelength) < _SHORTEST:
            yield (
                f"{key}.intensity_fwhm is {periods:.3g} periods, too short for a carrier under an envelope: "
                "the pulse will not have the stated energy. Check its unit, or give the field as a formula E."
            )
        yield from self._resolution_warnings()

    def _resolution_warnings(self) -> Iterator[str]:
        grid, laser = self._deck.grid, self.laser
        for axis, (spacing, cells) in enumerate(zip(grid.spacing, grid.cells, strict=True)):
            turns = abs(laser.heading[axis]) * spacing / self._wavelength  # in a cell
            if turns * _FEWEST_CELLS > 1 + 1e-9:
                yield (
                    f"the wavelength of {self._key} spans {1 / turns:.3g} cells along {AXES[axis]}, so the "
                    f"pulse will be slow and distorted. Raise grid.cells to {math.ceil(20 * turns * cells)} "
                    f"along {AXES[axis]}, which gives 20."
                )
            if not laser.waist and grid.periodic[axis] and abs(turns * cells - round(turns * cells)) > 0.01:
                yield (
                    f"{self._key} is a plane wave with {turns * cells:.4g} periods across the periodic axis "
                    f"{AXES[axis]}, so it will diffract at the seam. Make that a whole number."
                )


def _tail(radii: float) -> float:
    """The share of a Gaussian field's energy that lies beyond so many 1/e radii."""
    return math.erfc(math.sqrt(2) * radii) / 2


def waves_of(deck: ElectromagneticDeck) -> dict[str, Wave]:
    return {name: (FormulaWave if each.E else GaussianWave)(deck, name) for name, each in deck.lasers.items()}
