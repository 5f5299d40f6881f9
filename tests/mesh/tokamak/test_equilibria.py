"""Equilibria against their closed forms, and against field lines that SciPy follows."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from motes.deck.errors import Problem
from motes.mesh.tokamak.analytic import circular, solovev
from motes.mesh.tokamak.measured import measured
from motes.storage.foreign.geqdsk import read_geqdsk

import tokamak_samples as samples

RADII, THETAS = np.meshgrid(np.linspace(0.15, 1.15, 21), np.linspace(-3.1, 3.1, 31))


def from_file(path, clockwise=False):
    return measured(read_geqdsk(path)[0], 1 / 360, clockwise)


def circle_points(radii=RADII, thetas=THETAS):
    return 1000 + 360 * radii * np.cos(thetas), 360 * radii * np.sin(thetas)


@pytest.fixture(scope="module")
def cyclone():
    return circular(1 / 360, 0.36, samples.cyclone_q)


@pytest.fixture(scope="module")
def diverted(tmp_path_factory):
    return from_file(samples.write_diverted_geqdsk(tmp_path_factory.mktemp("diverted") / "g"))


def test_circles_have_their_field_safety_factor_and_angle(cyclone):
    R, Z = circle_points()
    epsilon = 0.36 * RADII
    sigma = 1 / (samples.cyclone_q(RADII) * np.sqrt(1 - epsilon**2))
    expected = np.array([-sigma * Z, 1000 + 0 * R, sigma * (R - 1000)]) / R
    assert np.array(cyclone.field(R, Z)) == pytest.approx(expected, abs=2e-6)
    assert cyclone.field_strength(R, Z) == pytest.approx(np.linalg.norm(expected, axis=0), rel=1e-6)
    assert cyclone.radius(R, Z) == pytest.approx(RADII, abs=1e-7)
    assert cyclone.safety_factor(RADII) == pytest.approx(samples.cyclone_q(RADII), rel=1e-5)
    straight = 2 * np.arctan(np.sqrt((1 - epsilon) / (1 + epsilon)) * np.tan(THETAS / 2))
    assert cyclone.angle(R, Z) == pytest.approx(straight, abs=1e-5)


def test_radius_and_label_are_inverse_at_any_distance(cyclone):
    labels = np.linspace(0.01, 3, 50)
    assert cyclone.label_of(cyclone.radius_of(labels)) == pytest.approx(labels, rel=1e-8)
    slopes = (cyclone.radius_of(labels + 1e-6) - cyclone.radius_of(labels - 1e-6)) / 2e-6
    assert cyclone.radius_slope(labels) == pytest.approx(slopes, rel=1e-6)
    assert cyclone.label_of(0.5) == pytest.approx(samples.circular_label(0.5), rel=1e-8)


def test_coefficients_are_laid_out_as_kernels_read_them(diverted):
    def basis(t):
        return np.array([(1 - t) ** 3, 3 * t**3 - 6 * t**2 + 4, 1 + 3 * (t + t**2 - t**3), t**3]) / 6

    at = np.add(diverted.lower, np.multiply(diverted.step, (20.3, 41.8)))
    value = basis(0.3) @ diverted.flux_coefficients[20:24, 41:45] @ basis(0.8)
    flux = (value - diverted.psi_axis) / (diverted.psi_edge - diverted.psi_axis)
    assert flux == pytest.approx(samples.diverted_flux(*at / diverted.file_unit), abs=1e-6)
    assert diverted.flux_coefficients.flags.c_contiguous


def test_solovev_solves_the_grad_shafranov_equation():
    equilibrium = solovev(1 / 100, 0.4, 1.6, 1.3)
    R, Z = equilibrium.surface(0.8, 40)
    psi = equilibrium.flux
    operator = psi(R, Z, 2, 0) - psi(R, Z, 1, 0) / R + psi(R, Z, 0, 2)
    assert operator == pytest.approx((1 + 1.6**2) * R**2 / (1.6 * 1.3 * 250**2), rel=1e-4)
    assert equilibrium.safety_factor(0) == pytest.approx(1.3, rel=1e-4)
    assert np.ptp(equilibrium.surface(1, 2)[0]) == pytest.approx(200)
    assert np.divide(*np.ptp(equilibrium.surface(0.01, 400), axis=1)) == pytest.approx(1 / 1.6, rel=1e-3)


def assert_field_line_is_straight(equilibrium, radius, tolerance=1e-4):
    def motion(_, point):
        b_r, b_phi, b_z = equilibrium.field(*point)
        return point[0] * np.array([b_r, b_z]) / b_phi

    R, Z = equilibrium.surface(radius, 12)
    angles = 2 * np.pi * np.arange(12) / 12
    phis = equilibrium.safety_factor(radius) * angles
    line = solve_ivp(motion, phis[[0, -1]], [R[0], Z[0]], "DOP853", t_eval=phis, rtol=1e-8).y
    assert line == pytest.approx(np.array([R, Z]), abs=tolerance * equilibrium.minor_radius)
    assert np.unwrap(equilibrium.angle(*line)) == pytest.approx(angles, abs=tolerance)


def test_field_lines_are_straight_in_theta_star(diverted):
    assert_field_line_is_straight(diverted, 0.6)
    assert_field_line_is_straight(diverted, 0.99)
    assert_field_line_is_straight(solovev(1 / 100, 0.6, 1.7, 1.2), 0.9)
    assert_field_line_is_straight(circular(1 / 100, 0.3, lambda r: -1 - r**2), 0.5)


def test_a_diverted_file_gives_its_x_point_q_and_private_flux(diverted):
    metre = diverted.file_unit
    assert diverted.corners / metre == pytest.approx(np.array([samples.DIVERTED_X_POINT]), abs=1e-5)
    for flux in (0.01, 0.5, 0.95, 0.995):
        assert diverted.safety_factor(np.sqrt(flux)) == pytest.approx(samples.diverted_q(flux), rel=1e-4)
    R, Z = np.array([(1.45, -1.1), (1.4, -1.35), (2.35, 0.1)]).T
    flux = samples.diverted_flux(R, Z)
    assert flux[1] < 1
    assert diverted.label(R * metre, Z * metre) ** 2 == pytest.approx(
        [flux[0], 2 - flux[1], flux[2]], abs=1e-5
    )
    assert np.isnan(diverted.angle(R * metre, Z * metre)).tolist() == [False, True, True]
    expected = samples.diverted_current(np.array([flux[0], 1, 1])) / R * 1.7 / samples.diverted_current(0)
    assert diverted.field(R * metre, Z * metre)[1] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("flux_factor", "plasma_current", "clockwise", "signs", "words"),
    [
        (1, -1e6, False, (1, 1), ("Wb/rad", "kept")),
        (-2 * np.pi, -1e6, False, (1, 1), ("divided by 2 pi", "reversed")),
        (1, 1e6, False, (-1, 1), ("Wb/rad", "B runs anticlockwise and the current anticlockwise")),
        (1, 1e6, True, (1, -1), ("Wb/rad", "B runs clockwise and the current clockwise")),
    ],
)
def test_circles_in_a_file_of_any_convention_give_the_analytic_field(
    cyclone, tmp_path, flux_factor, plasma_current, clockwise, signs, words
):
    changes = {"cpasma": plasma_current, "bcentr": -5.0}
    path = samples.write_circular_geqdsk(tmp_path / "g", points=65, flux_factor=flux_factor, changes=changes)
    equilibrium = from_file(path, clockwise)
    R, Z = circle_points(0.3 + RADII / 2)
    poloidal, toroidal = signs
    expected = np.array(cyclone.field(R, Z)) * np.reshape([poloidal, toroidal, poloidal], (3, 1, 1))
    assert np.array(equilibrium.field(R, Z)) == pytest.approx(expected, abs=1e-5)
    assert equilibrium.angle(R, Z) == pytest.approx(cyclone.angle(R, Z), abs=1e-4)
    assert equilibrium.safety_factor(samples.circular_label(0.5)) == pytest.approx(
        1.4 * poloidal * toroidal, 1e-4
    )
    facts = dict(equilibrium.facts)
    assert words[0] in facts["flux scale"] and words[1] in facts["flux sign"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"flux_factor": 2}, r"file gives \|q\| = 2.60\d, but its psi and F give 1.30"),
        ({"changes": {"cpasma": 0.0}}, "plasma current is 0"),
        ({"changes": {"sibdry": 0.0}}, "same psi"),
        ({"changes": {"sibdry": -0.2}}, "the other way"),
        ({"changes": {"sibdry": 0.15}}, "boundary's points lie at psi_N = 1.33"),
        ({"changes": {"sibdry": 0.24, "rbdry": [], "zbdry": []}}, "X-point at psi_N = 0.83"),
        ({"changes": {"simagx": 0.05}}, "psi on the axis"),
        ({"changes": {"rmagx": 1.2}}, "no magnetic axis near"),
        ({"changes": {"fpol": np.linspace(3, -3, 33)}}, "changes its sign"),
        ({"changes": {"psi": np.zeros((33, 33))}}, "no magnetic axis near"),
    ],
)
def test_an_inconsistent_file_is_refused_with_its_cause(tmp_path, options, cause):
    with pytest.raises(Problem, match=cause):
        from_file(samples.write_diverted_geqdsk(tmp_path / "g", points=33, **options))


@pytest.mark.skipif("MOTES_SAMPLES" not in os.environ, reason="MOTES_SAMPLES names no folder of real files")
@pytest.mark.parametrize(
    ("name", "corners", "unit", "q_until"),
    [
        ("diiid_175816_3000ms", 1, "Wb/rad", 0.95),
        ("iter_hybrid_cocos11", 0, "Wb,", 0.95),
        ("mast_short_header", 2, "Wb/rad", 0.3),  # Further out, its q is not that of its own psi.
    ],
)
def test_real_files_give_their_own_q_and_current(name, corners, unit, q_until):
    tables, _ = read_geqdsk(Path(os.environ["MOTES_SAMPLES"]) / f"{name}.geqdsk")
    equilibrium = measured(tables, 1 / 200, clockwise=False)
    assert len(equilibrium.corners) == corners and unit in dict(equilibrium.facts)["flux scale"]
    fluxes = np.linspace(0, 1, len(tables.safety_factor))
    core = (fluxes > 0.1) & (fluxes < q_until)
    found = np.abs(equilibrium.safety_factor(np.sqrt(fluxes[core])))
    assert found == pytest.approx(tables.safety_factor[core], rel=0.01)
    # Ampere's law. Anticlockwise in (R, Z) goes round -phi.
    R, Z = equilibrium.surfaces.points(0.999, np.linspace(0, 2 * np.pi, 2000))
    b_r, _, b_z = equilibrium.field(R, Z)
    tesla = abs(tables.current[0]) / tables.axis[0]
    enclosed = -(np.trapezoid(b_r, R) + np.trapezoid(b_z, Z)) * tesla / equilibrium.file_unit / (4e-7 * np.pi)
    assert enclosed == pytest.approx(tables.plasma_current, rel=0.03)
    assert_field_line_is_straight(equilibrium, 0.9, tolerance=1e-3)
