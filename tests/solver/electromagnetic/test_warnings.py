"""What would otherwise be quietly wrong."""

import re

import pytest

import motes
from motes.deck.load import load_deck
from motes.deck.source import read_source
from motes.solver.assembly import make_plan

from support import ROOT, electrons, plasma


def warnings_of(deck):
    return " ".join(make_plan(load_deck(deck), 1).warnings)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("sin(60 * wp * t)", "along t"),
        ("sin(8 * x / skin) * exp(-(x / skin - 6)**2)", "along x"),
        ("sin(3 * wp * t - 3 * x / skin)", ""),
        ("(wp * t > 2) * (x > 3.1 * skin)", ""),
        ("sqrt(x / skin)", ""),
    ],
)
def test_a_field_that_the_grid_or_the_step_cannot_follow(formula, words):
    found = warnings_of(
        plasma([64], fields={"external": {"E": [0, f"E0 * {formula}", 0]}}, time={"steps": 50})
    )
    assert f"fields.external.E varies {words}" in found if words else not found


@pytest.mark.parametrize(("cfl", "count"), [(1, 1), (0.95, 0)])
def test_a_run_that_blows_up_says_so_once_even_after_a_resume(tmp_path, cfl, count):
    species = {"e": electrons(temperature="0.02 * mc2", per_cell=16)}
    deck = plasma([64], species=species, time={"steps": 5, "cfl": cfl}, output={"checkpoints": {}})
    motes.run(deck, tmp_path, device="cpu")
    energy = motes.resume(tmp_path, overrides=["time.steps=400"], device="cpu").history["total_energy"]
    assert (energy[-1] > 2 * energy[0]) == bool(count)
    assert (tmp_path / "log.txt").read_text().count("total_energy should be constant") == count


@pytest.mark.parametrize(
    ("charge", "mass", "words"),
    [("1e200 C", "m_e", "charge: is too large"), ("q_e", "1e-200 kg", "mass: is too small")],
)
def test_an_absurd_particle_is_refused(charge, mass, words):
    with pytest.raises(motes.InputError, match=words):
        warnings_of(
            plasma([8], species={"odd": {"charge": charge, "mass": mass, "density": 1, "per_cell": 1}})
        )


def static(spacing=0.2, dt=0.1, boundaries="periodic", **species):
    deck = plasma([64], spacing, model="electrostatic", species={"e": electrons(**species)})
    deck["grid"]["boundaries"] = boundaries
    return deck | {"time": {"steps": 10, "dt": f"{dt} / wp"}}


def beam(current):
    """At 0.01 c, a current of 1 has the density n0."""
    inject = {"wall": "x_lower", "current_density": f"{current} * q_e * n0 * 0.01 * c", "per_step": 1}
    return static(0.0011, 0.1, "conductor", density=0, per_cell=0, drift=["0.01 * c", 0, 0], inject=inject)


GAP = [[{"kind": "conductor"}, {"kind": "conductor", "potential": "0.02 * mc2 / q_e"}]]
RAMP = {"external": {"B": [0, 0, "20 * B0 * wp * t"]}}


@pytest.mark.parametrize(
    ("deck", "words", "remedy"),
    [
        (static(dt=0.8), "wp dt is 0.8", r"(time.dt) below (\S+ s)"),
        (static(temperature="0.0025 * mc2"), "a cell is 4 Debye", r"(grid.cells) to at least (\[86\])"),
        (static(0.002, drift=["0.05 * c", 0, 0]), "cross about 2.5 cells", r"(time.dt) below (\S+ s)"),
        (static(0.01, boundaries=GAP), "2 cells in a step if they fall through", r"(time.dt) below (\S+ s)"),
        (static() | {"fields": RAMP}, "gyrate by 2 radians", r"(time.dt) below (\S+ s)"),
        (beam(64), "wp dt is 0.8", r"(time.dt) below (\S+ s)"),
    ],
)
def test_following_a_warnings_advice_ends_it(deck, words, remedy):
    [warning] = make_plan(load_deck(deck), 1).warnings
    assert words in warning
    assert not make_plan(load_deck(deck, ["=".join(re.search(remedy, warning).groups())]), 1).warnings


@pytest.mark.parametrize(("frequency", "count"), [(20, 1), (5, 0)])
def test_a_supply_or_a_source_that_the_step_cannot_follow(frequency, count):
    wave = f"sin({frequency} * wp * t)"
    supplied = static(boundaries={"kind": "conductor", "potential": f"(1 V) * {wave}"})
    fed = beam(f"(1 + {wave})")
    assert warnings_of(supplied).count("the potential of the wall x_lower varies along t") == count
    assert warnings_of(fed).count("inject.current_density varies along t") == count


@pytest.mark.parametrize(
    ("phase", "axes"),
    [("c * t / (9 * dx)", ["x"]), ("c * t / (11 * dx)", []), ("c * t / (20 * dx) - y / (9 * dx)", ["y"])],
)
def test_a_laser_formula_that_the_grid_cannot_follow(phase, axes):
    wave = f"E0 * exp(-(wp * t - 20)**2 / 25) * sin(2 * pi * ({phase.replace('dx', '0.2 * skin')}))"
    deck = plasma(
        [16, 16], 0.2, time={"end": "400 / wp"}, lasers={"l": {"wall": "x_lower", "E": [0, 0, wave]}}
    )
    deck["grid"]["boundaries"] = "absorbing"
    assert re.findall(r"lasers.l spans fewer than about 10 cells along (.)", warnings_of(deck)) == axes


EXAMPLES = [path.name for path in sorted(ROOT.glob("inputs/*.yaml")) if "model: electro" in path.read_text()]


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_draw_no_warning(name):
    assert not warnings_of(read_source(ROOT / "inputs" / name))
