"""What holds the conductors at their potentials, and the work that it does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.deck.schema import Deck
from motes.deck.walls import WALL_NAMES, solid_walls
from motes.mesh.domain import Array
from motes.mesh.electrodes import vacuum_potentials
from motes.mesh.poisson import field_of, node_volumes
from motes.mesh.yee import STAGGERED
from motes.solver.ledger import GAIN
from motes.solver.model import SimulationError
from motes.solver.plasma.plasma import Plasma

Values = NDArray[np.float64]

ACCOUNT = "electrode_work"
_STEPS_AT_ONCE = 1024


class Supplies:
    """One supply holds all the steady conductors, and each of the others has its own.

    A wall's potential in volts is its supply's `level` times its share in `cases`.
    """

    def __init__(self, deck: Deck) -> None:
        formulas = {number: wall.potential for number, wall in solid_walls(deck.grid.walls)}
        steady = {number: each.constant for number, each in formulas.items() if each.constant}
        self._varying = {number: each for number, each in formulas.items() if each.constant is None}
        self.cases = [{number: 1.0} for number in self._varying] + [steady] * bool(steady)
        self._dt, self._first, self._levels = deck.dt, 0, np.zeros((0, len(self.cases)))

    def _at(self, steps: NDArray[np.int64]) -> Values:
        levels = np.ones((steps.size, len(self.cases)))
        for level, formula in zip(levels.T, self._varying.values(), strict=False):
            level[:] = formula.evaluate(t=steps * self._dt)
        return levels

    def fault(self, steps: NDArray[np.int64]) -> str | None:
        for step, supply in np.argwhere(~np.isfinite(self._at(steps))):
            name = WALL_NAMES[list(self._varying)[supply]]
            return f"the potential of the wall {name} is not finite at t = {steps[step] * self._dt:.6g} s"
        return None

    def levels(self, step: int) -> list[float]:
        if not 0 <= step - self._first < len(self._levels):
            self._first = step - step % _STEPS_AT_ONCE
            self._levels = self._at(self._first + np.arange(_STEPS_AT_ONCE))
        levels: list[float] = self._levels[step - self._first].tolist()
        if not math.isfinite(sum(levels)):
            raise SimulationError(f"{self.fault(np.array([step]))}.")
        return levels


class _Step(NamedTuple):
    levels: list[float]
    landed: Sequence[float] | None  # None if no step has led here


class Circuit:
    """A supply's work is its level times the charge that it moves: what the plasma induces on its walls (by
    Green's reciprocity), less what lands on them, and what their capacitance takes.
    """

    def __init__(self, plasma: Plasma, potential: Array, strengths: Sequence[float]) -> None:
        domain, units = plasma.domain, plasma.units
        # Not the plasma itself, which would then outlive a rebalance.
        self._charge, self._ledger = plasma.charge, plasma.ledger
        self._potential, self._supplies = potential, Supplies(plasma.deck)
        self._cases = cases = self._supplies.cases
        self._vacuum = vacuum_potentials(domain, strengths, cases)
        self._vacuum /= units.potential
        self._capacitance = self._find_capacitance(plasma)
        joules = units.potential_energy
        self._weights = self._vacuum * domain.device.upload(node_volumes(domain) * joules)
        self._mirror = domain.device.mirror()
        self._unbooked: _Step | None = None
        self._levels, self._induced = [0.0] * len(cases), [0.0] * len(cases)
        if any(wall.kind == "conductor" for _, wall in solid_walls(plasma.deck.grid.walls)):
            plasma.ledger.open(ACCOUNT, GAIN)

    def _find_capacitance(self, plasma: Plasma) -> list[list[float]]:
        """This rank's share, by the same sum as the history's electric energy."""
        domain, units = plasma.domain, plasma.units
        fields = []
        for number in range(len(self._cases)):
            fields.append(domain.device.shaped_zeros((3, *domain.padded.shape), np.float64))
            field_of(domain, self._vacuum[number : number + 1], fields[-1], units.courant)()
        return [
            [2 * units.field_energy * sum(map(domain.integral, a * b, STAGGERED)) for b in fields]
            for a in fields
        ]

    def _vacuum_energy(self, levels: Sequence[float]) -> float:
        """This rank's share."""
        rows = zip(levels, self._capacitance, strict=True)
        return sum(a * b * each for a, row in rows for b, each in zip(levels, row, strict=True)) / 2

    def apply(self, step: int, landed: Sequence[float] | None) -> None:
        """Add the walls' potential. `landed` is the charge, by wall, that this rank gave them in the step."""
        if not self._cases:
            return
        self.settle()
        levels = self._supplies.levels(step)
        for number, level in enumerate(levels):
            self._potential += level * self._vacuum[number]
        self._mirror.fetch((self._weights * self._charge).reshape(len(levels), -1).sum(axis=1))
        self._unbooked = _Step(levels, landed)

    def settle(self) -> None:
        """Book the last step. That is put off until it is needed, to spare a GPU the wait."""
        if self._unbooked is None:
            return
        (levels, landed), self._unbooked = self._unbooked, None
        induced = (-self._mirror.fetched()).tolist()
        if landed is not None:
            work = (
                0.0
                if levels == self._levels
                else self._vacuum_energy(levels) - self._vacuum_energy(self._levels)
            )
            for number, case in enumerate(self._cases):
                moved = (
                    induced[number]
                    - self._induced[number]
                    - sum(landed[wall] * share for wall, share in case.items())
                )
                work += moved * (levels[number] + self._levels[number]) / 2
            self._ledger.add(ACCOUNT, work)
        self._levels, self._induced = levels, induced

    def own_energy(self, of_charge: float) -> float:
        """This rank's share of the field's energy in all space, from its sum of charge times potential."""
        self.settle()
        of_walls = -sum(level * induced for level, induced in zip(self._levels, self._induced, strict=True))
        return (of_charge - of_walls) / 2 + self._vacuum_energy(self._levels)
