"""The walls of the box: `grid.boundaries`."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

from motes.deck.dimensions import CHARGE, ENERGY
from motes.deck.document import Tree
from motes.deck.errors import Problem, either, require_key, suggest
from motes.deck.expression import Expression, Number
from motes.deck.json_shapes import Json, any_of, by_name, list_of, mapping, or_null
from motes.deck.kinds import Choice, InTime, Kind, Temperature
from motes.deck.lists import PerAxis, read_part
from motes.deck.scope import AXES, Scope

T = TypeVar("T")

SIDES = ("lower", "upper")
WALL_NAMES = tuple(f"{axis}_{side}" for axis in AXES for side in SIDES)  # numbered 2 * axis + side
FATES = ("absorb", "reflect", "thermal")
_KINDS = {
    "electromagnetic": ("periodic", "conductor", "absorbing"),
    "electrostatic": ("periodic", "conductor", "insulating", "open"),
}
_KIND = Choice(tuple(dict.fromkeys(kind for kinds in _KINDS.values() for kind in kinds)))
_GROUNDED = Expression(Number(0.0))


@dataclass(frozen=True)
class BySpecies(Generic[T]):
    usual: T
    named: dict[str, T] = field(default_factory=dict)

    def __getitem__(self, species: str) -> T:
        return self.named.get(species, self.usual)


@dataclass(frozen=True)
class Wall:
    kind: str
    potential: Expression = _GROUNDED  # of t, in volts
    particles: BySpecies[str] = field(default_factory=lambda: BySpecies("absorb"))
    temperature: BySpecies[float | None] = field(default_factory=lambda: BySpecies(None))  # in joules


Walls: TypeAlias = tuple[tuple[Wall, Wall], ...]  # by axis and side


class _WallTemperature(Temperature):
    def read(self, tree: Tree, scope: Scope) -> Any:
        return super().read(tree, scope).constant

    def variables(self, scope: Scope) -> tuple[str, ...]:
        return ()

    def describe(self) -> str:
        return "an energy (eV) or a temperature (K)"


@dataclass(frozen=True)
class _PerSpecies(Kind):
    item: Kind
    default: object

    def read(self, tree: Tree, scope: Scope) -> BySpecies[Any]:
        if not isinstance(tree, dict):
            return BySpecies(self.item.read(tree, scope))
        named = {name: read_part(self.item, each, scope, name) for name, each in tree.items()}
        return BySpecies(self.default, named)

    def describe(self) -> str:
        return f"{self.item.describe()}, for all species or by name"

    def json_schema(self) -> Json:
        return any_of(self.item.json_schema(), by_name(self.item.json_schema()))


_KEYS: dict[str, Kind] = {
    "kind": _KIND,
    "potential": InTime(ENERGY / CHARGE),
    "particles": _PerSpecies(Choice(FATES), "absorb"),
    "temperature": _PerSpecies(_WallTemperature(sign="positive"), None),
}


class _Wall(Kind):
    def read(self, tree: Tree, scope: Scope) -> Wall:
        if not isinstance(tree, dict):
            return Wall(_KIND.read(tree, scope))
        given = {name: each for name, each in tree.items() if each is not None}
        for name in given:
            require_key(name, _KEYS)
        if "kind" not in given:
            raise Problem(f"a wall needs a kind: {_KIND.describe()}")
        wall = Wall(**{name: read_part(_KEYS[name], each, scope, name) for name, each in given.items()})
        if wall.kind == "periodic" and len(given) > 1:
            raise Problem(
                "a periodic wall takes no other key", next(name for name in given if name != "kind")
            )
        if "potential" in given and wall.kind != "conductor":
            raise Problem(f"only a conductor has a potential, and this wall is {wall.kind}", "potential")
        if "temperature" in given and "thermal" not in (wall.particles.usual, *wall.particles.named.values()):
            raise Problem("has no effect without particles: thermal", "temperature")
        return wall

    def describe(self) -> str:
        return f"a kind ({_KIND.describe()}) or a mapping of {', '.join(_KEYS)}"

    def json_schema(self) -> Json:
        keys = {name: or_null(kind.json_schema()) for name, kind in _KEYS.items()}
        return any_of(_KIND.json_schema(), mapping(keys, ["kind"]))


class _Pair(Kind):
    def read(self, tree: Tree, scope: Scope) -> tuple[Wall, Wall]:
        if not isinstance(tree, list):
            return (_Wall().read(tree, scope),) * 2
        if len(tree) != 2:
            raise self.mismatch(tree)
        lower, upper = (read_part(_Wall(), each, scope, side) for side, each in enumerate(tree))
        if (lower.kind == "periodic") != (upper.kind == "periodic"):
            raise Problem("if one wall of an axis is periodic, so must the other be")
        return lower, upper

    def describe(self) -> str:
        return "one wall or a pair [lower, upper]"

    def json_schema(self) -> Json:
        return any_of(_Wall().json_schema(), list_of(_Wall().json_schema(), 2, 2))


class Boundaries(Kind):
    def read(self, tree: Tree, scope: Scope) -> Walls:
        if isinstance(tree, list):
            return tuple(PerAxis(_Pair()).read(tree, scope))
        if not isinstance(tree, dict) or tree.keys() & _KEYS:
            return (_Pair().read(tree, scope),) * len(scope.axes)
        for axis in tree:
            if axis not in scope.axes:
                raise Problem(
                    f"not an axis of the {len(scope.axes)}D grid; expected {either(scope.axes)}", axis
                )
        return tuple(read_part(_Pair(), tree.get(axis, "periodic"), scope, axis) for axis in scope.axes)

    def describe(self) -> str:
        return (
            f"one wall for all, or per axis (a list, or keys x, y, z) {_Pair().describe()}; "
            f"a wall is {_Wall().describe()}"
        )

    def json_schema(self) -> Json:
        pair = _Pair().json_schema()
        return any_of(_Wall().json_schema(), list_of(pair, 1, 3), mapping(dict.fromkeys(AXES, pair)))


def solid_walls(walls: Walls) -> Iterator[tuple[int, Wall]]:
    """Those that are not periodic, each with its number in `WALL_NAMES`."""
    numbered = enumerate(wall for pair in walls for wall in pair)
    return ((number, wall) for number, wall in numbered if wall.kind != "periodic")


def check_walls(walls: Walls, model: str, species: Mapping[str, str | None]) -> None:
    """`species` gives the wall that each is injected through, if any."""
    solid = [WALL_NAMES[number] for number, _ in solid_walls(walls)]
    for name, inlet in species.items():
        if inlet and inlet not in solid:
            advice = f"choose {either(solid)}" if solid else "set grid.boundaries"
            raise Problem(
                f"the box has no wall {inlet} to inject through; {advice}", "species", name, "inject", "wall"
            )
    for number, wall in solid_walls(walls):
        if fault := next(_faults(wall, model, species), None):
            raise Problem(f"the wall {WALL_NAMES[number]} {fault}", "grid", "boundaries")


def _faults(wall: Wall, model: str, species: Collection[str]) -> Iterator[str]:
    if wall.kind not in _KINDS[model]:
        yield f"is {wall.kind}, but a wall of the {model} model is {either(_KINDS[model])}"
    if model != "electrostatic" and wall.potential.constant != 0:
        yield "has a potential, which only the electrostatic model can hold it at"
    for name in (*wall.particles.named, *wall.temperature.named):
        if name not in species:
            yield f"names '{name}', which is no species; {suggest(name, species)}"
    for name in species:
        if wall.particles[name] == "thermal" and wall.temperature[name] is None:
            yield f"re-emits {name} thermally, so it needs a temperature for them"
