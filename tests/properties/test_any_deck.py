"""Any deck loads or is refused in a line. One that loads is saved without loss, and fits the JSON Schema."""

import copy

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from motes.deck.json_schema import json_schema
from motes.deck.kinds import Choice
from motes.deck.load import SCHEMAS, load_deck
from motes.deck.section import Named, shape_of
from motes.deck.source import DeckSource, read_source
from motes.solver.assembly import make_plan
from motes.solver.overview import overview

from any_input import NUMBERS, answer, damaged, damaged_bytes, seeded
from support import ROOT

TEXTS = {path.stem: path.read_text() for path in sorted((ROOT / "inputs").glob("*.yaml"))}
TREES = {name: yaml.load(text, yaml.BaseLoader) for name, text in TEXTS.items()}
EDITOR = jsonschema.Draft7Validator(json_schema())

WORDS = [
    *("", "true", "off", "none", "wall", "x", "t", "r", "1 / x", "sqrt(-x)", "1 / (r - 0.5)", "c", "0.9 * c"),
    *(
        "1 um",
        "1 fs",
        "1 eV",
        "1e300 eV",
        "1 pc",
        "1 Msun",
        "1 h",
        "1:00:00",
        "electrons",
        "stars",
        "~nobody",
    ),
    *("absorbing", "conductor", "insulating", "open", "thermal", "x_lower", "Ex", "E", "phi", "ux"),
]
scalars = st.sampled_from(NUMBERS) | st.sampled_from(WORDS)
keys = st.sampled_from(["x", "y", "kind", "particles", "potential", "temperature", "every", "electrons"])
anything = st.recursive(
    st.none() | scalars,
    lambda part: st.lists(part, max_size=4) | st.dictionaries(keys, part, max_size=3),
    max_leaves=6,
)


def paths_in(section, written):
    """Each key that the section and those below it could have, with the words that it takes."""
    for name, field in section.deck_keys().items():
        shape, below = shape_of(field), written.get(name) if isinstance(written.get(name), dict) else {}
        yield (name,), next((kind.words for kind in field.metadata if isinstance(kind, Choice)), ())
        if isinstance(shape, Named):
            for entry in below or ["new"]:
                yield (name, entry), ()
                for path, words in paths_in(shape.entries, below.get(entry, {})) if shape.entries else ():
                    yield (name, entry, *path), words
        elif shape:
            yield from (((name, *path), words) for path, words in paths_in(shape, below))


PATHS = {name: list(paths_in(SCHEMAS[tree["model"]], tree)) for name, tree in TREES.items()}


@st.composite
def changed_decks(draw, model):
    """An example with up to two keys set anew, mostly to values of the right shape."""
    name = draw(st.sampled_from([name for name, tree in TREES.items() if tree["model"] == model]))
    tree = copy.deepcopy(TREES[name])
    for _ in range(draw(st.integers(1, 2))):
        (*above, last), words = draw(st.sampled_from(PATHS[name]))
        section = tree
        for step in above:
            section[step] = section[step] if isinstance(section.get(step), dict) else {}
            section = section[step]
        if draw(st.integers(0, 4)) == 4:
            section[last] = draw(anything)
        elif isinstance(items := section.get(last), list) and items:
            items[draw(st.integers(0, len(items) - 1))] = draw(scalars)
        else:
            section[last] = draw(st.sampled_from(words or NUMBERS) | scalars)
    return tree


def assert_sound(deck):
    saved = deck.to_yaml()
    assert load_deck(DeckSource("saved", saved)).to_yaml() == saved
    EDITOR.validate(yaml.safe_load(saved))
    assert all(deck.warnings)


@seeded(300)
@given(st.sampled_from(list(TEXTS.values())).flatmap(damaged))
def test_mistyped_text(text):
    if deck := answer(lambda: load_deck(DeckSource("deck", text))):
        assert_sound(deck)


@seeded(50)
@given(
    st.sampled_from(["utf-8", "utf-16", "utf-32"]).map(TEXTS["diode"].encode).flatmap(damaged_bytes)
    | st.binary()
)
def test_damaged_files(tmp_path_factory, data):
    (path := tmp_path_factory.getbasetemp() / "damaged.yaml").write_bytes(data)
    if deck := answer(lambda: load_deck(read_source(path))):
        assert_sound(deck)


@pytest.mark.parametrize("model", SCHEMAS)
@seeded(100)
@given(data=st.data())
def test_any_value_for_any_key(model, data):
    tree = data.draw(changed_decks(model))
    if deck := answer(lambda: load_deck(tree)):
        assert_sound(deck)


@seeded(150)
@given(st.sampled_from(list(TEXTS)), st.data())
def test_any_override(name, data):
    path, _ = data.draw(st.sampled_from(PATHS[name]))
    setting = f"{'.'.join(path)}={yaml.safe_dump(data.draw(anything), default_flow_style=True)}"
    setting = data.draw(st.just(setting) | damaged(setting))
    if deck := answer(lambda: load_deck(DeckSource("deck", TEXTS[name]), [setting])):
        assert_sound(deck)


@pytest.mark.validation
@pytest.mark.parametrize("model", SCHEMAS)
@seeded(100)
@given(data=st.data())
def test_check_describes_or_refuses_any_deck_that_loads(model, data):
    tree = data.draw(changed_decks(model))
    if deck := answer(lambda: load_deck(tree)):
        text = answer(lambda: overview(deck, make_plan(deck, 2), 2))
        assert text is None or not {"nan", "inf"} & set(text.replace(",", " ").split()), text
