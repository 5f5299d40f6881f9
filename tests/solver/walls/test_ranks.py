"""Walls and injection do not depend on ranks, devices, rebalancing or restarts."""

from pathlib import Path

import numpy as np
import pytest

import motes

from support import assert_agree, motes_command, on_ranks, particles, simulate, vector
from wall_support import busy

slow = pytest.mark.validation
MODELS = ("electromagnetic", "electrostatic")


def outcome(source, deck, row):
    found = {"E": vector(source, "E"), "rho": source.field("rho").values}
    for name in deck["species"]:
        found |= {f"{name} {key}": values for key, values in particles(source, name).items()}
    return found | {name: np.array(value) for name, value in row.items() if not name.endswith("_error")}


def after_some_steps(cells, model, device):
    deck = busy(cells, model, filter_passes=4) | {"parallel": {"balance": {"every": 4, "threshold": 1.01}}}
    simulation = simulate(deck, device, steps=15)
    return outcome(simulation, deck, simulation.diagnostics())


def compare(folder, cells, device):
    for model in MODELS:
        expected = dict(np.load(Path(folder, f"{model}.npz")))
        assert_agree(after_some_steps(cells, model, device), expected, 1e-10, model)


@pytest.mark.parametrize(
    ("cells", "ranks", "device_name"),
    [
        ([6], 3, "cpu"),
        pytest.param([19, 6], 4, "cpu", marks=slow),
        pytest.param([19, 6], 2, "emulated", marks=slow),
    ],
    ids=str,
)
def test_ranks_and_devices_agree(cells, ranks, device_name, tmp_path):
    """Some ranks are so thin that a particle crosses one, or an image lies in another."""
    for model in MODELS:
        np.savez(tmp_path / f"{model}.npz", **after_some_steps(cells, model, "cpu"))
    on_ranks(ranks, compare, str(tmp_path), cells, device_name)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cells", [[37], pytest.param([5, 4, 9], marks=slow)], ids=str)
def test_a_gpu_agrees_with_the_cpu(gpu_device, cells, model):
    assert_agree(after_some_steps(cells, model, gpu_device), after_some_steps(cells, model, "cpu"), 1e-10)


def ended(directory, deck):
    run = motes.open_run(directory)
    return outcome(run, deck, run.history)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("cells", "count"),
    [([37], 1), pytest.param([37], 2, marks=slow), pytest.param([5, 4, 9], 2, marks=slow)],
    ids=str,
)
def test_a_resumed_run_goes_on_with_its_accounts(model, cells, count, tmp_path):
    deck = busy(cells, model, filter_passes=1) | {"output": {"snapshots": {"every": 50}, "checkpoints": {}}}
    for name, steps in (("whole", 20), ("parts", 9)):
        deck["time"]["steps"] = steps
        motes.run(deck, tmp_path / name, device="cpu")
    motes_command("resume", tmp_path / "parts", "--set", "time.steps=20", "--device", "cpu", ranks=count)
    assert_agree(ended(tmp_path / "parts", deck), ended(tmp_path / "whole", deck), 0 if count == 1 else 1e-10)
