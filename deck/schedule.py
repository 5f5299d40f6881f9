"""When things happen in a run."""

import math
from typing import Annotated

from motes.deck.dimensions import TIME
from motes.deck.kinds import Quantity, Whole
from motes.deck.section import OneOf, Section, key

ROUNDING = 1e-13  # times that differ by a smaller fraction are one time


def first_step_at(time: float, dt: float) -> int:
    """The first step at or after `time`. A step that misses it only by rounding counts as at it."""
    steps = time / dt
    nearest = round(steps)
    return nearest if math.isclose(steps, nearest, rel_tol=ROUNDING) else math.ceil(steps)


def last_step_of(steps: int | None, end: float | None, dt: float) -> int:
    """Of a run with a fixed step, whose deck gives one of the two."""
    if steps is not None:
        return steps
    assert end is not None
    return first_step_at(end, dt)


class Schedule(Section):
    alternatives = (OneOf("every", "interval"),)

    every: Annotated[int | None, Whole(1)] = key("Steps between writes.")
    interval: Annotated[float | None, Quantity(TIME, "positive")] = key("Simulated time between writes.")
