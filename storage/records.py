"""What a model hands over to be written as a snapshot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from motes.storage.parts import BoxPart, RowsPart

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from motes.deck.unit_system import UnitSystem


@dataclass(frozen=True)
class MeshComponent:
    part: BoxPart
    stagger: tuple[float, ...]  # where in its cell a value lies, in cells, per axis


@dataclass(frozen=True)
class MeshRecord:
    components: Mapping[str, MeshComponent]  # "x", "y" and "z"; a scalar has the one key ""
    time_offset: float


@dataclass(frozen=True)
class SpeciesRecord:
    """This rank's particles of one species. Charge, mass and momentum are those of one real particle."""

    charge: float
    mass: float
    position: Mapping[str, RowsPart]  # one entry per axis of the grid
    momentum: Mapping[str, RowsPart]  # always "x", "y" and "z"
    momentum_time_offset: float
    weighting: RowsPart  # real particles per macroparticle: per m in 2D, per m² in 1D
    id: RowsPart

    def columns(self) -> dict[str, RowsPart]:
        momenta = {f"p{axis}": part for axis, part in self.momentum.items()}
        return {**self.position, **momenta, "weight": self.weighting, "id": self.id}


@dataclass(frozen=True)
class WallRecord:
    """In the words of the deck."""

    kind: str
    fates: Mapping[str, str]  # of each species' particles


@dataclass(frozen=True)
class Methods:
    shape_order: int
    pusher: str  # as the deck names it
    filter_passes: int
    electrostatic: bool = False
    walls: tuple[WallRecord, ...] = ()  # lower and upper for each axis; none if all are periodic


@dataclass(frozen=True)
class Snapshot:
    """One step on a Yee grid, in SI. Arrays are indexed [x, y, z], without the absent axes."""

    lower: tuple[float, ...]
    spacing: tuple[float, ...]
    own_lower: tuple[float, ...]  # the corners of this rank's domain
    own_upper: tuple[float, ...]
    methods: Methods
    meshes: Mapping[str, MeshRecord]  # among "E", "B", "J" and "rho"
    species: Mapping[str, SpeciesRecord]


@dataclass(frozen=True)
class GroupRecord:
    """This rank's bodies of one group, all at the same instant."""

    position: Mapping[str, RowsPart]  # "x", "y" and "z"
    velocity: Mapping[str, RowsPart]
    mass: RowsPart
    id: RowsPart

    def columns(self) -> dict[str, RowsPart]:
        velocities = {f"v{axis}": part for axis, part in self.velocity.items()}
        return {**self.position, **velocities, "mass": self.mass, "id": self.id}


@dataclass(frozen=True)
class BodySnapshot:
    """One step of a run of bodies, in the deck's units."""

    units: str  # "henon" or "astro"
    unit_system: UnitSystem
    species: Mapping[str, GroupRecord]


@dataclass(frozen=True)
class MarkerRecord:
    """This rank's guiding centres: "R", "Z", "phi", "v_parallel", "mu", "volume", "id" and the weights."""

    parts: Mapping[str, RowsPart]

    def columns(self) -> dict[str, RowsPart]:
        return dict(self.parts)


@dataclass(frozen=True, eq=False)
class TokamakSnapshot:
    """One step of a gyrokinetic run, with lengths in gyroradii. Only the markers differ between ranks."""

    vertices: NDArray[np.float64]  # [vertex, (R, Z)]
    corners: NDArray[Any]  # [triangle, 3], anticlockwise
    order: int
    nodes: NDArray[np.float64]  # [node, (R, Z)]
    cells: NDArray[Any]  # [triangle, local node], in the order of mesh/tokamak/lagrange.py
    radius: NDArray[np.float64]  # r/a of each node
    angle: NDArray[np.float64]  # its straight-field-line angle; NaN off closed surfaces
    modes: Sequence[int]
    potential: NDArray[np.complex128] | None  # [mode, node]
    safety_factor: tuple[NDArray[np.float64], NDArray[np.float64]]  # r/a, and the signed q there
    major_radius: float
    minor_radius: float
    axis: tuple[float, float]
    linear: bool
    species: Mapping[str, MarkerRecord]


AnySnapshot = Snapshot | BodySnapshot | TokamakSnapshot
