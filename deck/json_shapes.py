"""The pieces from which each kind of value describes its shape in JSON Schema."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from motes.deck.document import FLAG_WORDS

Json = dict[str, Any]

# A unit or a formula makes any number a string.
SCALAR: Json = {"type": ["number", "string"]}


def words(*known: str) -> Json:
    """The `enum` is for completion. The pattern allows the other spellings that a deck does."""
    spellings = "|".join(re.sub(r"[A-Za-z_]", _either_form, word) for word in known)
    return any_of({"enum": list(known)}, {"type": "string", "pattern": rf"^\s*({spellings})\s*$"})


def _either_form(letter: re.Match[str]) -> str:
    return "[_-]" if letter[0] == "_" else f"[{letter[0].lower()}{letter[0].upper()}]"


def any_of(*shapes: Json) -> Json:
    return {"anyOf": [each for shape in shapes for each in shape.get("anyOf", [shape])]}


def or_null(shape: Json) -> Json:
    return any_of(shape, {"type": "null"})


def list_of(item: Json, fewest: int = 0, most: int | None = None) -> Json:
    return {"type": "array", "items": item, "minItems": fewest} | ({} if most is None else {"maxItems": most})


def mapping(keys: Mapping[str, Json], required: Sequence[str] = ()) -> Json:
    shape = {"type": "object", "properties": dict(keys), "additionalProperties": False}
    return shape | ({"required": list(required)} if required else {})


def by_name(entry: Json) -> Json:
    return {"type": "object", "additionalProperties": entry}


FLAG = any_of({"type": "boolean"}, words(*FLAG_WORDS))
