"""The model's columns of the history."""

from __future__ import annotations

import math
from collections.abc import Mapping

from motes.deck.schema import Deck
from motes.solver.plasma.health import check_fields
from motes.solver.plasma.plasma import Plasma
from motes.solver.plasma.profiles import field_formulas

_NOTABLE_DRIFT = 0.1


class EnergyWatch:
    """A run that heats or blows up stays finite for a long time, and would otherwise end without a word."""

    def __init__(self, deck: Deck) -> None:
        self.first: float | None = None
        self.supplied = 0.0  # the most so far, since electrodes may take back all that they gave
        external = field_formulas(deck.fields.external, "")
        self._conserved = all(component >= 3 for component, _, _ in external)  # B does no work

    def review(self, step: int, row: dict[str, float], signs: Mapping[str, int]) -> list[str]:
        """Adds `energy_error` to the row if energy can come and go. Gives at most one warning in a run."""
        stored = row["total_energy"]
        if step == 0:
            self.first = stored
        if self.first is None:
            return []
        gains = [sign * row[name] for name, sign in signs.items() if sign]
        self.supplied = max(self.supplied, self.first + sum(gain for gain in gains if gain > 0))
        error = (stored - self.first - sum(gains)) / self.supplied if self.supplied else 0.0
        if gains:
            row["energy_error"] = error
        if not (self._conserved and abs(error) > _NOTABLE_DRIFT):
            return []
        self._conserved = False
        finding = (
            f"energy_error should stay near 0, but at step {step} it is {error:.3g}"
            if gains
            else f"total_energy should be constant, but at step {step} it is {1 + error:.3g} times what "
            "it was at the start"
        )
        return [
            f"{finding}. The run is unstable or heats numerically: shorten the time step, or raise "
            "grid.cells, per_cell, numerics.shape or numerics.filter_passes."
        ]


def history(plasma: Plasma, step: int) -> dict[str, float]:
    domain, fields, units, names = plasma.domain, plasma.fields, plasma.units, list(plasma.species)
    moments = plasma.measure(step)  # first, since the energy of open space needs the charge
    squares = [plasma.electric_energy(), plasma.magnetic_energy()]
    if not math.isfinite(sum(squares) + sum(moments.kinetic)):
        check_fields(plasma)
    plasma.subtract_divergence()
    counts = [species.particles.count for species in plasma.species.values()]
    electric, magnetic, *totals = domain.ranks.sum([*squares, *moments.kinetic, *counts]).tolist()
    residual = domain.largest(plasma.charge, domain.grid.inside((0, 0, 0), on_walls=False))
    residual, scale = domain.ranks.max([residual, moments.largest_density]).tolist()
    if not scale:
        scale = float(domain.ranks.max(domain.largest(fields.electric))) * max(fields.courant)
    kinetic = {
        name: total * units.rest_energy(plasma.deck.species[name].mass)
        for name, total in zip(names, totals, strict=False)
    }
    energies = {
        "electric_energy": electric,
        "magnetic_energy": magnetic,
        "kinetic_energy": sum(kinetic.values(), 0.0),
    }
    return {
        **energies,
        "total_energy": sum(energies.values()),
        "gauss_error": residual / scale if scale else 0.0,
        **{f"{name}_count": int(count) for name, count in zip(names, totals[len(names) :], strict=True)},
        **{f"{name}_kinetic_energy": energy for name, energy in kinetic.items()},
        **plasma.ledger.totals(),
    }
