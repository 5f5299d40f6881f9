"""Finding what is not finite, and saying where."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from motes.comm.boxes import Box
from motes.mesh.yee import COMPONENTS
from motes.solver.model import SimulationError
from motes.solver.plasma.plasma import Plasma

_ADVICE = "The run is unstable, or its fields are too strong for its time step and precision."


def _near(plasma: Plasma, box: Box) -> str:
    centre = plasma.domain.grid.at([(low + high) / 2 for low, high in zip(box.lower, box.upper, strict=True)])
    return ", ".join(f"{axis} = {value:.6g} m" for axis, value in centre.items())


def check_particles(plasma: Plasma, broken_tiles: Mapping[int, int]) -> None:
    """`broken_tiles` gives a tile for the number of each species in which a momentum is not finite."""
    for number, tile in broken_tiles.items():
        plasma.felt.check()
        name, place = list(plasma.species)[number], _near(plasma, plasma.tiling.bounds(slice(tile, tile + 1)))
        if (reach := plasma.tiling.reach) > 1:
            raise SimulationError(
                f"a particle of species {name} near {place} would cross {reach} cells or more in one step, "
                "which is too far to follow. Lower time.dt; if that does not help, the run is unstable."
            )
        raise SimulationError(f"a momentum of species {name} is not finite near {place}. {_ADVICE}")


def check_fields(plasma: Plasma) -> None:
    domain = plasma.domain
    plasma.felt.check()
    for number, name in enumerate(COMPONENTS):
        if math.isinf(domain.largest(values := plasma.fields.values[number : number + 1])):
            finite = np.isfinite(domain.device.download(domain.own(values)))
            cell = np.unravel_index(np.argmin(finite), domain.box.shape)
            box = Box.of_shape([1] * len(cell)).shifted(np.add(cell, domain.box.lower).tolist())
            raise SimulationError(f"{name} is not finite at {_near(plasma, box)}. {_ADVICE}")
