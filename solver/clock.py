"""When a run writes and ends. It depends only on the deck and the moment, so a resumed run keeps to it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from motes.deck.gravity import GravityDeck
from motes.deck.schedule import ROUNDING, Schedule, first_step_at
from motes.solver.end import End, EndTime, LastStep, Moment

if TYPE_CHECKING:
    from motes.deck.load import AnyDeck


class Clock(ABC):
    """Schedules go by steps or by time, and all include step 0. Clocks differ in how they keep time."""

    end: End

    def includes(self, schedule: Schedule, now: Moment) -> bool:
        if now.step == 0 or (schedule.every is not None and now.step % schedule.every == 0):
            return True
        return schedule.interval is not None and self._serves(schedule.interval, now)

    def includes_any(self, schedule: Schedule, after: Moment | None, before: Moment) -> bool:
        """Strictly between two moments, or from the start."""
        if after is None:
            return before.step > 0
        if schedule.every is not None:
            return (before.step - 1) // schedule.every > after.step // schedule.every
        return schedule.interval is not None and self._serves_any(schedule.interval, after, before)

    @abstractmethod
    def until(self, time: float) -> float:
        """The time beyond which the next step may not go."""

    @abstractmethod
    def end_at(self, time: float) -> End:
        """Where this clock stops if it is asked for that time."""

    @abstractmethod
    def count(self, schedule: Schedule) -> int | None:
        """About how many steps are included, the first and last among them. None if only the run can tell."""

    @abstractmethod
    def _serves(self, interval: float, now: Moment) -> bool: ...

    @abstractmethod
    def _serves_any(self, interval: float, after: Moment, before: Moment) -> bool: ...


@dataclass
class FixedClock(Clock):
    """Never adjusts the step: a time is served by the first step at or after it."""

    dt: float
    end: LastStep

    def until(self, time: float) -> float:
        return math.inf

    def end_at(self, time: float) -> End:
        return LastStep(first_step_at(time, self.dt))

    def count(self, schedule: Schedule) -> int:
        last = self.end.step
        by_step = 0 if schedule.every is None else math.ceil(last / schedule.every)
        by_time = 0 if schedule.interval is None else math.ceil(last * min(self.dt / schedule.interval, 1))
        return 1 + min(by_step + by_time, last)

    def _serves(self, interval: float, now: Moment) -> bool:
        return self._is_first_after_multiple(interval, now.step)

    def _serves_any(self, interval: float, after: Moment, before: Moment) -> bool:
        steps = range(after.step + 1, before.step)
        return any(self._is_first_after_multiple(interval, step) for step in steps)

    def _is_first_after_multiple(self, interval: float, step: int) -> bool:
        if interval <= self.dt:
            return True
        # Rounding may put the multiple that this step serves just after the step's own time.
        passed = math.floor(step * self.dt / interval)
        return (
            first_step_at(passed * interval, self.dt) == step
            or first_step_at((passed + 1) * interval, self.dt) == step
        )


@dataclass
class FreeClock(Clock):
    """The model chooses its steps, and is stopped at the end and at every multiple of these intervals."""

    intervals: Sequence[float]
    end: End

    def until(self, time: float) -> float:
        stops = (_tidied((_multiples_passed(each, time) + 1) * each) for each in self.intervals)
        stop = min(stops, default=math.inf)
        if isinstance(self.end, EndTime) and self.end.left(Moment(0, stop)) <= 0:
            return self.end.time
        return stop

    def end_at(self, time: float) -> End:
        return EndTime(time, "")

    def count(self, schedule: Schedule) -> int | None:
        if isinstance(self.end, LastStep):
            return 1 + math.ceil(self.end.step / (schedule.every or 1))
        return None if schedule.interval is None else 1 + first_step_at(self.end.time, schedule.interval)

    def _serves(self, interval: float, now: Moment) -> bool:
        return _multiples_passed(interval, now.time) * interval >= now.time * (1 - ROUNDING)

    def _serves_any(self, interval: float, after: Moment, before: Moment) -> bool:
        passed = _multiples_passed(interval, before.time) - _multiples_passed(interval, after.time)
        return passed > self._serves(interval, before)


def _multiples_passed(interval: float, time: float) -> int:
    """With one that lies ahead only by rounding."""
    return math.floor(time * (1 + ROUNDING) / interval)


def _tidied(time: float) -> float:
    """3 × 0.1 as 0.3, so that a run that ends at 0.3 and is extended has stopped where a longer one would."""
    short = float(f"{time:.10g}")
    return short if abs(short - time) <= 2 * math.ulp(time) else time


def clock_of(deck: AnyDeck) -> Clock:
    if not isinstance(deck, GravityDeck):
        return FixedClock(deck.dt, LastStep(deck.last_step))
    schedules = (deck.output.history, deck.output.snapshots, deck.output.checkpoints)
    intervals = [each.interval for each in schedules if each is not None and each.interval is not None]
    if deck.time.steps is not None:
        return FreeClock(intervals, LastStep(deck.time.steps))
    assert deck.time.end is not None
    return FreeClock(intervals, EndTime(deck.time.end, deck.unit_system.labels["time"]))
