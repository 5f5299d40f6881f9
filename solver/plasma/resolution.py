"""Warnings of field formulas that vary faster than the grid or the step can follow."""

from __future__ import annotations

import numpy as np

from motes.deck.expression import Expression
from motes.deck.schema import Deck
from motes.mesh.grid import AXES, Points
from motes.solver.plasma.profiles import field_formulas

_SAMPLES = 4096
# A wave's value midway between two points departs from their mean by this share at six points per period.
_ROUGH = 0.134
_GOLDEN_STEP = 0.6180339887498949


def _is_rough(formula: Expression, points: Points, variable: str, step: float) -> bool:
    before, middle, after = (
        formula.evaluate(**{**points, variable: points[variable] + shift * step}) for shift in (-0.5, 0, 0.5)
    )
    # By the median where the field is strong, so that an edge or a switch does not count.
    strong = np.isfinite(before + after) & (np.abs(middle) > 0.1 * np.abs(middle).max())
    departure = np.abs((before + after)[strong] / 2 / middle[strong] - 1)
    return bool(departure.size and np.median(departure) > _ROUGH)


def unresolved_fields(deck: Deck, centres: Points) -> list[str]:
    """`centres` are those of a sample of cells."""
    chosen = np.linspace(0, centres["x"].size - 1, _SAMPLES).astype(int)
    points = {axis: values[chosen] for axis, values in centres.items()}
    points["t"] = (np.floor(np.arange(_SAMPLES) * _GOLDEN_STEP % 1 * deck.last_step) + 0.5) * deck.dt
    steps = {"t": deck.dt, **dict(zip(AXES, deck.grid.spacing, strict=False))}
    formulas = [each for kind, fields in deck.fields for each in field_formulas(fields, f"fields.{kind}")]
    found = (
        f"{key} varies along {variable} with fewer than about six points per period, so it will be "
        f"distorted. Use {'a smaller time.dt' if variable == 't' else 'more cells'}."
        for _, key, formula in formulas
        for variable in sorted(formula.variables)
        if _is_rough(formula, points, variable, steps[variable])
    )
    return list(dict.fromkeys(found))
