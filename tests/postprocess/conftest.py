"""Run directories made from known values, by the writers that real runs use."""

import numpy as np
import pytest
from scipy.constants import e, m_e

from motes.comm.communicator import Communicator
from motes.postprocess.catalogue import Catalogue
from motes.storage.directory import RunDirectory
from motes.storage.history import HistoryWriter
from motes.storage.parts import BoxPart, RowsPart
from motes.storage.records import MeshComponent, MeshRecord, Methods, Snapshot, SpeciesRecord, WallRecord
from motes.storage.snapshot import write_snapshot


class MadeRun(RunDirectory):
    dt = 2e-15

    def __init__(self, path, cells, spacing=None, dtype=np.float64, walls=()):
        super().__init__(path)
        self.walls = tuple(WallRecord(kind, {}) for kind in walls for _ in range(2))
        self.cells, self.dtype = tuple(cells), dtype
        self.spacing = spacing or (1e-6, 2e-6, 3e-6)[: len(cells)]
        self.lower = (-4e-6, 0.0, 6e-6)[: len(cells)]
        size = [count * spacing for count, spacing in zip(cells, self.spacing, strict=True)]
        self.upper = tuple(np.add(self.lower, size).tolist())
        self.write_text(
            self.deck,
            "model: electromagnetic\n"
            f"grid: {{cells: {list(cells)}, lower: {list(self.lower)}, upper: {list(self.upper)}, "
            "boundaries: periodic}\n"
            "time: {steps: 10}\n",
        )

    def add_history(self, rows, **columns):
        ones = dict.fromkeys(["electric_energy", "magnetic_energy", "kinetic_energy"], 1.0)
        columns = {**ones, "total_energy": 3.0, "gauss_error": 1e-15, **columns}
        writer = HistoryWriter(self.history)
        for step in range(rows):
            row = {name: float(np.broadcast_to(values, rows)[step]) for name, values in columns.items()}
            writer.write({"step": step, "time": step * self.dt, **row})
        writer.close()

    def add_snapshot(self, step, fields=None, species=None):
        """`fields` maps "Bz" or "rho" to values, and `species` a name to columns. The rest is zero."""
        fields = fields or {}
        records = sorted({name if name == "rho" else name[0] for name in fields})
        snapshot = Snapshot(
            self.lower,
            self.spacing,
            self.lower,
            self.upper,
            Methods(2, "boris", 0, walls=self.walls),
            {record: self._mesh(record, fields) for record in records},
            {name: self._species(columns) for name, columns in (species or {}).items()},
        )
        return write_snapshot(Communicator(), self.path, step, step * self.dt, self.dt, snapshot)

    def catalogue(self):
        return Catalogue(self.snapshot_files())

    def _mesh(self, record, fields):
        components = {}
        for component in [""] if record == "rho" else "xyz":
            values = np.broadcast_to(fields.get(record + component, 0), self.cells).astype(self.dtype)
            stagger = tuple(0.5 * ((axis == component) != (record == "B")) for axis in "xyz")
            part = BoxPart(self.dtype, self.cells, (0,) * len(self.cells), lambda values=values: values)
            components[component] = MeshComponent(part, stagger[: len(self.cells)])
        return MeshRecord(components, -self.dt / 2 if record == "J" else 0.0)

    def _species(self, columns):
        count = len(columns["x"])

        def rows(name, default=0.0, dtype=self.dtype):
            values = np.broadcast_to(columns.get(name, default), count).astype(dtype)
            return RowsPart(dtype, count, lambda: [values])

        return SpeciesRecord(
            charge=-e,
            mass=m_e,
            position={axis: rows(axis) for axis in "xyz"[: len(self.cells)]},
            momentum={axis: rows("p" + axis) for axis in "xyz"},
            momentum_time_offset=-self.dt / 2,
            weighting=rows("weight", 1.0),
            id=rows("id", np.arange(count), np.uint64),
        )


@pytest.fixture
def make_run(tmp_path):
    return lambda cells, name="run", **options: MadeRun(tmp_path / name, cells, **options)
