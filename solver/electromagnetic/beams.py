"""Which species are beams: charge that moves as one, and that no other cancels."""

from __future__ import annotations

import numpy as np

from motes.backend.marks import Vector
from motes.deck.schema import Deck
from motes.mesh.domain import Domain
from motes.mesh.poisson import is_closed
from motes.solver.plasma.profiles import SpeciesProfiles, Values

_UNCANCELLED = 0.5  # the least share of a beam's charge
_SPREAD = 0.1  # the most of its drift, over the mean
_ROUNDING = 1e-20  # of a sum of squares


def beams(deck: Deck, domain: Domain) -> dict[str, Vector]:
    """Each with its velocity over c, by the deck's formulas at the centres of the cells. Collective."""
    drifting = [name for name, each in deck.species.items() if any(part.constant != 0 for part in each.drift)]
    if not drifting:
        return {}
    ranks, grid = domain.ranks, domain.grid
    points = grid.points(domain.box & grid.interior, (0.5,) * 3)
    centres = dict(zip(points, (each.ravel() for each in np.broadcast_arrays(*points.values())), strict=True))
    with ranks.together():
        charges = {
            name: each.charge * bool(each.per_cell_count) * SpeciesProfiles(deck, name).density(centres)
            for name, each in deck.species.items()
        }
        velocities = {
            name: SpeciesProfiles(deck, name).beta(
                {axis: each[charges[name] != 0] for axis, each in centres.items()}
            )
            for name in drifting
        }

    def with_a_field(charge: Values) -> Values:
        has_no_mean = deck.background == "uniform" or is_closed(grid)
        return charge - has_no_mean * float(ranks.sum(charge.sum())) / grid.interior.size

    net, found = with_a_field(np.sum([*charges.values()], axis=0)), {}
    for name, beta in velocities.items():
        own, weights = with_a_field(charges[name]), np.abs(charges[name][charges[name] != 0])
        shared, squares, whole = ranks.sum([(own * net).sum(), (own**2).sum(), (weights**2).sum()])
        if squares <= _ROUNDING * whole or shared < _UNCANCELLED * squares:
            continue
        # The mean is that of the momenta, which tell the Lorentz factor.
        u = beta / np.sqrt(1 - (beta**2).sum(axis=0))
        total, *sums = ranks.sum([weights.sum(), *(weights * u).sum(axis=1)])
        mean = np.array(sums) / np.hypot.reduce([total, *sums])
        spread = ranks.sum((weights * (beta - mean[:, None]) ** 2).sum()) / total
        if spread < _SPREAD**2 * (mean**2).sum():
            found[name] = float(mean[0]), float(mean[1]), float(mean[2])
    return found
