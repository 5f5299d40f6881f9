"""One step of a clump: leapfrogs of more and more substeps, extrapolated to none (Bulirsch and Stoer)."""

from __future__ import annotations

from math import inf, sqrt

from motes.backend.marks import helper, routine
from motes.particles.close.clump import (
    BINDING,
    CHANGE,
    COLUMNS,
    EDGE_V,
    EDGE_X,
    ELAPSED,
    MASS,
    PARENT,
    START,
    STATE,
    TABLE,
    Clump,
    edge,
    member,
)
from motes.particles.close.group import TOLERANCE, softened
from motes.particles.close.regular import leapfrog
from motes.particles.close.vectors import square
from motes.particles.vectors import vector_at

_SUBSTEPS = (1, 2, 3, 4, 6, 8, 12, 16)
_AIM = 5  # the column in which a step should converge


@helper
def _add_column(clump: Clump, column: int) -> None:
    """Neville's scheme. It leaves the best value as the state, and its last correction in CHANGE."""
    reals, length = clump.reals, edge(clump.members)
    for order in range(column):
        factor = 1.0 / ((_SUBSTEPS[column] / _SUBSTEPS[column - 1 - order]) ** 2 - 1.0)
        for at in range(length):
            value = reals[at]
            reals[CHANGE + at] = (value - reals[TABLE + order * STATE + at]) * factor
            reals[TABLE + order * STATE + at], reals[at] = value, value + reals[CHANGE + at]
    for at in range(length):
        reals[TABLE + column * STATE + at] = reals[at]


@helper
def _error(clump: Clump) -> float:
    """Of the time and of every edge, each relative to its own size. NaN gives infinity."""
    reals = clump.reals
    total = (reals[CHANGE + ELAPSED] / reals[ELAPSED]) ** 2
    for i in range(1, clump.members):
        squared = softened(clump.group, square(vector_at(reals, edge(i) + EDGE_X)))
        mass = reals[member(i) + MASS] + reals[member(clump.links[PARENT + i]) + MASS]
        speed = square(vector_at(reals, edge(i) + EDGE_V)) + mass / sqrt(squared)
        total += square(vector_at(reals, CHANGE + edge(i) + EDGE_X)) / squared
        total += square(vector_at(reals, CHANGE + edge(i) + EDGE_V)) / speed
    return sqrt(total) if total < inf and abs(reals[BINDING]) < inf else inf


@helper
def _copy_state(clump: Clump, source: int, target: int) -> None:
    for at in range(edge(clump.members)):
        clump.reals[target + at] = clump.reals[source + at]


@routine
def extrapolate(clump: Clump, step: float, is_time: bool) -> float:
    """Gives the factor for the next step's length, or 0 if this one was too long and has been undone."""
    clump.reals[ELAPSED] = 0.0
    _copy_state(clump, 0, START)
    for column in range(COLUMNS):
        leapfrog(clump, step, _SUBSTEPS[column], is_time)
        _add_column(clump, column)
        if column > 0:
            error = _error(clump) / clump.group.settings[TOLERANCE]
            if error <= 1.0 and clump.reals[ELAPSED] * step > 0.0:
                longer = 0.9 * max(error, 1e-12) ** (-1.0 / (2 * column + 1)) * 1.5 ** (_AIM - column)
                return min(max(longer, 0.5), 4.0)
            is_hopeless = column > 2 and error > 3e3 ** (COLUMNS - 1 - column)
            if is_hopeless:
                break
        _copy_state(clump, START, 0)
    _copy_state(clump, START, 0)
    return 0.0
