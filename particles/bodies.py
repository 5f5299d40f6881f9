"""A rank's gravitating or massless bodies: one row of float64 for each, on the host.

Lengths and times are the deck's. A mass is stored as G m, and a velocity in lengths per time.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.backend import memory
from motes.backend.marks import Number, formula, helper

Rows = NDArray[np.float64]

# Where each column begins in a row. Whole numbers are exact up to 2**53.
POSITION, MASS, VELOCITY, ID = 0, 3, 4, 7
FINE = 8  # what rounding took from the position, so that a binary is as exact anywhere as at the origin
GROUP = 11  # its number among the deck's groups
FAR = 12  # acceleration and potential from all stars, with short distances raised to a floor
NEAR = 16  # what close neighbours add to those, for the kick and for the energy
OUTSIDE = 20  # acceleration by tides and formulas
ORBIT = 23  # the part of the velocity that only goes round a tight binary or multiple
STRAY = 26  # how far it may stray from a straight line in a step
TIE = 27  # the smallest id in its binary or multiple, or its own
BIRTH_MASS = 28  # above MASS once it is a remnant
ESCAPED = 29  # 1 once it has been recorded as an escaper
WIDTH = 30


@formula
def two_sum(a: Number, b: Number) -> tuple[Number, Number]:
    """The rounded sum, and exactly what the rounding took, by Knuth's method."""
    total = a + b
    taken = total - a
    return total, (a - (total - taken)) + (b - taken)


@helper
def own_radius(mass: float, radius: float, mean_mass: float) -> float:
    """The changeover radius of one body. A heavy one reaches as far as its tide is as strong."""
    return radius * math.pow(mass / mean_mass, 1.0 / 3.0) if mass > mean_mass else radius


def new_rows(ids: Any, group: int, masses: Any, positions: Any, velocities: Any) -> Rows:
    rows = np.zeros((len(ids), WIDTH))
    rows[:, ID] = rows[:, TIE] = ids
    rows[:, MASS] = rows[:, BIRTH_MASS] = masses
    rows[:, GROUP] = group
    rows[:, POSITION : POSITION + 3], rows[:, VELOCITY : VELOCITY + 3] = positions, velocities
    return rows


class Bodies:
    """Stars and massless bodies have a table each, so that the stars' order and sums never depend on both."""

    def __init__(self, rows: Rows | None = None) -> None:
        self.table = memory.GrowingArray(memory.zeros, np.float64)  # for kernels, which follow its growth
        self.rows: Rows = np.zeros((0, WIDTH))
        if rows is not None:
            self.replace(rows)

    def __len__(self) -> int:
        return len(self.rows)

    def replace(self, rows: Rows) -> None:
        """Views of the earlier rows are void afterwards."""
        self.table.reserve(rows.size)
        self.rows = self.table.values[: rows.size].reshape(-1, WIDTH)
        self.rows[:] = rows

    def adopt(self, rows: Rows) -> None:
        """As `replace`, but keeps their memory instead of copying it."""
        self.table.replace(rows.reshape(-1))
        self.rows = self.table.values.reshape(-1, WIDTH)

    def column(self, at: int) -> Rows:
        return self.rows[:, at]

    def vectors(self, at: int) -> Rows:
        """A view, indexed [body, axis]."""
        return self.rows[:, at : at + 3]
