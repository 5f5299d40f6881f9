"""One box of cells for each rank, by recursive bisection.

All the boxes of one level are cut at once, so a cost that is spread over the ranks takes one sum per level.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.comm.boxes import Box, Boxes
from motes.comm.runs import Integers, members_of, starts_of

THINNEST = 2  # cells across a domain, along an axis that is split

# For some boxes and an axis, the particles in each layer of cells across it, box after box.
Layers = Callable[[Boxes, int], NDArray[Any]]
# For some boxes and the share of each that is wanted below its cut: the axes to cut, and the cells below.
_Cutter = Callable[[Boxes, NDArray[np.float64]], tuple[Integers, Integers]]


def _capacity(shapes: Integers) -> Integers:
    # In floats, since the grid may be absurdly large.
    product = np.maximum(shapes // THINNEST, 1).prod(axis=-1, dtype=float)
    return np.array(np.minimum(product, 2.0**61), np.int64)


def most_ranks(box: Box) -> int:
    return int(_capacity(np.array(box.shape)))


def _by_cells(boxes: Boxes, share: NDArray[np.float64]) -> tuple[Integers, Integers]:
    return boxes.shapes.argmax(axis=1), np.rint(boxes.shapes.max(axis=1) * share).astype(np.int64)


def _by_cost(layers: Layers, cell_cost: float) -> _Cutter:
    def along(boxes: Boxes, share: NDArray[np.float64], axis: int) -> tuple[NDArray[np.float64], Integers]:
        lengths = boxes.shapes[:, axis]
        (owner, cells), first = members_of(lengths), starts_of(lengths)[:-1]
        cost = layers(boxes, axis) + cell_cost * (boxes.shapes.prod(axis=1, dtype=float) / lengths)[owner]
        cost = cost / np.add.reduceat(cost, first)[owner]
        before = np.cumsum(cost) - cost
        below = before - before[first][owner]
        # The layer at a cut stands for what must cross it, so that compact boxes win among even ones.
        score = np.maximum(below / share[owner], (1 - below) / (1 - share[owner]))
        score += (cost + np.roll(cost, 1)) / 2
        score[np.minimum(cells, lengths[owner] - cells) < THINNEST] = np.inf
        best = np.lexsort((score.round(9), owner))[first]
        return score[best].round(9), cells[best]

    def cut(boxes: Boxes, share: NDArray[np.float64]) -> tuple[Integers, Integers]:
        scores, cells = zip(
            *(along(boxes, share, axis) for axis in range(boxes.shapes.shape[1])), strict=True
        )
        axes = np.argmin(scores, axis=0)
        return axes, np.array(cells)[axes, np.arange(len(boxes))]

    return cut


def _halves(boxes: Boxes, ranks: Integers, cut: _Cutter) -> tuple[Boxes, Boxes, Integers]:
    """The parts below and above each cut, and the ranks below, such that every part can take its ranks."""
    axes, cells = cut(boxes, (ranks // 2) / ranks)
    at = np.arange(len(boxes)), axes

    def split(cells: Integers) -> tuple[Boxes, Boxes]:
        below, above = Boxes(boxes.lower, boxes.upper.copy()), Boxes(boxes.lower.copy(), boxes.upper)
        below.upper[at] = above.lower[at] = boxes.lower[at] + cells
        return below, above

    cells = cells.clip(THINNEST, boxes.shapes[at] - THINNEST)
    tight = sum(_capacity(part.shapes) for part in split(cells)) < ranks
    below, above = split(cells - tight * (cells % THINNEST))
    return below, above, (ranks // 2).clip(ranks - _capacity(above.shapes), _capacity(below.shapes))


def bisect(box: Box, ranks: int, layers: Layers | None = None, cell_cost: float = 1.0) -> Boxes:
    """Boxes that tile the box, for any count up to `most_ranks`, of nearly equal cost.

    A particle costs one, and a cell `cell_cost`, which is positive. Without `layers` there are no particles.
    """
    assert 1 <= ranks <= most_ranks(box)
    cut = _by_cells if layers is None else _by_cost(layers, cell_cost)
    # A group of ranks keeps its box in the row of its first.
    result = Boxes(np.tile(box.lower, (ranks, 1)), np.tile(box.upper, (ranks, 1)))
    group = np.zeros(ranks, np.int64)
    group[0] = ranks
    while (firsts := np.flatnonzero(group > 1)).size:
        below, above, ranks_below = _halves(result.select(firsts), group[firsts], cut)
        seconds = firsts + ranks_below
        result.upper[firsts], result.lower[seconds], result.upper[seconds] = (
            below.upper,
            above.lower,
            above.upper,
        )
        group[seconds], group[firsts] = group[firsts] - ranks_below, ranks_below
    return result


def layers_of(counts: NDArray[Any], held: Box) -> Layers:
    """For an array of counts that holds some of the cells. Summed over the ranks, it serves `bisect`."""

    def layers(boxes: Boxes, axis: int) -> NDArray[Any]:
        lengths = boxes.shapes[:, axis]
        first, result = starts_of(lengths)[:-1] - boxes.lower[:, axis], np.zeros(lengths.sum(), counts.dtype)
        for number in np.flatnonzero(boxes.overlap(held)):
            part, across = boxes[number] & held, tuple(other for other in range(counts.ndim) if other != axis)
            span = slice(first[number] + part.lower[axis], first[number] + part.upper[axis])
            result[span] = counts[part.slices_in(held)].sum(axis=across)
        return result

    return layers


def pencils(box: Box, ranks: int, whole_axis: int) -> Boxes:
    """Boxes that each span one axis, as transforms along it need. Ranks left over get empty ones."""
    section = box.cut(whole_axis, 0, 1)
    used = bisect(section, min(ranks, most_ranks(section)))
    used.lower[:, whole_axis], used.upper[:, whole_axis] = box.lower[whole_axis], box.upper[whole_axis]
    return Boxes(*(np.pad(corner, ((0, ranks - len(used)), (0, 0))) for corner in (used.lower, used.upper)))
