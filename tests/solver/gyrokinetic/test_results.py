"""A real run's files, read as users read them."""

import numpy as np
import pytest

import motes
from motes.postprocess.sampling import Surfaces

from cyclone import finished, small, turbulent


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
