"""Writes the deck reference from the schema: `python -m motes.deck.reference > docs/deck-reference.md`."""

import sys
from collections.abc import Iterable, Iterator

from pydantic.fields import FieldInfo

from motes.deck.load import SCHEMAS
from motes.deck.section import Named, Section, kind_of, shape_of
from motes.deck.terms import FUNCTIONS, OTHER_SPELLINGS
from motes.deck.units import CONSTANT_UNITS, PHYSICAL_CONSTANTS, PREFIXES, UNITS
from motes.deck.yaml_text import write_yaml

_INTRODUCTION = """\
# Deck reference

Every key of an [electromagnetic](#electromagnetic-decks), an [electrostatic](#electrostatic-decks),
a [gravity](#gravity-decks) or a [gyrokinetic](#gyrokinetic-decks) deck,
and every name that a formula may use.
[Decks](decks.md) explains the language.
`make docs` writes this page from the schema, so edit the schema and not the page.
"""


def reference() -> str:
    lines = [_INTRODUCTION]
    for model, schema in SCHEMAS.items():
        lines += [f"## {model.capitalize()} decks\n", *_section(schema, ())]
    return "\n".join([*lines, *_vocabulary()])


def _section(section: type[Section], path: tuple[str, ...]) -> Iterator[str]:
    if path:
        yield f"### `{'.'.join(path)}`\n"
    rules = [
        f"Give {group}." if group.required else f"You may give {group}, but only one."
        for group in section.alternatives
    ]
    if rules:
        yield " ".join(rules).replace("'", "`") + "\n"
    yield "| Key | Value | Default | Meaning |\n|---|---|---|---|"
    for name, field in section.deck_keys().items():
        yield f"| `{name}` | {_value(field)} | {_default(field)} | {field.description} |"
    yield ""
    for name, field in section.deck_keys().items():
        shape = shape_of(field)
        if isinstance(shape, Named):
            if shape.entries:
                yield from _section(shape.entries, (*path, name, "NAME"))
        elif shape:
            yield from _section(shape, (*path, name))


def _value(field: FieldInfo) -> str:
    shape = shape_of(field)
    if isinstance(shape, Named):
        return "a section per name" if shape.entries else "a formula per name"
    return "a section" if shape else kind_of(field).describe()


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return f"`{write_yaml([field.default]).strip()[1:-1]}`" if field.default else ""


def _vocabulary() -> Iterator[str]:
    yield "## Constants\n\nThe values are those of `scipy.constants`.\n\n| Name | Unit |\n|---|---|"
    for name, (_, dimension) in PHYSICAL_CONSTANTS.items():
        yield f"| `{name}` | {dimension.unit} |"
    yield "\n## Functions\n\n| Arguments | Functions |\n|---|---|"
    for count in dict.fromkeys(FUNCTIONS.values()):
        names = [name for name in FUNCTIONS if FUNCTIONS[name] == count]
        yield f"| {count or '2 or more'} | {_listed(names)} |"
    yield f"\nThese spellings work too: {_listed(OTHER_SPELLINGS)}.\n"
    yield "## Units\n\n| Unit | Also written |\n|---|---|"
    for definition in UNITS:
        name, _, *symbols = definition.split(" = ")
        yield f"| `{name}` | {_listed(symbols)} |"
    prefixes = (definition.replace("- ", " ").rstrip("-").split(" = ") for definition in PREFIXES)
    yield "\n| Prefix | Factor | Symbols |\n|---|---|---|"
    for name, factor, *symbols in prefixes:
        yield f"| `{name}` | {factor} | {_listed(symbols)} |"
    yield f"\nThese also serve as units, without a prefix: {_listed(CONSTANT_UNITS)}. `e` is `q_e`.\n"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    sys.stdout.buffer.write(reference().encode())
