"""The names that a deck's formulas may use, and the reading of formulas with them."""

import copy
import graphlib
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

from motes.deck import terms
from motes.deck.dimensions import LENGTH, NUMBER, TIME, Dimension
from motes.deck.document import FLAG_WORDS, Tree
from motes.deck.errors import Problem, closest, quote, shorten
from motes.deck.expression import Number, Variable
from motes.deck.syntax import KEYWORDS, Apply, Literal, Name, Syntax, parse
from motes.deck.terms import Term
from motes.deck.tokens import Token, tokenize
from motes.deck.unit_system import HENON, UnitSystem
from motes.deck.units import PHYSICAL_CONSTANTS, find_unit

AXES = ("x", "y", "z")
COORDINATES = {**dict.fromkeys(AXES, LENGTH), "t": TIME}

BUILT_IN = {name: Term(Variable(name), dimension) for name, dimension in COORDINATES.items()} | {
    name: Term(Number(value), dimension) for name, (value, dimension) in PHYSICAL_CONSTANTS.items()
}
_NOT_NUMBERS = (*FLAG_WORDS, "nan", "inf", "none")
_MAX_CHAIN = 400
_MAX_OPERATIONS = 10_000


class Scope:
    """A deck's constants, resolved, the axes of its grid, its units if they are not SI, and its folder."""

    def __init__(
        self,
        constants: Mapping[str, Tree],
        axes: tuple[str, ...],
        units: UnitSystem | None = None,
        folder: Path = Path(),
    ) -> None:
        self.axes, self.units, self.folder = axes, units or HENON, folder
        self.used: set[str] = set()
        self.dimensionless: set[str] = set()  # the texts that were read as pure numbers
        pure = {name: Term(Variable(name), NUMBER) for name in axes}
        self._terms = pure | BUILT_IN | (units.names if units else {})
        self._operations = 0
        self._ambiguous: set[str] = set()
        self._taken = {*constants, *(name for name, term in self._terms.items() if term.constant is None)}
        try:
            self._resolve(constants)
        except Problem as problem:
            raise problem.under("constants") from None

    def read(self, text: str) -> Term:
        term = self._finite_term(parse(text, self._taken), text)
        if term.dimension == NUMBER:
            self.dimensionless.add(text)
        return term

    def with_variables(self, dimensions: Mapping[str, Dimension]) -> "Scope":
        """For the few keys that know more variables. Elsewhere, their names stay free for constants."""
        wider = copy.copy(self)
        wider._terms = self._terms | {name: Term(Variable(name), each) for name, each in dimensions.items()}
        wider._taken = self._taken | dimensions.keys()
        wider._ambiguous = self._terms.keys() & dimensions.keys()
        return wider

    def _resolve(self, constants: Mapping[str, Tree]) -> None:
        formulas = {name: self._parse_constant(name, text) for name, text in constants.items()}
        for name in _in_order_of_need(formulas):
            try:
                self._terms[name] = self._finite_term(formulas[name], str(constants[name]))
            except Problem as problem:
                raise problem.under(name) from None

    def _parse_constant(self, name: str, text: Tree) -> Syntax:
        if name in self._terms or name in KEYWORDS:
            raise Problem("this name is built in; choose another", name)
        try:
            if not name.isidentifier() or tokenize(name) != [Token("word", name)]:
                raise Problem("the name of a constant is a letter, then letters, digits and underscores")
            if not isinstance(text, str):
                raise Problem("a constant is a single number, quantity or formula")
            return parse(text, self._taken)
        except Problem as problem:
            raise problem.under(name) from None

    def _finite_term(self, syntax: Syntax, text: str) -> Term:
        try:
            return _finite(self._term(syntax, guarded=False, depth=0))
        except Problem as problem:
            raise Problem(f"in {quote(text)}: {problem}") from None

    def _term(self, syntax: Syntax, guarded: bool, depth: int) -> Term:
        """Constant parts must be finite, unless `guarded` by a test that may leave them unused."""
        if isinstance(syntax, Literal):
            return _literal(syntax)
        if isinstance(syntax, Name):
            return self._look_up(syntax.name)
        if depth > _MAX_CHAIN:
            raise Problem(f"more than {_MAX_CHAIN} operations follow each other")
        self._operations += 1
        if self._operations > _MAX_OPERATIONS:
            raise Problem(f"the deck's formulas hold more than {_MAX_OPERATIONS} operations in all")
        arguments = []
        for index, argument in enumerate(syntax.arguments):
            conditional = index > 0 and syntax.function in ("where", "and", "or")
            arguments.append(self._term(argument, guarded or conditional, depth + 1))
        term = terms.apply(syntax.function, arguments)
        if syntax.function == "/" and arguments[1].constant == 0 and not guarded:
            raise Problem("division by zero")
        return term if guarded else _finite(term)

    def _look_up(self, name: str) -> Term:
        if name in self._ambiguous:
            raise Problem(f"{quote(name)} is both a variable here and a constant; rename the constant")
        if name in self._terms:
            self.used.add(name)
            return self._terms[name]
        message = f"unknown name {quote(name)}"
        if name.lower() in _NOT_NUMBERS:
            raise Problem(f"{quote(name)} is not a number")
        if name in terms.FUNCTIONS:
            raise Problem(f"{name} is a function; write {name}(...)")
        if name == "e":
            raise Problem(f"{message}; the elementary charge is q_e, and Euler's number is exp(1)")
        match = closest(name, sorted({*self._taken, *BUILT_IN}))
        hints = [f"did you mean '{match}'?"] if match and match != "c" else []
        if name == "cc" or find_unit(name):
            unit = "cm^3" if name == "cc" else name
            hints.insert(0, f"a unit goes straight after a number, as in (1 {unit}) or 1e18 cm^-3")
        raise Problem("; ".join([message, *(hints or ["it is not among the deck's constants"])]))


def _literal(literal: Literal) -> Term:
    if literal.unit is None:
        return Term(Number(float(literal.number)), NUMBER if literal.number else None)
    try:
        value = float(literal.number * literal.unit.scale)
    except OverflowError:
        raise Problem("the quantity is too large") from None
    if literal.number and not value:
        raise Problem("the quantity is too small")
    return Term(Number(value), literal.unit.dimension, exact=literal.number * literal.unit.scale)


def _finite(term: Term) -> Term:
    if term.constant is not None and not math.isfinite(term.constant):
        reason = "is undefined (NaN)" if math.isnan(term.constant) else "is infinite or too large"
        raise Problem(f"the value is not finite: a part of it {reason}")
    return term


def _names_in(syntax: Syntax) -> Iterator[str]:
    # A chained comparison shares its middle operands, so each part is visited only once.
    pending, seen = [syntax], set()
    while pending:
        part = pending.pop()
        if isinstance(part, Name):
            yield part.name
        elif isinstance(part, Apply) and id(part) not in seen:
            seen.add(id(part))
            pending.extend(part.arguments)


def _in_order_of_need(formulas: Mapping[str, Syntax]) -> list[str]:
    needs = {
        name: [used for used in _names_in(syntax) if used in formulas] for name, syntax in formulas.items()
    }
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise Problem(f"defined in terms of itself: {shorten(' -> '.join(cycle))}", cycle[0]) from None
