"""Guiding centres without a potential, and the load."""

import numpy as np
import pytest
from scipy.special import ellipk

from cyclone import changed, from_file, markers_of, small
from support import history_of, simulate
from tokamak_samples import write_diverted_geqdsk

QUIET = {"perturbation": {"amplitude": 0}, "markers": {"count": 256}}
SOLOVEV = {"kind": "solovev", "safety_factor": None, "elongation": 1.6, "axis_safety_factor": 1.3}


def invariants(simulation):
    """The energy and P_phi = psi + v F / B, by SciPy's evaluation of the flux and not the kernels'."""
    equilibrium, found = simulation._model._geometry.equilibrium, markers_of(simulation)
    r, z, speed = found["R"], found["Z"], found["v_parallel"]
    strength = equilibrium.field_strength(r, z)
    momentum = equilibrium.flux(r, z) + speed * r * equilibrium.field(r, z)[1] / strength
    return 0.5 * speed**2 + found["mu"] * strength, momentum / (equilibrium.psi_edge - equilibrium.psi_axis)


def drifts(deck, device, dt, end=12):
    """The largest changes of the invariants, for passing and for trapped markers."""
    simulation = simulate(deck | {"time": {"steps": 1, "dt": dt}}, device)
    before, signs = invariants(simulation), []
    for _ in range(8):
        signs.append(np.sign(markers_of(simulation)["v_parallel"]))
        simulation.step(round(end / 8 / dt))
    assert simulation.diagnostics()["lost_markers"] == 0
    trapped = np.ptp(signs, axis=0) > 0
    assert 30 < trapped.sum() < 226
    (energy, momentum) = invariants(simulation)
    errors = np.abs([energy / before[0] - 1, momentum - before[1]])
    return np.array([errors[:, trapped].max(axis=1), errors[:, ~trapped].max(axis=1)])


@pytest.mark.parametrize("kind", ["circular", "solovev", "diverted"])
def test_energy_and_toroidal_momentum_are_kept_to_the_order_of_the_method(kind, tmp_path):
    equilibrium = {"circular": {}, "solovev": SOLOVEV}.get(kind)
    if equilibrium is None:
        write_diverted_geqdsk(tmp_path / "g")
        equilibrium = from_file(tmp_path / "g", 1)
    deck = small(
        equilibrium=equilibrium | {"rho_star": 1 / 150},
        mesh={"radii": [0.55, 0.7], "spacing": 6},
        fields={"toroidal_modes": [2]},
        **QUIET,
    )
    coarse, half, fine = (drifts(deck, "cpu", dt) for dt in (0.25, 0.125, 0.0125))
    assert fine.max() < 1e-6
    # Below about 1e-7 the kinks of the spline's second derivatives hide the order.
    assert (half.max(axis=1) < coarse.max(axis=1) / 12).all()


def test_bananas_have_the_width_and_the_frequency_of_theory():
    """Width 2 v F / (B dpsi/dr) on the midplane, and frequency sqrt(eps mu) / q times pi / 2K."""
    minor, aspect, radius, q, moment = 2000, 0.04, 0.5, 1.4, 1.0
    eps, major = aspect * radius, minor / aspect
    deck = small(
        equilibrium={"rho_star": 1 / minor, "inverse_aspect_ratio": aspect, "safety_factor": q},
        mesh={"radii": [0.45, 0.55], "spacing": 60},
        fields={"toroidal_modes": [0], "radial_spacing": 60},
        time={"dt": 0.5},
        perturbation={"amplitude": 0},
        markers={"count": 3},
    )
    simulation = simulate(deck, "cpu")
    half_sines = np.sin(np.array([0.4, 1.0, 1.8]) / 2)
    speed = 2 * np.sqrt(eps * moment) * half_sines
    chosen = {"R": major + minor * radius, "Z": 0, "v_parallel": speed, "mu": moment}
    ions = simulation._model.ions
    for name, values in chosen.items():
        ions.markers.columns()[name][:] = values
    simulation._model._begin_step()
    track = []
    for _ in range(200):
        track.append(markers_of(simulation))
        simulation.step()
    r, z = (np.array([each[name] for each in track]) for name in "RZ")
    width = np.ptp(np.hypot(r - major, z), axis=0)
    np.testing.assert_allclose(width, 2 * speed * q / eps * (1 + eps), rtol=0.02)
    crossings = [np.flatnonzero((each[1:-1] < 0) & (each[2:] >= 0))[0] + 1 for each in z.T]
    period = [0.5 * (k - z[k, n] / (z[k + 1, n] - z[k, n])) for n, k in enumerate(crossings)]
    np.testing.assert_allclose(period, 4 * q * ellipk(half_sines**2) / np.sqrt(eps * moment), rtol=0.03)


def test_the_markers_stand_for_the_maxwellian():
    """Its particles are the integral of n over a torus, and their energy that of 3 n T / 2."""
    deck = small(profiles={"kind": "tanh"}, markers={"count": 2**15})
    simulation = simulate(deck, "cpu")
    found, energy = markers_of(simulation), invariants(simulation)[0]
    minor, major = 60, 60 / 0.36

    def profile(radius, gradient):
        return np.exp(-gradient * 0.36 * 0.3 * np.tanh((radius - 0.5) / 0.3))

    radius = np.hypot(found["R"] - major, found["Z"]) / minor
    temperature = profile(radius, 6.917)
    f0 = profile(radius, 2.222) * (2 * np.pi * temperature) ** -1.5 * np.exp(-energy / temperature)
    radii = np.linspace(0.2, 0.8, 1001)
    shells = 4 * np.pi**2 * major * minor**2 * radii * profile(radii, 2.222)
    assert np.sum(f0 * found["volume"]) == pytest.approx(np.trapezoid(shells, radii), rel=3e-3)
    expected = 1.5 * np.trapezoid(shells * profile(radii, 6.917), radii)
    assert np.sum(f0 * found["volume"] * energy) == pytest.approx(expected, rel=3e-3)


def to_the_wall(folder, **changes):
    deck = small(
        equilibrium=from_file(write_diverted_geqdsk(folder / "g"), 1 / 60),
        mesh={"radii": [0.6, "wall"], "order": 2},
        fields={"toroidal_modes": [1], "filter_width": "off"},
        time={"dt": 0.04},
    )
    return changed(deck, **changes)


def test_lost_markers_come_back_on_their_own_orbits_and_do_not_pile_up(tmp_path, device):
    simulation = simulate(
        to_the_wall(tmp_path, perturbation={"amplitude": 0}, markers={"count": 512}), device
    )
    before = invariants(simulation)
    lost = np.diff(history_of(simulation, 300, 75)["lost_markers"])
    assert lost[0] > 200 and lost[-1] < 1.2 * lost[0]
    after = invariants(simulation)
    np.testing.assert_allclose(after[0], before[0], rtol=1e-3)
    np.testing.assert_allclose(after[1], before[1], atol=1e-3)


@pytest.mark.validation
def test_without_a_drive_a_field_across_the_separatrix_dies_away(tmp_path):
    deck = to_the_wall(
        tmp_path,
        profiles={"temperature_gradient": 0, "density_gradient": 0},
        perturbation={"centre": 0.9, "width": 0.1},
        markers={"count": 2**16},
        time={"dt": 0.025},
    )
    simulation = simulate(deck, "cpu", threads=2)
    energy = history_of(simulation, 400, 40)["field_energy"]
    phi = simulation.field("phi")
    assert np.abs(phi.values[phi.radius > 1.02]).max() > 0.1 * np.abs(phi.values).max()
    assert (np.diff(energy) < 0).all() and energy[-1] < 0.2 * energy[0]
