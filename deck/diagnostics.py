"""Probes, slices, histograms and tracks: the entries of `output` that stay small in a large run."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

from motes.deck.dimensions import ENERGY, LENGTH, NUMBER
from motes.deck.document import Tree
from motes.deck.errors import Problem, either, quote
from motes.deck.expression import Expression, Variable
from motes.deck.json_shapes import SCALAR, Json, list_of
from motes.deck.kinds import Choice, InTime, Kind, Quantity, Text, Whole
from motes.deck.lists import PerAxis, Selection, read_part
from motes.deck.schedule import Schedule
from motes.deck.scope import AXES, Scope
from motes.deck.section import OneOf, Section, key, named_entries
from motes.deck.selection import Filter, Measure, ParticleQuantity
from motes.deck.species import check_names

# Each name for one array, with its record and component.
COMPONENTS = {record + axis: (record, axis) for record in "EBJ" for axis in AXES} | {
    name: (name, "") for name in ("rho", "phi")
}
# Every rank holds a histogram whole, and all the tracked particles.
_MOST_BINS = 1 << 22
_MOST_TRACKS = 10_000


class Diagnostic(Schedule):
    every: Annotated[int | None, Whole(1)] = key("Steps between records.", "1")

    def definition(self) -> dict[str, Any]:
        """What it measures, as against when."""
        return {name: value for name, value in self if name not in Schedule.model_fields}


class FieldDiagnostic(Diagnostic):
    fields: Annotated[tuple[str, ...], Selection(Choice(tuple(COMPONENTS)))] = key(
        "The components to record.", required=True
    )

    @property
    def cuts(self) -> dict[int, Expression]:
        """The position along each axis that is held fixed."""
        return {}

    def check(self, scope: Scope) -> None:
        if not self.fields:
            raise Problem("list at least one field", "fields")


class Probe(FieldDiagnostic):
    at: Annotated[tuple[Expression, ...], PerAxis(InTime(LENGTH))] = key(
        "The point, to which the fields are interpolated linearly.", required=True
    )

    @property
    def cuts(self) -> dict[int, Expression]:
        return dict(enumerate(self.at))


class Cuts(Section):
    x: Annotated[Expression | None, InTime(LENGTH)] = key("Where the slice cuts the x axis.")
    y: Annotated[Expression | None, InTime(LENGTH)] = key("Where it cuts the y axis.")
    z: Annotated[Expression | None, InTime(LENGTH)] = key("Where it cuts the z axis.")

    def check(self, scope: Scope) -> None:
        for axis, position in self:
            if position is not None and axis not in scope.axes:
                raise Problem(f"not an axis of the {len(scope.axes)}D grid", axis)


class Slice(FieldDiagnostic):
    at: Cuts = key("The axes that are held fixed. One or two must be left, which the slice spans.", {})
    stride: Annotated[int, Whole(1, 2**31 - 1)] = key("Keeps every so many points along those.", "1")

    @property
    def cuts(self) -> dict[int, Expression]:
        return {AXES.index(axis): position for axis, position in self.at if position is not None}

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if len(self.cuts) == len(scope.axes):
            raise Problem("fixes every axis, which leaves a point; use output.probes for that", "at")
        if len(scope.axes) - len(self.cuts) > 2:
            raise Problem("a slice of a 3D grid must fix one or two axes, as in {z: 0}", "at")


class _Range(Kind):
    """Its dimension is that of another key, so the section checks that."""

    def read(self, tree: Tree, scope: Scope) -> tuple[float, ...]:
        if not isinstance(tree, list) or len(tree) != 2:
            raise self.mismatch(tree)
        return tuple(read_part(_Constant(NUMBER), end, scope, index) for index, end in enumerate(tree))

    def describe(self) -> str:
        return "a pair [lower, upper]"

    def json_schema(self) -> Json:
        return list_of(SCALAR, 2, 2)


@dataclass(frozen=True)
class _Constant(Quantity):
    def read(self, tree: Tree, scope: Scope) -> Any:
        return Quantity(scope.read(self.text(tree)).dimension or NUMBER).read(tree, scope)


class Bins(Section):
    value: Annotated[Measure, ParticleQuantity()] = key("What is binned. By default, the name of the axis.")
    range: Annotated[tuple[float, float] | None, _Range()] = key(
        "The outer edges. For `x`, `y` or `z` they default to the box, and follow a moving window."
    )
    bins: Annotated[int, Whole(1, _MOST_BINS)] = key("The number of bins.", "100")
    scale: Annotated[str, Choice(("linear", "log"))] = key(
        "Bins of equal width, or of equal ratio.", "linear"
    )

    @property
    def grid_axis(self) -> int | None:
        """If the value is a plain coordinate."""
        root = self.value.formula.root
        return AXES.index(root.name) if isinstance(root, Variable) and root.name in AXES else None

    def check(self, scope: Scope) -> None:
        if self.range is None:
            if self.grid_axis is None or self.scale == "log":
                raise Problem(f"this key is required, but for linear bins of {either(scope.axes)}", "range")
            return
        dimension, (lower, upper) = self.value.dimension, self.range
        for index, text in enumerate(map(str, self._filled["range"] or ())):
            read_part(Quantity(dimension), text, scope, "range")
            if dimension == ENERGY and self.range[index] and scope.read(text).dimension == NUMBER:
                raise Problem(f"{quote(text)} needs a unit of energy, such as eV", "range", index)
        if not (lower < upper and math.isfinite(upper - lower)):
            raise Problem(f"must rise, but goes from {lower:.6g} to {upper:.6g}", "range")
        if self.scale == "log" and lower <= 0:
            raise Problem("must be above zero, as the scale is log", "range")


class ParticleDiagnostic(Filter, Diagnostic):
    species: Annotated[str, Text("the name of a species")] = key("Whose particles.", required=True)


class Histogram(ParticleDiagnostic):
    axes: dict[str, Bins] = key("One to three quantities to bin by.", required=True)
    amount: Annotated[Measure, ParticleQuantity()] = key("What each real particle adds to its bin.", "1")

    @classmethod
    def fill(cls, written: dict[str, Tree]) -> dict[str, Tree]:
        filled = super().fill(written)
        axes = named_entries(filled["axes"], "axes")
        check_names(axes, "axes", "an axis")
        for name in axes:
            axes[name] = {"value": name, **named_entries(axes[name], name)}
        return filled | {"axes": axes}

    def check(self, scope: Scope) -> None:
        super().check(scope)
        if not 1 <= len(self.axes) <= 3:
            raise Problem(f"give one to three axes, not {len(self.axes)}", "axes")
        if (bins := math.prod(axis.bins for axis in self.axes.values())) > _MOST_BINS:
            raise Problem(f"a histogram can have at most {_MOST_BINS} bins in all, not {bins}", "axes")


class Tracks(ParticleDiagnostic):
    alternatives = (*Schedule.alternatives, OneOf("ids", "count", required=True))  # type: ignore[assignment]

    count: Annotated[int | None, Whole(1, _MOST_TRACKS)] = key(
        "Follows at most so many of the particles that pass: those that drew the lowest lots."
    )
