"""Load balance moves work between ranks and leaves the physics alone."""

import h5py
import numpy as np
import pytest
import yaml

import motes
from motes.solver.plasma import restart

from support import assert_agree, electrons, motes_command, on_ranks, plasma, state


def clump(cells, sides, drift=0.0, **balance):
    """Plasma in a box whose sides are shares of the grid's, drifting along the diagonal."""
    ends = {
        axis: (0.06 * count, (0.06 + 0.2 * side) * count)
        for axis, count, side in zip("xyz", cells, sides, strict=False)
    }
    inside = " * ".join(f"({low} * skin < {axis} < {high} * skin)" for axis, (low, high) in ends.items())
    velocity = [f"{drift / len(cells) ** 0.5} * c" if axis < len(cells) else 0 for axis in range(3)]
    keys = {"density": f"n0 * {inside}", "temperature": "0.01 * mc2", "drift": velocity, "per_cell": 16}
    return plasma(
        cells,
        species={"electrons": electrons(**keys), "positrons": electrons(**keys, particle="positron")},
        fields={"external": {"B": ["0.1 * B0 * cos(wp * t)", 0, 0]}},
        time={"steps": 41},
        parallel={"balance": balance},
        output={"history": {"every": 50}, "snapshots": {"every": 50}, "checkpoints": {"every": 25}},
    )


def run(folder, name, deck, ranks, device="cpu", *more):
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(deck, sort_keys=False))
    options = ("-o", folder / name, "--device", device, *more)
    motes_command("run", folder / f"{name}.yaml", *options, ranks=ranks)
    return motes.open_run(folder / name)


def most_over_mean(directory, step):
    """Of the particles per rank, as the snapshot's patches record them."""
    with h5py.File(directory / "snapshots" / f"step_{step}.h5") as file:
        counts = sum(
            each["particlePatches/numParticles"][:] for each in file[f"data/{step}/particles"].values()
        )
    return counts.max() / counts.mean()


def test_eight_ranks_share_a_plasma_that_fills_a_tenth_of_the_box(tmp_path, device):
    """The patch drifts out of the boxes that were cut for it at the start."""
    deck = clump([80, 64], (0.25, 0.4), drift=0.5, every=5)
    balanced = run(tmp_path, "balanced", deck, 8, device)
    even = run(tmp_path, "even", deck | {"parallel": {"balance": {"every": 0}}}, 8, device)

    assert most_over_mean(tmp_path / "even", 41) > 2
    assert even.summary["results"]["rebalances"] == 0
    assert most_over_mean(tmp_path / "balanced", 0) <= 1.2
    assert most_over_mean(tmp_path / "balanced", 41) <= 1.2
    assert balanced.summary["results"]["imbalance"] <= 1.2
    assert balanced.summary["results"]["rebalances"] > 0
    assert_agree(state(balanced, deck), state(even, deck), 1e-11)
    assert balanced.history["gauss_error"].max() < 1e-12


@pytest.mark.parametrize("cells", [[200], [24, 20, 9]])
def test_a_run_that_rebalances_resumes_exactly(tmp_path, cells):
    deck = clump(cells, (0.3, 0.5), drift=0.9, every=4, threshold=1.03)
    whole = run(tmp_path, "whole", deck, 3)
    part = run(tmp_path, "resumed", deck, 3, "cpu", "--set", "time.steps=18").summary
    motes_command("resume", tmp_path / "resumed", "--set", "time.steps=41", "--device", "cpu", ranks=3)
    resumed = motes.open_run(tmp_path / "resumed")

    assert 0 < part["results"]["rebalances"] < whole.summary["results"]["rebalances"]
    assert resumed.summary["results"] == whole.summary["results"]
    assert_agree(state(resumed, deck), state(whole, deck), 0)
    np.testing.assert_array_equal(resumed.history["total_energy"], whole.history["total_energy"])


def resume_and_watch_the_loading(directory):
    real_restore = restart.restore

    def restore(plasma, checkpoint):
        real_restore(plasma, checkpoint)
        counts = plasma.domain.ranks.allgather(plasma.census.total)
        assert max(counts) < 1.5 * np.mean(counts), counts

    restart.restore = restore
    motes.resume(directory, overrides=["time.steps=102"], device="cpu")


def test_a_resume_on_more_ranks_finds_where_the_plasma_has_gone(tmp_path):
    """Already as it loads, since one rank may not have the memory for more than its share."""
    deck = clump([2000], (0.12,), drift=0.9, every=1000) | {"time": {"steps": 101}}
    run(tmp_path, "run", deck, 1)
    on_ranks(3, resume_and_watch_the_loading, str(tmp_path / "run"))
    assert most_over_mean(tmp_path / "run", 102) <= 1.2
