"""The sections of a gyrokinetic deck that describe the machine: `equilibrium`, `profiles` and `mesh`."""

from pathlib import Path
from typing import Annotated, ClassVar

from motes.deck.document import Tree
from motes.deck.expression import Expression
from motes.deck.gyrokinetic_kinds import ByKind, Radial, RadialRange, Radii, Scaled, not_negative, positive
from motes.deck.kinds import Choice, FilePath, Flag, Whole
from motes.deck.section import OneOf, Section, key

_GRADIENTS: dict[str, Tree] = {"temperature_gradient": None, "density_gradient": None}


class EquilibriumSection(ByKind):
    keys_of: ClassVar[dict[str, dict[str, Tree]]] = {
        "circular": {"inverse_aspect_ratio": None, "safety_factor": None},
        "solovev": {"inverse_aspect_ratio": None, "elongation": None, "axis_safety_factor": None},
        "geqdsk": {"file": None, "toroidal_direction": "anticlockwise"},
    }

    kind: Annotated[str, Choice(tuple(keys_of))] = key(
        "Concentric circles, Solov'ev's exact solution, or a G-EQDSK file.", required=True
    )
    rho_star: Annotated[float, positive(lowest=1e-5, highest=0.25)] = key(
        "The thermal gyroradius over the minor radius.", required=True
    )
    inverse_aspect_ratio: Annotated[float | None, positive(lowest=1e-3, highest=0.99)] = key(
        "`a / R0`, for `circular` and `solovev`."
    )
    safety_factor: Annotated[Expression | None, Radial()] = key("`q`, for `circular`.")
    elongation: Annotated[float | None, positive(lowest=0.1, highest=10)] = key("On axis, for `solovev`.")
    axis_safety_factor: Annotated[float | None, positive(lowest=0.01, highest=100)] = key("For `solovev`.")
    file: Annotated[Path | None, FilePath()] = key("For `geqdsk`. A relative path starts at the deck.")
    toroidal_direction: Annotated[str | None, Choice(("anticlockwise", "clockwise"))] = key(
        "How the file's toroidal angle runs, seen from above. By default it is anticlockwise."
    )
    curl_b_drift: Annotated[bool, Flag()] = key(
        "Whether the curvature drift keeps the equilibrium's current, `curl B`.", "true"
    )


class ProfilesSection(ByKind):
    keys_of: ClassVar[dict[str, dict[str, Tree]]] = {
        "local": _GRADIENTS,
        "tanh": _GRADIENTS | {"centre": "0.5", "width": "0.3"},
        "table": {"file": None, "centre": "0.5"},
    }

    kind: Annotated[str, Choice(tuple(keys_of))] = key(
        "`local` holds density and temperature constant, and keeps their gradients only in the drive.",
        required=True,
    )
    temperature_gradient: Annotated[float | None, Scaled(lowest=-1e3, highest=1e3)] = key(
        "`R0 / L_T`, for `local`, or at the centre for `tanh`."
    )
    density_gradient: Annotated[float | None, Scaled(lowest=-1e3, highest=1e3)] = key("`R0 / L_n`, likewise.")
    centre: Annotated[float | None, not_negative("minor radii", 10)] = key(
        "Where density and ion temperature are 1, for `tanh` and `table`. By default it is 0.5."
    )
    width: Annotated[float | None, positive("minor radii")] = key("For `tanh`. By default it is 0.3.")
    file: Annotated[Path | None, FilePath()] = key(
        "For `table`: the columns `r`, `density`, `ion_temperature` and, if you like, `electron_temperature`."
    )
    temperature_ratio: Annotated[float, positive(lowest=1e-3, highest=1e3)] = key("`T_e / T_i`.", "1")


class MeshSection(Section):
    alternatives = (OneOf(("radii", "spacing"), "file", required=True),)

    radii: Annotated[Radii | None, RadialRange()] = key(
        "The flux surfaces that bound the mesh. The inner may be 0, and the outer may be `wall`."
    )
    spacing: Annotated[float | None, positive("gyroradii", 1e-3)] = key("The side of a triangle.")
    file: Annotated[Path | None, FilePath()] = key(
        "Triangles in any format of meshio, with R and Z in metres for `geqdsk`, or else in minor radii."
    )
    order: Annotated[int, Whole(1, 3)] = key("The degree of the Lagrange elements.", "3")
