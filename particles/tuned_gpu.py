"""The GPU's particle kernels, and the choice among them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from motes.backend.device import Launch
from motes.backend.gpu import Gpu
from motes.backend.marks import BlockKernel, Flat, kernel
from motes.backend.runtime import MOST_THREADS
from motes.backend.tuning import fastest, timed
from motes.mesh.domain import Array
from motes.particles.block_kernels import (
    ADVANCE,
    ADVANCE_ON_COPY,
    DEPOSIT,
    LEAP,
    MEASURE,
    Patch,
    Settings,
    Work,
)
from motes.particles.columns import Columns, swap_particles
from motes.particles.plain import Advance, PlainKernels, advance_each
from motes.particles.sampling import uniform
from motes.particles.shapes import first_nodes
from motes.particles.species import Charges, Motion, Scheme, Species
from motes.particles.tiles import Tiling

_BLOCKS_PER_MULTIPROCESSOR = 8
TRIAL_SLOTS = 1 << 23


class Variant(NamedTuple):
    shared: str  # what a block keeps in shared memory
    threads: int

    def __str__(self) -> str:
        return f"{self.shared} in shared memory, {self.threads} threads per block"


_CURRENT, _BOTH, _NOTHING = "current", "current and fields", "nothing"
VARIANTS = tuple(Variant(shared, threads) for shared in (_CURRENT, _BOTH, _NOTHING) for threads in (256, 128))


@kernel()
def _scramble(tile: int, columns: Columns) -> None:
    """Particles are loaded cell by cell, and a warp deposits into one cell a thread at a time."""
    start = columns.start[tile]
    for member in range(1, columns.filled[tile]):
        swap_particles(columns, start + member, start + int(uniform(tile, member) * member))


class GpuKernels(PlainKernels):
    def __init__(self, tiling: Tiling, scheme: Scheme, motion: Motion, fields: Array) -> None:
        super().__init__(tiling, scheme, motion, fields)
        assert isinstance(self._device, Gpu)
        self._gpu = self._device
        self._in_order = self._gpu.upload(np.arange(tiling.total))
        self._no_energy = self._gpu.zeros(1, np.float64)
        self._blocks_wanted = _BLOCKS_PER_MULTIPROCESSOR * self._gpu.card.multiprocessors

    def _patches(self, moving: bool, copied: int) -> tuple[Patch, Patch]:
        """For the current or else the density, and for so many components of the fields."""
        tile, order = self._tiling.shape, self._scheme.order
        lowest, highest = first_nodes(order)
        sums = Patch.around(tile, 0, 3 if moving else 1, lowest - moving, highest + order + moving)
        return sums, Patch.around(tile, sums.stop, copied, lowest, highest + order)

    def _shares(self, species: Species, threads: int) -> int:
        per_tile = species.particles.slots // self._tiling.total
        return max(1, min(self._blocks_wanted // self._tiling.total, per_tile // (4 * threads)))

    def _bind(
        self, variant: Variant, species: Species, charges: Charges, current: Array, order: Flat
    ) -> Callable[[int, int], None]:
        """For a variant that works by tiles. The result takes their count, and a place in the order."""
        sums, fields = self._patches(True, 6 * (variant.shared == _BOTH))
        shares = self._shares(species, variant.threads)
        launch = self._gpu.bind_blocks(
            ADVANCE_ON_COPY if fields.components else ADVANCE,
            Settings(self._scheme, sums, fields),
            Work(charges, self._mesh, self._motion, current, self._no_energy, order, shares),
            threads=variant.threads,
            shared=(fields.stop, current.dtype),
        )
        return lambda count, first: launch(count * shares, first * shares)

    def _fits(self, variant: Variant) -> bool:
        size = 0 if variant.shared == _NOTHING else self._patches(True, 6 * (variant.shared == _BOTH))[1].stop
        return size * self._tiling.domain.real.itemsize <= self._gpu.card.shared_bytes

    def _trial(self, variant: Variant, species: Species) -> float:
        """The time to advance some of the real particles, which are then put back."""
        gpu, columns = self._gpu, species.particles.columns
        start = gpu.download(columns.start)
        tiles = min(int(np.searchsorted(start, TRIAL_SLOTS)), self._tiling.total)
        slots, current = int(start[tiles]), self._tiling.domain.zeros(3)
        charges = species.charges._replace(broken=gpu.zeros(2, np.int64))
        changed = [column.values[:slots] for column in (*columns.reals, columns.cell)]
        saved = [values.copy() for values in changed]
        if variant.shared == _NOTHING:
            arguments = self._scheme, charges, self._mesh, self._motion, current
            each = gpu.bind(advance_each, *arguments, threads=variant.threads)
            seconds = timed(gpu, lambda: each(slots))
        else:
            by_tiles = self._bind(variant, species, charges, current, self._in_order)
            seconds = timed(gpu, lambda: by_tiles(tiles, 0))
        for values, before in zip(changed, saved, strict=True):
            values[...] = before
        return seconds

    def _choose(self, species: Species) -> Variant:
        variants = {str(variant): variant for variant in VARIANTS if self._fits(variant)}
        if not species.particles.count:
            return next(iter(variants.values()))
        sizes = species.particles.slots // self._tiling.total, min(self._tiling.total, self._blocks_wanted)
        case = (
            self._scheme,
            self._tiling.shape,
            self._tiling.domain.real,
            [size.bit_length() for size in sizes],
        )
        return variants[
            fastest(self._gpu, repr(case), [*variants], lambda name: self._trial(variants[name], species))
        ]

    def _scramble(self, species: Sequence[Species]) -> None:
        for each in species:
            self._gpu.bind(_scramble, each.particles.columns)(self._tiling.total)

    def advancer(self, species: Sequence[Species], current: Array) -> Advance:
        if not species:
            return super().advancer(species, current)
        self._scramble(species)
        variant = self._choose(max(species, key=lambda each: each.particles.slots))
        self.description = f"tuned: {variant}"
        if variant.shared == _NOTHING:
            return self._each_advancer(species, current, threads=variant.threads)
        on_border = self._tiling.on_border()
        # With no other rank there is nothing to overlap, and one launch fills the card better.
        border = int(on_border.sum()) if self._tiling.domain.ranks.size > 1 else self._tiling.total
        order = (
            self._gpu.upload(np.argsort(~on_border, kind="stable"))
            if border < on_border.size
            else self._in_order
        )
        launches = [self._bind(variant, each, each.charges, current, order) for each in species]

        def advance_border() -> None:
            for launch in launches:
                launch(border, 0)

        def advance_interior() -> None:
            for each, launch in zip(species, launches, strict=True):
                launch(self._tiling.total - border, border)
                each.particles.set_aside()

        return Advance(advance_border, advance_interior)

    def _by_tiles(
        self, work: BlockKernel, scheme: Scheme, species: Sequence[Species], density: Array, energy: Flat
    ) -> Callable[[], None]:
        """For the kernels that keep at most the density in shared memory."""
        sums, fields = self._patches(False, 0)
        launches: dict[tuple[int, int], Launch] = {}

        def bound(each: Species, shares: int) -> Launch:
            if (each.number, shares) not in launches:
                launches[each.number, shares] = self._gpu.bind_blocks(
                    work,
                    Settings(scheme, sums, fields),
                    Work(each.charges, self._mesh, self._motion, density, energy, self._in_order, shares),
                    threads=MOST_THREADS,
                    shared=(sums.stop, density.dtype),
                )
            return launches[each.number, shares]

        def everywhere() -> None:
            for each in species:
                shares = self._shares(each, MOST_THREADS)  # which grow, if a wall fills the box
                bound(each, shares)(self._tiling.total * shares)

        for each in species:
            bound(each, self._shares(each, MOST_THREADS))
        return everywhere

    def leaper(self, species: Sequence[Species], magnetised: bool) -> Callable[[], None]:
        self.description = "tuned: density in shared memory"
        self._scramble(species)
        return self._then_set_aside(
            species, self._by_tiles(LEAP, self._scheme, species, self._mesh.fields, self._no_energy)
        )

    def depositor(self, species: Sequence[Species], density: Array) -> Callable[[], None]:
        return self._by_tiles(DEPOSIT, self._shape_only, species, density, self._no_energy)

    def measurer(self, species: Species, density: Array, energy: Flat) -> Callable[[], None]:
        return self._by_tiles(MEASURE, self._shape_only, [species], density, energy)
