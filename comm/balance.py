"""When and how to cut the boxes anew. It goes by counts and never by clocks, so a run repeats exactly."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from motes.comm.boxes import Box, Boxes
from motes.comm.communicator import Communicator
from motes.comm.decomposition import bisect, layers_of
from motes.deck.parallel import Balance

# A move costs a few steps, so the busiest rank must gain at least this share of the threshold's excess.
_LEAST_GAIN = 0.25


def imbalance(ranks: Communicator, boxes: Boxes, own_particles: int, settings: Balance) -> float:
    """The greatest cost of a rank over the mean. Collective."""
    own = np.array([own_particles, boxes[ranks.rank].size], np.int64)
    # The counts are summed as integers, so that every rank comes to the same decision.
    cost, total = (
        int(particles) + settings.cell_cost * int(cells) for particles, cells in (own, ranks.sum(own))
    )
    return float(ranks.max(float(cost))) / (total / ranks.size)


def better_boxes(
    ranks: Communicator, whole: Box, boxes: Boxes, in_cells: NDArray[np.int64], settings: Balance
) -> Boxes | None:
    """`in_cells` counts the particles in each of this rank's cells. None if the boxes will do. Collective."""
    present = imbalance(ranks, boxes, int(in_cells.sum()), settings)
    if present <= settings.threshold:
        return None
    own = layers_of(in_cells, boxes[ranks.rank])
    better = bisect(whole, ranks.size, lambda *where: ranks.sum(own(*where)), settings.cell_cost)
    counts = ranks.sum(better.sum_layers(own(better, 0)))
    expected = imbalance(ranks, better, int(counts[ranks.rank]), settings)
    return better if present - expected > _LEAST_GAIN * (settings.threshold - 1) else None
