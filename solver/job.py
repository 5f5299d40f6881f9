"""One launch of a run: its options, its hold on the directory, and what it leaves in summary.json."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from motes import __version__
from motes.comm.communicator import Communicator
from motes.comm.launcher import is_task_farm
from motes.deck.errors import InputError
from motes.solver.end import Moment
from motes.solver.failure import all_or_none, explain
from motes.solver.log import Log
from motes.solver.signals import StopSignals
from motes.solver.terminal import write
from motes.solver.timing import Stopwatch, Timing
from motes.storage.directory import RunDirectory


@dataclass(frozen=True)
class Options:
    device: str
    threads: int | None
    walltime: float | None  # seconds from `started`
    started: float  # on the clock of `perf_counter`
    signals: StopSignals


class Job:
    def __init__(self, ranks: Communicator, path: Path, options: Options) -> None:
        self.ranks, self.path, self.options = ranks, path, options
        self.directory = RunDirectory(path)
        self.log = Log(speaks=ranks.rank == 0)
        self.now = Moment(0, 0.0)
        self.early_results: dict[str, Any] = {}  # for the summary of a run that has not ended
        # Released only after a failure has been dealt with: closing a shared file waits for all ranks.
        self.held = ExitStack()
        self._locked = False
        self._running: tuple[dict[str, Any], Stopwatch] | None = None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        with self.held, all_or_none(self.ranks, self._step_reached, self._record_failure):
            try:
                yield
            finally:
                self.log.show_status("")

    def lock(self) -> None:
        """On rank 0, keep other runs out of the directory until the job ends."""
        if self._locked:
            return
        try:
            supported = self.held.enter_context(self.directory.lock())
            if is_task_farm():  # tasks that start together cannot be left to locks that may not work
                self.held.enter_context(self.directory.claim())
        except OSError as error:
            raise InputError(f"cannot write a run to {self.path}: {error.strerror}.") from None
        self._locked = True
        if not supported:
            self.log.warn(f"the file system has no locks, so nothing keeps a second run out of {self.path}.")

    def begin(self, facts: dict[str, Any], stopwatch: Stopwatch) -> None:
        """From here on the directory is this job's, and a failure is recorded in it."""
        self._running = (facts, stopwatch)
        with self.ranks.together():
            self.write_summary("running")
            self.log.save_to(self.directory.log)

    def write_summary(self, status: str, timing: Timing | None = None, **more: Any) -> None:
        if self.ranks.rank == 0:
            self.directory.write_summary(self._summary(status, timing) | more)

    def _summary(self, status: str, timing: Timing | None) -> dict[str, Any]:
        assert self._running is not None
        facts, stopwatch = self._running
        timing = timing or stopwatch.read_alone()
        return {
            "status": status,
            "step": self.now.step,
            "time": self.now.time,
            "ranks": self.ranks.size,
            **facts,
            "version": __version__,
            "seconds": timing.seconds(),
            "stages": timing.mean_stages(),
            "stage_ranges": timing.stage_ranges(),
            "results": self.early_results,
        }

    def _step_reached(self) -> int | None:
        return None if self._running is None else self.now.step

    def _record_failure(self, error: BaseException) -> None:
        """On whichever rank reports: rank 0 may be waiting in a call that will never return."""
        if self._running is None:
            return
        cause = explain(error)
        try:
            try:
                self.directory.write_summary(self._summary("failed", None) | {"error": cause.strip()})
            finally:
                self.log.record(cause)
        except OSError as second:
            write(sys.stderr, f"Warning: the failure could not be recorded in {self.path}: {second}\n")
