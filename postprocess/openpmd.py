"""Reads parts of an openPMD snapshot, in double precision: a plasma in SI, others in their own units."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.deck.errors import InputError
from motes.storage import body_snapshot, tokamak_snapshot
from motes.storage.body_snapshot import UNITS_ATTRIBUTE
from motes.storage.records import TokamakSnapshot

_ROWS_PER_CHUNK = 1 << 20


class DamagedSnapshotError(InputError):
    """A snapshot cannot be read. The message names the file."""


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, RuntimeError, UnicodeDecodeError) as error:  # how h5py reports damage
        raise DamagedSnapshotError(f"The snapshot {path} cannot be read: {error}") from error


def _read(component: Any, index: tuple[slice, ...]) -> NDArray[np.float64]:
    """Part of a component, which is a dataset or a constant."""
    if "value" in component.attrs:
        shape = tuple(int(size) for size in component.attrs["shape"])
        stored = np.broadcast_to(component.attrs["value"], shape)[index].copy()
    else:
        stored = component[index]
    values = np.asarray(stored, dtype=np.float64)
    values *= float(component.attrs["unitSI"])
    return values


class StoredField:
    """One mesh component, indexed [x, y, z]."""

    def __init__(self, path: Path, iteration: Any, record_name: str, component_name: str) -> None:
        record = iteration["meshes"][record_name]
        self._path = path
        self._component = record[component_name] if component_name else record
        self.shape: tuple[int, ...] = self._component.shape
        length = float(record.attrs["gridUnitSI"])
        self.spacing = tuple(float(spacing) * length for spacing in record.attrs["gridSpacing"])
        lower, stagger = record.attrs["gridGlobalOffset"] * length, self._component.attrs["position"]
        self.coordinates: tuple[NDArray[np.float64], ...] = tuple(
            lower[axis] + (np.arange(cells) + stagger[axis]) * self.spacing[axis]
            for axis, cells in enumerate(self.shape)
        )
        walls = record.parent.attrs["fieldBoundary"]
        self.periodic = tuple(wall == b"periodic" for wall in walls[::2])
        offset = float(record.attrs["timeOffset"])
        self.time = (float(iteration.attrs["time"]) + offset) * float(iteration.attrs["timeUnitSI"])

    def read(self, box: Sequence[slice] = ()) -> NDArray[np.float64]:
        """The values in a box, by default all."""
        with _reading(self._path):
            return _read(self._component, tuple(box))


class _StoredRows(ABC):
    count: int

    @abstractmethod
    def read(self, column: str, rows: slice = slice(None)) -> NDArray[Any]: ...

    def chunks(self, columns: Sequence[str]) -> Iterator[dict[str, NDArray[Any]]]:
        for start in range(0, self.count, _ROWS_PER_CHUNK):
            yield {column: self.read(column, slice(start, start + _ROWS_PER_CHUNK)) for column in columns}


class StoredSpecies(_StoredRows):
    """The macroparticles of one species. Mass and momentum are those of one real particle."""

    def __init__(self, path: Path, iteration: Any, name: str) -> None:
        self._path = path
        self._group = group = iteration["particles"][name]
        self.axes: list[str] = sorted(group["position"])
        self.columns = [*self.axes, "px", "py", "pz", "weight", "id"]
        self.count: int = group["id"].shape[0]
        self.mass = float(group["mass"].attrs["value"]) * float(group["mass"].attrs["unitSI"])
        self.time = float(iteration.attrs["time"]) * float(iteration.attrs["timeUnitSI"])

    def read(self, column: str, rows: slice = slice(None)) -> NDArray[Any]:
        group, index = self._group, (rows,)
        with _reading(self._path):
            if column == "id":
                return np.asarray(group["id"][rows])
            if column == "weight":
                return _read(group["weighting"], index)
            if column in self.axes:
                return _read(group["position"][column], index) + _read(group["positionOffset"][column], index)
            return _read(group["momentum"][column.removeprefix("p")], index)


class StoredGroup(_StoredRows):
    """The bodies of one group, or a gyrokinetic run's markers, as stored: in the deck's units."""

    def __init__(self, path: Path, iteration: Any, name: str) -> None:
        self._path, group = path, iteration["particles"][name]
        records = body_snapshot.RECORDS
        if tokamak_snapshot.GROUP in iteration:
            scalars = {column: column for column in group if hasattr(group[column], "dtype")}
            records = tokamak_snapshot.POSITIONS | scalars
        self._datasets = {column: group[record] for column, record in records.items()}
        self.columns = tuple(records)
        self.count = group["id"].shape[0]
        self.si_units = {name: float(dataset.attrs["unitSI"]) for name, dataset in self._datasets.items()}
        self.si_units["time"] = float(iteration.attrs["timeUnitSI"])

    def read(self, column: str, rows: slice = slice(None)) -> NDArray[Any]:
        with _reading(self._path):
            return np.asarray(self._datasets[column][rows])


class SnapshotFile:
    """An open snapshot. What it hands out reads from the file, and only until that is closed."""

    def __init__(self, path: Path, step: int) -> None:
        import h5py

        self._path = path
        with _reading(path):
            # Locks fail on some parallel file systems, and a snapshot never changes once it has its name.
            self._file = h5py.File(path, "r", locking=False)
            try:
                self._iteration = self._file["data"][str(step)]
                meshes = self._iteration["meshes"] if "meshesPath" in self._file.attrs else {}
                self.fields: list[str] = [
                    name + component
                    for name in meshes
                    for component in (meshes[name] if isinstance(meshes[name], h5py.Group) else [""])
                ]
                self.is_tokamak = tokamak_snapshot.GROUP in self._iteration
                if f"{tokamak_snapshot.GROUP}/potential" in self._iteration:
                    self.fields.append("phi")
                has_species = "particlesPath" in self._file.attrs
                self.species_names: list[str] = list(self._iteration["particles"]) if has_species else []
                self.time = float(self._iteration.attrs["time"])
                units = self._file.attrs.get(UNITS_ATTRIBUTE)
                self.body_units: str | None = None if units is None else units.decode()  # None for a plasma
            except BaseException:
                self._file.close()
                raise

    def __enter__(self) -> "SnapshotFile":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def field(self, record: str, component: str) -> StoredField:
        with _reading(self._path):
            return StoredField(self._path, self._iteration, record, component)

    def species(self, name: str) -> StoredSpecies:
        with _reading(self._path):
            return StoredSpecies(self._path, self._iteration, name)

    def group(self, name: str) -> StoredGroup:
        with _reading(self._path):
            return StoredGroup(self._path, self._iteration, name)

    def tokamak(self) -> TokamakSnapshot:
        """A copy of the mesh and the potential."""
        with _reading(self._path):
            return tokamak_snapshot.read(self._iteration[tokamak_snapshot.GROUP])
