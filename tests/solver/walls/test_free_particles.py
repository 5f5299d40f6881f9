"""Particles too few to have a field, against geometry and kinetic theory."""

import numpy as np
import pytest
from scipy import constants as si
from scipy import stats

from support import MC, N0, WP, box, electrons, particles, simulate
from wall_support import total, walled

THIN = "1e-20 * n0"
FEEBLE = "1e-20 * q_e * n0 * c"


def velocity(found):
    u = found["p"] / MC
    return si.c * u / np.sqrt(1 + (u**2).sum(axis=0))


def free(cells, walls, model, dt, **keys):
    deck = walled(cells, walls, model, species={"e": keys})
    deck["time"]["dt"] = f"{dt} / wp"
    return deck


@pytest.mark.parametrize(
    ("cells", "model", "dt"),
    [
        ([7], "electromagnetic", 0.19),
        ([7], "electrostatic", 1.3),
        pytest.param([5, 4], "electromagnetic", 0.15, marks=pytest.mark.validation),
        pytest.param([5, 4], "electrostatic", 0.7, marks=pytest.mark.validation),
    ],
    ids=str,
)
def test_reflection_folds_a_straight_line(cells, model, dt):
    walls = {"kind": "conductor", "particles": "reflect"}
    deck = free(cells, walls, model, dt, **electrons(density=THIN, temperature="mc2", per_cell=30))
    simulation = simulate(deck, "cpu")
    start, (lower, size) = particles(simulation, "e"), (each[:, None] for each in box(deck))
    simulation.step(50)
    end = particles(simulation, "e")
    phase = ((start["x"] + velocity(start)[: len(cells)] * simulation.time - lower) / size) % 2
    np.testing.assert_allclose((end["x"] - lower) / size, np.minimum(phase, 2 - phase), atol=1e-11)
    start["p"][: len(cells)] *= np.where(phase < 1, 1, -1)
    np.testing.assert_allclose(end["p"], start["p"], atol=1e-12 * MC)


@pytest.mark.parametrize(("model", "dt"), [("electromagnetic", 0.19), ("electrostatic", 1.3)])
def test_each_wall_books_what_reaches_it(model, dt):
    deck = free([40], "conductor", model, dt, **electrons(density=THIN, temperature="mc2", per_cell=30))
    simulation = simulate(deck, "cpu")
    start, (lower, size) = particles(simulation, "e"), box(deck)
    simulation.step(round(5 / dt))
    row, place = (
        simulation.diagnostics(),
        (start["x"][0] + velocity(start)[0] * simulation.time - lower) / size,
    )
    energy = si.c * (np.hypot(MC, np.linalg.norm(start["p"], axis=0)) - MC) * start["weight"]
    for wall, gone in (("x_lower", place < 0), ("x_upper", place > 1)):
        assert row[f"e_lost_count_{wall}"] == gone.sum() > 50
        assert row[f"e_lost_charge_{wall}"] / (-si.e * start["weight"][gone].sum()) == pytest.approx(1)
        assert row[f"e_lost_energy_{wall}"] / energy[gone].sum() == pytest.approx(1)
    np.testing.assert_array_equal(particles(simulation, "e")["id"], start["id"][(place >= 0) & (place <= 1)])


@pytest.mark.parametrize(("theta", "dt"), [(1e-4, 30), (1, 0.7)])
def test_thermal_walls_bring_a_gas_to_their_temperature(theta, dt):
    """Only emission in proportion to speed, and in mid-step, leaves it even and isotropic."""
    walls = {"kind": "conductor", "particles": "thermal", "temperature": f"{theta} * mc2"}
    beam = electrons(density=THIN, drift=[f"{min(theta**0.5, 0.5)} * c", 0, 0], per_cell=2000)
    deck = free([12], walls, "electrostatic", dt, **beam)
    simulation = simulate(deck, "cpu", steps=600)
    found, (lower, size) = particles(simulation, "e"), box(deck)
    assert found["id"].size == 24000
    assert stats.kstest((found["x"][0] - lower) / size, "uniform").pvalue > 1e-3
    # The pressure of an ideal gas is n T, at any temperature.
    pressure = (found["p"] * velocity(found)).mean(axis=1) / (MC * si.c)
    np.testing.assert_allclose(pressure, theta, rtol=0.03)


@pytest.mark.parametrize("mach", [0, 0.7, 20])
def test_injection_draws_from_the_flux_of_a_drifting_maxwellian(mach):
    thermal = 1e-4 * si.c
    inject = {"wall": "x_upper", "current_density": FEEBLE, "per_step": 4000, "temperature": "1e-8 * mc2"}
    inject["drift"] = [-mach * thermal, 3 * thermal, 0]
    deck = free([8], "conductor", "electrostatic", 10, particle="electron", inject=inject)
    simulation = simulate(deck, "cpu", steps=5)
    found = particles(simulation, "e")
    vx, vy, vz = velocity(found) / thermal

    def flux_below(v):
        return mach * stats.norm.cdf(v - mach) - stats.norm.pdf(v - mach)

    def share_below(v):
        return (flux_below(v) - flux_below(0)) / (mach - flux_below(0))

    ages = (sum(box(deck)) - found["x"][0]) / (-vx * thermal) / simulation.time
    for sample, law in ((-vx, share_below), (vy - 3, "norm"), (vz, "norm")):
        assert stats.kstest(sample, law).pvalue > 1e-3
    assert stats.kstest(ages, "uniform").statistic < 1e-4, "the current is steady within a step"
    assert found["weight"].sum() / (1e-20 * N0 * si.c * simulation.time) == pytest.approx(1)


@pytest.mark.parametrize("per_step", [0.25, 2.5])
def test_a_current_follows_its_formula_at_any_rate(per_step):
    inject = {"wall": "x_lower", "current_density": f"{FEEBLE} * (wp * t < 2)", "per_step": per_step}
    deck = free([40], "conductor", "electromagnetic", 0.1, particle="proton", inject=inject)
    row = simulate(deck, "cpu", steps=30).diagnostics()
    assert row["e_count"] == total(row, "e_injected_count") == 20 * per_step
    assert row["e_injected_charge_x_lower"] / (1e-20 * si.e * N0 * si.c * 2 / WP) == pytest.approx(1)


@pytest.mark.validation
def test_a_beam_has_its_profile_along_the_wall():
    inject = {"wall": "y_upper", "per_step": 3, "drift": [0, "-0.5 * c", 0]}
    inject["current_density"] = f"{FEEBLE} * max(x / skin, 0)"
    deck = free(
        [20, 9], ["periodic", "conductor"], "electromagnetic", 0.1, particle="electron", inject=inject
    )
    deck["grid"]["lower"][0], deck["grid"]["upper"][0] = "-1 * skin", "3 * skin"
    simulation = simulate(deck, "cpu", steps=10)
    found, skin = particles(simulation, "e"), si.c / WP
    edges = np.linspace(-1, 3, 21)
    weights = np.histogram(found["x"][0] / skin, edges, weights=found["weight"])[0]
    expected = 1e-20 * N0 * si.c * simulation.time * skin * np.diff(edges.clip(0) ** 2 / 2)
    np.testing.assert_allclose(weights, expected, rtol=1e-12, atol=1e-12 * expected.max())
    assert found["id"].size == 15 * 3 * 10
