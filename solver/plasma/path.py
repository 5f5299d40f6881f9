"""The plasma that lies in a window's path, from a sample of it, before the run."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import constants as si

from motes.deck.schema import Deck
from motes.mesh.grid import Grid
from motes.solver.plasma.profiles import SpeciesProfiles
from motes.solver.plasma.survey import NET_CHARGE_REFUSED, sample_of

_NOTABLE_THINNING = 0.01


def cells_travelled(deck: Deck, step: int) -> int:
    window = deck.grid.window
    return window.cells_at(step * deck.dt, deck.grid.spacing[0]) if window else 0


class WindowPath:
    def __init__(self, deck: Deck, grid: Grid) -> None:
        self._deck, self._grid = deck, grid
        self.length = cells_travelled(deck, deck.last_step)  # in cells
        box = grid.interior
        self._cells = sample_of(box.cut(0, box.lower[0], box.upper[0] + self.length))
        self._points = grid.at(list(self._cells + 0.5))
        self._fresh = self._cells[0] >= box.upper[0]
        self._densities = {
            name: SpeciesProfiles(deck, name).density(self._points) * bool(species.per_cell_count)
            for name, species in deck.species.items()
        }
        self._check_neutral()

    def _check_neutral(self) -> None:
        """The faint tail of a beam that starts in the box may lie ahead of it."""
        deck = self._deck
        if deck.background == "matching" or not deck.species:
            return
        charges = np.array([deck.species[name].charge * each for name, each in self._densities.items()])
        uncancelled = np.abs(charges.sum(axis=0))
        net, gross = uncancelled[self._fresh].sum(), np.abs(charges[:, self._fresh]).sum()
        if net > NET_CHARGE_REFUSED * (gross + uncancelled[~self._fresh].sum()):
            raise deck.error(
                "background",
                f"the plasma ahead of the window leaves {net / gross:.1%} of its charge uncancelled, but "
                "enters with no field. Set background to matching, or add a species that cancels it",
            )

    def fullest(self) -> Grid:
        """The grid where the window has the most plasma in it, by macroparticles and then by density."""
        if not self._densities:
            return self._grid
        order, box = np.argsort(self._cells[0]), self._grid.interior
        starts = np.unique(np.linspace(0, self.length, 257).astype(np.int64))
        first, stop = (
            np.searchsorted(self._cells[0, order], starts + end[0]) for end in (box.lower, box.upper)
        )

        def mean_in_window(values: np.ndarray) -> np.ndarray:
            running = np.concatenate([[0], np.cumsum(values[order])])
            return np.array((running[stop] - running[first]) / np.maximum(stop - first, 1))

        species = self._deck.species
        counts = np.sum(
            [(each > 0) * species[name].per_cell_count for name, each in self._densities.items()], 0
        )
        crowding, density = mean_in_window(counts), mean_in_window(np.sum([*self._densities.values()], 0))
        best = np.argmax(np.where(crowding >= 0.95 * crowding.max(), density, -1))
        return replace(self._grid, travelled=int(starts[best]))

    def has(self, name: str) -> bool:
        return bool(self._densities[name].any())

    def warnings(self) -> list[str]:
        """The front loads each cell as it reaches it, so a flow toward the window leaves gaps."""
        window, found = self._deck.grid.window, []
        for name, density in self._densities.items():
            if window and (there := self._fresh & (density > 0)).any():
                points = {axis: values[there] for axis, values in self._points.items()}
                toward = -si.c * SpeciesProfiles(self._deck, name).beta(points)[0].min()
                if toward > _NOTABLE_THINNING * window.velocity:
                    found.append(
                        f"{name} drift toward the window, which loads only the cells that it passes, so "
                        f"they enter with as little as {window.velocity / (window.velocity + toward):.3g} of "
                        "their density. Raise the density to make up for it."
                    )
        return found
