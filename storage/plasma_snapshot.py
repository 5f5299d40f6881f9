"""A plasma's snapshot in openPMD, with the ED-PIC extension."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from motes.comm.communicator import Communicator
from motes.storage.openpmd import AXES, describe_species, dimension, set_attributes, species_parts
from motes.storage.parts import Part
from motes.storage.records import MeshRecord, Methods, Snapshot, SpeciesRecord, WallRecord

if TYPE_CHECKING:
    import h5py

_ED_PIC = np.uint32(1)
_PUSHERS = {"boris": "Boris", "vay": "Vay"}  # those that ED-PIC has a name for
_FIELD_WALLS = {"periodic": "periodic", "conductor": "reflecting", "absorbing": "open", "open": "open"}
_PARTICLE_WALLS = {
    "periodic": "periodic",
    "absorb": "absorbing",
    "reflect": "reflecting",
    "thermal": "reinjecting",
}
_FILTERED = ("J", "rho")
# The records of which a macroparticle holds `weighting` times as much as a real one.
_EXTENSIVE = ("momentum", "charge", "mass", "weighting")


def parts(ranks: Communicator, snapshot: Snapshot) -> Iterator[tuple[str, Part]]:
    for name, mesh in snapshot.meshes.items():
        for axis, component in mesh.components.items():
            yield f"meshes/{name}/{axis}".rstrip("/"), component.part
    for name, species in snapshot.species.items():
        records = {
            **{f"position/{axis}": part for axis, part in species.position.items()},
            **{f"momentum/{axis}": part for axis, part in species.momentum.items()},
            "weighting": species.weighting,
            "id": species.id,
        }
        yield from species_parts(ranks, name, records, snapshot.own_lower, snapshot.own_upper)


def describe(snapshot: Snapshot, iteration: h5py.Group) -> None:
    set_attributes(iteration.file, openPMDextension=_ED_PIC)
    set_attributes(iteration, timeUnitSI=1.0)
    if snapshot.meshes:
        set_attributes(iteration.file, meshesPath="meshes/")
        _describe_solver(iteration["meshes"], snapshot)
    for name, mesh in snapshot.meshes.items():
        _describe_mesh(iteration["meshes"][name], name, mesh, snapshot)
    for name, species in snapshot.species.items():
        _describe_methods(iteration["particles"][name], snapshot.methods)
        _describe_species(iteration["particles"][name], species)


def _describe_solver(meshes: h5py.Group, snapshot: Snapshot) -> None:
    methods = snapshot.methods
    walls = methods.walls or [WallRecord("periodic", {})] * 2 * len(snapshot.spacing)
    if methods.electrostatic:
        set_attributes(meshes, fieldSolver="other", fieldSolverParameters="Poisson's equation by FFT")
    else:
        set_attributes(meshes, fieldSolver="Yee")
    _describe_walls(meshes, "fieldBoundary", [wall.kind for wall in walls], _FIELD_WALLS)
    _describe_walls(meshes, "particleBoundary", list(map(_fate_at, walls)), _PARTICLE_WALLS)
    set_attributes(meshes, chargeCorrection="none")
    _describe_filter(meshes, "currentSmoothing", 0 if methods.electrostatic else methods.filter_passes)


def _fate_at(wall: WallRecord) -> str:
    if wall.kind == "periodic":
        return wall.kind
    if len(set(wall.fates.values())) > 1:
        return ";".join(f"{name}={fate}" for name, fate in wall.fates.items())
    return next(iter(wall.fates.values()), "absorb")


def _describe_walls(meshes: h5py.Group, attribute: str, words: list[str], names: Mapping[str, str]) -> None:
    """ED-PIC's names are fewer than ours, so the parameters keep the deck's words."""
    set_attributes(meshes, **{attribute: np.array([names.get(word, "other") for word in words], np.bytes_)})
    if set(words) != {"periodic"}:
        set_attributes(meshes, **{f"{attribute}Parameters": np.array(words, np.bytes_)})


def _describe_filter(node: h5py.HLObject, attribute: str, passes: int) -> None:
    set_attributes(node, **{attribute: "Binomial" if passes else "none"})
    if passes:
        set_attributes(node, **{f"{attribute}Parameters": f"period=1;numPasses={passes};compensator=false"})


def _describe_mesh(record: h5py.HLObject, name: str, mesh: MeshRecord, snapshot: Snapshot) -> None:
    set_attributes(
        record,
        geometry="cartesian",
        dataOrder="C",
        axisLabels=np.array(list(AXES[: len(snapshot.spacing)]), np.bytes_),
        gridSpacing=np.array(snapshot.spacing, np.float64),
        gridGlobalOffset=np.array(snapshot.lower, np.float64),
        gridUnitSI=1.0,
        unitDimension=dimension(name),
        timeOffset=float(mesh.time_offset),
    )
    _describe_filter(record, "fieldSmoothing", snapshot.methods.filter_passes if name in _FILTERED else 0)
    for axis, component in mesh.components.items():
        set_attributes(
            record[axis] if axis else record, unitSI=1.0, position=np.array(component.stagger, np.float64)
        )


def _describe_methods(group: h5py.Group, methods: Methods) -> None:
    set_attributes(
        group,
        particleShape=float(methods.shape_order),
        currentDeposition="none" if methods.electrostatic else "Esirkepov",
        particlePush=_PUSHERS.get(methods.pusher, "other"),
        particleInterpolation="energyConserving",
        particleSmoothing="none",
    )
    if methods.pusher not in _PUSHERS:
        set_attributes(group, particlePushParameters=methods.pusher)


def _describe_species(group: h5py.Group, species: SpeciesRecord) -> None:
    describe_species(group, {"charge": species.charge, "mass": species.mass}, {})
    set_attributes(group["momentum"], timeOffset=float(species.momentum_time_offset))
    for name, record in group.items():
        if name != "particlePatches":
            set_attributes(
                record, macroWeighted=np.uint32(name == "weighting"), weightingPower=float(name in _EXTENSIVE)
            )
