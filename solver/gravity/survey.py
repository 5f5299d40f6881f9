"""The shape of the cluster, as the history records it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from motes.comm.communicator import Communicator
from motes.deck.gravity import GravityDeck, Group
from motes.particles.bodies import BIRTH_MASS, ESCAPED, GROUP, MASS, POSITION, Bodies, Rows
from motes.solver.gravity.core import Core, distances
from motes.solver.gravity.quantiles import Series, quantiles, whole_weights
from motes.solver.gravity.ties import Indices

_RADII = {"half_mass_radius": 50} | {f"radius_{percent}": percent for percent in (1, 10, 25, 75, 90)}
_DEFAULT_BINS = 4
_ROUNDING = 1e-12  # a mass has been multiplied by G, and so may miss the edge that it was given on


def mass_bins(deck: GravityDeck, ranks: Communicator, stars: Bodies) -> list[float]:
    """The edges in the deck's units: its own, or even in the logarithm. Equal masses have none."""
    if deck.output.history.mass_bins is not None:
        return list(deck.output.history.mass_bins)
    masses = stars.column(BIRTH_MASS) / deck.unit_system.G
    heaviest, lightest = ranks.max([masses.max(initial=0.0), -masses.min(initial=math.inf)]) * (1, -1)
    if heaviest <= lightest * (1 + _ROUNDING):
        return []
    return [float(edge) for edge in np.geomspace(lightest, heaviest, _DEFAULT_BINS + 1)]


def columns(
    deck: GravityDeck,
    ranks: Communicator,
    stars: Bodies,
    tracers: Bodies,
    core: Core,
    mass_bins: Sequence[float],
    escaped: Sequence[int],
) -> dict[str, float]:
    """Masses and radii are of the bodies that have not escaped. `escaped` is `Escapers.counts`."""
    groups, unit = len(deck.bodies), deck.unit_system.G
    star_rows, radii = _outwards(stars, core)
    masses, star_groups = stars.column(MASS)[star_rows], stars.column(GROUP)[star_rows]
    tracer_rows, tracer_radii = _outwards(tracers, core)
    weights = whole_weights(ranks, masses)
    births = stars.column(BIRTH_MASS)[star_rows] if mass_bins else masses
    edges = [edge * unit * (1 - _ROUNDING) for edge in mass_bins[:-1]]
    edges += [edge * unit * (1 + _ROUNDING) for edge in mass_bins[-1:]]
    in_bins = [(low <= births) & (births < high) for low, high in pairwise(edges)]

    in_groups = [star_groups == number for number in range(groups)]
    counts = ranks.sum(_count_by_group(stars, groups) + _count_by_group(tracers, groups)).tolist()
    totals = ranks.sum([masses[members].sum() / unit for members in in_groups]).tolist()
    row = {"core_radius": core.radius, "core_density": core.density / unit}
    row |= dict(zip(("centre_x", "centre_y", "centre_z"), core.centre.tolist(), strict=True))
    series, labels, percents = [], [], tuple(_RADII.values())
    for number, (name, group) in enumerate(deck.bodies.items()):
        members, own = in_groups[number], [f"{name}_{label}" for label in _RADII]
        if totals[number]:
            series.append(Series(radii[members], weights[members], percents))
        else:
            light = tracer_radii[tracers.column(GROUP)[tracer_rows] == number]
            series.append(Series(light, np.ones(len(light), np.int64), percents))
        for index, in_bin in enumerate(in_bins if _may_have_mass(group) else ()):
            chosen = np.flatnonzero(members & in_bin)
            series.append(Series(radii[chosen], weights[chosen], (50,)))
            own.append(f"{name}_bin{index}_half_mass_radius")
        row[f"{name}_count"], row[f"{name}_escaped"] = counts[number], escaped[number]
        row[f"{name}_mass"] = totals[number]
        row |= dict.fromkeys(own, 0.0)
        labels += own
    found = (radius for some in quantiles(ranks, series) for radius in some)
    return row | dict(zip(labels, found, strict=True))


def _may_have_mass(group: Group) -> bool:
    """By the deck alone, so that the columns stay the same when a group has left."""
    return group.mass > 0 if group.mass is not None else not group.around


def _count_by_group(bodies: Bodies, groups: int) -> Indices:
    if groups == 1:
        return np.array([len(bodies)])
    return np.bincount(bodies.column(GROUP).astype(np.int64), minlength=groups)


def _outwards(bodies: Bodies, core: Core) -> tuple[Indices, Rows]:
    """The rows that have not escaped, from the centre out, and their distances from it."""
    if not len(bodies):
        return np.zeros(0, np.int64), np.zeros(0)
    rows = (bodies.column(ESCAPED) == 0).nonzero()[0]
    radii = distances(bodies.vectors(POSITION), core.centre)[rows]
    order = radii.argsort()
    return rows[order], radii[order]
