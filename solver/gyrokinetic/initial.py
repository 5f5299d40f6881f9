"""The markers of step 0, with the seed in their weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from motes.particles.gyro.loading import Area, Array, Loader, sobol_points
from motes.particles.gyro.magnetic import Magnet
from motes.particles.gyro.markers import Markers, weight_names
from motes.particles.gyro.ring import multiplicity
from motes.particles.sampling import stream_key
from motes.solver.gyrokinetic.geometry import Geometry, closed_middle

if TYPE_CHECKING:
    from motes.deck.gyrokinetic import GyrokineticDeck

_RADII_CHECKED = 1025


def seed_band(deck: GyrokineticDeck, geometry: Geometry) -> tuple[float, float]:
    """The centre and the width in r. By default they suit the part of the mesh that is on closed surfaces."""
    middle, centre, width = closed_middle(geometry.radii), deck.perturbation.centre, deck.perturbation.width
    quarter = abs(middle - geometry.radii[0]) / 2
    return middle if centre is None else centre, quarter if width is None else width


def check_seed(deck: GyrokineticDeck, geometry: Geometry) -> None:
    radii = np.linspace(*geometry.radii, _RADII_CHECKED)
    if not (sound := np.abs(deck.perturbation.zonal.evaluate(r=radii)) <= 1).all():
        raise deck.error(
            "perturbation.zonal", f"must lie between -1 and 1, but does not at r = {radii[~sound][0]:.4g}"
        )
    if any(deck.fields.toroidal_modes) and deck.perturbation.amplitude:
        centre, width = seed_band(deck, geometry)
        if not (np.abs(radii[radii < 1] - centre) < 2 * width).any():
            message = (
                f"the seed at r = {centre:.4g} ± {width:.4g} misses the closed flux surfaces of the mesh"
            )
            raise deck.error("perturbation.centre", message)


def _seed(deck: GyrokineticDeck, geometry: Geometry, columns: dict[str, Array]) -> list[Array]:
    """δf / f0 for each weight. A mode's seed follows the field lines, and balloons outboard."""
    equilibrium, (centre, width) = geometry.equilibrium, seed_band(deck, geometry)
    radius, angle = (each(columns["R"], columns["Z"]) for each in (equilibrium.radius, equilibrium.angle))
    closed = np.isfinite(angle)
    angle = np.where(closed, angle, 0)
    height = deck.perturbation.amplitude * closed * np.exp(-(((radius - centre) / width) ** 2) - angle**2)
    line = columns["phi"] - equilibrium.safety_factor(np.where(closed, radius, centre)) * angle

    def wave(n: int) -> Array:
        if n == 0:
            return deck.perturbation.zonal.evaluate(r=np.clip(radius, *geometry.radii))
        # Without phases of their own, the modes would pile up at one toroidal angle.
        phase = 2 * np.pi * stream_key(deck.seed, "phase", n) / 2**63
        return np.asarray(height * np.exp(1j * (n * line + phase)))

    modes = deck.fields.toroidal_modes
    if deck.linear:
        return [
            part for n in modes for each in [wave(n) / multiplicity(n)] for part in (each.real, each.imag)
        ]
    return [np.sum([wave(n).real for n in modes], axis=0)]


def load(deck: GyrokineticDeck, geometry: Geometry, markers: Markers, ids: range) -> None:
    equilibrium, wanted = geometry.equilibrium, deck.markers
    magnet = Magnet.of(equilibrium, deck.equilibrium.curl_b_drift, np.asarray)
    area = Area(geometry.triangles, equilibrium)
    loader = Loader(area, equilibrium, geometry.profiles, magnet, wanted.count, wanted.loading_temperature)
    names = weight_names(deck.fields.toroidal_modes, deck.linear)
    for chunk, points in sobol_points(deck.seed, ids):
        columns, share = loader.columns(points)
        weights = {
            name: share * seed for name, seed in zip(names, _seed(deck, geometry, columns), strict=True)
        }
        markers.put(chunk.start - ids.start, {**columns, **weights, "id": np.arange(chunk.start, chunk.stop)})
