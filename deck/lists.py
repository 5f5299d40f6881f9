"""The kinds of value that are lists of other kinds."""

from dataclasses import dataclass
from typing import Any, Literal

from motes.deck.document import Tree
from motes.deck.errors import Problem, quote
from motes.deck.json_shapes import Json, any_of, list_of
from motes.deck.kinds import Kind, describe_tree
from motes.deck.scope import Scope


def read_part(kind: Kind, tree: Tree, scope: Scope, step: str | int) -> Any:
    try:
        return kind.read(tree, scope)
    except Problem as problem:
        raise problem.under(step) from None


def _read_items(kind: Kind, items: list[Tree], scope: Scope) -> tuple[Any, ...]:
    return tuple(read_part(kind, item, scope, index) for index, item in enumerate(items))


@dataclass(frozen=True)
class Components(Kind):
    """The x, y and z components of a vector, whatever the dimension of the grid."""

    item: Kind
    single: Literal["refused", "repeated"] = "refused"

    def read(self, tree: Tree, scope: Scope) -> tuple[Any, ...]:
        if isinstance(tree, str) and self.single == "repeated":
            return (self.item.read(tree, scope),) * 3
        if not isinstance(tree, list) or len(tree) != 3:
            raise self.mismatch(tree)
        return _read_items(self.item, tree, scope)

    def describe(self) -> str:
        shape = "one value or a list" if self.single == "repeated" else "a list"
        return f"{shape} of three (x, y, z), each {self.item.describe()}"

    def json_schema(self) -> Json:
        item = self.item.json_schema()
        return any_of(list_of(item, 3, 3), *[item] * (self.single == "repeated"))


@dataclass(frozen=True)
class PerAxis(Kind):
    """One value for each axis of the grid. A single value, where it is `kept`, is not made a tuple."""

    item: Kind
    single: Literal["refused", "kept"] = "refused"

    def read(self, tree: Tree, scope: Scope) -> Any:
        if isinstance(tree, str) and self.single == "kept":
            return self.item.read(tree, scope)
        if not isinstance(tree, list) or len(tree) != len(scope.axes):
            count = len(scope.axes)
            raise Problem(f"expected a list of {count}, as the grid is {count}D, found {describe_tree(tree)}")
        return _read_items(self.item, tree, scope)

    def describe(self) -> str:
        shape = "one value or a list" if self.single == "kept" else "a list"
        return f"{shape} with one entry per axis, each {self.item.describe()}"

    def json_schema(self) -> Json:
        item = self.item.json_schema()
        return any_of(list_of(item, 1, 3), *[item] * (self.single == "kept"))


@dataclass(frozen=True)
class Axes(Kind):
    """The list whose length sets the dimension."""

    item: Kind

    def read(self, tree: Tree, scope: Scope) -> tuple[Any, ...]:
        if not isinstance(tree, list) or not 1 <= len(tree) <= 3:
            raise self.mismatch(tree)
        return _read_items(self.item, tree, scope)

    def describe(self) -> str:
        return f"a list of 1 to 3 entries, each {self.item.describe()}"

    def json_schema(self) -> Json:
        return list_of(self.item.json_schema(), 1, 3)


@dataclass(frozen=True)
class Selection(Kind):
    """Any number of different names. A single one needs no brackets."""

    item: Kind

    def read(self, tree: Tree, scope: Scope) -> tuple[str, ...]:
        if not isinstance(tree, list):
            return (self.item.read(self.text(tree), scope),)
        names = _read_items(self.item, tree, scope)
        seen = set()
        for index, name in enumerate(names):
            if name in seen:
                raise Problem(f"{quote(str(name))} is listed twice", index)
            seen.add(name)
        return names

    def describe(self) -> str:
        return f"a list, each entry {self.item.describe()}"

    def json_schema(self) -> Json:
        return any_of(list_of(self.item.json_schema()), self.item.json_schema())
