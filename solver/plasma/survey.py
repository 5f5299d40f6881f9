"""What the deck's formulas give on a sample of cells: early errors, scales and warnings."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import constants as si

from motes.comm.boxes import Box, Boxes
from motes.deck.schema import Deck
from motes.deck.spread import spread_points
from motes.mesh.grid import Grid
from motes.mesh.poisson import is_closed
from motes.particles.injection import faces_of
from motes.solver.plasma.profiles import SpeciesProfiles, field_formulas, require_finite
from motes.solver.plasma.resolution import unresolved_fields
from motes.solver.plasma.scales import Scales
from motes.solver.plasma.sources import Source
from motes.solver.plasma.units import Units

_SAMPLES = 1 << 16
_BOXES_AT_ONCE = 32
NET_CHARGE_REFUSED = 0.01  # of all the charge; above the error of the sample
_ROUNDING = 1e-9
_NEARLY_ALL = 0.999
# Squares of the model's numbers must fit in a float32, with digits to spare.
_SINGLE_RANGE = 1e-30, 1e15
_SLOWEST_IN_SINGLE = 1e-5  # cells per step
_DOUBLE_RANGE = 1e-250, 1e25


def sample_of(box: Box) -> NDArray[np.int64]:
    """Cells, indexed [axis, sample]."""
    first, dimensions = np.array(box.lower)[:, None], len(box.lower)
    if box.size <= _SAMPLES:
        return np.array(first + np.indices(box.shape).reshape(dimensions, -1))
    fractions = spread_points(_SAMPLES)[:dimensions]
    return np.array(first + fractions * np.array(box.shape)[:, None], np.int64)


def closed_box(deck: Deck) -> str:
    return "a periodic box" if all(deck.grid.periodic) else "a box with no conducting or open wall"


class Survey:
    def __init__(self, deck: Deck, grid: Grid, units: Units) -> None:
        self._deck, self._grid, self._units = deck, grid, units
        self._cells = sample_of(grid.interior)
        self._points = grid.at(list(self._cells + 0.5))
        self._occupied: dict[str, NDArray[np.bool_]] = {}
        self._occupancy: dict[str, float] = {}
        self._cells_per_step: dict[str, float] = {}
        self._dry_sources: list[str] = []
        self.scales = Scales(deck)
        self._survey_plasma()

    def _survey_plasma(self) -> None:
        deck, magnetic = self._deck, self._magnetic_field()
        squared, net, gross = np.zeros((3, self._cells.shape[1]))
        for name, species in deck.species.items():
            profiles = SpeciesProfiles(deck, name)
            density = profiles.density(self._points) * bool(species.per_cell_count)
            self._occupied[name] = occupied = density > 0
            self._occupancy[name] = float(occupied.mean())
            self._require_range(f"species.{name}.charge", abs(species.charge) / si.e, least=False)
            self._require_range(f"species.{name}.mass", si.m_e / species.mass, least=False, inverse=True)
            if species.inject:
                self._survey_source(name, magnetic.max(keepdims=True))
            if not occupied.any():
                continue
            points = {axis: values[occupied] for axis, values in self._points.items()}
            temperatures, beta = profiles.temperature(points), profiles.beta(points)
            temperature = temperatures.max(axis=0)
            self._require_range(f"species.{name}.density", density.max() / self._units.density)
            self._require_range(f"species.{name}.temperature", temperature.max() / species.rest_energy)
            speed = np.sqrt((beta**2).sum(axis=0) + temperature / species.rest_energy).max()
            self._cells_per_step[name] = float(speed) * min(self._units.courant[: self._grid.dimensions])
            squared[occupied] += self.scales.include(
                name, density[occupied], temperatures, beta, magnetic[occupied]
            )
            net, gross = net + species.charge * density, gross + abs(species.charge) * density
        if deck.background == "none" and is_closed(self._grid) and gross.any():
            self._require_neutral(net, gross)
        self.scales.include_frequencies(squared)

    def _require_neutral(self, net: NDArray[np.float64], gross: NDArray[np.float64]) -> None:
        """A small sum may be an error of the sample, unless the charge has its sign nearly everywhere."""
        share = abs(net.sum()) / gross.sum()
        in_excess = net * np.sign(net.sum()) > _ROUNDING * gross
        if share > NET_CHARGE_REFUSED or gross[in_excess].sum() > _NEARLY_ALL * gross.sum():
            raise self._deck.error(
                "background",
                f"the species leave {100 * share:#.4g}% of their charge uncancelled, and "
                f"{closed_box(self._deck)} has no field for a net charge. Set background to uniform or "
                "matching, or add a species",
            )

    def _survey_source(self, name: str, magnetic: NDArray[np.float64]) -> None:
        source, mass = Source(self._deck, name, self._units), self._deck.species[name].mass
        samples = list(source.samples(self._grid, sample_of(faces_of(self._grid, source.wall))))
        key, heaviest = f"{source.key}.current_density", max(weight.max() for weight, _, _ in samples)
        self._require_range(key, heaviest)
        if not heaviest and source.is_profiled:
            message = "is zero at the centre of every cell of the wall that was sampled, so nothing comes in."
            self._dry_sources.append(str(self._deck.error(key, message)))
        for weight, theta, beta in samples:
            if (fed := weight > 0).any():
                weight, theta, beta = weight[fed], theta[:, fed], beta[:, fed]
                density = source.density(weight, theta, beta)
                self.scales.include(name, density, theta * mass * si.c**2, beta, magnetic)

    def _magnetic_field(self) -> NDArray[np.float64]:
        """Its greatest strength over some times. All the field formulas are checked on the way."""
        deck, field = self._deck, np.zeros((6, self._cells.shape[1]))
        formulas = field_formulas(deck.fields.initial, "fields.initial")
        for number, key, formula in formulas + field_formulas(deck.fields.external, "fields.external"):
            steps = np.unique(np.linspace(0, deck.last_step, 9).round()) if "t" in formula.variables else [0]
            strongest = np.zeros_like(field[number])
            for step in reversed(steps):
                points = {
                    **self._points,
                    **({"t": np.array(step * deck.dt)} if "t" in formula.variables else {}),
                }
                values = require_finite(deck, key, formula.evaluate(**points), points)
                self._require_range(key, np.abs(values).max() / self._units.of_component(number), least=False)
                total = field[number] + values
                strongest = np.where(np.abs(total) > np.abs(strongest), total, strongest)
            field[number] = strongest
        strength: NDArray[np.float64] = np.hypot.reduce(field[3:])
        return strength

    def _require_range(self, key: str, largest: float, *, least: bool = True, inverse: bool = False) -> None:
        single = self._deck.numerics.precision == "single"
        low, high = _SINGLE_RANGE if single else _DOUBLE_RANGE
        if largest > high or (least and 0 < largest < low):
            size = "large" if (largest > high) != inverse else "small"
            raise self._deck.error(
                key,
                f"is too {size} for {self._deck.numerics.precision} "
                f"precision with a step of {self._deck.dt:.3g} s; check its unit",
            )

    def occupancy(self, name: str) -> float:
        """The share of the grid's cells that a species fills."""
        return self._occupancy[name]

    def occupancy_of(self, name: str, boxes: Boxes) -> NDArray[np.float64]:
        """The same for each of many boxes. It is quick if those that are numbered alike lie together."""
        shares, occupied = np.full(len(boxes), self._occupancy[name]), self._occupied[name]

        def fill(part: slice, samples: NDArray[np.intp]) -> None:
            lower, upper, cells = boxes.lower[part], boxes.upper[part], self._cells.T[samples]
            near = ((lower.min(axis=0) <= cells) & (cells < upper.max(axis=0))).all(axis=1)
            if len(lower) > _BOXES_AT_ONCE:
                middle = part.start + len(lower) // 2
                fill(slice(part.start, middle), samples[near])
                fill(slice(middle, part.stop), samples[near])
                return
            inside = ((lower[:, None] <= cells[near]) & (cells[near] < upper[:, None])).all(axis=2)
            counts = inside.sum(axis=1)
            np.divide(
                (inside & occupied[samples[near]]).sum(axis=1), counts, out=shares[part], where=counts > 0
            )

        if self._occupancy[name] not in (0, 1):
            fill(slice(0, len(boxes)), np.arange(occupied.size))
        return shares

    def warnings(self) -> list[str]:
        return [
            *self.scales.warnings(),
            *self._dry_sources,
            *self._rounding_warnings(),
            *unresolved_fields(self._deck, self._points),
        ]

    def _rounding_warnings(self) -> list[str]:
        return [
            f"{name} move about {cells:.1g} of a cell in a step, and single precision rounds a position to "
            "6e-08 of a cell, which distorts their motion and current. Use numerics.precision: double."
            for name, cells in self._cells_per_step.items()
            if self._deck.numerics.precision == "single" and 0 < cells < _SLOWEST_IN_SINGLE
        ]
