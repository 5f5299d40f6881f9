"""The fields of step 0: those that the deck gives, and those of the charge."""

from __future__ import annotations

import math

import numpy as np

from motes.comm.boxes import Box
from motes.mesh.self_field import add_self_field, neglected_share
from motes.mesh.yee import stagger
from motes.solver.electromagnetic.beams import beams
from motes.solver.plasma.plasma import Plasma
from motes.solver.plasma.profiles import field_formulas, require_finite

# Of the field per cell. A smooth solenoidal field, sampled on the grid, stays below this.
_NOTABLE_DIVERGENCE = 1e-3
_NOTABLY_OBLIQUE = 0.01


def start_fields(plasma: Plasma) -> list[str]:
    """Returns warnings."""
    with plasma.domain.ranks.together():
        set_fields(plasma, plasma.domain.box)
    plasma.fields.share_all()
    warnings = _divergence_warnings(plasma)
    if plasma.deck.background != "matching" and plasma.species:
        warnings += _add_fields_of_charge(plasma)
        plasma.fields.share_all()
    return warnings


def set_fields(plasma: Plasma, box: Box) -> None:
    """To those that the deck gives, in the own cells of a box."""
    deck, domain, box = plasma.deck, plasma.domain, box & plasma.domain.box
    for component, key, formula in field_formulas(deck.fields.initial, "fields.initial") if box.size else ():
        points = domain.grid.points(box, stagger(component, domain.grid.dimensions))
        values = require_finite(deck, key, formula.evaluate(**points), points)
        domain.part(plasma.fields.values[component], box)[...] = domain.device.upload(
            values / plasma.units.of_component(component)
        )


def _divergence_warnings(plasma: Plasma) -> list[str]:
    fields, domain, warnings = plasma.fields, plasma.domain, []
    meanings = {
        "E": "It acts as that of an immobile charge, and shows in gauss_error. The field of the particles' "
        "own charge is added by itself: leave it out of the deck.",
        "B": "It acts as that of immobile magnetic charge.",
    }
    for field, (name, meaning) in zip((fields.electric, fields.magnetic), meanings.items(), strict=True):
        plasma.charge.fill(0)
        fields.divergence_taker(field, plasma.charge)()
        divergence, strength = domain.ranks.max([domain.largest(plasma.charge), domain.largest(field)])
        if divergence > _NOTABLE_DIVERGENCE * strength * max(fields.courant):
            warnings.append(f"fields.initial.{name} has a divergence on the grid. {meaning}")
    return warnings


def _cancel_field_ahead(plasma: Plasma) -> None:
    """A sheet of charge sends half its flux each way without end, but plasma enters a window undisturbed."""
    sheet = plasma.total_charge() / math.prod(plasma.domain.grid.cells[1:])
    plasma.fields.electric[0] -= sheet / (2 * plasma.fields.courant[0])


def _add_fields_of_charge(plasma: Plasma) -> list[str]:
    domain, warnings = plasma.domain, []
    largest = float(domain.ranks.max(plasma.measure(0).largest_density))
    at_rest = plasma.charge.copy()
    if plasma.deck.grid.window and all(domain.grid.periodic[1:]):
        _cancel_field_ahead(plasma)
    for name, beta in beams(plasma.deck, domain).items():
        plasma.charge.fill(0)
        plasma.kernels.depositor([plasma.species[name]], plasma.charge)()
        plasma.sum_charge()
        plasma.filter_charge()
        add_self_field(plasma.fields, plasma.charge, beta)
        at_rest -= plasma.charge
        if (share := neglected_share(beta, domain.grid.dimensions)) > _NOTABLY_OBLIQUE:
            message = (
                f"runs obliquely to the grid, so the beam's first field may be off by {share:.0%}, and the "
                "difference will radiate. Aim a fast beam along an axis."
            )
            warnings.append(str(plasma.deck.error(f"species.{name}.drift", message)))
    if domain.ranks.max(domain.largest(at_rest)) > 16 * float(np.finfo(domain.real).eps) * largest:
        add_self_field(plasma.fields, at_rest, (0.0, 0.0, 0.0))
    return warnings
