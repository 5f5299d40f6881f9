"""The machine that a deck describes: its equilibrium, its profiles and its mesh."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.deck.errors import Problem
from motes.deck.expression import Array
from motes.deck.gyrokinetic import GyrokineticDeck
from motes.mesh.tokamak.analytic import circular, solovev
from motes.mesh.tokamak.box_index import BoxIndex
from motes.mesh.tokamak.equilibrium import ROUNDING, Equilibrium
from motes.mesh.tokamak.measured import measured
from motes.mesh.tokamak.meshing import closed_mesh, ordered
from motes.mesh.tokamak.open_meshing import wall_mesh
from motes.mesh.tokamak.profiles import Profiles
from motes.mesh.tokamak.soundness import check_labels, check_within, sound
from motes.mesh.tokamak.triangles import Triangles
from motes.solver.gyrokinetic.resolution import Resolution
from motes.solver.wording import count_text
from motes.storage.foreign.geqdsk import read_geqdsk
from motes.storage.foreign.mesh_file import read_mesh
from motes.storage.foreign.profile_table import read_profiles

Radii = tuple[float, float]

_MOST_DECADES = 6
_ODD_RATIO = 100  # of T_e and T_i, which suggests eV beside keV
_SURFACES, _MOST_CUT, _ANGLES = 32, 3, 256


@dataclass(frozen=True, eq=False)
class Geometry:
    equilibrium: Equilibrium
    profiles: Profiles
    triangles: Triangles
    radii: Radii  # the least and the greatest r of the mesh
    facts: list[tuple[str, str]]
    warnings: list[str]
    _table: Array | None  # of tabulated profiles

    @classmethod
    def of(cls, deck: GyrokineticDeck) -> Geometry:
        warnings: list[str] = []
        equilibrium = _equilibrium(deck, warnings)
        triangles, radii = _read_mesh(deck, equilibrium) if deck.mesh.file else _made_mesh(deck, equilibrium)
        table = _profile_table(deck, radii, warnings)
        size = f"{count_text(len(triangles.corners), 'triangle')} of order {deck.mesh.order}"
        extent = f"from r = {radii[0]:.3g} to {radii[1]:.3g}, {triangles.spacing:.3g} rho across"
        facts = [*equilibrium.facts, ("mesh", f"{size}, {extent}")]
        geometry = cls(
            equilibrium, _profiles(deck, equilibrium, radii, table), triangles, radii, facts, warnings, table
        )
        _check_filter(deck, geometry)
        _check_profiles(deck, geometry)
        if table is not None:
            _describe_table(geometry)
        if deck.mesh.file:
            warnings += _cut_surfaces(geometry)
        if resolution := Resolution.of(deck, equilibrium, triangles, geometry.index, radii):
            resolution.check()
            facts.append(resolution.fact)
            warnings += resolution.warnings
        return geometry

    @cached_property
    def index(self) -> BoxIndex:
        return BoxIndex.of(self.triangles)

    @property
    def closed(self) -> bool:
        """Whether all of the mesh is on closed surfaces."""
        return bool(self.equilibrium.label_of(self.radii[1]) <= self.equilibrium.reach + ROUNDING)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """What a resume needs, so that it reads no input file and has the very same mesh."""
        words = json.dumps([self.equilibrium.facts, self.facts, self.warnings]).encode()
        return {
            **self.equilibrium.arrays(),
            **({} if self._table is None else {"profiles": self._table}),
            "vertices": self.triangles.vertices,
            "corners": self.triangles.corners,
            "radii": np.array(self.radii),
            "words": np.frombuffer(words, dtype=np.uint8),
        }

    @classmethod
    def from_arrays(cls, deck: GyrokineticDeck, arrays: Mapping[str, NDArray[Any]]) -> Geometry:
        *lists, warnings = json.loads(arrays["words"].tobytes())
        own, facts = ([(label, text) for label, text in pairs] for pairs in lists)
        equilibrium = Equilibrium.from_arrays(arrays, own)
        radii, table = tuple(arrays["radii"].tolist()), arrays.get("profiles")
        triangles = Triangles(arrays["vertices"], arrays["corners"])
        return cls(
            equilibrium, _profiles(deck, equilibrium, radii, table), triangles, radii, facts, warnings, table
        )


def closed_middle(radii: Radii) -> float:
    """Halfway through the part of the mesh that is within the plasma's edge."""
    return (radii[0] + min(radii[1], 1)) / 2


@contextmanager
def blaming(deck: GyrokineticDeck, key: str = "", file: Path | None = None) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        whole_key = ".".join(filter(None, [key, *map(str, problem.path)]))
        raise deck.error(whole_key, f"{file}: {problem}" if file else str(problem)) from None


def _given(value: float | None) -> float:
    assert value is not None  # The deck requires it for this kind.
    return value


def _equilibrium(deck: GyrokineticDeck, warnings: list[str]) -> Equilibrium:
    section = deck.equilibrium
    if section.file:
        with blaming(deck, "equilibrium.file", section.file):
            tables, notes = read_geqdsk(section.file)
            warnings += notes
            try:
                return measured(tables, section.rho_star, section.toroidal_direction == "clockwise")
            except Problem as problem:
                raise Problem(f"the equilibrium is inconsistent or unfit: {problem}") from None
    size = section.rho_star, _given(section.inverse_aspect_ratio)
    with blaming(deck, "equilibrium"):
        if formula := section.safety_factor:
            return circular(*size, lambda radius: formula.evaluate(r=radius))
        return solovev(*size, _given(section.elongation), _given(section.axis_safety_factor))


def _made_mesh(deck: GyrokineticDeck, equilibrium: Equilibrium) -> tuple[Triangles, Radii]:
    assert deck.mesh.radii
    (inner, outer), spacing = deck.mesh.radii, _given(deck.mesh.spacing)
    with blaming(deck, "mesh"):
        if outer == "wall":
            triangles = wall_mesh(equilibrium, inner, spacing)
            check_labels(triangles, equilibrium)
            return triangles, (inner, float(equilibrium.radius(*triangles.vertices.T).max()))
        if outer > (most := equilibrium.closed_radius) + ROUNDING:
            remedy = "; to go beyond, write 'wall'" * bool(deck.equilibrium.file)
            raise Problem(
                f"the closed surfaces of this equilibrium end at r = {most:.4g}{remedy}", "radii", 1
            )
        return closed_mesh(equilibrium, inner, outer, spacing), (inner, outer)


def _read_mesh(deck: GyrokineticDeck, equilibrium: Equilibrium) -> tuple[Triangles, Radii]:
    assert deck.mesh.file
    with blaming(deck, "mesh.file", deck.mesh.file):
        read = sound(read_mesh(deck.mesh.file))
        triangles = ordered(Triangles(read.vertices * equilibrium.file_unit, read.corners), equilibrium)
        check_within(triangles, equilibrium, in_metres=bool(deck.equilibrium.file))
        check_labels(triangles, equilibrium)
    radii = equilibrium.radius(*triangles.vertices.T)
    has_axis = BoxIndex.of(triangles).locate(*equilibrium.axis)[0] < len(triangles.corners)
    return triangles, (0.0 if has_axis else float(radii.min()), float(radii.max()))


def _profile_table(deck: GyrokineticDeck, radii: Radii, warnings: list[str]) -> Array | None:
    section = deck.profiles
    if not section.file:
        return None
    with blaming(deck, "profiles.file", section.file):
        table = read_profiles(section.file)
        first, last = table[0, [0, -1]]
        span = f"runs from r = {first:.4g} to {last:.4g}"
        if first > radii[0] + 1e-3 or last < min(radii[1], 1) - 1e-3:
            raise Problem(f"the table {span}, but the mesh from {radii[0]:.4g} to {radii[1]:.4g}")
    if not first <= _given(section.centre) <= last:
        raise deck.error("profiles.centre", f"this is {section.centre:.4g}, but the table {span}")
    if last < radii[1] - 1e-3:
        warnings.append(f"The table of profiles {span}. Beyond that, out to the wall, its last values hold.")
    elif last > 2 * max(radii[1], 1):
        warnings.append(f"The table of profiles {span}, and r is taken in minor radii.")
    if len(table) == 3:
        return np.vstack([table, section.temperature_ratio * table[2]])
    if section.temperature_ratio != 1:
        raise deck.error(
            "profiles.temperature_ratio", "the table gives the electrons' temperature; remove one"
        )
    return table


def _profiles(deck: GyrokineticDeck, equilibrium: Equilibrium, radii: Radii, table: Array | None) -> Profiles:
    section = deck.profiles
    if table is not None:
        return Profiles.tabulated(_given(section.centre), table)
    per_gradient = -equilibrium.minor_radius / equilibrium.major_radius
    slopes = (
        per_gradient * _given(section.density_gradient),
        per_gradient * _given(section.temperature_gradient),
    )
    if section.kind == "local":
        return Profiles.local(closed_middle(radii), *slopes, section.temperature_ratio)
    return Profiles.tanh(_given(section.centre), _given(section.width), *slopes, section.temperature_ratio)


def _check_profiles(deck: GyrokineticDeck, geometry: Geometry) -> None:
    profiles, radii = geometry.profiles, np.linspace(*geometry.radii, 256)
    for name in ("density", "ion_temperature", "electron_temperature"):
        with np.errstate(all="ignore"):
            decades = np.abs(np.log10(getattr(profiles, name)(radii)))
        if not decades.max() < _MOST_DECADES:
            value = f"the {name.replace('_', ' ')} at r = {radii[np.argmax(decades)]:.3g}"
            fault = f"is over 1e{_MOST_DECADES} times above or below the ions' at the centre"
            units = "gradients are R0 / L, and a table's temperatures share a unit"
            raise deck.error("profiles", f"{value} {fault}; {units}")


def _describe_table(geometry: Geometry) -> None:
    profiles, centre = geometry.profiles, geometry.profiles.centre
    aspect = geometry.equilibrium.major_radius / geometry.equilibrium.minor_radius
    heat, density = (
        0 - aspect * slope(centre) for slope in (profiles.temperature_slope, profiles.density_slope)
    )
    ratio = float(profiles.electron_temperature(centre))
    gradients, temperatures = f"R0/L_T = {heat:.3g}, R0/L_n = {density:.3g}", f"T_e/T_i = {ratio:.3g}"
    geometry.facts.append(("profiles", f"at r = {centre:.3g}, {gradients} and {temperatures}"))
    if max(ratio, 1 / ratio) > _ODD_RATIO:
        geometry.warnings.append(
            f"The profiles have {temperatures}. A table's temperatures must share a unit."
        )


def _cut_surfaces(geometry: Geometry) -> Iterator[str]:
    """Straight edges along a surface cut the nearest few, which does no harm."""
    equilibrium, (inner, outer) = geometry.equilibrium, geometry.radii
    outer = min(outer, equilibrium.traced_radius)
    if outer <= inner:
        return
    radii = inner + (outer - inner) * (np.arange(_SURFACES) + 0.5) / _SURFACES
    found = (geometry.index.locate(*equilibrium.surface(radius, _ANGLES))[0] for radius in radii)
    cut = radii[[(triangles >= len(geometry.triangles.corners)).any() for triangles in found]]
    if len(cut) > _MOST_CUT:
        yield (
            f"The mesh's edge cuts closed flux surfaces between r = {cut[0]:.2g} and {cut[-1]:.2g}. Markers "
            "start only in the mesh and stream out of it, so the plasma there is too thin, and the buffers, "
            "which follow r, miss that edge. End the mesh on flux surfaces."
        )


def _check_filter(deck: GyrokineticDeck, geometry: Geometry) -> None:
    if deck.fields.filter_width is None:
        return
    equilibrium, outer = geometry.equilibrium, geometry.radii[1]
    last = equilibrium.traced_radius
    if outer > last + ROUNDING:
        where = "open field lines" if not geometry.closed else "the separatrix, where q is infinite"
        fault = f"the filter needs closed flux surfaces, but the mesh reaches {where} (r = {outer:.5g})"
        raise deck.error(
            "fields.filter_width", f"{fault}; set this to 'off', or end the mesh within r = {last:.4g}"
        )
