"""Whether the mesh resolves the highest toroidal mode."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from motes.deck.expression import Array
from motes.deck.gyrokinetic import GyrokineticDeck
from motes.mesh.tokamak.box_index import BoxIndex
from motes.mesh.tokamak.equilibrium import Equilibrium
from motes.mesh.tokamak.triangles import Triangles

_FEWEST, _ADVISED = 6, 10  # nodes per poloidal wavelength
_BETWEEN_RATIONALS = 2  # nodes
_SAMPLES = 256


@dataclass(frozen=True)
class Resolution:
    facts: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def resolution_of(
    deck: GyrokineticDeck,
    equilibrium: Equilibrium,
    triangles: Triangles,
    index: BoxIndex,
    radii: tuple[float, float],
) -> Resolution:
    """On the surface halfway through the closed part of the mesh. Too coarse a mesh is refused."""
    mode = max(deck.fields.toroidal_modes)
    closed_end = min(radii[1], float(equilibrium.radius_of(equilibrium.reach)))
    middle = (radii[0] + closed_end) / 2
    if mode == 0 or closed_end <= radii[0]:
        return Resolution()
    points = np.column_stack(equilibrium.surface(middle, _SAMPLES))
    tangents = (np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)) / 2
    found = index.locate(*points.T)[0]
    meshed = found < len(triangles.corners)
    if not meshed.any():
        return Resolution()
    corners, tangents = triangles.vertices[triangles.corners[found[meshed]]], tangents[meshed]
    lengths = np.hypot(*tangents.T)
    along = tangents / lengths[:, None]
    factor = abs(float(equilibrium.safety_factor(middle)))
    # Equal steps of theta* hold equal numbers of waves, and they are shorter inboard.
    wavelengths = lengths * _SAMPLES / (mode * factor)
    nodes = deck.mesh.order * wavelengths / _extent(corners, along)
    usual, least = float(nodes.mean()), float(np.quantile(nodes, 0.05))
    found_text = (
        f"{usual:.3g} nodes per poloidal wavelength at r = {middle:.3g} ({least:.3g} where it is shortest)"
    )

    def remedy(shortfall: float) -> str:
        finer = f"refine the mesh {shortfall:.2g} times"
        if deck.mesh.spacing:
            finer = f"set mesh.spacing to {0.98 * deck.mesh.spacing / shortfall:.3g} or less"
        return finer + ", or raise mesh.order" * (deck.mesh.order < 3)

    if usual < _FEWEST:
        fault = f"the mesh is too coarse for the mode n = {mode}: it has {found_text}"
        need = f"{_FEWEST} are needed, and for the {_ADVISED} that are advised, {remedy(_ADVISED / usual)}"
        raise deck.error("mesh.file" if deck.mesh.file else "mesh.spacing", f"{fault}; {need}")
    warnings = []
    if (shortfall := max(_ADVISED / usual, _FEWEST / least)) > 1.02:
        warnings.append(
            f"The mode n = {mode} has only {found_text}, which lowers its growth rate: {remedy(shortfall)}."
        )
    step = 1e-3 * (closed_end - radii[0])
    turns = mode * abs(
        float(equilibrium.safety_factor(middle + step)) - float(equilibrium.safety_factor(middle))
    )
    gaps = np.abs(
        np.sum(
            (np.column_stack(equilibrium.surface(middle + step, _SAMPLES)) - points)[meshed] * _normal(along),
            axis=1,
        )
    )
    # One over the number of nodes between two rational surfaces.
    crowding = float(np.mean(turns * _extent(corners, _normal(along)) / (deck.mesh.order * gaps)))
    if crowding * _BETWEEN_RATIONALS > 1:
        fault = f"The mode n = {mode} has only {1 / crowding:.2g} nodes between its rational surfaces at r = {middle:.3g}"
        warnings.append(f"{fault}, and needs {_BETWEEN_RATIONALS}: {remedy(crowding * _BETWEEN_RATIONALS)}.")
    wavenumber = 2 * np.pi / wavelengths.mean()
    return Resolution(
        [(f"Mode n = {mode}", f"|q| = {factor:.3g}, k_theta rho = {wavenumber:.3g} and {found_text}")],
        warnings,
    )


def _normal(along: Array) -> Array:
    return along[:, ::-1] * [1, -1]


def _extent(corners: Array, directions: Array) -> Array:
    return np.asarray(np.ptp(np.sum(corners * directions[:, None], axis=2), axis=1))
