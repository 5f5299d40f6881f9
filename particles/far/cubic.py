"""A smooth field within a box, as the cubic that best fits its values at a few nodes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import combinations_with_replacement, product
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.backend.lanes import Lanes
from motes.backend.trace import Trace
from motes.backend.vocabulary import at_least

NODES = 32
_FACTORS = list(combinations_with_replacement(range(4), 3))  # of each term, among 1, x, y and z
_THINNEST = 1e-30  # so that a flat box divides no 0 by 0


def _terms(one: Any, place: Sequence[Any]) -> list[Any]:
    return [reduce(mul, ((one, *place)[factor] for factor in factors)) for factors in _FACTORS]


def _nodes() -> NDArray[np.float64]:
    """From -1 to 1, indexed [axis, node]: the black squares of a 4³ board of Chebyshev's points."""
    ticks = np.polynomial.chebyshev.chebpts1(4)
    return ticks[[node for node in product(range(4), repeat=3) if sum(node) % 2]].T


class Cubic:
    """Of four sums, which are added up at the nodes, a vector of them at a time."""

    def __init__(self, trace: Trace, low: Sequence[Lanes], high: Sequence[Lanes]) -> None:
        self._trace = trace
        self._half = [0.5 * (end - start) for start, end in zip(low, high, strict=True)]
        self._middle = [start + half for start, half in zip(low, self._half, strict=True)]
        self._nodes, self._sums = trace.local(3 * NODES, np.float32), trace.local(4 * NODES, np.float32)
        self._sums[0] = trace.constant([0] * 4 * NODES, np.float32)
        for axis, ticks in enumerate(_nodes()):
            self._nodes[NODES * axis] = self._middle[axis] + self._half[axis] * trace.constant(
                ticks.tolist(), np.float32
            )
        self._weights = trace.local(4 * len(_FACTORS), np.float32)

    def nodes(self, first: Lanes) -> list[Lanes]:
        return [self._nodes.load(NODES * axis + first, self._trace.width) for axis in range(3)]

    def add(self, first: Lanes, sums: Sequence[Lanes]) -> None:
        for part, value in enumerate(sums):
            self._sums.add(NODES * part + first, value)

    def fit(self) -> None:
        trace, shares = self._trace, np.linalg.pinv(np.array(_terms(np.ones(NODES), list(_nodes()))))
        for part in trace.range(0, 4):
            first, *rest = (
                self._sums[NODES * part + node] * trace.constant(share.tolist(), np.float32)
                for node, share in enumerate(shares)
            )
            self._weights[len(_FACTORS) * part] = sum(rest, first)

    def at(self, position: Sequence[Lanes]) -> list[Any]:
        """The four sums, once they are fitted."""
        place = [
            (position[axis] - self._middle[axis]) / at_least(self._half[axis], _THINNEST) for axis in range(3)
        ]
        terms = _terms(1.0, place)
        return [
            sum(self._weights[len(terms) * part + number] * term for number, term in enumerate(terms))
            for part in range(4)
        ]
