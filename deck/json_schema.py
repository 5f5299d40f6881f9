"""The JSON Schema of decks, for editors. It knows keys and shapes; only loading a deck checks its values."""

import json

from pydantic.fields import FieldInfo

from motes.deck.diagnostics import Bins
from motes.deck.gravity import GravityDeck
from motes.deck.json_shapes import FLAG, SCALAR, Json, any_of, by_name, mapping, or_null, words
from motes.deck.load import SCHEMAS
from motes.deck.section import Named, Section, kind_of, shape_of
from motes.deck.species import Species

# What a section's `fill` allows beyond its declared keys.
_IMPLIED: dict[type[Section], tuple[str, ...]] = {Species: ("density", "per_cell"), Bins: ("value",)}
_SWITCHED: dict[type[Section], tuple[str, ...]] = {GravityDeck: ("tide", "stellar_evolution")}


def json_schema() -> Json:
    """In draft 7, which every editor knows."""
    sections: dict[str, Json] = {}
    by_model = [
        {"if": {"properties": {"model": words(model)}, "required": ["model"]}, "then": _refer(deck, sections)}
        for model, deck in SCHEMAS.items()
    ]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A deck of motes",
        "type": "object",
        "properties": {"model": words(*SCHEMAS)},
        "required": ["model"],
        "allOf": by_model,
        "definitions": sections,
    }


def json_schema_text() -> str:
    """With a line for each section, so that a change of keys is a small change of the file."""
    schema = json_schema()
    sections = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in schema.pop("definitions").items()]
    return json.dumps(schema)[:-1] + ', "definitions": {\n' + ",\n".join(sections) + "\n}}\n"


def _refer(section: type[Section], sections: dict[str, Json]) -> Json:
    # Several models have a section of one name.
    name = f"{section.__module__.removeprefix('motes.deck.')}.{section.__name__}"
    if name not in sections:
        fields = section.deck_keys()
        required = [
            key for key in fields if fields[key].is_required() and key not in _IMPLIED.get(section, ())
        ]
        keys = {}
        for key, field in fields.items():
            shape = _value(field, sections)
            if key in _SWITCHED.get(section, ()):
                shape = any_of(shape, FLAG, words("none"))
            # Within `anyOf`, since a `$ref` hides whatever stands beside it.
            shape = any_of(shape) if key in required else or_null(shape)
            keys[key] = {"description": _description(field), **shape}
        sections[name] = mapping(keys, required)
    return {"$ref": f"#/definitions/{name}"}


def _value(field: FieldInfo, sections: dict[str, Json]) -> Json:
    shape = shape_of(field)
    if isinstance(shape, Named):
        return by_name(or_null(_refer(shape.entries, sections) if shape.entries else SCALAR))
    if shape is None:
        return kind_of(field).json_schema()
    if shape.shorthand:
        return any_of(_refer(shape, sections), _value(shape.deck_keys()[shape.shorthand], sections))
    return _refer(shape, sections)


def _description(field: FieldInfo) -> str:
    takes = "" if shape_of(field) else f" It is {kind_of(field).describe()}."
    default = f" Default: {field.default}." if isinstance(field.default, str) else ""
    return f"{field.description}{takes}{default}"
