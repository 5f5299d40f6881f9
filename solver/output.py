"""The history, diagnostics, snapshots and checkpoints that the loop writes."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from motes import __version__
from motes.deck.gravity import BodySnapshots
from motes.deck.schema import Deck
from motes.solver.body_tables import BodyTables
from motes.solver.clock import clock_of
from motes.solver.end import Moment
from motes.solver.stepping import history_row
from motes.storage.checkpoint import write_checkpoint
from motes.storage.history import HistoryWriter
from motes.storage.records import Snapshot
from motes.storage.snapshot import write_snapshot

if TYPE_CHECKING:
    from motes.deck.load import AnyDeck
    from motes.deck.schedule import Schedule
    from motes.solver.assembly import Assembly
    from motes.solver.diagnostics.output import Diagnostics
    from motes.solver.job import Job


class Output:
    """Every call is collective."""

    def __init__(self, job: Job, assembly: Assembly, earlier: AnyDeck | None) -> None:
        """`earlier` is the deck inside the checkpoint, if the job goes on from one."""
        self._job, self._assembly = job, assembly
        self._deck_text = assembly.deck.to_yaml()
        self._clock, self._wanted = assembly.clock, assembly.deck.output
        self._history: HistoryWriter | None = None
        self._bodies = BodyTables(job, assembly, resumed=earlier is not None)
        self._warnings_said = len(assembly.model.warnings)
        self._checkpoint_step = None if earlier is None else job.now.step
        self._row_step, self._snapshot_step = job.ranks.from_root(lambda: self._open(earlier))
        self._diagnostics = self._open_diagnostics(earlier)

    def write_due(self, now: Moment) -> None:
        self._pass_on_warnings()
        if self._is_due(self._wanted.history, now) and now.step != self._row_step:
            self._write_row(now)
        if self._is_due(self._wanted.snapshots, now) and now.step != self._snapshot_step:
            self._write_snapshot(now)
        if self._diagnostics is not None:
            self._diagnostics.write_due(now, self._is_due)
        self._bodies.write_escapers()

    def checkpoint_is_due(self, now: Moment) -> bool:
        if self._wanted.checkpoints.at_end and self._clock.end.left(now) == 0:
            return True
        return now.step > 0 and self._clock.includes(self._wanted.checkpoints, now)

    def write_checkpoint(self, now: Moment) -> None:
        if now.step == self._checkpoint_step:
            return
        job, keep = self._job, self._wanted.checkpoints.keep
        with self._assembly.stages("checkpoints"):
            # A checkpoint must never be ahead of the history on the disk.
            self.flush()
            state = self._assembly.model.state()
            own = {"deck": self._deck_text, "version": __version__, "time": now.time}
            write_checkpoint(
                job.ranks, job.path, now.step, own | {"model": state.metadata}, state.parts, keep
            )
            self._checkpoint_step = now.step
            with job.ranks.together():
                job.write_summary("running")

    def flush(self) -> None:
        with self._job.ranks.together():
            if self._history is not None:
                self._history.flush()
            if self._diagnostics is not None:
                self._diagnostics.flush()
            self._bodies.flush()

    def _is_due(self, schedule: Schedule | None, now: Moment) -> bool:
        return schedule is not None and (
            self._clock.includes(schedule, now) or self._clock.end.left(now) == 0
        )

    def _pass_on_warnings(self) -> None:
        for warning in self._assembly.model.warnings[self._warnings_said :]:
            self._job.log.warn(warning)
            self._warnings_said += 1

    def _write_row(self, now: Moment) -> None:
        with self._assembly.stages("history"):
            row = history_row(self._assembly.model, now)
            if self._history is not None:
                self._history.write(row)
            self._bodies.write_orbits(now)
            self._pass_on_warnings()

    def _write_snapshot(self, now: Moment) -> None:
        job, model, wanted = self._job, self._assembly.model, self._wanted.snapshots
        assert wanted is not None
        with self._assembly.stages("snapshots"):
            fields = () if isinstance(wanted, BodySnapshots) else wanted.fields
            snapshot = model.snapshot(now.step, fields, wanted.species)
            if self._diagnostics is not None:
                assert isinstance(snapshot, Snapshot)
                snapshot = self._diagnostics.thinned(snapshot, now)
            write_snapshot(job.ranks, job.path, now.step, now.time, model.last_dt, snapshot)

    def _open(self, earlier: AnyDeck | None) -> tuple[int | None, int | None]:
        """On rank 0, cut the output back to the job's step. Gives the steps of the last row and snapshot."""
        directory, now = self._job.directory, self._job.now
        directory.write_text(directory.deck, self._deck_text)
        if earlier is None:
            directory.discard_after(-1)
            self._open_tables(None)
            return None, None
        directory.discard_after(now.step)
        clock, before, belongs = clock_of(earlier), earlier.output, partial(self._belongs, earlier)
        if not belongs(before.snapshots, self._wanted.snapshots):
            directory.snapshot_file(now.step).unlink(missing_ok=True)
        history = self._open_tables(
            now.step if belongs(before.history, self._wanted.history) else now.step - 1
        )
        last_row = None if history.last_step is None else Moment(history.last_step, history.last_time)
        if clock.includes_any(before.history, last_row, now):
            self._job.log.warn(
                f"{directory.history} lacks rows from before step {now.step}. They cannot be made again."
            )
        return history.last_step, max(directory.snapshot_files(), default=None)

    def _belongs(self, earlier: AnyDeck, old: Schedule | None, new: Schedule | None) -> bool:
        """What was written only because this step was the last, an uninterrupted run would not have."""
        now = self._job.now
        return old is None or new is None or clock_of(earlier).includes(old, now) or self._is_due(new, now)

    def _open_diagnostics(self, earlier: AnyDeck | None) -> Diagnostics | None:
        deck = self._assembly.deck
        if not (isinstance(deck, Deck) and deck.output.has_diagnostics):
            return None
        from motes.solver.diagnostics.output import Diagnostics

        diagnostics = Diagnostics(self._job, deck, self._assembly.model, self._assembly.stages)
        before = earlier.output.schedules() if isinstance(earlier, Deck) else {}
        diagnostics.open(before, partial(self._belongs, earlier or deck))
        return diagnostics

    def _open_tables(self, last_row_kept: int | None) -> HistoryWriter:
        self._history = HistoryWriter(self._job.directory.history, last_row_kept)
        self._job.held.callback(self._history.close)
        self._bodies.open(self._history.last_step)
        return self._history
