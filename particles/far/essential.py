"""The parts of other ranks' trees that this rank's bodies open. They are chosen and sent on the host."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from motes.backend.device import Device
from motes.backend.marks import Flat, helper, kernel
from motes.comm.communicator import Bytes, Communicator
from motes.comm.rows import fresh_bytes
from motes.particles.far.cells import (
    BOUNDS,
    CELL,
    CHILD,
    COUNT,
    END,
    FIRST,
    GROUP,
    HIGH,
    LOW,
    NEXT,
    OPENS_WITHIN_2,
    ROUNDING_MARGIN,
    Forest,
)
from motes.particles.far.points import SPARE
from motes.particles.far.pulls import gap_squared
from motes.particles.far.tree import Tree, new_forest
from motes.particles.vectors import vector_at

_OUTLINE_SHARE = 32  # a box of a rank's outline holds no more than one in so many of its bodies, or a group


@helper
def _is_opened(cells: Flat, at: int, boxes: Flat, count: int) -> bool:
    centre, within_2 = vector_at(cells, at), ROUNDING_MARGIN * cells[at + OPENS_WITHIN_2]
    for box in range(0, BOUNDS * count, BOUNDS):
        if not gap_squared(centre, vector_at(boxes, box + LOW), vector_at(boxes, box + HIGH)) > within_2:
            return True
    return False


@helper
def _copy_cell(tree: Forest, cell: int, part: Forest, place: int, following: int) -> None:
    for word in range(CELL):
        part.links[CELL * place + word] = tree.links[CELL * cell + word]
    part.links[CELL * place + NEXT] = following


@kernel(cpu_only=True)
def _prune(box_count: int, tree: Forest, boxes: Flat, part: Forest, sizes: Flat) -> None:
    """Copy what a body within any box could open. The one index is the number of boxes."""
    _copy_cell(tree, 0, part, 0, END)
    cell, cells, stars, links = 0, 1, 0, part.links
    while cell < cells:
        at = CELL * cell
        child, first = links[at + CHILD], links[at + FIRST]
        if not _is_opened(part.cells, at, boxes, box_count):
            part.cells[at + OPENS_WITHIN_2], links[at + CHILD], links[at + COUNT] = -1.0, 0, 0
            links[at + FIRST] = 0
        elif child:
            _copy_cell(tree, child, part, cells, cells + 1)
            _copy_cell(tree, child + 1, part, cells + 1, links[at + NEXT])
            links[at + CHILD], cells = cells, cells + 2
        else:
            for word in range(4 * links[at + COUNT]):
                part.points[4 * stars + word] = tree.points[4 * first + word]
            links[at + FIRST], stars = stars, stars + links[at + COUNT]
        cell += 1
    sizes[0], sizes[1] = cells, stars


def _outline(links: NDArray[np.int32], bounds: NDArray[np.float32]) -> NDArray[np.float32]:
    """Some dozens of boxes, such that each group lies within one."""
    counts, children = links.reshape(-1, CELL)[:, COUNT], links.reshape(-1, CELL)[:, CHILD]
    large = counts > max(GROUP, counts[0] // _OUTLINE_SHARE)
    below = np.concatenate([[0], children[large], children[large] + 1])
    return bounds.reshape(-1, BOUNDS)[below[~large[below]]]  # type: ignore[no-any-return]


def _joined(parcels: Sequence[Bytes]) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The cells and points of one forest. A parcel has its number of cells, the cells, and the points."""
    trees, points, cell_count, point_count = [], [], 0, 0
    for parcel in parcels:
        words = parcel.view(np.int32)
        links = words[1 : 1 + CELL * words[0]].reshape(-1, CELL)
        following = END if parcel is parcels[-1] else cell_count + len(links)
        links[:, NEXT] = np.where(links[:, NEXT] == END, following, links[:, NEXT] + cell_count)
        links[:, CHILD] += cell_count * (links[:, CHILD] > 0)
        links[:, FIRST] += point_count
        trees.append(links.reshape(-1))
        points.append(words[1 + links.size :].view(np.float32))
        cell_count, point_count = cell_count + len(links), point_count + points[-1].size // 4
    return np.concatenate(trees), np.concatenate([*points, np.zeros(4 * SPARE, np.float32)])


class Essential:
    def __init__(self, ranks: Communicator, device: Device) -> None:
        self._ranks, self._device, host = ranks, device, device.host
        self.forest = new_forest(device)
        self._own, self._part, self._boxes = new_forest(host), new_forest(host), host.growing(np.float32)
        self._sizes = np.zeros(2, np.int32)
        self._prune = host.bind(_prune, self._own, self._boxes, self._part, self._sizes)

    def _parcel(self, boxes: NDArray[np.float32]) -> Bytes:
        if not boxes.size or not self._own.links.values.size:
            return np.zeros(0, np.uint8)
        self._boxes.replace(boxes.reshape(-1))
        self._prune(1, len(boxes))
        cells, stars = self._sizes.tolist()
        pieces = (
            self._sizes[:1],
            self._part.links.values[: CELL * cells],
            self._part.points.values[: 4 * stars],
        )
        return np.concatenate([piece.view(np.uint8) for piece in pieces])

    def exchange(self, stars: Tree, tracers: Tree) -> bool:
        """Fill the forest. False if it is empty."""
        download = self._device.download
        boxes, lines = [np.zeros((0, BOUNDS), np.float32)], {}
        for tree in (stars, tracers):
            lines[tree] = download(tree.forest.links.values[: CELL * tree.cell_count])
            if tree.cell_count:
                boxes.append(_outline(lines[tree], download(tree.bounds.values[: BOUNDS * tree.cell_count])))
        self._own.links.replace(lines[stars])
        self._own.points.replace(download(stars.forest.points.values[: 4 * stars.points.count]))
        self._part.links.reserve(lines[stars].size)
        self._part.points.reserve(4 * stars.points.count)
        outlines = enumerate(self._ranks.allgather(np.concatenate(boxes)))
        sends = {rank: self._parcel(outline) for rank, outline in outlines if rank != self._ranks.rank}
        received = self._ranks.trade(sends, fresh_bytes)
        if not (parcels := [received[rank] for rank in sorted(received) if received[rank].size]):
            return False
        links, points = _joined(parcels)
        self.forest.links.replace(self._device.upload(links))
        self.forest.points.replace(self._device.upload(points))
        return True
