"""The time loop: the clock, and the decision, shared by all ranks, of when to checkpoint and stop."""

from __future__ import annotations

import math
import signal
from time import perf_counter
from typing import TYPE_CHECKING

from motes.solver.progress import Progress
from motes.solver.stepping import take_step
from motes.solver.walltime import Budget

if TYPE_CHECKING:
    from motes.solver.assembly import Assembly
    from motes.solver.job import Job
    from motes.solver.output import Output

# What a rank wants after a step. The largest wins; a signal adds its number to _OUT_OF_TIME.
_GO_ON, _CHECKPOINT, _OUT_OF_TIME = 0, 1, 2
_STOP_FILE = _OUT_OF_TIME + signal.NSIG
# On a parallel file system, a look for the STOP file can cost more than a step.
_SECONDS_BETWEEN_LOOKS = 0.25


class Loop:
    def __init__(self, job: Job, assembly: Assembly, output: Output) -> None:
        self._job, self._assembly, self._output = job, assembly, output
        self._first_step = job.now.step
        nodes = job.ranks.count_nodes()
        self._budget = Budget(job.options.walltime or math.inf, assembly.plan.checkpoint_bytes, nodes)
        self._wall_interval = assembly.deck.output.checkpoints.wall_interval or math.inf
        self._checkpointed_at = perf_counter()
        self._next_look = -math.inf

    def run(self) -> str | None:
        """Go on to the end, or stop early with a checkpoint and give the reason."""
        job, model, output = self._job, self._assembly.model, self._output
        clock, wall_clock = self._assembly.clock, self._assembly.stages.clock
        progress = Progress(job.log, job.now, clock.end, wall_clock)
        began = wall_clock()
        output.write_due(job.now)
        while clock.end.left(job.now) > 0:
            self._budget.note_step(wall_clock() - began)
            decision = self._agree()
            if decision != _GO_ON or output.checkpoint_is_due(job.now):
                self._checkpoint()
            if decision >= _OUT_OF_TIME:
                return self._reason(decision)
            began = wall_clock()
            job.now = take_step(model, job.now, clock.until(job.now.time))
            output.write_due(job.now)
            progress.update(job.now)
        if output.checkpoint_is_due(job.now):
            self._checkpoint()
        return None

    def _agree(self) -> int:
        ranks, wish = self._job.ranks, self._wish()
        if ranks.rank == 0 and self._finds_stop_file(is_last_look=wish >= _OUT_OF_TIME):
            wish = _STOP_FILE
        return wish if ranks.size == 1 else int(ranks.max(wish))

    def _finds_stop_file(self, is_last_look: bool) -> bool:
        if (now := perf_counter()) < self._next_look and not is_last_look:
            return False
        self._next_look = now + _SECONDS_BETWEEN_LOOKS
        return self._job.directory.stop.is_file()

    def _wish(self) -> int:
        options = self._job.options
        if options.signals.received:
            return _OUT_OF_TIME + options.signals.received
        # Every launch takes a step, so that a chain of jobs that are too short cannot go round for ever.
        if self._job.ranks.rank != 0 or self._job.now.step == self._first_step:
            return _GO_ON
        now = perf_counter()
        if self._budget.is_spent(now - options.started):
            return _OUT_OF_TIME
        return _CHECKPOINT if now - self._checkpointed_at >= self._wall_interval else _GO_ON

    def _checkpoint(self) -> None:
        clock = self._assembly.stages.clock
        began = clock()
        self._output.write_checkpoint(self._job.now)
        self._budget.note_checkpoint(clock() - began)
        self._checkpointed_at = perf_counter()

    def _reason(self, decision: int) -> str:
        if decision == _STOP_FILE:
            return self._job.directory.stop.name
        return "walltime" if decision == _OUT_OF_TIME else signal.Signals(decision - _OUT_OF_TIME).name
