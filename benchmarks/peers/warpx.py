"""WarpX as a peer: its input from a deck, and its times and answers."""

import math
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from harness import PlasmaOutcome, execute, scratch
from scipy import constants as si
from scipy.special import kve

from motes.deck.schema import Deck, Species

# WarpX samples the Maxwell-Jüttner distribution only from this T / mc² up.
_LEAST_JUTTNER = 0.1


class Setting(NamedTuple):
    tiling: bool
    sort_every: int = 0

    def __str__(self) -> str:
        return ("tiled" if self.tiling else "untiled") + f", sorted every {self.sort_every}" * bool(
            self.sort_every
        )


SETTINGS = [Setting(tiling, sort_every) for tiling in (False, True) for sort_every in (0, 4)]


def _executable(folder: Path, deck: Deck) -> Path:
    path = folder / f"warpx.{len(deck.grid.cells)}d"
    if not path.is_file():
        sys.exit(f"MOTES_WARPX names {folder}, which holds no {path.name}.")
    return path


def listed(values: Iterable[object]) -> str:
    return " ".join(map(str, values))


def _species_keys(species: Species) -> dict[str, object]:
    density, temperature = species.density.constant, species.temperature[0].constant
    assert density is not None and temperature is not None
    keys: dict[str, object] = {
        "charge": species.charge,
        "mass": species.mass,
        "injection_style": "NRandomPerCell",
        "num_particles_per_cell": species.per_cell_count,
        "profile": "constant",
        "density": density,
    }
    theta = temperature / (species.mass * si.c**2)
    if theta >= _LEAST_JUTTNER:
        return keys | {"momentum_distribution_type": "maxwell_juttner", "theta": theta}
    # The Gaussian with the same mean square of the momentum.
    spreads = {f"u{axis}_th": math.sqrt(theta * kve(3, 1 / theta) / kve(2, 1 / theta)) for axis in "xyz"}
    return keys | {"momentum_distribution_type": "gaussian"} | spreads


def method_keys(deck: Deck, setting: Setting) -> dict[str, object]:
    """WarpX starts from no field, which is what `background: matching` gives."""
    assert deck.background == "matching" and not deck.numerics.filter_passes
    grid = deck.grid
    walls = listed(["periodic"] * len(grid.cells))
    return {
        "max_step": deck.last_step,
        "warpx.const_dt": deck.dt,
        "warpx.verbose": 1,
        "warpx.use_filter": 0,
        "warpx.sort_intervals": setting.sort_every or -1,
        "amr.max_level": 0,
        "amr.n_cell": listed(grid.cells),
        "amr.max_grid_size": max(grid.cells),
        "geometry.dims": len(grid.cells),
        "geometry.prob_lo": listed(grid.lower),
        "geometry.prob_hi": listed(grid.upper),
        "boundary.field_lo": walls,
        "boundary.field_hi": walls,
        "algo.maxwell_solver": "yee",
        "algo.particle_pusher": deck.numerics.pusher,
        "algo.current_deposition": "esirkepov",
        "algo.field_gathering": "energy-conserving",
        "algo.particle_shape": deck.numerics.shape,
        "particles.do_tiling": int(setting.tiling),
        "particles.species_names": listed(deck.species),
    }


def run(folder: Path, deck: Deck, keys: dict[str, object]) -> tuple[list[float], list[float]]:
    """The seconds of each step on one core, and the particles and energies at the last."""
    sums = {"count": "ParticleNumber", "fields": "FieldEnergy", "kinetic": "ParticleEnergy"}
    keys = keys | {"warpx.reduced_diags_names": listed(sums)}
    for name, kind in sums.items():
        keys |= {f"{name}.type": kind, f"{name}.intervals": deck.last_step}
    with scratch() as work:
        (work / "inputs").write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))
        output = execute([str(_executable(folder, deck)), "inputs"], work, {"OMP_NUM_THREADS": "1"}).output
        answers = [float(np.loadtxt(work / f"diags/reducedfiles/{name}.txt")[-1, 2]) for name in sums]
    steps = [float(seconds) for seconds in re.findall(r"This step = (\S+) s", output)]
    if len(steps) != deck.last_step:
        sys.exit(f"{output}\nWarpX timed {len(steps)} steps, not {deck.last_step}.")
    return steps, answers


def thermal(folder: Path, deck: Deck, setting: Setting) -> PlasmaOutcome:
    """The first and the last step carry extra half pushes, so they count as the mean of the others."""
    keys = method_keys(deck, setting)
    for name, species in deck.species.items():
        keys |= {f"{name}.{key}": value for key, value in _species_keys(species).items()}
    steps, answers = run(folder, deck, keys)
    return PlasmaOutcome(fmean(steps[1:-1]) * len(steps), *answers)
