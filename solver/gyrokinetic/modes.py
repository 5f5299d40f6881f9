"""Each toroidal mode's energy and phase at every step, and what a linear run makes of them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.postprocess.growth import fit_mode

_FASTEST_PHYSICAL = 1.0  # growth, in v_t / R0


class ModeRecord:
    def __init__(self, modes: Sequence[int], dt: float) -> None:
        self._modes, self._dt = modes, dt
        self.rows: list[NDArray[np.float64]] = []  # indexed [energy or phase, mode]

    def add(self, energies: NDArray[np.float64], turns: NDArray[np.float64]) -> None:
        self.rows.append(np.array([energies, turns + (self.rows[-1][1] if self.rows else 0)]))

    def columns(self) -> dict[str, float]:
        named = zip(("field_energy", "phase"), self.rows[-1].tolist(), strict=True)
        return {
            f"{name}_n{n}": value for name, row in named for n, value in zip(self._modes, row, strict=True)
        }

    def fits(
        self, offsets: NDArray[Any], radius: NDArray[Any], potential: NDArray[Any]
    ) -> list[dict[str, Any]]:
        """`offsets` are the nodes' places from the axis, as complex numbers."""
        series, found = np.array(self.rows), []
        for n, (energy, phase), values in zip(self._modes, series.T, potential, strict=True):
            fit = fit_mode(self._dt * np.arange(len(series)), energy, phase)
            with np.errstate(invalid="ignore"):
                power = (np.abs(values) / np.abs(values).max()) ** 2
            numbers = {
                "growth_rate": fit.growth_rate,
                "frequency": abs(fit.frequency),
                "growth_rate_error": fit.growth_rate_error,
                "frequency_error": fit.frequency_error,
                "peak_radius": np.sum(power * radius) / np.sum(power),
                "peak_angle": np.angle(np.sum(power * np.exp(1j * np.angle(offsets)))),
            }
            # What a short run, or a mode that is 0, cannot tell is null in the summary.
            known = {name: float(value) if math.isfinite(value) else None for name, value in numbers.items()}
            direction = "ion" if fit.frequency > 0 else "electron" if fit.frequency < 0 else None
            found.append(
                {"n": n, **known, "direction": direction, "window": list(fit.window), "settled": fit.settled}
            )
        return found


def doubts(fits: Sequence[dict[str, Any]]) -> Iterator[str]:
    for fit in fits:
        n, growth = fit["n"], fit["growth_rate"]
        if fit["growth_rate_error"] is None:
            if growth is not None:
                yield f"the run is too short to fit the growth rate of the mode n = {n}."
            continue
        inboard = n > 0 and growth > 2 * fit["growth_rate_error"] and abs(fit["peak_angle"]) > math.pi / 2
        if growth > _FASTEST_PHYSICAL or inboard:
            sign = "peaks on the inboard side" if inboard else f"grows at {growth:.3g} v_t/R0"
            yield (
                f"the mode n = {n} {sign}, and so looks numerical. Use more markers, a shorter step, or the "
                "filter, and see whether it changes."
            )
        elif n > 0 and not fit["settled"]:
            yield (
                f"the fit to the mode n = {n} has not settled: its growth rate is {growth:.3g} ± "
                f"{fit['growth_rate_error']:.2g} and its frequency {fit['frequency']:.3g} ± "
                f"{fit['frequency_error']:.2g}. Run for longer, unless the mode is stable."
            )
