"""The density centre and the core of a cluster, after Casertano and Hut (1985)."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.comm.communicator import Communicator
from motes.particles.bodies import ESCAPED, ID, MASS, ORBIT, POSITION, VELOCITY, Bodies, Rows
from motes.particles.sampling import stream_key, uniform
from motes.solver.gravity.ties import Indices, led

_NEIGHBOURS = 6
_FEW = 20  # up to this many bodies have no core to speak of
_SAMPLE = 16384  # the most that a rank gathers, on average
_ZOOM = 4.0  # core radii that a closer look takes in
_OUTSKIRTS = 2.0  # median distances, beyond which bodies have no weight
_RUNAWAY = 4.0  # median speeds, which are 6 deviations of a Maxwellian
SPHERE = 4 * math.pi / 3
_LOTS = stream_key(0, "core")


class Core(NamedTuple):
    centre: Rows
    velocity: Rows
    radius: float
    density: float  # of G m
    speed: float  # the dispersion in three dimensions
    number_density: float


def distances(points: Rows, centre: Rows) -> Rows:
    # By columns, which is three times as fast as by rows of three.
    apart = np.subtract(points.T, centre[:, None], order="C")
    lengths: Rows = np.sqrt(np.add.reduce(np.square(apart, out=apart)))
    return lengths


def find_core(ranks: Communicator, stars: Bodies) -> Core:
    """Of the stars that have not escaped. A binary or multiple counts as one body.

    Of a large cluster a sample is taken, by id. If that shows a small core, a denser one is taken around it.
    """
    members = stars.column(ESCAPED) == 0
    if not ranks.sum(np.count_nonzero(members)):
        members[:] = True
    tied = led(stars, stars)
    leading = members.copy()
    leading[tied[0]] = False
    rows = np.flatnonzero(leading)
    count = int(ranks.sum(len(rows)))
    masses = stars.column(MASS)[members]
    if count <= _FEW or ranks.max(masses.max(initial=0.0)) > ranks.sum(masses.sum()) / 2:
        return _around_the_centre_of_mass(ranks, stars, np.flatnonzero(members))
    while True:
        share = min(1.0, _SAMPLE / count)
        ids = stars.column(ID)
        chosen = rows if share == 1 else rows[uniform(_LOTS, ids[rows]) < share]  # type: ignore[arg-type]
        core = _weighted_by_density(_everywhere(ranks, _merged(stars, chosen, *tied)), share)
        if share == 1:
            return core
        rows = rows[distances(stars.vectors(POSITION), core.centre)[rows] < _ZOOM * core.radius]
        count, before = int(ranks.sum(len(rows))), count
        if not _FEW < count < before / 2:
            return core


def _around_the_centre_of_mass(ranks: Communicator, stars: Bodies, rows: Indices) -> Core:
    """For few bodies, or those of one dominant star. Of many, that star and a sample stand for all."""
    masses = stars.column(MASS)[rows]
    count, mass = ranks.sum([len(rows), masses.sum()])
    share = min(1.0, _SAMPLE / max(count, 1))
    is_heavy = masses > mass / 2
    chosen = is_heavy | (uniform(_LOTS, stars.column(ID)[rows]) < share)  # type: ignore[arg-type]
    summaries = _summaries(stars, rows[chosen])
    summaries[is_heavy[chosen], MASS] *= share
    return _centre_of_mass(_everywhere(ranks, summaries), share)


def bulk_velocity(ranks: Communicator, stars: Bodies) -> Rows:
    """That of the centre of mass of the stars that have not escaped."""
    masses = stars.column(MASS) * (stars.column(ESCAPED) == 0)
    sums: Rows = ranks.sum([*np.einsum("i,ij->j", masses, stars.vectors(VELOCITY)), masses.sum()])
    return sums[:3] / (float(sums[3]) or 1.0)


def _summaries(stars: Bodies, rows: Indices) -> Rows:
    """The columns up to ID, with the velocity of each star's binary or multiple."""
    summaries = stars.rows[rows, : ID + 1]
    summaries[:, VELOCITY : VELOCITY + 3] -= stars.rows[rows, ORBIT : ORBIT + 3]
    return summaries


def _merged(stars: Bodies, rows: Indices, followers: Indices, leaders: Indices) -> Rows:
    """Summaries of some rows, each with its followers' mass and at their common centre."""
    summaries = _summaries(stars, rows)
    counted = np.isin(leaders, rows)
    followers, places = followers[counted], np.searchsorted(rows, leaders[counted])
    masses, positions = stars.rows[followers, MASS], summaries[:, POSITION : POSITION + 3]
    np.add.at(summaries[:, MASS], places, masses)
    offsets = stars.vectors(POSITION)[followers] - positions[places]
    np.add.at(positions, places, offsets * (masses / summaries[places, MASS])[:, None])
    return summaries


def _everywhere(ranks: Communicator, summaries: Rows) -> Rows:
    """Those of all ranks, in an order that does not depend on who held them."""
    joined = np.concatenate(ranks.allgather(summaries))
    return joined[np.argsort(joined[:, ID])]


def _mean(values: Rows, weights: Rows) -> Rows:
    """Along the first axis. Not by BLAS, whose sums depend on its threads."""
    mean: Rows = np.einsum("i,i...->...", weights, values) / weights.sum()
    return mean


def _mean_and_spread(vectors: Rows, weights: Rows) -> tuple[Rows, float]:
    mean = _mean(vectors, weights)
    return mean, math.sqrt(_mean(distances(vectors, mean) ** 2, weights))


def _near_the_median(vectors: Rows, reach: float) -> NDArray[np.bool_]:
    """Within so many median distances of it."""
    apart = distances(vectors, np.median(vectors, axis=0))
    return apart <= reach * float(np.median(apart))


def _centre_of_mass(bodies: Rows, share: float = 1.0) -> Core:
    if not len(bodies):
        return Core(np.zeros(3), np.zeros(3), 0.0, 0.0, 0.0, 0.0)
    positions, masses = bodies[:, POSITION : POSITION + 3], bodies[:, MASS]
    # About one of them, so that a lone star has a radius of exactly 0.
    offset, radius = _mean_and_spread(positions - positions[0], masses)
    velocity, speed = _mean_and_spread(bodies[:, VELOCITY : VELOCITY + 3], masses)
    # The radius alone would be that of a dominant star's wobble.
    extent = max(radius, float(np.median(distances(positions, positions[0] + offset))))
    each = 1 / (share * SPHERE * extent**3) if extent else 0.0
    return Core(
        positions[0] + offset, velocity, radius, float(masses.sum()) * each, speed, len(bodies) * each
    )


def _weighted_by_density(bodies: Rows, share: float) -> Core:
    """A body's density is the mass of its five nearest neighbours in the sphere that reaches the sixth."""
    if len(bodies) <= _NEIGHBOURS or not np.isfinite(bodies).all():
        return _centre_of_mass(bodies, share)
    from scipy.spatial import KDTree

    masses, positions = bodies[:, MASS], bodies[:, POSITION : POSITION + 3]
    tree = KDTree(positions)
    # The weights alone would let a small clump drag the centre, if it were far enough away.
    order = tree.indices  # searches are faster in this order
    bodies = bodies[order[_near_the_median(positions, _OUTSKIRTS)[order]]]
    positions, velocities = bodies[:, POSITION : POSITION + 3], bodies[:, VELOCITY : VELOCITY + 3]
    reach, nearest = tree.query(positions, _NEIGHBOURS + 1)
    volumes = share * SPHERE * reach[:, -1] ** 3
    volumes[volumes == 0] = np.inf  # softened bodies may coincide
    densities = masses[nearest[:, 1:-1]].sum(axis=1) / volumes
    # One kicked remnant would outweigh the whole core's dispersion.
    settled = _near_the_median(velocities, _RUNAWAY)
    if not densities[settled].any():
        return _centre_of_mass(bodies, share)
    weights, numbers = densities / densities.max(), (_NEIGHBOURS - 1) / volumes
    centre = _mean(positions, weights)
    radius = math.sqrt(_mean(distances(positions, centre) ** 2, weights**2))
    velocity, speed = _mean_and_spread(velocities, weights * settled)
    return Core(
        centre, velocity, radius, float(_mean(densities, weights)), speed, float(_mean(numbers, numbers))
    )
