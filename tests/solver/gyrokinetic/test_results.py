"""A real run's files, read as users read them."""

import numpy as np
import pytest
from matplotlib.tri import LinearTriInterpolator, Triangulation

import motes
from motes.postprocess.sampling import Surfaces

from cyclone import finished, small, turbulent
from support import history_of, simulate


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    deck = turbulent(output={"snapshots": {}})
    return motes.run(deck, tmp_path_factory.mktemp("tokamak") / "run", device="cpu", threads=1)


def test_a_run_and_a_simulation_show_the_same(run):
    simulation = finished(turbulent())
    stored, live = run.field("phi"), simulation.field("phi")
    assert stored.time == live.time and np.abs(live.values).max() > 0
    np.testing.assert_equal(stored.modes, live.modes)
    np.testing.assert_equal(run.particles("ions"), simulation.particles("ions"))
    for source in (run, simulation):
        with pytest.raises(motes.InputError, match="phi"):
            source.field("Ex")
        with pytest.raises(motes.InputError, match="ions"):
            source.particles("electrons")


def test_the_snapshot_gives_the_zonal_flow_of_the_history(run):
    """The two share no code: the solver projects on splines, and the pictures sample surfaces."""
    phi = run.field("phi")
    surfaces = Surfaces(phi.radius, phi.angle, phi.cells, phi.order)
    flow = np.gradient(surfaces.average(phi.modes[0].real, phi.coordinates[0]), 60 * surfaces.radii)
    root_mean_square = np.average(flow**2, weights=surfaces.radii) ** 0.5
    assert root_mean_square == pytest.approx(run.history["zonal_flow"][-1], rel=0.05)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_linear_run_says_what_it_found(tmp_path):
    run = motes.run(small(), tmp_path / "run", device="cpu", threads=1)
    (mode,) = run.summary["results"]["modes"]
    assert f"Mode n = 6: growth rate {mode['growth_rate']:.3f}" in (
        (tmp_path / "run/log.txt").read_text().replace("−", "-")
    )


@pytest.mark.parametrize("linear", [False, True])
def test_the_heat_flux_is_that_of_the_markers_in_the_potential(linear):
    """With Matplotlib's gradients and a toroidal field, in an annulus from 12 to 48 gyroradii."""
    deck = small(linear=linear, markers={"ring_points": 8}, time={"steps": 99, "dt": 0.2})
    simulation, major = simulate(deck, "cpu", 40), 60 / 0.36
    ions, phi, found = simulation.particles("ions"), simulation.field("phi"), simulation.diagnostics()
    weight = ions["weight_re_n6"] + 1j * ions["weight_im_n6"] if linear else ions["weight"]
    place, strength = ions["R"] + 1j * ions["Z"], major / ions["R"]
    ring = place + np.sqrt(2 * ions["mu"] / strength) * np.exp(2j * np.pi * np.arange(16) / 16)[:, None]
    mesh = Triangulation(*phi.coordinates, phi.triangles)
    real, imaginary = (
        np.ma.stack(LinearTriInterpolator(mesh, part).gradient(ring.real, ring.imag)).filled(0).mean(axis=1)
        for part in (phi.modes[6].real, phi.modes[6].imag)
    )
    by_r, by_z = 2 * (weight.conj() * (real + 1j * imaginary) * np.exp(6j * ions["phi"])).real
    angle = np.angle(place - major)
    outward = (by_z * np.cos(angle) - by_r * np.sin(angle)) / strength
    energy = ions["v_parallel"] ** 2 / 2 + ions["mu"] * strength
    flux = 60**2 * np.sum(energy * outward) / (2 * np.pi**2 * major * (48**2 - 12**2))
    assert found["heat_flux"] == pytest.approx(flux, rel=0.1)
    assert found["heat_diffusivity"] == pytest.approx(flux / (6.917 * 0.36), rel=0.1)


def test_the_variance_of_the_weights_is_not_that_of_a_hot_marker_in_a_cold_edge(tmp_path):
    """There f0 is all but 0, and the marker makes no more noise than it did within."""
    np.savetxt(tmp_path / "p", [[0, 1, 1], [0.5, 1, 1], [0.8, 1, 0.8], [0.85, 1, 0.01]])
    deck = turbulent(perturbation={"amplitude": 0, "zonal": "1e-4"}, time={"steps": 20})
    history = history_of(
        simulate(deck | {"profiles": {"kind": "table", "file": str(tmp_path / "p")}}, "cpu"), 20
    )
    assert history["weight_variance"][0] == pytest.approx(1e-8, rel=1e-3)
    assert history["weight_variance"].max() < 1e-5
