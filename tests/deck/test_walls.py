"""Walls and injection."""

import pytest
from scipy import constants as si

from motes.deck.changes import physics_changes
from motes.deck.errors import InputError
from motes.solver.electrostatic.plan import plan

STATIC = "model=electrostatic", "grid.boundaries=conductor", "time.dt=1 fs"
INJECT = "species.electrons.inject={wall: x_lower, current_density: 1 A/cm^2, per_step: 2}"


def test_every_form_of_a_wall(load):
    thermal = "particles: {electrons: thermal}, temperature: 2 eV"
    lower = f"{{kind: conductor, potential: (1 kV) * t / (1 ns), {thermal}}}"
    deck = load(*STATIC, f"grid.boundaries={{x: [{lower}, open]}}")
    (first, second), _ = deck.grid.walls
    assert deck.grid.periodic == (False, True)
    assert first.potential.evaluate(t=2e-9) == pytest.approx(2000)
    assert (first.particles["electrons"], first.temperature["electrons"] / si.e) == (
        "thermal",
        pytest.approx(2),
    )
    assert (second.kind, second.particles["electrons"], second.potential.constant) == ("open", "absorb", 0)
    assert physics_changes(deck, load(text=deck.to_yaml())) == []

    walls = load("grid.boundaries={kind: absorbing, particles: reflect}").grid.walls
    assert {wall.particles["electrons"] for pair in walls for wall in pair} == {"reflect"}


@pytest.mark.parametrize(
    ("walls", "words"),
    [
        ("{x: [periodic, conductor]}", "so must the other be"),
        ("{x: {particles: reflect}}", "needs a kind"),
        ("{x: {kind: conductor, particle: reflect}}", "did you mean 'particles'"),
        ("{x: {kind: periodic, particles: reflect}}", "takes no other key"),
        ("open", "x_lower is open, but a wall of the electromagnetic model"),
        ("{kind: conductor, potential: 1 V}", "only the electrostatic model"),
        ("{kind: absorbing, potential: 1 V}", "only a conductor has a potential"),
        ("{kind: conductor, potential: 1 eV}", "expected a voltage"),
        ("{kind: conductor, potential: x * (1 V/m)}", "may vary only with t"),
        ("{kind: conductor, potential: [1 V, 2 V]}", "may vary in time, found"),
        ("{kind: conductor, particles: thermal, temperature: [1 eV]}", "a temperature (K), found"),
        ("{kind: conductor, particles: thermal}", "needs a temperature"),
        ("{kind: conductor, particles: thermal, temperature: 300}", "with its unit"),
        ("{kind: conductor, temperature: 1 eV}", "no effect"),
        ("{kind: conductor, particles: {electron: reflect}}", "did you mean 'electrons'"),
    ],
)
def test_faulty_walls(refusal, walls, words):
    assert words in refusal(f"grid.boundaries={walls}")


def test_an_injected_species_needs_no_density(load, refusal):
    bare = "species.electrons.density=null", "species.electrons.per_cell=null"
    deck = load(*STATIC, INJECT, *bare)
    assert deck.species["electrons"].per_cell_count == 0
    assert deck.species["electrons"].inject.current_density.constant == pytest.approx(1e4)
    assert physics_changes(deck, load("species.electrons.inject.per_step=2.0", text=deck.to_yaml())) == []
    changed = load("species.electrons.inject.per_step=3", text=deck.to_yaml())
    assert physics_changes(deck, changed) == ["species.electrons.inject"]
    assert "per_cell: this key is required" in refusal(*STATIC, INJECT, bare[1])
    assert "density: this key is required" in refusal(*STATIC, *bare)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("grid.boundaries={y: conductor}", "no wall x_lower to inject through; choose y_lower or y_upper"),
        ("grid.cells=[16, 3]", "at least 4 cells"),
        ("species.electrons.inject.per_step=1e-9", "must be from"),
        ("species.electrons.inject.current_density=-1", "must not be negative"),
        ("species.electrons.inject.current_density=1 - t / (5 fs)", "must not be negative"),
        ("species.electrons.inject.current_density=sqrt(y / L - 0.1)", "must be finite"),
        ("species.electrons.inject.drift=[-0.1 * c, 0, 0]", "inject.drift: must not point out"),
        ("species.electrons.drift=[-0.1 * c, 0, 0]", "electrons.drift: must not point out"),
        ("species.electrons.inject.drift=[c, 0, 0]", "must be below 1"),
        ("species.electrons.inject.temperature=(1 eV) * (y / L - 0.1)", "must not be negative"),
    ],
)
def test_faulty_injection(load, change, words):
    with pytest.raises(InputError, match=words):
        plan(load(*STATIC, INJECT, change), 1)


def test_a_beam_that_misses_every_cell_is_warned_of(load):
    thin = "species.electrons.inject.current_density=abs(y - (4 um)) < (0.1 um)"
    assert any("nothing comes in" in each for each in plan(load(*STATIC, INJECT, thin), 1).warnings)
    assert not any("nothing comes in" in each for each in plan(load(*STATIC, INJECT), 1).warnings)
