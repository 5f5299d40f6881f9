"""A plasma run on some number of ranks, before anything is allocated."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import constants as si

from motes.comm.boxes import Box
from motes.comm.decomposition import THINNEST, bisect, most_ranks
from motes.comm.transports import Transports
from motes.deck.errors import Problem
from motes.deck.schema import Deck
from motes.mesh.domain import Domain
from motes.mesh.grid import Grid
from motes.mesh.poisson import poisson_bytes
from motes.particles.columns import OFFSET
from motes.particles.container import bytes_per_slot, room_for
from motes.particles.shapes import guards_for
from motes.particles.tiles import tile_count
from motes.particles.tuned_gpu import TRIAL_SLOTS
from motes.solver.diagnostics.sizes import most_selected
from motes.solver.plasma.model import PlasmaModel
from motes.solver.plasma.path import WindowPath
from motes.solver.plasma.profiles import field_formulas
from motes.solver.plasma.sources import Source
from motes.solver.plasma.survey import Survey
from motes.solver.plasma.units import Units

if TYPE_CHECKING:
    from motes.backend.device import Device
    from motes.comm.communicator import Communicator
    from motes.solver.stages import Stages

_MOST_CELLS_ALONG_AXIS = 2**31 - 2**10
_MESH_ARRAYS = 12  # E, B, J, the background, and two for the charge density
_BYTES_PER_TILE = 64  # for the tiling, and again for each species
_SHARE_MIGRATING = 0.05
_BUFFER_BYTES = 16 << 20


def _by(numbers: tuple[int, ...]) -> str:
    return " × ".join(map(str, numbers))


class PlasmaPlan:
    model: type[PlasmaModel]

    def __init__(self, deck: Deck, rank_count: int) -> None:
        self._deck = deck
        self._grid = Grid.of(deck.grid, self._margin)
        self._units = Units(deck.dt, deck.grid.spacing)
        self._real = np.dtype(np.float32 if deck.numerics.precision == "single" else np.float64)
        self._check_size(rank_count)
        self._boxes = bisect(self._grid.box, rank_count)
        self._survey = Survey(deck, self._grid, self._units)
        self.warnings: list[str] = []
        if deck.grid.window:
            path = WindowPath(deck, self._grid)
            self._survey, self.warnings = Survey(deck, path.fullest(), self._units), path.warnings()
        self.warnings += self._survey.warnings()
        patchy = any(0 < self._survey.occupancy(name) < 1 for name in deck.species)
        self._follows_plasma = bool(patchy and deck.parallel.balance.every and rank_count > 1)

    @property
    def _margin(self) -> int:
        """The cells beyond a wall that is no mirror: at least those that a particle can touch."""
        return guards_for(self._deck.numerics.shape)

    def _check_size(self, rank_count: int) -> None:
        deck, box = self._deck, self._grid.box
        if max(box.shape) > _MOST_CELLS_ALONG_AXIS:
            raise deck.error("grid.cells", f"an axis can have at most {_MOST_CELLS_ALONG_AXIS} cells")
        if rank_count > most_ranks(box):
            raise deck.error(
                "grid.cells",
                f"{_by(box.shape)} cells can take at most {most_ranks(box)} ranks, not {rank_count}, since a "
                f"rank needs {THINNEST} cells along each axis that is split. Use fewer ranks or more cells",
            )
        if not 1e-100 < deck.dt < 1e100:
            raise deck.error("grid", f"gives a time step of {deck.dt:.3g} s; check the unit of its size")

    def _particles(self, name: str) -> float:
        cells = self._grid.interior.size
        return cells * self._deck.species[name].per_cell_count * self._survey.occupancy(name)

    def _all_particles(self) -> float:
        return sum(map(self._particles, self._deck.species))

    @property
    def facts(self) -> list[tuple[str, str]]:
        deck, scales, numerics = self._deck, self._survey.scales, self._deck.numerics
        spacing, widest = " × ".join(f"{step:.4g}" for step in self._grid.spacing), max(self._grid.spacing)
        facts = [
            ("grid", f"{_by(deck.grid.cells)} {'periodic ' * all(deck.grid.periodic)}cells of {spacing} m"),
            ("time step", self._describe_step()),
            (
                "method",
                f"shape {numerics.shape}, {numerics.pusher}, {numerics.precision} precision",
            ),
            ("particles", f"{round(self._all_particles()):,} in {len(deck.species)} species"),
            *(
                ("injection", f"{name}: {Source(deck, name, self._units).describe(self._grid)}")
                for name, species in deck.species.items()
                if species.inject
            ),
        ]
        if frequency := scales.plasma_frequency:
            skin = si.c / frequency
            facts.append(("plasma frequency", f"{frequency:.4g} rad/s; wp dt = {frequency * deck.dt:.3g}"))
            facts.append(("skin depth", f"{skin:.4g} m, or {skin / widest:.3g} cells"))
        if math.isfinite(debye := scales.debye_length):
            facts.append(("Debye length", f"{debye:.4g} m, or {debye / widest:.3g} cells"))
        if gyro := scales.gyrofrequency:
            facts.append(("gyrofrequency", f"{gyro:.4g} rad/s; {gyro * deck.dt:.3g} rad per step"))
        return [*facts, ("decomposition", self._describe_boxes())]

    def _describe_step(self) -> str:
        return f"{self._deck.dt:.4g} s, {self._deck.dt / self._deck.courant_limit:.3g} of the Courant limit"

    def _describe_boxes(self) -> str:
        count, sizes = len(self._boxes), self._boxes.shapes.prod(axis=1, dtype=float)
        if self._follows_plasma:
            return f"{count} boxes, cut so that each has a like share of the plasma"
        least, most = (_by(self._boxes[number].shape) for number in (sizes.argmin(), sizes.argmax()))
        shapes, excess = least if least == most else f"{least} to {most}", sizes.max() / sizes.mean() - 1
        balance = f"; the largest is {excess:.1%} above the mean" if excess > 1e-9 else ""
        return f"{count} {'box' if count == 1 else 'boxes'} of {shapes} cells{balance}"

    @property
    def snapshot_bytes(self) -> int:
        wanted, box = self._deck.output.snapshots, self._grid.interior
        if wanted is None:
            return 0
        components = sum(1 if name in ("rho", "phi") else 3 for name in wanted.fields)
        particles = sum(
            most_selected(wanted.select.get(name), self._particles(name)) for name in wanted.species
        )
        return round(box.size * components * self._real.itemsize + particles * 8 * (5 + len(box.shape)))

    @property
    def checkpoint_bytes(self) -> int:
        box, dimensions = self._grid.box, self._grid.dimensions
        per_particle = (OFFSET + dimensions) * self._real.itemsize + 4 * dimensions + 8
        return round(box.size * 10 * self._real.itemsize + self._all_particles() * per_particle)

    @property
    def size_key(self) -> str:
        crowded = max(
            self._deck.species, key=lambda name: self._deck.species[name].per_cell_count, default=""
        )
        if crowded and self._deck.species[crowded].per_cell_count > max(self._grid.cells):
            return f"species.{crowded}.per_cell"
        return "grid.cells"

    # Memory is estimated for all ranks at once, since there may be tens of thousands.

    @cached_property
    def _padded_cells(self) -> NDArray[np.float64]:
        padded = self._boxes.grown(guards_for(self._deck.numerics.shape))
        return np.array(padded.shapes.prod(axis=1, dtype=float))

    @cached_property
    def _tiles(self) -> NDArray[np.float64]:
        shapes, kind = np.unique(self._boxes.shapes, axis=0, return_inverse=True)
        return np.array([tile_count(Box.of_shape(shape)) for shape in shapes.tolist()], float)[kind.ravel()]

    @cached_property
    def _slots(self) -> NDArray[np.float64]:
        """Indexed [species, rank]."""
        boxes, tiles = self._boxes, self._tiles
        particles = np.zeros((len(self._deck.species), len(boxes)))
        for row, (name, species) in zip(particles, self._deck.species.items(), strict=True):
            if self._follows_plasma:
                row[:] = self._particles(name) / len(boxes)
            else:
                cells = boxes.shapes.prod(axis=1, dtype=float)
                row[:] = cells * species.per_cell_count * self._survey.occupancy_of(name, boxes)
        return np.array(tiles * room_for(particles / tiles) + _SHARE_MIGRATING * particles)

    @property
    def _solves_poisson(self) -> bool:
        return self._deck.background != "matching" and bool(self._deck.species)

    @cached_property
    def _memory(self) -> NDArray[np.float64]:
        deck = self._deck
        arrays = _MESH_ARRAYS + 12 * bool(field_formulas(deck.fields.external, ""))
        total = _BUFFER_BYTES + self._padded_cells * arrays * self._real.itemsize
        total += self._solves_poisson * poisson_bytes(
            self._grid, guards_for(deck.numerics.shape), len(self._boxes)
        )
        total += self._tiles * _BYTES_PER_TILE * (1 + len(deck.species))
        return np.array(total + self._slots.sum(axis=0) * bytes_per_slot(self._grid.dimensions, self._real))

    def memory_bytes(self, rank: int) -> int:
        return round(float(self._memory[rank]))

    def gpu_memory_bytes(self, rank: int) -> int:
        """A card copies a column to make room in it, and some particles and the current for the trials."""
        slots, cells = float(self._slots[:, rank].max(initial=0)), float(self._padded_cells[rank])
        saved = min(slots, TRIAL_SLOTS) * bytes_per_slot(self._grid.dimensions, self._real)
        return self.memory_bytes(rank) + round(max(8 * slots, saved + 3.0 * cells * self._real.itemsize))

    def build(self, ranks: Communicator, device: Device, stages: Stages) -> PlasmaModel:
        guards = guards_for(self._deck.numerics.shape)
        with ranks.together():
            try:
                transports = Transports(ranks, device, self._deck.parallel.transport)
            except Problem as problem:
                raise self._deck.error("parallel.transport", str(problem)) from None
        domain = Domain(transports, self._grid, self._boxes, guards, self._real)
        return self.model(self._deck, domain, self._units, stages)
