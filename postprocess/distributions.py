"""Weighted histograms of a species, gathered chunk by chunk.

A quantity is a position "x", "y" or "z" in m, a momentum "ux", "uy" or "uz" in units of mc, or the kinetic
"energy" in eV.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.constants import c, electron_volt

from motes.postprocess.openpmd import StoredSpecies


@dataclass(frozen=True)
class Extent:
    """The range of a quantity. With no particles, `low` lies above `high`."""

    low: float = math.inf
    high: float = -math.inf

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(min(self.low, other.low), max(self.high, other.high))

    def edges(self, bins: int) -> NDArray[np.float64]:
        """Of even bins. Particles that all have one value, as a cold beam's do, get room on both sides."""
        if self.low > self.high:
            return np.linspace(-1, 1, bins + 1)
        size = max(abs(self.low), abs(self.high))
        if self.high - self.low > 1e-6 * size:
            return np.linspace(self.low, self.high, bins + 1)
        room = 0.05 * size or 1.0
        # An odd count puts the value in the middle of a bin, where rounding cannot split it.
        return np.linspace(self.low - room, self.high + room, (bins | 1) + 1)


@dataclass(frozen=True)
class Survey:
    extents: dict[str, Extent]
    count: int  # of macroparticles whose values are all finite
    left_out: int  # the others


def gamma_less_one(u_squared: NDArray[Any]) -> NDArray[np.float64]:
    """Written so that nothing cancels for slow particles."""
    return np.asarray(u_squared / (np.sqrt(1 + u_squared) + 1))


def kinetic_energy(u_squared: NDArray[Any], mass: float) -> NDArray[np.float64]:
    """In eV."""
    return np.asarray(gamma_less_one(u_squared) * (mass * c**2 / electron_volt))


def _quantities(species: StoredSpecies) -> Iterator[dict[str, NDArray[Any]]]:
    for chunk in species.chunks([*species.axes, "px", "py", "pz", "weight"]):
        with np.errstate(invalid="ignore", over="ignore"):
            for axis in "xyz":
                chunk["u" + axis] = chunk.pop("p" + axis) / (species.mass * c)
            chunk["energy"] = kinetic_energy(
                chunk["ux"] ** 2 + chunk["uy"] ** 2 + chunk["uz"] ** 2, species.mass
            )
        finite = np.logical_and.reduce([np.isfinite(column) for column in chunk.values()])
        if finite.all():
            yield chunk
        elif finite.any():
            yield {name: column[finite] for name, column in chunk.items()}


def survey(snapshots: Iterable[StoredSpecies]) -> Survey:
    """The ranges that hold a species at all the given times, and its largest counts at any of them."""
    extents: dict[str, Extent] = {}
    count = left_out = 0
    for species in snapshots:
        for name in (*species.axes, "ux", "uy", "uz", "energy"):
            extents.setdefault(name, Extent())
        finite = 0
        for chunk in _quantities(species):
            finite += len(chunk["weight"])
            for name in extents:
                extents[name] |= Extent(float(chunk[name].min()), float(chunk[name].max()))
        count, left_out = max(count, finite), max(left_out, species.count - finite)
    return Survey(extents, count, left_out)


def densities(
    species: StoredSpecies, grids: Sequence[dict[str, NDArray[np.float64]]]
) -> list[NDArray[np.float64]]:
    """Real particles per unit of the quantities, for each grid of bin edges by quantity, in one pass."""
    totals = [np.zeros([len(edges) - 1 for edges in grid.values()]) for grid in grids]
    for chunk in _quantities(species):
        for total, grid in zip(totals, grids, strict=True):
            sample = tuple(chunk[name] for name in grid)
            total += np.histogramdd(sample, list(grid.values()), weights=chunk["weight"])[0]
    return [
        total / math.prod(np.ix_(*(np.diff(edges) for edges in grid.values())))
        for total, grid in zip(totals, grids, strict=True)
    ]
