"""Walls at a potential, image charges and open space, through whole decks."""

import numpy as np
import pytest
from scipy import constants as si

import motes
from motes.deck.errors import InputError

from support import particles, simulate

GAP = 0.01


def conductor(potential, **keys):
    return {"kind": "conductor", "potential": potential, **keys}


def chamber(cells, walls, dt=1e-11, **sections):
    grid = {"cells": cells, "size": [GAP] * len(cells), "boundaries": walls}
    return {"model": "electrostatic", "grid": grid, "time": {"steps": 100, "dt": dt}, **sections}


def cloud(density, **keys):
    return {
        "electrons": {"particle": "electron", "density": density, "per_cell": 4, "loading": "regular", **keys}
    }


def test_a_capacitor_follows_its_supplies_and_stores_their_work(device):
    simulation = simulate(
        chamber([16], [[conductor("-3 V"), conductor("(5 V) * sin(t / (0.1 ns))")]]), device
    )
    first = simulation.diagnostics()
    simulation.step(12)
    volts, phi, row = 3 + 5 * np.sin(1.2), simulation.field("phi"), simulation.diagnostics()
    np.testing.assert_allclose(phi.values, -3 + volts * phi.coordinates[0] / GAP, rtol=0, atol=1e-12)
    np.testing.assert_allclose(simulation.field("Ex").values, -volts / GAP, rtol=1e-12)
    assert row["electric_energy"] == pytest.approx(si.epsilon_0 / GAP * volts**2 / 2, rel=1e-12, abs=0)
    assert row["electrode_work"] == pytest.approx(
        row["electric_energy"] - first["electric_energy"], rel=1e-12, abs=0
    )


def test_an_empty_gap_whose_voltage_passes_zero_has_no_energy_error():
    simulation, errors = (
        simulate(chamber([16], [["conductor", conductor("(5 V) * sin(pi * t / (70 ps))")]]), "cpu"),
        [],
    )
    for _ in range(100):
        errors.append(simulation.diagnostics()["energy_error"])
        simulation.step()
    assert np.abs(errors).max() < 1e-12


def test_a_lid_on_a_grounded_trough_gives_the_textbook_series():
    def error(cells):
        deck = chamber([cells, cells], {"x": "conductor", "y": ["conductor", conductor("2 V")]})
        phi = simulate(deck, "cpu").field("phi")
        x, y = (np.pi * each[:: cells // 4][1:] / GAP for each in phi.coordinates)
        exact = sum(
            8 / (np.pi * n) * np.outer(np.sin(n * x), np.sinh(n * y)) / np.sinh(n * np.pi)
            for n in range(1, 99, 2)
        )
        return np.abs(phi.values[:: cells // 4, :: cells // 4][1:, 1:] - exact).max()

    assert error(32) < 2e-3
    assert error(16) / error(32) == pytest.approx(4, rel=0.1)


def test_walls_at_one_potential_make_no_field():
    simulation = simulate(chamber([6, 5], conductor("7 V")), "cpu")
    np.testing.assert_allclose(simulation.field("phi").values, 7, rtol=1e-13)
    assert simulation.diagnostics()["electric_energy"] < 1e-24 * si.epsilon_0 * 7**2


def test_plates_go_on_into_open_space():
    phi = simulate(chamber([8, 6], {"x": ["conductor", conductor("4 V")], "y": "open"}), "cpu").field("phi")
    np.testing.assert_allclose(
        phi.values.T, np.tile(4 * phi.coordinates[0] / GAP, (6, 1)), rtol=0, atol=1e-12
    )


@pytest.mark.parametrize(
    ("walls", "shape"),
    [
        ("conductor", lambda s: s * (1 - s) / 2),
        ([["conductor", "insulating"]], lambda s: s * (2 - s) / 2),
        ([["insulating", conductor(0)]], lambda s: (1 - s**2) / 2),
        ([["conductor", "open"]], lambda s: s * (2 - s) / 2),
    ],
    ids=["conductors", "insulator above", "insulator below", "open"],
)
def test_a_slab_of_charge_has_a_parabola(device, walls, shape):
    simulation = simulate(chamber([64], walls, species=cloud("1e12 m^-3")), device)
    phi, scale = simulation.field("phi"), -si.e * 1e12 * GAP**2 / si.epsilon_0
    np.testing.assert_allclose(phi.values / scale, shape(phi.coordinates[0] / GAP), rtol=0, atol=64**-2)
    assert simulation.diagnostics()["gauss_error"] < 1e-11


def test_a_disc_of_charge_in_open_space_expands_as_gauss_says():
    """Each ring keeps the charge within it, so the disc stays uniform, and R'' = wp² R0² / 2R."""
    from scipy.integrate import solve_ivp

    density = "(1e12 m^-3) * ((x - (5 mm))**2 + (y - (4.5 mm))**2 < (2 mm)**2)"
    frequency = (1e12 * si.e**2 / (si.epsilon_0 * si.m_e)) ** 0.5
    simulation = simulate(chamber([48, 48], "open", 0.04 / frequency, species=cloud(density)), "cpu")
    radius, first = particles(simulation, "electrons")["x"].std(axis=1), simulation.diagnostics()
    simulation.step(50)
    growth = solve_ivp(lambda _, s: [s[1], 0.5 / s[0]], (0, 2), [1, 0], rtol=1e-9).y[0, -1]
    assert particles(simulation, "electrons")["x"].std(axis=1) / radius == pytest.approx(growth, rel=5e-3)
    last = simulation.diagnostics()
    assert last["kinetic_energy"] == pytest.approx(
        first["electric_energy"] - last["electric_energy"], rel=1e-3, abs=0
    )


def test_asking_twice_gives_the_same_energy_of_open_space():
    simulation = simulate(chamber([16], [["conductor", "open"]], species=cloud("1e12 m^-3")), "cpu", steps=3)
    assert simulation.diagnostics() == simulation.diagnostics()


def test_the_electrodes_pay_for_what_the_plasma_gains(device):
    walls = [[conductor("-20 V"), conductor("(30 V) * sin(t / (0.4 ns)) - (20 V)")]]
    species = cloud("(1e14 m^-3) * (abs(x - (4 mm)) < (1 mm))")
    simulation = simulate(chamber([64], walls, species=species), device)
    first = simulation.diagnostics()
    simulation.step(130)
    last = simulation.diagnostics()
    assert last["electrons_count"] == first["electrons_count"]
    gained = last["total_energy"] - first["total_energy"]
    assert gained > first["total_energy"] / 10
    assert last["electrode_work"] == pytest.approx(gained, rel=1e-3, abs=0)


@pytest.mark.parametrize(
    ("deck", "message"),
    [
        (chamber([8], "periodic", species=cloud("1e12 m^-3")), "a periodic box has no field.*Set background"),
        (chamber([8], "insulating", species=cloud("1e12 m^-3")), "no conducting or open wall has no field"),
        (
            chamber([8], conductor("(1 V) * log(1 - t / (0.5 ns))")),
            "x_lower is not finite at t = 5(.1)?e-10 s",
        ),
        (
            chamber([8, 8], [conductor("1 V"), ["conductor", "open"]]),
            "must be grounded if another wall is open",
        ),
        (chamber([8], "open", fields={"initial": {"B": [0, 0, 1]}}), "fields.initial.B: .*fields.external"),
        (chamber([8], "open", output={"snapshots": {"fields": ["J"]}}), "phi"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_has_no_solution_is_refused(deck, message):
    with pytest.raises(InputError, match=message):
        motes.Simulation(deck, device="cpu")


def test_even_a_small_net_charge_is_refused_where_it_is_certain():
    species = cloud("1e12 m^-3") | {"ions": {"particle": "proton", "density": "1.001e12 m^-3", "per_cell": 1}}
    with pytest.raises(InputError, match=r"0\.04998% of their charge"):
        motes.Simulation(chamber([8], "periodic", species=species), device="cpu")


def test_a_field_that_the_model_lacks_is_refused():
    with pytest.raises(InputError, match=r"The electrostatic model has no J\. It has E, rho, phi"):
        simulate(chamber([8], "open"), "cpu").field("Jx")
