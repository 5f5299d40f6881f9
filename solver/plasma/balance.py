"""Load balance for the plasma: before it is loaded, and as it moves."""

from __future__ import annotations

import numpy as np

from motes.comm.balance import better_boxes, imbalance
from motes.comm.transfer import Transfer
from motes.deck.schema import Deck
from motes.mesh.domain import Domain
from motes.particles.handover import hand_over
from motes.solver.plasma.plasma import Plasma
from motes.solver.plasma.restart import rough_counts
from motes.storage.checkpoint import Checkpoint

# A checkpoint's index is too coarse to show a smaller imbalance.
_SURE_IMBALANCE = 1.5


def is_due(deck: Deck, domain: Domain, step: int) -> bool:
    every = deck.parallel.balance.every
    return bool(every and domain.ranks.size > 1 and deck.species and step % every == 0)


def for_loading(deck: Deck, domain: Domain) -> Domain:
    """Boxes that suit the deck's densities, so that no rank has to hold more than its share even at first."""
    if not is_due(deck, domain, 0) or not any(each.density.variables for each in deck.species.values()):
        return domain
    centres, counts = domain.grid.points(domain.box, (0.5,) * 3), np.zeros(domain.box.shape, np.int64)
    for species in deck.species.values():
        counts += (species.density.evaluate(**centres) > 0) * species.per_cell_count
    boxes = better_boxes(domain.ranks, domain.grid.box, domain.boxes, counts, deck.parallel.balance)
    return domain if boxes is None else domain.with_boxes(boxes)


def for_restoring(deck: Deck, domain: Domain, checkpoint: Checkpoint) -> Domain:
    """Boxes that suit where the particles are now, which the deck's densities no longer tell."""
    if not is_due(deck, domain, 0):
        return domain
    ranks, settings = domain.ranks, deck.parallel.balance
    with ranks.together():
        counts = rough_counts(checkpoint, deck.species, domain.box)
    if imbalance(ranks, domain.boxes, int(counts.sum()), settings) < _SURE_IMBALANCE:
        return domain
    boxes = better_boxes(ranks, domain.grid.box, domain.boxes, counts, settings)
    return domain if boxes is None else domain.with_boxes(boxes)


def imbalance_of(plasma: Plasma) -> float:
    domain = plasma.domain
    return imbalance(domain.ranks, domain.boxes, plasma.census.total, plasma.deck.parallel.balance)


def rebalanced(old: Plasma) -> Plasma:
    """The same state in better boxes, or the plasma itself if its boxes will do. Collective."""
    domain, settings = old.domain, old.deck.parallel.balance
    if imbalance_of(old) <= settings.threshold:
        return old
    in_cells = old.census.in_cells()
    counts = domain.device.download(domain.own(in_cells).sum(axis=0))
    boxes = better_boxes(domain.ranks, domain.grid.box, domain.boxes, counts, settings)
    if boxes is None:
        return old
    new = type(old)(old.deck, domain.with_boxes(boxes), old.units)
    for source, target in zip(old.lasting_meshes, new.lasting_meshes, strict=True):
        domain.transfer(source, new.domain, target)()
    for before, after in zip(old.layers, new.layers, strict=True):
        Transfer(domain.transports, before.memory, after.memory, domain.grid.period, add=False)()
    new.ledger.restore(old.ledger.state())
    new.fields.share_all()
    hand_over(old.census, new.census, in_cells)
    new.bind_particles()
    return new
