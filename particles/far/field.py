"""The far forces on all bodies, and the search for those that come close. Every call is collective."""

from __future__ import annotations

from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from motes.backend.device import Device
from motes.backend.memory import GrowingArray
from motes.comm.communicator import Communicator, mark_shared
from motes.deck.errors import InputError
from motes.particles.bodies import Bodies
from motes.particles.far.barnes_hut import BarnesHut
from motes.particles.far.direct import Direct
from motes.particles.far.neighbours import NeighbourSearch, Pairs
from motes.particles.far.points import WIDEST_SPAN, Numbers, Points, Scales
from motes.particles.far.pulls import LIMITS

__all__ = ["Field", "Pairs", "alternates", "choose_method", "describe"]

Method = Literal["auto", "direct", "tree"]

_MOST_FOR_DIRECT, _MOST_FOR_DIRECT_AT_SURVEY = 8_000, 20_000
_MOST_TO_HOLD = 200_000  # bodies, whose scratch is kept from one call to the next


def choose_method(asked: Method, stars: int, at_survey: bool = False) -> Method:
    """From the count alone, so that neither tracers, ranks nor a restart can change the choice.

    The tree's error in the potential far exceeds the harm that it does to the orbits, and would hide the true
    energy error. So surveys, which do the accounts, keep the direct sum for as long as it costs a few steps.
    """
    if asked != "auto":
        return asked
    return "direct" if stars <= (_MOST_FOR_DIRECT_AT_SURVEY if at_survey else _MOST_FOR_DIRECT) else "tree"


def alternates(asked: Method, stars: int) -> bool:
    return choose_method(asked, stars) != choose_method(asked, stars, at_survey=True)


def describe(asked: Method, stars: int, opening_angle: float) -> str:
    if choose_method(asked, stars) == "direct":
        return "direct sum"
    at_survey = "; direct sum at surveys" if alternates(asked, stars) else ""
    return f"quadrupole tree, opening angle {opening_angle:g}{at_survey}"


class Field:
    bytes_per_body = 120  # at the peak of a call, beside the tables

    def __init__(
        self,
        ranks: Communicator,
        device: Device,
        stars: Bodies,
        tracers: Bodies,
        method: Method,
        opening_angle: float,
    ) -> None:
        self._ranks, self._device, self._tables = ranks, device, (stars, tracers)
        self._asked, self._opening_angle = method, opening_angle
        self._stars, self._tracers = Points(device, stars), Points(device, tracers)
        self._limits, self._methods = Numbers(device, LIMITS, np.float32), dict[str, Direct | BarnesHut]()
        self.method = choose_method(method, int(ranks.sum(len(stars))))
        self.work = 0.0  # among stars in the last evaluation, over all ranks. A direct sum's is N².

    def alternates(self) -> bool:
        """Whether surveys have another method than the steps between them."""
        return alternates(self._asked, int(self._ranks.sum(len(self._tables[0]))))

    def _solver(self) -> Direct | BarnesHut:
        if self.method not in self._methods:
            kind = Direct if self.method == "direct" else BarnesHut
            arguments = self._ranks, self._device, self._stars, self._tracers, self._limits.array
            self._methods[self.method] = kind(*arguments)
        return self._methods[self.method]

    def evaluate(self, softening: float, floor: float, origin: ArrayLike, at_survey: bool = False) -> None:
        """Fill FAR. A pair is at the distance s, with s² = max(r² + softening², floor²)."""
        least = max(softening, floor)
        if not least > 0:
            raise ValueError("far forces need a softening or a floor above 0")
        heaviest, farthest = self._stars.measure(origin)
        present = [self._stars]
        if len(self._tables[1]) or self._tracers.count:  # those that have just gone must be unloaded
            farthest = max(farthest, self._tracers.measure(origin)[1])
            present.append(self._tracers)
        own = len(self._tables[0]), heaviest, farthest
        counts, masses, distances = zip(*self._ranks.allgather(own), strict=True)
        if max(distances) > WIDEST_SPAN * least:
            raise mark_shared(InputError(_too_wide(max(distances), least)))
        scales = Scales.of(least, max(masses))
        softening, floor = softening * scales.length, floor * scales.length
        self._limits.set(softening**2, floor**2, floor, self._opening_angle)
        self.method = choose_method(self._asked, sum(counts), at_survey)
        solver = self._solver()
        for points in present:
            points.load(scales)
        self.work = solver.add_forces(counts)
        for points in present:
            points.store()
        self._release(self._device, self._stars.scratch + self._tracers.scratch + solver.scratch)

    def _release(self, device: Device, scratch: list[GrowingArray]) -> None:
        """So that the forces, the search and the rest of a step do not all hold their memory at once."""
        if len(self._tables[0]) + len(self._tables[1]) > _MOST_TO_HOLD:
            for array in scratch:
                device.discard(array.values)

    @cached_property
    def _neighbours(self) -> NeighbourSearch:
        return NeighbourSearch(self._ranks, self._device.host, *self._tables)

    def pairs(self, dt: float, radius: float, mean_mass: float) -> Pairs:
        """Those that come within the larger own radius plus both STRAYs, on straight lines during `dt`."""
        pairs = self._neighbours.pairs(dt, radius, mean_mass)
        self._release(self._device.host, self._neighbours.scratch)
        return pairs


def _too_wide(distance: float, least: float) -> str:
    return (
        f"a body is {distance:.3g} from the centre, which is over {WIDEST_SPAN:.0e} times the softening or "
        f"changeover radius ({least:.3g}), and too far for forces in single precision. Raise "
        "gravity.softening or gravity.changeover_radius, or set escapers.remove."
    )
