"""Warnings of fields, potentials and currents that vary faster than the grid or the step can follow."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from motes.deck.expression import Expression
from motes.deck.schema import Deck
from motes.deck.walls import WALL_NAMES, solid_walls
from motes.mesh.grid import AXES, Points
from motes.particles.loading import GOLDEN_STEP
from motes.solver.plasma.profiles import field_formulas

_SAMPLES = 4096
ROUGH_POINTS = 6
# A wave's value midway between two of those points departs from their mean by this share.
_ROUGH = 1 - np.cos(np.pi / ROUGH_POINTS)


def is_rough(formula: Expression, points: Points, variable: str, step: float) -> bool:
    """Whether it has fewer than `ROUGH_POINTS` such steps to a period."""
    before, middle, after = (
        formula.evaluate(**{**points, variable: points[variable] + shift * step}) for shift in (-0.5, 0, 0.5)
    )
    # By the median where the field is strong, so that an edge or a switch does not count.
    strong = np.isfinite(before + after) & (np.abs(middle) > 0.1 * np.abs(middle).max())
    departure = np.abs((before + after)[strong] / 2 / middle[strong] - 1)
    return bool(departure.size and np.median(departure) > _ROUGH)


def _drives(deck: Deck) -> Iterator[tuple[str, Expression]]:
    for number, wall in solid_walls(deck.grid.walls):
        yield f"the potential of the wall {WALL_NAMES[number]}", wall.potential
    for name, species in deck.species.items():
        if species.inject:
            yield f"species.{name}.inject.current_density", species.inject.current_density


def unresolved_fields(deck: Deck, centres: Points) -> list[str]:
    """`centres` are those of a sample of cells."""
    chosen = np.linspace(0, centres["x"].size - 1, _SAMPLES).astype(int)
    points = {axis: values[chosen] for axis, values in centres.items()}
    points["t"] = (np.floor(np.arange(_SAMPLES) * GOLDEN_STEP % 1 * deck.last_step) + 0.5) * deck.dt
    steps = {"t": deck.dt, **dict(zip(AXES, deck.grid.spacing, strict=False))}
    formulas = [each for kind, fields in deck.fields for each in field_formulas(fields, f"fields.{kind}")]
    varying = [(key, formula, sorted(formula.variables)) for _, key, formula in formulas]
    varying += [(key, formula, ["t"]) for key, formula in _drives(deck) if "t" in formula.variables]
    found = (
        f"{key} varies along {variable} with fewer than about six points per period, so it will be "
        f"distorted. Use {'a smaller time.dt' if variable == 't' else 'more cells'}."
        for key, formula, variables in varying
        for variable in variables
        if is_rough(formula, points, variable, steps[variable])
    )
    return list(dict.fromkeys(found))
