"""A run directory, read from Python."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from motes.deck.errors import InputError
from motes.deck.output import DIAGNOSTICS
from motes.postprocess.catalogue import Catalogue
from motes.postprocess.diagnostics import FieldSlice, Histogram, StoredDiagnostic
from motes.postprocess.field import Field, field_unit, split_field_name
from motes.postprocess.openpmd import SnapshotFile
from motes.postprocess.poloidal import PoloidalField
from motes.storage.directory import RunDirectory
from motes.storage.history import read_history
from motes.storage.tables import is_table_of_bodies

if TYPE_CHECKING:
    from motes.deck.load import AnyDeck


class Run:
    """The results of a run: a plasma's in SI, and those of other models in the deck's units.

    To see what a run in progress has written since, open it again.
    """

    def __init__(self, directory: RunDirectory) -> None:
        self._directory = directory
        self._files = directory.snapshot_files()

    def __repr__(self) -> str:
        return f"<Run in {str(self._directory.path)!r}, snapshots: {len(self._files)}>"

    @cached_property
    def history(self) -> dict[str, NDArray[Any]]:
        """The columns of history.csv; empty if the run has not yet written that."""
        return read_history(self._directory.history) if self._directory.history.exists() else {}

    @cached_property
    def escapers(self) -> dict[str, NDArray[Any]]:
        """The columns of escapers.csv, with a row for each body that has escaped; empty for a plasma."""
        return _read_bodies(self._directory.escapers)

    @cached_property
    def orbits(self) -> dict[str, NDArray[Any]]:
        """The columns of orbits.csv, with a row for each body and time; empty unless the bodies are few."""
        return _read_bodies(self._directory.orbits)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json; empty if the run has not yet written that."""
        return dict(self._directory.read_summary() or {})

    def unit(self, column: str) -> str:
        """Of a column of the history, particles, escapers, orbits, probes or tracks; "" if it has none."""
        from motes.postprocess.units import column_unit

        return column_unit(self._deck, column)

    @cached_property
    def _deck(self) -> "AnyDeck":
        from motes.deck.load import load_file

        return load_file(self._directory.deck)

    @property
    def steps(self) -> list[int]:
        """The steps that have a snapshot, in order."""
        return sorted(self._files)

    @cached_property
    def times(self) -> list[float]:
        """The times of those steps."""
        times = []
        for step in self.steps:
            with SnapshotFile(self._files[step], step) as snapshot:
                times.append(snapshot.time)
        return times

    @cached_property
    def species(self) -> list[str]:
        """The names of the species, or groups of bodies, in any snapshot."""
        return sorted(Catalogue(self._files).species_steps)

    def field(self, name: str, step: int | None = None) -> Field:
        """A component, "Ex" to "Jz" or "rho", from the snapshot of a step, by default the last."""
        step = self._choose(step)
        with SnapshotFile(self._files[step], step) as snapshot:
            if name not in snapshot.fields:
                held = _listing(snapshot.fields)
                raise InputError(f"The snapshot of step {step} has no field {name!r}. Its fields: {held}.")
            if snapshot.is_tokamak:
                return PoloidalField.of(snapshot.tokamak(), snapshot.time)
            record, component = split_field_name(name)
            stored = snapshot.field(record, component)
            return Field(name, stored.read(), stored.coordinates, stored.time, field_unit(record))

    def particles(self, species: str, step: int | None = None) -> dict[str, NDArray[Any]]:
        """A species' macroparticles or a group's bodies, from the snapshot of a step, by default the last.

        A plasma has "x", and "y" and "z" if the grid has them (m); "px", "py" and "pz" (kg m/s, of one real
        particle); "weight" (real particles: per m in 2D, per m² in 1D) and "id".
        Bodies have "x", "y", "z", "vx", "vy", "vz", "mass" and "id", and come in the order of their ids.
        So do markers, with "R", "Z", "phi", "v_parallel", "mu", "volume", "id" and their weights.
        """
        step = self._choose(step)
        with SnapshotFile(self._files[step], step) as snapshot:
            if species not in snapshot.species_names:
                held = _listing(snapshot.species_names)
                raise InputError(
                    f"The snapshot of step {step} has no species {species!r}. Its species: {held}."
                )
            if snapshot.body_units is not None or snapshot.is_tokamak:
                group = snapshot.group(species)
                return by_id({column: group.read(column) for column in group.columns})
            stored = snapshot.species(species)
            return {column: stored.read(column) for column in stored.columns}

    @property
    def diagnostics(self) -> dict[str, list[str]]:
        """The names of the "probes", "slices", "histograms" and "tracks" that the run has recorded."""
        found = self._directory.all_series()
        return {kind: [name for own, name in found if own == kind] for kind in DIAGNOSTICS}

    def probe(self, name: str) -> dict[str, NDArray[Any]]:
        """Columns: "step", "time", the position, and each field, which is NaN outside the box."""
        return self._diagnostic("probes", name).columns()

    def slice(self, name: str, field: str) -> FieldSlice:
        """One of a slice's components, at all its times."""
        stored = self._diagnostic("slices", name)
        if field not in (held := list(stored.description["fields"])):
            raise InputError(f"The slice {name!r} has no field {field!r}. Its fields: {_listing(held)}.")
        return stored.field(field)

    def histogram(self, name: str) -> Histogram:
        return self._diagnostic("histograms", name).histogram()

    def tracks(self, name: str) -> dict[str, NDArray[Any]]:
        """The columns of `particles`, with "step" and "time", in the order of ids and then of steps."""
        return by_id(self._diagnostic("tracks", name).columns())

    def _diagnostic(self, kind: str, name: str) -> StoredDiagnostic:
        if name not in (known := self.diagnostics[kind]):
            raise InputError(f"{self._directory.path} has no {name!r} among its {kind}: {_listing(known)}.")
        return StoredDiagnostic(name, self._directory.series(kind, name))

    def _choose(self, step: int | None) -> int:
        require_snapshots(self._directory.path, self.steps)
        if step is None:
            return max(self._files)
        if step not in self._files:
            raise InputError(
                f"{self._directory.path} has no snapshot of step {step!r}. Its steps: {_listing(self.steps)}."
            )
        return int(step)


def require_snapshots(directory: Path, steps: Sequence[int]) -> None:
    if not steps:
        raise InputError(f"{directory} has no snapshots. A deck asks for them with output.snapshots.")


def by_id(bodies: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    order = bodies["id"].argsort(kind="stable")
    return {name: column[order] for name, column in bodies.items()}


def _read_bodies(path: Path) -> dict[str, NDArray[Any]]:
    return read_history(path) if is_table_of_bodies(path) else {}


def _listing(items: Sequence[object]) -> str:
    shown = items if len(items) <= 20 else [*items[:10], "...", *items[-9:]]
    return ", ".join(map(str, shown)) or "none"


def open_run(directory: str | os.PathLike[str]) -> Run:
    """Read the run in a directory. It may still be in progress."""
    path = Path(directory)
    # Absolute, so that a later change of working directory does not lose the files.
    files = RunDirectory(path.absolute())
    if not path.is_dir():
        reason = "it is a file" if path.exists() else "it does not exist"
        raise InputError(f"{path} is not a run directory: {reason}.")
    if not files.holds_run():
        raise InputError(f"{path} is not a run directory: it has no deck.yaml, history or snapshots.")
    return Run(files)
