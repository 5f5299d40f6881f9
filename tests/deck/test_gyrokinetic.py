import re
from pathlib import Path

import pytest

from motes.deck.changes import physics_changes
from motes.deck.errors import InputError
from motes.deck.load import load_deck
from motes.deck.source import DeckSource, read_source
from motes.solver.clock import FixedClock, clock_of

CYCLONE = read_source(Path(__file__).parents[2] / "inputs" / "cyclone.yaml")
GEQDSK = "equilibrium={kind: geqdsk, file: shot.geqdsk, rho_star: 0.01}"


def cyclone(*overrides):
    return load_deck(CYCLONE, overrides)


def test_cyclone_values():
    deck = cyclone()
    assert deck.equilibrium.rho_star == 1 / 360
    assert deck.equilibrium.safety_factor.evaluate(r=0.5) == pytest.approx(1.4)
    assert (deck.mesh.radii, deck.fields.toroidal_modes, deck.fields.filter_width) == ((0.3, 0.7), (39,), 5)
    assert (deck.output.snapshots.fields, deck.output.snapshots.species) == (("phi",), ("ions",))
    assert deck.warnings == []


def test_the_step_is_fixed():
    clock = clock_of(cyclone("time.end=1.25"))
    assert isinstance(clock, FixedClock)
    assert (clock.dt, clock.end.step) == (0.1, 13)


def test_sinks_are_on_by_default_only_in_nonlinear_runs():
    assert (cyclone().sinks.buffer_width, cyclone().sinks.krook_rate) == (0, 0)
    sinks = cyclone("linear=false", "sinks.krook_rate=0").sinks
    assert (sinks.buffer_width, sinks.krook_rate) == (0.1, 0)


def test_the_written_deck_means_the_same_elsewhere(tmp_path):
    deck = cyclone(GEQDSK, "fields.filter_width=off", "mesh.radii=[0, wall]", "profiles.kind=tanh")
    again = load_deck(DeckSource("deck.yaml", deck.to_yaml(), tmp_path))
    assert physics_changes(deck, again) == []
    assert again.equilibrium.file == (CYCLONE.folder / "shot.geqdsk").absolute()
    assert (again.fields.filter_width, again.mesh.radii, again.profiles.width) == (None, (0, "wall"), 0.3)


def test_what_a_resume_may_change():
    free = cyclone("time.end=40", "numerics.kernel=plain", "output.snapshots=null", "mesh.spacing=2 * 2")
    assert physics_changes(cyclone(), free) == []
    other = cyclone("time.dt=0.05", "equilibrium.safety_factor=1 + r", "fields.filter_width=off")
    changed = ["equilibrium.safety_factor", "fields.filter_width", "time.dt"]
    assert physics_changes(cyclone(), other) == changed


def test_a_run_without_a_seed_is_pointed_out():
    assert "perturbation.zonal is 0" in cyclone("fields.toroidal_modes=0").warnings[0]
    assert "perturbation.amplitude is 0" in cyclone("perturbation.amplitude=0").warnings[0]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("equilibrium.elongation=2", "elongation: goes with the kind 'solovev', not with 'circular'"),
        ("equilibrium.safety_factor=null", "safety_factor: this key is required for the kind 'circular'"),
        ("equilibrium.safety_factor=x / (1 m)", "depends on x, but it may vary only with r"),
        ("equilibrium.kind=miller", "equilibrium.kind: unknown choice"),
        ("equilibrium.rho_star=360", "rho_star: must be at most 0.25"),
        ("profiles.density_gradient=r", "depends on r, but it must be constant"),
        ("mesh.spacing=4 mm", "expected a bare number, in gyroradii, but '4 mm' is a length"),
        ("output.snapshots.interval=1 us", "expected a bare number, in R0/v_t"),
        ("mesh.radii=[0.7, 0.3]", "the outer radius must be above the inner one"),
        ("mesh.radii=[0.3, wall]", "a circular equilibrium has no wall"),
        ("fields.toroidal_modes=[4, 2 * 2]", "'4' is listed twice"),
        ("fields.toroidal_modes=[]", "give at least one mode"),
        ("fields.filter_width=0", "'off' is allowed too"),
        ("perturbation.zonal=sin(r)", "needs the mode 0"),
        ("sinks.krook_rate=-1", "krook_rate: must not be negative"),
        ("constants.r=1", "this name is built in"),
        ("linear=maybe", "linear: expected true or false"),
        ("time.dt=null", "time.dt: this key is required"),
    ],
)
def test_refusals(override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        cyclone(override)
