"""The fields that particles feel: their own, and the prescribed ones."""

from __future__ import annotations

import numpy as np

from motes.backend.marks import Flat, kernel
from motes.deck.expression import Expression
from motes.deck.schema import Deck
from motes.mesh.domain import Domain
from motes.mesh.grid import Points
from motes.mesh.yee import YeeFields, stagger
from motes.solver.plasma.profiles import field_formulas, require_finite, while_running
from motes.solver.plasma.units import Units


@kernel()
def _add(at: int, total: Flat, own: Flat, external: Flat) -> None:
    total[at] = own[at] + external[at]


class _Component:
    """One formula, on the guards too: they get its own values, since it need not be periodic."""

    def __init__(self, deck: Deck, domain: Domain, number: int, key: str, formula: Expression) -> None:
        self.number, self.formula, self._deck, self._key = number, formula, deck, key
        self._domain = domain
        self.place()

    def place(self) -> None:
        """Collective."""
        domain, grid = self._domain, self._domain.grid
        self._points = grid.points(domain.padded, stagger(self.number, grid.dimensions))
        # A formula such as sqrt(x) ends at the wall; beyond it, take the value on the wall.
        # The ranks decide as one, or the field at the other walls would depend on their number.
        walls = grid.at(grid.interior.lower), grid.at(grid.interior.upper)
        for axis, given in self._points.items():
            if domain.ranks.max(int(not self._is_finite(self._points))):
                self._points[axis] = given.clip(walls[0][axis], walls[1][axis])
        self.points = {axis: domain.device.upload(values) for axis, values in self._points.items()}

    def _is_finite(self, points: Points) -> bool:
        times = np.linspace(
            0, self._deck.last_step * self._deck.dt, 3 if "t" in self.formula.variables else 1
        )
        return all(np.isfinite(self.formula.evaluate(**points, t=time)).all() for time in times)

    def check(self, time: float) -> None:
        points = {**self._points, "t": np.array(time)}
        require_finite(self._deck, self._key, self.formula.evaluate(**points), points)


class FeltFields:
    def __init__(self, deck: Deck, fields: YeeFields, units: Units) -> None:
        domain, self._units, self.values = fields.domain, units, fields.values
        formulas = field_formulas(deck.fields.external, "fields.external")
        self._components = [_Component(deck, domain, *formula) for formula in formulas]
        with domain.ranks.together():
            for each in self._components:
                each.check(0.0)
        self._varying = [each for each in self._components if "t" in each.formula.variables]
        self._step, self._time = 0, domain.device.zeros(1, np.float64)
        if self._components:
            self.values, self._external = domain.zeros(6), domain.zeros(6)
            self._add = domain.device.bind(_add, self.values, fields.values, self._external)
            self._evaluate(self._components)

    def _evaluate(self, components: list[_Component]) -> None:
        self._time.fill(self._step * self._units.dt)
        for each in components:
            values = each.formula.evaluate_on({**each.points, "t": self._time})
            self._external[each.number] = values / self._units.of_component(each.number)

    def follow_window(self, step: int) -> None:
        """Collective."""
        moved = [each for each in self._components if "x" in each.formula.variables]
        for each in moved:
            each.place()
            each.check(step * self._units.dt)
        if moved:
            self._evaluate(moved)

    def update(self, step: int) -> None:
        if self._varying and step != self._step:
            self._step = step
            self._evaluate(self._varying)
        if self._components:
            self._add(self.values.size)

    def check(self) -> None:
        """Raise if a formula was not finite at the last update. A step does not stop to ask."""
        with while_running():
            for each in self._varying:
                each.check(self._step * self._units.dt)
