import json
from functools import cache

import jsonschema
import pytest
import yaml

from motes.deck.json_schema import json_schema, json_schema_text
from motes.deck.load import load_deck
from motes.deck.source import read_source

from support import ROOT, motes_command

EXAMPLES = sorted((ROOT / "inputs").glob("*.yaml"))


@cache
def validator():
    return jsonschema.Draft7Validator(json_schema())


def example(name):
    return yaml.safe_load((ROOT / f"inputs/{name}.yaml").read_text())


def test_the_shipped_schema_is_current_and_sound():
    shipped = (ROOT / "docs/deck.schema.json").read_text()
    assert shipped == json_schema_text() == motes_command("schema").stdout, "run `make docs`"
    assert json.loads(shipped) == json_schema()
    jsonschema.Draft7Validator.check_schema(json_schema())


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_fits_as_written_and_as_a_run_saves_it(path):
    validator().validate(yaml.safe_load(path.read_text()))
    validator().validate(yaml.safe_load(load_deck(read_source(path)).to_yaml()))


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("weibel", "model", "electric"),
        ("weibel", "species.up.densty", 1),
        ("weibel", "species.up.drift", [0, 0]),
        ("weibel", "species.up.loading", "calm"),
        ("weibel", "grid", None),
        ("weibel", "grid.cells", 16),
        ("weibel", "grid.boundaries", {"w": "periodic"}),
        ("diode", "grid.boundaries.x", [{"potential": 1}, "conductor"]),
        ("diode", "lasers", {}),
        ("cyclone", "linear", "perhaps"),
        ("cyclone", "fields.toroidal_modes", []),
        ("plummer", "tide", "strong"),
        ("pythagorean", "bodies.stars.table", [[1, 2, 3]]),
    ],
)
def test_an_editor_would_mark_a_slip(name, key, value):
    section = deck = example(name)
    *above, last = key.split(".")
    for step in above:
        section = section[step]
    section[last] = value
    assert not validator().is_valid(deck)
