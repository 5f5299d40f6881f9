"""Smilei as a peer: its namelist for a thermal plasma, and its times and answers."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import PlasmaOutcome, execute, scratch
from scipy import constants as si

from motes.deck.schema import Deck

# Smilei scales everything by one frequency, and any will do.
_FREQUENCY = 1e14
_LENGTH, _ENERGY = si.c / _FREQUENCY, si.m_e * si.c**2
_DENSITY = si.epsilon_0 * si.m_e * (_FREQUENCY / si.e) ** 2


class Setting(NamedTuple):
    vectorised: bool
    patch: int  # cells along each axis

    def __str__(self) -> str:
        return f"{'vectors' if self.vectorised else 'scalars'}, patches of {self.patch}"


SETTINGS = [Setting(vectorised, patch) for vectorised in (True, False) for patch in (8, 16, 32)]


def _blocks(deck: Deck, setting: Setting) -> Iterator[tuple[str, dict[str, object]]]:
    grid = deck.grid
    spacings = np.subtract(grid.upper, grid.lower) / grid.cells
    periodic = [["periodic"]] * len(grid.cells)
    main = {
        "geometry": f"{len(grid.cells)}Dcartesian",
        "interpolation_order": deck.numerics.shape,
        "cell_length": (spacings / _LENGTH).tolist(),
        "number_of_cells": list(grid.cells),
        "number_of_patches": [max(cells // setting.patch, 1) for cells in grid.cells],
        "timestep": float(deck.dt * _FREQUENCY),
        "number_of_timesteps": deck.last_step,
        "EM_boundary_conditions": periodic,
        "solve_poisson": False,
        "print_expected_disk_usage": False,
    }
    yield "Main", main
    yield "Vectorization", {"mode": "on" if setting.vectorised else "off"}
    yield "DiagScalar", {"every": deck.last_step}
    for name, species in deck.species.items():
        density, temperature = species.density.constant, species.temperature[0].constant
        assert density is not None and temperature is not None
        keys = {
            "name": name,
            "position_initialization": "random",
            "momentum_initialization": "maxwell-juettner",
            "particles_per_cell": species.per_cell_count,
            "mass": float(species.mass / si.m_e),
            "charge": round(species.charge / si.e),
            "number_density": float(density / _DENSITY),
            "temperature": [float(temperature / _ENERGY)],
            "pusher": deck.numerics.pusher,
            "boundary_conditions": periodic,
        }
        yield "Species", keys


def _field_energy(scalars: dict[str, float], cells: Sequence[int]) -> float:
    """Smilei sums n + 1 nodes along a periodic axis, or n + 2 staggered ones. The plasma is uniform."""
    total = 0.0
    for component, letter in enumerate("xyz"):
        along = np.arange(len(cells)) == component
        for name, staggered in ((f"E{letter}", along), (f"B{letter}_m", ~along)):
            total += scalars[f"Uelm_{name}"] * np.prod(cells / (np.add(cells, 1) + staggered))
    return float(total)


def thermal(program: Path, deck: Deck, setting: Setting) -> PlasmaOutcome:
    with scratch() as folder:
        namelist = "".join(f"{block}(**{keys!r})\n" for block, keys in _blocks(deck, setting))
        (folder / "namelist.py").write_text(namelist)
        output = execute([str(program), "namelist.py"], folder, {"OMP_NUM_THREADS": "1"}).output
        lines = (folder / "scalars.txt").read_text().splitlines()
    names = [line for line in lines if line.startswith("#")][-1].split()[1:]
    last = dict(zip(names, map(float, lines[-1].split()), strict=True))
    joules = _ENERGY * _DENSITY * math.pow(_LENGTH, len(deck.grid.cells))
    [seconds] = re.findall(r"Time_in_time_loop\s+(\S+)", output)
    particles = sum(last[f"Ntot_{name}"] for name in deck.species)
    fields = _field_energy(last, deck.grid.cells)
    return PlasmaOutcome(float(seconds), particles, joules * fields, joules * last["Ukin"])
