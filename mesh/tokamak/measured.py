"""An equilibrium from tables in SI units, whose scale and signs have to be found."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from motes.deck.errors import Problem
from motes.deck.expression import Array
from motes.mesh.tokamak.equilibrium import ON_SEPARATRIX, Equilibrium
from motes.mesh.tokamak.flux import Flux, Point, point
from motes.mesh.tokamak.surfaces import TURN

_FLUX_SLACK = 0.03  # of psi_N, between what a file says of its axis and edge and what its table holds
_Q_SLACK = 0.06


@dataclass(frozen=True)
class Tables:
    """What a G-EQDSK file says."""

    psi: Array  # [R, Z], from `lower` to `upper`
    lower: Point
    upper: Point
    axis: Point
    psi_axis: float
    psi_edge: float
    plasma_current: float
    current: Array  # F, at equal steps of psi_N
    safety_factor: Array  # likewise
    boundary: Array  # [points, 2]; perhaps none
    wall: Array  # likewise


def measured(tables: Tables, rho_star: float, clockwise: bool) -> Equilibrium:
    """`clockwise` is the way of the file's toroidal angle, seen from above."""
    raw = _as_written(tables)
    scale, scale_fact = _flux_scale(raw, tables)
    turning = -1.0 if clockwise else 1.0
    # With (R, phi, Z) right-handed, psi falls outward where the current is positive.
    sign = -np.sign(turning * tables.plasma_current * (raw.psi_edge - raw.psi_axis))
    strength = abs(raw.current[0, 0]) / raw.major_radius
    minor = np.ptp(raw.surfaces.points(1.0, raw.surfaces.thetas)[0]) / 2
    rho = float(minor * rho_star)
    factor = float(sign / (scale * strength * rho**2))
    field, plasma = (_way(turning * value) for value in (raw.current[0, 0], tables.plasma_current))
    ways = f"seen from above, B runs {field} and the current {plasma}"
    size = f"R0 = {raw.major_radius:.4g} m, a = {minor:.4g} m"
    nulls = " and ".join(f"({R:.4g}, {Z:.4g}) m" for R, Z in raw.corners)
    facts = [
        ("machine", f"{size}, B0 = {strength:.4g} T, rho = {1000 * rho:.4g} mm"),
        ("flux scale", scale_fact),
        ("flux sign", f"{'kept' if sign > 0 else 'reversed'}; {ways}"),
        ("X-points", nulls or "none on the last closed surface"),
    ]
    return Equilibrium(
        Flux(
            factor * raw.flux_coefficients, point(np.divide(raw.lower, rho)), point(np.divide(raw.step, rho))
        ),
        axis=point(np.divide(raw.axis, rho)),
        psi_edge=factor * raw.psi_edge,
        minor_radius=1 / rho_star,
        file_unit=1 / rho,
        current=turning * raw.current / (strength * rho),
        reach=1.0,
        x_points=raw.x_points / rho,
        cuts=raw.cuts / [1, 1, rho],
        wall=tables.wall / rho,
        facts=facts,
    )


def _way(toroidal_part: float) -> str:
    return "anticlockwise" if toroidal_part > 0 else "clockwise"


def _as_written(tables: Tables) -> Equilibrium:
    """In the file's units and with its signs."""
    from scipy.interpolate import CubicSpline

    if tables.psi_edge == tables.psi_axis:
        raise Problem("the header gives the same psi for the axis and for the boundary")
    if not (tables.current * tables.current[0] > 0).all():
        raise Problem("F = R B_phi (fpol) is 0 or changes its sign")
    if tables.plasma_current == 0:
        raise Problem("the plasma current is 0, so the sign of psi cannot be found")
    flux = Flux.through(tables.psi, tables.lower, tables.upper)
    count = len(tables.current)
    cubics = CubicSpline(np.arange(count), tables.current).c[::-1].T.copy()
    draft = Equilibrium(flux, _axis(flux, tables), tables.psi_edge, 1.0, 1.0, cubics, 1.0)
    if len(tables.boundary) > 2:
        found = np.median(draft.normalised_flux(*tables.boundary.T))
        if abs(found - 1) > _FLUX_SLACK:
            raise Problem(f"the boundary's points lie at psi_N = {found:.3g}, where the header implies 1")
    nulls = _x_points(draft)
    lowest = min(draft.normalised_flux(*nulls.T), default=np.inf)
    if lowest < 1 - _FLUX_SLACK:
        raise Problem(f"there is an X-point at psi_N = {lowest:.3g}, well within the header's boundary")
    if lowest < 1 + ON_SEPARATRIX:
        draft = replace(draft, psi_edge=float(draft.psi_axis + lowest * (draft.psi_edge - draft.psi_axis)))
    draft = replace(draft, x_points=nulls)
    return replace(draft, cuts=_cuts(draft))


def _axis(flux: Flux, tables: Tables) -> Point:
    span = tables.psi_edge - tables.psi_axis
    stated = f"({tables.axis[0]:.4g}, {tables.axis[1]:.4g}) m"
    found = flux.stationary_points(*np.array([tables.axis]).T)
    near = len(found) and np.hypot(*(found[0] - tables.axis)) < 0.1 * (tables.upper[0] - tables.lower[0])
    if not near or np.linalg.det(flux.hessian(point(found[0]))) <= 0:
        raise Problem(f"the table of psi has no magnetic axis near the header's, at {stated}")
    axis = point(found[0])
    if abs(flux(*axis) - tables.psi_axis) > _FLUX_SLACK * abs(span):
        raise Problem(
            f"psi on the axis is {flux(*axis):.5g} in the table, but {tables.psi_axis:.5g} in the header"
        )
    if flux(*axis, 2, 0) * span < 0:
        raise Problem("from the axis, psi runs one way in the table, and the other way in the header")
    return axis


def _x_points(draft: Equilibrium) -> Array:
    """The first saddle of psi above the axis and the first below it, if they are near the plasma."""
    flux, axis = draft.flux, np.array(draft.axis)
    R, Z = np.meshgrid(*np.linspace(flux.lower, flux.upper, 32).T)
    near = np.abs(draft.normalised_flux(R, Z) - 1) < 0.5
    found = flux.stationary_points(R[near], Z[near])
    found = found[np.unique(np.round(found / flux.step, 2), axis=0, return_index=True)[1]]
    first: dict[bool, Array] = {}
    for null in found[np.argsort(draft.normalised_flux(*found.T))]:
        way = draft.normalised_flux(*np.linspace(axis, null, 32).T)
        if np.linalg.det(flux.hessian(point(null))) < 0 and (np.diff(way) > 0).all() and way[-1] < 1.5:
            first.setdefault(null[1] > axis[1], null)
    return np.array(list(first.values())).reshape(-1, 2)


def _cuts(draft: Equilibrium) -> Array:
    """Lines that have the plasma on one side: through an X-point, or else level and just clear of it."""
    edge = np.column_stack(draft.surfaces.points(0.995, draft.surfaces.thetas))
    margin = 0.05 * np.ptp(edge[:, 1])
    cuts = np.array([[0, 1, margin - edge[:, 1].min()], [0, -1, margin + edge[:, 1].max()]])
    for null in draft.x_points:
        # psi_N falls from the saddle along this direction, into the plasma and into the private flux.
        normal = np.linalg.eigh(draft.flux.hessian(point(null)) / (draft.psi_edge - draft.psi_axis))[1][:, 0]
        normal *= np.sign(normal @ (draft.axis - null))
        if ((edge - null) @ normal < 0).any():
            raise Problem(f"the plasma bends around the X-point at ({null[0]:.4g}, {null[1]:.4g}) m")
        cuts[int(null[1] > draft.axis[1])] = *normal, -normal @ null
    return cuts


def _flux_scale(raw: Equilibrium, tables: Tables) -> tuple[float, str]:
    """What psi must be divided by, to be the flux per radian."""
    stated = abs(np.interp(0.5, np.linspace(0, 1, len(tables.safety_factor)), tables.safety_factor))
    found = abs(float(raw.safety_factor(np.sqrt(0.5))))
    for scale, words in ((1.0, "psi is in Wb/rad"), (TURN, "psi is in Wb, and was divided by 2 pi")):
        if abs(stated / (scale * found) - 1) < _Q_SLACK:
            return (
                scale,
                f"{words}; at psi_N = 0.5, |q| is {scale * found:.4g}, and the file says {stated:.4g}",
            )
    raise Problem(
        f"at psi_N = 0.5 the file gives |q| = {stated:.4g}, but its psi and F give {found:.4g} "
        f"(or {TURN * found:.4g}, if psi is in Wb)"
    )
