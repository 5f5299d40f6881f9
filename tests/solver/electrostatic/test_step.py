"""The electrostatic step against an independent one, in every form that it has."""

import numpy as np
import pytest
from scipy import constants as si

from motes.solver.model import SimulationError

from support import (
    MC,
    SKIN,
    WP,
    assert_agree,
    b_spline,
    box,
    charge_and_mass,
    deposited,
    electrons,
    on_nodes,
    particles,
    plasma,
    simulate,
    smoothed,
    vector,
    wrapped,
)

CELLS = {1: [70], 2: [19, 2], 3: [6, 9, 5]}


def hot(cells, cells_per_step=3.5, **sections):
    """Light would cross so many cells in a step, and the fastest particles nearly do."""
    species = {
        "electrons": electrons(density="n0 * (1 + 0.5 * sin(30 * x / skin))", temperature="mc2", per_cell=3),
        "ions": {
            "charge": "2 * q_e",
            "mass": "7 * m_e",
            "density": "n0 / 3",
            "temperature": "mc2",
            "per_cell": 1,
        },
    }
    time = {"steps": 1, "dt": cells_per_step * 0.05 / WP}
    keys = {"model": "electrostatic", "species": species, "time": time, "background": "uniform"}
    return plasma(cells, (0.05, 0.06, 0.07), (-1.3, 0.4, 7.0), **keys | sections)


def shapes(deck, x, order, lower_along=None):
    lower, size = box(deck)
    return [
        on_nodes(lambda d, half=axis == lower_along: b_spline(order - half, d - half / 2), along, count)
        for axis, count in enumerate(deck["grid"]["cells"])
        for along in [(x[axis] - lower[axis]) / size[axis] * count]
    ]


def expected_fields(deck, species, order, passes):
    cells = np.array(deck["grid"]["cells"])
    spacing = box(deck)[1] / cells
    rho = sum(
        deposited(charge_and_mass(deck["species"][name])[0] * each["weight"], shapes(deck, each["x"], order))
        for name, each in species.items()
    )
    rho = smoothed(rho - rho.mean(), passes) / spacing.prod()
    waves = np.ix_(*(np.fft.fftfreq(count) for count in cells))
    squared = sum((2 * np.sin(np.pi * k) / step) ** 2 for k, step in zip(waves, spacing, strict=True))
    phi = np.fft.ifftn(np.fft.fftn(rho) / np.where(squared, squared, np.inf)).real / si.epsilon_0
    field = np.zeros((3, *cells))
    for axis, step in enumerate(spacing):
        field[axis] = (phi - np.roll(phi, -1, axis)) / step
    return {"rho": rho, "phi": phi, "E": field}


def fields_of(simulation):
    return {"E": vector(simulation, "E")} | {name: simulation.field(name).values for name in ("rho", "phi")}


def check_step(device, dimensions, order=2, passes=0, tolerance=1e-11, **numerics):
    deck = hot(CELLS[dimensions], numerics={"shape": order, "filter_passes": passes, **numerics})
    simulation, dt = simulate(deck, device, steps=2), deck["time"]["dt"]
    before, field = {name: particles(simulation, name) for name in deck["species"]}, vector(simulation, "E")
    simulation.step()
    after = {name: particles(simulation, name) for name in deck["species"]}
    for name, old in before.items():
        (charge, mass), new, axes = charge_and_mass(deck["species"][name]), after[name], "ijk"[:dimensions]
        gather = f"{axes},{','.join('p' + axis for axis in axes)}->p"
        felt = np.array(
            [np.einsum(gather, field[axis], *shapes(deck, old["x"], order, axis)) for axis in range(3)]
        )
        assert np.abs(charge * felt * dt).max() > 1e-3 * MC
        np.testing.assert_array_equal(new["id"], old["id"])
        np.testing.assert_allclose(new["p"], old["p"] + charge * felt * dt, rtol=0, atol=30 * tolerance * MC)
        velocity = new["p"] / np.sqrt(mass**2 + (new["p"] ** 2).sum(axis=0) / si.c**2)
        assert (
            np.abs(wrapped(new["x"] - old["x"] - velocity[:dimensions] * dt, deck)).max() < tolerance * SKIN
        )
    assert_agree(fields_of(simulation), expected_fields(deck, after, order, passes), 30 * tolerance)
    assert simulation.diagnostics()["gauss_error"] < 30 * tolerance


def test_a_step_is_that_of_an_independent_implementation(device):
    check_step(device, 1)


def test_an_axis_may_be_shorter_than_a_step():
    check_step("cpu", 2, passes=2)


@pytest.mark.validation
@pytest.mark.parametrize(
    ("dimensions", "options"),
    [
        (3, {"order": 1}),
        (2, {"order": 3, "kernel": "plain"}),
        (1, {"precision": "single", "tolerance": 1e-6}),
    ],
    ids=["3D", "plain", "single"],
)
def test_other_forms_of_the_step(device, dimensions, options):
    check_step(device, dimensions, **options)


def test_a_particle_that_goes_too_far_stops_the_run(device):
    species = {"electrons": electrons(density="1e-9 * n0", drift=["-0.5 * c", 0, 0], loading="regular")}
    deck = hot([70], 2 * 63.9, species=species)
    simulation = simulate(deck, device)
    start = particles(simulation, "electrons")["x"]
    simulation.step()
    moved = particles(simulation, "electrons")["x"] - start
    assert np.abs(wrapped(moved + 63.9 * 0.05 * SKIN, deck)).max() < 1e-9 * SKIN
    with pytest.raises(
        SimulationError, match=r"species electrons near x = .* 64 cells or more.*Lower time.dt"
    ):
        simulate(hot([70], 2 * 64.1, species=species), device, steps=1)
