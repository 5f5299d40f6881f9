"""The kinds of value that a key may take. Each reads its text, checks it, and describes itself."""

import math
import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema

from motes.deck import terms
from motes.deck.dimensions import ENERGY, NUMBER, TEMPERATURE, TIME, Dimension
from motes.deck.document import FLAG_WORDS, Tree
from motes.deck.errors import InputError, Problem, either, quote, unknown
from motes.deck.expression import Expression
from motes.deck.json_shapes import FLAG, SCALAR, Json, words
from motes.deck.scope import AXES, BUILT_IN, Scope
from motes.deck.terms import Term
from motes.deck.units import parse_duration

Sign = Literal["any", "positive", "not negative"]

# Up to here a float holds every integer.
MAX_EXACT = 2**53


class Kind(ABC):
    """Stands in a field's `Annotated[...]`, as its validator."""

    @abstractmethod
    def read(self, tree: Tree, scope: Scope) -> Any: ...

    @abstractmethod
    def describe(self) -> str: ...

    def json_schema(self) -> Json:
        """For editors: it must allow whatever `read` does."""
        return SCALAR

    def text(self, tree: Tree) -> str:
        if not isinstance(tree, str) or not tree.strip():
            raise self.mismatch(tree)
        return tree.strip()

    def mismatch(self, tree: Tree) -> Problem:
        return Problem(f"expected {self.describe()}, found {describe_tree(tree)}")

    def __get_pydantic_core_schema__(
        self, source: object, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        def validate(tree: Tree, info: core_schema.ValidationInfo) -> Any:
            assert isinstance(info.context, Scope)
            return None if tree is None else self.read(tree, info.context)

        return core_schema.with_info_plain_validator_function(validate)


def describe_tree(tree: Tree) -> str:
    if isinstance(tree, list):
        return f"a list of {len(tree)}"
    if isinstance(tree, dict):
        return "a mapping"
    return quote(tree) if tree else "no value"


@dataclass(frozen=True)
class Profile(Kind):
    """A formula that may vary in space, and in time too if `in_time`."""

    dimension: Dimension
    sign: Sign = "any"
    in_time: bool = False

    def read(self, tree: Tree, scope: Scope) -> Any:
        text = self.text(tree)
        expression = Expression(self.converted(scope.read(text), text, scope).node)
        allowed = self.variables(scope)
        for name in sorted(expression.variables.difference(allowed)):
            reason = f"it may vary only with {either(allowed)}" if allowed else "it must be constant"
            if name in AXES and AXES[0] in allowed:
                reason = f"the grid is {len(scope.axes)}D and has no {name} axis"
            raise Problem(f"{quote(text)} depends on {name}, but {reason}")
        value = expression.constant
        if (
            value is not None
            and self.sign != "any"
            and (value <= 0 if self.sign == "positive" else value < 0)
        ):
            rule = "must be positive" if self.sign == "positive" else "must not be negative"
            raise Problem(f"{rule}, but {quote(text)} is {value:.6g} {self.unit(scope)}".rstrip())
        return expression

    def variables(self, scope: Scope) -> tuple[str, ...]:
        return (*scope.axes, "t") if self.in_time else scope.axes

    def unit(self, scope: Scope) -> str:
        return self.dimension.unit

    def converted(self, term: Term, text: str, scope: Scope) -> Term:
        if term.dimension not in (None, NUMBER, self.dimension):
            raise Problem(
                f"wrong dimension: expected {self.dimension}, but {quote(text)} is {term.dimension}"
            )
        return term

    def describe(self) -> str:
        return f"{self.dimension} that may vary in {'space and time' if self.in_time else 'space'}"


@dataclass(frozen=True)
class InTime(Profile):
    """A formula of time alone."""

    def variables(self, scope: Scope) -> tuple[str, ...]:
        return ("t",)

    def describe(self) -> str:
        return f"{self.dimension} that may vary in time"


@dataclass(frozen=True)
class Temperature(Profile):
    """An energy or kelvin, read as joules."""

    dimension: Dimension = ENERGY
    sign: Sign = "not negative"

    def converted(self, term: Term, text: str, scope: Scope) -> Term:
        if term.dimension == TEMPERATURE:
            return terms.apply("*", [term, BUILT_IN["k_B"]])
        if term.dimension in (None, ENERGY) or (term.dimension == NUMBER and term.constant == 0):
            return term
        expected = "an energy or a temperature with its unit, such as 10 eV or 300 K"
        raise Problem(f"wrong dimension: expected {expected}, but {quote(text)} is {term.dimension}")

    def describe(self) -> str:
        return "an energy (eV) or a temperature (K) that may vary in space" + " and time" * self.in_time


@dataclass(frozen=True)
class Quantity(Profile):
    """A formula that does not vary, read as a float."""

    def read(self, tree: Tree, scope: Scope) -> Any:
        return super().read(tree, scope).constant

    def variables(self, scope: Scope) -> tuple[str, ...]:
        return ()

    def describe(self) -> str:
        return str(self.dimension)


@dataclass(frozen=True)
class WallTime(Quantity):
    """Seconds on the clock, which may also be written as for Slurm."""

    dimension: Dimension = TIME
    sign: Sign = "positive"

    def read(self, tree: Tree, scope: Scope) -> Any:
        if ":" not in self.text(tree):
            return super().read(tree, scope)
        try:
            return parse_duration(self.text(tree))
        except InputError as error:
            raise Problem(str(error)) from None

    def describe(self) -> str:
        return "a time (s), or HH:MM:SS"


@dataclass(frozen=True)
class Whole(Kind):
    lowest: int
    highest: int = MAX_EXACT

    def read(self, tree: Tree, scope: Scope) -> int:
        text = self.text(tree)
        literal = re.fullmatch(r"[-+]?[0-9]{1,40}(_[0-9]{1,10}){0,10}", text)
        value = int(text) if literal else self._from_formula(text, scope)
        if not self.lowest <= value <= self.highest:
            found = value if literal else f"{quote(text)}, which is {value}"
            raise Problem(f"must be from {self.lowest} to {self.highest}, found {found}")
        return value

    def _from_formula(self, text: str, scope: Scope) -> int:
        value: float = Quantity(NUMBER).read(text, scope)
        if abs(value) >= MAX_EXACT:
            raise Problem(f"{quote(text)} is too large to be worked out exactly as a whole number")
        # A ratio such as length / spacing is whole only to rounding.
        if not math.isclose(value, round(value), rel_tol=1e-13) or abs(value - round(value)) > 1e-3:
            raise Problem(f"expected a whole number, but {quote(text)} is {value!r}")
        return round(value)

    def describe(self) -> str:
        if self.highest == MAX_EXACT:
            return f"a whole number from {self.lowest}"
        return f"a whole number from {self.lowest} to {self.highest}"


@dataclass(frozen=True)
class Choice(Kind):
    """One of some words, in either letter case, and with hyphens for underscores if the user likes."""

    words: tuple[str, ...]

    def read(self, tree: Tree, scope: Scope) -> str:
        text = self.text(tree)
        for word in self.words:
            if word.lower() == text.lower().replace("-", "_"):
                return word
        raise unknown("choice", text, self.words)

    def describe(self) -> str:
        return either(self.words)

    def json_schema(self) -> Json:
        return words(*self.words)


class Flag(Kind):
    def read(self, tree: Tree, scope: Scope) -> bool:
        word = self.text(tree).lower()
        if word not in FLAG_WORDS:
            raise self.mismatch(tree)
        return FLAG_WORDS[word]

    def describe(self) -> str:
        return "true or false"

    def json_schema(self) -> Json:
        return FLAG


@dataclass(frozen=True)
class Text(Kind):
    meaning: str

    def read(self, tree: Tree, scope: Scope) -> str:
        return self.text(tree)

    def describe(self) -> str:
        return self.meaning

    def json_schema(self) -> Json:
        return {"type": ["string", "number", "boolean"]}


class FilePath(Kind):
    """Read as an absolute path. The file is not opened, since a finished run is read without it."""

    def read(self, tree: Tree, scope: Scope) -> Path:
        text = self.text(tree)
        if "\0" in text:
            raise self.mismatch(tree)
        # Unlike Path's, this function leaves the name of an unknown user as it is.
        return (scope.folder / os.path.expanduser(text)).absolute()  # noqa: PTH111

    def describe(self) -> str:
        return "a path"
