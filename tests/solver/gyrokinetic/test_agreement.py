"""Kernels, devices, threads, ranks and restarts."""

import pytest
import yaml

import motes

from cyclone import finished, from_file, markers_of, small, turbulent
from support import assert_agree, motes_command, simulate
from tokamak_samples import write_circular_geqdsk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# With so few markers, a longer step is unstable and magnifies round-off.
UNFILTERED = {"fields": {"filter_width": "off"}, "time": {"dt": 0.002}}
DECKS = {
    "linear": small(fields={"toroidal_modes": [0, 3, 6]}, perturbation={"zonal": "1e-3 * sin(20 * r)"}),
    "nonlinear": turbulent(),
    "unfiltered": turbulent(**UNFILTERED),
}


def state(source):
    found = {f"ions {name}": column for name, column in markers_of(source).items()}
    for name in [name for name in found if "_im_" in name]:  # of n = 0 this part is only round-off
        found[name] = found.pop(name.replace("_im_", "_re_")) + 1j * found[name]
    return found | {"phi": source.field("phi").values}


@pytest.mark.parametrize("name", DECKS)
def test_lanes_agree_with_the_plain_kernels_on_every_device(name, device):
    plain, tuned = finished(DECKS[name] | {"numerics": {"kernel": "plain"}}, device), finished(DECKS[name])
    assert_agree(state(plain), state(tuned), 1e-11)
    assert plain.diagnostics() == pytest.approx(tuned.diagnostics(), rel=1e-9)


@pytest.mark.parametrize("name", DECKS)
def test_threads_change_no_bit(name):
    one, three = (simulate(DECKS[name], "cpu", 4, threads) for threads in (1, 3))
    assert_agree(state(one), state(three), 0)
    assert one.diagnostics() == three.diagnostics()


def run(folder, deck, *options, ranks=1, steps=6):
    deck = deck | {"time": deck["time"] | {"steps": steps}, "output": {"snapshots": {}, "checkpoints": {}}}
    folder.with_suffix(".yaml").write_text(yaml.safe_dump(deck))
    motes_command("run", folder.with_suffix(".yaml"), "-o", folder, "--device", "cpu", *options, ranks=ranks)
    return folder


def resumed(folder, steps, ranks=1, device="cpu"):
    motes_command("resume", folder, "--set", f"time.steps={steps}", "--device", device, ranks=ranks)
    return motes.open_run(folder)


@pytest.mark.validation
def test_the_narrowest_vectors_agree(tmp_path, monkeypatch):
    widest = finished(DECKS["linear"])
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    monkeypatch.setenv("NUMBA_CPU_FEATURES", "")
    assert_agree(state(motes.open_run(run(tmp_path / "run", DECKS["linear"]))), state(widest), 1e-11)


def test_a_resumed_run_is_the_same_to_the_bit_without_its_input_files(tmp_path):
    write_circular_geqdsk(tmp_path / "g")
    deck = turbulent(equilibrium=from_file(tmp_path / "g", 1 / 60), time={"dt": 0.01, "steps": 8})
    whole = motes.run(deck | {"output": {"snapshots": {}}}, tmp_path / "whole", device="cpu")
    run(tmp_path / "parts", deck, steps=3)
    (tmp_path / "g").unlink()
    parts = resumed(tmp_path / "parts", 8)
    assert_agree(state(parts), state(whole), 0)
    assert (tmp_path / "parts/history.csv").read_text() == (tmp_path / "whole/history.csv").read_text()


@pytest.mark.parametrize(
    ("name", "first", "then", "device"),
    [
        ("nonlinear", 3, 2, "cpu"),
        pytest.param("linear", 2, 3, "emulated", marks=pytest.mark.validation),
        pytest.param("unfiltered", 2, 1, "emulated", marks=pytest.mark.validation),
    ],
)
def test_ranks_and_devices_take_over_from_each_other(name, first, then, device, tmp_path):
    alone = finished(DECKS[name])
    shared = resumed(run(tmp_path / "run", DECKS[name], ranks=first, steps=3), 6, then, device)
    assert_agree(state(shared), state(alone), 1e-11)
    assert {name: column[-1] for name, column in shared.history.items()} == pytest.approx(
        alone.diagnostics(), rel=1e-9
    )


@pytest.mark.validation
def test_a_rank_may_have_no_markers(tmp_path):
    deck = turbulent(markers={"count": 2}, time={"dt": 1e-4})
    assert_agree(state(motes.open_run(run(tmp_path / "run", deck, ranks=3))), state(finished(deck)), 1e-11)
