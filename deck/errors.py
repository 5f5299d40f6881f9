"""The error that bad input raises."""

import difflib
from collections.abc import Collection, Iterable

KeyPath = tuple[str | int, ...]


class InputError(ValueError):
    """Something the user gave is wrong. The message is complete: it needs no traceback."""


class Problem(ValueError):
    """A fault in a value, not yet placed in its file. `path` leads from that value to the part at fault."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path: KeyPath = path

    def under(self, *path: str | int) -> "Problem":
        return Problem(str(self), *path, *self.path)


def shorten(text: str) -> str:
    """User text that is fit to stand in a one-line message."""
    line = " ".join(text.split())
    return line if len(line) <= 70 else line[:67] + "..."


def quote(text: str) -> str:
    return f"'{shorten(text)}'"


def either(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} or {last}" if others else last


def closest(word: str, known: Iterable[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower()[:100], by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the likeliest meaning, or else all there is to choose."""
    names = list(known)
    if match := closest(word, names):
        return f"did you mean '{match}'?"
    return f"expected {either(names)}" if names else "there are none"


def unknown(noun: str, word: str, known: Iterable[str]) -> Problem:
    return Problem(f"unknown {noun} {quote(word)}; {suggest(word, known)}")


def require_key(name: str, known: Collection[str]) -> None:
    if name not in known:
        raise Problem(f"unknown key; {suggest(name, known)}", name)
