"""escapers.csv and orbits.csv, which only a run of bodies has."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motes.deck.gravity import GravityDeck
from motes.storage.history import HistoryWriter
from motes.storage.parts import own_rows
from motes.storage.tables import ESCAPER_COLUMNS, FEW_BODIES, ORBIT_COLUMNS, is_table_of_bodies

if TYPE_CHECKING:
    from motes.solver.assembly import Assembly
    from motes.solver.end import Moment
    from motes.solver.job import Job


class BodyTables:
    """Every call but `open` and `flush` is collective."""

    def __init__(self, job: Job, assembly: Assembly, *, resumed: bool) -> None:
        self._job, self._model, self._resumed = job, assembly.model, resumed
        self._groups = list(assembly.deck.bodies) if isinstance(assembly.deck, GravityDeck) else []
        self._has_orbits = bool(self._groups) and self._follows_every_body()
        self._escapers: HistoryWriter | None = None
        self._orbits: HistoryWriter | None = None

    def open(self, last_history_step: int | None) -> None:
        """On rank 0. Orbits are cut back with the history, whose rows they accompany."""
        job = self._job
        if not self._groups:
            return
        if self._resumed and not job.directory.escapers.exists():
            job.log.warn(
                f"{job.directory.escapers} is missing. The escapers up to step {job.now.step} "
                "will not be recorded again."
            )
        kept = job.now.step if self._resumed else None
        self._escapers = self._writer(job.directory.escapers, kept, ESCAPER_COLUMNS)
        if self._has_orbits:
            self._orbits = self._writer(job.directory.orbits, last_history_step, ORBIT_COLUMNS)

    def write_escapers(self) -> None:
        found = self._model.events().get("escapers")
        if found is not None and len(found) and self._escapers is not None:
            columns = {name: found[name].tolist() for name in ESCAPER_COLUMNS}
            columns["group"] = [self._groups[int(number)] for number in columns["group"]]
            self._escapers.write_rows(zip(*columns.values(), strict=True))

    def write_orbits(self, now: Moment) -> None:
        if not self._has_orbits:
            return
        own: list[tuple[Any, ...]] = []
        for group, record in self._model.snapshot(now.step, (), self._groups).species.items():
            parts = record.columns()
            columns = [own_rows(parts[name]).tolist() for name in ("id", *ORBIT_COLUMNS[4:])]
            own += [(*now, body, group, *values) for body, *values in zip(*columns, strict=True)]
        rows = sorted(row for some in self._job.ranks.allgather(own) for row in some)
        if self._orbits is not None:
            self._orbits.write_rows(rows)

    def flush(self) -> None:
        for writer in filter(None, (self._escapers, self._orbits)):
            writer.flush()

    def _follows_every_body(self) -> bool:
        """Settled at the start, since removing escapers may bring any run down to a few bodies."""
        if self._resumed:
            return self._job.ranks.from_root(lambda: is_table_of_bodies(self._job.directory.orbits))
        return self._model.particle_count() <= FEW_BODIES

    def _writer(self, path: Path, last_step_kept: int | None, columns: Sequence[str]) -> HistoryWriter:
        writer = HistoryWriter(path, last_step_kept, columns)
        self._job.held.callback(writer.close)
        return writer
