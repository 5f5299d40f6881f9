import pytest
import yaml
from scipy import constants as si

from motes.deck.changes import physics_changes
from motes.deck.errors import InputError
from motes.deck.load import load_deck
from motes.deck.source import read_source

from support import ROOT

E = "species.electrons"


def test_overrides_apply_in_order_and_create_sections(load):
    deck = load("time.steps=5", "grid.cells=[32, 32]", "numerics.shape=3", "time.steps=7", "constants.L=1 m")
    assert (deck.last_step, deck.grid.cells, deck.numerics.shape) == (7, (32, 32), 3)
    assert deck.grid.upper == (1, 0.5)


@pytest.mark.parametrize("overrides", ["time.steps=5", {"time.steps": 5}])
def test_overrides_from_python_must_be_a_list_of_texts(overrides):
    with pytest.raises(InputError, match="overrides must be a list"):
        load_deck(read_source(ROOT / "inputs" / "weibel.yaml"), overrides)


def test_alternatives_displace_each_other(load):
    first = ["time.end=8 fs", "time.cfl=0.5", "time.dt=1 fs", "grid.lower=[-1, 0]", "grid.upper=[1, 1]"]
    first += ["output.history.every=5", "output.history.interval=1 fs", f"{E}.charge=0", f"{E}.mass=2 m_e"]
    deck = load(*first)
    assert (deck.last_step, deck.dt, deck.grid.lower) == (8, 1e-15, (-1, 0))
    assert (deck.output.history.every, deck.output.history.interval) == (None, 1e-15)
    assert (deck.species["electrons"].charge, deck.species["electrons"].mass) == (0, 2 * si.m_e)
    back = ["time.steps=10", "time.cfl=0.95", "grid.size=[L, L / 2]", "output.history.every=1"]
    assert load(*first, *back, f"{E}.particle=electron").to_yaml() == load().to_yaml()


def test_null_removes(load):
    removals = ["output.snapshots=null", "output.checkpoints=~", "seed=null", f"{E}=null"]
    deck = load(*removals, add="seed: 5\noutput: {snapshots: {every: 2}, checkpoints: {every: 2}}\n")
    assert (deck.output.snapshots, deck.output.checkpoints.at_end, deck.seed) == (None, False, 0)
    assert deck.species == {}


def test_removing_what_is_absent_changes_nothing(load):
    assert load("output.snapshots.every=null", "time.end=null").to_yaml() == load().to_yaml()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("time.steps", "expected KEY=VALUE"),
        ("time..steps=1", "expected KEY=VALUE"),
        ("time.steps=", "time.steps: has no value"),
        ("time.stpes=1", "time.stpes: unknown key; did you mean 'steps'?"),
        ("output.snapshot=null", "output.snapshot: unknown key; did you mean 'snapshots'?"),
        ("species.electron=null", "species.electron: no such entry; did you mean 'electrons'?"),
        ("species.electron.density=1", "species.electron.per_cell: this key is required"),
        ("constants.n00=1", "constants.n00: the deck has no such constant, and no formula uses it; did you"),
        ("grid.cells.0=4", "grid.cells.0: grid.cells has no keys of its own"),
        ("grid.cells=[4, 4", "grid.cells: not valid YAML"),
        ("time.steps=null", "time.steps: give 'steps' or 'end'"),
        ("grid=null", "grid: this key is required"),
    ],
)
def test_bad_overrides(refusal, override, message):
    assert refusal(override).startswith(f"--set: {message}")


@pytest.mark.parametrize(
    ("overrides", "changed"),
    [
        (["time.end=1 ps", "numerics.kernel=plain", "output.snapshots.every=3"], []),
        (["constants.n0=1e18 cm^-3", "grid.lower=[0, 0]", "grid.upper=[16 um, 8 um]"], []),
        ([f"{E}.charge=-q_e", f"{E}.mass=m_e", f"{E}.per_cell=[1, 4]"], []),
        (["constants.n0=2e24"], [f"{E}.density"]),
        ([f"{E}.density=n0 * (x > 0)"], [f"{E}.density"]),
        (["constants.L=1 mm"], ["grid.size", "time.dt"]),
        (["grid.cells=[8, 8]"], ["grid.cells", "time.dt"]),
        (["time.cfl=0.5"], ["time.cfl"]),
        ([f"{E}.particle=proton"], [f"{E}.particle"]),
        ([f"{E}.charge=q_e", f"{E}.mass=m_e"], [f"{E}.charge"]),
        ([f"{E}.temperature=1 eV", f"{E}.drift=[1, 0, 0]"], [f"{E}.temperature", f"{E}.drift"]),
        ([f"{E}.loading=regular"], [f"{E}.loading"]),
        ([f"{E}.per_cell=5"], [f"{E}.per_cell"]),
        ([f"{E}=null"], ["species"]),
        (["seed=1", "background=uniform"], ["seed", "background"]),
        (["numerics.precision=single"], ["numerics.precision"]),
        (["fields.external.B=[0, 0, 1 T]"], ["fields.external.B"]),
    ],
)
def test_physics_changes(load, overrides, changed):
    assert physics_changes(load(), load(*overrides)) == changed


def test_the_shape_of_a_lattice_is_physics(load):
    decks = [load(f"{E}.loading=regular", f"{E}.per_cell={count}") for count in (4, [2, 2], [1, 4])]
    assert [physics_changes(decks[0], deck) for deck in decks[1:]] == [[], [f"{E}.per_cell"]]


def test_the_order_of_species_is_physics(load):
    ions = "  ions: {particle: proton, density: n0, per_cell: 1}\n"
    assert physics_changes(load(add=ions), load(replace=("species:\n", "species:\n" + ions))) == ["species"]


def assert_survives_writing(deck, load):
    text = deck.to_yaml()
    for again in (load(text=text), load_deck(yaml.safe_load(text))):
        assert physics_changes(deck, again) == []
        assert (again.last_step, again.output.model_dump()) == (deck.last_step, deck.output.model_dump())
        assert again.to_yaml() == text


@pytest.mark.parametrize("name", ["weibel", "thermal_plasma"])
def test_shipped_decks_survive_writing(load, name):
    assert_survives_writing(load_deck(read_source(ROOT / f"inputs/{name}.yaml")), load)


def test_a_written_deck_keeps_formulas_and_shows_defaults(load):
    deck = load(
        f"{E}.density=n0 * max(x / (5 µm), 0.1234567890123456789)",
        f"{E}.drift=[1.5e+3, 0.30000000000000004, 1.d-7]",
        "time.steps=010",
        "output.checkpoints.wall_interval=1:30",
        "output.snapshots.interval=L / c",
    )
    assert_survives_writing(deck, load)
    written = yaml.safe_load(deck.to_yaml())
    assert written["constants"] == {"n0": "1e24 m^-3", "L": "16 um"}
    assert written["time"] == {"steps": "010", "cfl": 0.95}
    assert written["output"]["snapshots"]["species"] == ["electrons"]
    assert written["species"]["electrons"]["loading"] == "random"
