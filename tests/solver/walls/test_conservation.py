"""Charge, number and energy beside walls."""

import numpy as np
import pytest

from support import box, electrons, history_of, particles, simulate
from wall_support import HOT, THERMAL, busy, imbalance, total, walled

slow = pytest.mark.validation


@pytest.mark.parametrize(
    ("cells", "numerics", "device_name"),
    [
        ([37], {}, "cpu"),
        ([4], {"filter_passes": 5}, "cpu"),
        pytest.param([18, 5], {"filter_passes": 4}, "cpu", marks=slow),
        pytest.param([18, 5], {"shape": 1}, "cpu", marks=slow),
        pytest.param([18, 5], {"shape": 3, "filter_passes": 1}, "cpu", marks=slow),
        pytest.param([18, 5], {"precision": "single"}, "cpu", marks=slow),
        pytest.param([18, 5], {"filter_passes": 1}, "emulated", marks=slow),
        pytest.param([5, 4, 9], {"filter_passes": 1}, "cpu", marks=slow),
    ],
    ids=str,
)
def test_gauss_law_holds_and_every_particle_is_counted(cells, numerics, device_name):
    deck = busy(cells, **numerics)
    simulation = simulate(deck, device_name)
    history = history_of(simulation, 60, every=10)
    assert history["gauss_error"].max() < (1e-4 if "precision" in numerics else 1e-12)
    lower, size = box(deck)
    for name in deck["species"]:
        count, lost = history[f"{name}_count"], total(history, f"{name}_lost_count")
        assert lost[-1] > 0
        np.testing.assert_array_equal(count, count[0] + total(history, f"{name}_injected_count") - lost)
        found = particles(simulation, name)
        assert np.unique(found["id"]).size == count[-1]
        assert ((lower <= found["x"].T) & (lower + size > found["x"].T)).all()


@pytest.mark.parametrize(
    ("model", "walls"),
    [
        ("electromagnetic", "conductor"),
        ("electromagnetic", {"kind": "conductor", **THERMAL}),
        ("electromagnetic", {"kind": "conductor", "particles": "reflect"}),
        ("electrostatic", [[{"kind": "conductor", "potential": "(2e5 V) * sin(wp * t)"}, "conductor"]]),
        ("electrostatic", [[{"kind": "conductor", "potential": "1e5 V"}, "insulating"]]),
        ("electrostatic", "insulating"),
        ("electrostatic", {"kind": "insulating", **THERMAL}),
        ("electrostatic", [["conductor", "open"]]),
        ("electrostatic", [[{"kind": "conductor", "potential": "(2e5 V) * sin(wp * t)"}, "open"]]),
        ("electrostatic", "open"),
    ],
    ids=str,
)
def test_the_energy_accounts_balance(model, walls):
    inject = {"wall": "x_upper", "current_density": "0.05 * q_e * n0 * c", "per_step": 20}
    deck = walled([40], walls, model, species={"e": electrons(**HOT, per_cell=400, inject=inject)})
    deck["time"]["cfl"] = 0.25
    history = history_of(simulate(deck, "cpu"), 400, every=20)
    assert history["injected_energy"][-1] > 0.1 * history["total_energy"][0]
    assert imbalance(history) < 0.003
    assert 0 < np.abs(history["energy_error"]).max() < 0.003


@slow
@pytest.mark.parametrize("sides", ["open", "insulating", ["open", "insulating"]], ids=str)
def test_the_accounts_balance_between_plates_with_sides(sides):
    plates = [{"kind": "conductor", "potential": "(1e6 V) * sin(wp * t)"}, {"kind": "conductor", **THERMAL}]
    inject = {"wall": "y_upper", "current_density": "0.05 * q_e * n0 * c", "per_step": 2}
    species = {"e": electrons(**HOT, per_cell=40, inject=inject)}
    deck = walled([20, 12], [plates, sides], "electrostatic", species=species)
    deck["time"]["cfl"] = 0.25
    history = history_of(simulate(deck, "cpu"), 400, every=20)
    assert np.abs(history["electrode_work"]).max() > 0.03 * history["total_energy"].max()
    assert imbalance(history) < 0.003


def test_an_insulator_keeps_the_charge_that_hits_it():
    deck = walled([40], "insulating", "electrostatic", species={"e": electrons(**HOT, per_cell=50)})
    simulation = simulate(deck, "cpu", steps=60)
    row, field = simulation.diagnostics(), simulation.field("Ex")
    inside = particles(simulation, "e")
    assert row["e_lost_charge_x_lower"] < 0
    assert row["gauss_error"] < 1e-12, "a closed box has no field for a net charge"
    assert field.values[2] < 0 < field.values[-3], "both walls repel electrons"
    assert inside["id"].size == 2000 - total(row, "e_lost_count")
