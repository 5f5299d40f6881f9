"""The circular and Solov'ev equilibria, sampled onto the spline that every equilibrium has."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from motes.deck.errors import Problem
from motes.deck.expression import Array
from motes.mesh.tokamak.equilibrium import Equilibrium
from motes.mesh.tokamak.flux import Flux, Point

_CELLS = 256
_REACH = 1.2  # in r, so that orbits may leave the plasma and return
_RIM = 1.03  # keeps the last surface off the table's edge


def circular(
    rho_star: float, inverse_aspect_ratio: float, safety_factor: Callable[[Array], Array]
) -> Equilibrium:
    """Concentric circles with the true safety factor q(r), and a constant F."""
    from scipy.interpolate import CubicSpline

    if inverse_aspect_ratio > 0.95:
        fault = "the field of circles grows without limit towards R = 0, so this can be 0.95 at most"
        raise Problem(fault, "inverse_aspect_ratio")
    minor = 1 / rho_star
    major = minor / inverse_aspect_ratio
    radii = np.arange(2048) / 1024
    factors = safety_factor(radii)
    sound = np.isfinite(factors) & (factors * factors[0] > 0)
    if not sound[radii <= 1].all():
        at = np.argmin(sound)
        fault = f"it is {factors[at]:.3g} at r = {radii[at]:.3g}"
        raise Problem(f"q must be finite and keep its sign from r = 0 to 1, but {fault}", "safety_factor")
    # Beyond the plasma the formula holds while it is tame, and the circles keep clear of R = 0.
    room = (1 + 1 / inverse_aspect_ratio) / 2
    tame = (radii <= 1) | (sound & (np.abs(factors) > np.abs(factors[1024]) / 2) & (radii < room))
    last = int(np.argmin(np.append(tame, False))) - 1
    held = np.minimum(np.arange(len(radii)), last)
    slopes = radii / (factors[held] * np.sqrt(1 - (inverse_aspect_ratio * radii[held]) ** 2))
    psi = CubicSpline(radii, minor**2 * slopes).antiderivative()
    reach = min(_REACH, radii[last])
    half = minor * min(reach * _RIM, (reach + 1 / inverse_aspect_ratio) / 2)
    flux = _sampled(
        lambda R, Z: psi(np.hypot(R - major, Z) / minor), (major - half, -half), (major + half, half)
    )
    edge = float(psi(1.0))
    table = np.array([np.sqrt(psi(radii) / edge), radii])
    last_label = float(np.sqrt(psi(reach) / edge))
    circles = Equilibrium(flux, (major, 0.0), edge, minor, minor, _constant(major), last_label)
    # The pitch of a field line goes as 1 / R, which is smooth unless the torus is tight.
    return replace(circles, radius_table=table, rays=128 if inverse_aspect_ratio < 0.5 else circles.rays)


def solovev(
    rho_star: float, inverse_aspect_ratio: float, elongation: float, axis_safety_factor: float
) -> Equilibrium:
    """The edge is the surface whose width on the midplane is two minor radii."""
    if inverse_aspect_ratio > 0.65:
        fault = "the surfaces of a Solov'ev equilibrium open towards R = 0, so this can be 0.65 at most"
        raise Problem(fault, "inverse_aspect_ratio")
    minor = 1 / rho_star
    major = minor / inverse_aspect_ratio

    def psi(R: Array, Z: Array) -> Array:
        shape = (R * Z) ** 2 + elongation**2 * (R**2 - major**2) ** 2 / 4
        return shape / (2 * elongation * axis_safety_factor * major**2)

    # On the midplane, the surface s has R^2 = R0^2 +- s * spread.
    spread = 2 * minor * np.sqrt(major**2 - minor**2)
    room = (1 + major**2 / spread) / 2
    reach = min(_REACH, (1 + room) / 2)
    rim = spread * min(reach * _RIM, room)
    inner, outer = np.sqrt(major**2 - rim), np.sqrt(major**2 + rim)
    height = elongation * (outer - inner) / 2
    edge = float(psi(np.sqrt(major**2 + spread), np.zeros(())))
    flux = _sampled(psi, (inner, -height), (outer, height))
    return Equilibrium(flux, (major, 0.0), edge, minor, minor, _constant(major), float(reach))


def _sampled(psi: Callable[[Array, Array], Array], lower: Point, upper: Point) -> Flux:
    R, Z = np.linspace(lower, upper, _CELLS + 1).T
    return Flux.through(psi(R[:, None], Z), lower, upper)


def _constant(current: float) -> Array:
    return np.array([[current, 0.0, 0.0, 0.0]])
