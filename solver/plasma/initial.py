"""The state of step 0."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from motes.mesh.poisson import is_closed, share_in_box
from motes.particles.loading import load
from motes.solver.plasma.path import WindowPath
from motes.solver.plasma.plasma import Plasma
from motes.solver.plasma.profiles import SpeciesProfiles
from motes.solver.plasma.survey import closed_box


def start(plasma: Plasma, start_fields: Callable[[], list[str]]) -> list[str]:
    """Returns warnings, as does `start_fields`, which is called once the charge is in place."""
    with plasma.domain.ranks.together():
        for name, species in plasma.species.items():
            load(
                plasma.migration, species.number, SpeciesProfiles(plasma.deck, name).population(plasma.units)
            )
    plasma.bind_particles()
    warnings = _emptiness_warnings(plasma) + _set_background(plasma) + start_fields()
    plasma.felt.update(0)
    if plasma.domain.ranks.max(int(plasma.felt.values.any())):
        for species in plasma.species.values():
            plasma.kernels.kick_back(species)
    return warnings


def _emptiness_warnings(plasma: Plasma) -> list[str]:
    """A density of 0 or a `per_cell` of 0 asks for an empty species. A profile hardly does."""
    deck, ranks = plasma.deck, plasma.domain.ranks
    message = (
        "is zero wherever it was sampled, so the species has no particles. It may lie outside the box, "
        "or be thinner than the distance between macroparticles."
    )
    return [
        str(deck.error(f"species.{name}.density", message))
        for name, given in deck.species.items()
        if given.per_cell_count
        and given.density.variables
        and not ranks.sum(plasma.species[name].particles.count)
        and not (deck.grid.window and WindowPath(deck, plasma.domain.grid).has(name))
    ]


def _set_background(plasma: Plasma) -> list[str]:
    domain, background = plasma.domain, plasma.deck.background
    if background == "none" and not is_closed(domain.grid):
        return []
    largest = float(domain.ranks.max(plasma.measure_particles(0).largest_density))
    if background == "matching":
        np.negative(plasma.charge, out=plasma.background)
        return []
    mean = plasma.total_charge() / domain.grid.interior.size
    plasma.background[...] = domain.device.upload(-mean * share_in_box(domain))
    rounding = max(16 * float(np.finfo(domain.real).eps), 1e-9) * largest
    if background == "none" and abs(mean) > rounding:
        return [
            f"the loaded particles have a mean charge density of {abs(mean) / largest:.2g} times the largest "
            f"of any species. {closed_box(plasma.deck).capitalize()} has no field for that, so a "
            "uniform background cancels it."
        ]
    return []
