"""The diagnostics of one launch of a run, with their files."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from motes.deck.diagnostics import COMPONENTS, Diagnostic, FieldDiagnostic, Histogram, Tracks
from motes.deck.schedule import Schedule
from motes.deck.schema import Deck
from motes.deck.selection import Filter
from motes.solver.diagnostics.continuity import fingerprint
from motes.solver.diagnostics.fields import FieldRecorder
from motes.solver.diagnostics.particles import HistogramRecorder, TrackRecorder
from motes.solver.diagnostics.recorder import Recorder
from motes.solver.diagnostics.selection import Selector
from motes.solver.end import Moment
from motes.solver.job import Job
from motes.solver.model import Model
from motes.solver.plasma.model import PlasmaModel
from motes.solver.plasma.snapshot import refresh, species_record
from motes.solver.stages import Stages
from motes.storage.records import Snapshot
from motes.storage.series import SeriesWriter


@dataclass
class _Entry:
    kind: str
    name: str
    wanted: Diagnostic
    recorder: Recorder
    writer: SeriesWriter | None = None
    last_step: int | None = None


class Diagnostics:
    """Every call but `flush` is collective."""

    def __init__(self, job: Job, deck: Deck, model: Model, stages: Stages) -> None:
        assert isinstance(model, PlasmaModel)
        self._job, self._deck, self._model, self._stages = job, deck, model, stages
        self._unwarned: dict[str, Selector] = {}
        self._entries = [
            _Entry(kind, name, wanted, self._recorder(f"output.{kind}.{name}", wanted))
            for kind, name, wanted in deck.output.diagnostics()
        ]
        filters = deck.output.snapshots.select if deck.output.snapshots else {}
        self._thinning = {
            name: self._selector(f"output.snapshots.select.{name}", each, name)
            for name, each in filters.items()
        }

    def _recorder(self, key: str, wanted: Diagnostic) -> Recorder:
        plasma = self._model.plasma
        if isinstance(wanted, Histogram):
            return HistogramRecorder(wanted, self._selector(key, wanted, wanted.species), plasma)
        if isinstance(wanted, Tracks):
            return TrackRecorder(wanted, self._selector(key, wanted, wanted.species), plasma)
        assert isinstance(wanted, FieldDiagnostic)
        return FieldRecorder(wanted, plasma)

    def _selector(self, key: str, wanted: Filter, species: str) -> Selector:
        return self._unwarned.setdefault(key, Selector(wanted, species, self._deck.seed))

    def open(
        self, before: Mapping[str, Schedule], belongs: Callable[[Schedule | None, Schedule], bool]
    ) -> None:
        """Once the directory is cut back to the job's step.

        `before` has the schedules that led there, and `belongs` tells whether that step's records stay.
        """

        def open_one(entry: _Entry) -> int | None:
            job, key = self._job, f"output.{entry.kind}.{entry.name}"
            series = job.directory.series(entry.kind, entry.name)
            if not series.exists():
                if key in before:
                    job.log.warn(f"{series.path} is missing. It starts again at step {job.now.step}.")
            elif not belongs(before.get(key), entry.wanted):
                series.discard_after(job.now.step - 1)
            if not (series.exists() and len(series.records())):
                description = {"definition": fingerprint(entry.wanted), **entry.recorder.description}
                series.create(description, entry.recorder.dtype)
            entry.writer = SeriesWriter(series)
            job.held.callback(entry.writer.close)
            return entry.writer.last_step

        last_steps = self._job.ranks.from_root(lambda: [open_one(entry) for entry in self._entries])
        for entry, step in zip(self._entries, last_steps, strict=True):
            entry.last_step = step

    def write_due(self, now: Moment, is_due: Callable[[Schedule, Moment], bool]) -> None:
        due = [each for each in self._entries if each.last_step != now.step and is_due(each.wanted, now)]
        if not due:
            return
        with self._stages("diagnostics"):
            plasma, fields = self._model.plasma, (each.wanted for each in due)
            names = (name for each in fields if isinstance(each, FieldDiagnostic) for name in each.fields)
            refresh(plasma, now.step, {COMPONENTS[name][0] for name in names})
            for entry in due:
                for piece in entry.recorder.record(plasma, now):
                    if entry.writer is not None:
                        entry.writer.append(piece)
                if entry.writer is not None:
                    entry.writer.commit()
            self._warn_of_undefined(now)

    def thinned(self, snapshot: Snapshot, now: Moment) -> Snapshot:
        """With only the particles that the deck selects."""
        plasma = self._model.plasma
        selected = {
            name: species_record(plasma, name, list(selector.chosen(plasma, now.time)))
            for name, selector in self._thinning.items()
        }
        self._warn_of_undefined(now)
        return replace(snapshot, species={**snapshot.species, **selected})

    def flush(self) -> None:
        for entry in self._entries:
            if entry.writer is not None:
                entry.writer.flush()

    def _warn_of_undefined(self, now: Moment) -> None:
        if not self._unwarned:
            return
        met = self._job.ranks.max([int(each.met_undefined) for each in self._unwarned.values()])
        for key in [key for key, found in zip(self._unwarned, met, strict=True) if found]:
            del self._unwarned[key]
            self._job.log.warn(
                f"a formula of {key} is not a number for some particles, first at step {now.step}. "
                "They are left out."
            )
