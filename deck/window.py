"""The `grid.window` section."""

import math
from typing import Annotated

from scipy import constants as si

from motes.deck.dimensions import TIME, VELOCITY
from motes.deck.errors import Problem
from motes.deck.kinds import Quantity
from motes.deck.schedule import ROUNDING
from motes.deck.scope import Scope
from motes.deck.section import Section, key


class Window(Section):
    velocity: Annotated[float, Quantity(VELOCITY, "positive")] = key(
        "Its speed toward +x, at most that of light.", "c"
    )
    start: Annotated[float, Quantity(TIME, "not negative")] = key("The time at which it sets off.", "0")

    def cells_at(self, time: float, spacing: float) -> int:
        """How many whole cells it has travelled."""
        return math.floor(self.velocity * max(time * (1 + ROUNDING) - self.start, 0) / spacing)

    def check(self, scope: Scope) -> None:
        if self.velocity > si.c * (1 + ROUNDING):
            raise Problem(
                f"must be at most the speed of light, but is {self.velocity / si.c:.6g} c", "velocity"
            )
