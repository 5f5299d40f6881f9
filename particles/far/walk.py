"""The pull of a forest on the groups of a tree."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from motes.backend.device import Device
from motes.backend.marks import Flat, kernel
from motes.backend.memory import DeviceArray
from motes.backend.tables import aligned_four
from motes.particles.far.cells import (
    BOUNDS,
    CELL,
    CELL_MASS,
    COUNT,
    END,
    FIRST,
    GROUP,
    HIGH,
    LOW,
    NEXT,
    OPENS_WITHIN_2,
    Forest,
)
from motes.particles.far.direct import ITEMS, with_stars
from motes.particles.far.pulls import SOFTENING_2, cell_nearness, from_to, gap_squared, with_cell
from motes.particles.far.tree import Tree
from motes.particles.far.walk_lanes import CELL_WORK, STAR_WORK, Targets, walk_in_lanes
from motes.particles.vectors import vector_at

_GROUPS_PER_THREAD = 16


@kernel()
def _walk(index: int, targets: Targets, forest: Forest, own: int, limits: Flat) -> None:
    """GROUP threads take each group. All test cells against the group's box, so a warp stays together."""
    group, member = targets.groups[index // GROUP], index % GROUP
    size = targets.tree.links[CELL * group + COUNT]
    if member >= size:
        return
    place = targets.tree.links[CELL * group + FIRST] + member
    position, cells, links = vector_at(targets.tree.points, 4 * place), forest.cells, forest.links
    low = vector_at(targets.bounds, BOUNDS * group + LOW)
    high = vector_at(targets.bounds, BOUNDS * group + HIGH)
    sums, cell, work, softening_2 = (0.0, 0.0, 0.0, 0.0), 0, 0, limits[SOFTENING_2]
    while cell != END:
        at = CELL * cell
        head, (following, first, count, child) = aligned_four(cells, at, 0), aligned_four(links, at, NEXT)
        if gap_squared(head[:3], low, high) > head[OPENS_WITHIN_2]:
            d, work = from_to(position, head[:3]), work + CELL_WORK
            weights = aligned_four(cells, at, CELL_MASS) + aligned_four(cells, at, CELL_MASS + 4)
            sums = with_cell(sums, d, weights[0], weights[1:], cell_nearness(d, softening_2))
        elif child:
            following = child
        else:
            sums = with_stars(
                sums, position, forest.points, first, first + count, place if own else -1, limits
            )
            work += STAR_WORK * count
        cell = following
    row, total = 4 * targets.order[place], targets.sums
    total[row], total[row + 1] = total[row] + sums[0], total[row + 1] + sums[1]
    total[row + 2], total[row + 3] = total[row + 2] + sums[2], total[row + 3] + sums[3]
    if member == 0:
        targets.work[index // GROUP] = work * size


class Walk:
    def __init__(self, device: Device, tree: Tree, forest: Forest, limits: DeviceArray) -> None:
        self._tree, self._work, self._groups = tree, device.growing(np.int64), np.zeros(1, np.int64)
        targets = Targets(tree.forest, tree.bounds, tree.groups, tree.order, tree.points.sums, self._work)
        arguments = targets, forest, int(forest is tree.forest), limits
        self._launch: Callable[[int], None]
        if device.is_gpu:
            each = device.bind(_walk, *arguments)
            self._launch = lambda groups: each(GROUP * groups)
        else:
            shared = device.host.bind_driver(walk_in_lanes, ITEMS, *arguments, self._groups, waves=[ITEMS])
            self._launch = lambda groups: shared(groups // _GROUPS_PER_THREAD)

    def __call__(self) -> int:
        """Adds to the sums of the tree's points. Returns the work, in WORK_PER_PAIR."""
        groups = self._groups[0] = self._tree.group_count
        self._work.reserve(groups)
        self._launch(groups)
        return int(self._work.values[:groups].sum())
