"""The ion-temperature-gradient mode. Rates are in v_t / R0, with v_t = sqrt(T / m)."""

import os
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from freeqdsk import geqdsk

from cyclone import changed, cyclone, finished, from_file, leading_mode, small
from support import history_of, simulate
from tokamak_samples import circular_label, write_circular_geqdsk, write_diverted_geqdsk

validation = pytest.mark.validation

# GX's own benchmark output for Cyclone in circular Miller geometry, with adiabatic electrons.
GX_WAVENUMBERS, GX_GROWTH = (0.1, 0.2, 0.3, 0.4, 0.5), (0.091, 0.236, 0.350, 0.398, 0.379)


def global_q(r):
    return 0.86 - 0.16 * r + 2.52 * r**2


# The parameters of Goerler et al., Phys. Plasmas 23, 072503 (2016).
GLOBAL = cyclone(
    equilibrium={
        "rho_star": 1 / 180.2,
        "safety_factor": "0.86 - 0.16 * r + 2.52 * r**2",
        "curl_b_drift": True,
    },
    profiles={"kind": "tanh", "temperature_gradient": 6.96, "density_gradient": 2.23},
    mesh={"radii": [0.25, 0.75]},
    fields={"toroidal_modes": [20]},
    markers={"count": 2**17},
    time={"steps": 200, "dt": 0.2},
)


def rates(mode):
    return mode["growth_rate"], mode["frequency"]


def assert_is_itg(mode, angle=0.3):
    assert mode["direction"] == "ion" and abs(mode["peak_angle"]) < angle and mode["settled"]


@cache
def shipped():
    return leading_mode(cyclone())


@cache
def global_case():
    return leading_mode(GLOBAL)


def test_a_small_machine_grows_as_fast_as_its_markers_give_power(device):
    """A few seconds' stand-in for the runs below. Its finite size lowers the flux tube's growth rate."""
    deck = small(markers={"count": 2**13}, mesh={"radii": [0.1, 0.9]}, time={"steps": 80, "dt": 0.2})
    simulation = finished(deck, device)
    (mode,), last = simulation._model.results()["modes"], simulation.diagnostics()
    assert mode["direction"] == "ion" and abs(mode["peak_angle"]) < 0.5
    assert 0.5 * 0.338 < mode["growth_rate"] < 0.338
    assert last["power"] / (2 * last["field_energy"]) == pytest.approx(mode["growth_rate"], rel=0.15)
    assert last["heat_flux"] > 0


@validation
def test_the_shipped_deck_gives_the_flux_tube_mode():
    """The reference is gyaradax, in the same concentric circles."""
    mode = shipped()
    assert_is_itg(mode)
    assert mode["growth_rate"] == pytest.approx(0.338, rel=0.1)
    assert mode["frequency"] == pytest.approx(0.593, rel=0.08)


@validation
def test_half_the_step_gives_the_same():
    mode = leading_mode(cyclone(time={"steps": 320, "dt": 0.05}))
    assert_is_itg(mode)
    assert rates(mode) == pytest.approx(rates(shipped()), rel=0.03)


@validation
@pytest.mark.parametrize(("n", "steps"), [(20, 300), (33, 180), (46, 160)])
def test_the_spectrum_is_that_of_gx(n, steps):
    deck = cyclone(
        fields={"toroidal_modes": [n]},
        mesh={"spacing": 4 * 39 / n},
        markers={"ring_points": 8},
        time={"steps": steps},
    )
    mode = leading_mode(deck)
    assert_is_itg(mode)
    assert mode["growth_rate"] == pytest.approx(np.interp(n * 1.4 / 180, GX_WAVENUMBERS, GX_GROWTH), rel=0.15)


@validation
def test_no_drive_no_growth():
    deck = cyclone(profiles={"temperature_gradient": 0, "density_gradient": 0})
    energy = history_of(simulate(deck, "cpu", threads=2), 160, 10)["field_energy"]
    assert (np.diff(energy[::4]) < 0).all()  # the seed mixes away, down to the markers' noise
    assert energy[-1] < 0.1 * energy[0]


@validation
def test_the_global_case():
    """The paper's curves are not to be had as numbers. These are a second, scalar implementation's."""
    mode = global_case()
    assert_is_itg(mode, 0.4)
    assert mode["growth_rate"] == pytest.approx(0.24, rel=0.1)
    assert mode["frequency"] == pytest.approx(0.70, rel=0.05)
    assert mode["peak_radius"] == pytest.approx(0.46, abs=0.03)


@validation
def test_the_global_case_without_the_filter():
    """Against the second implementation, and a wide filter. On this coarse mesh the usual one adds 2%."""
    short = changed(GLOBAL, mesh={"radii": [0.3, 0.65], "spacing": 6})
    wide = {"fields": {"filter_width": 12}, "markers": {"count": 2**16}, "time": {"steps": 140, "dt": 0.1}}
    filtered = leading_mode(changed(short, **wide))
    mode = leading_mode(
        changed(
            short, fields={"filter_width": "off"}, markers={"count": 2**18}, time={"steps": 280, "dt": 0.05}
        )
    )
    assert_is_itg(mode, 0.4)
    assert mode["growth_rate"] == pytest.approx(0.258, rel=0.1)
    assert mode["frequency"] == pytest.approx(0.704, rel=0.05)
    assert rates(mode) == pytest.approx(rates(filtered), rel=0.05)


@validation
def test_a_circular_equilibrium_in_a_file_gives_the_analytic_result(tmp_path):
    radii = np.linspace(0, 1, 101)
    shape = np.exp(-0.36 * 0.3 * np.tanh((radii - 0.5) / 0.3))
    table = np.column_stack([circular_label(radii, global_q), shape**2.23, shape**6.96])
    np.savetxt(tmp_path / "profiles", table)
    inner, centre, outer = circular_label(np.array([0.25, 0.5, 0.75]), global_q).tolist()
    deck = changed(
        GLOBAL,
        equilibrium=from_file(write_circular_geqdsk(tmp_path / "g", global_q), 1 / 180.2),
        mesh={"radii": [inner, outer]},
        perturbation={"centre": centre},
    )
    mode = leading_mode(
        deck | {"profiles": {"kind": "table", "file": str(tmp_path / "profiles"), "centre": centre}}
    )
    assert_is_itg(mode, 0.4)
    assert rates(mode) == pytest.approx(rates(global_case()), rel=0.03)


def shaped_rates(path, direction, rho_star, radii, spacing, n):
    deck = cyclone(
        equilibrium=from_file(path, rho_star, curl_b_drift=True, toroidal_direction=direction),
        profiles={"temperature_gradient": 9},
        mesh={"radii": radii, "spacing": spacing},
        fields={"toroidal_modes": [n]},
        markers={"count": 2**15},
        time={"steps": 240},
    )
    simulation = simulate(deck, "cpu", 144, threads=2)
    window = history_of(simulation, 96, 2)
    (mode,) = simulation._model.results()["modes"]
    assert_is_itg(mode, 0.5)
    assert mode["growth_rate"] > 0.1 and (window["heat_flux"] > 0).all()
    by_power = np.mean(window["power"] / (2 * window["field_energy"]))
    assert by_power == pytest.approx(mode["growth_rate"], rel=0.05)
    return rates(mode)


@validation
def test_a_diverted_plasma_has_the_same_mode_upside_down(tmp_path):
    """Near the edge: further in it has no shear, and many modes beat."""
    with write_diverted_geqdsk(tmp_path / "lower").open() as file:
        data = asdict(geqdsk.read(file))
    mirrored = {name: -data[name] for name in ("zmid", "zmagx", "zbdry", "zlim")}
    with (tmp_path / "upper").open("w") as file:
        geqdsk.write(data | mirrored | {"psi": data["psi"][:, ::-1]}, file)
    lower, upper = (
        shaped_rates(tmp_path / name, direction, 1 / 250, [0.72, 0.95], 3.5, 22)
        for name, direction in (("lower", "anticlockwise"), ("upper", "clockwise"))
    )
    assert upper == pytest.approx(lower, rel=0.05)


@validation
@pytest.mark.skipif("MOTES_SAMPLES" not in os.environ, reason="MOTES_SAMPLES names no folder of real files")
def test_a_real_shaped_plasma_has_the_mode_whichever_way_its_field_points():
    """In the local limit, reversing the field and the current leaves the growth rate alone."""
    path = Path(os.environ["MOTES_SAMPLES"], "diiid_175816_3000ms.geqdsk")
    one, other = (
        shaped_rates(path, each, 1 / 150, [0.35, 0.8], 3, 14) for each in ("anticlockwise", "clockwise")
    )
    assert one == pytest.approx(other, rel=0.05)
