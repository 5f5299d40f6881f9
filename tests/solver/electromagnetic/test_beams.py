"""The first fields of a run: those of charges between walls, and of beams."""

import numpy as np
import pytest
from scipy import constants as si
from scipy import special

import motes

from support import N0, SKIN, electrons, on_ranks, plasma, simulate, vector

WIDTH = 0.5  # skin depths


def walled(cells, walls, spacing, **sections):
    deck = plasma(cells, spacing, -np.multiply(cells, spacing) / 2, **sections)
    deck["grid"]["boundaries"] = walls
    return deck


def rod(gamma, direction):
    """In its own frame it is round, if it moves along x or z."""
    beta, squeeze = (1 - gamma**-2) ** 0.5, gamma if direction[0] else 1
    density = f"1e-6 * n0 * exp(-(({squeeze} * x)**2 + y**2) / (2 * ({WIDTH} * skin)**2))"
    drift = [f"{beta * each} * c" for each in direction]
    return electrons(density=density, drift=drift, per_cell=4, loading="regular"), beta, squeeze


def field_of_rod(x, y, squeeze):
    """The boosted field of a Gaussian line charge."""
    r2 = (squeeze * x) ** 2 + y**2 + 1e-60
    line = -si.e * 1e-6 * N0 * (WIDTH * SKIN) ** 2 / (si.epsilon_0 * squeeze)
    strength = line * squeeze * -np.expm1(-r2 / (2 * (WIDTH * SKIN) ** 2)) / r2
    return strength * x, strength * y


@pytest.mark.parametrize(("gamma", "direction"), [(10, (1, 0, 0)), (3, (-1, 0, 0)), (2, (0, 0, 1))], ids=str)
def test_a_beam_in_open_space_starts_with_its_boosted_field(device, gamma, direction):
    beam, beta, squeeze = rod(gamma, direction)
    deck = walled([80, 80], "absorbing", (0.06 / squeeze, 0.06), species={"beam": beam}, background="none")
    simulation, peak = simulate(deck, device), np.abs(field_of_rod(0, 1.6 * WIDTH * SKIN, squeeze)[1])
    for name in ("Ex", "Ey", "Ez", "Bx", "By", "Bz"):
        found = simulation.field(name)
        electric = np.array([*field_of_rod(*np.ix_(*found.coordinates), squeeze), 0 * found.values])
        magnetic = np.cross(beta * np.array(direction), electric, axisb=0, axisc=0)
        expected = (electric if name[0] == "E" else magnetic)["xyz".index(name[1])]
        scale = 1 if name[0] == "E" else si.c
        np.testing.assert_allclose(found.values * scale, expected, rtol=0, atol=5e-3 * peak, err_msg=name)
    assert simulation.diagnostics()["gauss_error"] < 1e-11


def check_bunch(gamma):
    """In its own frame it is a Gaussian ball. It moves along y."""
    beta = (1 - gamma**-2) ** 0.5
    density = f"1e-6 * n0 * exp(-(x**2 + ({gamma} * y)**2 + z**2) / (2 * ({WIDTH} * skin)**2))"
    beam = electrons(density=density, drift=[0, f"{beta} * c", 0], loading="regular")
    deck = walled([40] * 3, "absorbing", (0.1, 0.1 / gamma, 0.1), species={"beam": beam}, background="none")
    deck["grid"]["absorbing_cells"] = 4
    simulation, width = simulate(deck, "cpu"), WIDTH * SKIN
    for name, along, sign in (("Ex", 0, 1), ("Ey", 1, 1), ("Ez", 2, 1), ("Bx", 2, 1), ("Bz", 0, -1)):
        found = simulation.field(name)
        place = np.ix_(*found.coordinates)
        s = np.sqrt(place[0] ** 2 + (gamma * place[1]) ** 2 + place[2] ** 2) / width
        within = special.gammainc(1.5, s**2 / 2) * (np.pi / 2) ** 0.5
        electric = -si.e * 1e-6 * N0 / si.epsilon_0 * within / s**3 * place[along]
        expected = electric if name[0] == "E" else sign * beta / si.c * electric
        np.testing.assert_allclose(found.values, expected, rtol=0, atol=0.02 * expected.max(), err_msg=name)
    assert simulation.diagnostics()["gauss_error"] < 1e-11


@pytest.mark.validation
def test_so_does_a_bunch_in_three_dimensions_on_two_ranks():
    on_ranks(2, check_bunch, 20)


def test_a_beam_carries_its_field_along_without_radiating():
    beam, beta, _ = rod(5, (1, 0, 0))
    deck = walled(
        [96, 48], ["periodic", "conductor"], (0.0125, 0.1), species={"beam": beam}, background="none"
    )
    deck["time"] = {"steps": 1, "dt": 0.5 * 0.0125 * SKIN / (beta * si.c)}
    simulation = simulate(deck, "cpu")
    before = {name: vector(simulation, name) for name in "EB"}
    simulation.step(80)
    for name, field in before.items():
        assert (
            np.abs(vector(simulation, name) - np.roll(field, 40, axis=1)).max() < 0.03 * np.abs(field).max()
        )


@pytest.mark.parametrize(
    "walls", ["conductor", "absorbing", ["periodic", ["conductor", "absorbing"]]], ids=str
)
@pytest.mark.parametrize("background", ["none", "uniform", "matching"])
def test_gauss_holds_from_the_start_beside_walls(walls, background):
    species = {"electrons": electrons(density="n0 * (2 + sin(x / skin + y / skin))", per_cell=2)}
    deck = walled([12, 10], walls, 0.2, species=species, background=background, numerics={"filter_passes": 1})
    row = simulate(deck, "cpu").diagnostics()
    assert row["gauss_error"] < 1e-12
    assert (row["electric_energy"] > 0) == (background != "matching")


def test_a_current_in_neutral_plasma_is_no_beam():
    beam, _, _ = rod(2, (0, 0, 1))
    ions = beam | {"particle": "proton", "drift": [0, 0, 0]}
    deck = walled([20, 20], "conductor", 0.2, species={"electrons": beam, "ions": ions}, background="none")
    assert simulate(deck, "cpu").diagnostics()["magnetic_energy"] == 0


def test_a_fast_oblique_beam_is_warned_of():
    deck = walled([20, 20], "absorbing", 0.2, species={"beam": rod(2, (0.6, 0.8, 0))[0]}, background="none")
    with pytest.warns(UserWarning, match="species.beam.drift: runs obliquely"):
        motes.Simulation(deck, device="cpu")
