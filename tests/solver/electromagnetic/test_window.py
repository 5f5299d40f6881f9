"""The moving window, and the wakes that it follows."""

import math
import warnings

import numpy as np
import pytest
from scipy import constants as si

import motes
from motes.backend.cuda_probe import cuda_obstacle

from support import (
    ROOT,
    SKIN,
    WP,
    assert_agree,
    electrons,
    motes_command,
    particles,
    plasma,
    simulate,
    vector,
)

WAKEFIELD = ROOT / "inputs/wakefield.yaml"
ON_A_CARD = [pytest.mark.card, pytest.mark.skipif(bool(cuda_obstacle()), reason="needs a GPU")]


def windowed(cells, sides="absorbing", velocity="c", start=0, **sections):
    deck = plasma(cells, (0.1, 0.25, 0.2), **sections)
    deck["grid"] |= {
        "boundaries": ["absorbing"] + [sides] * (len(cells) - 1),
        "absorbing_cells": 4,
        "window": {"velocity": velocity, "start": start},
    }
    return deck


def busy(cells, sides="absorbing", velocity="c", **numerics):
    """Hot and uneven plasma, which a strong laser is still entering when the window has set off."""
    hot = electrons(density="n0 * (1.2 + sin(x / skin))", temperature="0.02 * mc2", per_cell=2)
    ions = hot | {"particle": "proton", "density": "where(x > 2 * skin, 0.3 * n0, 0)", "per_cell": 1}
    laser = {"wavelength": "1.5 * skin", "a0": 0.5, "intensity_fwhm": "1 / wp", "peak_time": "2 / wp"}
    lasers = {"rear": laser | {"wall": "x_lower", "polarisation": [0, 1, 1]}}
    if len(cells) > 1 and sides == "absorbing":
        lasers["side"] = laser | {
            "wall": "y_upper",
            "waist": "skin",
            "peak_time": "5 / wp",
            "angle": "20 deg",
        }
    return windowed(
        cells,
        sides,
        velocity,
        "4 / wp",
        species={"electrons": hot, "ions": ions},
        lasers=lasers,
        fields={"external": {"B": [0, 0, "0.1 * B0 * cos(x / skin)"]}},
        numerics=numerics,
    )


def everything(source, deck):
    found = {name: vector(source, name) for name in "EB"} | {"rho": source.field("rho").values}
    found["x"] = source.field("rho").coordinates[0]
    for name in deck["species"]:
        found |= {f"{name} {key}": values for key, values in particles(source, name).items()}
    return found


@pytest.mark.parametrize("loading", ["random", "quiet"])
def test_fresh_plasma_is_what_a_longer_box_would_hold(loading):
    """Too thin and slow to move, in a magnetic field that the front must go on giving."""
    thin = electrons(
        density="1e-20 * n0 * (2 + cos(x / skin))", temperature="1e-24 * mc2", per_cell=3, loading=loading
    )
    sections = {"species": {"electrons": thin}, "fields": {"initial": {"B": ["1e-9 * B0", 0, "2e-9 * B0"]}}}
    moving = simulate(windowed([8, 5], "periodic", "0.7 * c", **sections), "cpu", 60)
    passed = math.floor(0.7 * moving.time * WP / 0.1)
    long = simulate(windowed([8 + passed, 5], "periodic", **sections), "cpu")
    assert moving.field("rho").coordinates[0][0] == pytest.approx(passed * 0.1 * SKIN)
    expected = particles(long, "electrons")
    expected = {key: values[..., expected["x"][0] > passed * 0.1 * SKIN] for key, values in expected.items()}
    assert_agree(particles(moving, "electrons"), expected, 1e-6)
    np.testing.assert_allclose(vector(moving, "B"), vector(long, "B")[:, passed:], rtol=1e-9, atol=1e-15)


def test_particles_feel_external_fields_where_they_are():
    """A fast electron gains the potential that it falls through, while the window passes its whole length."""
    thin = electrons(density="where(abs(x / skin - 1.05) < 0.05, 1e-20 * n0, 0)", drift=["0.99 * c", 0, 0])
    deck = windowed(
        [16], species={"electrons": thin}, fields={"external": {"E": ["-0.1 * E0 * x / skin", 0, 0]}}
    )
    simulation = simulate(deck, "cpu")

    def energy():
        found = particles(simulation, "electrons")
        gamma = 1 + simulation.diagnostics()["kinetic_energy"] / (found["weight"][0] * si.m_e * si.c**2)
        return gamma, found["x"][0, 0] / SKIN

    first, start = energy()
    simulation.step(100)
    last, end = energy()
    assert last - first == pytest.approx(0.05 * (end**2 - start**2), rel=1e-3)


@pytest.mark.parametrize(
    ("cells", "sides", "velocity", "numerics", "where"),
    [
        ([40], None, "c", {}, "cpu"),
        ([40, 12], "absorbing", "c", {}, "cpu"),
        ([40, 12], "conductor", "0.4 * c", {}, "cpu"),
        ([40, 12], "conductor", "0.4 * c", {"filter_passes": 3}, "cpu"),
        pytest.param([40, 12], "absorbing", "0.7 * c", {}, "emulated", marks=pytest.mark.validation),
        pytest.param([40, 6, 5], "absorbing", "c", {}, "cuda", marks=ON_A_CARD),
        pytest.param([40, 6, 5], "absorbing", "c", {}, "cpu", marks=pytest.mark.validation),
        pytest.param([40, 12], "periodic", "c", {"shape": 1}, "cpu", marks=pytest.mark.validation),
    ],
)
def test_gauss_law_and_the_energy_accounts_hold(cells, sides, velocity, numerics, where):
    simulation = simulate(busy(cells, sides, velocity, **numerics), where)
    simulation.diagnostics()
    for _ in range(8):
        simulation.step(25)
        row = simulation.diagnostics()
        assert row["gauss_error"] < 1e-12
        # With a filter, the field works against another current than the particles' own.
        assert "filter_passes" in numerics or abs(row["energy_error"]) < 0.01
    assert simulation.field("rho").coordinates[0][0] > 4 * SKIN
    # Each of the window's accounts is far above the error allowed, so neither could be left out.
    assert min(row["window_gained_energy"], row["window_lost_energy"]) > 0.2 * row["total_energy"]


@pytest.mark.parametrize("across", [[], pytest.param([64], marks=pytest.mark.validation)])
def test_a_linear_wake_has_the_amplitude_and_wavelength_of_theory(across):
    """E = (m c² kp² a0² / 4e) sqrt(pi / 2) L exp(-(kp L)² / 8), behind a field that goes as exp(-x² / L²)."""
    length, density = 6e-6, 8e24
    laser = {"wall": "x_lower", "wavelength": "0.8 um", "a0": 0.01, "peak_time": 3 * length / si.c}
    laser["intensity_fwhm"] = length / si.c * math.sqrt(2 * math.log(2))
    deck = {
        "model": "electromagnetic",
        "grid": {
            "cells": [1250, *across],
            "lower": ["-50 um"] + ["-60 um"] * len(across),
            "upper": [0] + ["60 um"] * len(across),
            "boundaries": "absorbing",
            "window": {"start": 50e-6 / si.c},
        },
        "time": {"end": 105e-6 / si.c},
        "species": {"electrons": electrons(density=f"where(x > 0, {density}, 0)", loading="regular")},
        "background": "matching",
        "lasers": {"driver": laser | ({"waist": "20 um", "focus": ["15 um", 0]} if across else {})},
    }
    simulation = simulate(deck, "cpu")
    simulation.advance_to(deck["time"]["end"])
    field, kp = simulation.field("Ex"), math.sqrt(density * si.e**2 / (si.epsilon_0 * si.m_e)) / si.c
    x, on_axis = field.coordinates[0], field.values[:, across[0] // 2] if across else field.values
    behind = x < 24e-6
    waves = np.array([np.cos(kp * x[behind]), np.sin(kp * x[behind])]).T
    fit = np.linalg.lstsq(waves, on_axis[behind])[0]
    theory = si.m_e * si.c**2 * (kp * 0.01) ** 2 / (4 * si.e) * math.sqrt(math.pi / 2) * length
    theory *= math.exp(-((kp * length) ** 2) / 8)
    assert np.hypot(*fit) == pytest.approx(theory, rel=0.05)
    np.testing.assert_allclose(on_axis[behind], waves @ fit, atol=0.05 * theory)


@pytest.mark.parametrize("across", [[], [3]])
def test_a_sheet_beam_has_no_field_ahead_and_the_wake_of_theory_behind(across):
    """E = E0 (nb / n0) sqrt(2 pi) exp(-1 / 2) cos(xi), behind a bunch whose rms length is a skin depth."""
    plain = electrons(density="n0 * (x > 16 * skin)", loading="regular")
    bunch = {"density": "1e-3 * n0 * exp(-(x / skin - 10)**2 / 2)", "drift": ["0.999999 * c", 0, 0]}
    species = {"e": plain, "ions": plain | {"particle": "proton"}, "beam": plain | bunch}
    simulation = simulate(windowed([160, *across], "periodic", species=species, background="none"), "cpu")
    simulation.advance_to(18 / WP)
    field = simulation.field("Ex")
    xi = (field.coordinates[0] - si.c * simulation.time) / SKIN - 10
    found = field.values.reshape(160, -1)[:, 0] / (1e-3 * si.m_e * si.c * WP / si.e)
    wake = math.sqrt(2 * math.pi / math.e) * np.cos(xi)
    assert np.abs(found[xi > 4]).max() < 0.01
    np.testing.assert_allclose(found[xi < -4], wake[xi < -4], atol=0.03)


def test_a_beam_in_vacuum_is_not_refused_for_its_tail():
    beam = electrons(density="1e-3 * n0 * exp(-(x / skin - 5)**2 / 2)", drift=["0.9999 * c", 0, 0])
    deck = windowed([100], species={"beam": beam}, background="none", time={"steps": 50})
    assert simulate(deck, "cpu", 50).diagnostics()["gauss_error"] < 1e-12


def test_a_run_stopped_in_mid_pulse_resumes_to_the_bit_and_on_other_ranks(tmp_path):
    deck = busy([40, 12]) | {"time": {"steps": 90}, "parallel": {"balance": {"every": 7, "threshold": 1.01}}}
    deck["output"] = {"snapshots": {"every": 90}, "checkpoints": {"every": 1000}, "history": {"every": 6}}
    with warnings.catch_warnings(action="ignore"):
        motes.run(deck, tmp_path / "whole", device="cpu")
        for name, step in (("same", 54), ("other", 24)):
            motes.run(deck, tmp_path / name, overrides=[f"time.steps={step}"], device="cpu")
        motes.resume(tmp_path / "same", overrides=["time.steps=90"], device="cpu")
        motes_command("resume", tmp_path / "other", "--set", "time.steps=72", "--threads", 1, ranks=3)
        assert 'rebalances": 0' not in (tmp_path / "other/summary.json").read_text()
        motes.resume(tmp_path / "other", overrides=["time.steps=90"], device="cpu")
    whole = motes.open_run(tmp_path / "whole")
    for name, tolerance in (("same", 0), ("other", 1e-11)):
        run = motes.open_run(tmp_path / name)
        assert_agree(everything(run, deck), everything(whole, deck), tolerance, name)
        columns = [each for each in whole.history if each.endswith(("energy", "count"))]
        assert_agree(*({key: each.history[key] for key in columns} for each in (run, whole)), tolerance, name)


@pytest.mark.validation
@pytest.mark.parametrize(
    ("cells", "sides", "count"),
    [([40], None, 3), ([12, 40], "absorbing", 4), ([20, 20], "conductor", 4), ([12, 12, 14], "absorbing", 8)],
    ids=str,
)
def test_a_pulse_is_handed_from_the_cpu_to_a_gpu_and_to_ranks(cells, sides, count, gpu_device, tmp_path):
    """The ranks cut the layers and the antennas, and the window sets off in the GPU's part."""
    deck = busy(cells, sides) | {"time": {"end": "7 / wp"}}
    deck["output"] = {"snapshots": {"every": 1000}, "checkpoints": {"every": 1000}, "history": {"every": 6}}
    with warnings.catch_warnings(action="ignore"):
        whole = motes.run(deck, tmp_path / "whole", device="cpu")
        motes.run(deck, cut := tmp_path / "cut", overrides=["time.end=2 / wp"], device="cpu")
        motes.resume(cut, overrides=["time.end=5 / wp"], device=gpu_device)
    motes_command("resume", cut, "--set", "time.end=7 / wp", "--device=cpu", "--threads=1", ranks=count)
    run = motes.open_run(cut)
    assert_agree(everything(run, deck), everything(whole, deck), 1e-10)
    columns = [each for each in whole.history if each.endswith(("energy", "count"))]
    assert_agree(*({key: each.history[key][-1] for key in columns} for each in (run, whole)), 1e-10)
    assert run.history["gauss_error"].max() < 1e-12


@pytest.mark.parametrize(("key", "value"), [("grid.window.start", "5 / wp"), ("lasers.rear.a0", 0.6)])
def test_a_resume_may_not_change_the_window_or_a_laser(key, value, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        motes.run(busy([40]) | {"output": {"checkpoints": {"every": 1}}}, tmp_path / "run", device="cpu")
    with pytest.raises(motes.InputError, match=key):
        motes.resume(tmp_path / "run", overrides=["time.steps=2", f"{key}={value}"])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("grid.window.velocity=1.1 * c", "at most the speed of light"),
        ("grid.window.velocity=-c", "must be positive"),
        ("grid.boundaries=[[absorbing, conductor], absorbing]", "needs both x walls to absorb"),
        ("background=none", "ahead of the window leaves 100.0% of its charge uncancelled"),
        ("species.electrons.density=n0 * (1 - x / (50 um))", "density: must not be negative"),
    ],
)
def test_a_bad_window_is_refused(override, message):
    with pytest.raises(motes.InputError, match=message):
        motes.Simulation(WAKEFIELD, overrides=[override])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("grid.window.start=45 fs", "50.0% of its energy still to come"),
        ("species.electrons.drift=[-0.25 * c, 0, 0]", "0.8 of their density"),
        ("constants.n0=1e22 cm^-3", "wp dt is"),
    ],
)
def test_check_looks_ahead_of_the_window(override, message):
    done = motes_command("check", WAKEFIELD, "--set", override)
    assert message in " ".join((done.stdout + done.stderr).split())


@pytest.mark.validation
def test_the_wakefield_deck_keeps_its_accounts_and_resumes_on_other_ranks(tmp_path):
    with warnings.catch_warnings(action="error"):
        motes.run(WAKEFIELD, tmp_path / "whole", device="cpu")
    whole = motes.open_run(tmp_path / "whole")
    history = whole.history
    stored_and_lost = sum(history[f"{each}_energy"] for each in ("total", "lost", "radiated", "window_lost"))
    supplied = sum(history[f"{each}_energy"] for each in ("laser", "injected", "window_gained"))
    assert np.abs(stored_and_lost - supplied).max() < 0.01 * supplied[-1]
    assert history["gauss_error"].max() < 1e-11
    wake = whole.field("Ex")
    x, on_axis = wake.coordinates[0][1:], wake.values[:, 48]
    rises = x[(on_axis[:-1] <= 0) & (on_axis[1:] > 0)]
    assert (-on_axis.min(), rises[1] - rises[0]) == pytest.approx((240e9, 13.2e-6), rel=0.02), "as it says"

    cut = tmp_path / "cut"
    motes.run(WAKEFIELD, cut, overrides=["time.end=45 fs", "output.checkpoints.every=100000"], device="cpu")
    motes_command("resume", cut, "--set", "time.end=300 fs", "--threads", 1, ranks=2)
    motes.resume(cut, overrides=["time.end=400 fs"], device="cpu")
    assert_agree(*({"E": vector(each, "E")} for each in (motes.open_run(cut), whole)), 1e-8)
