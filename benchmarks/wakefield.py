"""The loop of inputs/wakefield.yaml, against WarpX if MOTES_WARPX names the folder of its executables."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

from harness import (
    INPUTS,
    PlasmaOutcome,
    largest_difference,
    peer_path,
    plasma_outcome,
    positive,
    print_table,
    progress,
    ratio_verdict,
    require_agreement,
    run_deck,
    scratch,
)
from peers import warpx
from scipy import constants as si

from motes.deck.load import load_deck
from motes.deck.schema import ElectromagneticDeck
from motes.deck.source import read_source
from motes.solver.electromagnetic.waves import GaussianWave

TARGET_RATIO, AGREEMENT = 3, 0.01
WAKEFIELD = INPUTS / "wakefield.yaml"


def ours(overrides: Sequence[str]) -> PlasmaOutcome:
    with scratch() as folder:
        run_deck(WAKEFIELD, folder, overrides)
        return plasma_outcome(folder / "run")


def warpx_keys(deck: ElectromagneticDeck, setting: warpx.Setting) -> dict[str, object]:
    """WarpX's window moves along z, the second of its two axes. Its y is our z."""
    grid, laser, window = deck.grid, deck.lasers["driver"], deck.grid.window
    assert window and laser.intensity_fwhm and laser.focus
    antenna = grid.lower[0] + grid.spacing[0] / 2
    ramp, top = 10e-6, float(deck.species["electrons"].density.evaluate(x=1.0))
    assert math.isclose(deck.species["electrons"].density.evaluate(x=ramp / 2), top / 2)
    return warpx.method_keys(deck, setting) | {
        "amr.n_cell": warpx.listed(grid.cells[::-1]),
        "geometry.prob_lo": warpx.listed(grid.lower[::-1]),
        "geometry.prob_hi": warpx.listed(grid.upper[::-1]),
        "boundary.field_lo": "pml pml",
        "boundary.field_hi": "pml pml",
        "warpx.pml_ncell": grid.absorbing_cells,
        "warpx.do_moving_window": 1,
        "warpx.moving_window_dir": "z",
        "warpx.moving_window_v": window.velocity / si.c,
        "warpx.start_moving_window_step": round(window.start / deck.dt),
        "electrons.species_type": "electron",
        "electrons.injection_style": "NUniformPerCell",
        "electrons.num_particles_per_cell_each_dim": warpx.listed(deck.species["electrons"].lattice or ()),
        "electrons.profile": "parse_density_function",
        "electrons.density_function(x,y,z)": f'"{top} * min(z / {ramp}, 1)"',
        "electrons.zmin": 0,
        "electrons.momentum_distribution_type": "at_rest",
        "electrons.do_continuous_injection": 1,
        "lasers.names": "driver",
        "driver.profile": "Gaussian",
        "driver.position": f"0 0 {antenna}",
        "driver.direction": "0 0 1",
        "driver.polarization": "0 1 0",
        "driver.e_max": GaussianWave(deck, "driver").peak_field,
        "driver.wavelength": laser.wavelength,
        "driver.profile_waist": laser.waist,
        "driver.profile_duration": laser.intensity_fwhm / math.sqrt(2 * math.log(2)),
        "driver.profile_t_peak": laser.peak_time,
        "driver.profile_focal_distance": laser.focus[0] - antenna,
    }


def theirs(folder: Path, deck: ElectromagneticDeck, setting: warpx.Setting) -> PlasmaOutcome:
    steps, answers = warpx.run(folder, deck, warpx_keys(deck, setting))
    return PlasmaOutcome(sum(steps), *answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=positive, default=3)
    parser.add_argument("--tiling", nargs="+", choices=("off", "on"), default=["off", "on"], help="WarpX's")
    parser.add_argument("--end", help="in place of the deck's, such as '300 fs'")
    parser.add_argument("--cells", nargs=2, type=positive, help="in place of the deck's")
    options, peer = parser.parse_args(), peer_path("MOTES_WARPX")
    changes = {"output.snapshots": "null", "time.end": options.end, "grid.cells": options.cells}
    overrides = [f"{key}={value}" for key, value in changes.items() if value]
    deck = load_deck(read_source(WAKEFIELD), overrides)
    assert isinstance(deck, ElectromagneticDeck)
    found: dict[str, list[PlasmaOutcome]] = {}
    for _ in range(options.repeats):
        found.setdefault("motes", []).append(ours(overrides))
        for setting in (warpx.Setting(each == "on") for each in options.tiling) if peer else ():
            outcome = theirs(peer, deck, setting)
            found.setdefault(f"WarpX, {setting}", []).append(outcome)
        progress(", ".join(f"{name}: {each[-1].seconds:.1f} s" for name, each in found.items()))
    best = {name: min(each) for name, each in found.items()}
    rows = [
        [name, f"{seconds:.2f}", f"{count:,.0f}", f"{fields:.5g}", f"{kinetic:.5g}"]
        for name, (seconds, count, fields, kinetic) in best.items()
    ]
    headings = ["Code", "Loop, s", "Particles", "Field energy, J/m", "Kinetic energy, J/m"]
    print_table(f"{deck.last_step} steps on one core, best of {options.repeats}", headings, rows)
    own = best.pop("motes")
    for name, outcome in best.items():
        require_agreement(name, largest_difference(own, outcome), AGREEMENT)
    if best:
        ratio = min(best.values()).seconds / own.seconds
        print(f"Ratio {ratio:.2f}; {ratio_verdict(ratio, TARGET_RATIO)}")


if __name__ == "__main__":
    main()
