"""A deck as it was written: a tree of text in which every entry knows where it came from.

Scalars stay text until the schema says what they are, so YAML's guesses (`no` is false, `010` is 8,
`1e25` is a string) never apply.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

from motes.deck.errors import InputError, KeyPath, shorten

Tree: TypeAlias = "str | list[Tree] | dict[str, Tree] | None"

FLAG_WORDS = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False}

MAX_DEPTH = 20
MAX_ENTRIES = 20_000
MAX_CHARACTERS = 200_000


@dataclass
class Entry:
    value: "str | list[Entry] | dict[str, Entry] | None"
    place: str

    def tree(self) -> Tree:
        if isinstance(self.value, list):
            return [item.tree() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.tree() for key, item in self.value.items()}
        return self.value

    def error(self, path: KeyPath, message: str) -> InputError:
        """An error at `path` below this entry."""
        return error_at(self.place_of(path), path, message)

    def place_of(self, path: KeyPath) -> str:
        """That of the last key on the way that was written."""
        entry = self
        for step in path:
            if isinstance(entry.value, dict) and str(step) in entry.value:
                entry = entry.value[str(step)]
            elif isinstance(entry.value, list) and isinstance(step, int) and step < len(entry.value):
                entry = entry.value[step]
            else:
                break
        return entry.place


def error_at(place: str, path: KeyPath, message: str) -> InputError:
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{shorten(step)}" for step in path)[1:]
    return InputError(f"{place}: {key}: {message}" if path else f"{place}: {message}")


def split_key(key: str) -> KeyPath:
    """`grid.size[1]` as `("grid", "size", 1)`."""
    return tuple(int(index) if index else name for index, name in re.findall(r"\[(\d+)\]|([^.\[]+)", key))


class Budget:
    """Bounds a document as it is built, since aliases let a short text stand for a vast tree."""

    def __init__(self) -> None:
        self._entries = 0
        self._characters = 0

    def spend(self, value: object, place: str, path: KeyPath) -> None:
        self._entries += 1
        self._characters += len(value) if isinstance(value, str) else 0
        if len(path) > MAX_DEPTH:
            raise error_at(place, path[:3], f"nested more than {MAX_DEPTH} levels deep")
        if self._entries > MAX_ENTRIES or self._characters > MAX_CHARACTERS:
            limits = f"{MAX_ENTRIES} values or {MAX_CHARACTERS} characters"
            raise error_at(
                place, path[:3], f"the deck holds more than {limits}, counting what aliases repeat"
            )


def from_python(deck: Mapping[str, object]) -> Entry:
    """A copy of a deck given as dicts, lists, tuples and NumPy values."""
    return _convert(deck, (), Budget())


def _convert(value: object, path: KeyPath, budget: Budget) -> Entry:
    place = "deck"
    budget.spend(value, place, path)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise error_at(place, path, f"keys must be strings, but one is of type {type(key).__name__}")
        return Entry({str(key): _convert(item, (*path, key), budget) for key, item in value.items()}, place)
    if isinstance(value, list | tuple | np.ndarray):
        return Entry([_convert(item, (*path, index), budget) for index, item in enumerate(value)], place)
    if value is None:
        return Entry(None, place)
    if isinstance(value, str | os.PathLike):
        return Entry(str(os.fspath(value)), place)
    if isinstance(value, bool | np.bool_):
        return Entry("true" if value else "false", place)
    # NumPy counts a timedelta as an integer, which would lose its unit.
    if isinstance(value, Real) and not isinstance(value, np.timedelta64):
        try:
            number = float(value)
        except OverflowError:
            raise error_at(place, path, "the number is too large") from None
        return Entry(str(int(value)) if isinstance(value, Integral) else repr(number), place)
    found = type(value).__name__
    raise error_at(
        place, path, f"expected a number, a string, a list or a dict, found a value of type {found}"
    )
