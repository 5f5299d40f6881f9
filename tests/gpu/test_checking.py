"""The checking mode passes the real kernels, and fails them once an atomic or a barrier is taken out."""

from dataclasses import replace

import numpy as np
import pytest

from motes.backend import checking
from motes.backend.checking import KernelFaultError
from motes.backend.choice import open_device
from motes.backend.marks import BARRIER, kernel
from motes.backend.tables import aligned_four
from motes.particles import routing, single, sorting, tuned_gpu

from support import assert_agree, electrons, plain_add, plasma, simulate, state

HOT = {"electrons": electrons(temperature="2 * mc2", per_cell=8)}


@pytest.fixture(autouse=True)
def checking_mode(monkeypatch):
    monkeypatch.setenv("MOTES_CHECK_KERNELS", "1")
    monkeypatch.setattr(tuned_gpu, "fastest", lambda gpu, question, names, trial: names[0])
    checking._translator.cache_clear()
    yield
    checking._translator.cache_clear()


def two_tiles(**numerics):
    simulation = simulate(plasma([36], species=HOT, numerics=numerics), "emulated", steps=2)
    simulation.diagnostics()


@pytest.mark.parametrize("shared", ["current", "current and fields", "nothing"])
@pytest.mark.parametrize(("cells", "shape"), [([37], 3), ([3, 18], 2), ([5, 2, 9], 1)], ids=str)
def test_each_variant_is_free_of_races_and_agrees_with_the_cpu(monkeypatch, shared, cells, shape):
    """The grids cut their last tiles short."""
    monkeypatch.setattr(tuned_gpu, "VARIANTS", [tuned_gpu.Variant(shared, 32)])
    deck = plasma(
        cells, species={"hot": electrons(temperature="2 * mc2", per_cell=2)}, numerics={"shape": shape}
    )
    checked = simulate(deck, "emulated", steps=3)
    assert checked.diagnostics()["gauss_error"] < 1e-13
    assert_agree(state(checked, deck), state(simulate(deck, "cpu", steps=3), deck), 1e-12)


@pytest.mark.parametrize(
    ("module", "numerics"), [(single, {}), (single, {"kernel": "plain"}), (routing, {}), (sorting, {})]
)
def test_removing_an_atomic_fails(monkeypatch, module, numerics):
    two_tiles(**numerics)
    checking._translator.cache_clear()
    monkeypatch.setattr(module, "atomic_add", plain_add)
    with pytest.raises(KernelFaultError, match="a race"):
        two_tiles(**numerics)


BARRIERS = [
    (module, name, place)
    for module, name in [(tuned_gpu, "ADVANCE"), (tuned_gpu, "MEASURE"), (sorting, "SET_ASIDE")]
    for place, step in enumerate(getattr(module, name).steps)
    if step is BARRIER
]


@pytest.mark.parametrize(("module", "name", "place"), BARRIERS)
def test_removing_any_barrier_fails(monkeypatch, module, name, place):
    whole = getattr(module, name)
    monkeypatch.setattr(module, name, replace(whole, steps=whole.steps[:place] + whole.steps[place + 1 :]))
    with pytest.raises(KernelFaultError, match=f"{whole.label}.*a race"):
        two_tiles()


@kernel()
def reaches(index, target, source, distance):
    target[index] = source[index + distance]


@pytest.mark.parametrize("distance", [-1, 1])
def test_an_index_out_of_range_fails(distance):
    device = open_device("emulated", None)
    launch = device.bind(reaches, device.zeros(4, np.float64), device.zeros(4, np.float64), distance)
    with pytest.raises(KernelFaultError, match="out of range"):
        launch(4)


def test_a_race_through_two_views_of_one_array_fails():
    device = open_device("emulated", None)
    values = device.zeros(5, np.float64)
    with pytest.raises(KernelFaultError, match="a race"):
        device.bind(reaches, values[1:], values, 0)(4)


@kernel()
def reads_four(index, target, source, offset):
    target[index] = aligned_four(source, 4 * index, offset)[3]


@pytest.mark.parametrize(("skipped", "offset"), [(0, 1), (1, 0)])
def test_a_wide_read_fails_unless_it_is_aligned(skipped, offset):
    device = open_device("emulated", None)
    target, source = device.zeros(2, np.float32), device.upload(np.arange(16, dtype=np.float32))
    device.bind(reads_four, target, source, 4)(2)
    assert device.download(target).tolist() == [7, 11]
    with pytest.raises(KernelFaultError, match="not aligned"):
        device.bind(reads_four, target, source[skipped:], offset)(2)
