import math

import pytest

from motes.deck.changes import physics_changes
from motes.deck.load import load_deck
from motes.deck.source import read_source

from support import ROOT

HENON = """\
model: gravity
bodies:
  stars: {distribution: plummer, count: 100}
time: {end: 1}
"""
ASTRO = (ROOT / "inputs/free_floating_planets.yaml").read_text()


@pytest.mark.parametrize("name", ["plummer", "pythagorean", "free_floating_planets"])
def test_a_written_deck_loads_to_the_same_physics(name, load):
    deck = load_deck(read_source(ROOT / f"inputs/{name}.yaml"))
    again = load(text=deck.to_yaml())
    assert physics_changes(deck, again) == []
    assert again.to_yaml() == deck.to_yaml()


def test_astro_units_have_their_published_sizes(load):
    units = load(text=ASTRO).unit_system
    assert units.speed == pytest.approx(1.022712165, rel=1e-9)
    assert units.G / units.speed**2 == pytest.approx(4.30091727e-3, rel=1e-8)


def test_a_quantity_in_the_decks_own_unit_is_not_rounded(load):
    deck = load("time.end=0.1 Gyr", "gravity.softening=0.007 pc", text=ASTRO)
    assert (deck.time.end, deck.output.history.interval, deck.gravity.softening) == (100, 0.25, 0.007)
    assert (deck.stellar_evolution.neutron_star_kick, deck.bodies["stars"].masses.min) == (265, 0.08)
    assert deck.output.checkpoints.wall_interval == 600


def test_an_acceleration_takes_and_gives_the_decks_units(load):
    formulas = "external.acceleration=[-vx / (2 Myr), -G * (1e4 Msun) / y**2, 3]"
    ax, ay, az = load(formulas, text=ASTRO).external.acceleration
    assert ax.evaluate(vx=10) == pytest.approx(-5)
    assert ay.evaluate(y=2) == pytest.approx(-4.30091727e-3 * 1e4 / 4 * 1.022712165)
    assert az.constant == 3


def test_in_henon_units_coordinates_and_g_are_pure_numbers(load):
    ax, *_ = load("external.acceleration=[-G * x - vz * sin(t), 0, 0]", text=HENON).external.acceleration
    assert ax.evaluate(x=2, vz=3, t=math.pi / 2) == -5


def test_the_solar_tide_has_nbody6s_jacobi_radius(load):
    deck = load(text=ASTRO)
    tide = deck.tide
    radius = (deck.unit_system.G * 1000 / (4 * tide.omega**2 - tide.kappa**2)) ** (1 / 3)
    assert radius == pytest.approx(14.14, abs=0.005)
    assert tide.nu / deck.unit_system.speed * 1000 == pytest.approx(77.9, abs=0.05)


@pytest.mark.parametrize(
    ("tide", "omega", "stretch"),
    [
        ("{kind: point_mass, omega: 0.07}", 0.07, 3),
        ("{kind: point_mass, mass: 4e6, distance: 100}", 2, 3),
        ("{kind: flat_rotation_curve, speed: 20, distance: 100}", 0.2, 2),
    ],
)
def test_other_tides(load, tide, omega, stretch):
    found = load(f"tide={tide}", text=HENON).tide
    assert (found.omega, found.nu) == pytest.approx((omega, omega))
    assert 4 * found.omega**2 - found.kappa**2 == pytest.approx(stretch * omega**2)


def test_words_that_switch(load):
    deck = load("tide=none", "stellar_evolution=true", "gravity.slow_down=no", text=ASTRO)
    assert (deck.tide, deck.stellar_evolution.neutron_star_kick, deck.gravity.slow_down) == (None, 265, "off")


def test_one_key_of_a_section_that_was_given_as_a_word_can_be_set(load):
    deck = load("bodies.stars.masses=salpeter", "bodies.stars.masses.max=8 Msun", text=HENON)
    assert (deck.bodies["stars"].masses.function, deck.bodies["stars"].masses.max) == ("salpeter", 8)


def test_a_path_starts_at_the_deck_and_is_written_whole(tmp_path):
    path = tmp_path / "my.yaml"
    path.write_text(HENON.replace("distribution: plummer, count: 100", "file: in/stars.txt, units: henon"))
    assert f"file: {tmp_path}/in/stars.txt\n" in load_deck(read_source(path)).to_yaml()


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ("count: 5", "stars: give 'distribution', 'like', 'table', 'file' or 'around'"),
        ("distribution: plummer", "stars.count: this key is required"),
        ("distribution: king, count: 5", "w0: a King model needs"),
        ("distribution: plummer, count: 5, file: a", "give only one of"),
        ("distribution: plummer, count: 5, half_mass_radius: 1 pc", "the deck is in Henon units"),
        ("distribution: plummer, count: 5, masses: {function: kroupa, min: 200}", "must be above 'min'"),
        ("distribution: plummer, count: 5, binaries: {fraction: 10, hardness: 5}", "must be at most 1"),
        ("distribution: plummer, count: 5, binaries: {fraction: 1, hardness: 1e-300}", "must be from 1e-60"),
        ("distribution: plummer, count: 5, virial_ratio: 1e300", "must be at most 1e+60"),
        ("like: star, count: 5, mass: 0", "like: unknown group 'star'"),
        ("like: stars, count: 5, mass: 0", "'stars' has no 'distribution'"),
        ("around: stars, semi_major_axis: 1", "are planets themselves"),
        ("around: a, semi_major_axis: 1, eccentricity: 1", "must be below 1"),
        ("around: a, semi_major_axis: [2, 1]", "the lower end of a range comes first"),
        ("around: a, semi_major_axis: 1, inclination: 65", "such as 65 deg"),
        ("file: a, count: 5", "count: goes with 'distribution', 'like' or 'around', not with 'file'"),
        ("file: a, units: astro", "set 'units: astro' at its top too"),
        ("table: [[1, 0, 0, 0, 0, 0]]", "table[0]: expected the 7 values"),
        ("table: [[1, 0, 0, nan, 0, 0, 0]]", "table[0][3]: in 'nan': 'nan' is not a number"),
        ("table: [[-1, 0, 0, 0, 0, 0, 0]]", "table[0][0]: must not be negative"),
    ],
)
def test_a_bad_group_is_refused_at_its_line(refusal, group, message):
    found = refusal(text=HENON, replace=("distribution: plummer, count: 100", group))
    assert found.startswith("my.yaml, line 3: bodies.stars")
    assert message in found


@pytest.mark.parametrize(
    ("text", "setting", "message"),
    [
        (HENON, "gravity.integrator=leapfrog", "needs a softening above 0"),
        (HENON, "gravity={integrator: hermite, forces: tree}", "takes only direct forces"),
        (HENON, "tide=solar_neighbourhood", "needs 'units: astro'"),
        (HENON, "tide=point_mass", "give 'omega', or 'distance'"),
        (HENON, "stellar_evolution={}", "needs 'units: astro'"),
        (HENON, "bodies={}", "at least one group"),
        (HENON, "time.end=x", "it must be constant"),
        (HENON, "output.history.mass_bins=[2, 1]", "mass_bins[1]: each edge must be above"),
        (HENON, "output.snapshots.species=[star]", "unknown group 'star'; did you mean 'stars'?"),
        (ASTRO, "time.end=3 pc", "expected a time (Myr), but '3 pc' is a length"),
        (ASTRO, "time.end=3 myr", "did you mean 'Myr'?"),
        (ASTRO, "bodies.planets.mass=null", "give 'mass' (0 for massless bodies)"),
    ],
    ids=lambda value: value[:40].replace("\n", " "),
)
def test_a_bad_setting_is_refused(refusal, text, setting, message):
    assert message in refusal(setting, text=text)


@pytest.mark.parametrize(
    ("setting", "changes"),
    [
        ("time.steps=5", []),
        ("output.history.every=3", []),
        ("gravity.energy_tolerance=0.1", []),
        ("bodies.stars.half_mass_radius=800 mpc", []),
        ("time.dt=0.01", ["time.dt"]),
        ("bodies.stars.masses.max=50", ["bodies.stars.masses.max"]),
        ("bodies.planets=null", ["bodies"]),
        ("tide=none", ["tide"]),
        ("escapers.remove=true", ["escapers.remove"]),
    ],
)
def test_what_a_resumed_run_may_change(load, setting, changes):
    assert physics_changes(load(text=ASTRO), load(setting, text=ASTRO)) == changes


def test_another_model_is_other_physics(load):
    assert physics_changes(load(), load(text=HENON)) == ["model"]


def test_a_file_reached_through_a_link_is_the_same_physics(load, tmp_path):
    """A cluster's scratch directory often has two names."""
    (tmp_path / "link").symlink_to(tmp_path)
    real, linked, other = (
        load(f"bodies.stars={{file: '{tmp_path / name}', units: henon}}", text=HENON)
        for name in ("a.csv", "link/a.csv", "b.csv")
    )
    assert physics_changes(real, linked) == []
    assert physics_changes(real, other) == ["bodies.stars.file"]
