"""Ranks, threads, kernels and restarts leave an electrostatic run as it is."""

from pathlib import Path

import numpy as np
import pytest

import motes

from support import WP, assert_agree, electrons, motes_command, on_ranks, particles, plasma, simulate, vector


def driven(cells, walls, per_cell=4, **sections):
    """The fastest particles cross three cells in a step, and the plasma is lopsided."""
    species = electrons(density="0.1 * n0 * (x < 0.25 * skin)", temperature="mc2", per_cell=per_cell)
    deck = plasma(
        cells,
        0.05,
        model="electrostatic",
        species={"electrons": species},
        time={"steps": 12, "dt": 0.17 / WP},
        fields={"external": {"B": [0, "B0", "B0 * cos(wp * t)"]}},
        background="uniform",
        **sections,
    )
    deck["grid"]["boundaries"] = walls
    return deck


PLATES = [
    {"kind": "conductor", "potential": "(20 kV) * sin(wp * t)", "particles": "reflect"},
    {"kind": "conductor", "potential": "-5 kV"},
]
BALANCED = {"balance": {"every": 3, "threshold": 1.01}}


def outcome(source, row):
    found = {"E": vector(source, "E"), "phi": source.field("phi").values}
    found |= {f"electrons {key}": values for key, values in particles(source, "electrons").items()}
    return found | {name: np.array(value) for name, value in row.items() if not name.endswith("_error")}


def ended(deck, device, threads=1):
    simulation = simulate(deck, device, steps=12, threads=threads)
    return outcome(simulation, simulation.diagnostics())


DECKS = {
    "leaping": driven([8], "periodic"),
    "plates": driven([21], [PLATES], parallel=BALANCED),
    "open": driven([9, 7], [PLATES, "open"], parallel=BALANCED),
}


def compare(folder, names, device):
    for name in names:
        assert_agree(ended(DECKS[name], device), dict(np.load(Path(folder, f"{name}.npz"))), 1e-10, name)


@pytest.mark.parametrize(
    ("names", "count", "device_name"),
    [(["leaping", "plates"], 4, "cpu"), pytest.param(["open"], 3, "emulated", marks=pytest.mark.validation)],
    ids=str,
)
def test_ranks_agree_though_particles_leap_over_one(names, count, device_name, tmp_path):
    for name in names:
        np.savez(tmp_path / f"{name}.npz", **ended(DECKS[name], "cpu"))
    on_ranks(count, compare, str(tmp_path), names, device_name)


def test_threads_change_no_bit():
    deck = driven([300], [PLATES])
    deck["species"]["electrons"] |= {"density": "0.01 * n0", "per_cell": 100}
    assert_agree(ended(deck, "cpu", threads=3), ended(deck, "cpu"), 0)


def test_a_resumed_run_is_the_same_to_the_bit_whatever_it_writes(tmp_path):
    deck = DECKS["plates"] | {"output": {"snapshots": {"every": 50}}}
    motes.run(deck, tmp_path / "whole", device="cpu")
    output = {"snapshots": {"every": 50}, "history": {"every": 4}, "checkpoints": {}}
    motes.run(
        deck | {"time": deck["time"] | {"steps": 5}, "output": output}, tmp_path / "parts", device="cpu"
    )
    motes_command("resume", tmp_path / "parts", "--set", "time.steps=12", "--device", "cpu")
    parts, whole = (motes.open_run(tmp_path / name) for name in ("parts", "whole"))
    found, expected = (
        outcome(run, {key: run.history[key][-1] for key in run.history}) for run in (parts, whole)
    )
    assert expected["electrode_work"] != 0
    assert_agree(found, expected, 0)
