"""A group of bodies while it is made. It is cut into the same pieces on any number of ranks, which deal them
out, so neither random numbers nor sums depend on the ranks.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motes.comm.communicator import Communicator
from motes.particles.bodies import two_sum
from motes.particles.models.spheres import Array
from motes.particles.sampling import stream_key

PIECE = 4096  # bodies; an even number, so that a binary stays in one piece
MASS, POSITION, VELOCITY = 0, slice(1, 4), slice(4, 7)

Indices = NDArray[np.int64]


@dataclass
class Piece:
    key: tuple[object, ...]  # which names its random numbers
    numbers: Indices  # of its bodies within their group
    table: Array  # G m, the position, and the velocity in lengths per time
    fine: Array  # what rounding took from the positions
    pairs: Indices  # the rows that form a binary with the next row

    @classmethod
    def of(cls, key: tuple[object, ...], numbers: Indices, table: Array) -> Piece:
        return cls(key, numbers, table, np.zeros((len(table), 3)), np.zeros(0, np.int64))

    @property
    def masses(self) -> Array:
        return self.table[:, MASS]

    def random(self, use: str) -> np.random.Generator:
        return np.random.Generator(np.random.Philox(key=stream_key(0, *self.key, use)))

    def shift(self, position: ArrayLike, velocity: ArrayLike, rows: Indices | slice = slice(None)) -> None:
        """Positions lose nothing."""
        old, step = self.table[rows, POSITION], self.fine[rows] + np.asarray(position)
        self.table[rows, POSITION], self.fine[rows] = two_sum(old, step)
        self.table[rows, VELOCITY] += np.asarray(velocity)

    def binaries(self) -> Array:
        """A table of their centres of mass."""
        first, second = self.table[self.pairs], self.table[self.pairs + 1]
        mass = first[:, :1] + second[:, :1]
        return np.hstack([mass, (first + (second - first) * second[:, :1] / mass)[:, 1:]])

    def systems(self) -> Array:
        """A table of its stars, with each binary as one body."""
        table = self.table.copy()
        table[self.pairs] = self.binaries()
        table[self.pairs + 1, MASS] = 0
        return table[table[:, MASS] > 0]


def own_pieces(ranks: Communicator, count: int) -> Iterable[tuple[int, Indices]]:
    """The index and the bodies' numbers of each piece that this rank makes."""
    for index in range(ranks.rank, -(-count // PIECE), ranks.size):
        yield index, np.arange(index * PIECE, min(count, (index + 1) * PIECE))


def total(ranks: Communicator, terms: Sequence[ArrayLike], width: int = 1) -> Array:
    """The sum of all ranks' terms, of `width` numbers each. It is exact, so their order does not matter."""
    everyone = np.concatenate(ranks.allgather(np.array(terms, np.float64).reshape(-1, width)))
    return np.array([math.fsum(column) for column in everyone.T])
