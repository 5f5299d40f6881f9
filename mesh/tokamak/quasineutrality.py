"""The gyrokinetic field solve: from the charge on each triangle to the potential on each triangle."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from motes.backend.device import Device
from motes.backend.memory import DeviceArray
from motes.comm.communicator import Communicator
from motes.deck.errors import Problem
from motes.mesh.tokamak.dissection import bisected, separators
from motes.mesh.tokamak.field_aligned import NODES_PER_WAVE, Reduction, Shells
from motes.mesh.tokamak.field_equation import Average, Terms, circumference
from motes.mesh.tokamak.filter_kernels import Filter
from motes.mesh.tokamak.lagrange import node_count, pair_count
from motes.mesh.tokamak.places import NOBODY, collector, spreader
from motes.mesh.tokamak.radial import SPAN, RadialSplines
from motes.mesh.tokamak.space import Array, Matrix, Space
from motes.mesh.tokamak.substitution import Step, System, by_bands, by_fronts

if TYPE_CHECKING:
    from motes.mesh.tokamak.equilibrium import Equilibrium
    from motes.mesh.tokamak.profiles import Profiles

_LEAF = 64  # unknowns, about, that the dissection leaves together
_ROUNDING = 1e-6  # of the label of a node on the last closed surface


class FieldSettings(NamedTuple):
    modes: tuple[int, ...]
    pade: bool
    filter_width: int | None
    radial_spacing: float  # in gyroradii


class FieldSolver:
    """Markers add to `charge`, and read `potential`. Each is [mode][triangle][local node][re, im].

    A last triangle stands for the outside, and `charge` has `copies` of all this, one for each thread.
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
        self.copies = device.threads if tuned and not device.is_gpu else 1
        self.warnings: list[str] = []
        label = equilibrium.label(*space.nodes.T)
        radius = equilibrium.radius_of(label)
        # The square is smooth on the axis.
        at_points = np.sqrt(np.maximum(space.at_points(radius**2), 0))
        volumes = space.measure(circumference(space))
        self.volume = float(volumes.sum())
        self._lay_splines(
            np.where(label <= equilibrium.reach + _ROUNDING, radius, np.nan), at_points, volumes
        )
        # BLAS rounds differently with each number of threads.
        with threadpool_limits(1, "blas"):
            terms = Terms.of(space, equilibrium, profiles, at_points, pade=settings.pade)
            if settings.filter_width is None:
                self._set_up_unfiltered(terms)
            else:
                self._set_up_filtered(terms, settings.filter_width, tuned)
        self._then: DeviceArray | None = None

    def _lay_splines(self, closed_radius: Array, at_points: Array, volumes: Array) -> None:
        self._splines: RadialSplines | None = None
        if np.isfinite(closed_radius[self._space.triangles.corners]).all(axis=1).any():
            spacing = self._settings.radial_spacing / self._equilibrium.minor_radius
            self._splines = RadialSplines(self._space, closed_radius, spacing)
            self._shell_radii, self._shell_shares = self._splines.shells(at_points, volumes)
        self._average_size = self._splines.count if self._splines and 0 in self._settings.modes else 0

    def _average(self, terms: Terms, nodes: Array) -> Average | None:
        if not (self._splines and self._average_size):
            return None
        splines = self._splines.nodal()
        coupling = terms.electrons @ splines
        return Average(coupling[nodes], splines.T @ coupling)

    def _allocate(self, unknowns: int) -> None:
        """A vector holds [field][mode][unknown], and then the coefficients of the flux-surface average."""
        self.unknowns, self._fields = unknowns, 1 + self._settings.pade
        size = 2 * len(self._settings.modes) * unknowns
        part = self._fields * size + 2 * self._average_size
        self._load, self._work = (self._device.zeros(each, np.float64) for each in (size, 3 * part))
        self._solution = self._work[2 * part : 2 * part + size]
        self._average_solution = self._work[2 * part + self._fields * size :]

    def _system(self, matrix: Matrix, mode: int, labels: Array, average_labels: Array) -> System:
        field = self._load.size // 2
        places = [at * field + mode * self.unknowns + np.arange(len(labels)) for at in range(self._fields)]
        places.append(self._fields * field + np.arange(len(average_labels)))
        return System(
            matrix, np.concatenate(places), np.concatenate([*[labels] * self._fields, average_labels])
        )

    def _connect(
        self, nodes: Array, positions: Array, sums: DeviceArray, values: DeviceArray
    ) -> tuple[Step, Step]:
        """The steps from the triangles to an array over [mode][position], and from another one back."""
        space, modes, device = self._space, len(self._settings.modes), self._device
        self._nodes, self._positions, self._values = nodes, positions, values
        position = np.full(len(space.nodes), NOBODY)
        position[nodes] = positions
        own = np.full((len(space.cells) + 1, 2 * pair_count(space.order)), NOBODY)
        own[:-1, : node_count(space.order)] = position[space.cells]
        firsts = np.arange(modes)[:, None, None] * (sums.size // (2 * modes))
        owners = np.where(own == NOBODY, NOBODY, own + firsts).ravel()
        self.charge = device.zeros(2 * self.copies * owners.size, np.float64)
        self.potential = device.zeros(2 * owners.size, np.float64)
        collect = collector(device, owners, self.charge, sums, self.copies)
        return collect, spreader(device, owners, values, self.potential)

    def _set_up_filtered(self, terms: Terms, width: int, tuned: bool) -> None:
        space, device, modes = self._space, self._device, self._settings.modes
        if self._splines is None or np.isnan(self._splines.radius[~space.boundary]).any():
            raise Problem(
                "the filter needs closed flux surfaces throughout the mesh", "fields", "filter_width"
            )
        shells = Shells(space, self._splines, self._equilibrium.angle(*space.nodes.T))
        bases = [shells.harmonics(mode, width, self._equilibrium.safety_factor) for mode in modes]
        for mode, basis in zip(modes, bases, strict=True):
            coarse = f"the mesh has fewer than {NODES_PER_WAVE} nodes to a poloidal wavelength of n = {mode}"
            if not basis.splines.size:
                raise Problem(f"{coarse} at every radius; make it finer", "mesh")
            if basis.unresolved.size:
                self.warnings.append(
                    f"{coarse} between r = {basis.unresolved[0]:.2f} and {basis.unresolved[-1]:.2f}, "
                    "so the filter drops the mode there"
                )
        self._allocate(max(len(basis.splines) for basis in bases))
        average = self._average(terms, shells.nodes)
        terms = terms.mapped(lambda matrix: matrix[shells.nodes][:, shells.nodes])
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
            self._substitute = by_fronts(device, list(map(_dissected, systems)), [0], self._work)
        else:
            self._substitute = [by_bands(system, self._work) for system in systems]
        filtered = Filter(device, shells, bases, self._load, self._solution, tuned=tuned)
        collect, spread = self._connect(shells.nodes, filtered.positions, filtered.nodal, filtered.nodal)
        self._gather, self._scatter = [collect, *filtered.project], [*filtered.expand, spread]

    def _set_up_unfiltered(self, terms: Terms) -> None:
        space, modes = self._space, np.array(self._settings.modes)
        free = np.flatnonzero(~space.boundary)
        self._allocate(len(free))
        depth = int(np.log2(max(1, min(len(space.cells), self._fields * len(free) / _LEAF))))
        leaves = bisected(space.nodes[space.triangles.corners].mean(axis=1), depth)
        first, last = np.full(len(space.nodes), leaves.max()), np.zeros(len(space.nodes), int)
        np.minimum.at(first, space.cells, leaves[:, None])
        np.maximum.at(last, space.cells, leaves[:, None])
        labels = separators(first[free], last[free])
        average = self._average(terms, free)
        terms = terms.mapped(lambda matrix: matrix[free][:, free])
        self._substitute = []
        zonal = (modes == 0) & bool(average)
        for sharing, own in ((~zonal, None), (zonal, average)):
            if sharing.any():
                # A flux surface passes through many leaves, so its average is eliminated last.
                last_labels = np.full(self._average_size if own else 0, labels.max() + 1)
                system = self._system(terms.matrix(own), sharing.argmax(), labels, last_labels)
                shifts = (np.flatnonzero(sharing) - sharing.argmax()) * len(free)
                self._substitute += by_fronts(self._device, [system], shifts, self._work)
        collect, spread = self._connect(free, np.arange(len(free)), self._load, self._solution)
        self._gather, self._scatter = [collect], [spread]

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

    def _zonal(self, radii: Array, derivative: int) -> Array:
        assert self._splines
        coefficients = self._device.download(self._average_solution)[::2]
        values: Array = self._splines.curve(coefficients)(radii, derivative)
        return values

    def zonal_flow(self) -> float:
        """The root mean square of d<Phi>/dr, per gyroradius, over the volume of the closed surfaces."""
        if not self._average_size:
            return 0.0
        slopes = self._zonal(self._shell_radii, 1) / self._equilibrium.minor_radius
        return float(np.sqrt(np.sum(self._shell_shares * slopes**2)))

    def zonal_profile(self) -> tuple[Array, Array]:
        """Radii, and <Phi> at each. Both are empty without the mode n = 0, or without closed surfaces."""
        if not (self._splines and self._average_size):
            return np.zeros(0), np.zeros(0)
        radii = np.linspace(*self._splines.breaks[[0, -1]], 2 * len(self._splines.breaks) - 1)
        return radii, self._zonal(radii, 0)

    def nodal(self) -> Array:
        """The potential by [mode, node]."""
        values = self._device.download(self._values).view(complex).reshape(len(self._settings.modes), -1)
        nodal = np.zeros((len(values), len(self._space.nodes)), complex)
        nodal[:, self._nodes] = values[:, self._positions]
        return nodal


def _dissected(system: System) -> System:
    """From labels along a chain to those of its cuts."""
    rows, columns = system.matrix.nonzero()
    reach = max(1, np.max(system.labels[rows] - system.labels[columns]))
    return system._replace(
        labels=separators(system.labels // (2 * reach), (system.labels + reach) // (2 * reach))
    )


def memory_bytes(
    triangles: int, order: int, settings: FieldSettings, radial_extent: float, copies: int
) -> int:
    """About what a solver holds, for a mesh that spans `radial_extent` gyroradii. Its set-up needs more."""
    modes, fields, nodes = len(settings.modes), 1 + settings.pade, triangles * order**2 / 2
    on_triangles = modes * triangles * 2 * pair_count(order) * (16 * (copies + 1) + 12)
    if settings.filter_width is None:
        matrices = (0 in settings.modes) + any(settings.modes)
        factors = matrices * nodes * fields * (24 * fields * np.log2(nodes + 2) + 400)
        return int(on_triangles + factors + modes * nodes * (32 + 48 * fields))
    per_spline = fields * (2 * settings.filter_width + 1)
    factors = 16 * per_spline**2 * (SPAN + 2) * radial_extent / settings.radial_spacing
    return int(on_triangles + 48 * nodes + modes * (44 * nodes + factors))
