"""The ion-temperature-gradient mode. Rates are in v_t / R0, with v_t = sqrt(T / m)."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from cyclone import changed, cyclone, finished, from_file, history_of, leading_mode, small
from support import simulate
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


@pytest.fixture(params=["made", "diiid_175816_3000ms"])
def shaped_file(request, tmp_path):
    if request.param == "made":
        return write_diverted_geqdsk(tmp_path / "g")
    if "MOTES_SAMPLES" not in os.environ:
        pytest.skip("MOTES_SAMPLES names no folder of real files")
    return Path(os.environ["MOTES_SAMPLES"], f"{request.param}.geqdsk")


@validation
def test_a_shaped_plasma_has_the_mode_whichever_way_its_field_points(shaped_file):
    """In the local limit, reversing the field and the current leaves the growth rate alone."""
    deck = cyclone(
        equilibrium=from_file(shaped_file, 1 / 150, curl_b_drift=True),
        profiles={"temperature_gradient": 9},
        mesh={"radii": [0.35, 0.8], "spacing": 3},
        fields={"toroidal_modes": [14]},
        markers={"count": 2**15},
        time={"steps": 240},
    )
    found = []
    for direction in ("anticlockwise", "clockwise"):
        simulation = finished(changed(deck, equilibrium={"toroidal_direction": direction}))
        (mode,), last = simulation._model.results()["modes"], simulation.diagnostics()
        assert_is_itg(mode, np.pi / 2)  # With weak shear and one X-point, nothing holds it to the midplane.
        assert mode["growth_rate"] > 0.1 and last["heat_flux"] > 0
        assert last["power"] / (2 * last["field_energy"]) == pytest.approx(mode["growth_rate"], rel=0.05)
        found.append(rates(mode))
    assert found[0] == pytest.approx(found[1], rel=0.05)
