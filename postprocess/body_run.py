"""A run of bodies as its pictures see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.constants import au, parsec

from motes.deck.unit_system import UnitSystem
from motes.postprocess.drawing import COLOURS, set_time_axis
from motes.postprocess.scales import Scale, peak, power_scale, time_labels

Table = Mapping[str, NDArray[Any]]

_SMALL_UNITS = {"pc": Scale(au / parsec, "au"), "Myr": Scale(1e-6, "yr")}


@dataclass(frozen=True)
class BodyRun:
    history: Table
    escapers: Table
    orbits: Table
    mass_bins: Sequence[float]  # the edges
    units: UnitSystem
    energy_tolerance: float

    @property
    def labels(self) -> Mapping[str, str]:
        labels = self.units.labels
        return {kind: unit.replace("Msun", "M☉").replace("^2", "²") for kind, unit in labels.items()}

    @property
    def groups(self) -> list[str]:
        """In the deck's order."""
        return [name.removesuffix("_count") for name in self.history if name.endswith("_count")]

    def colour(self, group: str) -> str:
        return COLOURS[self.groups.index(group) % len(COLOURS)]

    def is_massless(self, group: str) -> bool:
        return not self.history[f"{group}_mass"].any()

    def label(self, quantity: str, kind: str) -> str:
        return Scale(1.0, self.labels[kind]).label(quantity)

    def scale(self, kind: str, *arrays: Any) -> Scale:
        """A unit that suits the values: au and years, if they are those of a planetary system."""
        unit, largest = self.labels[kind], peak(*arrays)
        if unit in _SMALL_UNITS and 0 < largest < 0.01:
            return _SMALL_UNITS[unit]
        return Scale(1.0, unit) if 1 <= largest < 1e5 else power_scale(unit, *arrays)

    def time_labels(self, times: Sequence[float]) -> list[str]:
        return time_labels(times, self.scale("time", times))

    def time_axis(self, *all_axes: Axes) -> Scale:
        """Over the whole history."""
        time = self.history["time"]
        scale = self.scale("time", time)
        set_time_axis(all_axes, scale(time), scale.label("$t$"))
        return scale


def columns(table: Table, names: Sequence[str]) -> NDArray[np.float64]:
    """Indexed [row, name]."""
    return np.stack([table[name] for name in names], axis=1)
