"""The kinds of value that only gravity decks have."""

from dataclasses import dataclass
from typing import Any

from motes.deck import terms
from motes.deck.dimensions import LENGTH, MASS, NUMBER, VELOCITY
from motes.deck.document import Tree
from motes.deck.errors import Problem, quote
from motes.deck.expression import Number
from motes.deck.json_shapes import FLAG, SCALAR, Json, any_of, list_of, words
from motes.deck.kinds import Choice, Flag, Kind, Profile, describe_tree
from motes.deck.lists import read_part
from motes.deck.scope import Scope
from motes.deck.terms import Term
from motes.deck.unit_system import ASTRO, VARIABLES, UnitSystem

# Beyond these, squares and products of a few values would leave floating point.
LARGEST, SMALLEST = 1e60, 1e-60


@dataclass(frozen=True)
class Formula(Profile):
    """A formula of position, time and velocity. They and the result are in the deck's units."""

    def converted(self, term: Term, text: str, scope: Scope) -> Term:
        if term.dimension in (None, NUMBER):
            return term
        if not self.system(scope).physical:
            remedy = "give a bare number, or set 'units: astro'"
            raise Problem(f"{quote(text)} has a physical unit, but the deck is in Henon units; {remedy}")
        if term.dimension != self.dimension:
            expected = f"{self.dimension.noun} ({self.unit(scope)})"
            raise Problem(f"wrong dimension: expected {expected}, but {quote(text)} is {term.dimension.noun}")
        size = self.system(scope).size(self.dimension)
        if term.exact is not None:
            return Term(Number(float(term.exact / size)), NUMBER)
        return terms.apply("/", [term, Term(Number(float(size)), self.dimension)])

    def unit(self, scope: Scope) -> str:
        return self.system(scope).label(self.dimension)

    def system(self, scope: Scope) -> UnitSystem:
        return scope.units

    def variables(self, scope: Scope) -> tuple[str, ...]:
        return tuple(VARIABLES)

    def describe(self) -> str:
        return f"{self.dimension.noun} that may vary with `{' '.join(VARIABLES)}`"


@dataclass(frozen=True)
class Measure(Formula):
    """A formula that does not vary, read as a float in the deck's units."""

    def read(self, tree: Tree, scope: Scope) -> Any:
        value = super().read(tree, scope).constant
        if abs(value) > LARGEST or (self.sign != "any" and 0 < value < SMALLEST):
            raise Problem(f"{value:.6g} is outside the range from {SMALLEST:g} to {LARGEST:g}")
        return value

    def variables(self, scope: Scope) -> tuple[str, ...]:
        return ()

    def describe(self) -> str:
        return self.dimension.noun


class SolarMasses(Measure):
    """A mass function has its breaks at physical masses, even in a deck in Henon units."""

    def system(self, scope: Scope) -> UnitSystem:
        return ASTRO


@dataclass(frozen=True)
class Span(Kind):
    """One value or a range, read as (lowest, highest), or else the `word`."""

    item: Kind
    word: str = ""

    def read(self, tree: Tree, scope: Scope) -> tuple[float, float] | str:
        if isinstance(tree, str):
            if self.word and tree.strip().lower() == self.word:
                return self.word
            value = self.item.read(tree, scope)
            return value, value
        if not isinstance(tree, list) or len(tree) != 2:
            raise self.mismatch(tree)
        lowest, highest = (read_part(self.item, end, scope, index) for index, end in enumerate(tree))
        if lowest > highest:
            raise Problem("the lower end of a range comes first")
        return lowest, highest

    def describe(self) -> str:
        return f"{self.item.describe()}, or a range [lowest, highest]" + (self.word and f", or {self.word}")

    def json_schema(self) -> Json:
        return any_of(SCALAR, list_of(SCALAR, 2, 2))


@dataclass(frozen=True)
class Edges(Kind):
    item: Kind

    def read(self, tree: Tree, scope: Scope) -> tuple[float, ...]:
        if not isinstance(tree, list) or not 2 <= len(tree) <= 33:
            raise self.mismatch(tree)
        edges = tuple(read_part(self.item, edge, scope, index) for index, edge in enumerate(tree))
        for index in range(1, len(edges)):
            if edges[index] <= edges[index - 1]:
                raise Problem("each edge must be above the one before it", index)
        return edges

    def describe(self) -> str:
        return f"a rising list of 2 to 33 edges, each {self.item.describe()}"

    def json_schema(self) -> Json:
        return list_of(SCALAR, 2, 33)


class Switch(Kind):
    def read(self, tree: Tree, scope: Scope) -> str:
        try:
            return "on" if Flag().read(tree, scope) else "off"
        except Problem:
            return Choice(("auto", "on", "off")).read(tree, scope)

    def describe(self) -> str:
        return "auto, on or off"

    def json_schema(self) -> Json:
        return any_of(words("auto"), FLAG)


class BodyTable(Kind):
    _COLUMNS = (Measure(MASS, "not negative"), *[Measure(LENGTH)] * 3, *[Measure(VELOCITY)] * 3)

    def read(self, tree: Tree, scope: Scope) -> tuple[tuple[float, ...], ...]:
        if not isinstance(tree, list) or not tree:
            raise self.mismatch(tree)
        return tuple(self._row(row, scope, index) for index, row in enumerate(tree))

    def _row(self, row: Tree, scope: Scope, index: int) -> tuple[float, ...]:
        if not isinstance(row, list) or len(row) != len(self._COLUMNS):
            raise Problem(
                f"expected the 7 values [m, x, y, z, vx, vy, vz], found {describe_tree(row)}", index
            )
        try:
            return tuple(read_part(kind, row[at], scope, at) for at, kind in enumerate(self._COLUMNS))
        except Problem as problem:
            raise problem.under(index) from None

    def describe(self) -> str:
        return "a list of rows [m, x, y, z, vx, vy, vz]"

    def json_schema(self) -> Json:
        return list_of(list_of(SCALAR, len(self._COLUMNS), len(self._COLUMNS)), 1)
