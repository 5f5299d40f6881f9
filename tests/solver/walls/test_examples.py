"""The diode and the sheath against their theory."""

import numpy as np
import pytest
from scipy import constants as si
from scipy import integrate, special

import motes

from support import ROOT
from wall_support import imbalance

CHILD_LANGMUIR = 4 / 9 * si.epsilon_0 * (2 * si.e / si.m_e) ** 0.5 * 1e3**1.5 / 0.01**2


def run(name, folder, *overrides):
    return motes.run(ROOT / f"inputs/{name}.yaml", folder, overrides=overrides, device="cpu", threads=1)


def late_current(history, column):
    """Over the second half of the run."""
    charge, time = (history[name][[len(history["time"]) // 2, -1]] for name in (column, "time"))
    return np.diff(charge)[0] / np.diff(time)[0]


def late_potential(result):
    return np.mean(
        [result.field("phi", step).values for step in result.steps[len(result.steps) // 2 :]], axis=0
    )


@pytest.mark.parametrize("end", ["8 ns", pytest.param("20 ns", marks=pytest.mark.validation)])
def test_a_diode_below_the_limit_passes_its_current(end, tmp_path):
    history = run("diode", tmp_path, f"time.end={end}").history
    assert -late_current(history, "electrons_lost_charge_x_upper") == pytest.approx(664.25, rel=0.01)
    assert imbalance(history) < 1e-3
    # Each arrives with the gap's voltage, and the 2 T of a thermal flux.
    volts = -history["electrons_lost_energy_x_upper"][-1] / history["electrons_lost_charge_x_upper"][-1]
    assert volts == pytest.approx(1002, rel=0.01)


@pytest.mark.validation
def test_a_diode_fed_at_twice_the_limit_passes_the_limit(tmp_path):
    fed = f"species.electrons.inject.current_density={2 * CHILD_LANGMUIR}"
    result = run("diode", tmp_path, fed, "output.snapshots={interval: 1 ns, species: []}")
    passed = -late_current(result.history, "electrons_lost_charge_x_upper") / CHILD_LANGMUIR
    assert passed == pytest.approx(1.09, rel=0.03)
    assert late_potential(result).min() == pytest.approx(-0.6, abs=0.15)
    assert imbalance(result.history) < 1e-3


@pytest.mark.validation
def test_cold_ions_at_the_limit_have_childs_potential(tmp_path):
    """They start at rest on the wall. The case is WarpX's Pierce diode."""
    ions = {"charge": "q_e", "mass": 39 * si.atomic_mass}
    ions["inject"] = {"wall": "x_lower", "current_density": 38.79, "per_step": 15}
    walls = [["conductor", {"kind": "conductor", "potential": "-93 kV"}]]
    deck = {
        "model": "electrostatic",
        "grid": {"cells": [128], "size": ["8 cm"], "boundaries": walls},
        "time": {"steps": 5000, "dt": 0.4 * 0.08 / 128 / (2 * si.e * 93e3 / ions["mass"]) ** 0.5},
        "species": {"ions": ions},
        "output": {"history": {"every": 50}, "snapshots": {"every": 5000, "species": []}},
    }
    result = motes.run(deck, tmp_path, device="cpu", threads=1)
    phi = result.field("phi")
    assert np.abs(phi.values / -93e3 - (phi.coordinates[0] / 0.08) ** (4 / 3)).max() < 1e-3
    assert result.history["ions_lost_count_x_lower"][-1] == 0, "none is turned back"
    assert imbalance(result.history) < 1e-3


@pytest.mark.validation
def test_a_sheath_floats_at_the_potential_that_balances_its_currents(tmp_path):
    """In units of T and Debye lengths. Electrons beyond the wall's barrier never return."""
    result = run("sheath", tmp_path, "output.snapshots={every: 37, fields: [phi], species: []}")
    potential, mach = late_potential(result) / 10, 1.5
    wall = -np.log((si.m_p / (2 * np.pi * si.m_e)) ** 0.5 / mach)
    # A particle on the wall feels the nodes under its shape, and their images.
    assert 0.75 * potential[0] + 0.25 * potential[1] == pytest.approx(wall, rel=0.03)
    electrons, ions = (
        late_current(result.history, f"{name}_lost_charge_x_lower") for name in ("electrons", "ions")
    )
    assert -electrons == pytest.approx(ions, rel=0.02)
    assert imbalance(result.history) < 1e-3

    def poisson(x, state):
        phi = np.clip(state[0], wall, 0.5)
        electrons = np.exp(phi) * (1 + special.erf(np.sqrt(phi - wall))) / 2
        return np.array([state[1], electrons - (1 - 2 * phi / mach**2) ** -0.5])

    x = np.arange(97) / 4
    guess = wall * np.exp(-x / 3) * np.array([[1], [-1 / 3]])
    theory = integrate.solve_bvp(poisson, lambda a, b: [a[0] - wall, b[0]], x, guess)
    assert theory.success
    # The wall's charge has that shape too. The two act at the deeper of their nodes: 1 - 0.75² cells in.
    np.testing.assert_allclose(potential[2:], theory.sol(x[2:-1] - 7 / 16 / 4)[0], atol=0.02 * -wall)
