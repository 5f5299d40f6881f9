"""Gyrokinetic run directories made from known values, by the writers that real runs use."""

from pathlib import Path

import numpy as np

from motes.comm.communicator import world
from motes.mesh.tokamak.lagrange import node_weights
from motes.storage.directory import RunDirectory
from motes.storage.parts import RowsPart
from motes.storage.records import MarkerRecord, TokamakSnapshot
from motes.storage.snapshot import write_snapshot

MAJOR, MINOR = 250.0, 100.0
MARKERS = {
    name: np.random.default_rng(seed).uniform(0.1, 3, 7)
    for seed, name in enumerate(
        ["R", "Z", "phi", "v_parallel", "mu", "volume", "weight_re_n4", "weight_im_n4"]
    )
} | {"id": np.arange(7, dtype=np.uint64)}


def annulus(rings, spokes):
    """From r = 0.3 to 0.8, anticlockwise."""
    r, theta = np.meshgrid(
        np.linspace(0.3, 0.8, rings), np.arange(spokes) * 2 * np.pi / spokes, indexing="ij"
    )
    vertices = MINOR * np.c_[(r * np.cos(theta)).ravel(), (r * np.sin(theta)).ravel()] + [MAJOR, 0]
    here = np.arange(rings * spokes).reshape(rings, spokes)
    ahead = np.roll(here, -1, axis=1)
    halves = [(here[:-1], here[1:], ahead[1:]), (here[:-1], ahead[1:], ahead[:-1])]
    return vertices, np.concatenate([np.stack(half, axis=-1).reshape(-1, 3) for half in halves])


def straight_angle(r, theta):
    """Of concentric circles."""
    eps = r * MINOR / MAJOR
    return 2 * np.arctan(np.sqrt((1 - eps) / (1 + eps)) * np.tan(theta / 2))


def made_snapshot(modes, *, order=3, linear=True, shape=(11, 48), markers=True, potential=True):
    """`modes` maps n to a function of r and the straight-field-line angle."""
    vertices, corners = annulus(*shape)
    b, c = np.array(node_weights(order)).T
    places = np.einsum("kc,tcx->tkx", np.c_[1 - b - c, b, c], vertices[corners]).reshape(-1, 2)
    _, first, cells = np.unique(places.round(6) + 0.0, axis=0, return_index=True, return_inverse=True)
    nodes = places[first]
    radius = np.hypot(nodes[:, 0] - MAJOR, nodes[:, 1]) / MINOR
    angle = straight_angle(radius, np.arctan2(nodes[:, 1], nodes[:, 0] - MAJOR))
    own = np.array_split([5, 2, 6, 0, 3, 1, 4], world().size)[world().rank]
    parts = {name: RowsPart(v.dtype, len(own), lambda v=v: [v[own]]) for name, v in MARKERS.items()}
    r = np.linspace(0.3, 0.8, 20)
    return TokamakSnapshot(
        vertices,
        corners,
        order,
        nodes,
        cells.reshape(len(corners), -1),
        radius,
        angle,
        tuple(modes),
        np.array([mode(radius, angle) for mode in modes.values()], complex) if potential else None,
        (r, 0.28 + 2.24 * r),
        MAJOR,
        MINOR,
        (MAJOR, 0.0),
        linear,
        {"ions": MarkerRecord(parts)} if markers else {},
    )


def write_made(folder, step, modes, **options):
    write_snapshot(world(), Path(folder), step, 0.1 * step, 0.1, made_snapshot(modes, **options))
    return RunDirectory(folder)
