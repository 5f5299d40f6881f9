"""Zonal flows by themselves, in turbulence, and under the sinks."""

from functools import cache

import numpy as np
import pytest
from scipy.optimize import curve_fit

from motes.particles.gyro.markers import LABEL, SHARE

from cyclone import changed, cyclone, small, turbulent
from support import history_of, simulate

validation = pytest.mark.validation

TURBULENCE = small(
    linear=False,
    equilibrium={"rho_star": 1 / 80},
    mesh={"radii": [0.15, 0.85], "order": 2, "spacing": 3},
    fields={"toroidal_modes": [0, 4, 8], "filter_width": 3, "radial_spacing": 3},
    markers={"count": 2**17},
    perturbation={"amplitude": 0.01},
    time={"dt": 0.1},
)


Q, EPS, TIMES = 1.4, 0.18, 0.2 * np.arange(251)


@cache
def relaxing_flow(krook_rate=0):
    """The height of a Gaussian potential at r / R0 = EPS, against its first value.

    It keeps clear of the mesh's edges, where orbits are missing and so shield too little.
    """
    x = "(r - 0.5) / 0.08"
    deck = cyclone(
        equilibrium={"rho_star": 1 / 180, "safety_factor": Q, "curl_b_drift": True},
        profiles={"temperature_gradient": 0, "density_gradient": 0},
        fields={"toroidal_modes": [0], "filter_width": 4},
        mesh={"radii": [0.2, 0.8], "spacing": 6},
        perturbation={"zonal": f"1e-5 * (1 - ({x})**2 + 0.08 * {x} / r) * exp(-({x})**2 / 2)"},
        sinks={"krook_rate": krook_rate},
        time={"dt": 0.2},
    )
    simulation, flow = simulate(deck, "cpu", threads=2), []
    for _ in TIMES:
        profile = simulation._model.ions.field.zonal_profile()
        flow.append(np.interp([0.38, 0.5, 0.62], *profile) @ (-1, 2, -1))
        simulation.step()
    return np.array(flow) / flow[0]


@validation
def test_the_residual_flow_is_that_of_rosenbluth_and_hinton_and_of_xiao_and_catto():
    residual = relaxing_flow()[TIMES > 30].mean()
    for shaping in (1.6 * EPS**1.5, 1.6 * EPS**1.5 + 0.5 * EPS**2 + 0.36 * EPS**2.5):
        assert residual == pytest.approx(1 / (1 + Q**2 * shaping / EPS**2), abs=0.02)


@validation
def test_it_rings_at_the_frequency_of_sugama_and_watanabe():
    def ringing(time, residual, height, damping, frequency, phase):
        return residual + height * np.exp(-damping * time) * np.cos(frequency * time + phase)

    frequency = curve_fit(ringing, TIMES[5:100], relaxing_flow()[5:100], (0.1, 0.9, 0.1, 2.7, 0))[0][3]
    assert frequency == pytest.approx(np.sqrt(2 * 2.75 * (1 + 2 * 43 / (11 * Q) ** 2)), rel=0.05)


@validation
def test_the_krook_term_spares_the_residual_flow():
    """To first order in the orbits' width. The next is Xiao and Catto's 2.44 k² q² sqrt(eps) over 0.143."""
    plain, damped = (relaxing_flow(*rate)[TIMES > 30].mean() for rate in ((), (0.1,)))
    second_order = 2.44 * 1.5 / 14.4**2 * Q**2 * EPS**0.5 / 0.143
    assert 0 < np.log(plain / damped) / 40 < 2 * second_order * 0.1


@cache
def turbulence(*modes):
    deck = changed(TURBULENCE, fields={"toroidal_modes": list(modes)})
    return history_of(simulate(deck, "cpu", threads=2), 300, 5)


@validation
def test_turbulence_saturates_with_a_closed_power_balance():
    history = turbulence(0, 4, 8)
    energy, late = history["field_energy"], history["time"] > 25
    assert energy.max() > 100 * energy[0]
    assert 0.02 * energy.max() < energy[late].min() < energy[late].max() < 0.5 * energy.max()
    physical = history["marker_work"] + history["sink_work"]
    rest = energy - energy[0] - physical - history["noise_work"]
    assert np.abs(rest).max() < 0.03 * energy.max()
    assert np.abs(energy - energy[0] - physical).max() < 0.1 * history["marker_work"].max()


@validation
def test_zonal_flows_hold_heat_back():
    with_flows, without = (history["heat_diffusivity"] for history in (turbulence(0, 4, 8), turbulence(4, 8)))
    np.testing.assert_allclose(with_flows[4:12], without[4:12], rtol=0.05)  # while both are linear
    assert 0 < with_flows.sum() < 0.8 * without.sum()


def test_the_works_add_up_to_the_change_of_energy():
    """With so few markers, most of the work is noise. What is left over falls with the step."""

    def left_over(dt):
        deck = turbulent(perturbation={"amplitude": 0.01}, time={"dt": dt})
        history = history_of(simulate(deck, "cpu"), round(0.8 / dt))
        works = np.array([history[f"{name}_work"][-1] for name in ("marker", "noise", "sink")])
        return abs(np.diff(history["field_energy"][[0, -1]])[0] - works.sum()) / np.abs(works).min()

    coarse, fine = left_over(0.04), left_over(0.01)
    assert fine < 0.02 and fine < coarse / 2


def damped(weights_of, **sinks):
    """The weights before and after the sinks of one step of 0.1, and the markers."""
    ions = simulate(turbulent(sinks=sinks, markers={"count": 2**13}), "cpu")._model.ions
    weights = ions.markers.columns()["weight"]
    weights[:] = before = weights_of(ions.markers)
    ions.sinks.apply()
    return before, weights, ions


def noise(markers):
    return markers.note(SHARE) * np.random.default_rng(0).normal(size=markers.count)


def test_the_krook_term_damps_noise_and_keeps_the_density_of_each_shell():
    before, after, ions = damped(noise, buffer_width=0, krook_rate=2)
    assert np.linalg.norm(after) == pytest.approx(np.exp(-0.2) * np.linalg.norm(before), rel=5e-3)
    shells, label = ions.sinks._shells.labels, ions.markers.note(LABEL)
    shell = np.clip((label - shells.lower) * shells.per_length, 0, shells.last).astype(int)
    assert shell.max() > 10
    np.testing.assert_allclose(np.bincount(shell, after), np.bincount(shell, before), rtol=1e-9)


def test_buffers_damp_near_the_walls_alone():
    before, after, ions = damped(noise, buffer_width=0.25, buffer_rate=3, krook_rate=0)
    columns = ions.markers.columns()
    radius = np.hypot(columns["R"] - 60 / 0.36, columns["Z"]) / 60
    depth = np.clip(np.abs(radius - 0.5) / 0.15 - 1, 0, 1)
    np.testing.assert_allclose(after / before, np.exp(-0.3 * depth**2), atol=1e-4)
