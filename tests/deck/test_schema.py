import math

import pytest
from scipy import constants as si

from motes.deck.load import load_deck
from motes.deck.reference import reference
from motes.deck.schedule import first_step_at
from motes.deck.source import read_source

from support import ROOT

E = "species.electrons"


def constants(vector):
    return tuple(component.constant for component in vector)


def test_defaults(load):
    deck = load()
    electrons, output = deck.species["electrons"], deck.output
    assert (deck.model, deck.seed, deck.background) == ("electromagnetic", 0, "none")
    assert (deck.grid.lower, deck.grid.spacing) == ((0, 0), (1e-6, 1e-6))
    assert deck.dt == pytest.approx(0.95e-6 / si.c / math.sqrt(2), rel=1e-15, abs=0)
    assert tuple(value for _, value in deck.numerics) == (2, "boris", "double", 0, "tuned")
    assert (electrons.charge, electrons.mass) == (-si.e, si.m_e)
    assert (electrons.loading, electrons.per_cell_count, electrons.lattice) == ("random", 4, None)
    for vector in (electrons.temperature, electrons.drift, deck.fields.initial.E, deck.fields.external.B):
        assert constants(vector) == (0, 0, 0)
    assert (output.history.every, output.history.interval, output.snapshots) == (1, None, None)
    assert (output.checkpoints.wall_interval, output.checkpoints.keep) == (3600, 2)
    assert (output.checkpoints.every, output.checkpoints.at_end) == (None, False)


def test_weibel():
    deck = load_deck(read_source(ROOT / "inputs/weibel.yaml"))
    plasma_frequency = math.sqrt(1e24 * si.e**2 / (si.epsilon_0 * si.m_e))
    assert deck.grid.spacing == pytest.approx((0.1 * si.c / plasma_frequency,) * 2, rel=1e-14, abs=0)
    assert deck.last_step == math.ceil(50 / (0.95 * 0.1 / math.sqrt(2)))
    assert constants(deck.species["down"].drift) == (0, 0, -si.c / 2)
    assert constants(deck.species["up"].temperature) == pytest.approx((1e3 * si.e,) * 3, rel=1e-15, abs=0)
    assert (deck.output.snapshots.fields, deck.output.snapshots.species) == (("B", "J"), ())
    assert deck.output.checkpoints.at_end


def test_temperatures_become_joules(load):
    species = load(f"{E}.temperature=[300 K, 2 eV, (1 K) * x / L]").species["electrons"]
    assert constants(species.temperature) == (300 * si.k, 2 * si.e, None)
    assert species.temperature[2].evaluate(x=16e-6) == pytest.approx(si.k, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("particle", "charge", "daltons"),
    [
        ("positron", 1, 5.48580e-4),
        ("Proton", 1, 1.007276),
        ("ANTIPROTON", -1, 1.007276),
        ("deuteron", 1, 2.013553),
        ("triton", 1, 3.015501),
        ("alpha", 2, 4.001506),
    ],
)
def test_particles(load, particle, charge, daltons):
    species = load(f"{E}.particle={particle}").species["electrons"]
    assert species.charge == charge * si.e
    assert species.mass / si.atomic_mass == pytest.approx(daltons, rel=1e-6)


@pytest.mark.parametrize(
    ("cells", "per_cell", "lattice"),
    [([4], 5, (5,)), ([4, 4], 9, (3, 3)), ([4, 4], [2, 3], (2, 3)), ([4] * 3, 64, (4, 4, 4)), ([4], 0, (0,))],
)
def test_lattices(load, cells, per_cell, lattice):
    deck = load(f"grid={{cells: {cells}, size: {cells}}}", f"{E}.loading=regular", f"{E}.per_cell={per_cell}")
    species = deck.species["electrons"]
    assert (species.lattice, species.per_cell_count) == (lattice, math.prod(lattice))


def test_other_spellings(load):
    deck = load(
        "model=Electromagnetic",
        "numerics.pusher=Higuera-Cary",
        "grid.cells=[0.3 / 0.1, 1e1]",
        "output.snapshots={fields: [b, RHO], species: electrons}",
        "output.checkpoints={wall_interval: '1:30:00', at_end: No}",
    )
    assert (deck.model, deck.numerics.pusher, deck.grid.cells) == ("electromagnetic", "higuera_cary", (3, 10))
    assert (deck.output.snapshots.fields, deck.output.snapshots.species) == (("B", "rho"), ("electrons",))
    assert (deck.output.checkpoints.wall_interval, deck.output.checkpoints.at_end) == (5400, False)


@pytest.mark.parametrize(
    "walls", ["Periodic", "[periodic, [periodic, periodic]]", "{y: [periodic, periodic]}"]
)
def test_forms_of_boundaries(load, walls):
    assert load(f"grid.boundaries={walls}").grid.periodic == (True, True)


def test_only_external_fields_vary_in_time(load, refusal):
    wave = "constants.wave=(2 V/m) * cos((x - c * t) / L)"
    field = load(wave, "fields.external.E=[0, wave, 0]").fields.external.E[1]
    assert field.evaluate(x=0, t=0) == 2
    assert "E[1]: 'wave' depends on t" in refusal(wave, "fields.initial.E=[0, wave, 0]")


@pytest.mark.parametrize("cells", range(1, 40, 3))
def test_a_step_at_the_courant_limit_is_allowed(load, cells):
    deck = load(f"grid.cells=[{2 * cells}, {cells}]", f"time.dt=L / {2 * cells} / c / sqrt(2)")
    assert deck.dt == pytest.approx(deck.courant_limit, rel=1e-15, abs=0)


def test_the_end_is_the_first_step_at_or_after_it(load):
    assert load("time.dt=1 fs", "time.end=10 fs").last_step == 10
    assert load("time.dt=1 fs", "time.end=10.000001 fs").last_step == 11
    assert [first_step_at(time, 0.1) for time in (0, 1e-30, 0.25)] == [0, 1, 3]
    assert all(first_step_at(steps * 0.1, 0.1) == steps for steps in range(2000))


@pytest.mark.parametrize(
    ("replace", "message"),
    [
        (("density", "densty"), f"line 13: {E}.densty: unknown key; did you mean 'density'?"),
        (("model", "Model"), "line 1: Model: unknown key; did you mean 'model'?"),
        (("constants", "constans"), "line 2: constans: unknown key; did you mean 'constants'?"),
        (("model: electromagnetic", "seed: 1"), "line 1: model: this key is required"),
        (("    per_cell: 4\n", ""), f"line 11: {E}.per_cell: this key is required"),
        (("density: n0", "density: -n0"), f"line 13: {E}.density: must not be negative, but '-n0' is -1e+24"),
        (
            ("density: n0", "density: n0 * L"),
            f"line 13: {E}.density: wrong dimension: expected a number density (m^-3), "
            "but 'n0 * L' is a quantity in m^-2",
        ),
        (("[L, L / 2]", "\n  - L\n  - 1 s"), "line 9: grid.size[1]: wrong dimension: expected a length (m)"),
        (
            ("steps: 10", "steps: 10\n  end: 1 ps"),
            "line 10: time.end: give either 'steps' or 'end', not both",
        ),
        (("steps: 10", "cfl: 0.5"), "line 8: time: give 'steps' or 'end'"),
        (("size", "upper"), "line 7: grid.upper: needs 'lower' too"),
        (("16 um", "M\n  M: 2 * L"), "line 4: constants.L: defined in terms of itself: L -> M -> L"),
        (("16 um", "16 um\n  unused: L + n0"), "line 5: constants.unused: in 'L + n0': '+' needs"),
        (("16 um", "16 um\n  c: 1"), "line 5: constants.c: this name is built in"),
        (("16 um", "16 um\n  a-b: 1"), "line 5: constants.a-b: the name of a constant"),
        (("16 um", "[1, 2]"), "line 4: constants.L: a constant is a single"),
        (("electrons", "a/b"), "line 11: species.a/b: the name of a species"),
        (("electrons:", "- electrons:"), "line 10: species: expected a mapping"),
    ],
)
def test_errors_name_file_line_and_key(refusal, replace, message):
    assert refusal(replace=replace).startswith(f"my.yaml, {message}")


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        ("seed=-1", "from 0 to"),
        (f"seed={2**64}", "from 0 to"),
        ("seed=2**60 + 1", "exactly"),
        ("grid.cells=16", "a list of 1 to 3"),
        ("grid.cells=[2, 2, 2, 2]", "a list of 1 to 3"),
        ("grid.cells=[16, 0]", "from 1 to"),
        ("grid.cells=[16, 8.5]", "whole number"),
        ("grid.cells=[16, L]", "expected a pure number"),
        ("grid.size=[L]", "a list of 2"),
        ("grid.size=[L, 0]", "positive"),
        ("grid.size=[L, x]", "must be constant"),
        ("grid.size=[L, 1e-300]", "beyond floating point"),
        ("grid={cells: [4], lower: [1], upper: [0]}", "above lower"),
        ("grid.boundaries=sticky", "expected periodic"),
        ("grid.boundaries={z: periodic}", "not an axis"),
        ("time.steps=-1", "from 0 to"),
        ("time.steps=on", "not a number"),
        ("time.steps=1:30", "cannot read"),
        ("time.end=1e300", "more steps"),
        ("time.dt=2.36 fs", "above the Courant limit"),
        ("time.cfl=1.000000001", "above the Courant limit"),
        ("time.cfl=0", "positive"),
        ("time.cfl=1e-320", "too small"),
        ("numerics.shape=4", "from 1 to 3"),
        ("numerics.pusher=borris", "did you mean 'boris'"),
        ("numerics=3", "expected a mapping"),
        ("background=no", "did you mean 'none'"),
        (f"{E}.density=n0 * z / L", "2D and has no z axis"),
        (f"{E}.density=n0 * t / (1 s)", "only with x or y"),
        (f"{E}.temperature=10", "10 eV or 300 K"),
        (f"{E}.temperature=0 m", "10 eV or 300 K"),
        (f"{E}.temperature=-1 K", "negative"),
        (f"{E}.temperature=[1 eV, 1 eV]", "three"),
        (f"{E}.drift=0.1 c", "three"),
        (f"{E}.drift=[c, 0, 0]", "speed of light"),
        (f"{E}.drift=[0.8 c, x / (1 s), -0.8 c]", "speed of light"),
        (f"{E}.charge=q_e", "needs 'mass' too"),
        (f"{E}.mass=0", "needs 'charge' too"),
        ("species.b={charge: 0, mass: 0, density: 1, per_cell: 1}", "positive"),
        ("species.b={particle: proton, density: 1, per_cell: 8, loading: regular}", "give 4 or 9"),
        (f"{E}.per_cell=[2, 2, 2]", "a list of 2"),
        (f"{E}.per_cell=[100000, 100000]", "in all"),
        ("species.Electrons={}", "letter case"),
        ("fields.external.B=[0, 0, 5 * G]", "expected a magnetic field (T)"),
        ("output.history.every=0", "from 1 to"),
        ("output.history.interval=1e300", "more steps"),
        ("output.snapshots.fields=[rh0]", "did you mean 'rho'"),
        ("output.snapshots.fields=[E, e]", "twice"),
        ("output.snapshots.species=[electron]", "did you mean 'electrons'"),
        ("output.checkpoints.keep=0", "from 1 to"),
        ("output.checkpoints.wall_interval=30 m", "expected a time"),
        ("output.checkpoints.wall_interval=1:99", "HH:MM:SS"),
        ("output.checkpoints.at_end=2", "true or false"),
    ],
)
def test_bad_values(refusal, override, reason):
    message = refusal(override)
    assert message.startswith(f"--set: {override.partition('=')[0]}")
    assert reason in message


@pytest.mark.parametrize(
    ("key", "line"), [(f"{E}.density", 13), (f"{E}.drift", 11), ("grid.size[1]", 7), ("fields.initial.E", 1)]
)
def test_later_errors_fall_back_to_the_nearest_written_key(load, key, line):
    assert str(load().error(key, "bad")) == f"my.yaml, line {line}: {key}: bad"


def test_the_reference_is_current():
    assert (ROOT / "docs/deck-reference.md").read_text(encoding="utf-8") == reference(), "run `make docs`"


def test_the_example_in_the_guide_loads(load):
    guide = (ROOT / "docs/decks.md").read_text(encoding="utf-8")
    deck = load(text=guide.partition("```yaml\n")[2].partition("```")[0])
    assert deck.species["electrons"].density.variables == {"x"}
