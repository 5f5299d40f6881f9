import copy
import pickle

import numpy as np
import pytest
import yaml

from motes.deck.errors import InputError
from motes.deck.load import load_deck
from motes.deck.source import read_source


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, deck_text, encoding, newline):
    path = tmp_path / "deck.yaml"
    path.write_text(deck_text.replace("um", "µm"), encoding=encoding, newline=newline)
    deck = load_deck(pickle.loads(pickle.dumps(read_source(path))))
    assert deck.grid.upper == (16e-6, 8e-6)
    assert str(deck.error("time.steps", "bad")) == f"{path}, line 9: time.steps: bad"


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"\x89HDF\r\n\x1a\n\0\0", "not a text file"), (b"# comment\n" * 200_000, "too large")],
    ids=["binary", "huge"],
)
def test_files_that_are_no_decks(tmp_path, content, reason):
    (tmp_path / "deck.yaml").write_bytes(content)
    with pytest.raises(InputError, match=f"deck.yaml: .*{reason}"):
        read_source(tmp_path / "deck.yaml")


@pytest.mark.parametrize(("name", "reason"), [("absent.yaml", "No such file"), (".", "Is a directory")])
def test_unreadable_paths(tmp_path, name, reason):
    with pytest.raises(InputError, match=reason):
        read_source(tmp_path / name)


@pytest.mark.parametrize(
    ("added", "message"),
    [
        (
            "    density: 1\n",
            "line 15: species.electrons.density: duplicate key, first given at my.yaml, line 13",
        ),
        ("time: {steps: 1}\n", "line 15: time: duplicate key"),
        ("    temperature:\n", "line 15: species.electrons.temperature: expected an energy"),
        ("    drift: [0, 0, max(1, 2)]\n", "drift[2]: 'max(1' has an unclosed '('; inside [ ] or { }"),
        ("    drift: [0, 0,\nseed: 1\n", "that starts on line 15"),
        ("\tloading: quiet\n", "spaces, not tabs"),
        ("seed: !!python/object/apply:int [1]\n", "line 15: seed: the YAML tag"),
        ("seed: *nothing\n", "line 15: seed: the alias *nothing"),
        ("fields: &self {initial: *self}\n", "the alias *self"),
        ("---\nseed: 1\n", "line 16: a second YAML document"),
        ("[1, 2]: 3\n", "line 15: a key must be a plain name"),
        ("seed: \x07\n", "line 15: the character U+0007"),
        ("fields: {<<: 3}\n", "only mappings can be merged"),
        pytest.param("seed: " + "[" * 100_000, "nest", id="vast nesting"),
        pytest.param("seed: " + "[" * 30 + "]" * 30, "nested more than", id="nesting"),
        ("```\n", "not valid YAML at '```'"),
        pytest.param("seed: " + "9" * 5000, "too large", id="digits"),
    ],
)
def test_bad_yaml(refusal, added, message):
    assert message in refusal(add=added)


@pytest.mark.parametrize("text", ["", "# only a comment\n", "[1, 2]\n", "some words\n"])
def test_a_deck_is_a_mapping(refusal, text):
    assert refusal(text=text).startswith("my.yaml, line 1: a deck is a mapping")


def test_aliases_cannot_multiply_without_limit(refusal):
    levels = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))
    assert "counting what aliases repeat" in refusal(add="a0: &a0 x\n" + levels)


def test_anchors_and_merges_give_independent_copies(load):
    added = "  same: *base\n  ions: {<<: *base, particle: proton}\n"
    deck = load("species.same.per_cell=9", replace=("electrons:", "electrons: &base"), add=added)
    assert [species.per_cell_count for species in deck.species.values()] == [4, 9, 4]
    assert [species.particle for species in deck.species.values()] == ["electron", "electron", "proton"]


@pytest.mark.parametrize("name", ["y", "n", "no", "on", "null", "010", "1e3", "true"])
def test_names_that_yaml_would_take_for_something_else(load, name):
    deck = load(replace=("electrons", name), add="output: {snapshots: {every: 1}}\n")
    for each in (deck, load(text=deck.to_yaml()), load_deck(yaml.safe_load(deck.to_yaml()))):
        assert tuple(each.species) == each.output.snapshots.species == (name,)


def test_no_break_spaces_are_spaces(load, deck_text):
    assert load(text=deck_text.replace(" ", "\N{NO-BREAK SPACE}")).to_yaml() == load().to_yaml()


def test_a_leading_zero_is_not_octal(load):
    assert load(replace=("steps: 10", "steps: 010")).last_step == 10


def test_headings_may_be_empty(load):
    deck = load(add="numerics:\noutput:\n  snapshots:\n")
    assert deck.numerics.shape == 2
    assert deck.output.snapshots.species == ("electrons",)


def test_dicts_may_hold_tuples_and_numpy_values_and_are_left_alone():
    species = {"charge": -1.5e-19, "mass": np.array(1e-30), "density": 10**25, "per_cell": np.int32(2)}
    given = {
        "model": np.str_("electromagnetic"),
        "seed": np.uint64(2**64 - 1),
        "grid": {"cells": np.array([4, 8]), "size": (np.float32(0.1), 1 / 3)},
        "time": {"steps": 3.0, "dt": None},
        "species": {"e": species},
        "output": {"checkpoints": {"at_end": np.False_}},
    }
    before = copy.deepcopy(given)
    deck = load_deck(given, ["species.e.per_cell=5"])
    np.testing.assert_equal(given, before)
    assert (deck.seed, deck.grid.cells, deck.last_step) == (2**64 - 1, (4, 8), 3)
    assert deck.grid.upper == (float(np.float32(0.1)), 1 / 3)
    assert (deck.species["e"].charge, deck.species["e"].mass) == (-1.5e-19, 1e-30)
    assert deck.species["e"].density.constant == 1e25
    assert not deck.output.checkpoints.at_end


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (True, "not a number"),
        (float("nan"), "not a number"),
        (1j, "type complex"),
        (np.timedelta64(5, "ns"), "type timedelta64"),
        (lambda: 1, "type function"),
        ({False: 1}, "keys must be strings"),
        pytest.param(10**5000, "too large", id="huge"),
    ],
)
def test_bad_python_values(deck_text, steps, reason):
    with pytest.raises(InputError, match=f"^deck: time.steps: .*{reason}"):
        load_deck(yaml.safe_load(deck_text) | {"time": {"steps": steps}})


def test_a_dict_that_holds_itself():
    deck = {}
    deck["grid"] = deck
    with pytest.raises(InputError, match="nested"):
        load_deck(deck)
