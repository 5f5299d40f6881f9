"""The state of step 0."""

from __future__ import annotations

import numpy as np

from motes.mesh.poisson import add_electrostatic_field
from motes.mesh.yee import stagger
from motes.particles.loading import load
from motes.solver.plasma.plasma import Plasma
from motes.solver.plasma.profiles import SpeciesProfiles, field_formulas, require_finite

# Of the field per cell. A smooth solenoidal field, sampled on the grid, stays below this.
_NOTABLE_DIVERGENCE = 1e-3


def start(plasma: Plasma) -> list[str]:
    """Returns warnings."""
    with plasma.domain.ranks.together():
        _set_fields(plasma)
        for name, species in plasma.species.items():
            load(
                plasma.migration, species.number, SpeciesProfiles(plasma.deck, name).population(plasma.units)
            )
    plasma.fields.share_all()
    plasma.bind_particles()
    warnings = _emptiness_warnings(plasma) + _divergence_warnings(plasma) + _cancel_charge(plasma)
    plasma.felt.update(0)
    if plasma.domain.ranks.max(int(plasma.felt.values.any())):
        for species in plasma.species.values():
            plasma.kernels.kick_back(species)
    return warnings


def _set_fields(plasma: Plasma) -> None:
    deck, domain = plasma.deck, plasma.domain
    for component, key, formula in field_formulas(deck.fields.initial, "fields.initial"):
        points = domain.grid.points(domain.box, stagger(component, domain.grid.dimensions))
        values = require_finite(deck, key, formula.evaluate(**points), points)
        domain.own(plasma.fields.values[component])[...] = domain.device.upload(
            values / plasma.units.of_component(component)
        )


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
    ]


def _divergence_warnings(plasma: Plasma) -> list[str]:
    fields, domain, warnings = plasma.fields, plasma.domain, []
    meanings = {
        "E": "It acts as that of an immobile charge, and shows in gauss_error. The field of the particles' "
        "own charge is added by itself: leave it out of the deck.",
        "B": "It acts as that of immobile magnetic charge.",
    }
    for field, (name, meaning) in zip((fields.electric, fields.magnetic), meanings.items(), strict=True):
        plasma.charge.fill(0)
        fields.subtract_divergence(field, plasma.charge)
        divergence, strength = domain.ranks.max([domain.largest(plasma.charge), domain.largest(field)])
        if divergence > _NOTABLE_DIVERGENCE * strength * max(fields.courant):
            warnings.append(f"fields.initial.{name} has a divergence on the periodic grid. {meaning}")
    return warnings


def _cancel_charge(plasma: Plasma) -> list[str]:
    """Set the background, and give what charge is left its field."""
    domain, background = plasma.domain, plasma.deck.background
    largest = float(domain.ranks.max(plasma.measure(0).largest_density))
    if background == "matching":
        np.negative(plasma.charge, out=plasma.background)
        return []
    mean = (
        float(domain.ranks.sum(float(domain.own(plasma.charge).astype(np.float64).sum())))
        / domain.grid.box.size
    )
    plasma.background.fill(-mean)
    plasma.charge += plasma.background
    rounding = 16 * float(np.finfo(domain.real).eps) * largest
    if domain.ranks.max(domain.largest(plasma.charge)) > rounding:
        add_electrostatic_field(plasma.fields, plasma.charge)
        plasma.fields.share_all()
    if background == "none" and abs(mean) > max(rounding, 1e-9 * largest):
        return [
            f"the loaded particles have a mean charge density of {abs(mean) / largest:.2g} times the largest "
            "of any species. A periodic box has no field for that, so a uniform background cancels it."
        ]
    return []
