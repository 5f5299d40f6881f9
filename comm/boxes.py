"""Boxes of cells, and how those of different ranks meet across periodic walls."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

Index = tuple[int, ...]
_OUT_OF_REACH = 1 << 40


@dataclass(frozen=True)
class Box:
    """The cells from `lower` up to, but without, `upper`."""

    lower: Index
    upper: Index

    @classmethod
    def of_shape(cls, shape: Sequence[int]) -> Box:
        return cls((0,) * len(shape), tuple(shape))

    @property
    def shape(self) -> Index:
        return tuple(max(high - low, 0) for low, high in zip(self.lower, self.upper, strict=True))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def grown(self, below: int, above: int | None = None) -> Box:
        above = below if above is None else above
        return Box(tuple(low - below for low in self.lower), tuple(high + above for high in self.upper))

    def shifted(self, by: Sequence[int]) -> Box:
        lower, upper = (
            tuple(a + b for a, b in zip(end, by, strict=True)) for end in (self.lower, self.upper)
        )
        return Box(lower, upper)

    def __and__(self, other: Box) -> Box:
        return Box(tuple(map(max, self.lower, other.lower)), tuple(map(min, self.upper, other.upper)))

    def cut(self, axis: int, start: int, stop: int) -> Box:
        """This box with other ends along one axis."""
        lower, upper = list(self.lower), list(self.upper)
        lower[axis], upper[axis] = start, stop
        return Box(tuple(lower), tuple(upper))

    def slices_in(self, outer: Box) -> tuple[slice, ...]:
        """Where this box lies in an array that holds `outer`."""
        ends = zip(self.lower, self.upper, outer.lower, strict=True)
        return tuple(slice(low - start, high - start) for low, high, start in ends)


@dataclass(frozen=True, eq=False)
class Boxes:
    """Many boxes, usually one for each rank, as corners indexed [box, axis]."""

    lower: NDArray[np.int64]
    upper: NDArray[np.int64]

    @classmethod
    def of(cls, boxes: Sequence[Box]) -> Boxes:
        return cls(np.array([box.lower for box in boxes]), np.array([box.upper for box in boxes]))

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, number: SupportsIndex) -> Box:
        return Box(tuple(self.lower[number].tolist()), tuple(self.upper[number].tolist()))

    def __iter__(self) -> Iterator[Box]:
        return map(self.__getitem__, range(len(self)))

    @property
    def shapes(self) -> NDArray[np.int64]:
        return self.upper - self.lower

    def select(self, numbers: Sequence[int] | NDArray[np.intp]) -> Boxes:
        chosen = np.asarray(numbers, np.intp)
        return Boxes(self.lower[chosen], self.upper[chosen])

    def grown(self, layers: int) -> Boxes:
        return Boxes(self.lower - layers, self.upper + layers)

    def within(self, box: Box) -> Boxes:
        """The part of each that lies in a box. One that has none is empty along every axis."""
        lower, upper = np.maximum(self.lower, box.lower), np.minimum(self.upper, box.upper)
        return Boxes(lower, np.where(self.overlap(box)[:, None], upper, lower))

    def overlap(self, box: Box) -> NDArray[np.bool_]:
        return np.array((np.maximum(self.lower, box.lower) < np.minimum(self.upper, box.upper)).all(axis=1))

    def sum_layers(self, layers: NDArray[Any]) -> NDArray[Any]:
        """A total for each box, from a value for each of its layers across the first axis."""
        return np.add.reduceat(layers, np.cumsum(self.shapes[:, 0]) - self.shapes[:, 0])


def meetings(box: Box, others: Boxes, period: Index) -> Iterator[tuple[int, Index]]:
    """Each (number, shift) for which `others[number].shifted(shift)` overlaps the box, in sorted order.

    Along an axis whose period is 0 there are no images.
    """
    lower, upper, period = others.lower, others.upper, tuple(length or _OUT_OF_REACH for length in period)
    first, stop = (box.lower - upper) // period + 1, -((lower - box.upper) // period)
    for number in np.flatnonzero(((first < stop) & (lower < upper)).all(axis=1) & (box.size > 0)):
        for images in itertools.product(*map(range, first[number], stop[number])):
            yield int(number), tuple(image * length for image, length in zip(images, period, strict=True))
