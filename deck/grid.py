"""The `grid` section."""

import math
from typing import Annotated

from motes.deck.dimensions import LENGTH
from motes.deck.errors import Problem
from motes.deck.kinds import Quantity, Whole
from motes.deck.lists import Axes, PerAxis
from motes.deck.scope import Scope
from motes.deck.section import OneOf, Section, key
from motes.deck.walls import Boundaries, Wall, Walls
from motes.deck.window import Window

MAX_CELLS_PER_AXIS = 2**31 - 1
_FEWEST_BETWEEN_WALLS = 4  # so that the image of a guard lies within the box


class Grid(Section):
    alternatives = (OneOf("size", ("lower", "upper"), required=True),)

    cells: Annotated[tuple[int, ...], Axes(Whole(1, MAX_CELLS_PER_AXIS))] = key(
        "Cells along x, then y, then z. The length of the list sets the dimension.", required=True
    )
    given_size: Annotated[tuple[float, ...] | None, PerAxis(Quantity(LENGTH, "positive"))] = key(
        "The extent of a box that starts at zero.", name="size"
    )
    given_lower: Annotated[tuple[float, ...] | None, PerAxis(Quantity(LENGTH))] = key(
        "The lower corner of the box.", name="lower"
    )
    given_upper: Annotated[tuple[float, ...] | None, PerAxis(Quantity(LENGTH))] = key(
        "The upper corner of the box.", name="upper"
    )
    walls: Annotated[Walls, Boundaries()] = key(
        "What each [wall](walls.md) does to fields and particles.", "periodic", name="boundaries"
    )
    absorbing_cells: Annotated[int, Whole(4, 1024)] = key(
        "The thickness of the [layer](lasers.md#field-walls) beyond an absorbing wall.", "10"
    )
    window: Window | None = key("Moves the box along x, and loads fresh plasma at its front.")

    @property
    def periodic(self) -> tuple[bool, ...]:
        return tuple(lower.kind == "periodic" for lower, _ in self.walls)

    @property
    def lower(self) -> tuple[float, ...]:
        return self.given_lower or (0.0,) * len(self.cells)

    @property
    def upper(self) -> tuple[float, ...]:
        upper = self.given_upper or self.given_size
        assert upper is not None
        return upper

    @property
    def spacing(self) -> tuple[float, ...]:
        corners = zip(self.lower, self.upper, self.cells, strict=True)
        return tuple((upper - lower) / cells for lower, upper, cells in corners)

    def check(self, scope: Scope) -> None:
        if self.window and any(wall != Wall("absorbing") for wall in self.walls[0]):
            rule = "needs both x walls to absorb fields and particles, in the electromagnetic model"
            raise Problem(f"{rule}: give grid.boundaries.x: absorbing", "window")
        name = "size" if self.given_size else "upper"
        for axis, (lower, upper, spacing) in enumerate(
            zip(self.lower, self.upper, self.spacing, strict=True)
        ):
            if upper <= lower:
                raise Problem(f"must be above lower ({lower:.6g} m), but is {upper:.6g} m", name, axis)
            # Volumes and their reciprocals must be finite, and neighbouring nodes distinct.
            if not 1e-90 < spacing < 1e90 or spacing < 4 * math.ulp(max(abs(lower), abs(upper))):
                raise Problem(f"cells of {spacing:.6g} m are beyond floating point at this place", name, axis)
            if not self.periodic[axis] and self.cells[axis] < _FEWEST_BETWEEN_WALLS:
                raise Problem(
                    f"an axis with walls needs at least {_FEWEST_BETWEEN_WALLS} cells", "cells", axis
                )
