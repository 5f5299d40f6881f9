"""What the decks of all models share."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated

from pydantic import PrivateAttr

from motes.deck.document import Entry, Tree, split_key
from motes.deck.errors import InputError
from motes.deck.kinds import Choice, Whole
from motes.deck.scope import Scope
from motes.deck.section import Section, key, named_entries
from motes.deck.yaml_text import write_yaml

MODEL = Choice(("electromagnetic", "electrostatic", "gravity", "gyrokinetic"))


class BaseDeck(Section):
    model: Annotated[str, MODEL] = key("The physics.", required=True)
    seed: Annotated[int, Whole(0, 2**64 - 1)] = key("Selects the random numbers.", "0")
    constants: dict[str, str] = key("Named values for use in formulas, in any order.", {})
    _document: Entry = PrivateAttr()
    _dimensionless: set[str] = PrivateAttr()

    @classmethod
    def constants_of(cls, written: dict[str, Tree]) -> dict[str, Tree]:
        return named_entries(written.get("constants"), "constants")

    @classmethod
    @abstractmethod
    def scope_of(cls, written: dict[str, Tree], folder: Path) -> Scope:
        """What formulas may depend on. It is needed before any value is checked."""

    def error(self, key: str, message: str) -> InputError:
        """An error that names the file, the line and the dotted `key`."""
        return self._document.error(split_key(key), message)

    def place(self, key: str) -> str:
        """The file and line of the dotted `key`, and the key, for a message."""
        return f"{self._document.place_of(split_key(key))}: {key}"

    def to_yaml(self) -> str:
        """The deck with every default filled in. It keeps the formulas, and loads to the same bits."""
        return write_yaml(self.to_tree())
