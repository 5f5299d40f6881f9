"""Formulas of a particle's state, and the keys that choose particles with them."""

from dataclasses import dataclass
from typing import Annotated, Any

from motes.deck.dimensions import ENERGY, MASS, NUMBER, VELOCITY, Dimension
from motes.deck.document import Tree
from motes.deck.errors import Problem, quote
from motes.deck.expression import Expression
from motes.deck.kinds import Profile, Whole
from motes.deck.lists import Selection
from motes.deck.scope import AXES, Scope
from motes.deck.section import Section, key

# Besides the position and the time. u is p / mc, and the energy is kinetic.
PARTICLE_VARIABLES = {
    **{f"p{axis}": MASS * VELOCITY for axis in AXES},
    **{f"u{axis}": NUMBER for axis in AXES},
    **{f"v{axis}": VELOCITY for axis in AXES},
    "gamma": NUMBER,
    "energy": ENERGY,
}


@dataclass(frozen=True)
class ParticleNumber(Profile):
    """A pure number that depends on a particle."""

    dimension: Dimension = NUMBER

    def read(self, tree: Tree, scope: Scope) -> Any:
        return super().read(tree, scope.with_variables(PARTICLE_VARIABLES))

    def variables(self, scope: Scope) -> tuple[str, ...]:
        return (*scope.axes, "t", *PARTICLE_VARIABLES)

    def describe(self) -> str:
        return "a pure number that may vary with the particle"


@dataclass(frozen=True)
class Measure:
    formula: Expression
    dimension: Dimension


@dataclass(frozen=True)
class ParticleQuantity(ParticleNumber):
    """The same of any dimension, read as a `Measure`."""

    def read(self, tree: Tree, scope: Scope) -> Measure:
        dimension = scope.with_variables(PARTICLE_VARIABLES).read(self.text(tree)).dimension or NUMBER
        return Measure(ParticleNumber(dimension).read(tree, scope), dimension)

    def describe(self) -> str:
        return "a formula of the particle"


class Filter(Section):
    where: Annotated[Expression | None, ParticleNumber()] = key(
        "Only the particles that pass this test, such as `energy > (1 MeV)`."
    )
    fraction: Annotated[Expression | None, ParticleNumber(sign="positive")] = key(
        "The share of them that is kept, by a lot that each particle draws once. Weights are divided by it."
    )
    ids: Annotated[tuple[int, ...] | None, Selection(Whole(0, 2**64 - 1))] = key("Only these particles.")

    def check(self, scope: Scope) -> None:
        if self.fraction is not None and (self.fraction.constant or 0) > 1:
            raise Problem(f"must be at most 1, but is {quote(str(self._filled['fraction']))}", "fraction")
        if self.ids == ():
            raise Problem("list at least one id", "ids")
