"""The drifting Maxwell-Jüttner distribution, as a smooth map of uniform numbers.

Three normal numbers give a Maxwellian. Stretching their radius to the same quantile of the relativistic
distribution needs no rejection, so quiet loading stays quiet and the temperature may vary in space.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray

from motes.backend.marks import Flat, Number, Vector, formula, helper
from motes.backend.vocabulary import at_most, sqrt, where
from motes.particles.pushers import lorentz_factor
from motes.particles.sampling import between
from motes.particles.vectors import dot, plus, times

_HEATS, _RADII, _LARGEST_RADIUS = 128, 256, 10.0


@cache
def stretch_table() -> NDArray[np.float64]:
    """w / r at equal quantiles, by [heat, r].

    r is the Maxwellian radius, w = |u| / sqrt(theta (1 + theta)), and heat = theta / (1 + theta). In these
    the ratio is smooth from the cold limit to the ultra-relativistic one.
    """
    log_w, step = np.linspace(np.log(1e-3), np.log(100), 2048, retstep=True)
    w, heat = np.exp(log_w), np.linspace(0, 1, _HEATS + 1)[:, None]
    energy = w**2 / (1 - heat + np.sqrt((1 - heat) ** 2 + heat * w**2))
    density = w**3 * np.exp(-np.minimum(energy, 600))
    below = np.cumsum(density, axis=1) - density / 2 + density[:, :1] * (1 / (3 * step) - 0.5)
    above = np.cumsum(density[:, ::-1], axis=1)[:, ::-1] - density / 2
    odds = np.log(below) - np.log(above)  # resolves both tails
    log_r = np.log(np.maximum(np.linspace(0, _LARGEST_RADIUS, _RADII + 1), 2e-3))
    wanted = np.interp(log_r, log_w, odds[0])
    return np.exp([np.interp(wanted, row, log_w) - log_r for row in odds])


@helper
def thermal_momentum(normals: Vector, theta: Vector, table: Flat) -> Vector:
    """`theta` is T / mc² along each axis. Unequal ones stretch the distribution of their mean."""
    mean = (theta[0] + theta[1] + theta[2]) / 3.0
    heat = at_most(mean / (1.0 + mean), 1.0 - 1e-12) * _HEATS
    radius = at_most(sqrt(dot(normals, normals)) / _LARGEST_RADIUS, 1.0 - 1e-12) * _RADII
    row, column = int(heat), int(radius)
    at = row * (_RADII + 1) + column
    cooler, hotter = between(table, at, radius - column), between(table, at + _RADII + 1, radius - column)
    stretch = (cooler + (heat - row) * (hotter - cooler)) * sqrt(1.0 + mean)
    return times(
        stretch, (normals[0] * sqrt(theta[0]), normals[1] * sqrt(theta[1]), normals[2] * sqrt(theta[2]))
    )


@formula
def boosted(u: Vector, beta: Vector, chance: Number) -> Vector:
    """From the rest frame of a flow to the lab. `chance` is uniform between 0 and 1.

    A volume of the lab holds more of the particles that move with the flow, by 1 + beta·v. Reversing the
    right share of those that move against it gives that weight exactly.
    """
    gamma, flow = lorentz_factor(u), 1.0 / sqrt(1.0 - dot(beta, beta))
    u = times(where(-dot(beta, u) > chance * gamma, -1.0, 1.0), u)
    return plus(u, times(flow * (gamma + flow / (flow + 1.0) * dot(beta, u)), beta))
