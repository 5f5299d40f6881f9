"""The gyrokinetic field solve: from the charge on each triangle to the potential on each triangle."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from motes.backend.device import Device
from motes.backend.memory import DeviceArray
from motes.comm.communicator import Communicator
from motes.deck.errors import Problem
from motes.mesh.tokamak.bands import by_bands
from motes.mesh.tokamak.dissection import System, dissected, mesh_separators
from motes.mesh.tokamak.equilibrium import Equilibrium
from motes.mesh.tokamak.field_aligned import Reduction, Shells, shortfalls
from motes.mesh.tokamak.field_equation import Average, Plasma, Terms
from motes.mesh.tokamak.filter_kernels import Charge, Filter
from motes.mesh.tokamak.lagrange import node_count, pair_count
from motes.mesh.tokamak.places import NOBODY, Lists, collector, spreader
from motes.mesh.tokamak.profiles import Profiles
from motes.mesh.tokamak.radial import SPAN
from motes.mesh.tokamak.space import Array, Matrix, Space
from motes.mesh.tokamak.substitution import by_fronts
from motes.mesh.tokamak.substitution_gpu import by_levels


class FieldSettings(NamedTuple):
    modes: tuple[int, ...]
    pade: bool
    filter_width: int | None
    radial_spacing: float  # in gyroradii


class FieldSolver:
    """Markers add to `charge`, and read `potential`. Each is [mode][triangle][local node][re, im].

    A last triangle stands for the outside, and `charge` has `copies` of all this, one for each thread.
    A deposit may narrow a copy's row of `spans` to the lowest and the highest triangle that it has reached.
    """

    def __init__(
        self,
        ranks: Communicator,
        device: Device,
        space: Space,
        equilibrium: Equilibrium,
        profiles: Profiles,
        settings: FieldSettings,
        *,
        tuned: bool,
    ) -> None:
        from threadpoolctl import threadpool_limits

        if space.boundary.all():
            raise Problem("the mesh has no nodes but those on its boundary; make it finer", "mesh")
        self._ranks, self._device, self._space, self._settings = ranks, device, space, settings
        self._equilibrium, self._share, self._total = equilibrium, device.mirror(), device.mirror()
        in_lanes = tuned and not device.is_gpu
        self.copies = device.threads if in_lanes else 1
        self.spans = np.tile([0, len(space.cells)], (self.copies, 1))
        self.warnings: list[str] = []
        self._then: DeviceArray | None = None
        # BLAS rounds differently with each number of threads.
        with threadpool_limits(1, "blas"):
            plasma = Plasma(space, equilibrium, profiles, settings.radial_spacing)
            self.volume, self._average = plasma.volume, plasma.average() if 0 in settings.modes else None
            self._average_size = self._average.splines.count if self._average else 0
            if settings.filter_width is None:
                self._set_up_unfiltered(plasma)
            else:
                self._set_up_filtered(plasma, settings.filter_width, in_lanes)

    def _restricted(self, plasma: Plasma, nodes: Array) -> tuple[Terms, Average | None]:
        terms = plasma.terms(pade=self._settings.pade).mapped(lambda matrix: matrix[nodes][:, nodes])
        return terms, self._average._replace(
            coupling=self._average.coupling[nodes]
        ) if self._average else None

    def _allocate(self, unknowns: int) -> None:
        """A vector holds [field][mode][unknown], and then the coefficients of the flux-surface average."""
        self.unknowns, self._fields = unknowns, 1 + self._settings.pade
        size = 2 * len(self._settings.modes) * unknowns
        part = self._fields * size + 2 * self._average_size
        self._load, self._work = (self._device.zeros(each, np.float64) for each in (size, 3 * part))
        self._solutions = self._work[2 * part :]
        self._solution = self._solutions[:size]

    def _system(self, matrix: Matrix, mode: int, labels: Array, average_labels: Array) -> System:
        field = self._load.size // 2
        places = [at * field + mode * self.unknowns + np.arange(len(labels)) for at in range(self._fields)]
        places.append(self._fields * field + np.arange(len(average_labels)))
        return System(
            matrix, np.concatenate(places), np.concatenate([*[labels] * self._fields, average_labels])
        )

    def _allocate_triangles(self, nodes: Array, positions: Array, per_mode: int) -> Array:
        """Gives the owner of each [mode, triangle, local node], in an array over [mode][position]."""
        space, modes, device = self._space, len(self._settings.modes), self._device
        position = np.full(len(space.nodes), NOBODY)
        position[nodes] = positions
        own = np.full((len(space.cells) + 1, 2 * pair_count(space.order)), NOBODY)
        own[:-1, : node_count(space.order)] = position[space.cells]
        firsts = np.arange(modes)[:, None, None] * per_mode
        owners = np.where(own == NOBODY, NOBODY, own + firsts)
        self.charge = device.zeros(2 * self.copies * owners.size, np.float64)
        self.potential = device.zeros(2 * owners.size, np.float64)
        return owners

    def _set_up_filtered(self, plasma: Plasma, width: int, in_lanes: bool) -> None:
        space, device, modes = self._space, self._device, self._settings.modes
        angle = self._equilibrium.angle(*space.nodes.T)
        if not (plasma.splines and plasma.closed.all() and np.isfinite(angle[~space.boundary]).all()):
            raise Problem(
                "the filter needs closed flux surfaces throughout the mesh", "fields", "filter_width"
            )
        shells = Shells(space, plasma.splines, angle)
        bases = [shells.harmonics(mode, width, self._equilibrium.safety_factor) for mode in modes]
        self.warnings += shortfalls(modes, bases)
        self._allocate(max(len(basis.splines) for basis in bases))
        terms, average = self._restricted(plasma, shells.nodes)
        systems = []
        for at, basis in enumerate(bases):
            reduction, own = Reduction(shells, basis), None
            if average and modes[at] == 0:
                own = average._replace(coupling=reduction.left_side(average.coupling))
            matrix = terms.mapped(reduction.both_sides).matrix(own)
            systems.append(
                self._system(matrix, at, basis.splines, np.arange(self._average_size if own else 0))
            )
        if device.is_gpu:
            self._substitute = by_levels(device, list(map(dissected, systems)), np.zeros(1, int), self._work)
        else:
            self._substitute = [by_bands(device.host, systems, self._work, self._solutions)]
        filtered = Filter(device, shells, bases, self.unknowns, in_lanes=in_lanes)
        owners = self._allocate_triangles(shells.nodes, filtered.positions, filtered.nodes)
        arrays = Charge(self.charge, self.spans), self._load, self._solution, self.potential
        self._gather, self._scatter = filtered.steps(owners, *arrays)

    def _set_up_unfiltered(self, plasma: Plasma) -> None:
        space, modes = self._space, np.array(self._settings.modes)
        free = np.flatnonzero(~space.boundary)
        self._allocate(len(free))
        labels = mesh_separators(space, self._fields)[free]
        terms, average = self._restricted(plasma, free)
        self._substitute = []
        zonal = (modes == 0) & bool(average)
        for sharing, own in ((~zonal, None), (zonal, average)):
            if sharing.any():
                # A flux surface passes through many leaves, so its average is eliminated last.
                last_labels = np.full(self._average_size if own else 0, labels.max() + 1)
                system = self._system(terms.matrix(own), sharing.argmax(), labels, last_labels)
                shifts = (np.flatnonzero(sharing) - sharing.argmax()) * len(free)
                if self._device.is_gpu:
                    self._substitute += by_levels(self._device, [system], shifts, self._work)
                else:
                    self._substitute += [
                        by_fronts(self._device.host, system, shifts, self._work, self._solutions)
                    ]
        owners = self._allocate_triangles(free, np.arange(len(free)), len(free))
        lists = Lists.of(self._device, owners, self._load.size // 2, self.copies)
        self._gather = [collector(self._device, lists, self.charge, self._load)]
        self._scatter = [spreader(self._device, owners, self._solution, self.potential)]

    def solve(self) -> None:
        """Collective. Fills `potential` from the charge of all ranks, and clears `charge`."""
        for step in self._gather:
            step()
        if self._ranks.size > 1:
            self._share.fetch(self._load)
            total = self._ranks.sum(self._share.fetched())
            self._total.space_for(self._load)[:] = total
            self._total.send()
        self._work[: self._load.size] = self._load
        self._work[self._load.size :].fill(0)
        for step in (*self._substitute, *self._scatter):
            step()

    def _times_load(self, solution: DeviceArray) -> Array:
        products = np.conjugate(solution.view(np.complex128)) * self._load.view(np.complex128)
        return self._device.download(products.reshape(len(self._settings.modes), -1).sum(axis=1))

    def energies(self) -> Array:
        """Phi^H b of each mode."""
        return self._times_load(self._solution).real

    def turns(self) -> Array:
        """The phase that each mode has gained since the last call, weighted as its energy is."""
        then, self._then = self._then, self._solution.copy()
        return np.zeros(len(self._settings.modes)) if then is None else np.angle(self._times_load(then))

    def _zonal(self, average: Average, radii: Array, derivative: int) -> Array:
        coefficients = self._device.download(self._solutions[-2 * self._average_size :])[::2]
        values: Array = average.splines.curve(coefficients)(radii, derivative)
        return values

    def zonal_flow(self) -> float:
        """The root mean square of d<Phi>/dr, per gyroradius, over the volume of the closed surfaces."""
        if not self._average:
            return 0.0
        slopes = self._zonal(self._average, self._average.radii, 1) / self._equilibrium.minor_radius
        return float(np.sqrt(np.average(slopes**2, weights=self._average.volumes)))

    def zonal_profile(self) -> tuple[Array, Array]:
        """Radii, and <Phi> at each. Both are empty without the mode n = 0, or without closed surfaces."""
        if not self._average:
            return np.zeros(0), np.zeros(0)
        breaks = self._average.splines.breaks
        radii = np.linspace(breaks[0], breaks[-1], 2 * len(breaks) - 1)
        return radii, self._zonal(self._average, radii, 0)

    def nodal(self) -> Array:
        """The potential by [mode, node]."""
        cells, modes = self._space.cells, len(self._settings.modes)
        values = self._device.download(self.potential).view(complex).reshape(modes, len(cells) + 1, -1)
        nodal = np.zeros((modes, len(self._space.nodes)), complex)
        nodal[:, cells] = values[:, :-1, : cells.shape[1]]
        return nodal


def memory_bytes(
    triangles: int, order: int, settings: FieldSettings, radial_extent: float, copies: int
) -> int:
    """About the most that a solver needs, which is during its set-up. `radial_extent` is in gyroradii."""
    modes, fields, nodes = len(settings.modes), 1 + settings.pade, triangles * order**2 / 2
    on_triangles = modes * triangles * 2 * pair_count(order) * (16 * (copies + 1) + 12)
    assembly = 65 * triangles * node_count(order) ** 2
    if settings.filter_width is None:
        factors = 40 * fields**2 * nodes * np.log2(nodes + 2)
        matrices = (0 in settings.modes) + any(settings.modes)
        return int(on_triangles + assembly + (matrices + 1) * factors + 128 * modes * fields * nodes)
    harmonics = 2 * settings.filter_width + 1
    factors = 16 * (fields * harmonics) ** 2 * (SPAN + 2) * radial_extent / settings.radial_spacing
    return int(on_triangles + assembly + 16 * SPAN * harmonics * nodes + modes * (60 * nodes + 4 * factors))
