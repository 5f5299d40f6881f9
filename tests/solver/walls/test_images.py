"""A wall against a periodic box of twice the length, which holds the images as real particles."""

import numpy as np
import pytest

from support import assert_agree, electrons, particles, plasma, simulate, vector

CELLS = 12
DENSITY = "n0 * (1.5 + cos(1.3 * x / skin))"


def sheet(side, **keys):
    """On one side of x = 0, with a flow that has the symmetry of a mirror at x = 0."""
    drift = ["-0.3 * c * sin(2 * x / skin)", "0.5 * c * cos(x / skin)", "0.2 * c"]
    density = f"{DENSITY} * ({side} * x > 0)"
    return electrons(density=density, drift=drift, per_cell=8, loading="regular", **keys)


@pytest.mark.parametrize("passes", [0, 4])
@pytest.mark.parametrize(
    ("model", "wall", "image"),
    [
        ("electromagnetic", "conductor", "positron"),
        ("electrostatic", "conductor", "positron"),
        ("electrostatic", {"kind": "insulating", "particles": "reflect"}, "electron"),
    ],
)
def test_a_wall_acts_as_the_images_of_the_particles_would(model, wall, image, passes):
    """Until a conductor absorbs one: in the doubled box, it would pass through its image."""
    shared = {"model": model, "numerics": {"filter_passes": passes}}
    bounded = plasma([CELLS], species={"e": sheet(1)}, **shared)
    bounded["grid"]["boundaries"] = wall
    species = {"e": sheet(1), "images": sheet(-1, particle=image)}
    doubled = plasma([2 * CELLS], lower=-0.2 * CELLS, species=species, **shared)
    for deck in (bounded, doubled):
        deck["time"]["dt"] = "0.1 / wp" if image == "electron" else "0.001 / wp"
    found, expected = (simulate(deck, "cpu", 30) for deck in (bounded, doubled))
    assert found.diagnostics().get("lost_energy") == 0

    for name in "EB" if model == "electromagnetic" else "E":
        assert_agree({name: vector(found, name)}, {name: vector(expected, name)[:, CELLS:]}, 1e-9)
    rho, whole = found.field("rho").values, expected.field("rho").values[CELLS:]
    first = int(image == "positron")  # a conductor's own node holds the charge that its images cancel
    assert_agree({"rho": rho[first:]}, {"rho": whole[first:]}, 1e-9)
    if image == "positron":
        assert_agree({"p": particles(found, "e")["p"]}, {"p": particles(expected, "e")["p"]}, 1e-12)
    else:
        assert (particles(expected, "e")["x"] < 0).any(), "some were reflected"
    for name in ("electric_energy", "kinetic_energy"):
        np.testing.assert_allclose(2 * found.diagnostics()[name], expected.diagnostics()[name], rtol=1e-9)
