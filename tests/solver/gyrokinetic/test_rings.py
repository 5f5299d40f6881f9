"""Gather and deposit around the gyro-ring."""

import numpy as np
import pytest
from scipy.special import j0

from motes.mesh.tokamak.lagrange import node_count, pair_count
from motes.particles.gyro.markers import POTENTIAL, STRENGTH, WEIGHT

from cyclone import small
from support import simulate


def ions_of(points, order=3, kernel="tuned", spacing=1):
    deck = small(
        linear=False,
        equilibrium={"rho_star": 1 / 30},
        mesh={"radii": [0, 1], "spacing": spacing, "order": order},
        fields={"toroidal_modes": [0], "radial_spacing": 5},
        markers={"ring_points": points},
        numerics={"kernel": kernel},
    )
    return simulate(deck, "cpu")._model.ions


def ring_means(ions, order, nodal):
    by_triangle = ions.field.potential.reshape(-1, 2 * pair_count(order), 2)
    by_triangle[:-1, : node_count(order), 0] = nodal[ions.space.cells]
    ions.pushes[0]()
    return ions.markers.note(POTENTIAL)


@pytest.mark.parametrize(("points", "largest", "error"), [(4, 1.5, 0.025), (8, 4, 0.01)])
def test_the_ring_average_of_a_plane_wave_is_j0(points, largest, error):
    ions, wavevector = ions_of(points), np.array([0.8, 0.6])
    found = ring_means(ions, 3, np.cos(ions.space.nodes @ wavevector))
    markers = ions.markers.columns()
    centres = np.column_stack([markers["R"], markers["Z"]])
    radius = np.sqrt(2 * markers["mu"] / ions.markers.note(STRENGTH))
    inside = (np.hypot(*(centres - (30 / 0.36, 0)).T) + radius < 29.5) & (radius < largest)
    assert radius[inside].max() > 0.95 * largest
    np.testing.assert_allclose(found[inside], (j0(radius) * np.cos(centres @ wavevector))[inside], atol=error)


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("kernel", ["tuned", "plain"])
def test_the_deposit_is_the_transpose_of_the_gather(order, kernel):
    """So the work of the markers is the field's gain."""
    ions, random = ions_of(5, order, kernel, spacing=5), np.random.default_rng(0)
    weights = ions.markers.state[WEIGHT, :2001] = random.normal(size=2001)
    nodal = random.normal(size=len(ions.space.nodes))
    ions.deposit_state()
    charge = ions.field.charge.reshape(-1, 2 * pair_count(order), 2)[:-1, : node_count(order), 0].copy()
    expected = weights @ ring_means(ions, order, nodal)
    assert np.sum(charge * nodal[ions.space.cells]) == pytest.approx(
        expected, abs=1e-12 * np.linalg.norm(weights)
    )
