"""The model's state as the datasets of a checkpoint, and back, on any number of ranks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.comm.boxes import Box, Boxes, Index
from motes.deck.walls import WALL_NAMES
from motes.mesh.grid import AXES
from motes.mesh.yee import COMPONENTS
from motes.particles.container import CHUNK, Block
from motes.solver.plasma.plasma import Plasma
from motes.storage.checkpoint import Checkpoint
from motes.storage.parts import BoxPart, Part, RowsPart


class _Mesh(NamedTuple):
    """This rank's part of a dataset."""

    values: NDArray[Any]
    start: Index
    whole: Index


def _meshes(plasma: Plasma) -> dict[str, _Mesh]:
    names = (*COMPONENTS, "Jx", "Jy", "Jz", "background")
    arrays = [component for mesh in plasma.lasting_meshes for component in mesh]
    domain = plasma.domain
    meshes = {
        f"fields/{name}": _Mesh(domain.own(array), domain.box.lower, domain.grid.cells)
        for name, array in zip(names, arrays, strict=True)
    }
    for layer in plasma.layers:
        start = np.subtract(layer.box.lower, layer.whole.lower) * bool(layer.box.size)
        for number, memory in enumerate(layer.own):
            name = f"layers/{WALL_NAMES[2 * layer.axis + layer.side]}/{number}"
            meshes[name] = _Mesh(memory, tuple(start.tolist()), layer.whole.shape)
    return meshes


def _real_names(dimensions: int) -> list[str]:
    return ["ux", "uy", "uz", "weight", *(f"offset_{axis}" for axis in AXES[:dimensions])]


def column_part(blocks: list[Block], dtype: Any, read: Callable[[Block], NDArray[Any]]) -> RowsPart:
    return RowsPart(dtype, sum(block.count for block in blocks), lambda: map(read, blocks))


def parts(plasma: Plasma) -> dict[str, Part]:
    domain, dimensions = plasma.domain, plasma.domain.grid.dimensions
    parts: dict[str, Part] = {
        name: BoxPart(domain.real, whole, start, partial(domain.device.download, values))
        for name, (values, start, whole) in _meshes(plasma).items()
    }
    for name, species in plasma.species.items():
        blocks, group = list(species.particles.blocks()), f"species/{name}"
        filled = domain.device.download(species.particles.columns.filled)
        parts[f"{group}/blocks"] = _block_index(plasma, blocks, filled)
        parts[f"{group}/id"] = column_part(blocks, np.uint64, Block.id)
        for axis in range(dimensions):
            parts[f"{group}/cell_{AXES[axis]}"] = column_part(
                blocks, np.int32, partial(Block.cell, axis=axis)
            )
        for number, column in enumerate(_real_names(dimensions)):
            parts[f"{group}/{column}"] = column_part(blocks, domain.real, partial(Block.real, number=number))
    return parts


def _block_index(plasma: Plasma, blocks: list[Block], filled: NDArray[np.int64]) -> RowsPart:
    """For each run of particles, its length and the corners of a box that holds it."""
    tiling, width = plasma.tiling, 1 + 2 * plasma.tiling.dimensions
    # Without the empty tiles, so that the boxes show where the plasma is.
    boxes = [tiling.bounds(block.tiles.start + np.flatnonzero(filled[block.tiles])) for block in blocks]
    rows = [(block.count, *box.lower, *box.upper) for block, box in zip(blocks, boxes, strict=True)]
    return RowsPart(np.int64, len(rows), lambda: [np.array(rows, np.int64).reshape(-1, width)], (width,))


def _read_index(checkpoint: Checkpoint, species: str) -> tuple[NDArray[np.int64], Boxes]:
    name = f"species/{species}/blocks"
    index = checkpoint.read_rows(name, 0, checkpoint.shape(name)[0])
    return index[:, 0], Boxes(*np.split(index[:, 1:], 2, axis=1))


def rough_counts(checkpoint: Checkpoint, species: Iterable[str], box: Box) -> NDArray[np.int64]:
    """The particles in each cell of a box, if every run of them were spread evenly over its own."""
    counts = np.zeros(box.shape)
    for name in species:
        lengths, boxes = _read_index(checkpoint, name)
        for block in np.flatnonzero(boxes.overlap(box)):
            counts[(boxes[block] & box).slices_in(box)] += lengths[block] / boxes[block].size
    # Rounding the running sum keeps a plasma that has less than a particle per cell.
    return np.diff(np.rint(np.cumsum(counts)), prepend=0).astype(np.int64).reshape(box.shape)


def _spans(lengths: NDArray[np.int64], boxes: Boxes, box: Box) -> Iterator[tuple[int, int]]:
    """The rows that may lie in a box, a chunk at a time."""
    ends = np.cumsum(lengths)
    for block in np.flatnonzero(boxes.overlap(box)):
        for start in range(ends[block] - lengths[block], ends[block], CHUNK):
            yield start, min(start + CHUNK, int(ends[block]))


def _restore_species(plasma: Plasma, checkpoint: Checkpoint, name: str) -> None:
    """Tiles fill in the order of the file, so on the same ranks every particle regains its place."""
    migration, number, group = plasma.migration, plasma.species[name].number, f"species/{name}"
    index, dimensions = _read_index(checkpoint, name), plasma.tiling.dimensions

    def fillings(whole: bool) -> Iterator[int]:
        for start, stop in _spans(*index, plasma.domain.box):
            rows = np.zeros(stop - start, migration.inbox.dtype)
            rows["species"] = number
            for axis in range(dimensions):
                rows["cell"][:, axis] = checkpoint.read_rows(f"{group}/cell_{AXES[axis]}", start, stop)
            if whole:
                rows["id"] = checkpoint.read_rows(f"{group}/id", start, stop)
                for place, column in enumerate(_real_names(dimensions)):
                    rows["reals"][:, place] = checkpoint.read_rows(f"{group}/{column}", start, stop)
            migration.reserve_inbox(rows.size)
            migration.inbox.write(rows)
            yield rows.size

    migration.make_room(number, fillings(whole=False))
    for count in fillings(whole=True):
        migration.admit(count)


def restore(plasma: Plasma, checkpoint: Checkpoint) -> None:
    with plasma.domain.ranks.together():
        for name, (values, start, _) in _meshes(plasma).items():
            if values.size:
                values[...] = plasma.domain.device.upload(checkpoint.read_box(name, start, values.shape))
        for name in plasma.species:
            _restore_species(plasma, checkpoint, name)
    plasma.fields.share_all()
    plasma.bind_particles()
