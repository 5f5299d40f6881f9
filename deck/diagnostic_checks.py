"""Whether the diagnostics fit the rest of a plasma's deck."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from motes.deck.diagnostics import COMPONENTS, FieldDiagnostic, ParticleDiagnostic, Probe
from motes.deck.errors import Problem, either, unknown
from motes.deck.output import DIAGNOSTICS
from motes.deck.scope import AXES
from motes.deck.species import check_names

if TYPE_CHECKING:
    from motes.deck.schema import Deck

ON_WALL = 1e-6  # of a cell: a point that is only so far outside the box lies on its wall
_TIMES_TRIED = 257


def check_diagnostics(deck: Deck) -> None:
    output = deck.output
    try:
        for kind in DIAGNOSTICS:
            check_names(getattr(output, kind), kind, "a diagnostic")
        for name in output.snapshots.select if output.snapshots else ():
            assert output.snapshots
            _require_species(name, deck.species, "snapshots", "select", name)
            if name not in output.snapshots.species:
                raise Problem("is not among output.snapshots.species", "snapshots", "select", name)
        for kind, name, each in output.diagnostics():
            if isinstance(each, ParticleDiagnostic):
                _require_species(each.species, deck.species, kind, name, "species")
            elif isinstance(each, FieldDiagnostic):
                _check_fields(deck, each, kind, name)
                _check_place(deck, each, kind, name)
    except Problem as problem:
        raise problem.under("output") from None


def _require_species(name: str, known: Collection[str], *path: str) -> None:
    if name not in known:
        raise unknown("species", name, known).under(*path)


def _check_fields(deck: Deck, wanted: FieldDiagnostic, *path: str) -> None:
    known = [name for name, (record, _) in COMPONENTS.items() if record in deck.meshes]
    for index, name in enumerate(wanted.fields):
        if name not in known:
            message = f"the {deck.model} model has no {name}; expected {either(known)}"
            raise Problem(message, *path, "fields", index)


def _check_place(deck: Deck, wanted: FieldDiagnostic, *path: str) -> None:
    """A point may leave the box, or wait for a moving one, but must be in it at some time."""
    times = np.linspace(0, deck.last_step * deck.dt, _TIMES_TRIED)
    for axis, formula in wanted.cuts.items():
        grid, spacing = deck.grid, deck.grid.spacing[axis]
        moved = spacing * np.array(
            [grid.window.cells_at(time, spacing) if grid.window and not axis else 0 for time in times]
        )
        lower, upper = grid.lower[axis] + moved, grid.upper[axis] + moved
        at, margin = formula.evaluate(t=times), ON_WALL * spacing
        # Between two of the times, the point may have crossed the whole box.
        if not ((at >= lower - margin).any() and (at <= upper + margin).any()):
            raise Problem(
                f"is never in the box: at the start, {AXES[axis]} is {at[0]:.6g} m, and the box goes from "
                f"{lower[0]:.6g} to {upper[0]:.6g} m",
                *path,
                "at",
                axis if isinstance(wanted, Probe) else AXES[axis],
            )
