"""The kinds of value that only gyrokinetic decks have, and sections whose `kind` chooses their keys."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from motes.deck.dimensions import NUMBER, Dimension
from motes.deck.document import Tree
from motes.deck.errors import Problem, either, quote
from motes.deck.json_shapes import SCALAR, Json, any_of, list_of
from motes.deck.kinds import Choice, Kind, Profile, Whole
from motes.deck.lists import Selection, read_part
from motes.deck.scope import Scope
from motes.deck.section import Section
from motes.deck.terms import Term

Radii = tuple[float, float | Literal["wall"]]


@dataclass(frozen=True)
class Radial(Profile):
    """A formula of r. The model's units have no size, so it takes no physical unit."""

    dimension: Dimension = NUMBER
    measure: str = ""

    def converted(self, term: Term, text: str, scope: Scope) -> Term:
        if term.dimension not in (None, NUMBER):
            expected = f"a bare number, in {self.measure}" if self.measure else "a bare number"
            raise Problem(f"expected {expected}, but {quote(text)} is {term.dimension}")
        return term

    def describe(self) -> str:
        return "a formula of `r`"


@dataclass(frozen=True)
class Scaled(Radial):
    """A number in the model's units, from `lowest` to `highest`."""

    lowest: float = -1e6
    highest: float = 1e6

    def read(self, tree: Tree, scope: Scope) -> Any:
        value = super().read(tree, scope).constant
        if not self.lowest <= value <= self.highest:
            side, limit = ("least", self.lowest) if value < self.lowest else ("most", self.highest)
            raise Problem(f"must be at {side} {limit:g}, but is {value:.6g}")
        return value

    def variables(self, scope: Scope) -> tuple[str, ...]:
        return ()

    def describe(self) -> str:
        return f"a number, in {self.measure}" if self.measure else "a number"


def positive(measure: str = "", lowest: float = 1e-9, highest: float = 1e6) -> Scaled:
    return Scaled(sign="positive", measure=measure, lowest=lowest, highest=highest)


def not_negative(measure: str = "", highest: float = 1e6) -> Scaled:
    return Scaled(sign="not negative", measure=measure, highest=highest)


@dataclass(frozen=True)
class OrWord(Kind):
    item: Kind
    word: str

    def read(self, tree: Tree, scope: Scope) -> Any:
        if isinstance(tree, str) and tree.strip().lower() == self.word:
            return self.word
        try:
            return self.item.read(tree, scope)
        except Problem as problem:
            raise Problem(f"{problem}; '{self.word}' is allowed too") from None

    def describe(self) -> str:
        return f"{self.item.describe()}, or {self.word}"

    def json_schema(self) -> Json:
        # To readers of YAML 1.1, `off` is false.
        return any_of(self.item.json_schema(), {"enum": [self.word, *[False] * (self.word == "off")]})


class RadialRange(Kind):
    _RADIUS = not_negative("minor radii", 10)

    def read(self, tree: Tree, scope: Scope) -> Radii:
        if not isinstance(tree, list) or len(tree) != 2:
            raise self.mismatch(tree)
        inner = read_part(self._RADIUS, tree[0], scope, 0)
        outer = read_part(OrWord(self._RADIUS, "wall"), tree[1], scope, 1)
        if inner >= 1:
            raise Problem(f"the inner radius is r/a and must be below 1, but is {inner:.6g}", 0)
        if outer != "wall" and outer <= inner:
            raise Problem(f"the outer radius must be above the inner one, which is {inner:.6g}", 1)
        return inner, outer

    def describe(self) -> str:
        return "[inner, outer] in minor radii"

    def json_schema(self) -> Json:
        return list_of(SCALAR, 2, 2)


class ModeNumbers(Kind):
    def read(self, tree: Tree, scope: Scope) -> Any:
        if tree == []:
            raise Problem("give at least one mode")
        return Selection(Whole(0, 10_000)).read(tree, scope)

    def describe(self) -> str:
        return "a list of different whole numbers from 0"

    def json_schema(self) -> Json:
        return any_of(list_of(SCALAR, 1), SCALAR)


class ByKind(Section):
    """`keys_of` gives the keys that only some kinds take, with their defaults. None makes one required."""

    keys_of: ClassVar[dict[str, dict[str, Tree]]] = {}

    @classmethod
    def fill(cls, written: dict[str, Tree]) -> dict[str, Tree]:
        filled = super().fill(written)
        kind = read_part(Choice(tuple(cls.keys_of)), filled["kind"], Scope({}, ()), "kind")
        own = cls.keys_of[kind]
        for name in written:
            takers = [f"'{other}'" for other, names in cls.keys_of.items() if name in names]
            if takers and name not in own and filled[name] is not None:
                raise Problem(f"goes with the kind {either(takers)}, not with '{kind}'", name)
        for name, default in own.items():
            if filled[name] is None and default is None:
                raise Problem(f"this key is required for the kind '{kind}'", name)
        return filled | {name: default for name, default in own.items() if filled[name] is None}
