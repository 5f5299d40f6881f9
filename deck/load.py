"""From a deck's text, or a dict, to its checked settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from motes.deck.base import MODEL
from motes.deck.document import Entry, from_python
from motes.deck.electrostatic import ElectrostaticDeck
from motes.deck.errors import InputError, Problem, closest
from motes.deck.gravity import GravityDeck
from motes.deck.gyrokinetic import GyrokineticDeck
from motes.deck.kinds import describe_tree
from motes.deck.overrides import apply_override, parse_override
from motes.deck.schema import Deck, ElectromagneticDeck
from motes.deck.scope import Scope
from motes.deck.section import as_mapping
from motes.deck.source import DeckSource, read_source
from motes.deck.yaml_text import read_yaml

AnyDeck: TypeAlias = Deck | GravityDeck | GyrokineticDeck
SCHEMAS: dict[str, type[AnyDeck]] = {
    "electromagnetic": ElectromagneticDeck,
    "electrostatic": ElectrostaticDeck,
    "gravity": GravityDeck,
    "gyrokinetic": GyrokineticDeck,
}


def load_deck(source: DeckSource | Mapping[str, Any], overrides: Sequence[str] = ()) -> AnyDeck:
    """Check the whole deck, after applying `overrides` (`KEY=VALUE`). Its first fault raises `InputError`."""
    if isinstance(overrides, str | Mapping):
        raise InputError('overrides must be a list of KEY=VALUE strings, such as ["time.steps=5"].')
    document = _read(source)
    settings = [parse_override(text) for text in overrides]
    original_constants = _constant_names(document)
    # The model chooses the schema, which the other overrides need.
    for path, value in settings:
        if path == ("model",):
            apply_override(document, Deck, path, value)
    schema = _schema_of(document)
    for path, value in settings:
        apply_override(document, schema, path, value)
    deck, scope = _validate(document, schema, source.folder if isinstance(source, DeckSource) else Path())
    for path, _ in settings:
        if path[0] == "constants" and path[-1] in deck.constants.keys() - original_constants - scope.used:
            # It would change nothing, so it is almost surely a slip for one that the deck has.
            match = closest(path[-1], sorted(original_constants))
            hint = f"; did you mean '{match}'?" if match else ""
            raise document.error(path, f"the deck has no such constant, and no formula uses it{hint}")
    return deck


def load_file(path: Path) -> AnyDeck:
    return load_deck(read_source(path))


def _read(source: DeckSource | Mapping[str, Any]) -> Entry:
    if isinstance(source, DeckSource):
        document = read_yaml(source.text, lambda line: f"{source.name}, line {line}")
    else:
        document = from_python(source)
    if not isinstance(document.value, dict):
        found = describe_tree(document.tree()) if document.value else "nothing"
        raise document.error(
            (), f"a deck is a mapping of keys such as 'model' and 'grid', but this holds {found}"
        )
    return document


def _constant_names(document: Entry) -> set[str]:
    constants = as_mapping(document.tree()).get("constants")
    return set(constants) if isinstance(constants, dict) else set()


def _schema_of(document: Entry) -> type[AnyDeck]:
    written = as_mapping(document.tree())
    if written.get("model") is None:
        # The schema tells a missing key from a misspelt one.
        if "equilibrium" in written:
            return GyrokineticDeck
        return GravityDeck if "bodies" in written else ElectromagneticDeck
    try:
        model = MODEL.read(written["model"], Scope({}, ()))
    except Problem as problem:
        raise document.error(("model",), str(problem)) from None
    return SCHEMAS[model]


def _validate(document: Entry, schema: type[AnyDeck], folder: Path) -> tuple[AnyDeck, Scope]:
    written = as_mapping(document.tree())
    try:
        scope = schema.scope_of(written, folder)
    except Problem as problem:
        raise document.error(problem.path, str(problem)) from None
    try:
        deck = schema.model_validate(written, context=scope)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        if not isinstance(cause, Problem):
            raise
        raise document.error((*first["loc"], *cause.path), str(cause)) from None
    deck._document, deck._dimensionless = document, scope.dimensionless
    return deck, scope
