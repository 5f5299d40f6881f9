"""Decks that are refused, decks that draw a warning, and runs that break."""

import re
import warnings

import numpy as np
import pytest
import yaml

import motes
from motes.deck.load import load_deck
from motes.solver.assembly import make_plan

from support import SKIN, WP, electrons, motes_command, plasma, simulate

DECK = """\
model: electromagnetic
grid:
  cells: [12]
  size: [12 um]
time:
  steps: 4
  dt: 3 fs
species:
  electrons:
    particle: electron
    density: 1e23
    temperature: 5 keV
    drift: [0, 0, 0]
    per_cell: 50
background: uniform
fields:
  initial:
    E: [0, 0, 0]
  external:
    B: [0, 0, 0]
numerics:
  precision: double
"""
# Between the centres of two cells, where only the loading of one rank can find it.
HIDDEN = "(10.6 um) < x < (11.4 um)"

# The line's new text, the key that is blamed, and some words of the message.
REFUSED = [
    ("density: 1e23 * cos(x / (1 um))", "species.electrons.density", "must not be negative"),
    ("density: 1e23 * sqrt(x / (1 um) - 3)", "species.electrons.density", "must be finite"),
    (f"density: where({HIDDEN}, -1, 1e23)", "species.electrons.density", "must not be negative"),
    (f"temperature: where({HIDDEN}, -1 eV, 1 eV)", "species.electrons.temperature", "must not be negative"),
    ("drift: [0.8 * c, c * x / (12 um), 0]", "species.electrons.drift", "must be below 1"),
    (f"drift: [0, 0, c * ({HIDDEN})]", "species.electrons.drift", "must be below 1"),
    ("density: 1e70", "species.electrons.density", "too large for double precision"),
    ("dt: 3.34 fs", "time.dt", "Courant"),
    ("background: none", "background", "100.0% of their charge uncancelled"),
    ("E: [0, (1 V) / x, 0]", "fields.initial.E", "must be finite"),
    ("B: [0, 0, (1 T) * sqrt(1 - t / (5 fs))]", "fields.external.B", "must be finite"),
    ("per_cell: 2000000000", "species.electrons.per_cell", "memory"),
]


def changed(folder, text):
    """A deck with one line replaced, and that line's number."""
    lines, key = DECK.splitlines(), text.split(":")[0]
    (number,) = (number for number, line in enumerate(lines) if line.strip().startswith(f"{key}:"))
    lines[number] = lines[number].split(key)[0] + text
    if key == "per_cell":
        lines[2:4] = ["  cells: [12000]", "  size: [12 mm]"]
    (folder / "bad.yaml").write_text("\n".join(lines))
    return folder / "bad.yaml", number + 1


@pytest.mark.parametrize(("text", "key", "words"), REFUSED)
def test_a_bad_deck_is_refused_by_file_line_and_key(device, tmp_path, text, key, words):
    deck, line = changed(tmp_path, text)
    with pytest.raises(motes.InputError, match=re.escape(f"bad.yaml, line {line}: {key}: ") + f".*{words}"):
        motes.run(deck, tmp_path / "run", device=device)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"density: where({HIDDEN}, -1, 1e23)", "species.electrons.density: must not be negative"),
        ("cells: [5]", "grid.cells: 5 cells can take at most 2 ranks, not 3"),
    ],
)
def test_several_ranks_give_one_message(device, tmp_path, text, words):
    deck, line = changed(tmp_path, text)
    done = motes_command("run", deck, "-o", tmp_path / "run", "--device", device, ranks=3, status=2)
    assert done.stderr.count("Error") == done.stderr.count(f"bad.yaml, line {line}: {words}") == 1
    assert not (tmp_path / "run").exists()


def test_a_density_beyond_single_precision_is_refused(device):
    deck = plasma([4], species={"e": electrons(density="1e-35 * n0")}, numerics={"precision": "single"})
    with pytest.raises(motes.InputError, match="density: is too small for single precision"):
        simulate(deck, device)


def warnings_of(deck, device):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        motes.Simulation(deck, device=device, threads=1)
    return [str(each.message) for each in caught]


def cold(spacing, cfl=0.5, **sections):
    return plasma(
        [16], spacing, **{"time": {"steps": 1, "cfl": cfl}, "species": {"e": electrons()}, **sections}
    )


def nearly_neutral(excess, where="x < skin"):
    """By a profile, whose charge a sample gives only roughly."""
    ions = electrons(particle="proton", density=f"n0 * (1 + {excess} * ({where}))")
    return cold(0.2, species={"e": electrons(), "ions": ions}, background="none")


WAVE = f"sin({2 * np.pi / 3.2} * x / skin)"


@pytest.mark.parametrize(
    ("deck", "words"),
    [
        (cold(1.6), "wp dt is 0.8, so plasma oscillations will be inaccurate"),
        (cold(5), "wp dt is 2.5, so the run will be unstable"),
        (cold(0.4, cfl=1), "Keep time.cfl below 0.980"),  # 1 / sqrt(1 + (wp dx / 2c)²), rounded down
        (cold(0.05, cfl=1), "Keep time.cfl below 0.999"),
        (cold(0.2, species={"e": electrons(temperature="1e-4 * mc2")}), "a cell is 20 Debye lengths wide"),
        (cold(0.2, fields={"external": {"B": ["12 * B0", 0, "16 * B0"]}}), "gyrate by 2 radians"),
        (cold(0.2, fields={"initial": {"E": [f"E0 * {WAVE}", 0, 0]}}), "fields.initial.E has a divergence"),
        (cold(0.2, fields={"initial": {"B": [f"B0 * {WAVE}", 0, 0]}}), "fields.initial.B has a divergence"),
        (nearly_neutral(0.001), "a uniform background cancels it"),
    ],
)
def test_a_doubtful_deck_draws_one_warning(device, deck, words):
    (warning,) = warnings_of(deck, device)
    assert words in warning


@pytest.mark.parametrize(
    "deck",
    [
        cold(0.4, cfl=0.95),
        cold(0.4, cfl=1, species={}),
        cold(0.2, species={"e": electrons(temperature="0.01 * mc2")}),
        cold(0.2, fields={"initial": {"E": [0, f"E0 * {WAVE}", 0], "B": ["B0", 0, f"B0 * {WAVE}"]}}),
        nearly_neutral(0),
    ],
)
def test_a_sound_deck_draws_none(device, deck):
    assert warnings_of(deck, device) == []


def test_a_small_excess_throughout_a_profile_is_refused():
    with pytest.raises(motes.InputError, match=r"0\.04998% of their charge uncancelled"):
        motes.Simulation(nearly_neutral(0.001, "x >= 0"))


def test_check_prints_the_scales_of_the_plasma(tmp_path):
    deck = cold(0.2, species={"e": electrons(temperature="1e-6 * mc2", per_cell=3)})
    deck["fields"] = {"external": {"B": [0, "0.5 * B0", 0]}}
    (tmp_path / "deck.yaml").write_text(yaml.safe_dump(deck))
    printed = motes_command("check", tmp_path / "deck.yaml").stdout
    scales = {"plasma frequency": WP, "skin depth": SKIN, "Debye length": SKIN / 1e3, "gyrofrequency": WP / 2}
    for name, value in {**scales, "time step": 0.1 / WP, "particles": 48}.items():
        assert float(re.search(rf"{name}\W+(\d\S*)", printed)[1]) / value == pytest.approx(1, rel=1e-3)


def overflowing(**numerics):
    """In the step from 7 to 8, a field on the last third of the grid throws momenta beyond any float."""
    dust = {"charge": "q_e", "mass": "m_e", "density": 1e-200, "per_cell": 1}
    brief = "(3.25 < wp * t < 3.75)"  # so that the check of the deck does not see it
    return plasma(
        [96],
        1,
        time={"steps": 20, "dt": "0.5 / wp"},
        species={"e": electrons(density="0.01 * n0 * (x < 60 * skin)"), "dust": dust},
        fields={"external": {"E": [0, f"1e200 * E0 * {brief} * (75 * skin < x < 85 * skin)", 0]}},
        output={"checkpoints": {"every": 3}, "history": {"every": 100}},
        numerics=numerics,
    )


@pytest.mark.parametrize("kernel", ["tuned", "plain"])
def test_a_momentum_that_is_not_finite_stops_the_step(device, kernel):
    simulation = simulate(overflowing(kernel=kernel), device, 7)
    with pytest.raises(Exception, match="a momentum of species dust is not finite near x = ") as caught:
        simulation.step()
    assert 64 < float(re.search(r"x = (\S+) m", str(caught.value))[1]) / SKIN < 96


def test_a_fault_on_one_rank_stops_all_and_leaves_the_last_good_checkpoint(device, tmp_path):
    (tmp_path / "deck.yaml").write_text(yaml.safe_dump(overflowing()))
    folder = tmp_path / "run"
    done = motes_command("run", tmp_path / "deck.yaml", "-o", folder, "--device", device, ranks=3, status=1)
    assert (
        done.stderr.count("species dust is not finite") == done.stderr.count("on rank 2 of 3 at step 7") == 1
    )
    assert motes.open_run(folder).summary["status"] == "failed"
    run = motes.resume(folder, overrides=["time.steps=6"], device=device)
    assert (run.summary["first_step"], run.summary["status"]) == (6, "finished")


def test_an_external_field_that_stops_being_finite_says_when(device):
    deck = cold(0.2, fields={"external": {"E": [0, "E0 * sqrt(0.45 - wp * t)", 0]}})
    simulation = simulate(deck, device, 5)
    with pytest.raises(Exception, match=rf"fields.external.E: must be finite.* t = {0.5 / WP:.6g} s"):
        simulation.step()


@pytest.mark.parametrize(
    ("precision", "speed", "warned"), [("single", 1e-6, 1), ("single", 1e-4, 0), ("double", 1e-6, 0)]
)
def test_particles_too_slow_for_single_precision_are_warned_of(precision, speed, warned):
    species = {"slow": electrons(drift=[f"{speed} * c", 0, 0])}
    found = make_plan(load_deck(plasma([8], species=species, numerics={"precision": precision})), 1).warnings
    assert sum("slow move about" in warning for warning in found) == warned


@pytest.mark.parametrize("where", ["x > 4 * skin", "0.52 * skin < x < 0.53 * skin"])
def test_a_density_that_loads_no_particle_is_warned_of(device, where):
    species = {
        "foil": electrons(density=f"n0 * ({where})", loading="regular"),
        "off": electrons(density="n0 * (x > 0)", per_cell=0),
        "nothing": electrons(density=0),
    }
    (warning,) = warnings_of(cold(0.2, species=species), device)
    assert "species.foil.density" in warning
    assert "no particles" in warning
