import pytest

import motes
from motes.deck.load import load_deck
from motes.deck.source import DeckSource
from motes.solver.diagnostics.continuity import fingerprint

from support import electrons, plasma

DECK = plasma([8, 8], species={"e": electrons(), "other": electrons()})


def histogram(axes, more=""):
    return f"histograms.h={{species: e, axes: {{{axes}}}, {more}}}"


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("probes.p={at: [0], fields: Ex}", "expected a list of 2"),
        ("probes.p={at: [0, 1 m], fields: Ex}", r"at\[1\]: is never in the box"),
        ("probes.p={at: [0, x], fields: Ex}", "may vary only with t"),
        ("probes.p={at: [0, 0], fields: []}", "at least one field"),
        ("probes.p={at: [0, 0], fields: [phi]}", "electromagnetic model has no phi"),
        ("probes.p={at: [0, 0], fields: Ex, interval: 1e300}", "more steps"),
        ("probes={../p: {at: [0, 0], fields: Ex}}", "the name of a diagnostic"),
        ("slices.s={at: {z: 0}, fields: Ex}", "not an axis of the 2D grid"),
        ("slices.s={at: {x: 0, y: 0}, fields: Ex}", "use output.probes"),
        (histogram(""), "one to three axes"),
        (histogram("ux: {}"), "range: this key is required"),
        (histogram("z: {}"), "has no z axis"),
        (histogram("speed: {range: [0, 1]}"), "unknown name 'speed'"),
        (histogram("energy: {range: [0, 5]}"), "needs a unit of energy"),
        (histogram("vx: {range: [0, 5 m]}"), "wrong dimension"),
        (histogram("ux: {range: [1, 1]}"), "must rise"),
        (histogram("ux: {range: [0, 1], scale: log}"), "above zero"),
        (histogram("x: {bins: 4000}, y: {bins: 4000}"), "at most 4194304 bins"),
        (histogram("x: {}", "where: energy"), "expected a pure number"),
        (histogram("x: {}", "fraction: 10"), "at most 1"),
        (histogram("x: {}", "fraction: 0"), "must be positive"),
        ("tracks.t={species: e}", "give 'ids' or 'count'"),
        ("tracks.t={species: e, ids: [1, 1]}", "listed twice"),
        ("tracks.t={species: ee, count: 1}", "did you mean 'e'"),
        ("snapshots={species: e, select: {other: {fraction: 0.5}}}", "is not among output.snapshots.species"),
    ],
)
def test_bad_diagnostics_are_refused(setting, words):
    with pytest.raises(motes.InputError, match=words):
        load_deck(DECK, [f"output.{setting}"])


def test_a_particles_variables_are_free_names_elsewhere_but_never_ambiguous():
    deck = DECK | {"constants": DECK["constants"] | {"gamma": "10"}}
    load_deck(deck, ["species.e.density=gamma * n0", "output." + histogram("ux: {range: [0, gamma]}")])
    with pytest.raises(motes.InputError, match="'gamma' is both a variable here and a constant"):
        load_deck(deck, ["output." + histogram("x: {}", "where: gamma > 2")])
    with pytest.raises(motes.InputError, match="unknown name 'ux'"):
        load_deck(deck, ["species.e.density=ux * n0"])


def test_the_filled_deck_means_the_same():
    settings = [
        histogram("x: , energy: {range: [0, 1 MeV]}"),
        "slices.s={fields: rho}",
        "tracks.t={species: e, ids: 3}",
    ]
    deck = load_deck(DECK, [f"output.{each}" for each in settings])
    again = load_deck(DeckSource("again", deck.to_yaml()))
    before, after = ([fingerprint(each) for _, _, each in one.output.diagnostics()] for one in (deck, again))
    assert before == after and len(set(before)) == 3
