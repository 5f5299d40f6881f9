"""When the next survey is due, the step until then, and how its kicks lean near an output."""

from __future__ import annotations

import math
from dataclasses import dataclass

_SHORTEST_WAIT, _LONGEST_WAIT = 2, 64
_QUICK_CHANGE = 1.4  # of the step, from one survey to the next
_LATENESS = 1e-3  # of a star's death, as a share of its age
# In the first steps from an output, and in reverse before one. The kicks' weights become 3/8, 7/6 and 23/24.
_LEANS = -1 / 8, 1 / 24
_SHORTEST_LEG = 64  # steps between outputs. What leaning leaves of the error adds up over the outputs.


@dataclass
class Pace:
    """None stands for infinity, which a checkpoint's metadata cannot hold."""

    usual_step: float | None = None
    next_death: float | None = None
    surveyed_at: float = 0.0
    wait: int = 4  # steps between surveys
    waited: int = 0
    into_leg: int = 0  # steps since the start or the last timed output

    def longest_step(self, time: float) -> float:
        death = self.next_death or math.inf
        return min(self.usual_step or math.inf, max(death - time, _LATENESS * death))

    def lean(self, steps_left: float) -> float:
        """Asked once before each step, which counts among those left to the next timed output.

        Equal kicks sum the soft force by the trapezoidal rule, whose error lies almost wholly at the two
        ends: in the passages that are under way there. Gregory's rule removes it, at no cost.
        """
        before, after = self.into_leg, steps_left - 1
        self.into_leg = before + 1 if after else 0
        if before + steps_left < _SHORTEST_LEG or min(before, after) >= len(_LEANS):
            return 0.0
        return _LEANS[before] if before < after else -_LEANS[int(after)]

    def survey_is_due(self, time: float) -> bool:
        """Asked once for each step, with the time at its end."""
        self.waited += 1
        has_died = time >= (self.next_death or math.inf) and time - self.surveyed_at >= _LATENESS * time
        return has_died or self.waited >= self.wait

    def note_survey(self, time: float, next_death: float) -> None:
        self.surveyed_at, self.waited = time, 0
        self.next_death = next_death if next_death < math.inf else None

    def set_step(self, step: float) -> None:
        """Surveys come sooner while they find much to change."""
        is_quick = (
            self.usual_step is not None and not 1 / _QUICK_CHANGE < step / self.usual_step < _QUICK_CHANGE
        )
        self.wait = max(self.wait // 4, _SHORTEST_WAIT) if is_quick else min(2 * self.wait, _LONGEST_WAIT)
        self.usual_step = step if step < math.inf else None
